"""Detect a file's format, decompress it if necessary, and open its tables."""

import gzip
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from eventrate.errors import MAX_BYTES, DataError, Problem, validate_limit
from eventrate.files import CHUNK_BYTES
from eventrate.ingest.formats.delimited import DelimitedFile
from eventrate.ingest.formats.table_source import Tables, TableSource
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.formats.typed_formats import open_json, open_parquet
from eventrate.ingest.formats.workbook import open_workbook
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode

SIGNATURE_BYTES = 512  # read to detect the format
GZIP_SIGNATURE = b"\x1f\x8b"
PARQUET_SIGNATURE = b"PAR1"
ZIP_SIGNATURE = b"PK\x03\x04"  # also .xlsx and .ods
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
UTF16_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
MAX_NUL_BYTES = 4  # in the signature; with more, the file is binary or UTF-16
JSON_RECORDS_PREFIX = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'
# JSON after a comment or a code fence, or an array of arrays or strings.
OTHER_JSON_PREFIX = rb'\s*((```|//|/\*|#).*\s*[\[{]\s*["{]|\[\s*[\["])'

TABLE_MEMBER = re.compile(r"(?i).*\.(csv|tsv|tab|txt|dat|(geo|nd)?jsonl?|parquet|xlsx?|ods)$")
IGNORED_MEMBER = re.compile(r"(?i)__macosx|(^|/)(\.|read.?me|licen[cs]e|liesmich|lisez|leeme)")
MAX_ZIP_MEMBERS = 100  # each is extracted and opened
MAX_SUGGESTED_SHEETS = 40  # keeps the message readable


class EncodingError(DataError):
    """A file is neither UTF-8 nor in a known binary format.

    Args:
        message: Names the file.
        path: The decompressed file, on which other encodings can be tried.
    """

    def __init__(self, message: str, path: Path) -> None:
        super().__init__(message, ParseCode.WRONG_ENCODING)
        self.path = path


def open_table(path: Path, source: TableSource) -> TextTable:
    """Return the file's table that has the most of `source.expected_columns`."""
    tables = open_tables(path, source)
    match_counts = {
        name: sum(map(table.has_column, source.expected_columns)) for name, table in tables.items()
    }
    max_match_count = max(match_counts.values())
    names = [name for name in tables if match_counts[name] == max_match_count]
    if len(names) > 1 and (max_match_count or not source.expected_columns):
        names = names[:MAX_SUGGESTED_SHEETS]
        raise AmbiguousInputError(
            f"{source.display_name} has more than one table that fits.",
            [SuggestedSetting("sheet", name, "to count it") for name in names],
            code=ParseCode.AMBIGUOUS_SHEET,
            values=names,
        )
    return tables[names[0]]


def open_tables(path: Path, source: TableSource, is_extracted: bool = False) -> Tables:
    """Return every table in a file.

    Args:
        path: The format is detected from the first bytes, since a URL's suffix is unreliable.
        source: How to open the file.
        is_extracted: Whether the file came out of an archive. Nested archives are not opened.
    """
    with path.open("rb") as file:
        signature = file.read(SIGNATURE_BYTES)
    if signature.startswith(GZIP_SIGNATURE) and not is_extracted:
        return _open_gzip(path, source)
    if signature.startswith(PARQUET_SIGNATURE):
        return {"": open_parquet(path, source)}
    if signature.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        members = [] if is_extracted else _list_table_members(path)
        return _open_zip(path, members, source) if members else open_workbook(path, source)
    is_binary = signature.count(b"\0") > MAX_NUL_BYTES
    if not source.encoding and (is_binary or signature.startswith(UTF16_BYTE_ORDER_MARKS)):
        raise EncodingError(
            f"{source.display_name} is not UTF-8 text, JSON, Parquet, a workbook, gzip or zip. "
            "If it is Excel's Unicode text, set `encoding: utf-16`.",
            path,
        )
    if re.match(JSON_RECORDS_PREFIX, signature):
        return {"": open_json(path, source)}
    if re.match(OTHER_JSON_PREFIX, signature):
        message = f"{source.display_name} is like JSON, but is not just a list of records."
        raise DataError(message, ParseCode.UNSUPPORTED_FORMAT)
    return {"": _open_delimited(path, source)}


def _open_delimited(path: Path, source: TableSource) -> TextTable:
    file = DelimitedFile(path, source.display_name, source.encoding, source.quoted)
    try:
        return TextTable.from_file(file.detect_header(source.expected_columns))
    except UnicodeError:
        message = f"encoding: {source.display_name} is not {source.encoding} text."
        raise DataError(message, ParseCode.WRONG_ENCODING) from None


def _extract_stream(stream: IO[bytes] | gzip.GzipFile, source: TableSource) -> Path:
    path = source.create_temporary_path()
    description = f"bytes in {source.display_name}"
    with path.open("wb") as target:
        while chunk := stream.read(CHUNK_BYTES):
            target.write(chunk)
            validate_limit(MAX_BYTES, target.tell(), description, "Split the file.")
    return path


def _open_gzip(path: Path, source: TableSource) -> Tables:
    try:
        with gzip.open(path) as stream:
            return open_tables(_extract_stream(stream, source), source, is_extracted=True)
    except EOFError, gzip.BadGzipFile, zlib.error:
        message = f"{source.display_name} is a damaged or cut-off gzip file."
        raise DataError(message, ParseCode.DAMAGED_FILE) from None


def _list_table_members(path: Path) -> list[str]:
    """Return the names of a zip's tables, or none if the zip is a workbook."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if not {"[Content_Types].xml", "mimetype"} & set(names):
            return [
                name
                for name in names
                if TABLE_MEMBER.match(name) and not IGNORED_MEMBER.search(name)
            ]
    return []


def _open_zip(path: Path, members: list[str], source: TableSource) -> Tables:
    if len(members) > 1:
        members = source.select_sheets(members)
    validate_limit(MAX_ZIP_MEMBERS, len(members), f"tables in {source.display_name}", "Unpack it.")
    tables: Tables = {}
    errors = []
    try:
        with zipfile.ZipFile(path) as archive:
            for member in members:
                with archive.open(member) as stream:
                    member_path = _extract_stream(stream, source)
                try:
                    member_tables = open_tables(member_path, source, is_extracted=True)
                    tables |= {name or member: table for name, table in member_tables.items()}
                except Problem as error:
                    errors.append(error)
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        message = f"{source.display_name} is a damaged or encrypted zip file."
        raise DataError(message, ParseCode.DAMAGED_FILE) from None
    if not tables:
        raise errors[0]
    return tables
