"""Each group's log-linear trend, partially pooled across groups.

Periods are summed into at most 12 blocks, and time x is scaled to [-0.5, 0.5], so that change[g]
is the change in the log rate over the whole series. Given the group's total count:

    E[count[g, t]] ∝ exposure[g, t] * exp(change[g] * x[t]), with quasi-Poisson variance

The likelihood of change[g] is approximated by a normal, and pooled with a contaminated normal:

    change[g]        ~ (1 - outlier_fraction) * Normal(mean, sd**2)
                       + outlier_fraction * Normal(mean, 4 * sd**2 + 1)
    mean             ~ Normal(0, 3**2)
    sd               ~ HalfCauchy(0.3), on a grid from 0.01 to 3
    outlier_fraction = 0.1 with probability 0.8, and otherwise 0.3

The p-values are not pooled. They come from a score test of change[g] = 0, and are set to 1 if the
score does not survive leaving out any one block of periods.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from eventrate.models.hierarchical.overdispersion import (
    Dispersion,
    divide_or_zero,
    estimate_dispersion,
)
from eventrate.series import BoolArray, FloatArray

MIN_PERIODS = 3  # a line through fewer leaves no residual
MAX_BLOCKS = 12  # long blocks make the dispersion include autocorrelation
MIN_LEAVE_ONE_OUT_Z = 1.5  # a trend must keep this z-score without any one block, unlike a spike

CHANGE_PRIOR_SD = 3.0  # vague, but keeps the estimate finite for a group with one event
SD_GRID = np.geomspace(0.01, 3, 16)
SD_PRIOR_SCALE = 0.3  # of the half-Cauchy prior
OUTLIER_FRACTION_PRIOR = {0.1: 0.8, 0.3: 0.2}  # fraction: probability
# An outlier's variance is a multiple of the inliers', plus a constant that holds when sd is small.
OUTLIER_VARIANCE_RATIO = 4
MIN_OUTLIER_VARIANCE = 1

EM_ITERATIONS = 8
MAX_NEWTON_ITERATIONS = 50
MAX_NEWTON_STEP = 2  # damps Newton's method, in log units
NEWTON_TOLERANCE = 1e-6
BISECTION_ITERATIONS = 30  # narrows the bracket by a factor of 1e9
# Floors that keep weights and variances positive under rounding error.
MIN_COMPONENT_WEIGHT = 1e-100
MIN_POSTERIOR_VARIANCE = 1e-18
MIN_TIME_VARIANCE = 1e-12


@dataclass(frozen=True)
class Slopes:
    """The posterior of each group's slope in log rate per year, as a mixture of two normals.

    Attributes:
        component_mean: Groups by components (inlier, outlier).
        component_variance: Groups by components, given the period effects.
        common_variance: The variance that the period effects add to every slope.
        weight: Groups by components.
        p_value: Two-sided, from each group's counts alone.
        unpooled: Each group's estimate from its counts alone.
    """

    component_mean: FloatArray
    component_variance: FloatArray
    common_variance: float
    weight: FloatArray
    p_value: FloatArray
    unpooled: FloatArray

    @property
    def mean(self) -> FloatArray:
        return np.sum(self.weight * self.component_mean, axis=1)

    @property
    def variance(self) -> FloatArray:
        """The posterior variance, without `common_variance`."""
        second_moment = self.component_variance + self.component_mean**2
        return np.sum(self.weight * second_moment, axis=1) - self.mean**2

    def quantile(self, probability: float) -> FloatArray:
        """Return a quantile of each group's slope, including `common_variance`.

        Args:
            probability: The cumulative probability.
        """
        sd = np.sqrt(self.component_variance + self.common_variance)
        component_quantiles = self.component_mean + sd * special.ndtri(probability)
        lower = component_quantiles.min(axis=1)
        upper = component_quantiles.max(axis=1)
        # SciPy's elementwise find_root takes 4 to 8 times as long as this vectorised bisection.
        for _ in range(BISECTION_ITERATIONS):
            midpoint = (lower + upper) / 2
            component_cdf = special.ndtr((midpoint[:, None] - self.component_mean) / sd)
            is_below = np.sum(self.weight * component_cdf, axis=1) < probability
            lower = np.where(is_below, midpoint, lower)
            upper = np.where(is_below, upper, midpoint)
        return (lower + upper) / 2


@dataclass(frozen=True)
class _Blocks:
    """Arrays of groups by blocks."""

    count: FloatArray
    exposure: FloatArray
    time: FloatArray  # the exposure-weighted mean of x


class _ConditionalFit(NamedTuple):
    """The pooled model at one (sd, outlier_fraction). Arrays are components by groups."""

    log_weight: float
    mean: FloatArray
    second_moment: FloatArray
    responsibility: FloatArray


def _sum_into_blocks(count: FloatArray, exposure: FloatArray, time: FloatArray) -> _Blocks:
    block_count = min(len(time), MAX_BLOCKS)
    starts = np.arange(block_count) * len(time) // block_count
    scaled_time = (time - (time[0] + time[-1]) / 2) / (time[-1] - time[0])
    block_exposure = np.add.reduceat(exposure, starts, axis=1)
    weighted_time = np.add.reduceat(exposure * scaled_time, starts, axis=1)
    block_time = divide_or_zero(weighted_time, block_exposure)
    return _Blocks(np.add.reduceat(count, starts, axis=1), block_exposure, block_time)


def _compute_time_distribution(
    blocks: _Blocks, change: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return an event's block probabilities under a trend, and the mean and variance of x."""
    intensity = blocks.exposure * np.exp(change[:, None] * blocks.time)
    probability = divide_or_zero(intensity, intensity.sum(axis=1, keepdims=True))
    mean = np.sum(probability * blocks.time, axis=1)
    return probability, mean, np.sum(probability * (blocks.time - mean[:, None]) ** 2, axis=1)


