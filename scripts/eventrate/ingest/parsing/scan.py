"""Scan a file once into the view `raw`, whose distinct texts are parsed afterwards.

`raw` has the aliases of `_build_column_sql`, and two more columns: `row_count`, the number of the
file's rows that a row stands for, and `matches_filter`.
"""

from contextlib import suppress
from pathlib import Path

import duckdb

from eventrate.errors import DataError
from eventrate.ingest.formats.delimited import RejectedRow
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.column_roles import ColumnRoles
from eventrate.ingest.parsing.filters import build_filter_sql
from eventrate.ingest.parsing.other_columns import CategoryColumn
from eventrate.ingest.parsing.timestamps import DateSql, build_date_sql
from eventrate.ingest.sql import NULL_INTEGER, NULL_TEXT, quote_literal, quote_path
from eventrate.ingest.word_lists import MISSING_VALUE_PATTERN

IS_ROUNDED_ID_SQL = r"contains(id, '+') AND regexp_matches(id, '^\d([.,]\d+)?[eE]\+\d+$')"
MISSING_ID_PATTERN = MISSING_VALUE_PATTERN + r"|(un|not yet |to be |awaiting )[a-z]+(ed|ment|tion)"
# Ids may be personal, so only their hashes are stored. Most can skip the slow normalize_text.
ID_HASH_SQL = f"""CASE WHEN regexp_full_match(id, '[[:alnum:]_/-]*[0-9]') THEN hash_text(id)
    WHEN NOT regexp_full_match(trim(id), {quote_literal(MISSING_ID_PATTERN)})
    THEN hash_text(normalize_text(id)) END"""


def scan_table(
    db: duckdb.DuckDBPyConnection,
    table: TextTable,
    roles: ColumnRoles,
    date_sql: DateSql,
    categories: dict[str, CategoryColumn] | None,
    temporary_directory: Path,
) -> tuple[TextTable, list[RejectedRow]]:
    """Create `raw`. Return the table that was scanned, and the rows that do not fit its header.

    Args:
        db: Receives the view.
        table: The table to scan. If that fails in place, a normalized copy is scanned.
        roles: The columns to read.
        date_sql: The expressions for the date.
        categories: If None, identical rows are merged. Otherwise each is kept, in order.
        temporary_directory: Receives intermediate files.
    """

    def scan(table: TextTable) -> tuple[TextTable, list[RejectedRow]]:
        _create_raw_view(db, table, roles, date_sql, categories, temporary_directory)
        return table, table.file.list_rejected_rows(db) if table.file else []

    if file := table.file:
        file.validate_quotes(table.get_column_index(roles.date[0]) if roles.date else 0)
        is_in_place = file.skip_line_count > 0
        if is_in_place:
            with suppress(duckdb.InvalidInputException, AmbiguousInputError):
                return scan(table)
            table = TextTable.from_file(file.write_normalized_copy(temporary_directory))
    try:
        return scan(table)
    except duckdb.InvalidInputException, duckdb.IOException:
        # DuckDB's message would quote the row, which may be personal.
        message = f"{table.display_name} is damaged, or a quotation mark is unclosed."
        raise DataError(message, ParseCode.DAMAGED_FILE) from None


def _build_column_sql(
    table: TextTable,
    roles: ColumnRoles,
    date_sql: DateSql,
    categories: dict[str, CategoryColumn] | None,
) -> dict[str, str]:
    """Return the expression for each alias in `raw`."""
    report_date_sql = build_date_sql(table, [roles.reported] if roles.reported else [], "UTC")
    return {
        "date_text": date_sql.date_text,
        "utc_minute": date_sql.utc_minute,
        "row_position": "NULL::BIGINT" if categories is None else "row_number() OVER ()",
        "reported": report_date_sql.date_text,
        "id": NULL_TEXT,
        "stratum": NULL_TEXT,
        "count_text": table.get_column_sql(roles.count) if roles.count else NULL_TEXT,
        "exposure_text": table.get_column_sql(roles.exposure) if roles.exposure else NULL_TEXT,
        **{alias: table.get_column_sql(name) for alias, name in roles.text_columns.items()},
        **{f"category{i}": column.sql for i, column in enumerate((categories or {}).values())},
    }


def _store_id_hashes(db: duckdb.DuckDBPyConnection, query: str, temporary_directory: Path) -> str:
    """Create the view `hashed_rows`, and return a query for its rows without their hashes.

    The column `id` is NULL unless the id is corrupt, so that rows can still be merged.
    """
    path = temporary_directory / "hashed_rows.parquet"
    corrupt_id = f"if(contains(id, '\ufffd') OR {IS_ROUNDED_ID_SQL}, id, NULL)"
    db.execute(
        f"""COPY (SELECT * REPLACE ({corrupt_id} AS id), {ID_HASH_SQL} AS id_hash FROM ({query}))
            TO {quote_literal(path)} (COMPRESSION uncompressed);
        CREATE OR REPLACE VIEW hashed_rows AS
            FROM read_parquet({quote_path(path)}, hive_partitioning = false)"""
    )
    return "SELECT * EXCLUDE (id_hash, minute) FROM hashed_rows"


def _create_raw_view(
    db: duckdb.DuckDBPyConnection,
    table: TextTable,
    roles: ColumnRoles,
    date_sql: DateSql,
    categories: dict[str, CategoryColumn] | None,
    temporary_directory: Path,
) -> None:
    preserves_order = categories is not None
    columns = _build_column_sql(table, roles, date_sql, categories)
    # Constant columns are added after the grouping, which they would slow down.
    null_aliases = sorted(alias for alias, sql in columns.items() if sql.startswith("NULL"))
    null_columns = "".join(f", {columns[alias]} AS {alias}" for alias in null_aliases)
    scanned_columns = ", ".join(
        f"{sql} AS {alias}" for alias, sql in columns.items() if alias not in null_aliases
    )
    conditions = [
        build_filter_sql(f"filter{i}", rule) for i, rule in enumerate(roles.filter.values())
    ]
    db.execute(
        f"""SET preserve_insertion_order = {preserves_order};
        DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans"""
    )
    if roles.id:
        # The time only decides to which group or stratum an event with several rows belongs.
        minute = date_sql.minute if roles.group or roles.stratum else NULL_INTEGER
        query = f"SELECT {scanned_columns}, {minute} AS minute FROM {table.relation}"
        query = _store_id_hashes(db, query, temporary_directory)
    else:
        query = f"SELECT {scanned_columns} FROM {table.relation}"
    if preserves_order:
        query = f"SELECT *, 1 AS row_count FROM ({query})"
    else:
        query = f"SELECT *, count(*) AS row_count FROM ({query}) GROUP BY ALL"
    db.execute(
        f"""CREATE OR REPLACE TABLE scanned_rows AS {query};
        CREATE OR REPLACE VIEW raw AS
            SELECT *{null_columns}, {" AND ".join([*conditions, "true"])} AS matches_filter
            FROM scanned_rows;
        SET preserve_insertion_order = false"""
    )
