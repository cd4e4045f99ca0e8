"""Build the reporting triangle, from report dates or from a vintage history."""

from dataclasses import dataclass

import numpy as np

from eventrate.aggregation.panel import ReportCounts, Timeline, Vintage
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.completeness.reporting_delay import VintageHistory
from eventrate.calendar import Calendar, DayArray, to_day_number
from eventrate.models.nowcast.delay_distribution import (
    DelayDistribution,
    estimate_delay_distribution,
)
from eventrate.models.nowcast.triangle import (
    MIN_OUTAGE_EXPECTED_REPORTS,
    ReportingTriangle,
    TimeSteps,
)
from eventrate.period_labels import DAYS_PER_WEEK
from eventrate.series import BoolArray, FloatArray, IndexArray

# These bound the size of the triangle. Vintages further than MAX_DENSE_VINTAGES time steps from the
# last report are subsampled.
MAX_DENSE_VINTAGES = 200
MAX_TIME_STEPS = 4000
# Of the delay distribution's discount: weeks if time steps are days, and otherwise time steps.
DELAY_HALF_LIFE_CYCLES = 8


@dataclass(frozen=True)
class ReportingData:
    """A reporting triangle, and how its time steps map to dates.

    Attributes:
        triangle: The counts by vintage and time step, without reporting outages.
        delay_distribution: The distribution of the delay, in time steps.
        calendar: The calendar whose periods are the time steps.
        first_index: The index of time step 0 in that calendar.
        vintage_day: The day number of the latest vintage.
    """

    triangle: ReportingTriangle
    delay_distribution: DelayDistribution
    calendar: Calendar
    first_index: int
    vintage_day: int

    def get_time_step(self, day: DayArray | int) -> TimeSteps:
        """Return the time step that contains each day number."""
        return self.calendar.get_period_index(day) - self.first_index

    def get_start_day(self, time_step: TimeSteps | int) -> DayArray:
        """Return the day number on which each time step starts."""
        return self.calendar.get_start_day(self.first_index + time_step)


@dataclass(frozen=True)
class _Reports:
    """Counts by the day of the event and the day of the report."""

    event_days: DayArray
    report_days: DayArray
    counts: FloatArray
    has_exact_dates: bool  # otherwise a report has the day of the first vintage that holds it


def _get_coverage(
    timeline: Timeline, step_starts: DayArray, day_range: tuple[int, int]
) -> BoolArray:
    start, stop = day_range
    is_covered = (step_starts >= start) & (step_starts < stop)
    for gap_start, gap_stop in timeline.missing_intervals:
        is_covered &= (step_starts < gap_start) | (step_starts >= gap_stop)
    return is_covered


