"""Classify each period from the source's coverage, and report those that are not used."""

from datetime import date

import numpy as np
import pandas as pd

from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.coverage import Coverage
from eventrate.aggregation.status import (
    MAX_MISSING_FRACTION,
    REASON_TEXTS,
    SPAN_REASON_CODES,
    PeriodStatus,
    StatusReason,
    assign_used_status,
    mark_excluded,
    mark_incomplete,
)
from eventrate.calendar import Calendar, DayArray, get_midpoints, to_date
from eventrate.errors import format_values
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting, ValidationIssue
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.count_tables import Spans
from eventrate.ingest.validation.span_reasons import SpanReason

# The reasons that get a notice, in its order, and what the notice advises.
NOTICE_ADVICE = {
    StatusReason.SERIES_ROW_ABSENT: " If absent rows are zeros, set `absent_rows: zero`.",
    StatusReason.NO_ROW: " If absent rows are zeros, set `absent_rows: zero`.",
    StatusReason.NO_EVENTS: " If there really were none, set both ends of `window`.",
    StatusReason.MARKED_PROVISIONAL: " To use such rows, set `use_provisional: true`.",
    StatusReason.LOW_TRAILING_COUNT: " If it is final, set `use_provisional: true`.",
    StatusReason.COUNT_MISSING: "",
    StatusReason.INCREMENT_UNKNOWN: "",
    StatusReason.NEGATIVE_COUNT: " A longer period may net them.",
    StatusReason.EXPOSURE_ROW_ABSENT: "",
}
# The reasons that go away if a setting declares the absent values to be zeros.
POSSIBLE_ZERO_REASONS = (
    StatusReason.COUNT_MISSING,
    StatusReason.SERIES_ROW_ABSENT,
    StatusReason.NO_ROW,
)
POSSIBLE_ZERO_MARKS = ("", "-", "\u2013", ".")


def classify_periods(
    calendar: Calendar,
    edges: DayArray,
    coverage: Coverage,
    *,
    unknown_spans: dict[SpanReason, Spans],
    provisional_spans: dict[SpanReason, Spans],
    excluded_spans: Spans,
    settle_days: int,
    is_log: bool,
) -> pd.DataFrame:
    """Return the columns of `CountPanel.periods`, apart from `count` and `exposure`.

    Args:
        calendar: The periods of the output.
        edges: The first day of each period, and the day after the last.
        coverage: The days that the source covers.
        unknown_spans: The days whose total count or exposure is unknown, by reason.
        provisional_spans: The days whose count may still change, by reason.
        excluded_spans: The days in the setting `exclude`.
        settle_days: How far the data must run past a period's end before it is used.
        is_log: Whether a day with no row had no events.
    """
    starts = edges[:-1]
    stops = edges[1:]
    covered_edges = np.clip(edges, coverage.start, max(coverage.stop, coverage.start))
    columns = {
        "period": calendar.get_labels(starts),
        "start": starts,
        "time": get_midpoints(edges),
        "years": calendar.compute_years_between(covered_edges[:-1], covered_edges[1:]),
    }
    periods = assign_used_status(pd.DataFrame(columns))
    lengths = stops - starts
    missing_days = _count_days_in_spans(edges, coverage.missing_intervals)
    gap_code = StatusReason.NO_EVENTS if is_log else StatusReason.NO_ROW

    # The first rule that applies to a period sets its status.
    periods = mark_incomplete(periods, missing_days == lengths, PeriodStatus.MISSING, gap_code)
    periods = _mark_spans(periods, edges, unknown_spans, PeriodStatus.MISSING)
    periods = mark_incomplete(
        periods,
        starts < coverage.start,
        PeriodStatus.PARTIAL,
        StatusReason.STARTS_BEFORE_DATA,
        f"The data begin on {to_date(coverage.start)}",
    )
    last_date = to_date(min(coverage.last_row_day, coverage.stop))
    periods = mark_incomplete(
        periods,
        stops > coverage.stop,
        PeriodStatus.PARTIAL,
        StatusReason.UNFINISHED,
        f"Unfinished: the data end on {last_date}" if is_log else None,
    )
    periods = mark_incomplete(
        periods,
        missing_days > (MAX_MISSING_FRACTION * lengths if is_log else 0),
        PeriodStatus.PARTIAL,
        gap_code,
        f"{REASON_TEXTS[gap_code]}, for part of it",
    )
    periods = _mark_spans(periods, edges, provisional_spans, PeriodStatus.PROVISIONAL)
    periods = mark_incomplete(
        periods,
        stops - 1 + settle_days > coverage.reported_through,
        PeriodStatus.PROVISIONAL,
        StatusReason.AWAITING_SETTLE_DAYS,
        f"Late reports may still come: the data do not yet run {settle_days} days past its end",
    )
    return mark_excluded(periods, _count_days_in_spans(edges, excluded_spans) > 0)


