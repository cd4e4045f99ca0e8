"""Integrate over the hyperparameters, by adaptive importance sampling on fixed points.

Newton's method, with finite differences, fits a normal proposal to the posterior. Each round of
sampling then refits it to all the weighted points so far (Cornuet and others, 2012).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from eventrate.models.dynamic.laplace import Modes
from eventrate.series import FloatArray

# Takes points and starting log rates.
type Evaluator = Callable[[FloatArray, FloatArray], Modes]

INITIAL_VARIANCE = 0.5  # sets the first finite differences, relative to the prior's
MAX_SEARCH_ROUNDS = 8
# The search ends when a step gains less log posterior density than this.
SEARCH_TOLERANCE = 1.5
STEP_FRACTIONS = np.array([0, 0.3, 0.6, 1, 1.5])
MAX_SEARCH_STEP = 2.5  # in prior standard deviations
# Multiplies a proposal's covariance, so that it covers the tails of the posterior.
PROPOSAL_INFLATION = 1.3
# Weights are tempered to at least this effective sample size before a proposal is refitted.
ADAPTATION_SAMPLE_SIZE = 15
TEMPERING_POWERS = np.geomspace(1, 1e-4, 30)
# Sampling stops short of its target at this many points, or this many rounds if that is more.
MAX_POINTS = 1000
MIN_ROUND_LIMIT = 4
MIN_ROUND_POINTS = 20  # over twice the dimension, so that their covariance has full rank
FADE_FRACTION = 0.25  # of a round


@dataclass(frozen=True)
class IntegrationSettings:
    """The numerical effort.

    Attributes:
        point_scale: Points in each round, times the square root of the number of periods. A short
            series has cheaper points and a wider posterior.
        target_fraction: Sampling ends when the effective sample size is this fraction of a round.
        max_error: It also goes on until the standard error of the last log trend is below this.
        seed: Selects the fixed points. It is varied only to measure the integration error.
    """

    point_scale: int
    target_fraction: float
    max_error: float = np.inf
    seed: int = 0

    def get_point_count(self, period_count: int) -> int:
        """Return the even number of points in each round."""
        return max(int(self.point_scale / np.sqrt(period_count + 10)), MIN_ROUND_POINTS) // 2 * 2


FULL_INTEGRATION = IntegrationSettings(point_scale=1000, target_fraction=0.9, max_error=0.012)
# A short-term prediction is less sensitive to the hyperparameters than the trend is.
BASELINE_INTEGRATION = IntegrationSettings(point_scale=700, target_fraction=0.6)
BACKTEST_INTEGRATION = IntegrationSettings(point_scale=500, target_fraction=0.4)


@dataclass(frozen=True)
class Proposal:
    """A multivariate normal distribution of points."""

    mean: FloatArray
    covariance: FloatArray

    @classmethod
    def from_dimension(cls, dimension: int) -> Proposal:
        """Return a start for `fit_proposal`, at the centre of the prior."""
        return cls(np.zeros(dimension), INITIAL_VARIANCE * np.eye(dimension))

    @property
    def scale(self) -> FloatArray:
        """The symmetric square root of the covariance, which varies continuously with it."""
        values, vectors = np.linalg.eigh(self.covariance)
        return vectors * np.sqrt(values) @ vectors.T

    def compute_log_density(self, points: FloatArray) -> FloatArray:
        """Return the log density, up to a constant that depends only on the dimension."""
        deviation = points - self.mean
        distance = np.vecdot(deviation @ np.linalg.inv(self.covariance), deviation)
        return -(distance + np.linalg.slogdet(self.covariance).logabsdet) / 2


@dataclass(frozen=True)
class WeightedPoints:
    """A discrete approximation to the hyperparameters' posterior."""

    points: FloatArray
    weight: FloatArray
    log_rate: FloatArray  # the mode of the log rates, as [point, period]


