"""Quasi-Poisson dispersion of each group's counts, with empirical Bayes shrinkage.

For group g and period t:

    E[count[g, t]]   = exposure[g, t] * rate[g] * period_effect[t]
    Var[count[g, t]] = dispersion[g] * E[count[g, t]]

Successive differences give an unpooled estimate s[g] with df[g] degrees of freedom. It is shrunk
towards a trend in the group's mean count per period, as in limma (Smyth 2004):

    s[g]          ~ dispersion[g] * ChiSquare(df[g]) / df[g]
    dispersion[g] ~ ScaledInverseChiSquare(prior_df, intercept + slope * mean_count[g])

The hyperparameters are integrated over a grid. Each has half of its prior mass on its simplest
value: intercept = 1, slope = 0 and the largest prior_df. The other half is proportional to
intercept**-0.7 in log(intercept), to 1 / (1 + slope / 0.1**2) over the grid of slopes, and uniform
over the grid of prior_df.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.series import BoolArray, FloatArray, IndexArray

# The hyperparameter grid. A slope is the squared coefficient of variation of multiplicative noise.
INTERCEPT_GRID = np.exp(np.linspace(0, 3.7, 51) ** 2)
SLOPE_GRID = np.append(0, np.geomspace(0.003, 1.5, 19) ** 2)
PRIOR_DF_GRID = np.array([4.0, 12.0, 40.0, 1000.0])
INTERCEPT_PRIOR_EXPONENT = 0.7  # how fast the prior decays with the intercept
SLOPE_PRIOR_SCALE = 0.1  # the coefficient of variation at which the prior weight halves
MIN_RELATIVE_WEIGHT = 1e-3  # grid points below this fraction of the modal weight are skipped
MAX_SAMPLED_GROUPS = 500  # bounds the cost of the likelihood on the grid

# Successive differences share periods, so each has less than one degree of freedom.
DF_PER_DIFFERENCE = 0.7
MIN_LOG_VARIANCE = 1e-6  # keeps the degrees of freedom finite
EPSILON = 1e-9  # below this, a denominator is rounding error
# Convergence of iterative proportional fitting.
MAX_FITTING_ITERATIONS = 50
FITTING_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Dispersion:
    """Each group's dispersion, and its uncertainty.

    Attributes:
        factor: The variance-to-mean ratio of the counts, at least 1.
        log_variance: The posterior variance of log(factor).
    """

    factor: FloatArray
    log_variance: FloatArray

    @classmethod
    def from_poisson(cls, group_count: int) -> Dispersion:
        """Return a factor of exactly 1 for each of `group_count` groups."""
        return cls(np.ones(group_count), np.zeros(group_count))

    def __getitem__(self, mask: BoolArray) -> Dispersion:
        return Dispersion(self.factor[mask], self.log_variance[mask])

    @property
    def degrees_of_freedom(self) -> FloatArray:
        """Those of a chi-square estimate whose log has the same variance."""
        return 2 / np.maximum(self.log_variance, MIN_LOG_VARIANCE)

    def take_maximum(self, other: Dispersion) -> Dispersion:
        """Return each group's larger estimate.

        Args:
            other: Another estimate for the same groups.
        """
        is_larger = other.factor > self.factor
        return Dispersion(
            np.maximum(self.factor, other.factor),
            np.where(is_larger, other.log_variance, self.log_variance),
        )


def divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide elementwise.

    Args:
        numerator: Broadcasts against `denominator`.
        denominator: The result is 0 where this is not positive.
    """
    return numerator / np.where(denominator > 0, denominator, np.inf)


def estimate_period_effects(count: FloatArray, exposure: FloatArray) -> FloatArray:
    """Return period_effect[t], by iterative proportional fitting.

    Args:
        count: Groups by periods.
        exposure: Groups by periods.
    """
    effect = np.ones(count.shape[1])
    group_totals = count.sum(axis=1)
    period_totals = count.sum(axis=0)
    for _ in range(MAX_FITTING_ITERATIONS):
        previous_effect = effect
        rate = divide_or_zero(group_totals, np.einsum("gt,t->g", exposure, effect))
        effect = divide_or_zero(period_totals, np.einsum("gt,g->t", exposure, rate))
        if np.allclose(effect, previous_effect, rtol=FITTING_TOLERANCE):
            break
    return effect


