"""Distinguish a table's header from the titles above it, its data, and the notes below."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from eventrate.ingest.parsing.dates import (
    DateRules,
    infer_date_format,
    parse_date_candidates,
    split_remark,
    strip_time,
)
from eventrate.ingest.parsing.personal_data import contains_email
from eventrate.ingest.word_lists import (
    MISSING_VALUE_PATTERN,
    MONTH_NUMBER,
    normalize_name,
    split_words,
)

MAX_HEADER_ROW = 100  # titles and notes above a header are shorter than this
MAX_VALUE_LENGTH = 50  # a longer field is not tried as a number or a date
LOOKAHEAD_ROW_COUNT = 5  # the rows below a candidate header that it is compared with
MIN_FULL_ROW_FRACTION = 0.6  # of the fullest row's fields; a row with fewer may be a title

# A label and a colon, a footnote's symbol, or the number of a list item.
NOTE_PREFIX = r"[^\W\d][\w ]*:|[*#†‡©(\[¹²³]|\d\d?[.)] ?[^\W\d]"
MIN_SENTENCE_SPACES = 3  # a field with fewer may be a label
MAX_SHORT_NOTE_FIELDS = 2  # a row with more fields is a note only if one is a sentence
# A footnote has its number in one field, and at least three words in the next.
MAX_FOOTNOTE_NUMBER_LENGTH = 2
MIN_FOOTNOTE_SPACES = 2
ROWS_PER_NUMERIC_ROW = 3  # a column is numeric if over one row in this many has a digit

# Counts near 2000 parse as years. These limits tell periods in a header from such counts.
MIN_SUBANNUAL_COLUMNS = 4  # names of months or quarters, with no year
MIN_DAY_COLUMNS = 3
MIN_PERIOD_COLUMNS = 2
PLAUSIBLE_HEADER_YEARS = range(1700, 2201)
MIN_MONOTONIC_FRACTION = 0.75  # of the steps between periods
MIN_REGULAR_FRACTION = 0.5  # of the steps, within STEP_TOLERANCE of their median
STEP_TOLERANCE = 0.15  # relative; months differ in length
MAX_STEP_DAYS = 3700  # a decade
MIN_CONCLUSIVE_PERIOD_COLUMNS = 6  # with fewer, a row is data if the next row is periods too


def is_value(field: str) -> bool:
    """Return whether a field is a number or a date."""
    if not re.search(r"\d", field) or len(field) > MAX_VALUE_LENGTH:
        return False
    if re.fullmatch(r"[-+]?[\d.,' ]+(%| [a-z]{1,3})?", field):
        return True
    return bool(parse_date_candidates(strip_time(field), DateRules()))


def is_note(fields: Sequence[str]) -> bool:
    """Return whether a row is empty or prose.

    Args:
        fields: The row. A note's own commas may have split it into several fields.
    """
    texts = [field for field in fields if field]
    if not texts or re.match(NOTE_PREFIX, texts[0]):
        return True
    is_footnote = (
        len(texts) == 2
        and len(texts[0]) <= MAX_FOOTNOTE_NUMBER_LENGTH
        and texts[1].count(" ") >= MIN_FOOTNOTE_SPACES
    )
    has_sentence = any(text.count(" ") >= MIN_SENTENCE_SPACES for text in texts)
    is_prose = len(texts) <= MAX_SHORT_NOTE_FIELDS or has_sentence
    return is_footnote or (is_prose and not any(map(is_value, texts)))


def _is_period_sequence(days: list[date]) -> bool:
    """Return whether dates are plausible, mostly in order, and mostly evenly spaced."""
    steps = np.diff([day.toordinal() for day in days])
    steps = steps[steps != 0]
    step_sizes = abs(steps)
    median_step = np.median(step_sizes)
    is_regular_step = abs(step_sizes / median_step - 1) < STEP_TOLERANCE
    return bool(
        max(np.mean(steps > 0), np.mean(steps < 0)) >= MIN_MONOTONIC_FRACTION
        and all(day.year in PLAUSIBLE_HEADER_YEARS for day in days)
        and np.mean(is_regular_step) >= MIN_REGULAR_FRACTION
        and median_step < MAX_STEP_DAYS
    )


def find_period_columns(header: Sequence[str]) -> dict[int, tuple[str, str]]:
    """Map the index of each column that is named for a period to its date and remaining text.

    Args:
        header: Column names. `deaths_2019` gives ("2019", "deaths_").
    """
    subannual_columns = {
        i: (name, "")
        for i, name in enumerate(header)
        if split_words(name) in MONTH_NUMBER or re.fullmatch("q[1-4]", split_words(name))
    }
    if len(subannual_columns) >= MIN_SUBANNUAL_COLUMNS:
        return subannual_columns
    rules = DateRules()
    candidates = {
        i: split_remark(strip_time(name), rules)
        for i, name in enumerate(header)
        if re.search(r"\d\d", name) and not name.startswith("column ")
    }
    dates = infer_date_format({text: 1 for text, _ in candidates.values()}, rules)
    min_column_count = MIN_DAY_COLUMNS if dates.frequency == "day" else MIN_PERIOD_COLUMNS
    if dates.date_format == "serial" or len(dates.days) < min_column_count:
        return {}
    columns = {i: parts for i, parts in candidates.items() if parts[0] in dates.days}
    for days in dates.days_by_format.values():
        if _is_period_sequence([days[text] for text, _ in columns.values()]):
            return columns
    return {}


def split_packed_names(name: str) -> list[str]:
    r"""Return the column names that Eurostat packs into one, as in `sex,unit,geo\time`."""
    return name.partition("\\")[0].split(",") if re.fullmatch(r"[\w,]+\\\w+", name) else []


@dataclass(frozen=True, order=True)
class HeaderScore:
    """The evidence that a row is the header. Scores compare lexicographically."""

    match_count: int  # of the expected column names
    is_conclusive: bool  # is_above_table, and no field is a number or a date
    is_above_table: bool
    field_count: int  # not counting empty fields


def _count_numeric_column_labels(
    fields: list[str], value_indices: list[int], rows_below: list[list[str]]
) -> int:
    """Count the text fields whose column is numeric in `rows_below`."""
    label_count = 0
    for i, field in enumerate(fields):
        if i in value_indices or re.fullmatch(MISSING_VALUE_PATTERN, field):
            continue
        numeric_row_count = sum(bool(re.search(r"\d", row[i])) for row in rows_below)
        if ROWS_PER_NUMERIC_ROW * numeric_row_count > len(rows_below):
            label_count += 1
    return label_count


def _score_row(
    fields: list[str], later_rows: list[list[str]], match_count: int, may_be_wide: bool
) -> HeaderScore | None:
    """Return None for a row that looks like data and has none of the expected names."""
    value_indices = [i for i, field in enumerate(fields) if is_value(field)]
    periods = find_period_columns(fields) if may_be_wide and len(value_indices) > 1 else {}
    value_indices = [i for i in value_indices if i not in periods]
    rows_below = [row for row in later_rows if any(row)][:LOOKAHEAD_ROW_COUNT]
    aligned_rows = [row for row in rows_below if len(row) == len(fields) or len(fields) == 1]
    label_count = _count_numeric_column_labels(fields, value_indices, aligned_rows)

    has_date = any(re.search(r"\d[-/. ]\w+[-/., ]+\d", fields[i]) for i in value_indices)
    has_wrong_delimiter = len(fields) == 1 and re.search(r"[,;|\t\d]", fields[0])
    periods_recur = (
        0 < len(periods) < MIN_CONCLUSIVE_PERIOD_COLUMNS
        and aligned_rows
        and find_period_columns(aligned_rows[0]).keys() == periods.keys()
    )
    is_data = has_date or has_wrong_delimiter or periods_recur or label_count <= len(value_indices)
    if not match_count and (is_data or any(map(contains_email, fields))):
        return None
    # A title may have more words than a narrow header, but it is not as wide as the data rows.
    is_above_table = (
        label_count > 0 and len(fields) > 1 and 2 * len(aligned_rows) >= len(rows_below)
    )
    return HeaderScore(
        match_count=match_count,
        is_conclusive=is_above_table and not value_indices,
        is_above_table=is_above_table,
        field_count=sum(map(bool, fields)),
    )


def find_header(
    rows: list[list[str]], expected_columns: Sequence[str]
) -> tuple[HeaderScore, int] | None:
    """Return the score and the index of the likeliest header among a file's first rows.

    A row that looks like data is chosen only if it has an expected name, since error messages
    list the header's fields.
    """
    expected_keys = set(map(normalize_name, expected_columns))
    max_field_count = max((sum(map(bool, fields)) for fields in rows), default=0)
    min_field_count = MIN_FULL_ROW_FRACTION * max_field_count
    best: tuple[HeaderScore, int] | None = None
    has_conclusive_header = False
    has_all_columns = False
    for index, fields in enumerate(rows[:MAX_HEADER_ROW]):
        field_count = sum(map(bool, fields))
        if not field_count or fields[0].lower().startswith("sep="):
            continue
        is_full_row = field_count >= min_field_count
        if has_conclusive_header and has_all_columns and is_full_row and any(map(is_value, fields)):
            break  # the data have begun
        keys = set(map(normalize_name, [*fields, *split_packed_names(fields[0])]))
        match_count = len(expected_keys & keys)
        score = _score_row(fields, rows[index + 1 :], match_count, not has_conclusive_header)
        if score and (best is None or score > best[0]):
            best = (score, index)
            has_conclusive_header = score.is_conclusive and is_full_row
            has_all_columns = match_count == len(expected_keys)
    return best
