"""Run the checks on a count table or an exposure table, and collect its unknown spans.

Arithmetic alone never excludes, merges or imputes a row: an unproven case raises an error.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from eventrate.calendar import Calendar, DayArray
from eventrate.config import AggregationSettings
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.column_roles import TableKind
from eventrate.ingest.parsing.row_selection import SET_ASIDE_SUGGESTION
from eventrate.ingest.validation.absent_rows import find_missing_rows
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.validation.cumulative_counts import (
    difference_counts,
    is_cumulative,
    validate_not_cumulative,
)
from eventrate.ingest.validation.duplicates import drop_duplicate_rows
from eventrate.ingest.validation.exposure import deduplicate_exposure
from eventrate.ingest.validation.gaps import find_gaps
from eventrate.ingest.validation.provisional_rows import (
    find_flagged_periods,
    find_low_periods,
    find_marked_periods,
)
from eventrate.ingest.validation.series_table import (
    MIN_DATES_PER_SERIES,
    SeriesTable,
    build_series_table,
)
from eventrate.ingest.validation.span_reasons import SpanReason
from eventrate.ingest.validation.totals import drop_totals
from eventrate.period_labels import DAYS_PER_WEEK

MIN_EVENT_LIST_PERIODS = 3  # fewer periods cannot show whether series recur
# Daily rows are events if the number of rows per series and day takes this many values,
MIN_DISTINCT_ROW_COUNTS = 4
MAX_REPEAT_SHARE = 0.25  # and exceeds 1 in more than this share of cases;
MIN_DAILY_COVERAGE = 0.6  # or if less than this share of the days have a row.
MIN_DAYS_FOR_WEEKDAY_PATTERN = 15  # over two weeks, so that an absent weekday is systematic
MISSING_VALUE_CODES = (-1, -8, -9)  # conventional sentinels for "not known"

type Spans = list[tuple[int, int]]


@dataclass
class TableIssues:
    """The spans that a table leaves unknown or provisional, in days. Stops are exclusive.

    Args:
        is_event_list: Whether the rows are events that each have a count, as in a log.
        missing_intervals: The unknown spans that have no row at all.
        unknown_spans: By reason, the unknown spans of single series: group, start and stop.
        provisional_spans: By reason, the spans whose counts are not final.
    """

    is_event_list: bool = False
    missing_intervals: Spans = field(default_factory=list)
    unknown_spans: dict[SpanReason, pd.DataFrame] = field(default_factory=dict)
    provisional_spans: dict[SpanReason, Spans] = field(default_factory=dict)

    def add_unknown(self, reason: SpanReason, spans: pd.DataFrame, frequency: Calendar) -> None:
        """Record `spans`, whose start and stop are period indices in `frequency`."""
        if len(spans):
            self.unknown_spans[reason] = _convert_to_days(spans, frequency)


def _convert_to_days(spans: pd.DataFrame, frequency: Calendar) -> pd.DataFrame:
    start_days = frequency.get_start_day(spans.start.to_numpy(np.int64))
    stop_days = frequency.get_start_day(spans.stop.to_numpy(np.int64))
    return pd.DataFrame({"group": spans.group.to_numpy(), "start": start_days, "stop": stop_days})


def _to_single_period_spans(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(start=frame.period_index, stop=frame.period_index + 1)


def _merge_into_spans(periods: DayArray, frequency: Calendar) -> Spans:
    """Return the span of days of each run of consecutive `periods`."""
    first_periods = periods[~np.isin(periods - 1, periods)]
    last_periods = periods[~np.isin(periods + 1, periods)]
    start_days = frequency.get_start_day(first_periods).tolist()
    stop_days = frequency.get_start_day(last_periods + 1).tolist()
    return list(zip(start_days, stop_days, strict=True))


def _has_recurring_series(table: SeriesTable) -> bool:
    return len(table.panel) >= MIN_DATES_PER_SERIES * table.series_count


def _is_event_list(table: SeriesTable, frequency: Calendar | None, day_count: int) -> bool:
    panel = table.panel
    if not frequency or panel.period_index.nunique() < MIN_EVENT_LIST_PERIODS:
        return False
    if not _has_recurring_series(table):
        return True
    if frequency.period != "day":
        return False
    has_varying_row_counts = (
        panel.row_count.nunique() >= MIN_DISTINCT_ROW_COUNTS
        and np.mean(panel.row_count > 1) > MAX_REPEAT_SHARE
    )
    span_length = np.ptp(panel.period_index) + 1
    return bool(has_varying_row_counts or day_count < MIN_DAILY_COVERAGE * span_length)


def _load_series(
    rows: ParsedRows, condition: str, frequency: Calendar | None, settings: AggregationSettings
) -> tuple[SeriesTable, bool]:
    """Return the series without duplicates, and whether the rows are a list of events."""
    table = build_series_table(rows, condition, frequency)
    is_event_list = rows.kind is TableKind.COUNT_TABLE and (
        bool(settings.columns.reported) or _is_event_list(table, frequency, len(rows.days))
    )
    if is_event_list and frequency and frequency.period == "day":
        return table, True
    return drop_duplicate_rows(rows, table, frequency, settings), is_event_list


def _mask_negative_counts(
    rows: ParsedRows,
    table: SeriesTable,
    frequency: Calendar,
    calendar: Calendar,
    settings: AggregationSettings,
) -> pd.DataFrame:
    """Return `table.panel` with NaN for each negative count that cannot be a correction."""
    panel = table.panel
    # Corrections can outweigh the events of a day or a week, but not those of a month.
    if frequency.period in ("day", "week"):
        return panel
    counts = panel["count"]
    is_invalid = counts < 0 if frequency == calendar else counts.isin(MISSING_VALUE_CODES)
    invalid = panel[is_invalid]
    if len(invalid) and settings.bad_rows == "stop":
        label = frequency.get_labels(frequency.get_start_day(invalid.period_index[:1]))[0]
        count = invalid["count"].iloc[0]
        raise AmbiguousInputError(
            f"{rows.display_name} has a negative count for {label}: {count:,.0f}.",
            [SET_ASIDE_SUGGESTION],
            code=ValidationCode.NEGATIVE_COUNT,
            column=settings.columns.count,
        )
    invalid_rows = table.rows.merge(invalid[["series", "period_index"]])
    rows.exclude_positions(ExclusionReason.COUNT_NEGATIVE, invalid_rows.row_position)
    return panel.assign(count=counts.mask(is_invalid))


def _list_expected_periods(
    rows: ParsedRows, frequency: Calendar, first_period: int, last_period: int
) -> DayArray:
    """Omit the weekdays on which a daily table never has a row, such as weekends."""
    periods = np.arange(first_period, last_period + 1)
    if frequency.period != "day" or len(rows.days) < MIN_DAYS_FOR_WEEKDAY_PATTERN:
        return periods
    return periods[np.isin(periods % DAYS_PER_WEEK, rows.days % DAYS_PER_WEEK)]


def _check_unkeyed_event_list(rows: ParsedRows, condition: str, frequency: Calendar) -> TableIssues:
    """Check rows for which the parser stored no category columns, so that they form no series."""
    missing = rows.query(
        'hash(lower(group_name)) AS "group", day', f"WHERE {condition} AND count IS NULL"
    )
    missing["period_index"] = frequency.get_period_index(missing.day)
    spans = _convert_to_days(_to_single_period_spans(missing), frequency)
    return TableIssues(is_event_list=True, unknown_spans={SpanReason.COUNT_MISSING: spans})


def _convert_to_increments(
    rows: ParsedRows, table: SeriesTable, frequency: Calendar, calendar: Calendar
) -> tuple[SeriesTable, pd.DataFrame]:
    """Replace cumulative counts by increments. Also return the spans whose increment is unknown."""
    increments, unknown_spans = difference_counts(table.panel, frequency, calendar)
    known_rows = table.rows[table.rows["count"].notna()]
    counts = increments.set_index("row_position")["count"].reindex(
        known_rows.row_position, fill_value=0
    )
    rows.update_rows(counts.reset_index())
    return table.with_rows(known_rows.assign(count=counts.to_numpy())), unknown_spans


def validate_count_table(
    rows: ParsedRows,
    frequency: Calendar,
    span: tuple[int, int],
    settings: AggregationSettings,
    calendar: Calendar,
) -> TableIssues:
    """Check a dated count table, and return the spans that it leaves unknown or provisional.

    Args:
        rows: Updated in place: totals and duplicates are excluded, cumulative counts are
            differenced, and repeated exposures are divided.
        frequency: The period that one row covers.
        span: The first day that the table should cover, and the day after the last.
        settings: The settings that resolve ambiguous cases.
        calendar: The periods of the analysis.
    """
    cumulative = is_cumulative(settings)
    first_period, last_period = frequency.get_period_index([span[0], span[1] - 1])
    start_day, stop_day = frequency.get_start_day([first_period, last_period + 1])
    in_span = f"matches_filter AND day < {stop_day} AND day >= {start_day}"
    # Differencing needs the rows before the span too.
    condition = f"matches_filter AND day < {stop_day}" if cumulative else in_span
    if rows.parsed_tables[0].categories is None:
        return _check_unkeyed_event_list(rows, condition, frequency)
    if not rows.count_rows(f"{in_span} AND count IS NOT NULL"):
        return TableIssues(missing_intervals=[span])

    table, is_event_list = _load_series(rows, condition, frequency, settings)
    issues = TableIssues(is_event_list=is_event_list and not cumulative)
    if cumulative is None and not settings.columns.reported:
        validate_not_cumulative(rows, table.panel, frequency, settings.columns.count or "")
    if cumulative:
        table, unknown_increments = _convert_to_increments(rows, table, frequency, calendar)
    if not is_event_list or _has_recurring_series(table):
        table = drop_totals(rows, table, settings)
    if settings.columns.exposure and not is_event_list:
        deduplicate_exposure(rows, table, settings)

    if cumulative:
        panel = table.panel
        unknown_increments = unknown_increments[unknown_increments.series.isin(panel.series)]
        issues.add_unknown(SpanReason.INCREMENT_UNKNOWN, unknown_increments, frequency)
    else:
        panel = _mask_negative_counts(rows, table, frequency, calendar, settings)
    missing_counts = _to_single_period_spans(panel[panel["count"].isna()])
    issues.add_unknown(SpanReason.COUNT_MISSING, missing_counts, frequency)
    if not issues.is_event_list:
        periods = _list_expected_periods(rows, frequency, first_period, last_period)
        missing_periods, missing_spans = find_missing_rows(rows, table, panel, periods, settings)
        issues.missing_intervals = _merge_into_spans(missing_periods, frequency)
        issues.add_unknown(SpanReason.SERIES_ROW_ABSENT, missing_spans, frequency)

    if settings.use_provisional:
        return issues
    flagged_periods = []
    if not issues.is_event_list:
        flagged_periods = find_flagged_periods(rows, table, condition, frequency, settings)
    marked_periods = find_marked_periods(table, flagged_periods)
    marked_spans = _merge_into_spans(marked_periods, frequency)
    issues.provisional_spans[SpanReason.MARKED_PROVISIONAL] = marked_spans
    if not (issues.is_event_list or settings.window.end):
        low_spans = _merge_into_spans(find_low_periods(panel, frequency, settings), frequency)
        issues.provisional_spans[SpanReason.LOW_TRAILING_COUNT] = low_spans
    return issues


def validate_undated_table(rows: ParsedRows, settings: AggregationSettings) -> None:
    """Check a count table that has no dates.

    Args:
        rows: Updated in place, as by validate_count_table.
        settings: The settings that resolve ambiguous cases.
    """
    table, _ = _load_series(rows, "matches_filter", None, settings)
    table = drop_totals(rows, table, settings)
    if settings.columns.exposure:
        deduplicate_exposure(rows, table, settings)


def validate_exposure_table(
    rows: ParsedRows, frequency: Calendar | None, settings: AggregationSettings
) -> TableIssues:
    """Check an exposure table. Any absent row makes its group's total unknown, however small.

    Args:
        rows: Updated in place, as by validate_count_table.
        frequency: The period that one row covers, or None if rows are undated.
        settings: The settings that resolve ambiguous cases.
    """
    table, _ = _load_series(rows, "matches_filter", frequency, settings)
    deduplicate_exposure(rows, table, settings)
    table = drop_totals(rows, table, settings)
    issues = TableIssues()
    if not frequency or settings.absent_rows == "zero":
        return issues
    periods = np.unique(table.panel.period_index)
    gaps = find_gaps(table.panel, periods)
    absent_rows = gaps.loc[gaps.index.repeat(gaps.stop - gaps.start)]
    offsets = absent_rows.start + absent_rows.groupby(level=0).cumcount()
    # A group with no row at all in a period has no exposure then. Aggregation checks its events.
    observed = table.panel[["group", "period_index"]].drop_duplicates()
    absent_rows = absent_rows.assign(period_index=periods[offsets]).merge(observed)
    spans = _to_single_period_spans(absent_rows)
    issues.add_unknown(SpanReason.EXPOSURE_ROW_ABSENT, spans, frequency)
    return issues
