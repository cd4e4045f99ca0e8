"""Infer which days a source covers, from the dates on which it has rows."""

from dataclasses import dataclass, replace

import numpy as np

from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.gaps import ActivePeriods
from eventrate.aggregation.inputs import AggregationInputs
from eventrate.aggregation.panel import Vintage
from eventrate.calendar import Calendar, DayArray, to_date, to_day_number
from eventrate.errors import DataError
from eventrate.ingest.validation.count_tables import Spans, TableIssues, validate_count_table
from eventrate.ingest.word_lists import WEEK_ENDING
from eventrate.period_labels import DAYS_PER_WEEK
from eventrate.series import FloatArray

type Window = tuple[int | None, int | None]  # start and exclusive stop; None where it is unset

# Rows at either end are outlier dates if a longer outage than this separates them from the rest,
OUTLIER_GAP_DAYS = 180
# they lie in at most this many source periods,
MAX_OUTLIER_PERIODS = 3
# and they are at most this many or this fraction of all rows, but never over the last fraction.
OUTLIER_ROW_ALLOWANCE = 2
OUTLIER_FRACTION_ALLOWANCE = 0.02
MAX_OUTLIER_FRACTION = 0.25

MAX_DAYS_TO_YEAR_BOUNDARY = 7  # a log that ends this near a year's boundary may be cut at it
DELAY_QUANTILE = 0.99  # ignores a few very late or mistyped report dates
RECENT_DATE_COUNT = 30  # the latest dates, from which the mean time between events is estimated
MAX_TRAILING_GAP_RATIO = 5  # a final gap up to this multiple of that mean is plausible


@dataclass(frozen=True)
class Coverage:
    """The days that a source covers, as day numbers.

    Args:
        first_row_day: Rows dated before it are excluded.
        last_row_day: Rows dated after it are excluded.
        start: The first covered day.
        stop: The day after the last covered day.
        missing_intervals: The spans between `start` and `stop` that are not covered.
        reported_through: The last day on which reports could have arrived.
        extends_to_as_of: Whether `stop` advances with `as_of`, even with no new rows.
        interburst_gap_count: The number of significant gaps that are counted as zeros.
    """

    first_row_day: int
    last_row_day: int
    start: int
    stop: int
    missing_intervals: Spans
    reported_through: int
    extends_to_as_of: bool = False
    interburst_gap_count: int = 0


def infer_coverage(
    inputs: AggregationInputs, days: DayArray, row_counts: FloatArray, vintage: Vintage
) -> tuple[Coverage, TableIssues]:
    """Return the coverage, and for a count table the result of validating it.

    Args:
        inputs: Must have dates.
        days: For each distinct date, in order, the first day of its source period.
        row_counts: The rows on each date before the filter, since a state with no events is not
            an outage of a national file.
        vintage: When the data were retrieved.
    """
    frequency = inputs.frequency
    assert frequency
    calendar = inputs.calendar
    bounds = inputs.settings.window
    window = (
        calendar.parse_span(bounds.start)[0] if bounds.start else None,
        calendar.parse_span(bounds.end)[1] if bounds.end else None,
    )
    as_of = to_day_number(vintage.as_of)
    active = _select_active_periods(inputs, days, row_counts, window, as_of)
    if inputs.rows.is_log:
        return infer_log_coverage(active, calendar, as_of, window, vintage.is_live), TableIssues()

    first_seen = to_day_number(vintage.first_seen)
    start, stop = _get_table_span(active, window, first_seen)
    issues = validate_count_table(inputs.rows, frequency, (start, stop), inputs.settings, calendar)
    if issues.is_event_list:
        return infer_log_coverage(active, calendar, as_of, window, is_live=False), issues
    # A row that was unfinished when the file was first seen is still unfinished.
    covered_stop = min(stop, first_seen)
    if _is_last_week_unfinished(inputs, active, first_seen):
        covered_stop = min(covered_stop, stop - 1)
    coverage = Coverage(
        first_row_day=start,
        last_row_day=stop - 1,
        start=start,
        stop=covered_stop,
        missing_intervals=issues.missing_intervals,
        reported_through=as_of if _is_period_start(calendar, stop) else min(stop - 1, as_of),
    )
    return coverage, issues


