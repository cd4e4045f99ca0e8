"""Departures from parallel trends between the treated arm and the control arm.

Let d be the change in log(treated rate / control rate) from one block of periods to the next, on
the same side of the treatment date. Parallel trends give

    d ~ Normal(0, dispersion * sum(1 / count)), summed over both arms and both blocks

Two alternatives are tested: a linear trend in the log ratio, between the halves of each side, and
a random walk, between years. A significant one adds variance to the log of the treatment effect.
"""

import numpy as np
from scipy import special

from eventrate.series import BoolArray, FloatArray, IndexArray

SIGNIFICANCE_LEVEL = 0.01  # strict, so that the interval seldom widens under parallel trends
MAX_EXTRAPOLATION = 3  # a trend is extended over at most this many of the blocks that measured it
# The means of the two halves of a random walk of length n differ with variance n / 3.
RANDOM_WALK_DIVISOR = 3


def _compute_log_ratio_changes(
    count: FloatArray, exposure: FloatArray, sides: list[IndexArray], block_lengths: list[int]
) -> FloatArray:
    """Return rows of d, its Poisson variance and its lag in periods."""
    changes = []
    for side, block_length in zip(sides, block_lengths, strict=True):
        blocks = side[len(side) % block_length :].reshape(-1, block_length)
        block_count = count[:, blocks].sum(axis=-1)
        block_exposure = exposure[:, blocks].sum(axis=-1)
        for index in range(len(blocks) - 1):
            pair_count = block_count[:, index : index + 2]
            if pair_count.all():
                pair_rate = pair_count / block_exposure[:, index : index + 2]
                log_rate = np.log(pair_rate)
                earlier, later = log_rate[0] - log_rate[1]
                changes.append((later - earlier, np.sum(1 / pair_count), block_length))
    return np.reshape(changes, (-1, 3)).T


def _estimate_trend_variance(
    changes: FloatArray, dispersion_factor: float, period_count: int
) -> float:
    change, variance, lag = changes
    if not len(change):
        return 0.0
    weight = lag**2 / variance
    slope = np.average(change / lag, weights=weight)
    precision = np.sum(weight) / dispersion_factor
    if special.chdtrc(1, slope**2 * precision) < SIGNIFICANCE_LEVEL:
        return (slope * min(period_count / 2, MAX_EXTRAPOLATION * lag.max())) ** 2
    return 0.0


def _estimate_yearly_variance(changes: FloatArray, dispersion_factor: float) -> float:
    change, variance, _ = changes
    if not len(change):
        return 0.0
    chi_square = np.sum(change**2 / variance) / dispersion_factor
    if special.chdtrc(len(change), chi_square) < SIGNIFICANCE_LEVEL:
        return float(np.mean(change**2 - dispersion_factor * variance))
    return 0.0


def estimate_drift_variance(
    count: FloatArray,
    exposure: FloatArray,
    is_after: BoolArray,
    dispersion_factor: float,
    periods_per_year: int,
) -> float:
    """Return the variance that drift adds to the log effect, or 0 if it is not significant.

    Args:
        count: The treated and control arms by periods.
        exposure: The treated and control arms by periods.
        is_after: Whether each period is after the treatment date.
        dispersion_factor: The variance-to-mean ratio of the counts.
        periods_per_year: The block length for the random walk.
    """
    period_count = len(is_after)
    sides = [np.flatnonzero(~is_after), np.flatnonzero(is_after)]
    half_lengths = [max(len(side) // 2, 1) for side in sides]
    changes = _compute_log_ratio_changes(count, exposure, sides, half_lengths)
    trend_variance = _estimate_trend_variance(changes, dispersion_factor, period_count)
    changes = _compute_log_ratio_changes(count, exposure, sides, [periods_per_year] * len(sides))
    yearly_variance = _estimate_yearly_variance(changes, dispersion_factor)
    walk_variance = yearly_variance * period_count / periods_per_year / RANDOM_WALK_DIVISOR
    return float(max(trend_variance, walk_variance))