@cache
def _get_normal_scores(point_count: int, dimension: int, seed: int, stream: int) -> FloatArray:
    """Return antithetic pairs whose mean and covariance are exactly those of a standard normal."""
    half = np.random.default_rng([seed, stream]).standard_normal((point_count // 2, dimension))
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(len(half))
    return np.vstack([half, -half])


def _temper_weights(log_weight: FloatArray, min_sample_size: float) -> FloatArray:
    """Return weights raised to the largest power up to 1 that gives `min_sample_size`."""
    weights = special.softmax(TEMPERING_POWERS[:, None] * log_weight, axis=1)
    sample_sizes = np.maximum.accumulate(1 / np.vecdot(weights, weights))
    return special.softmax(np.interp(min_sample_size, sample_sizes, TEMPERING_POWERS) * log_weight)


def fit_proposal(
    evaluate: Evaluator, proposal: Proposal, log_rate: FloatArray
) -> tuple[Proposal, FloatArray]:
    """Return a normal approximation near the posterior's mode, and the log rates there.

    Args:
        evaluate: Computes the log marginal likelihood.
        proposal: Starting point, and the scale of the first finite differences.
        log_rate: Starting value for `evaluate`.
    """

    def evaluate_posterior(points: FloatArray) -> tuple[FloatArray, FloatArray]:
        log_likelihood, log_rates, _ = evaluate(points, log_rate)
        return log_likelihood - np.vecdot(points, points) / 2, log_rates

    dimension = len(proposal.mean)
    axes = np.eye(dimension)
    rows, columns = np.triu_indices(dimension, 1)
    stencil = np.vstack([np.zeros(dimension), axes, -axes, axes[rows] + axes[columns]])
    log_rate = evaluate_posterior(proposal.mean[None])[1][0]
    for _ in range(MAX_SEARCH_ROUNDS):
        scale = proposal.scale
        densities, _ = evaluate_posterior(proposal.mean + stencil @ scale)
        differences = densities[1:] - densities[0]
        forward, backward, diagonal = np.split(differences, [dimension, 2 * dimension])
        hessian = np.diag(forward + backward)
        hessian[rows, columns] = hessian[columns, rows] = (
            diagonal - forward[rows] - forward[columns]
        )
        whitening = np.linalg.inv(scale)
        values, vectors = np.linalg.eigh(-whitening @ hessian @ whitening)
        # No direction is given a larger variance than the prior's.
        covariance = vectors / np.maximum(np.abs(values), 1) @ vectors.T
        step = covariance @ whitening @ (forward - backward) / 2
        step *= MAX_SEARCH_STEP / max(np.linalg.norm(step), MAX_SEARCH_STEP)

        # A weighted mean of the step lengths, unlike the best one, is continuous in the data.
        candidates = proposal.mean + STEP_FRACTIONS[:, None] * step
        densities, log_rates = evaluate_posterior(candidates)
        weight = special.softmax(densities)
        proposal = Proposal(weight @ candidates, covariance)
        log_rate = weight @ log_rates
        if densities.max() < densities[0] + SEARCH_TOLERANCE:
            break
    return proposal, log_rate


def integrate_hyperparameters(
    evaluate: Evaluator, proposal: Proposal, log_rate: FloatArray, settings: IntegrationSettings
) -> WeightedPoints:
    """Return weighted points from the posterior, under a standard normal prior.

    Args:
        evaluate: Computes the log marginal likelihood.
        proposal: Result of `fit_proposal`.
        log_rate: Starting value for `evaluate`.
        settings: The numerical effort.
    """
    dimension = len(proposal.mean)
    point_count = settings.get_point_count(len(log_rate))
    proposals = []
    points = np.empty((0, dimension))
    rounds = []
    log_shares = [0.0]
    for round_number in range(max(MAX_POINTS // point_count, MIN_ROUND_LIMIT)):
        proposals.append(Proposal(proposal.mean, PROPOSAL_INFLATION * proposal.covariance))
        scores = _get_normal_scores(point_count, dimension, settings.seed, round_number)
        new_points = proposal.mean + scores @ proposals[-1].scale
        points = np.vstack([points, new_points])
        rounds.append(evaluate(new_points, log_rate))
        modes = Modes.concatenate(rounds)
        log_densities = np.array([sampled.compute_log_density(points) for sampled in proposals])
        log_mixture = np.logaddexp.reduce(log_densities.T + log_shares, axis=1)
        log_weight = modes.log_marginal_likelihood - np.vecdot(points, points) / 2 - log_mixture
        weight = special.softmax(log_weight + np.repeat(log_shares, point_count))

        trend_variance = weight @ (modes.last_trend - weight @ modes.last_trend) ** 2
        target = max(settings.target_fraction * point_count, trend_variance / settings.max_error**2)
        shortfall = target - 1 / (weight @ weight)
        if shortfall <= 0:
            break
        # The next round fades out near the target, so that stopping is continuous in the data.
        log_shares.append(np.log(min(shortfall / (FADE_FRACTION * point_count), 1)))
        tempered = _temper_weights(log_weight, ADAPTATION_SAMPLE_SIZE)
        gain = 1 / (1 + ADAPTATION_SAMPLE_SIZE * tempered @ tempered)
        deviation = points - tempered @ points
        covariance = deviation.T * tempered @ deviation
        proposal = Proposal(tempered @ points, gain * covariance + (1 - gain) * proposal.covariance)
        log_rate = weight @ modes.log_rate
    return WeightedPoints(points, weight, modes.log_rate)