def _build_reporting_data(
    timeline: Timeline,
    day_range: tuple[int, int],
    vintage_days: DayArray,
    vintage_indices: DayArray,
    reports: _Reports,
) -> ReportingData:
    """Sum `reports` by vintage and time step.

    Args:
        timeline: The days that the data cover.
        day_range: The first event day to include, and the last, exclusive.
        vintage_days: The day number of each vintage, in increasing order.
        vintage_indices: Each vintage's time step, as an index in the calendar of time steps.
        reports: The counts to sum.
    """
    calendar = timeline.calendar.with_frequency(timeline.frequency)
    latest_index = int(vintage_indices[-1])
    first_index = max(int(calendar.get_period_index(day_range[0])), latest_index - MAX_TIME_STEPS)
    step_indices = np.arange(first_index, max(latest_index, first_index) + 1)
    step_count = len(step_indices)
    is_covered = _get_coverage(timeline, calendar.get_start_day(step_indices), day_range)
    is_retained = vintage_indices >= min(first_index, latest_index)
    retained_days = vintage_days[is_retained]
    vintage_steps = np.maximum(vintage_indices[is_retained] - first_index, 0)
    vintage_count = len(vintage_steps)

    vintages = np.searchsorted(retained_days, reports.report_days)
    event_steps = calendar.get_period_index(reports.event_days) - first_index
    is_in_range = (vintages < vintage_count) & (event_steps >= 0) & (event_steps < step_count)
    increments = np.zeros((vintage_count, step_count))
    positions = (vintages[is_in_range], event_steps[is_in_range])
    np.add.at(increments, positions, reports.counts[is_in_range])
    has_started = np.arange(step_count) <= vintage_steps[:, None]
    counts = increments.cumsum(axis=0).clip(min=0) * is_covered * has_started
    cycle_length = DAYS_PER_WEEK if timeline.frequency == "day" else 1
    triangle = ReportingTriangle(counts, vintage_steps, is_covered, cycle_length)

    if reports.has_exact_dates:
        report_steps = calendar.get_period_index(reports.report_days) - first_index
    else:
        report_steps = vintage_steps[np.minimum(vintages, vintage_count - 1)]
    delays = report_steps - event_steps
    latest_step = triangle.latest_step
    # The delay of an event from before the first vintage is unknown.
    has_delay = is_in_range & (event_steps >= min(vintage_steps[0], latest_step - 1))
    has_delay &= (delays >= 0) & (report_steps <= latest_step)
    delay_distribution = estimate_delay_distribution(
        event_steps[has_delay],
        delays[has_delay],
        reports.counts[has_delay],
        latest_step,
        DELAY_HALF_LIFE_CYCLES * cycle_length,
    )
    return ReportingData(
        triangle.drop_outages(), delay_distribution, calendar, first_index, int(vintage_days[-1])
    )


