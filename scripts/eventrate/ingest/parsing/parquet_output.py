"""Write a file's remaining rows as Parquet, by joining their texts to the parsed values.

The columns are:
    row_position: The row's position in the table, or NULL if identical rows were merged.
    category0, category1, ...: The values of `ParsedTable.categories`.
    day_<format>, reported_<format>: Day numbers under each of `ParsedTable.date_formats`.
    matches_filter: Whether the row matches the filter.
    row_count: The number of the file's rows that this row stands for.
    count, exposure: NULL if missing or invalid.
    exclusion_reason: The ExclusionReason for an invalid count or exposure.
    provisional_mark: UNMARKED, FOOTNOTED or REMARKED, from date_column.py.
    group_name, stratum: Normalized labels.
    id_hash: A hash of the event's id.
    minute: Minutes from the day's midnight, which order the rows of one event.
"""

from collections.abc import Mapping
from pathlib import Path

import duckdb
import pandas as pd

from eventrate.calendar import to_day_number
from eventrate.ingest.parsing.column_roles import ColumnRoles
from eventrate.ingest.parsing.date_column import FOOTNOTED, UNMARKED
from eventrate.ingest.parsing.dates import DaysByFormat
from eventrate.ingest.parsing.row_selection import RowSelection
from eventrate.ingest.parsing.timestamps import MINUTES_PER_DAY, SECONDS_PER_DAY
from eventrate.ingest.sql import NULL_TEXT, quote_literal
from eventrate.ingest.word_lists import PROVISIONAL_PATTERN, SUPPRESSED_PATTERN

UNKNOWN_LABEL = "unknown"  # stands for a blank group or stratum
PROVISIONAL_LABEL_PATTERN = rf"{PROVISIONAL_PATTERN}|^ *[(\[]?p[)\]]? *$"


def create_day_table(
    db: duckdb.DuckDBPyConnection,
    table_name: str,
    days_by_format: DaysByFormat,
    marks: Mapping[str, int],
) -> None:
    """Create a lookup table of each date's `text`, `provisional_mark` and day under each format."""
    texts = list(next(iter(days_by_format.values()), {}))
    frame = pd.DataFrame(
        {"provisional_mark": [marks.get(text, UNMARKED) for text in texts]}, dtype="int8"
    )
    for date_format, days in days_by_format.items():
        frame[date_format] = pd.Series([to_day_number(days[text]) for text in texts], dtype="int32")
    db.register("day_frame", frame.assign(text=pd.Series(texts, dtype=object)))
    db.execute(
        f"CREATE TABLE {table_name} AS SELECT * REPLACE (text::VARCHAR AS text) FROM day_frame"
    )


def _build_group_name_sql(column_count: int) -> str:
    columns = [f"normalize_text(group{i})" for i in range(column_count)]
    if column_count < 2:
        return columns[0] if columns else NULL_TEXT
    labels = ", ".join(f"coalesce({column}, '{UNKNOWN_LABEL}')" for column in columns)
    return f"""CASE WHEN coalesce({", ".join(columns)}) IS NOT NULL
        THEN concat_ws(', ', {labels}) END"""


def _list_day_columns(date_format: str, timezone: str | None, has_report_dates: bool) -> list[str]:
    day = f'days."{date_format}"'
    report_day = f'report_days."{date_format}"' if has_report_dates else "NULL"
    if timezone:
        instant = f"to_timestamp({SECONDS_PER_DAY}.0 * {day} + 60 * utc_minute)"
        local_date = f"timezone({quote_literal(timezone)}, {instant})::DATE"
        day = f"coalesce({local_date} - DATE '1970-01-01', {day})"
    return [f"{day}::INT AS day_{date_format}", f"{report_day}::INT AS reported_{date_format}"]


def _build_label_match_sql(pattern: str, is_numeric_category: list[bool]) -> str:
    """Return SQL for whether any text category matches `pattern`."""
    conditions = [
        f"regexp_matches(category{i}, {quote_literal(pattern)})"
        for i, is_numeric in enumerate(is_numeric_category)
        if not is_numeric
    ]
    return f"({' OR '.join([*conditions, 'false'])})"


