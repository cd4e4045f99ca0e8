"""The entry point of aggregation: from parsed files to a CountPanel."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.event_index import write_event_index
from eventrate.aggregation.groups import build_group_counts, merge_suppressed_rows
from eventrate.aggregation.inputs import AggregationInputs
from eventrate.aggregation.panel import (
    COUNTED,
    CountPanel,
    ReportCounts,
    RowReconciliation,
    Timeline,
    Vintage,
)
from eventrate.aggregation.period_table import PeriodTable, build_period_table, sum_by_year
from eventrate.calendar import Calendar, to_date
from eventrate.config import AggregationSettings
from eventrate.errors import Problem
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting, ValidationIssue
from eventrate.ingest.parsed_rows import ParsedFiles, ParsedRows, list_date_formats
from eventrate.ingest.parsing.column_roles import TableKind
from eventrate.ingest.parsing.dates import DATE_FORMATS
from eventrate.ingest.sql import connect
from eventrate.ingest.validation.cumulative_counts import is_cumulative


def aggregate_counts[Panel: CountPanel](
    files: ParsedFiles,
    settings: AggregationSettings,
    vintage: Vintage,
    assess_completeness: Callable[[CountPanel], Panel],
    event_index_path: Path | None = None,
    thread_count: int = 1,
) -> Panel:
    """Return the counts by period and group.

    Args:
        files: The parsed event files and exposure tables.
        settings: The aggregation settings.
        vintage: When the data were retrieved.
        assess_completeness: Takes the panel without `groups`, and may change its statuses. It is
            a callback because the sums by stratum and fold depend on the final statuses, and
            need the open database.
        event_index_path: Where to write the event index, if one is required.
        thread_count: The number of DuckDB threads.
    """
    parent_directory = event_index_path.parent if event_index_path else None
    with (
        TemporaryDirectory(dir=parent_directory) as temporary_directory,
        connect(Path(temporary_directory), thread_count) as db,
    ):
        table = _count_with_each_date_format(db, files, settings, vintage)
        if event_index_path:
            write_event_index(table.inputs.rows, event_index_path)
        panel = assess_completeness(_build_panel(table, vintage))
        table = replace(table, periods=panel.periods)
        groups = build_group_counts(table)
        return replace(panel, periods=merge_suppressed_rows(table, groups), groups=groups)


def _count_with_each_date_format(
    db: duckdb.DuckDBPyConnection,
    files: ParsedFiles,
    settings: AggregationSettings,
    vintage: Vintage,
) -> PeriodTable:
    """Count under every date format that fits, and raise an error unless the results agree."""
    event_files = [
        (table, path) for table, path in files if table.kind is not TableKind.EXPOSURE_TABLE
    ]
    exposure_files = [
        (table, path) for table, path in files if table.kind is TableKind.EXPOSURE_TABLE
    ]
    calendar = Calendar(
        settings.period, settings.year_start, settings.week_start, settings.holidays
    )
    formats = product(list_date_formats(event_files), list_date_formats(exposure_files))
    candidates = []
    tables = []
    errors = []
    for event_format, exposure_format in formats:
        exposure_rows = ParsedRows(db, exposure_files, exposure_format) if exposure_files else None
        try:
            rows = ParsedRows(db, event_files, event_format)
            inputs = AggregationInputs(rows, exposure_rows, settings, calendar)
            candidates.append(inputs)
            tables.append(build_period_table(inputs, vintage))
        except Problem as error:
            errors.append(error)
    if not tables and len({str(error) for error in errors}) == 1:
        raise errors[0]
    if errors or not all(tables[0].has_same_counts(table) for table in tables[1:]):
        raise _build_date_order_error(files, candidates)
    # Each candidate replaces the views in `db`, so only the last one can still be queried.
    return tables[-1]


def _build_date_order_error(
    files: ParsedFiles, candidates: list[AggregationInputs]
) -> AmbiguousInputError:
    table = next(table for table, _ in files if len(table.date_formats) > 1)
    # The first of every month is more likely than the first twelve days of every January.
    regular_formats = {
        inputs.rows.date_format
        for inputs in candidates
        if inputs.frequency and inputs.frequency.period != "day"
    }
    formats = sorted(table.date_formats, key=lambda name: name not in regular_formats)
    return AmbiguousInputError(
        f"{table.display_name}: dates such as {table.ambiguous_date!r} can be read in more than "
        "one way, and the counts differ.",
        [SuggestedSetting("date_order", name, DATE_FORMATS[name].description) for name in formats],
        code=AggregationCode.AMBIGUOUS_DATE_ORDER,
        is_likely=len(regular_formats) == 1,
    )


def _build_panel(table: PeriodTable, vintage: Vintage) -> CountPanel:
    inputs = table.inputs
    timeline = _build_timeline(table)
    events_by_year = table.events_by_year
    if timeline and inputs.settings.suppress_below:
        # The manifest publishes these. Unfiltered totals would reveal the filtered-out count.
        events_by_year = sum_by_year(timeline.days, timeline.daily_counts)
    reports = _build_report_counts(inputs) if inputs.settings.columns.reported else None
    notices = _list_notices(inputs.rows)
    if inputs.exposure_rows:
        notices += _list_notices(inputs.exposure_rows)
    return CountPanel(
        periods=table.periods,
        timeline=timeline,
        groups=None,
        reconciliation=_build_reconciliation(table),
        vintage=vintage,
        is_log=inputs.rows.is_log,
        has_exposure=inputs.has_exposure,
        is_population=inputs.is_population,
        events_by_year=events_by_year,
        reports=reports,
        notices=notices,
    )


def _build_timeline(table: PeriodTable) -> Timeline | None:
    inputs = table.inputs
    coverage = table.coverage
    if not (inputs.frequency and coverage):
        return None
    rows = inputs.rows
    daily = rows.query(f"day, sum({rows.event_count_sql}) AS count", "GROUP BY 1 ORDER BY 1")
    return Timeline(
        calendar=inputs.calendar,
        frequency=inputs.frequency.period,
        last_day=to_date(min(coverage.last_row_day, coverage.reported_through)),
        start=coverage.start,
        stop=coverage.stop,
        missing_intervals=coverage.missing_intervals,
        days=daily.day.to_numpy(np.int64),
        daily_counts=daily["count"].to_numpy(float),
        recheck_on=None if inputs.settings.as_of else table.recheck_on,
    )


def _build_report_counts(inputs: AggregationInputs) -> ReportCounts:
    """Sum events by event day and report day, and add a notice of unusable report dates."""
    rows = inputs.rows
    totals = rows.query(
        f"day, reported, sum({rows.event_count_sql})::DOUBLE AS event_count",
        "GROUP BY 1, 2 ORDER BY 1, 2",
    )
    dated = totals[totals.reported.notna()]
    event_days = dated.day.to_numpy(np.int64)
    report_days = dated.reported.to_numpy(np.int64)
    counts = dated.event_count.to_numpy()
    frequency = inputs.report_frequency
    is_early = frequency.get_period_index(report_days) < frequency.get_period_index(event_days)
    undated_count = float(totals.event_count[totals.reported.isna()].sum())
    early_count = float(counts[is_early].sum())
    if undated_count or early_count:
        message = (
            f"Events with no report date ({undated_count:,.0f}), or one before the event "
            f"({early_count:,.0f}), are counted but tell nothing about delays."
        )
        rows.notices.append(ValidationIssue(AggregationCode.UNUSABLE_REPORT_DATES, message))
    return ReportCounts(
        day=event_days[~is_early],
        reported=report_days[~is_early],
        count=counts[~is_early],
        frequency=frequency.period,
        undated_count=undated_count,
        early_count=early_count,
    )


def _build_reconciliation(table: PeriodTable) -> RowReconciliation:
    rows = table.inputs.rows
    exposure_rows = table.inputs.exposure_rows
    date_formats = {
        DATE_FORMATS[rows.get_date_format(parsed_table)].description
        for parsed_table in rows.parsed_tables
        if parsed_table.date_formats
    }
    exposure_filters = exposure_rows.parsed_tables[0].filters if exposure_rows else {}
    return RowReconciliation(
        row_count=sum(parsed_table.row_count for parsed_table in rows.parsed_tables),
        outcomes=_count_outcomes(rows),
        outlier_years=table.outlier_years,
        was_cumulative=bool(is_cumulative(table.inputs.settings)),
        date_formats=sorted(date_formats),
        exposure_filters=list(dict.fromkeys(column.strip() for column in exposure_filters)),
        exposure_outcomes=_count_outcomes(exposure_rows) if exposure_rows else {},
        suppress_below=table.inputs.settings.suppress_below,
    )


def _count_outcomes(rows: ParsedRows) -> dict[str, int]:
    excluded = {str(reason): count for reason, count in rows.excluded_rows.items() if count > 0}
    return {COUNTED: rows.count_rows(), **dict(sorted(excluded.items()))}


def _list_notices(rows: ParsedRows) -> list[ValidationIssue]:
    notices = list(rows.notices)
    if any(table.assumes_utc for table in rows.parsed_tables):
        message = (
            f"The Unix times in {rows.display_name} are dated in UTC, as `timezone` is not set."
        )
        notices.append(ValidationIssue(AggregationCode.TIMEZONE_ASSUMED_UTC, message))
    if invalid_count := sum(table.invalid_row_count for table in rows.parsed_tables):
        message = (
            f"Rows of {rows.display_name} that have a fault, and are not counted: "
            f"{invalid_count:,}."
        )
        notices.append(ValidationIssue(AggregationCode.INVALID_ROWS, message))
    return notices