def _sample_vintage_indices(calendar: Calendar, reports: _Reports, latest_index: int) -> DayArray:
    """Return the time steps at which to reconstruct a vintage, as indices in `calendar`."""
    report_indices = np.unique(calendar.get_period_index(reports.report_days))
    first_index = max(min(int(report_indices[0]), latest_index), latest_index - MAX_TIME_STEPS)
    indices = np.arange(first_index, latest_index + 1)
    is_near_last_report = np.abs(indices - report_indices[-1]) <= MAX_DENSE_VINTAGES
    # The stride is a multiple of 7, so that the sampled vintages have the latest one's weekday.
    stride = DAYS_PER_WEEK * (1 + len(indices) // (DAYS_PER_WEEK * MAX_DENSE_VINTAGES))
    indices = indices[is_near_last_report | ((latest_index - indices) % stride == 0)]
    # If many reports arrive on few days, the sample would miss those days.
    max_batch_count = reports.counts.sum() / MIN_OUTAGE_EXPECTED_REPORTS
    if calendar.period == "day" and len(report_indices) <= MAX_DENSE_VINTAGES < max_batch_count:
        is_in_range = (report_indices >= indices[0]) & (report_indices <= latest_index)
        indices = np.union1d(indices, report_indices[is_in_range])
    return indices


def build_from_report_dates(
    timeline: Timeline, report_counts: ReportCounts, vintage: Vintage, window_stop: int
) -> ReportingData:
    """Reconstruct earlier vintages, each at the same offset in its time step as the latest one.

    Args:
        timeline: The days that the data cover.
        report_counts: The counts by event date and report date. It must not be empty.
        vintage: When the data were read.
        window_stop: The day number from which no event is counted.
    """
    calendar = timeline.calendar.with_frequency(timeline.frequency)
    report_days = report_counts.reported
    # Unless the source is live, the days between its last report and `as_of` are unobserved.
    latest_day = to_day_number(vintage.as_of) if vintage.is_live else timeline.stop - 1
    if not vintage.is_live and timeline.stop >= window_stop:
        latest_day = max(latest_day, int(report_days.max()))
    if (report_days < report_counts.day).any():
        # Each report date denotes an entire week or month, so it is moved to that period's end.
        report_calendar = timeline.calendar.with_frequency(report_counts.frequency)
        report_days = report_calendar.get_period_start(report_days, 1) - 1
        latest_day = int(report_calendar.get_period_start(latest_day, 1)) - 1
    reports = _Reports(report_counts.day, report_days, report_counts.count, has_exact_dates=True)

    latest_index = int(calendar.get_period_index(latest_day))
    indices = _sample_vintage_indices(calendar, reports, latest_index)
    vintage_days = calendar.get_start_day(indices + 1) - 1
    if latest_day != vintage_days[-1]:
        offset = latest_day - int(calendar.get_start_day(latest_index))
        vintage_days = np.minimum(calendar.get_start_day(indices) + offset, vintage_days)
    day_range = (timeline.start, window_stop)
    return _build_reporting_data(timeline, day_range, vintage_days, indices, reports)


def _select_one_vintage_per_step(
    calendar: Calendar, days: DayArray, indices: DayArray
) -> IndexArray:
    """In each time step, select the vintage whose offset is nearest the last vintage's.

    A tie goes to the later vintage. Vintages that are out of order are dropped.
    """
    offsets = days - calendar.get_start_day(indices)
    distances = np.abs(offsets - offsets[-1])
    order = np.lexsort((-np.arange(len(days)), distances, indices))
    _, first_in_step = np.unique(indices[order], return_index=True)
    selected = order[first_in_step]
    selected_days = days[selected]
    selected = selected[selected_days == np.maximum.accumulate(selected_days)]
    return selected[indices[selected] <= indices[-1]]


def _list_history_reports(
    history: VintageHistory, vintage_days: DayArray, timeline: Timeline
) -> _Reports:
    """Return the history's increments, then those that give the counts in `timeline`.

    `vintage_days` has the day of each vintage in the history, then that of `timeline`.
    """
    increments = [delta.increments for delta in history.deltas]
    event_dates = [day for by_date in increments for day in by_date]
    event_days = np.array(event_dates, "M8[D]").astype(np.int64)
    counts = np.array([count for by_date in increments for count in by_date.values()], float)
    report_days = np.repeat(vintage_days[:-1], [len(by_date) for by_date in increments])
    # On the last day, the history's increments are reversed and the current counts are added.
    last_report_days = np.full(len(event_days) + len(timeline.days), vintage_days[-1])
    return _Reports(
        event_days=np.concatenate([event_days, event_days, timeline.days]),
        report_days=np.concatenate([report_days, last_report_days]),
        counts=np.concatenate([counts, -counts, np.nan_to_num(timeline.daily_counts)]),
        has_exact_dates=False,
    )


def build_from_history(
    history: VintageHistory, counts: PeriodCounts, window_stop: int
) -> ReportingData | None:
    """Use the vintages in `history`, with `counts` as the latest.

    Args:
        history: The earlier vintages.
        counts: The current counts.
        window_stop: The day number from which no event is counted.

    Returns:
        None if `counts` is empty, has another frequency, or is older than the history.
    """
    timeline = counts.timeline
    if not (timeline and timeline.frequency == history.frequency and len(timeline.days)):
        return None
    vintage = counts.vintage
    latest_date = vintage.as_of if vintage.is_live else vintage.first_seen
    if latest_date < history.deltas[-1].vintage_date:
        return None
    vintage_dates = [*(delta.vintage_date for delta in history.deltas), latest_date]
    vintage_days = np.array([to_day_number(day) for day in vintage_dates])
    calendar = timeline.calendar.with_frequency(timeline.frequency)
    if counts.is_log:
        indices = calendar.get_period_index(vintage_days)
    else:
        # A count table lists a date only once it is published, so ages run from its last row.
        last_row_days = [to_day_number(delta.last_row_date) for delta in history.deltas]
        indices = calendar.get_period_index(np.array([*last_row_days, timeline.days[-1]]))
    selected = _select_one_vintage_per_step(calendar, vintage_days, indices)
    reports = _list_history_reports(history, vintage_days, timeline)
    day_range = (max(timeline.start, to_day_number(history.start_date)), window_stop)
    return _build_reporting_data(
        timeline, day_range, vintage_days[selected], indices[selected], reports
    )
