"""The Laplace approximation to the latent field's posterior, given the hyperparameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eventrate.models.dynamic.design import Design
from eventrate.models.dynamic.dynamics import LEVEL, Dynamics
from eventrate.models.dynamic.hyperparameters import Hyperparameters
from eventrate.models.dynamic.likelihood import compute_derivatives, compute_log_likelihood
from eventrate.models.dynamic.precision import Factor, build_prior_band, factorise
from eventrate.series import FloatArray

MAX_NEWTON_ITERATIONS = 30
# Newton's method overshoots where the likelihood is nearly linear, so its first step in a log
# rate is limited to this, and the limit then shrinks.
MAX_LOG_RATE_STEP = 3.0
# These keep exp() finite and positive at hyperparameters of negligible probability.
MIN_LOG_MEAN = -25.0
MAX_LOG_MEAN = 100.0


@dataclass(frozen=True)
class Observations:
    """Consecutive periods, of which the first and last are used, and the prior on their rate.

    Attributes:
        count: Zero in an unused period.
        offset: Log exposure plus any recurring effect.
        weight: Multiplies each period's log likelihood.
        extra_variance: Added to each period's noise variance. It has length 1 if it is all zero.
        level_variance: Added to the variance of the level's change into each period.
        design: The regression terms.
        average_weight: Defines the average log rate, as a weighted mean over the periods.
        prior: Shape and rate of the Gamma prior on the exponential of that average.
    """

    count: FloatArray
    offset: FloatArray
    weight: FloatArray
    extra_variance: FloatArray
    level_variance: FloatArray
    design: Design
    average_weight: FloatArray
    prior: tuple[float, float]

    @property
    def initial_log_rate(self) -> FloatArray:
        """The observed log rates, which one more event at the average rate keeps finite."""
        exposure = np.exp(self.offset) * self.weight
        count = self.count * self.weight
        return np.log((count + 1) / (exposure + exposure.sum() / (count.sum() + 1)))

    def compute_mean(self, log_rate: FloatArray) -> FloatArray:
        """Return the mean of each count."""
        return np.exp(np.clip(log_rate + self.offset, MIN_LOG_MEAN, MAX_LOG_MEAN))


@dataclass(frozen=True)
class NewtonStep:
    """The Gaussian approximation about one value of the log rates, for each point.

    The prior on the average log rate adds a dense term of rank one to the precision. It is applied
    by the Sherman-Morrison formula: the covariance is that of `factor`, less `prior_gain` times
    the outer product of `average_covariance`.
    """

    factor: Factor
    size: FloatArray
    curvature: FloatArray  # minus the second derivative of each period's log likelihood
    average_covariance: tuple[FloatArray, FloatArray]  # of the states and coefficients with it
    prior_gain: FloatArray
    prior_weight: FloatArray  # the prior's share of the precision of the average log rate
    linear_term: FloatArray  # of the log posterior, in each period's log rate
    log_rate: FloatArray  # the mode
    last_trend: FloatArray  # intercept + level at the mode, in the last period
    log_marginal_likelihood: FloatArray


class Modes(NamedTuple):
    """The result of `find_modes`. NewtonStep describes the fields."""

    log_marginal_likelihood: FloatArray
    log_rate: FloatArray
    last_trend: FloatArray

    @classmethod
    def concatenate(cls, batches: list[Modes]) -> Modes:
        """Join batches of points."""
        return cls(*map(np.concatenate, zip(*batches, strict=True)))


def take_newton_step(
    observations: Observations, hyperparameters: Hyperparameters, log_rate: FloatArray
) -> NewtonStep:
    """Expand the log likelihood to second order about `log_rate`, which is [point, period]."""
    design = observations.design
    dynamics = Dynamics.from_hyperparameters(hyperparameters, design.calendar.per_year)
    size = 1 / (dynamics.noise_variance[:, None] + observations.extra_variance)
    mean = observations.compute_mean(log_rate)
    gradient, curvature = compute_derivatives(observations.count, mean, size)
    curvature *= observations.weight
    band, log_determinant = build_prior_band(dynamics, observations.level_variance)
    prior_precision = design.compute_prior_precision(hyperparameters)
    factor = factorise(band, prior_precision, design.matrix, curvature)

    average_weight = observations.average_weight
    shape, rate = observations.prior
    average = log_rate @ average_weight
    prior_curvature = rate * np.exp(average)
    linear_term = observations.weight * gradient + curvature * log_rate
    linear_term += np.outer(shape + prior_curvature * (average - 1), average_weight)
    states, coefficients = factor.solve(np.stack(np.broadcast_arrays(linear_term, average_weight)))
    unconstrained, average_covariance = factor.to_log_rate(states, coefficients)
    precision_ratio = prior_curvature * (average_covariance @ average_weight)
    average = unconstrained @ average_weight / (1 + precision_ratio)
    mode = unconstrained - (prior_curvature * average)[:, None] * average_covariance
    last_trend, trend_covariance = states[..., -1, LEVEL] + coefficients[..., 0]

    # The normal equations give the prior's quadratic form without a product with its precision.
    quadratic_form = np.vecdot(mode - average[:, None], linear_term - curvature * mode)
    log_likelihood = compute_log_likelihood(
        observations.count, observations.compute_mean(mode), size
    )
    log_prior = shape * average - rate * np.exp(np.minimum(average, MAX_LOG_MEAN))
    log_joint = log_likelihood @ observations.weight + log_prior - quadratic_form / 2
    log_determinant += np.log(prior_precision[:, 1:]).sum(axis=1)
    log_determinant -= factor.log_determinant + np.log1p(precision_ratio)
    return NewtonStep(
        factor=factor,
        size=size,
        curvature=curvature,
        average_covariance=(states[1], coefficients[1]),
        prior_gain=prior_curvature / (1 + precision_ratio),
        prior_weight=precision_ratio / (1 + precision_ratio),
        linear_term=linear_term,
        log_rate=mode,
        last_trend=last_trend - prior_curvature * average * trend_covariance,
        log_marginal_likelihood=log_joint + log_determinant / 2,
    )


def find_modes(
    observations: Observations,
    hyperparameters: Hyperparameters,
    initial_log_rate: FloatArray,
    tolerance: float,
) -> Modes:
    """Run Newton's method at each point.

    Args:
        observations: The data.
        hyperparameters: A batch of points.
        initial_log_rate: Starting value for each period.
        tolerance: Newton's method stops after a step whose root mean square is below this. The
            error that remains is near its square.
    """
    log_rate = np.tile(initial_log_rate, (len(hyperparameters), 1))
    log_marginal_likelihood, last_trend = np.empty((2, len(hyperparameters)))
    active = np.arange(len(hyperparameters))
    for iteration in range(MAX_NEWTON_ITERATIONS):
        step = take_newton_step(observations, hyperparameters[active], log_rate[active])
        log_marginal_likelihood[active] = step.log_marginal_likelihood
        last_trend[active] = step.last_trend
        change = step.log_rate - log_rate[active]
        max_step = MAX_LOG_RATE_STEP / (1 + iteration / 4)
        log_rate[active] += np.clip(change, -max_step, max_step)
        active = active[change**2 @ observations.average_weight > tolerance**2]
        if not len(active):
            break
    return Modes(log_marginal_likelihood, log_rate, last_trend)