def _estimate_unpooled_changes(blocks: _Blocks) -> FloatArray:
    """Return each group's posterior mode under the prior Normal(0, CHANGE_PRIOR_SD**2)."""
    total = blocks.count.sum(axis=1)
    time_sum = np.sum(blocks.count * blocks.time, axis=1)
    change = np.zeros(len(total))
    # SciPy's elementwise find_root takes over 20 times as long, and this runs per tested period.
    for _ in range(MAX_NEWTON_ITERATIONS):
        _, mean, variance = _compute_time_distribution(blocks, change)
        score = time_sum - total * mean - change / CHANGE_PRIOR_SD**2
        step = score / (total * variance + CHANGE_PRIOR_SD**-2)
        change += np.clip(step, -MAX_NEWTON_STEP, MAX_NEWTON_STEP)
        if np.abs(step).max() < NEWTON_TOLERANCE:
            break
    return change


def _fit_conditional(
    score: FloatArray, information: FloatArray, sd: float, outlier_fraction: float
) -> _ConditionalFit:
    """Estimate the population mean by EM, and integrate it out by a Laplace approximation."""
    outlier_variance = OUTLIER_VARIANCE_RATIO * sd**2 + MIN_OUTLIER_VARIANCE
    variance = np.array([[sd**2], [outlier_variance]])
    shrinkage = 1 / (1 + variance * information)
    responsibility = np.array([[1 - outlier_fraction], [outlier_fraction]])
    log_normaliser = np.log(responsibility) + np.log(shrinkage) / 2
    for _ in range(EM_ITERATIONS):
        precision = np.sum(responsibility * shrinkage * information) + CHANGE_PRIOR_SD**-2
        population_mean = np.sum(responsibility * shrinkage * score) / precision
        squared_z = divide_or_zero((score - population_mean * information) ** 2, information)
        log_joint = log_normaliser - shrinkage * squared_z / 2
        log_marginal = np.logaddexp(*log_joint)
        responsibility = np.exp(log_joint - log_marginal)
    penalty = (population_mean / CHANGE_PRIOR_SD) ** 2 / 2
    log_evidence = log_marginal.sum() - penalty - np.log(precision) / 2
    prior = OUTLIER_FRACTION_PRIOR[outlier_fraction] * sd / (1 + (sd / SD_PRIOR_SCALE) ** 2)
    mean = shrinkage * (population_mean + variance * score)
    second_moment = mean**2 + shrinkage * variance + shrinkage**2 / precision
    return _ConditionalFit(log_evidence + np.log(prior), mean, second_moment, responsibility)