def _join_id_hashes(db: duckdb.DuckDBPyConnection, columns: str, from_clause: str) -> str:
    """Return a query with a row for each id. Each distinct row is still parsed only once."""
    keys = db.sql("SELECT * EXCLUDE (id_hash, minute) FROM hashed_rows").columns
    key_columns = "".join(f", raw.{key} AS raw_{key}" for key in keys)
    db.execute(f"CREATE TABLE parsed_rows AS SELECT {columns}{key_columns} {from_clause}")
    keys_match = " AND ".join(f"hashed_rows.{key} IS NOT DISTINCT FROM raw_{key}" for key in keys)
    return f"""SELECT parsed_rows.* EXCLUDE ({", ".join(f"raw_{key}" for key in keys)})
        REPLACE (
            1::BIGINT AS row_count, hashed_rows.id_hash AS id_hash,
            parsed_rows.minute + hashed_rows.minute AS minute)
        FROM hashed_rows JOIN parsed_rows ON {keys_match}"""


def write_rows(
    selection: RowSelection,
    roles: ColumnRoles,
    date_formats: list[str],
    timezone: str | None,
    is_numeric_category: list[bool],
    output_path: Path,
) -> None:
    """Write the Parquet file.

    Args:
        selection: Its database has `days`, `report_days`, `count_values` and `exposure_values`.
        roles: The file's columns.
        date_formats: The formats that fit the dates. Empty if the file is undated.
        timezone: The IANA zone whose days are counted, or None to keep the dates as written.
        is_numeric_category: For each category column, whether it holds numbers.
        output_path: The file to write.
    """
    columns = ["row_position"]
    columns += [
        f"normalize_text(category{i}) AS category{i}" for i in range(len(is_numeric_category))
    ]
    for date_format in date_formats:
        columns += _list_day_columns(date_format, timezone, bool(roles.reported))
    minute = "0"
    if date_formats and timezone:
        # A time zone may move a row to another day, from whose midnight its minutes must run.
        minute = f'{MINUTES_PER_DAY} * (days."{date_formats[0]}" - day_{date_formats[0]})'
    has_provisional_label = _build_label_match_sql(PROVISIONAL_LABEL_PATTERN, is_numeric_category)
    row_mark = f"if(counts.is_provisional OR {has_provisional_label}, {FOOTNOTED}, {UNMARKED})"
    date_mark = "days.provisional_mark" if date_formats else UNMARKED
    # A zero beside a label such as "suppressed" is a placeholder.
    is_suppressed = _build_label_match_sql(SUPPRESSED_PATTERN, is_numeric_category)
    columns += [
        "matches_filter",
        "row_count::BIGINT AS row_count",
        f"if(counts.number = 0 AND {is_suppressed}, NULL, counts.number) AS count",
        "exposures.number AS exposure",
        "coalesce(counts.exclusion_reason, exposures.exclusion_reason) AS exclusion_reason",
        f"greatest({row_mark}, {date_mark})::TINYINT AS provisional_mark",
        f"{_build_group_name_sql(len(roles.group))} AS group_name",
        "normalize_text(stratum) AS stratum",
        "NULL::UBIGINT AS id_hash",
        f"({minute})::INT AS minute",
    ]

    from_clause = f"FROM {selection.sql} raw"
    if date_formats:
        from_clause += " JOIN days ON date_text = days.text"
    if roles.reported:
        from_clause += " LEFT JOIN report_days ON reported = report_days.text"
    from_clause += """
        LEFT JOIN count_values counts ON coalesce(count_text, '') = counts.text
        LEFT JOIN exposure_values exposures ON coalesce(exposure_text, '') = exposures.text"""
    if roles.id:
        query = _join_id_hashes(selection.db, ", ".join(columns), from_clause)
    else:
        query = f"SELECT {', '.join(columns)} {from_clause}"
    selection.db.execute(f"COPY ({query}) TO {quote_literal(output_path)} (FORMAT parquet)")
