"""Detect an improbably long interval without events at the end of the data."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from eventrate.aggregation.panel import Timeline
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.calendar import to_date, to_day_number
from eventrate.period_labels import DAYS_PER_YEAR

MIN_GAP_DAYS = 60  # late reports or holidays may explain a shorter gap
SIGNIFICANCE_LEVEL = 0.05
# A Poisson count with this mean is 0 with probability SIGNIFICANCE_LEVEL.
MIN_EXPECTED_COUNT = -np.log(SIGNIFICANCE_LEVEL)
SEASONAL_LAG_DAYS = DAYS_PER_YEAR * np.array([1, 2])


@dataclass(frozen=True)
class TrailingGap:
    """An interval without events at the end of the data."""

    first_date: date  # the first date that is known to have had no event
    last_date: date  # the last date of the gap
    expected_count: float  # the expected count in the gap, at the mean rate before it
    is_missing_data: (
        bool  # whether most of the gap is treated as missing data, and so is in no estimate
    )
    last_event_label: str  # the label of the last event's day, or of its period in a count table


def _compute_exposure_ratio(counts: PeriodCounts, gap_start: int) -> float:
    """Return the mean exposure of the used periods from `gap_start` on, over that before it."""
    series = counts.series
    is_in_gap = counts.periods.start.to_numpy() >= gap_start
    after = series.exposure[series.used & is_in_gap]
    before = series.exposure[series.used & ~is_in_gap]
    return float(after.mean() / before.mean()) if len(after) and len(before) else 1


def _is_seasonal(timeline: Timeline, gap_start: int, gap_stop: int) -> bool:
    """Return whether the same dates had almost no events in each of the two previous years."""
    starts = gap_start - SEASONAL_LAG_DAYS
    stops = gap_stop - SEASONAL_LAG_DAYS
    if gap_stop - gap_start >= DAYS_PER_YEAR or starts[-1] < timeline.days[0]:
        return False
    return bool(np.all(timeline.count_events(starts, stops) < MIN_EXPECTED_COUNT))


def find_trailing_gap(counts: PeriodCounts, has_window_end: bool) -> TrailingGap | None:
    """Return the gap after the last event, if it is significant and is not seasonal.

    At a constant rate, all n events precede the gap with probability (1 + r) ** -n, where r is the
    ratio of the exposure in the gap to that before it.

    Args:
        counts: The counts by period.
        has_window_end: Whether `window.end` is set. If not, a live event log's gap runs to `as_of`.
    """
    timeline = counts.timeline
    if not timeline:
        return None
    event_days = timeline.days[timeline.daily_counts > 0]
    if not len(event_days):
        return None
    calendar = timeline.calendar.with_frequency(timeline.frequency)
    gap_start = int(calendar.get_period_start(event_days[-1], 1))
    gap_stop = timeline.stop
    if counts.is_log and counts.vintage.is_live and not has_window_end:
        gap_stop = max(gap_stop, to_day_number(counts.vintage.as_of))
    missing_days = sum(
        stop - start for start, stop in timeline.missing_intervals if start >= gap_start
    )
    gap_days = gap_stop - gap_start - missing_days
    if gap_days < MIN_GAP_DAYS or gap_start <= timeline.start:
        return None

    event_count = timeline.daily_counts.sum()
    exposure_ratio = gap_days / (gap_start - timeline.start)
    if counts.has_exposure:
        exposure_ratio *= _compute_exposure_ratio(counts, gap_start)
    log_p_value = -event_count * np.log1p(exposure_ratio)
    if log_p_value > np.log(SIGNIFICANCE_LEVEL) or _is_seasonal(timeline, gap_start, gap_stop):
        return None
    last_event_start = calendar.get_period_start(event_days[-1:])
    return TrailingGap(
        first_date=to_date(gap_start),
        last_date=to_date(gap_stop - 1),
        expected_count=float(event_count * exposure_ratio),
        is_missing_data=gap_stop - timeline.stop > gap_days / 2,
        last_event_label=str(calendar.get_labels(last_event_start)[0]),
    )
