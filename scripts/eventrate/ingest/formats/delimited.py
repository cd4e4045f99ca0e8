"""Delimited text (CSV, TSV): locate the header, and find the rows that do not fit it."""

import csv
import io
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import duckdb

from eventrate.errors import DataError
from eventrate.files import CHUNK_BYTES
from eventrate.ingest.formats.header import MAX_HEADER_ROW, HeaderScore, find_header, is_note
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.sql import quote_literal, quote_path
from eventrate.ingest.word_lists import TOTAL

type NumberedRows = Iterator[tuple[int, list[str]]]  # row number in the user's file, and fields

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # for a file of one column: a control character that text does not contain
MAX_LINE_BYTES = 2_000_000  # DuckDB's default max_line_size
HEADER_SEARCH_CHARACTERS = MAX_LINE_BYTES + 1000  # the longest line, and a header above it
HEADER_SEARCH_ROWS = MAX_HEADER_ROW + 10  # a header is scored against the rows below it
MAX_REJECT_ERRORS = 200_000  # bounds the memory of DuckDB's reject_errors table
# A larger file that quotes from its first rows on is taken to be written by a correct CSV writer.
MAX_QUOTE_CHECK_BYTES = 20_000_000
MIN_CONCLUSIVE_QUOTED_ROWS = 3  # fewer lines in a field count as rows only if the first has a date
ENCODING_HINT = "Set `encoding`, such as `encoding: cp1252`, or save it as CSV UTF-8"

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class RejectedRow:
    """A row whose number of fields differs from the header's."""

    row_number: int
    field_count: int
    is_data: bool  # False for a note or a totals row


