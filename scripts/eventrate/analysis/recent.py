"""Whether the rate is rising or falling now, with its season and any temporary fluctuation.

Every rate and ratio here is observed, so that a reader can check it against the counts. The model
gives the probabilities and intervals, and must agree before a direction or a peak is named.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.extremes import Extreme, find_extreme
from eventrate.analysis.result import MedianEstimate, exponentiate
from eventrate.models.distributions import get_tail_probabilities
from eventrate.models.dynamic.contrasts import Comparison
from eventrate.models.dynamic.fit import CHANGE_THRESHOLD, DynamicFit
from eventrate.period_labels import DAYS_PER_WEEK

# A clear change by at least this factor is fast enough to be a wave, and to have a doubling time.
MIN_FAST_RATIO = 1.15

type Direction = Literal["rising", "falling", "unclear"]


@dataclass(frozen=True)
class Window:
    """Consecutive periods, of which at least one is fitted."""

    first: str
    last: str
    periods: int
    observed: float  # the count so far in the fitted periods
    rate: float  # allowing for the events that are not yet reported


@dataclass(frozen=True)
class WindowComparison:
    """The rate in the latest window, relative to that in an earlier one."""

    earlier: Window
    ratio: MedianEstimate  # the model's interval is extended to hold the observed ratio
    direction: Direction
    probability: float  # that the rate moved as the observed rates did

    @property
    def is_large(self) -> bool:
        """Whether there is a direction, and a change by at least a factor of MIN_FAST_RATIO."""
        is_far = max(self.ratio.median, 1 / self.ratio.median) >= MIN_FAST_RATIO
        return self.direction != "unclear" and is_far


@dataclass(frozen=True)
class Recent:
    """The result of `compare_recent_windows`.

    Attributes:
        latest: The last window that is fitted.
        previous: Its comparison with the window before.
        year_earlier: Its comparison with the same window a year earlier, if that has a used period.
        uses_nowcast: Whether the latest window has an unfinished period.
        doubling_days: The doubling time, or the halving time of a fall, if it is clear.
        peak: One within the last year, which has passed.
    """

    latest: Window
    previous: WindowComparison
    year_earlier: WindowComparison | None
    uses_nowcast: bool
    doubling_days: MedianEstimate | None
    peak: Extreme | None

    @property
    def is_wave(self) -> bool:
        """Whether the rate is far from last year's, and is moving fast or has just peaked."""
        is_moving = self.previous.is_large or bool(self.peak)
        return is_moving and (self.year_earlier is None or self.year_earlier.is_large)


class _WindowRates:
    """The observed rate of any window, allowing for the reports that are still to come."""

    def __init__(self, counts: PeriodCounts, fit: DynamicFit) -> None:
        self.labels = counts.labels
        # The exposure of an unfinished period is scaled by the fraction that is reported.
        self.count, self.exposure = fit.series.observed
        self.final_exposure = self.exposure
        if counts.final_exposure is not None:
            is_unfinished = fit.series.used & ~counts.series.used
            self.final_exposure = np.where(is_unfinished, counts.final_exposure, self.exposure)
        self.calendar_factor = fit.seasonal_factor

    def describe_window(self, indices: range) -> Window:
        factor = self.calendar_factor[indices]
        final_exposure = self.final_exposure[indices]
        reported_fraction = (factor @ self.exposure[indices]) / (factor @ final_exposure)
        count = float(self.count[indices].sum())
        first, last = self.labels[[indices[0], indices[-1]]].tolist()
        rate = count / float(final_exposure.sum() * reported_fraction)
        return Window(first, last, len(indices), count, rate)


