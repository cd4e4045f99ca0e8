"""Raise an error for categories that may count the same events twice, or are different measures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eventrate.config import AggregationSettings
from eventrate.config.data_settings import serialize_filter
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.column_roles import TableKind
from eventrate.ingest.parsing.personal_data import suggest_exemption
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.validation.overlaps import (
    MAX_MEASURES,
    find_enclosing_labels,
    find_subcategory_labels,
    has_mixed_measures,
)
from eventrate.ingest.validation.series_table import SeriesTable
from eventrate.ingest.validation.sums import find_subtotals, find_sum_multiple
from eventrate.ingest.word_lists import AGGREGATE_LABEL, TOTAL, normalize_name
from eventrate.series import FloatArray

MAX_MATRIX_SIZE = 2_000_000  # further slices would add nothing to the evidence
# Fractional exposures below this are taken to be in thousands, since the tests round to integers.
EXPOSURE_SCALE = 1000
MAX_TOTAL_CANDIDATES = 3  # a grand total is among the largest rows,
MIN_SHARE_OF_LARGEST = 0.9  # and nearly as large as the largest
MIN_SLICES_IF_LIKELY = 5  # for a total that only arithmetic shows
MIN_LABELS_IF_LIKELY = 3  # a total and two parts
MIN_LABELS_WITH_SUBTOTAL = 4  # a subtotal, two parts and one other category
MIN_LARGEST_SLICE_SHARE = 0.9  # share of slices in which a total is at least any other value
MIN_LIKELY_TOTAL_SHARE = 0.45  # an exact total is half of the column's sum
MAX_QUOTED_LABELS = 5  # keeps the message short

PREDICATES = {
    ValidationCode.TOTAL_BY_SUM: "is the sum of the other rows, or nearly",
    ValidationCode.TOTAL_BY_NAME: "is named like a total",
    ValidationCode.SUBTOTAL: "seems to sum some other rows",
    ValidationCode.ENCLOSING_CATEGORY: "includes another row, by its name",
    ValidationCode.SUBCATEGORY: "is named like a part of another row",
    ValidationCode.MIXED_MEASURES: "may not be parts of one whole",
}


@dataclass(frozen=True)
class Overlap:
    """Labels of one column that cannot be summed with the others.

    Args:
        code: The evidence, a key of PREDICATES.
        labels: The labels concerned.
        can_count_alone: Whether to suggest counting any one of `labels` by itself.
        can_count_rest: Whether to suggest counting the other labels.
        is_likely: As in AmbiguousInputError.
    """

    code: ValidationCode
    labels: list[str]
    can_count_alone: bool = False
    can_count_rest: bool = True
    is_likely: bool = False


def has_total_word(label: str) -> bool:
    return TOTAL.occurs_in(label) or AGGREGATE_LABEL.occurs_in(label)


def _build_matrix(table: SeriesTable, column: str, value_column: str) -> FloatArray:
    """Return the sums of `value_column`, labels by slices. Large tables are subsampled."""
    codes = table.get_row_codes(column)
    slices, _ = pd.factorize(table.get_slice_ids(column), sort=True)
    label_count = codes.max() + 1
    stride = 1 + label_count * (slices.max() + 1) // MAX_MATRIX_SIZE
    is_sampled = slices % stride == 0
    values = table.rows[value_column].to_numpy()
    matrix = np.zeros((label_count, slices.max() // stride + 1))
    np.add.at(matrix, (codes[is_sampled], slices[is_sampled] // stride), values[is_sampled])
    is_small_exposure = value_column == "exposure" and np.nanmax(matrix, initial=0) < EXPOSURE_SCALE
    if is_small_exposure and (matrix % 1).any():
        matrix *= EXPOSURE_SCALE
    return matrix


def _drop_unknown_slices(matrix: FloatArray) -> FloatArray:
    is_known = ~np.isnan(matrix).any(axis=0)
    return matrix[:, is_known]


def _find_total_by_sum(
    labels: list[str], matrix: FloatArray, series_counts: np.ndarray, is_exposure: bool
) -> Overlap | None:
    known = _drop_unknown_slices(matrix)
    row_sums = np.nansum(matrix, axis=1)
    largest = np.argsort(-row_sums, kind="stable")[:MAX_TOTAL_CANDIDATES]
    min_sum = MIN_SHARE_OF_LARGEST * known[largest[0]].sum()
    # Of two labels with equal values, the one with fewer series is the total.
    candidates = sorted(
        largest, key=lambda index: (not has_total_word(labels[index]), series_counts[index])
    )
    for index in candidates:
        if known[index].sum() < min_sum:
            continue
        if multiple := find_sum_multiple(known, index, is_exposure):
            has_many_slices = known.shape[1] >= MIN_SLICES_IF_LIKELY and not is_exposure
            return Overlap(
                ValidationCode.TOTAL_BY_SUM,
                [labels[index]],
                can_count_alone=True,
                can_count_rest=multiple == 1,
                is_likely=has_total_word(labels[index]) or has_many_slices,
            )
    return None


def _is_largest_row(matrix: FloatArray, index: int) -> bool:
    is_positive = matrix[index] > 0
    if not is_positive.any():
        return False
    other_rows = np.delete(np.nan_to_num(matrix), index, axis=0)
    is_largest = matrix[index] >= other_rows.max(axis=0)
    return bool(is_largest[is_positive].mean() >= MIN_LARGEST_SLICE_SHARE)


def _find_named_total_or_subtotals(
    labels: list[str], matrix: FloatArray, is_exposure: bool
) -> Overlap | None:
    subtotals = []
    if len(labels) >= MIN_LABELS_WITH_SUBTOTAL:
        subtotals = find_subtotals(matrix, is_exposure)
    known_sums = _drop_unknown_slices(matrix).sum(axis=1)
    for index, label in enumerate(labels):
        if index in subtotals or not has_total_word(label):
            continue
        row_sum = np.nansum(matrix[index])
        if TOTAL.matches_all(label) or _is_largest_row(matrix, index):
            is_likely = (
                len(labels) >= MIN_LABELS_IF_LIKELY
                and row_sum / np.nansum(matrix) >= MIN_LIKELY_TOTAL_SHARE
            )
            return Overlap(
                ValidationCode.TOTAL_BY_NAME, [label], can_count_alone=True, is_likely=is_likely
            )
        if TOTAL.occurs_in(label) and row_sum > np.median(known_sums):
            subtotals.append(index)
    if subtotals:
        return Overlap(ValidationCode.SUBTOTAL, [labels[index] for index in subtotals])
    return None


def _find_overlap(table: SeriesTable, column: str, value_columns: list[str]) -> Overlap | None:
    labels = table.list_labels(column)
    if len(labels) < 2:
        return None
    series_counts = np.bincount(table.label_codes[column])
    for value_column in value_columns:
        matrix = _build_matrix(table, column, value_column)
        is_exposure = value_column == "exposure"
        if overlap := _find_total_by_sum(labels, matrix, series_counts, is_exposure):
            return overlap
        if overlap := _find_named_total_or_subtotals(labels, matrix, is_exposure):
            return overlap
    # The checks of labels use the matrix of the last value column.
    if enclosing_labels := find_enclosing_labels(labels, matrix):
        return Overlap(ValidationCode.ENCLOSING_CATEGORY, enclosing_labels)
    if subcategory_labels := find_subcategory_labels(labels):
        return Overlap(ValidationCode.SUBCATEGORY, subcategory_labels)
    if has_mixed_measures(column, labels, matrix, is_exposure=value_columns[0] == "exposure"):
        return Overlap(
            ValidationCode.MIXED_MEASURES,
            labels[:MAX_MEASURES],
            can_count_alone=True,
            can_count_rest=False,
        )
    return None


def _exclude_labels(rule: dict | list, labels: list[str]) -> dict | list:
    """Return a serialized filter rule that also rejects `labels`."""
    if isinstance(rule, dict):
        return rule | {"not": [*rule.get("not", []), *labels]}
    excluded = {label.lower() for label in labels}
    return [value for value in rule if str(value).lower() not in excluded]


def _build_overlap_error(
    rows: ParsedRows, column: str, overlap: Overlap, settings: AggregationSettings
) -> AmbiguousInputError:
    is_exposure = rows.kind is TableKind.EXPOSURE_TABLE
    key = "exposure.filter" if is_exposure else "filter"
    rules = serialize_filter(settings.exposure.filter if is_exposure else settings.filter)
    rules = rows.personal.redact_filter(rules)
    # Use the config's spelling of the column, so that a suggestion replaces the existing rule.
    column = next(
        (name for name in rules if normalize_name(name) == normalize_name(column)), column
    )

    suggestions = []
    if overlap.can_count_alone:
        suggestions += [
            SuggestedSetting(key, rules | {column: label}, "to count it alone")
            for label in overlap.labels
        ]
    if overlap.can_count_rest:
        rule = _exclude_labels(rules.get(column, {}), overlap.labels)
        suggestions.append(SuggestedSetting(key, rules | {column: rule}, "to count the rest"))
    if normalize_name(column) in map(normalize_name, settings.columns.groups):
        suggestions.reverse()  # comparing groups needs the parts
    can_quote = rows.personal.can_quote(column, overlap.labels)
    if not can_quote:
        suggestions = [suggest_exemption(column, settings.not_personal)]
    suggestions.append(
        SuggestedSetting("add_up", [*settings.add_up, column], "they are all separate")
    )
    quoted_labels = rows.personal.quote(column, *overlap.labels, max_count=MAX_QUOTED_LABELS)
    return AmbiguousInputError(
        f"{rows.display_name}: {quoted_labels} in column {column!r} {PREDICATES[overlap.code]}.",
        suggestions,
        code=overlap.code,
        is_likely=overlap.is_likely and can_quote,
        column=column,
        values=overlap.labels if can_quote else [],
    )


def validate_disjoint_categories(
    rows: ParsedRows, table: SeriesTable, columns: list[str], settings: AggregationSettings
) -> None:
    """Raise an AmbiguousInputError for the first column whose categories may not be summed.

    Args:
        rows: A count table or an exposure table.
        table: The same rows, by series.
        columns: The label columns to check, in order.
        settings: Its filters are extended in the suggestions.
    """
    value_columns = ["exposure" if rows.kind is TableKind.EXPOSURE_TABLE else "count"]
    # Exposures can reveal a total where counts are suppressed.
    if settings.columns.exposure and table.rows["count"].isna().any():
        value_columns.append("exposure")
    for column in columns:
        if overlap := _find_overlap(table, column, value_columns):
            raise _build_overlap_error(rows, column, overlap, settings)
