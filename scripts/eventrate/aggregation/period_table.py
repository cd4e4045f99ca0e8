"""Build the table of periods and the count matrix, under one date format."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from eventrate.aggregation.classification import (
    classify_periods,
    find_recheck_date,
    list_unused_period_notices,
    validate_any_period_used,
)
from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.coverage import Coverage, extend_to_last_report, infer_coverage
from eventrate.aggregation.event_ids import merge_repeated_ids
from eventrate.aggregation.inputs import AggregationInputs
from eventrate.aggregation.matrix import CountMatrix, build_dated_matrix, build_undated_matrix
from eventrate.aggregation.panel import Vintage
from eventrate.aggregation.status import (
    DEFAULT_SETTLE_DAYS,
    PeriodStatus,
    StatusReason,
    assign_used_status,
    mark_incomplete,
)
from eventrate.calendar import EPOCH, Calendar, DayArray, to_date, to_day_number
from eventrate.errors import MAX_PERIODS, ConfigError, DataError, validate_limit
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import ValidationIssue
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.sql import quote_literal
from eventrate.ingest.validation.count_tables import (
    Spans,
    TableIssues,
    validate_exposure_table,
    validate_undated_table,
)
from eventrate.ingest.validation.event_logs import validate_event_log
from eventrate.ingest.validation.frequency import validate_frequency
from eventrate.ingest.validation.renamed_values import validate_filter_values
from eventrate.ingest.validation.span_reasons import SpanReason
from eventrate.series import FloatArray


@dataclass(frozen=True)
class PeriodTable:
    inputs: AggregationInputs
    periods: pd.DataFrame  # as in CountPanel
    count: FloatArray  # groups by periods
    exposure: FloatArray  # groups by periods
    coverage: Coverage | None = None  # None if there are no dates
    recheck_on: date | None = None  # when time alone may change a status
    outlier_years: list[int] = field(default_factory=list)
    events_by_year: dict[str, float] = field(default_factory=dict)  # before any filter

    def has_same_counts(self, other: PeriodTable) -> bool:
        """Compare counts, statuses and the exposures of complete periods."""

        def select_columns(periods: pd.DataFrame) -> pd.DataFrame:
            exposure = periods.exposure.where(periods.complete)
            return periods[["period", "count", "status"]].assign(exposure=exposure)

        periods_match = select_columns(self.periods).equals(select_columns(other.periods))
        return periods_match and np.array_equal(self.count, other.count)

    def get_edges(self) -> DayArray:
        """Return the first day of each period, and the day after the last."""
        offsets = np.arange(len(self.periods) + 1)
        return self.inputs.calendar.get_period_start(self.periods.start[0], offsets)


def build_period_table(inputs: AggregationInputs, vintage: Vintage) -> PeriodTable:
    """Validate and count the rows. Exclusions and notices are recorded on `inputs.rows`."""
    inputs.rows.validate_filters()
    exposure_issues = TableIssues()
    if exposure_rows := inputs.exposure_rows:
        exposure_rows.validate_filters()
        exposure_issues = validate_exposure_table(
            exposure_rows, inputs.exposure_frequency, inputs.settings
        )
        exposure_rows.exclude_rows(ExclusionReason.FILTERED, "NOT matches_filter")
    if inputs.frequency:
        return _build_dated_table(inputs, inputs.frequency, vintage, exposure_issues)
    return _build_undated_table(inputs)


def sum_by_year(days: DayArray, counts: FloatArray) -> dict[str, float]:
    years = Calendar("year").get_period_index(days) + EPOCH.year
    return {str(year): total for year, total in pd.Series(counts).groupby(years).sum().items()}


def _build_undated_table(inputs: AggregationInputs) -> PeriodTable:
    rows = inputs.rows
    validate_undated_table(rows, inputs.settings)
    rows.exclude_rows(ExclusionReason.FILTERED, "NOT matches_filter")
    if inputs.exposure_rows:
        # Otherwise part of a group's count would be divided by all of its exposure.
        incomplete_groups = f"SELECT lower(group_name) FROM {rows.sql} WHERE count IS NULL"
        condition = f"lower(group_name) IN ({incomplete_groups})"
        inputs.exposure_rows.exclude_rows(ExclusionReason.GROUP_COUNT_MISSING, condition)
        rows.exclude_rows(ExclusionReason.GROUP_COUNT_MISSING, condition)
    if excluded_count := _exclude_missing_counts(rows):
        message = f"Rows with no count are left out, with their exposure: {excluded_count:,}."
        rows.notices.append(ValidationIssue(AggregationCode.ROWS_WITHOUT_COUNT, message))
    if not rows.count_rows():
        message = f"{rows.display_name} has no counts: they are all blank."
        raise DataError(message, AggregationCode.ALL_COUNTS_BLANK)
    labels, matrix = build_undated_matrix(inputs)
    periods = pd.DataFrame({"period": labels, "time": range(len(labels)), "start": 0})
    table = _combine_totals(inputs, assign_used_status(periods), matrix)
    return replace(table, events_by_year={"all rows": float(matrix.count.sum())})


def _build_dated_table(
    inputs: AggregationInputs, frequency: Calendar, vintage: Vintage, exposure_issues: TableIssues
) -> PeriodTable:
    rows = inputs.rows
    settings = inputs.settings
    calendar = inputs.calendar
    as_of = to_day_number(vintage.as_of)
    if rows.is_log and not settings.count_rows:
        validate_event_log(rows, frequency)
    validate_frequency(rows, frequency, calendar, settings)
    validate_filter_values(rows, frequency, settings)
    if len(inputs.report_days):
        _exclude_later_reports(rows, vintage.as_of)

    daily = rows.query(
        f"day, coalesce(sum({rows.event_count_sql}), 0) AS event_count, "
        "sum(row_count)::DOUBLE AS row_count",
        "GROUP BY 1 ORDER BY 1",
    )
    days = frequency.get_period_start(daily.day)
    event_counts = daily.event_count.to_numpy(float)
    coverage, issues = infer_coverage(inputs, days, daily.row_count.to_numpy(), vintage)
    if len(inputs.report_days):
        coverage = extend_to_last_report(inputs, coverage, days, event_counts, as_of)
    edges = _compute_edges(calendar, coverage, as_of)
    first_future_day = int(frequency.get_period_start(as_of, 1))
    _exclude_uncounted_rows(inputs, coverage, first_future_day)

    unknown_spans, omitted_spans = _split_unknown_spans(inputs, frequency, issues)
    unknown_spans |= _list_unknown_spans(exposure_issues)
    settle_days = settings.settle_days
    if settle_days is None:
        settle_days = DEFAULT_SETTLE_DAYS[settings.period]
    periods = classify_periods(
        calendar,
        edges,
        coverage,
        unknown_spans=unknown_spans,
        provisional_spans=issues.provisional_spans,
        excluded_spans=[calendar.parse_span(text) for text in settings.exclude],
        settle_days=settle_days,
        is_log=rows.is_log or issues.is_event_list,
    )
    matrix = build_dated_matrix(inputs, edges, periods, omitted_spans)
    table = _combine_totals(inputs, periods, matrix)
    validate_any_period_used(rows, table.periods)
    rows.notices += list_unused_period_notices(table.periods)
    if coverage.interburst_gap_count:
        message = (
            f"The events come in bursts, so {coverage.interburst_gap_count:,} long stretches "
            "without any are counted as zeros. If data were lost in some, list those under "
            "`exclude`."
        )
        rows.notices.append(ValidationIssue(AggregationCode.GAPS_COUNTED_AS_ZEROS, message))

    is_outlier = days >= first_future_day
    if not settings.window.start:
        is_outlier |= days < coverage.first_row_day
    if not settings.window.end:
        is_outlier |= days > coverage.last_row_day
    missing_intervals = _merge_spans(coverage.missing_intervals, *unknown_spans.values())
    return replace(
        table,
        coverage=replace(coverage, missing_intervals=missing_intervals),
        recheck_on=find_recheck_date(edges, coverage, days, as_of, settle_days),
        outlier_years=sorted({to_date(day).year for day in days[is_outlier]}),
        events_by_year=sum_by_year(days[~is_outlier], event_counts[~is_outlier]),
    )


def _compute_edges(calendar: Calendar, coverage: Coverage, as_of: int) -> DayArray:
    first_day = min(coverage.start, coverage.first_row_day)
    last_day = min(max(coverage.stop - 1, coverage.last_row_day), as_of)
    first, last = calendar.get_period_index([first_day, last_day]).tolist()
    advice = "Use a longer period or a window."
    validate_limit(MAX_PERIODS, last - first + 1, f"{calendar.period}s", advice)
    return calendar.get_start_day(np.arange(first, last + 2))


def _exclude_later_reports(rows: ParsedRows, as_of: date) -> None:
    rows.exclude_rows(ExclusionReason.REPORTED_AFTER_AS_OF, f"reported > {to_day_number(as_of)}")
    if not rows.count_rows():
        message = f"as_of: nothing in {rows.display_name} was reported by {as_of}."
        raise ConfigError(message, AggregationCode.NO_REPORTS_BY_AS_OF)


def _exclude_uncounted_rows(
    inputs: AggregationInputs, coverage: Coverage, first_future_day: int
) -> None:
    """Each row is recorded under the first reason that applies to it."""
    rows = inputs.rows
    window = inputs.settings.window
    early_reason = ExclusionReason.BEFORE_WINDOW if window.start else ExclusionReason.OUTLIER_DATE
    late_reason = ExclusionReason.AFTER_WINDOW if window.end else ExclusionReason.OUTLIER_DATE
    rows.exclude_rows(ExclusionReason.DATED_AFTER_AS_OF, f"day >= {first_future_day}")
    rows.exclude_rows(early_reason, f"day < {coverage.first_row_day}")
    rows.exclude_rows(late_reason, f"day > {coverage.last_row_day}")
    rows.exclude_rows(ExclusionReason.FILTERED, "NOT matches_filter")
    if not rows.is_log:
        _exclude_missing_counts(rows)
    elif inputs.settings.columns.id:
        merge_repeated_ids(rows, inputs.settings, inputs.calendar)


def _exclude_missing_counts(rows: ParsedRows) -> int:
    """Exclude the rows whose count is invalid or blank, and return their number."""
    reasons = rows.query(
        "DISTINCT exclusion_reason",
        "WHERE exclusion_reason IS NOT NULL AND count IS NULL ORDER BY 1",
    )
    invalid_count = 0
    for reason in reasons.exclusion_reason:
        condition = f"exclusion_reason = {quote_literal(reason)} AND count IS NULL"
        invalid_count += rows.exclude_rows(ExclusionReason(reason), condition)
    return invalid_count + rows.exclude_rows(ExclusionReason.COUNT_MISSING, "count IS NULL")


def _split_unknown_spans(
    inputs: AggregationInputs, frequency: Calendar, issues: TableIssues
) -> tuple[dict[SpanReason, Spans], pd.DataFrame]:
    """Return the spans whose total is unknown, and those in which only one group is omitted.

    A series that has its own exposure can be omitted together with that exposure.
    """
    rows = inputs.rows
    has_group_exposure = bool(inputs.exposure_rows and inputs.settings.columns.group)
    has_series_exposure = inputs.has_row_exposure or has_group_exposure
    if not has_series_exposure or inputs.settings.exposure.same_across:
        return _list_unknown_spans(issues), pd.DataFrame()
    counted_days = frequency.get_period_start(rows.query("DISTINCT day").day)
    unknown_spans = {}
    omitted_spans = []
    for reason, spans in issues.unknown_spans.items():
        if reason == SpanReason.COUNT_MISSING:
            can_omit = spans.start.isin(counted_days)
        else:
            can_omit = pd.Series(reason == SpanReason.SERIES_ROW_ABSENT, spans.index)
        unknown_spans[reason] = _to_spans(spans[~can_omit])
        if can_omit.any():
            omitted_spans.append(spans[can_omit])
    if not omitted_spans:
        return unknown_spans, pd.DataFrame()
    message = (
        f"Parts of {rows.display_name} have a hidden count or no row at some dates. They are left "
        "out there, with their exposure, so the counts cover only the parts that reported."
    )
    rows.notices.append(ValidationIssue(AggregationCode.SERIES_PARTLY_OMITTED, message))
    return unknown_spans, pd.concat(omitted_spans) if has_group_exposure else pd.DataFrame()


def _list_unknown_spans(issues: TableIssues) -> dict[SpanReason, Spans]:
    return {reason: _to_spans(spans) for reason, spans in issues.unknown_spans.items()}


def _to_spans(frame: pd.DataFrame) -> Spans:
    return list(frame[["start", "stop"]].drop_duplicates().itertuples(index=False, name=None))


def _merge_spans(*span_lists: Spans) -> Spans:
    """Return the union of all the spans, as sorted spans that do not touch."""
    merged: Spans = []
    for start, stop in sorted(span for spans in span_lists for span in spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return merged


def _combine_totals(
    inputs: AggregationInputs, periods: pd.DataFrame, matrix: CountMatrix
) -> PeriodTable:
    """Add each period's count and exposure, and mark the periods whose totals are unusable."""
    exposure = matrix.exposure
    period_exposure = matrix.period_exposure
    if inputs.has_exposure:
        exposure = np.nan_to_num(exposure / inputs.settings.exposure.per, copy=False)
        period_exposure = period_exposure / inputs.settings.exposure.per
    periods = periods.assign(
        count=matrix.count.sum(axis=0),
        exposure=np.where(period_exposure > 0, period_exposure, np.nan),
    )
    if matrix.lacks_exposure is not None:
        periods["complete"] &= ~matrix.lacks_exposure
    is_negative = (matrix.count < 0).any(axis=0)
    missing = PeriodStatus.MISSING
    periods = mark_incomplete(periods, is_negative, missing, StatusReason.NEGATIVE_COUNT)
    periods = mark_incomplete(periods, period_exposure == 0, missing, StatusReason.NO_EXPOSURE)

    is_unknown = ((periods.status == missing) & (periods["count"] == 0)) | (periods["count"] < 0)
    periods.loc[is_unknown, ["count", "exposure"]] = np.nan
    is_incomplete = periods.status.isin([PeriodStatus.PARTIAL, PeriodStatus.PROVISIONAL])
    periods.loc[is_incomplete & periods["count"].isna(), "status"] = missing.value
    count = matrix.count.clip(min=0) if is_negative.any() else matrix.count
    return PeriodTable(inputs, periods, count, exposure)
