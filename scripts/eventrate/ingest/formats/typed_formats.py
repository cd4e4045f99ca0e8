"""Open Parquet and JSON, the formats that record each column's name and type."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from eventrate.errors import MAX_WORKBOOK_BYTES, DataError, validate_limit
from eventrate.files import CHUNK_BYTES
from eventrate.ingest.formats.delimited import NumberedRows
from eventrate.ingest.formats.table_source import TableSource
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.sql import connect, quote_literal, quote_path

JSON_LINES_PREFIX = r"\s*\{.*\}\s*\n\s*\{"
JSON_NUMBER_TYPES = ("UBIGINT", "BIGINT", "DOUBLE")

type KeyPath = tuple[str, ...]


def _read_relation(relation: str, temporary_directory: Path) -> NumberedRows:
    with connect(temporary_directory) as db:
        cursor = db.execute(f"SET preserve_insertion_order = true; FROM {relation}")
        for row_number, row in enumerate(iter(cursor.fetchone, None), 1):
            yield row_number, [(field or "").strip() for field in row]


def _parse_pandas_timezones(metadata_rows: list[Any]) -> dict[str, str | None]:
    """Parquet stores instants in UTC. Only pandas records each column's original time zone."""
    timezones = {}
    with suppress(ValueError, LookupError, TypeError):
        for column in json.loads(metadata_rows[0][0])["columns"]:
            timezones[column["name"]] = (column["metadata"] or {}).get("timezone")
    return timezones


def open_parquet(path: Path, source: TableSource) -> TextTable:
    """Open a Parquet file, with every column cast to text."""
    scan_sql = f"read_parquet({quote_path(path)}, hive_partitioning = false)"
    try:
        with connect(source.temporary_directory) as db:
            scan = db.sql(f"FROM {scan_sql}")
            header = scan.columns
            types = list(map(str, scan.types))
            metadata_rows = db.execute(
                f"SELECT value FROM parquet_kv_metadata({quote_path(path)}) WHERE key = 'pandas'"
            ).fetchall()
    except duckdb.Error:
        message = f"{source.display_name} is a damaged or cut-off Parquet file."
        raise DataError(message, ParseCode.DAMAGED_FILE) from None
    timezones = _parse_pandas_timezones(metadata_rows)
    aliases = ", ".join(f"c{i}" for i in range(len(header)))
    relation = f"(SELECT columns(*)::VARCHAR FROM {scan_sql} AS t({aliases}))"
    return TextTable(
        source.display_name,
        header,
        relation,
        partial(_read_relation, relation, source.temporary_directory),
        numeric_indices=frozenset(
            i for i, sql_type in enumerate(types) if re.search("INT|FLOAT|DOUBLE|DEC", sql_type)
        ),
        timezones={
            i: timezones.get(header[i])
            for i, sql_type in enumerate(types)
            if "TIME ZONE" in sql_type
        },
    )


def _iterate_leaves(value: Any, keys: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _iterate_leaves(child, (*keys, key))
    else:
        yield keys, value


def _format_json_pointer(keys: KeyPath) -> str:
    """See RFC 6901."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def open_json(path: Path, source: TableSource) -> TextTable:
    """Open an array of records, JSON lines, or an object that contains one array of records."""
    with path.open("rb") as file:
        prefix = file.read(CHUNK_BYTES)
    is_streamable = re.match(rb"\s*\[|" + JSON_LINES_PREFIX.encode(), prefix)
    try:
        if source.encoding or not is_streamable:
            path = _convert_to_json_lines(path, source)
        records = f"read_json_objects({quote_path(path)}, format = 'auto', hive_partitioning = 0)"
        with connect(source.temporary_directory) as db:
            ((schema,),) = db.sql(f"SELECT json_group_structure(json) FROM {records}").fetchall()
    except duckdb.Error, ValueError, RecursionError:
        message = f"{source.display_name} is damaged or cut-off JSON."
        raise DataError(message, ParseCode.DAMAGED_FILE) from None
    types = dict(_iterate_leaves(json.loads(schema)))
    columns = ", ".join(
        f"json ->> {quote_literal(_format_json_pointer(keys))} AS c{i}"
        for i, keys in enumerate(types)
    )
    relation = f"(SELECT {columns} FROM {records})"
    return TextTable(
        source.display_name,
        [".".join(keys) for keys in types],
        relation,
        partial(_read_relation, relation, source.temporary_directory),
        numeric_indices=frozenset(
            i for i, sql_type in enumerate(types.values()) if sql_type in JSON_NUMBER_TYPES
        ),
    )


def _find_records(document: Any, display_name: str) -> list[Any]:
    arrays = [
        value
        for _, value in _iterate_leaves(document)
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    arrays.sort(key=len, reverse=True)
    # An API may describe its fields in a second array, with one entry for each field.
    if not arrays or (len(arrays) > 1 and len(arrays[1]) > len(arrays[0][0]) + 1):
        message = f"{display_name} is JSON, but not one list of records."
        raise DataError(message, ParseCode.UNSUPPORTED_FORMAT)
    return arrays[0]


def _convert_to_json_lines(path: Path, source: TableSource) -> Path:
    """Write the records as UTF-8 JSON lines. The document is loaded into memory."""
    description = f"bytes of JSON in {source.display_name}"
    validate_limit(MAX_WORKBOOK_BYTES, path.stat().st_size, description, "Save it as JSON lines.")
    text = path.read_text(encoding=source.encoding or "utf-8-sig")
    if not re.match(JSON_LINES_PREFIX, text):
        records = _find_records(json.loads(text), source.display_name)
        text = "".join(json.dumps(record) + "\n" for record in records)
    output_path = source.create_temporary_path()
    output_path.write_text(text, encoding="utf-8")
    return output_path