def _select_active_periods(
    inputs: AggregationInputs, days: DayArray, row_counts: FloatArray, window: Window, as_of: int
) -> ActivePeriods:
    frequency = inputs.frequency
    assert frequency
    start, stop = window
    is_selected = days <= as_of
    if start is not None:
        is_selected &= days >= start
    if stop is not None:
        is_selected &= days < stop
    # A log with both ends of `window` set may have had no events in it.
    may_be_empty = inputs.rows.is_log and start is not None and stop is not None and start <= as_of
    if not (is_selected.any() or may_be_empty):
        window_text = "" if window == (None, None) else "inside the window and "
        raise DataError(
            f"{inputs.rows.display_name} runs from {to_date(days[0])} to {to_date(days[-1])}, "
            f"so no row is {window_text}on or before as_of ({to_date(as_of)}).",
            AggregationCode.NO_ROWS_IN_WINDOW,
        )
    indices, inverse = np.unique(frequency.get_period_index(days[is_selected]), return_inverse=True)
    event_counts = np.bincount(inverse, row_counts[is_selected]).astype(float)
    return ActivePeriods(frequency, indices, event_counts)


def _get_table_span(active: ActivePeriods, window: Window, first_seen: int) -> tuple[int, int]:
    """Return the days that a table should cover. A row is inside `window` if it starts there."""
    frequency = active.frequency
    start, stop = window
    first_index = active.indices[0] if start is None else frequency.get_period_index(start - 1) + 1
    stop_index = active.indices[-1] + 1
    if stop is not None:
        stop_index = max(stop_index, frequency.get_period_index(min(stop, first_seen)))
    return int(frequency.get_start_day(first_index)), int(frequency.get_start_day(stop_index))


def _is_last_week_unfinished(
    inputs: AggregationInputs, active: ActivePeriods, first_seen: int
) -> bool:
    """A weekly row may start on its date, whatever the weekday, unless it is a week-ending date."""
    date_columns = inputs.settings.columns.date or []
    if active.frequency.period != "week" or any(map(WEEK_ENDING.occurs_in, date_columns)):
        return False
    days = inputs.rows.days
    last_week_days = days[active.frequency.get_period_index(days) == active.indices[-1]]
    return bool(last_week_days[-1] + DAYS_PER_WEEK > first_seen)


def _is_period_start(calendar: Calendar, day: int) -> bool:
    return bool(calendar.get_period_index(day) > calendar.get_period_index(day - 1))


def infer_log_coverage(
    active: ActivePeriods, calendar: Calendar, as_of: int, window: Window, is_live: bool
) -> Coverage:
    """Return the coverage of an event log.

    Args:
        active: The source periods that have rows.
        calendar: The periods of the output.
        as_of: The day number of `Vintage.as_of`.
        window: The setting `window`. If both ends are set, every day between them is covered.
        is_live: As in `Vintage`.
    """
    window_start, window_stop = window
    if window_start is not None and window_stop is not None:
        return Coverage(
            first_row_day=window_start,
            last_row_day=window_stop - 1,
            start=window_start,
            stop=min(window_stop, as_of),
            missing_intervals=[],
            reported_through=as_of,
            extends_to_as_of=window_stop > as_of,
        )
    first_inlier, inlier_stop = _find_inlier_range(active, OUTLIER_GAP_DAYS)
    start_offset = first_inlier if window_start is None else 0
    stop_offset = inlier_stop if window_stop is None else None
    active = active[start_offset:stop_offset]
    rows_start, rows_stop = active.get_day_span()
    start, stop, extends_to_as_of = _extend_to_boundaries(active, calendar, as_of, is_live)

    # A few isolated late rows are no evidence that a feed was still being updated.
    _, regular_stop = _find_inlier_range(active, 0)
    reported_through = active[:regular_stop].get_day_span()[1] - 1
    is_cut_at_boundary = _is_period_start(calendar, stop) and reported_through == rows_stop - 1
    if extends_to_as_of or is_cut_at_boundary or window_stop is not None:
        reported_through = as_of
    if window_start is not None:
        rows_start = window_start
        start = window_start
    if window_stop is not None:
        rows_stop = window_stop
        stop = window_stop
        extends_to_as_of = window_stop > as_of
    outages = active.find_outages()
    outage_starts = active.frequency.get_start_day(active.indices[outages] + 1)
    outage_stops = active.frequency.get_start_day(active.indices[outages + 1])
    return Coverage(
        first_row_day=rows_start,
        last_row_day=rows_stop - 1,
        start=start,
        stop=min(stop, as_of),
        missing_intervals=list(zip(outage_starts.tolist(), outage_stops.tolist(), strict=True)),
        reported_through=min(reported_through, as_of),
        extends_to_as_of=extends_to_as_of,
        interburst_gap_count=int(active.is_interburst_gap.sum()),
    )