@dataclass(frozen=True)
class DelimitedFile:
    """A delimited text file and its dialect.

    Args:
        path: The user's file, or a normalized copy of its data rows.
        display_name: What messages call the file.
        encoding: A Python codec, or None for UTF-8.
        quoted: Whether a quotation mark encloses a field.
        delimiter: The field separator.
        header: The column names.
        header_row_number: The header's row in the user's file, from 1.
        skip_line_count: The lines of `path` above the first data row.
    """

    path: Path
    display_name: str
    encoding: str | None = None
    quoted: bool = True
    delimiter: str = ","
    header: tuple[str, ...] = ()
    header_row_number: int = 1
    skip_line_count: int = 1

    def _open(self) -> TextIO:
        return self.path.open(encoding=self.encoding or "utf-8-sig", errors="replace")

    def _create_reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )

    def detect_header(
        self, expected_columns: Sequence[str], delimiters: str = DELIMITERS
    ) -> DelimitedFile:
        """Return this file with the delimiter and the header row that score highest."""
        with self._open() as file:
            prefix = file.read(HEADER_SEARCH_CHARACTERS).lstrip("\ufeff")
        candidates = []
        for delimiter in delimiters:
            dialect = replace(self, delimiter=delimiter)
            if candidate := dialect._score_header(prefix, expected_columns):
                candidates.append(candidate)
        if not candidates:
            raise DataError(
                f"{self.display_name} has no header row above dates or numbers in its first "
                f"{MAX_HEADER_ROW} rows, or a quotation mark there is unclosed.",
                ParseCode.HEADER_NOT_FOUND,
            )
        _, best = max(candidates, key=lambda candidate: candidate[0])
        return best if len(best.header) > 1 else replace(best, delimiter=NO_DELIMITER)

    def _score_header(
        self, prefix: str, expected_columns: Sequence[str]
    ) -> tuple[HeaderScore, DelimitedFile] | None:
        reader = self._create_reader(io.StringIO(prefix))
        rows = []
        last_line_numbers = []
        with suppress(csv.Error):
            for fields in islice(reader, HEADER_SEARCH_ROWS):
                rows.append([field.strip() for field in fields])
                last_line_numbers.append(reader.line_num)
        best = find_header(rows, expected_columns)
        if best is None:
            return None
        score, index = best
        return score, replace(
            self,
            header=tuple(rows[index]),
            header_row_number=index + 1,
            skip_line_count=last_line_numbers[index],
        )

    @property
    def is_readable_in_place(self) -> bool:
        return self.skip_line_count <= 1 and not self.encoding

    def write_normalized_copy(self, temporary_directory: Path) -> DelimitedFile:
        """Copy the data rows as valid UTF-8, with one kind of line ending."""
        path = temporary_directory / "normalized.csv"
        with self._open() as source, path.open("w", encoding="utf-8") as target:
            for _ in range(self.skip_line_count):
                source.readline()
            shutil.copyfileobj(source, target, CHUNK_BYTES)
        return replace(self, path=path, encoding=None, skip_line_count=0)

    @property
    def relation(self) -> str:
        """SQL for the data rows, as the text columns c0, c1 and so on."""
        quote = quote_literal('"' if self.quoted else "")
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.header)))
        return f"""read_csv({quote_path(self.path)}, auto_detect = false, header = false,
            skip = {self.skip_line_count}, delim = {quote_literal(self.delimiter)},
            quote = {quote}, escape = {quote}, compression = 'none', hive_partitioning = false,
            columns = {{{columns}}}, store_rejects = true, rejects_limit = {MAX_REJECT_ERRORS})"""

    def _read_unstripped_rows(self) -> NumberedRows:
        row_number = self.header_row_number
        with self._open() as file:
            try:
                for fields in self._create_reader(islice(file, self.skip_line_count, None)):
                    row_number += 1
                    yield row_number, fields
            except csv.Error:
                raise self._build_quote_error(row_number + 1) from None

    def read_rows(self) -> NumberedRows:
        """Yield every row below the header, with its fields stripped."""
        for row_number, fields in self._read_unstripped_rows():
            yield row_number, list(map(str.strip, fields))

    def _build_quote_error(self, row_number: int) -> AmbiguousInputError:
        unquote = SuggestedSetting(
            "quoted", False, "quotation marks in this file are ordinary text"
        )
        return AmbiguousInputError(
            f"{self.display_name}, row {row_number}: a quotation mark is unclosed or misplaced, "
            f"or the row is past the limit of {MAX_LINE_BYTES:,} bytes.",
            [unquote] if self.quoted else [],
            code=ParseCode.UNCLOSED_QUOTE,
        )

    def list_rejected_rows(self, db: duckdb.DuckDBPyConnection) -> list[RejectedRow]:
        """Return the rows that the latest scan of `relation` in `db` rejected."""
        rejects = db.execute(
            """SELECT line, max(error_type::VARCHAR), min(csv_line), count(*)
            FROM reject_errors GROUP BY line ORDER BY line"""
        ).fetchall()
        row_offset = self.header_row_number - self.skip_line_count
        if sum(error_count for *_, error_count in rejects) >= MAX_REJECT_ERRORS:
            raise DataError(
                f"{self.display_name}: too many rows do not fit the header, "
                f"from row {row_offset + rejects[0][0]} on.",
                ParseCode.TOO_MANY_MALFORMED_ROWS,
            )
        rejected_rows = []
        for line_number, error_type, text, _ in rejects:
            row_number = row_offset + line_number
            if error_type not in ("MISSING COLUMNS", "TOO MANY COLUMNS"):
                # Row boundaries are unknown after a quoting error, so no row can be excluded.
                raise self._build_quote_error(row_number)
            reader = self._create_reader([text.strip("\r\n")])
            fields = [field.strip() for field in next(reader, [])]
            is_data = not (is_note(fields) or TOTAL.matches_all(next(filter(None, fields))))
            rejected_rows.append(RejectedRow(row_number, len(fields), is_data))
        return rejected_rows

    def validate_quotes(self, date_index: int) -> None:
        """Raise if two unpaired quotation marks make one valid field of the rows between them."""
        if not self.quoted or not self._needs_quote_check():
            return
        for row_number, fields in self._read_unstripped_rows():
            if "\n" not in "".join(fields):
                continue
            if any(self._contains_rows(field.strip(), date_index) for field in fields):
                raise self._build_quote_error(row_number)

    def _contains_rows(self, field: str, date_index: int) -> bool:
        """Return whether a field's lines have the shape of this file's rows."""
        column_count = len(self.header)
        line_break_count = field.count("\n")
        expected_delimiter_count = (column_count - 1) * line_break_count
        if not line_break_count or field.count(self.delimiter) != expected_delimiter_count:
            return False
        rows = [line.split(self.delimiter) for line in field.split("\n")[1:]]
        if any(len(row) != column_count for row in rows[:-1]):
            return False
        date_text = "".join(rows[0][date_index : date_index + 1])
        return len(rows) >= MIN_CONCLUSIVE_QUOTED_ROWS or bool(re.search(r"\d\d", date_text))

    def _needs_quote_check(self) -> bool:
        with self.path.open("rb") as file:
            chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
            if b'"' in next(chunks, b""):
                return self.path.stat().st_size < MAX_QUOTE_CHECK_BYTES
            return any(b'"' in chunk for chunk in chunks)
