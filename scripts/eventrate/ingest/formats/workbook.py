"""Open an Excel or OpenDocument workbook by converting each sheet to CSV."""

import csv
from contextlib import suppress
from datetime import date
from pathlib import Path

lazy import python_calamine

from eventrate.errors import MAX_WORKBOOK_BYTES, DataError, Problem, validate_limit
from eventrate.ingest.formats.delimited import DelimitedFile
from eventrate.ingest.formats.table_source import Tables, TableSource
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.parsing.codes import ParseCode

MIMETYPE_BYTES = 200  # an OpenDocument file states its MIME type within these
MAX_LABEL_COLUMNS = 3  # a merged integer in these is a label, such as a year; later, a count


def open_workbook(path: Path, source: TableSource) -> Tables:
    """Return the selected sheets that have a header."""
    display_name = source.display_name
    description = f"bytes in the workbook {display_name}"
    validate_limit(MAX_WORKBOOK_BYTES, path.stat().st_size, description, "Save it as CSV.")
    tables = {}
    try:
        with path.open("rb") as file:
            workbook = python_calamine.CalamineWorkbook.from_filelike(file)
            file.seek(0)
            supports_merged_cells = b"opendocument" not in file.read(MIMETYPE_BYTES)
        for name in source.select_sheets(workbook.sheet_names):
            csv_path = source.create_temporary_path()
            with csv_path.open("w", encoding="utf-8", newline="") as target:
                csv.writer(target).writerows(_read_sheet(workbook, name, supports_merged_cells))
            sheet = DelimitedFile(csv_path, display_name)
            with suppress(Problem):
                sheet = sheet.detect_header(source.expected_columns, ",")
                tables[name] = TextTable.from_file(sheet)
    except python_calamine.CalamineError:
        message = f"{display_name} is not a workbook, or a zip of tables, that can be read."
        raise DataError(message, ParseCode.DAMAGED_FILE) from None
    if not tables:
        message = f"{display_name} has no sheet with a header row above dates or numbers."
        raise DataError(message, ParseCode.HEADER_NOT_FOUND)
    return tables


def _read_sheet(
    workbook: python_calamine.CalamineWorkbook, name: str, supports_merged_cells: bool
) -> list[list[object]]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=supports_merged_cells)
    rows = [list(map(_restore_integer, row)) for row in sheet.to_python(skip_empty_area=False)]
    if supports_merged_cells:
        for (first_row, column_index), (last_row, _) in sheet.merged_cell_ranges or []:
            _fill_merged_cells(rows[first_row : last_row + 1], column_index)
    return rows


def _restore_integer(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _fill_merged_cells(rows: list[list[object]], column_index: int) -> None:
    """Repeat a merged label in each of its data rows. A merged count is not repeated."""
    value = rows[0][column_index] if rows and column_index < len(rows[0]) else None
    is_integer = isinstance(value, int)
    if not (isinstance(value, str | date) or (is_integer and column_index < MAX_LABEL_COLUMNS)):
        return
    for row in rows[1:]:
        has_later_number = any(isinstance(cell, int | float) for cell in row[column_index + 1 :])
        has_integer_or_date = any(isinstance(cell, int | date) for cell in row)
        if has_later_number or (has_integer_or_date and not is_integer):
            row[column_index] = value