def _estimate_unpooled(count: FloatArray, exposure: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return s[g] and df[g]. Successive differences are insensitive to a slow trend.

    The residuals are not standardised, so a period weighs as much as it adds to the variance of
    the group's total. One mass-casualty event can be most of that.
    """
    offset = exposure * estimate_period_effects(count, exposure)
    proportion = divide_or_zero(offset, offset.sum(axis=1, keepdims=True))
    total = count.sum(axis=1, keepdims=True)
    expected = total * proportion
    # Leave-one-out residuals, because a period with high leverage pulls the fit towards itself.
    complement = np.maximum(1 - proportion, EPSILON)
    residual = (count - expected) / complement
    odds = proportion / complement

    # A group's share of a pair of periods is its leverage on their period effects.
    pair_expected = expected[:, :-1] + expected[:, 1:]
    leverage = divide_or_zero(pair_expected, pair_expected.sum(axis=0))
    pair_weight = (1 - leverage) * (proportion[:, :-1] > 0) * (proportion[:, 1:] > 0)
    sum_of_squares = np.sum((pair_weight > 0) * np.diff(residual) ** 2, axis=1)
    first_odds = odds[:, :-1]
    second_odds = odds[:, 1:]
    pair_variance = total * (first_odds + second_odds + 2 * first_odds * second_odds)
    poisson_sum_of_squares = np.sum(pair_variance * pair_weight, axis=1)

    effective_pairs = np.sum(pair_expected / (pair_expected + 1) * pair_weight, axis=1)
    df_per_difference = 1 if count.shape[1] == 2 else DF_PER_DIFFERENCE
    df = df_per_difference * effective_pairs * (poisson_sum_of_squares > EPSILON)
    return divide_or_zero(sum_of_squares, poisson_sum_of_squares), df


def _compute_log_prior() -> FloatArray:
    """Return the unnormalised log prior, indexed by intercept, slope and prior_df."""

    def prepend_spike(slab: FloatArray) -> FloatArray:
        return np.log(np.append(1, slab / slab.sum()))

    log_spacing = np.diff(np.log(INTERCEPT_GRID))
    intercept = prepend_spike(log_spacing / INTERCEPT_GRID[1:] ** INTERCEPT_PRIOR_EXPONENT)
    slope = prepend_spike(1 / (1 + SLOPE_GRID[1:] / SLOPE_PRIOR_SCALE**2))
    prior_df = prepend_spike(np.ones(len(PRIOR_DF_GRID) - 1))[::-1]
    return intercept[:, None, None] + slope[:, None] + prior_df


def _sample_groups(
    unpooled: FloatArray, df: FloatArray, mean_count: FloatArray
) -> tuple[IndexArray, FloatArray]:
    """Return a systematic sample with probability proportional to `df`, and its weights."""
    order = np.lexsort((unpooled, mean_count))
    targets = (np.arange(MAX_SAMPLED_GROUPS) + 0.5) / MAX_SAMPLED_GROUPS * df.sum()
    cumulative_df = np.cumsum(df[order])
    ranks, multiplicity = np.unique(np.searchsorted(cumulative_df, targets), return_counts=True)
    sample = order[ranks]
    return sample, multiplicity * df.sum() / MAX_SAMPLED_GROUPS / df[sample]


def _compute_grid_posterior(
    unpooled: FloatArray, df: FloatArray, mean_count: FloatArray
) -> FloatArray:
    """Return the posterior probabilities, indexed by intercept, slope and prior_df."""
    sample, sample_weight = _sample_groups(unpooled, df, mean_count)
    intercept, slope, prior_df = np.meshgrid(
        INTERCEPT_GRID, SLOPE_GRID, PRIOR_DF_GRID, indexing="ij", sparse=True
    )
    prior_shape = prior_df[..., None] / 2
    prior_scale = (intercept[..., None] + slope[..., None] * mean_count[sample]) * prior_shape
    half_df = df[sample] / 2
    log_likelihood = (
        special.gammaln(prior_shape + half_df)
        - special.gammaln(prior_shape)
        + prior_shape * np.log(prior_scale)
        - (prior_shape + half_df) * np.log(prior_scale + half_df * unpooled[sample])
    )
    total_log_likelihood = np.einsum("isdg,g->isd", log_likelihood, sample_weight)
    return special.softmax(total_log_likelihood + _compute_log_prior())


def estimate_dispersion(
    count: FloatArray, exposure: FloatArray, is_training: BoolArray | None = None
) -> Dispersion:
    """Return each group's moderated dispersion, or 1 if no two adjacent periods inform it.

    Args:
        count: Groups by periods.
        exposure: Groups by periods. No difference is taken across a period with exposure 0.
        is_training: The groups whose residuals are used; all by default. The others get the
            prior for their mean count.
    """
    group_count = len(count)
    if is_training is None:
        is_training = np.ones(group_count, bool)
    unpooled = np.zeros(group_count)
    df = np.zeros(group_count)
    if count.shape[1] > 1:
        unpooled[is_training], df[is_training] = _estimate_unpooled(
            count[is_training], exposure[is_training]
        )
    if not df.any():
        return Dispersion.from_poisson(group_count)
    mean_count = divide_or_zero(count.sum(axis=1), np.sum(exposure > 0, axis=1, dtype=float))
    weight = _compute_grid_posterior(unpooled, df, mean_count)

    log_mean = np.zeros(group_count)
    log_second_moment = np.zeros(group_count)
    is_retained = weight > MIN_RELATIVE_WEIGHT * weight.max()
    retained_weight = weight[is_retained].sum()
    for intercept_index, slope_index, df_index in np.argwhere(is_retained):
        probability = weight[intercept_index, slope_index, df_index] / retained_weight
        prior_df = PRIOR_DF_GRID[df_index]
        prior_factor = INTERCEPT_GRID[intercept_index] + SLOPE_GRID[slope_index] * mean_count
        posterior_df = prior_df + df
        factor = (prior_df * prior_factor + df * unpooled) / posterior_df
        log_factor = np.log(np.maximum(factor, 1))
        log_mean += probability * log_factor
        log_second_moment += probability * (log_factor**2 + 2 / posterior_df)
    return Dispersion(np.exp(log_mean), log_second_moment - log_mean**2)
