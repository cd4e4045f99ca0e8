"""Classify the columns that have no role, so that validation can detect double counting."""

import re
from dataclasses import dataclass

import numpy as np

from eventrate.ingest.formats.text_table import SAMPLE_ROW_COUNT, TextTable
from eventrate.ingest.parsing.column_roles import ColumnRoles
from eventrate.ingest.parsing.timestamps import FORMAT_SAMPLE_SIZE, DateSql, mostly_matches
from eventrate.ingest.sql import NULL_TEXT
from eventrate.ingest.word_lists import CODE, get_calendar_part

TIME_OF_DAY = "(time of day)"  # the category that the date column's times make
NUMBER_PATTERN = r"[-+<>(\[]?[\d., ]*\d ?[%a-z*)\]]?"
MAX_CATEGORY_COLUMNS = 30  # bounds the cost of validation; text columns take precedence
# A long table with a unique text column and at least these many is a list of events.
MIN_EVENT_LIST_DATES = 101
MIN_EVENT_LIST_COLUMNS = 11


@dataclass(frozen=True)
class CategoryColumn:
    """A column that may distinguish the rows of one date."""

    sql: str
    is_numeric: bool


def _classify_columns(table: TextTable, roles: ColumnRoles) -> dict[int, bool]:
    """Return whether each category column is numeric, by index."""

    def get_indices(*names: str | None) -> set[int]:
        return {table.get_column_index(name) for name in names if name}

    value_indices = get_indices(*(roles.date or []), roles.count, roles.exposure)
    label_indices = get_indices(*roles.text_columns.values(), roles.reported)
    text_indices = []
    numeric_indices = []
    for i, name in enumerate(table.header):
        if i in value_indices:
            continue
        values = set(table.get_sample_values(i))
        numbers = [value for value in values if re.fullmatch(NUMBER_PATTERN, value)]
        if i in label_indices or 2 * len(numbers) <= len(values):
            text_indices.append(i)
        elif CODE.occurs_in(name) or not any(re.search(r"\.\d*[1-9]", text) for text in numbers):
            numeric_indices.append(i)  # a column with fractions is a measurement instead
    selected_indices = [*text_indices, *numeric_indices][:MAX_CATEGORY_COLUMNS]
    return {i: i in numeric_indices for i in sorted(selected_indices)}


def _is_long_event_list(table: TextTable, roles: ColumnRoles, is_numeric: dict[int, bool]) -> bool:
    """Return whether rows with counts are evidently events, and too many to compare."""
    if len(table.sample) < SAMPLE_ROW_COUNT or not roles.date:
        return False
    date_index = table.get_column_index(roles.date[0])
    date_count = len({fields[date_index] for fields in table.sample})
    has_unique_column = any(
        not is_numeric[i] and len(set(table.get_sample_values(i))) == SAMPLE_ROW_COUNT
        for i in is_numeric
    )
    return (
        has_unique_column
        and date_count >= MIN_EVENT_LIST_DATES
        and len(table.header) >= MIN_EVENT_LIST_COLUMNS
    )


def find_category_columns(
    table: TextTable, roles: ColumnRoles, date_sql: DateSql
) -> dict[str, CategoryColumn] | None:
    """Return the category columns by name, or None if the rows are events and can be merged."""
    if roles.is_event_log:
        return None
    is_numeric = _classify_columns(table, roles)
    if _is_long_event_list(table, roles, is_numeric):
        return None
    categories = {}
    for i in is_numeric:
        is_duplicate_name = table.header.index(table.header[i]) != i
        name = f"column {i + 1}" if is_duplicate_name else table.header[i]
        categories[name] = CategoryColumn(f"c{i}", is_numeric[i])
    if date_sql.time_text != NULL_TEXT:
        categories[TIME_OF_DAY] = CategoryColumn(date_sql.time_text, is_numeric=True)
    return categories


def _is_row_number(values: list[str]) -> bool:
    numbers = sorted({int(value) for value in values if value.isdecimal()})
    return len(numbers) == len(values) and len(set(np.diff(numbers))) == 1


def find_candidate_count_columns(table: TextTable, roles: ColumnRoles) -> list[str]:
    """Return an event log's integer columns that are not codes, date parts or row numbers."""
    if not roles.is_event_log or roles.id:
        return []
    names = []
    for i, name in enumerate(table.header):
        has_other_role = name in roles.expected_columns or CODE.occurs_in(name)
        if not name or has_other_role or get_calendar_part(name):
            continue
        values = table.get_sample_values(i)[:FORMAT_SAMPLE_SIZE]
        are_integers = mostly_matches(r"[\d,]+(\.0)?", values)
        if are_integers and len(set(values)) > 1 and not _is_row_number(values):
            names.append(name)
    return names
