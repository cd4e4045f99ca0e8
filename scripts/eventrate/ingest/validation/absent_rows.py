"""Decide which of a count table's absent rows are zeros, and which are unknown."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eventrate.calendar import DayArray
from eventrate.config import AggregationSettings
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting, ValidationIssue
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.validation.cumulative_counts import is_cumulative
from eventrate.ingest.validation.gaps import (
    GapPosition,
    find_gaps,
    flag_missing_gaps,
    is_within,
    sum_over_gaps,
)
from eventrate.ingest.validation.series_table import SeriesTable

MAX_SPARSE_COVERAGE = 0.25  # share of its possible rows that a sparse series or table has
# A table skips periods by design if enough of its steps have one length.
MIN_REGULAR_STEP_COUNT = 3
MIN_REGULAR_STEP_SHARE = 0.7
# With so few absent rows, the rows excluded as invalid may be the absent ones.
MAX_ABSENT_ROWS_PER_INVALID_ROW = 3
DATE_PATTERN = r"\d+[-/.]\w+[-/.]\d"


def _has_regular_skips(observed_periods: DayArray) -> bool:
    """Detect a design such as a survey in every second year."""
    steps = np.diff(observed_periods)
    if len(steps) < MIN_REGULAR_STEP_COUNT or steps.min() <= 1:
        return False
    return bool(np.mean(steps == np.median(steps)) >= MIN_REGULAR_STEP_SHARE)


def _flag_implausible_zero_totals(panel: pd.DataFrame, periods: DayArray) -> NDArray[np.bool_]:
    totals = panel.groupby("period_index", as_index=False)["count"].sum()
    gaps = find_gaps(totals.assign(series=0, group=0), periods)
    return sum_over_gaps(gaps[gaps.is_missing], len(periods)) > 0


def _may_be_invalid_rows(rows: ParsedRows, gaps: pd.DataFrame) -> bool:
    invalid_count = sum(parsed_table.invalid_row_count for parsed_table in rows.parsed_tables)
    absent_count = (gaps.stop - gaps.start).sum()
    return bool(0 < absent_count <= MAX_ABSENT_ROWS_PER_INVALID_ROW * invalid_count)


def _validate_no_sparse_series(
    rows: ParsedRows, table: SeriesTable, missing_gaps: pd.DataFrame, period_count: int
) -> None:
    """A sparse series may be a misspelled duplicate. Then the periods that have it are wrong."""
    sparse_series = missing_gaps.series[missing_gaps.coverage <= MAX_SPARSE_COVERAGE]
    if not (table.key_columns and 0 < sparse_series.nunique() < table.series_count):
        return
    column = max(table.key_columns, key=lambda name: table.label_codes[name].nunique())
    label = table.labels[column][sparse_series.iloc[0]]
    raise AmbiguousInputError(
        f"{rows.display_name} has counts for {rows.personal.quote(column, label)} in "
        f"{column!r} at only a few of its {period_count:,} dates. If that is a misspelling, or "
        "was reported only for a time, correct it or use a filter.",
        [
            SuggestedSetting(
                "absent_rows", "missing", "to use only the periods that have every row"
            ),
            SuggestedSetting("absent_rows", "zero", "only if the table leaves out its zeros"),
        ],
        code=ValidationCode.SPARSE_SERIES,
        column=column,
        values=[label] if rows.personal.can_quote(column, [label]) else [],
    )


def _report_imputed_zeros(
    rows: ParsedRows, zero_gaps: pd.DataFrame, is_missing_period: NDArray[np.bool_]
) -> None:
    zero_count = sum_over_gaps(zero_gaps, len(is_missing_period))[~is_missing_period].sum()
    if zero_count:
        message = (
            f"{rows.display_name} lacks rows where its counts are small ({zero_count:,.0f} in "
            "all), and they are taken as zeros. If they are unknown, set `absent_rows: missing`."
        )
        rows.notices.append(ValidationIssue(ValidationCode.ABSENT_ROWS_AS_ZEROS, message))


def find_missing_rows(
    rows: ParsedRows,
    table: SeriesTable,
    panel: pd.DataFrame,
    periods: DayArray,
    settings: AggregationSettings,
) -> tuple[DayArray, pd.DataFrame]:
    """Find the absent rows that cannot be taken as zeros.

    Args:
        rows: Receives a notice if absent rows are taken as zeros.
        table: The same rows, by series.
        panel: `table.panel`, with NaN for invalid counts.
        periods: Sorted indices of the periods in which rows are expected.
        settings: `absent_rows` overrides the tests made here.

    Returns:
        The indices of the unknown periods that have no row at all, and the unknown spans of
        single series, with the columns group, start and stop (period indices).
    """
    panel = panel[panel.period_index.between(periods[0], periods[-1])]
    observed_periods = np.unique(panel.period_index)
    is_empty = ~np.isin(periods, observed_periods)
    gaps = find_gaps(panel, periods)
    cumulative = is_cumulative(settings)
    if cumulative:
        # The next cumulative count includes the events of a gap.
        gaps = gaps[gaps.position == GapPosition.TRAILING]
        is_empty &= (periods < observed_periods[0]) | (periods > observed_periods[-1])
    if table.complete_periods:
        is_complete = np.isin(periods, list(table.complete_periods))
        gaps = gaps[~is_within(gaps, is_complete)]

    has_date_key = any(
        table.labels[name].str.match(DATE_PATTERN).all() for name in table.key_columns
    )
    has_row_exposure = bool(settings.columns.exposure or settings.exposure.per_row)
    if settings.absent_rows == "zero":
        # An absent row's count is zero, but its exposure is still unknown.
        is_missing_period = is_empty & has_row_exposure
        is_missing_gap = pd.Series(False, gaps.index)
    elif settings.absent_rows == "missing" or _may_be_invalid_rows(rows, gaps):
        is_missing_period = is_empty
        is_missing_gap = pd.Series(True, gaps.index)
    else:
        is_sparse = len(panel) < MAX_SPARSE_COVERAGE * table.series_count * len(observed_periods)
        is_missing_gap = pd.Series(False, gaps.index)
        if not has_date_key:
            is_missing_gap = flag_missing_gaps(gaps, panel, len(periods), is_sparse)
        may_omit_zeros = not (
            cumulative
            or has_row_exposure
            or rows.count_rows("count = 0")
            or _has_regular_skips(observed_periods)
        )
        is_missing_period = is_empty
        if may_omit_zeros:
            is_missing_period = is_empty & _flag_implausible_zero_totals(panel, periods)

    if not (settings.absent_rows or has_row_exposure):
        if not settings.exposure.source:
            _validate_no_sparse_series(rows, table, gaps[is_missing_gap], len(periods))
        if not (has_date_key or cumulative):
            _report_imputed_zeros(rows, gaps[~is_missing_gap], is_missing_period)
    # A gap within the missing periods is already reported with them.
    gaps = gaps[is_missing_gap & ~is_within(gaps, is_missing_period)]
    spans = gaps.assign(start=periods[gaps.start], stop=periods[gaps.stop - 1] + 1)
    return periods[is_missing_period], spans