def _count_days_in_spans(edges: DayArray, spans: Spans) -> DayArray:
    """Return how many days of each period lie in any of `spans`."""
    is_in_span = np.zeros(edges[-1] - edges[0], dtype=np.int64)
    for start, stop in set(spans):
        is_in_span[max(start - edges[0], 0) : max(stop - edges[0], 0)] = 1
    return np.add.reduceat(is_in_span, edges[:-1] - edges[0])


def _mark_spans(
    periods: pd.DataFrame,
    edges: DayArray,
    spans_by_reason: dict[SpanReason, Spans],
    status: PeriodStatus,
) -> pd.DataFrame:
    for reason, spans in spans_by_reason.items():
        mask = _count_days_in_spans(edges, spans) > 0
        periods = mark_incomplete(periods, mask, status, SPAN_REASON_CODES[reason])
    return periods


def find_recheck_date(
    edges: DayArray, coverage: Coverage, row_days: DayArray, as_of: int, settle_days: int
) -> date | None:
    """Return the first date after `as_of` on which the same rows could give another result."""
    days = np.concatenate([edges[1:], edges[1:] - 1 + settle_days, row_days])
    if coverage.extends_to_as_of:
        days = np.append(days, edges[-1] + 1)
    future_days = days[days > as_of]
    return to_date(future_days.min()) if len(future_days) else None


def list_unused_period_notices(periods: pd.DataFrame) -> list[ValidationIssue]:
    """Return a notice for each reason in NOTICE_ADVICE that applies to a period."""
    notices = []
    for code, advice in NOTICE_ADVICE.items():
        labels = list(periods.period[periods.reason_code == code])
        if not labels:
            continue
        subject = (
            f"{len(labels):,} periods, the last {labels[-1]}" if len(labels) > 1 else labels[0]
        )
        message = f"Not used: {subject}. {REASON_TEXTS[code]}.{advice}"
        notices.append(ValidationIssue(AggregationCode.PERIODS_NOT_USED, message, values=labels))
    return notices


def validate_any_period_used(rows: ParsedRows, periods: pd.DataFrame) -> None:
    """Raise an error if no period is used, and absent or blank values may be the cause."""
    if (periods.status == PeriodStatus.USED).any():
        return
    period_counts = {code: (periods.reason_code == code).sum() for code in POSSIBLE_ZERO_REASONS}
    code = max(period_counts, key=period_counts.__getitem__)
    affected_count = sum(period_counts.values())
    if not affected_count:
        return
    if code == StatusReason.COUNT_MISSING:
        suggestions = _suggest_zero_marks(rows)
    else:
        meaning = "only if the table leaves out its zeros"
        suggestions = [SuggestedSetting("absent_rows", "zero", meaning)]
    raise AmbiguousInputError(
        f"{rows.display_name} has no period that can be used. {REASON_TEXTS[code]} in "
        f"{affected_count:,} of them. A filter may leave out the parts that lack counts.",
        suggestions,
        code=AggregationCode.NO_USABLE_PERIOD,
    )


def _suggest_zero_marks(rows: ParsedRows) -> list[SuggestedSetting]:
    marks = dict.fromkeys(
        mark for table in rows.parsed_tables for mark in table.missing_count_symbols
    )
    zero_marks = [mark for mark in marks if mark in POSSIBLE_ZERO_MARKS]
    if not zero_marks:
        return []
    return [SuggestedSetting("zero_marks", zero_marks, f"{format_values(zero_marks)} means 0")]