def _compare_windows(
    rates: _WindowRates, fit: DynamicFit, comparison: Comparison, interval_probability: float
) -> WindowComparison | None:
    """Return None if the earlier window has no fitted period."""
    contrast = fit.contrasts.get(comparison)
    if not (contrast and fit.series.used[contrast.earlier].any()):
        return None
    earlier = rates.describe_window(contrast.earlier)
    later = rates.describe_window(contrast.later)
    log_ratio = fit.log_ratios[comparison]
    ratio, lower, upper = map(float, exponentiate(log_ratio, interval_probability))
    if earlier.rate and later.rate:
        ratio = later.rate / earlier.rate
    is_rising = later.rate > earlier.rate
    rise_probability = float(log_ratio.probability_positive)
    probability = rise_probability if is_rising else 1 - rise_probability
    threshold = max(CHANGE_THRESHOLD, get_tail_probabilities(interval_probability)[1])
    direction: Direction = "unclear"
    if probability >= threshold and later.rate != earlier.rate:
        direction = "rising" if is_rising else "falling"
    estimate = MedianEstimate(ratio, min(lower, ratio), max(upper, ratio))
    return WindowComparison(earlier, estimate, direction, probability)


def _has_turned(fit: DynamicFit, direction: Direction) -> bool:
    """Return whether the rate has moved against `direction` within the latest window."""
    rows = np.subtract(fit.contrasts[Comparison.RECENT].later, fit.span.start)
    log_rate = fit.local[rows].mean * (1 if direction == "rising" else -1)
    return bool(log_rate.max() - log_rate[-1] > np.log(MIN_FAST_RATIO))


def _compute_doubling_days(
    fit: DynamicFit, previous: WindowComparison, latest: Window
) -> MedianEstimate | None:
    """Over months or years, a pace says too little about what follows to be extrapolated."""
    if not (previous.is_large and fit.series.calendar.period in ("day", "week")):
        return None
    window_days = np.ptp(fit.series.get_edges(0, latest.periods))
    ratio = previous.ratio
    days, *bounds = window_days / np.abs(np.log2([ratio.median, ratio.lower, ratio.upper]))
    return MedianEstimate(days, min(bounds), max(bounds))


def _find_peak(
    counts: PeriodCounts, fit: DynamicFit, rates: _WindowRates, radius: int
) -> Extreme | None:
    """Return the highest observed rate within `radius` periods of the model's peak."""
    last_year = slice(-fit.series.per_year, None)
    extreme = find_extreme(counts, fit.local[last_year], fit.span[last_year])
    if not (extreme and extreme.is_peak):
        return None
    # A week of days averages out the weekdays.
    length = DAYS_PER_WEEK if fit.series.calendar.period == "day" else 1
    table = pd.DataFrame({"count": rates.count, "exposure": rates.exposure})[: fit.span.stop]
    sums = (
        table.rolling(length, center=True)
        .sum()
        .loc[extreme.index - radius : extreme.index + radius]
    )
    averages = (sums["count"] / sums["exposure"]).dropna()
    if averages.empty:
        return None
    index = int(averages.index[int(averages.argmax())])
    return replace(extreme, index=index, period=str(counts.labels[index]), rate=averages[index])


def compare_recent_windows(
    counts: PeriodCounts, fit: DynamicFit, interval_probability: float
) -> Recent | None:
    """Compare the last window with the one before, unless that has no fitted period.

    Args:
        counts: Count and exposure of each period.
        fit: The model, with any periods that have a nowcast.
        interval_probability: Probability of each central interval.
    """
    rates = _WindowRates(counts, fit)
    previous = _compare_windows(rates, fit, Comparison.RECENT, interval_probability)
    if not previous:
        return None
    if _has_turned(fit, previous.direction):
        previous = replace(previous, direction="unclear")
    latest = rates.describe_window(fit.contrasts[Comparison.RECENT].later)
    return Recent(
        latest=latest,
        previous=previous,
        year_earlier=_compare_windows(rates, fit, Comparison.YEAR_EARLIER, interval_probability),
        uses_nowcast=not counts.series.used[fit.last_index],
        doubling_days=_compute_doubling_days(fit, previous, latest),
        peak=_find_peak(counts, fit, rates, latest.periods),
    )
