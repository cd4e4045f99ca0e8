"""Classify the rows whose date field is blank or is not a date: notes, totals and headers."""

import re

from eventrate.errors import DataError
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.formats.header import is_note, is_value
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.column_roles import ColumnRoles
from eventrate.ingest.parsing.dates import strip_time
from eventrate.ingest.parsing.row_selection import SET_ASIDE_SUGGESTION, RowSelection
from eventrate.ingest.word_lists import AGGREGATE_LABEL, TOTAL, normalize_name

MAX_TOTAL_LABEL_SPACES = 4  # a longer text is a sentence
# AGGREGATE_LABEL also matches shorter codes, such as T, that are too vague here.
MIN_AGGREGATE_LABEL_LENGTH = 3
MAX_TRAILING_NOTES = 200  # more undated rows at the end of a log are events
# A few undated rows are calculations in a spreadsheet. More mean that dates were lost.
MIN_TOLERATED_BLANK_DATES = 2
DATED_ROWS_PER_TOLERATED_BLANK = 10


def get_date_text(table: TextTable, roles: ColumnRoles, fields: list[str]) -> str:
    """Return a row's date without its time, joining the parts if there are several columns."""
    parts = (fields[table.get_column_index(name)] for name in roles.date or [])
    return strip_time("-".join(filter(None, parts)))


def normalize_date_text(text: str) -> str:
    """Return a key that is equal for `get_date_text` and for SQL's text, which adds Q or W."""
    return re.sub(r"(?<![^-])[^\d-]*(\d\d?)(\.0+)?[^\d-]*(?![^-])|\.0+\b", r"\1", text)


def is_total_label(text: str) -> bool:
    """Return whether a field is a label such as `Total` or `All years`."""
    if text.count(" ") > MAX_TOTAL_LABEL_SPACES:
        return False
    return TOTAL.occurs_in(text) or (
        AGGREGATE_LABEL.occurs_in(text) and len(text) >= MIN_AGGREGATE_LABEL_LENGTH
    )


def _validate_repeated_header(
    table: TextTable, roles: ColumnRoles, row_number: int, fields: list[str]
) -> None:
    for name in roles.expected_columns:
        if normalize_name(fields[table.get_column_index(name)]) != normalize_name(name):
            raise DataError(
                f"{table.display_name}, row {row_number}: a second table starts here, with other "
                "columns. Save each table in a file of its own.",
                ParseCode.MULTIPLE_TABLES,
            )


def find_notes_and_headers(
    table: TextTable, roles: ColumnRoles, invalid_texts: set[str]
) -> tuple[set[str], set[str]]:
    """Return those of the invalid date texts that are notes, and those that repeat the header.

    A text is a note if every row that has it is a single field, or is prose below the data.
    """
    if not invalid_texts:
        return set(), set()
    texts_by_key = {normalize_date_text(text): text for text in invalid_texts}
    header_key = normalize_name("-".join(roles.date or []))
    notes: set[str] = set()
    trailing_notes: set[str] = set()
    headers: set[str] = set()
    data_texts: set[str] = set()
    for row_number, fields in table.iterate_rows():
        date_text = get_date_text(table, roles, fields)
        invalid_text = texts_by_key.get(normalize_date_text(date_text))
        if invalid_text is None:
            if date_text:
                data_texts |= trailing_notes
                trailing_notes.clear()
        elif normalize_name(date_text) == header_key:
            _validate_repeated_header(table, roles, row_number, fields)
            headers.add(invalid_text)
        elif len(fields) > 1 and sum(map(bool, fields)) == 1 and not is_value(date_text):
            notes.add(invalid_text)
        elif is_note(fields) and " " in "".join(fields):
            trailing_notes.add(invalid_text)
        else:
            data_texts.add(invalid_text)
    return (notes | trailing_notes) - data_texts, headers


def _classify_blank_date_rows(table: TextTable, roles: ColumnRoles) -> tuple[list[int], int]:
    """Return the numbers of the undated rows that hold data, and the count of totals rows."""
    # A spreadsheet leaves rows of bare delimiters. In other formats an empty row is a record.
    if table.file and len(table.header) > 1:
        rows = table.iterate_rows()
    else:
        rows = ((row_number, fields) for row_number, fields in table.read_rows() if fields)
    data_row_numbers: list[int] = []
    trailing_note_numbers: list[int] = []
    totals_row_count = 0
    for row_number, fields in rows:
        if get_date_text(table, roles, fields):
            data_row_numbers += trailing_note_numbers
            trailing_note_numbers = []
        elif roles.value_column:
            if not re.search(r"\d", fields[table.get_column_index(roles.value_column)]):
                continue
            if any(map(is_total_label, fields)):
                totals_row_count += 1
            else:
                data_row_numbers.append(row_number)
        elif (
            sum(map(bool, fields)) == 1
            and is_note(fields)
            and len(trailing_note_numbers) < MAX_TRAILING_NOTES
        ):
            trailing_note_numbers.append(row_number)
        else:
            data_row_numbers.append(row_number)
    return data_row_numbers, totals_row_count


def validate_blank_dates(
    selection: RowSelection, roles: ColumnRoles, blank_count: int, row_count: int
) -> None:
    """Raise if many rows with data have no date. The caller then excludes all as EMPTY_ROW.

    Args:
        selection: Its counts are corrected for the blank rows that are totals or hold data.
        roles: The file's columns.
        blank_count: The number of rows with a blank date.
        row_count: The number of all rows.
    """
    dated_count = row_count - blank_count
    tolerated_count = max(MIN_TOLERATED_BLANK_DATES, dated_count / DATED_ROWS_PER_TOLERATED_BLANK)
    if roles.is_event_log and (blank_count <= tolerated_count or not selection.is_strict):
        return
    row_numbers, totals_row_count = _classify_blank_date_rows(selection.table, roles)
    selection.excluded_rows[ExclusionReason.TOTALS_ROW] += totals_row_count
    selection.excluded_rows[ExclusionReason.EMPTY_ROW] -= totals_row_count
    selection.invalid_row_count += len(row_numbers)
    if len(row_numbers) > tolerated_count and selection.is_strict:
        is_majority = 2 * len(row_numbers) > row_count
        raise AmbiguousInputError(
            f"{selection.table.display_name}, row {min(row_numbers)}: the date is blank, as in "
            f"{len(row_numbers) - 1:,} more rows that hold data.",
            [] if is_majority else [SET_ASIDE_SUGGESTION],
            code=ParseCode.BLANK_DATES,
            column=roles.date[0] if roles.date else None,
        )