def _find_inlier_range(active: ActivePeriods, min_gap_days: int) -> tuple[int, int]:
    """Return the slice bounds that omit a few rows beyond an outage at either end."""
    splits = [0, *(active.find_outages() + 1).tolist(), len(active)]
    days = active.frequency.get_start_day(active.indices)
    total = active.event_counts.sum()
    allowance = max(OUTLIER_ROW_ALLOWANCE, OUTLIER_FRACTION_ALLOWANCE * total)
    max_row_count = min(allowance, MAX_OUTLIER_FRACTION * total)

    def is_outlier_segment(start: int, stop: int, split: int) -> bool:
        return bool(
            days[split] - days[split - 1] > min_gap_days
            and stop - start <= MAX_OUTLIER_PERIODS
            and active.event_counts[start:stop].sum() <= max_row_count
        )

    while len(splits) > 2 and is_outlier_segment(splits[0], splits[1], splits[1]):
        splits.pop(0)
    while len(splits) > 2 and is_outlier_segment(splits[-2], splits[-1], splits[-2]):
        splits.pop()
    return splits[0], splits[-1]


def _extend_to_boundaries(
    active: ActivePeriods, calendar: Calendar, as_of: int, is_live: bool
) -> tuple[int, int, bool]:
    """Return `start`, `stop` and `extends_to_as_of`, adding the days that are plausibly empty."""
    frequency = active.frequency
    rows_start, rows_stop = active.get_day_span()

    def is_empty(start_day: int, stop_day: int) -> bool:
        start, stop = frequency.get_period_index([start_day, stop_day]).tolist()
        return active.is_plausibly_empty(start, stop, frequency.per_year // calendar.per_year)

    starts = [day for day in _list_boundaries(calendar, rows_start, 0) if is_empty(day, rows_start)]
    start = min([rows_start, *starts])
    if is_live and len(active) > 1 and is_empty(rows_stop, as_of):
        return start, max(rows_stop, as_of), True
    stops = [
        day for day in _list_boundaries(calendar, rows_stop - 1, 1) if is_empty(rows_stop, day)
    ]
    return start, max([rows_stop, *stops]), False


def _list_boundaries(calendar: Calendar, day: int, period_offset: int) -> list[int]:
    """Return where a file may have been cut before (`period_offset` 0) or after (1) `day`."""
    boundaries = []
    # Files are cut at the end of a month or year, which is seldom the end of a week.
    if calendar.period != "week" or period_offset == 0:
        boundaries.append(int(calendar.get_period_start(day, period_offset)))
    # With this candidate, the coverage near New Year is the same for any `period`.
    year_boundary = int(calendar.with_frequency("year").get_period_start(day, period_offset))
    if abs(year_boundary - day) <= MAX_DAYS_TO_YEAR_BOUNDARY:
        boundaries.append(year_boundary)
    return boundaries


def extend_to_last_report(
    inputs: AggregationInputs,
    coverage: Coverage,
    days: DayArray,
    event_counts: FloatArray,
    as_of: int,
) -> Coverage:
    """Extend `coverage` over recent days that have no events only because reports are delayed.

    Args:
        inputs: Must have report dates.
        coverage: As inferred from the event dates.
        days: As in `infer_coverage`.
        event_counts: The number of events on each.
        as_of: The day number of `Vintage.as_of`.
    """
    # One very late or mistyped report date does not show that events were still being recorded.
    delay_sql = f"quantile_disc(reported - day, {DELAY_QUANTILE})::DOUBLE AS delay"
    max_delay = max(inputs.rows.query(delay_sql).delay.fillna(0)[0], 0)
    recent_duration = days[-1] - days[-RECENT_DATE_COUNT:][0] + 1
    recent_count = max(event_counts[-RECENT_DATE_COUNT:].sum(), 1)
    max_gap = MAX_TRAILING_GAP_RATIO * recent_duration / recent_count
    last_day = min(int(inputs.report_days[-1]), int(days[-1] + max_delay + max_gap))
    report_stop = min(int(inputs.report_frequency.get_period_start(last_day, 1)), as_of + 1)
    stop = report_stop
    if window_end := inputs.settings.window.end:
        stop = min(stop, inputs.calendar.parse_span(window_end)[1])
    return replace(
        coverage,
        last_row_day=max(coverage.last_row_day, stop - 1),
        stop=max(coverage.stop, stop),
        reported_through=max(coverage.reported_through, report_stop - 1),
    )
