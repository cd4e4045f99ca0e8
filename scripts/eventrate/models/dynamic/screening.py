"""Before the fit, find outliers, level shifts, and peaks and dips that recur on the same dates.

All are measured with medians of the log rate. Every weight is a continuous function of
the counts, so that one more event cannot switch a period in or out.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eventrate.calendar import DayArray
from eventrate.models.distributions import JEFFREYS_SHAPE
from eventrate.models.dynamic.recurring import (
    RecurringEffects,
    estimate_recurring_effects,
    list_cycles,
)
from eventrate.period_labels import DAYS_PER_WEEK
from eventrate.series import BoolArray, CountSeries, FloatArray

MEDIAN_RADIUS = 3  # the running median ignores a run of up to this many periods
MIN_SCREENED_PERIODS = 5
# The median absolute difference of two independent normal values, in standard deviations.
MEDIAN_ABSOLUTE_DIFFERENCE = 0.954
# Between these absolute z-scores, a period's weight in the likelihood goes from 1 to 0.
OUTLIER_SCORES = (3.0, 4.5)
# Between these, a level shift goes from being ignored to being applied in full. It must also last.
SHIFT_SCORES = (2.0, 3.0)


@dataclass(frozen=True)
class Screening:
    """The result of `screen_series`."""

    weight: FloatArray  # of each period in the likelihood; 0 if it is unused or an outlier
    level_variance: FloatArray  # added to the level's change into each period, at a shift
    recurring: list[RecurringEffects]

    def get_effects(self, edges: DayArray) -> FloatArray:
        """Return two rows: each period's offset to the log rate, and its extra noise variance.

        Args:
            edges: The first day number of each period, and the one after the last period.
        """
        total = np.zeros((2, len(edges) - 1))
        for effects in self.recurring:
            total += effects.get_effects(edges)
        return total


def compute_scores(count: FloatArray, expected: FloatArray, variance: FloatArray) -> FloatArray:
    """Return the z-scores of log counts.

    Args:
        count: Observed counts.
        expected: Their expected values.
        variance: Variance of the log rate, to which the Poisson's is added.
    """
    residual = np.log((count + JEFFREYS_SHAPE) / (expected + JEFFREYS_SHAPE))
    # A burst among sparse counts is not an outlier, so a high count does not narrow its own scale.
    scale = np.minimum(expected, (count + expected) / 2) + JEFFREYS_SHAPE
    return residual / np.sqrt(variance + 1 / scale)


def compute_inlier_weight(
    scores: FloatArray, outlier_scores: tuple[float, float] = OUTLIER_SCORES
) -> FloatArray:
    """Return the weight in the likelihood of counts with these z-scores."""
    return np.interp(np.abs(scores), outlier_scores, (1.0, 0.0))


def _compute_running_median(values: FloatArray) -> FloatArray:
    """The window shrinks towards each end, where Tukey's end-point rule extends a trend."""
    medians = values.copy()
    max_radius = min(MEDIAN_RADIUS, (len(values) - 1) // 2)
    windows = sliding_window_view(values, 2 * max_radius + 1)
    medians[max_radius:-max_radius] = np.sort(windows)[:, max_radius]
    for end_values, end_medians in ((values, medians), (values[::-1], medians[::-1])):
        for radius in range(1, max_radius):
            end_medians[radius] = np.sort(end_values[: 2 * radius + 1])[radius]
        extrapolated = 3 * end_medians[1] - 2 * end_medians[2]
        end_medians[0] = sorted([end_values[0], end_medians[1], extrapolated])[1]
    return medians


def _estimate_weekday_effects(log_rate: FloatArray, days: DayArray) -> FloatArray:
    residual = log_rate - _compute_running_median(log_rate)
    effects = np.zeros(len(days))
    weekdays = days % DAYS_PER_WEEK
    for weekday in np.unique(weekdays):
        effects[weekdays == weekday] = np.median(residual[weekdays == weekday])
    return effects


def _estimate_level_variance(
    log_rate: FloatArray, count: FloatArray, variance: float, periods_per_year: int
) -> FloatArray:
    """Return the squared size of each level shift, which must be both sudden and lasting.

    Its size is the smallest of three changes, if their signs agree: from the previous period, in
    the medians of three periods, and in most of the next half-year against a year earlier.
    """
    length = max(periods_per_year // 2, MEDIAN_RADIUS)
    lag = max(periods_per_year, MEDIAN_RADIUS)
    level_variance = np.zeros(len(log_rate))
    starts = np.arange(lag, len(log_rate) - length + 1)
    if not len(starts):
        return level_variance
    short_medians = np.median(sliding_window_view(log_rate, MEDIAN_RADIUS), axis=1)
    yearly_changes = sliding_window_view(log_rate[lag:] - log_rate[:-lag], length)
    changes = [
        log_rate[starts] - log_rate[starts - 1],
        short_medians[starts] - short_medians[starts - MEDIAN_RADIUS],
        *np.quantile(yearly_changes, (0.25, 0.75), axis=1),
    ]
    size = np.maximum(np.min(changes, axis=0), -np.max(changes, axis=0)).clip(min=0)
    poisson_variance = 2 / (count[starts] + count[starts - 1] + 2 * JEFFREYS_SHAPE)
    scores = size / np.sqrt(2 * (variance + poisson_variance))
    level_variance[starts] = np.interp(scores, SHIFT_SCORES, (0.0, 1.0)) * size**2
    return level_variance


def screen_series(
    series: CountSeries,
    has_holiday: BoolArray,
    outlier_scores: tuple[float, float] = OUTLIER_SCORES,
) -> Screening:
    """Return the weight of each period, and the effects that recur.

    Args:
        series: The counts.
        has_holiday: Marks the periods that have regression terms, which are not screened.
        outlier_scores: The absolute z-scores between which a weight goes from 1 to 0.
    """
    weight = series.used.astype(float)
    level_variance = np.zeros(len(series))
    is_screened = series.used & ~has_holiday
    if is_screened.sum() < MIN_SCREENED_PERIODS:
        return Screening(weight, level_variance, [])
    period = series.calendar.period
    edges = series.get_edges(0, len(series))
    count = series.count[is_screened]
    exposure = series.exposure[is_screened]
    # The pseudocount is proportional to exposure, so that equal rates have equal logarithms.
    log_rate = np.log(count / exposure + JEFFREYS_SHAPE / np.median(exposure))
    adjusted = log_rate
    if period == "day":
        adjusted = log_rate - _estimate_weekday_effects(log_rate, edges[:-1][is_screened])
    residual = adjusted - _compute_running_median(adjusted)
    # One outlier makes two large differences, which would inflate a short series' median.
    differences = np.sort(np.abs(np.diff(adjusted)))[: max(len(count) - 3, MIN_SCREENED_PERIODS)]
    total_variance = (np.median(differences) / MEDIAN_ABSOLUTE_DIFFERENCE) ** 2
    poisson_variance = 1 / (np.median(count) + JEFFREYS_SHAPE)
    variance = np.full(len(count), np.maximum(total_variance - poisson_variance, 0))
    if series.exposure_variance is not None:
        variance = variance + series.exposure_variance[is_screened]

    def compute_residual_scores() -> FloatArray:
        expected_rate = np.exp(log_rate - residual) - JEFFREYS_SHAPE / np.median(exposure)
        return compute_scores(count, np.maximum(expected_rate, 0) * exposure, variance)

    # A running median that skips a holiday compares periods that are not neighbours.
    neighbours = sliding_window_view(np.pad(has_holiday, MEDIAN_RADIUS), 2 * MEDIAN_RADIUS + 1)
    is_near_holiday = neighbours.any(axis=1)
    recurring = []
    for cycle in list_cycles(period):
        by_period = np.full((2, len(series)), np.nan)
        by_period[:, is_screened] = residual, compute_residual_scores()
        by_period[:, is_near_holiday] = np.nan
        effects = estimate_recurring_effects(cycle, edges, *by_period)
        effect_mean, effect_variance = effects.get_effects(edges)
        residual = residual - effect_mean[is_screened]
        variance = variance + effect_variance[is_screened]
        recurring.append(effects)
    weight[is_screened] = compute_inlier_weight(compute_residual_scores(), outlier_scores)
    level_variance[is_screened] = _estimate_level_variance(
        adjusted, count, float(np.median(variance)), series.per_year
    )
    return Screening(weight, level_variance, recurring)
