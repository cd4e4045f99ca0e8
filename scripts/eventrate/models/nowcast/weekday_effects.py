"""Day-of-week effects on the event rate and on the fraction reported."""

import numpy as np

from eventrate.models.nowcast.triangle import (
    EPSILON,
    ReportingTriangle,
    compute_empirical_logit,
)
from eventrate.series import FloatArray, IndexArray

HALF_LIFE_WEEKS = 26  # long, since each weekday is observed once a week
# Bounds the prior sample size, 1 / (p (1 - p)), where the reported fraction p is near 0 or 1.
MIN_BERNOULLI_VARIANCE = 0.05
# Fractions are scaled by this, since near 1 a difference in log odds is mostly noise.
FRACTION_SCALE = 0.98
RATE_PSEUDOCOUNT = 0.5  # keeps the overall rate positive and finite
WEEKDAY_PSEUDOCOUNT = 5  # events that shrink each weekday's rate ratio towards 1


def estimate_reporting_effects(
    triangle: ReportingTriangle, origins: IndexArray, reported_fraction: FloatArray
) -> FloatArray:
    """Return the log odds ratio of being reported, on each origin's weekday against all weekdays.

    Args:
        triangle: Counts whose time steps are days.
        origins: Indices of the vintages at which to estimate.
        reported_fraction: The estimate over all weekdays. It and the result are (origin, age).
    """
    steps = triangle.vintage_steps
    week = triangle.cycle_length
    age_count = reported_fraction.shape[-1]
    earlier = np.flatnonzero(np.isin(steps + week, steps))
    later = np.searchsorted(steps, steps[earlier] + week)
    earlier_counts, later_counts = triangle.get_count_pairs(earlier, later, age_count)
    lag = steps[origins, None] - steps[later]
    discount = 0.5 ** (np.abs(lag) / (HALF_LIFE_WEEKS * week)) * (lag >= 0)
    ages_a_week_later = np.minimum(np.arange(age_count) + week, age_count - 1)
    fraction_a_week_later = reported_fraction[:, ages_a_week_later]

    def estimate_fraction(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        earlier_totals = np.einsum("ov,va->oa", weights, earlier_counts)
        later_totals = np.einsum("ov,va->oa", weights, later_counts)
        ratio = earlier_totals / np.maximum(later_totals, EPSILON)
        return np.minimum(ratio, 1) * fraction_a_week_later, later_totals

    pooled_fraction, pooled_count = estimate_fraction(discount)
    weekday_fraction, weekday_count = estimate_fraction(discount * (lag % week == 0))
    # A Beta prior with the pooled mean shrinks a weekday that has few events towards the others.
    prior_count = 1 / np.maximum(pooled_fraction * (1 - pooled_fraction), MIN_BERNOULLI_VARIANCE)
    posterior_count = weekday_fraction * weekday_count + pooled_fraction * prior_count
    weekday_fraction = posterior_count / (weekday_count + prior_count)
    weekday_log_odds = compute_empirical_logit(FRACTION_SCALE * weekday_fraction, pooled_count)
    pooled_log_odds = compute_empirical_logit(FRACTION_SCALE * pooled_fraction, pooled_count)
    return weekday_log_odds - pooled_log_odds


def estimate_rate_effects(count: FloatArray, exposure: FloatArray, cycle_length: int) -> FloatArray:
    """Return the log ratio of each time step's weekday rate to the overall rate.

    Args:
        count: The counts so far. It and the result are (origin, time step).
        exposure: The fraction of each count that is expected to have been reported.
        cycle_length: 7 if time steps are days, and otherwise 1.
    """
    weekday = np.arange(count.shape[1]) % cycle_length
    indicators = weekday == np.arange(cycle_length)[:, None]
    weekday_count = np.einsum("os,ds->od", count, indicators)
    weekday_exposure = np.einsum("os,ds->od", exposure, indicators)
    total_count = weekday_count.sum(axis=1) + RATE_PSEUDOCOUNT
    total_exposure = weekday_exposure.sum(axis=1) + RATE_PSEUDOCOUNT
    expected_count = weekday_exposure * (total_count / total_exposure)[:, None]
    rate_ratio = (weekday_count + WEEKDAY_PSEUDOCOUNT) / (expected_count + WEEKDAY_PSEUDOCOUNT)
    return np.log(rate_ratio)[:, weekday]