def _pool_changes(
    score: FloatArray, information: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the component means, variances and weights, from estimates score / information."""
    fits = [
        _fit_conditional(score, information, sd, outlier_fraction)
        for sd in SD_GRID
        for outlier_fraction in OUTLIER_FRACTION_PRIOR
    ]
    grid_weights = special.softmax([fit.log_weight for fit in fits])
    weight, first_moment, second_moment = np.zeros((3, 2, len(score)))
    for grid_weight, fit in zip(grid_weights, fits, strict=True):
        joint_weight = grid_weight * fit.responsibility + MIN_COMPONENT_WEIGHT
        weight += joint_weight
        first_moment += joint_weight * fit.mean
        second_moment += joint_weight * fit.second_moment
    mean = first_moment / weight
    variance = np.maximum(second_moment / weight - mean**2, MIN_POSTERIOR_VARIANCE)
    return mean.T, variance.T, weight.T


def _estimate_residual_dispersion(count: FloatArray, probability: FloatArray) -> Dispersion:
    dispersion = estimate_dispersion(count, probability)
    # For white noise, a fitted slope has variance 12 / (n**3 - n), and a successive difference 2.
    # Their ratio is the share that the line absorbs. Correcting the log keeps a factor of 1 at 1.
    block_count = count.shape[1]
    residual_fraction = 1 - 6 / (block_count**3 - block_count)
    return Dispersion(dispersion.factor ** (1 / residual_fraction), dispersion.log_variance)


def _estimate_common_variance(
    count: FloatArray, probability: FloatArray, time_variance: FloatArray, factor: FloatArray
) -> float:
    """Return the variance that period effects add to every change. Pooling cannot reduce it."""
    total = count.sum(axis=1)
    fitted = np.einsum("g,gt->t", total, probability)
    squared_residuals = divide_or_zero((count.sum(axis=0) - fitted) ** 2, fitted)
    total_dispersion = np.sum(squared_residuals) / (count.shape[1] - 2)
    group_dispersion = np.sum(total * factor) / total.sum()
    information = np.sum(total * time_variance) + CHANGE_PRIOR_SD**-2
    return max(total_dispersion - group_dispersion, 0) / information


def _is_robust_to_one_block(blocks: _Blocks, factor: FloatArray, sign: FloatArray) -> BoolArray:
    """Return whether each group's score keeps its `sign` clearly, with any one block left out."""

    def sum_other_blocks(values: FloatArray) -> FloatArray:
        return values.sum(axis=1, keepdims=True) - values

    count = blocks.count
    exposure = blocks.exposure
    time = blocks.time
    other_count = sum_other_blocks(count)
    other_exposure = sum_other_blocks(exposure)
    mean = divide_or_zero(sum_other_blocks(exposure * time), other_exposure)
    second_moment = divide_or_zero(sum_other_blocks(exposure * time**2), other_exposure)
    variance = np.maximum(other_count * (second_moment - mean**2), MIN_TIME_VARIANCE)
    score = sign[:, None] * (sum_other_blocks(count * time) - other_count * mean)
    return np.all(score > MIN_LEAVE_ONE_OUT_Z * np.sqrt(variance * factor[:, None]), axis=1)


def _run_score_test(blocks: _Blocks, dispersion: Dispersion, common_variance: float) -> FloatArray:
    """Return two-sided p-values, from Student's t with Satterthwaite's degrees of freedom.

    A group whose trend rests on one block gets 1.
    """
    group_count, block_count = blocks.count.shape
    total = blocks.count.sum(axis=1)
    _, time_mean, time_variance = _compute_time_distribution(blocks, np.zeros(group_count))
    score = np.sum(blocks.count * blocks.time, axis=1) - total * time_mean
    group_term = total * time_variance * dispersion.factor
    common_term = common_variance * (total * time_variance) ** 2
    score_variance = group_term + common_term
    z_score = divide_or_zero(score, np.sqrt(score_variance) * (time_variance > MIN_TIME_VARIANCE))
    denominator = group_term**2 / dispersion.degrees_of_freedom + common_term**2 / (block_count - 2)
    df = np.maximum(divide_or_zero(score_variance**2, denominator), 1)
    p_value = 2 * special.stdtr(df, -np.abs(z_score))
    is_robust = _is_robust_to_one_block(blocks, dispersion.factor, np.sign(z_score))
    return np.where(is_robust, p_value, 1.0)


def fit_slopes(
    count: FloatArray, exposure: FloatArray, time: FloatArray, min_dispersion: Dispersion
) -> Slopes | None:
    """Return the groups' slopes, or None with no events or fewer than MIN_PERIODS periods.

    Args:
        count: Groups by periods.
        exposure: Groups by periods, multiplied by any seasonal factor.
        time: Each period's time in years, ascending.
        min_dispersion: A lower bound on the dispersion between blocks.
    """
    if len(time) < MIN_PERIODS or not count.any():
        return None
    blocks = _sum_into_blocks(count, exposure, time)
    change = _estimate_unpooled_changes(blocks)
    probability, _, time_variance = _compute_time_distribution(blocks, change)
    dispersion = _estimate_residual_dispersion(blocks.count, probability)
    dispersion = dispersion.take_maximum(min_dispersion)

    poisson_information = blocks.count.sum(axis=1) * time_variance
    score = (poisson_information + CHANGE_PRIOR_SD**-2) * change / dispersion.factor
    mean, variance, weight = _pool_changes(
        score * (time_variance > 0), poisson_information / dispersion.factor
    )
    common_variance = _estimate_common_variance(
        blocks.count, probability, time_variance, dispersion.factor
    )
    years = time[-1] - time[0]
    return Slopes(
        component_mean=mean / years,
        component_variance=variance / years**2,
        common_variance=common_variance / years**2,
        weight=weight,
        p_value=_run_score_test(blocks, dispersion, common_variance),
        unpooled=change / years,
    )
