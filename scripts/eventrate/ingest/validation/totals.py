"""Exclude totals rows. A row is excluded only if both its label and its value show a total."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eventrate.config import AggregationSettings
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.column_roles import TableKind
from eventrate.ingest.validation.double_counting import has_total_word, validate_disjoint_categories
from eventrate.ingest.validation.series_table import SeriesTable
from eventrate.ingest.word_lists import TOTAL, normalize_name

MAX_TOTAL_LABELS = 10  # tested in one column, which bounds the time
SUM_RELATIVE_TOLERANCE = 1e-9  # allows only floating-point error
# Unless a label says just "total", its rows must sum more parts than this on average.
MIN_MEAN_PART_COUNT = 1.5
PASS_COUNT = 2  # a grand total equals its parts only after the totals among them are excluded


def _flag_proven_totals(table: SeriesTable, column: str, value_column: str) -> pd.Series | None:
    """Flag the rows with a blank or total label, if each equals the sum of its slice's others."""
    labels = table.list_labels(column)
    if len(labels) < 2:
        return None
    row_codes = table.get_row_codes(column)
    values = table.rows[value_column]
    total_codes = [code for code, label in enumerate(labels) if not label or has_total_word(label)]
    for code in total_codes[:MAX_TOTAL_LABELS]:
        is_total = row_codes == code
        slice_ids = table.get_slice_ids(column)
        terms = {
            "total": values.where(is_total, 0),
            "part_sum": values.where(~is_total, 0),
            "missing_count": values.isna(),
            "total_count": is_total,
            "part_count": ~is_total,
        }
        slices = pd.DataFrame(terms).groupby(slice_ids).sum()
        comparable = slices[(slices.total_count > 0) & (slices.part_count > 0)]
        known = comparable[comparable.missing_count == 0]
        is_equal = np.allclose(known.total, known.part_sum, rtol=SUM_RELATIVE_TOLERANCE, atol=0)
        if not (is_equal and known.total.sum() > 0):
            continue
        if TOTAL.matches_all(labels[code]) or known.part_count.mean() > MIN_MEAN_PART_COUNT:
            return pd.Series(is_total & np.isin(slice_ids, comparable.index), values.index)
    return None


def _fill_proven_zeros(
    rows: ParsedRows, table: SeriesTable, column: str, is_total: pd.Series
) -> SeriesTable:
    """Set missing counts to zero in the slices whose known parts already sum to the total."""
    counts = table.rows["count"]
    slice_ids = table.get_slice_ids(column)
    remainders = counts.where(is_total, -counts).groupby(slice_ids).transform("sum")
    has_total = (is_total & counts.notna()).groupby(slice_ids).transform("any")
    is_zero = counts.isna() & has_total & (remainders == 0)
    if not is_zero.any():
        return table
    rows.update_rows(pd.DataFrame({"row_position": table.rows.row_position[is_zero], "count": 0.0}))
    return replace(table, rows=table.rows.assign(count=counts.mask(is_zero, 0)))


def _drop_proven_totals(rows: ParsedRows, table: SeriesTable, column: str) -> SeriesTable:
    value_column = "exposure" if rows.kind is TableKind.EXPOSURE_TABLE else "count"
    is_total = _flag_proven_totals(table, column, value_column)
    if is_total is None:
        return table
    if value_column == "count":
        table = _fill_proven_zeros(rows, table, column, is_total)
    rows.exclude_positions(ExclusionReason.TOTALS_ROW, table.rows.row_position[is_total])
    periods = table.rows.period_index
    slice_count = len(np.unique(table.get_slice_ids(column)))
    if slice_count == periods.nunique():  # each total covers all the rows of its period
        table = replace(table, complete_periods=table.complete_periods.union(periods[is_total]))
    return table.with_rows(table.rows[~is_total])


def _list_checked_columns(table: SeriesTable, settings: AggregationSettings) -> list[str]:
    """Return the label columns that `add_up` does not exempt, with names before numeric codes."""
    exempt_names = set(map(normalize_name, settings.add_up))
    columns = table.labels.columns.tolist()
    exempt_columns = [name for name in columns if normalize_name(name) in exempt_names]

    def is_exempt(column: str) -> bool:
        return any(
            table.is_function_of(column, exempt) and table.is_function_of(exempt, column)
            for exempt in exempt_columns
        )

    def get_rank(column: str) -> tuple[bool, bool]:
        is_code = bool(table.labels[column].str.contains(r"\d").all())
        return is_code, column not in table.key_columns

    return sorted((column for column in columns if not is_exempt(column)), key=get_rank)


def drop_totals(rows: ParsedRows, table: SeriesTable, settings: AggregationSettings) -> SeriesTable:
    """Return `table` without its proven totals.

    Args:
        rows: The totals are excluded from it too.
        table: The same rows, by series.
        settings: `add_up` names the columns to leave unchecked.

    Raises:
        AmbiguousInputError: The remaining categories may overlap.
    """
    columns = _list_checked_columns(table, settings)
    for _ in range(PASS_COUNT):
        for column in columns:
            table = _drop_proven_totals(rows, table, column)
    validate_disjoint_categories(rows, table, columns, settings)
    return table
