"""Detect from a column's labels that its categories overlap, or are different measures."""

import re
from typing import NamedTuple

import numpy as np

from eventrate.ingest.word_lists import (
    COUNT,
    MONTH_NUMBER,
    PROVISIONAL_PATTERN,
    SUBSET_LABEL,
    WordList,
    split_words,
)
from eventrate.series import FloatArray

MAX_MEASURES = 12  # a column with more labels lists categories, not measures
MAX_COMPARED_LABELS = 2_000  # the comparison of labels is quadratic
MAX_MEASURE_NAME_WORDS = 2  # a longer label that mentions an outcome describes a category
# Among so few labels, one that is this many times the next, and this large per slice, is a
# population beside its counts.
MAX_LABELS_WITH_DENOMINATOR = 3
MIN_DENOMINATOR_RATIO = 300
MIN_DENOMINATOR_SIZE = 1e4

MEASURE_COLUMN_WORDS = WordList(
    "measures? measurement indicators? indicador indicateur indikator variables? variant scenario "
    "metrics? statistics? units unit_of_measure uom einheit kennzahl merkmal vintage"
)
NON_COUNT_WORDS = WordList(
    "rates? ratio % pct percent~ prozent per_(cent|1\\d*|capita) taux tasa taxa ^pc$ ^index$ "
    "^(total_)?population$ ^pop$ bevolkerung einwohner poblacion ^(mean|median|average|expected)$ "
    "^(lower|upper|min|max)(_(bound|limit|ci|estimate|95.*))?$ ^(lcl|ucl|central)_estimate$"
)
OUTCOME_WORDS = WordList(
    "injur~ getotete ~verletzte ~unfalle hospitali[sz]~ tests recovered confirmed casualties"
)
VARIANT_WORDS = WordList("low high medium start end")
FINAL_PATTERN = "(?i)final|defin|endg|revis"
HIERARCHICAL_CODE_PATTERN = r"[A-Z][A-Z\d.]{1,8}"


class LabelRange(NamedTuple):
    """An inclusive range of ages or codes, such as 5-14, 85+ or C00-C97."""

    prefix: str
    lower: float
    upper: float

    def contains(self, other: LabelRange) -> bool:
        is_inside = self.lower <= other.lower <= other.upper <= self.upper
        return self.prefix == other.prefix and is_inside


def _parse_range(label: str) -> LabelRange | None:
    text = label.lower().replace("\N{EN DASH}", "-")
    if match := re.match(r"([a-z]?)(\d{1,3}) ?(?:-|to|bis|a|à) ?\1(\d{1,3})\b(?![-.]\d)", text):
        return LabelRange(match[1], int(match[2]), int(match[3]))
    if match := re.match(r"(\d{1,3}) ?(\+|(years? )?(and|or) (over|older|above))", text):
        return LabelRange("", int(match[1]), np.inf)
    if match := re.match(r"(?:<|under ) ?(\d{1,3})\b", text):
        return LabelRange("", 0, int(match[1]) - 1)
    if match := re.fullmatch(r"([a-z])(\d\d)( .*)?", text):
        return LabelRange(match[1], int(match[2]), int(match[2]))
    if match := re.fullmatch(r"(\d{1,3})( years?)?", text):
        return LabelRange("", int(match[1]), int(match[1]))
    return None


def _is_child_code(code: str, parent: str) -> bool:
    """Match pairs such as DE1 within DE, or C34.1 within C34."""
    if not code.startswith(parent):
        return False
    return bool(re.match(r"\d" if parent.isalpha() else r"\.", code.removeprefix(parent)))


def find_enclosing_labels(labels: list[str], matrix: FloatArray) -> list[str]:
    """Return the labels whose range or code includes others, none of which has a larger value.

    Args:
        labels: The distinct labels of one column.
        matrix: Counts or exposures, labels by slices.
    """
    if len(labels) > MAX_COMPARED_LABELS:
        return []
    ranges = {index: bounds for index, bounds in enumerate(map(_parse_range, labels)) if bounds}
    codes = {
        index: label
        for index, label in enumerate(labels)
        if re.fullmatch(HIERARCHICAL_CODE_PATTERN, label)
    }
    enclosing_labels = []
    for index, label in enumerate(labels):
        children = []
        if index in codes:
            children += [other for other, code in codes.items() if _is_child_code(code, label)]
        bounds = ranges.get(index)
        if bounds and bounds.lower < bounds.upper:
            children += [
                other for other in ranges if other != index and bounds.contains(ranges[other])
            ]
        is_positive = matrix[index] > 0
        child_values = matrix[children][:, is_positive]
        child_values = np.nan_to_num(child_values)
        if child_values.any() and (child_values <= matrix[index, is_positive]).all():
            enclosing_labels.append(label)
    return enclosing_labels


def find_subcategory_labels(labels: list[str]) -> list[str]:
    """Return the labels with words such as "of which"."""
    return [label for label in labels if SUBSET_LABEL.occurs_in(label)]


def _has_denominator(matrix: FloatArray) -> bool:
    label_count, slice_count = matrix.shape
    if label_count > MAX_LABELS_WITH_DENOMINATOR:
        return False
    totals = np.sort(np.nansum(matrix, axis=1))
    threshold = max(MIN_DENOMINATOR_RATIO * totals[-2], MIN_DENOMINATOR_SIZE * slice_count)
    return bool(totals[-1] > threshold)


def _is_outcome_name(label: str) -> bool:
    is_short = label.count(" ") < MAX_MEASURE_NAME_WORDS
    return is_short and (COUNT.occurs_in(label) or OUTCOME_WORDS.occurs_in(label))


def _has_month_name(label: str) -> bool:
    return any(word in MONTH_NUMBER for word in split_words(label).split())


def has_mixed_measures(
    column: str, labels: list[str], matrix: FloatArray, is_exposure: bool
) -> bool:
    """Detect labels such as cases and population, number and rate, or provisional and final.

    Args:
        column: The column's name.
        labels: Its distinct labels, at least two.
        matrix: Counts or exposures, labels by slices.
        is_exposure: Whether the table is an exposure table.
    """
    labels_per_slice = (matrix > 0).sum(axis=0)
    if not (labels_per_slice > 1).any():
        return False
    if MEASURE_COLUMN_WORDS.matches_all(column):
        return True
    if len(labels) > MAX_MEASURES:
        return False
    has_provisional = any(re.search(PROVISIONAL_PATTERN, label) for label in labels)
    has_final = any(re.match(FINAL_PATTERN, label) for label in labels)
    if has_provisional and has_final:
        return True
    if is_exposure:
        reference_date_count = sum(map(_has_month_name, labels))
        variant_count = sum(map(VARIANT_WORDS.matches_all, labels))
        return reference_date_count > 1 or variant_count > 1
    return (
        _has_denominator(matrix)
        or all(map(_is_outcome_name, labels))
        or any(map(NON_COUNT_WORDS.occurs_in, labels))
    )
