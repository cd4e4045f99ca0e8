"""The parsed rows of all files of one source, as one DuckDB relation under one date format."""

import operator
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, reduce
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from eventrate.calendar import Calendar, DayArray, infer_frequency, to_date
from eventrate.errors import MAX_GROUPS, ConfigError, DataError, format_values, validate_limit
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import ValidationIssue
from eventrate.ingest.parsing.column_roles import TableKind
from eventrate.ingest.parsing.parquet_output import UNKNOWN_LABEL
from eventrate.ingest.parsing.parser import ParsedTable
from eventrate.ingest.parsing.personal_data import PersonalColumns
from eventrate.ingest.sql import quote_path
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.word_lists import normalize_name
from eventrate.period_labels import Frequency

type ParsedFiles = Sequence[tuple[ParsedTable, Path]]

# Smaller Parquet files are loaded into a table, since opening them would dominate each query.
MAX_MATERIALIZED_BYTES = 100_000
MAX_DISPLAYED_FILES = 3  # keeps messages short
# `row_position` is made unique across files by packing the layout and file indices above it.
FILES_PER_LAYOUT = 10_000
ROWS_PER_FILE = 10_000_000_000
# Dates written as months stand for quarters or years if there are this many,
MIN_DATES_FOR_LONGER_PERIOD = 4
MIN_CONSECUTIVE_SHARE = 0.8  # and this share of them are in consecutive longer periods.


def list_date_formats(files: ParsedFiles) -> list[str]:
    """Return the formats that the ambiguous files may have, or [""] if none is ambiguous.

    Args:
        files: The formats of its unambiguous files are preferred.
    """
    formats_by_file = [parsed_table.date_formats for parsed_table, _ in files]
    known_formats = {formats[0] for formats in formats_by_file if len(formats) == 1}
    candidates = dict.fromkeys(
        date_format for formats in formats_by_file if len(formats) > 1 for date_format in formats
    )
    preferred = [date_format for date_format in candidates if date_format in known_formats]
    return preferred or list(candidates) or [""]


class ParsedRows:
    """The rows that remain to be counted, and the number excluded for each reason.

    Args:
        db: The connection on which queries run.
        files: Each file's parse result, and the Parquet file of its rows.
        date_format: The format to use for the files whose dates are ambiguous.

    Attributes:
        sql: A subquery for the remaining rows. Each exclusion or update wraps it.
        categories: For the SQL columns category0, category1 and so on, the name in the source and
            whether the values are numeric.
        excluded_rows: The number of rows excluded so far, by reason.
        notices: The issues that do not stop the run.
        has_merged_ids: Whether rows that share an id were merged into one event.
    """

    def __init__(self, db: duckdb.DuckDBPyConnection, files: ParsedFiles, date_format: str) -> None:
        self.db = db
        self.files = files
        self.date_format = date_format
        self.notices: list[ValidationIssue] = []
        self.has_merged_ids = False
        tables = [parsed_table for parsed_table, _ in files]
        self.parsed_tables = tables
        self.kind = tables[0].kind
        self.is_log = self.kind is TableKind.EVENT_LOG
        self.is_dated = any(table.date_formats for table in tables)
        self.display_name = ", ".join(table.display_name for table in tables[:MAX_DISPLAYED_FILES])
        self.personal: PersonalColumns = reduce(operator.or_, (table.personal for table in tables))
        self.excluded_rows: Counter[str] = Counter()
        for table in tables:
            self.excluded_rows.update(table.excluded_rows)
        categories = {
            normalize_name(name): (name, is_numeric)
            for table in tables
            for name, is_numeric in table.category_items
        }
        self.categories = dict(categories.values())
        self.sql = self._build_union_sql()
        if sum(path.stat().st_size for _, path in files) < MAX_MATERIALIZED_BYTES:
            self.sql = f"(FROM {self._create_table(self.sql)})"

    def _build_layout_sql(self, parsed_table: ParsedTable) -> str:
        """Return the select list for the columns whose names in Parquet differ between files."""
        date_format = self.get_date_format(parsed_table)
        day = f"day_{date_format}" if date_format else "0"
        reported = f"reported_{date_format}" if date_format else "NULL"
        file_columns = {
            normalize_name(name): f"category{index}"
            for index, (name, _) in enumerate(parsed_table.category_items)
        }
        categories = [
            f"{file_columns.get(normalize_name(name), 'NULL')}::VARCHAR AS category{index}"
            for index, name in enumerate(self.categories)
        ]
        return ", ".join([f"{day}::BIGINT AS day", f"{reported}::INT AS reported", *categories])

    def _build_union_sql(self) -> str:
        paths_by_layout = defaultdict(list)
        for parsed_table, path in self.files:
            paths_by_layout[self._build_layout_sql(parsed_table)].append(quote_path(path))
        selects = (
            f"""SELECT {layout}, coalesce(stratum, '{UNKNOWN_LABEL}') AS stratum,
            ({index} * {FILES_PER_LAYOUT} + file_index::BIGINT) * {ROWS_PER_FILE}
                + row_position AS row_position,
            matches_filter, row_count, count, exposure, exposure AS overall_exposure,
            id_hash, minute, exclusion_reason, provisional_mark,
            coalesce(group_name, '{UNKNOWN_LABEL}') AS group_name
            FROM read_parquet([{", ".join(paths)}], hive_partitioning = false)"""
            for index, (layout, paths) in enumerate(paths_by_layout.items())
        )
        return f"({' UNION ALL '.join(selects)})"

    def _create_table(self, query: str) -> str:
        name = f"stored_{uuid.uuid4().hex}"
        self.db.execute(f"CREATE TABLE {name} AS {query}")
        return name

    @property
    def event_count_sql(self) -> str:
        """The SQL expression for the number of events in one row of `sql`."""
        return "row_count" if self.is_log else "row_count * count"

    @cached_property
    def days(self) -> DayArray:
        """The sorted, distinct dates. Cached, so that later exclusions do not change them."""
        return self.query("DISTINCT day", "ORDER BY 1").day.to_numpy(np.int64)

    def get_date_format(self, parsed_table: ParsedTable) -> str:
        """Return the date format that applies to one file, or "" if it has no dates.

        Args:
            parsed_table: One of `parsed_tables`.
        """
        if self.date_format in parsed_table.date_formats:
            return self.date_format
        return parsed_table.date_formats[0] if parsed_table.date_formats else ""

    def query(self, select: str, clauses: str = "") -> pd.DataFrame:
        """Run a query on the remaining rows.

        Args:
            select: The select list.
            clauses: The SQL that follows the FROM clause.
        """
        return self.db.execute(f"SELECT {select} FROM {self.sql} {clauses}").df()

    def count_rows(self, condition: str = "true") -> int:
        """Return the number of remaining source rows that match.

        Args:
            condition: An SQL predicate.
        """
        query = f"SELECT coalesce(sum(row_count), 0) FROM {self.sql} WHERE {condition}"
        return int(self.db.execute(query).fetchall()[0][0])

    def exclude_rows(self, reason: ExclusionReason, condition: str) -> int:
        """Exclude the rows that match, and return their number.

        Args:
            reason: The outcome to record for them.
            condition: An SQL predicate. Rows for which it is NULL remain.
        """
        row_count = self.count_rows(condition)
        if row_count:
            self.excluded_rows[reason] += row_count
            self.sql = f"(FROM {self.sql} WHERE NOT coalesce({condition}, false))"
        return row_count

    def exclude_positions(self, reason: ExclusionReason, positions: pd.Series) -> None:
        """Exclude rows by their `row_position`.

        Args:
            reason: The outcome to record for them.
            positions: Values of the column `row_position`.
        """
        if len(positions):
            table_name = self.store_frame(positions.to_frame())
            self.exclude_rows(reason, f"row_position IN (FROM {table_name})")

    def store_frame(self, frame: pd.DataFrame) -> str:
        """Create a table in `db`, and return its name.

        Args:
            frame: The table's content.
        """
        self.db.register("input_frame", frame)
        return self._create_table("FROM input_frame")

    def update_rows(self, updates: pd.DataFrame) -> None:
        """Update columns of the remaining rows.

        Args:
            updates: The column `row_position`, and the new values. NaN keeps the old value.
        """
        replacements = ", ".join(
            f"coalesce(new.{name}, old.{name}) AS {name}"
            for name in updates
            if name != "row_position"
        )
        join = f"{self.sql} old LEFT JOIN {self.store_frame(updates)} new USING (row_position)"
        self.sql = f"(SELECT old.* REPLACE ({replacements}) FROM {join})"

    def infer_calendar(self, calendar: Calendar) -> Calendar | None:
        """Return the period that one row covers, or None if rows are undated.

        Args:
            calendar: The periods of the analysis, which give the start of years and weeks.

        Raises:
            DataError: No file has a data row, or the files have different frequencies.
        """
        tables = [
            table
            for table in self.parsed_tables
            if table.row_count > sum(table.excluded_rows.values())
        ]
        if not tables:
            message = f"{self.display_name} has no rows to count below its header."
            raise DataError(message, ValidationCode.NO_DATA_ROWS)
        names_by_kind = {
            (table.kind, table.frequency, bool(table.date_formats)): table.display_name
            for table in tables
        }
        if len(names_by_kind) > 1:
            names = format_values(list(names_by_kind.values()))
            message = f"{names} are not dated by the same kind of period."
            raise DataError(message, ValidationCode.MIXED_FREQUENCIES)
        if not self.is_dated:
            return None
        frequency = tables[0].frequency
        if not self.is_log:
            frequency = self._infer_table_frequency(frequency, calendar)
        # Years are those of `calendar` only if they are dated by its first or last month.
        if frequency == "year" and (calendar.year_start - to_date(self.days[0]).month) % 12 > 1:
            return Calendar("year")
        return calendar.with_frequency(frequency)

    def _infer_table_frequency(self, date_precision: Frequency, calendar: Calendar) -> Frequency:
        if date_precision == "day":
            return infer_frequency(self.days)
        if date_precision == "month" and len(self.days) >= MIN_DATES_FOR_LONGER_PERIOD:
            # Such as March 2012, March 2013 and so on, or March, June, September and December.
            frequency = infer_frequency(self.days)
            steps = np.diff(calendar.with_frequency(frequency).get_period_index(self.days))
            if np.mean(steps == 1) >= MIN_CONSECUTIVE_SHARE:
                return frequency
        return date_precision

    def validate_filters(self) -> None:
        """Add a notice for each filter value that no row has.

        Raises:
            ConfigError: Such a value resembles one that rows have, or no row matches the filter.
        """
        columns = dict.fromkeys(name for table in self.parsed_tables for name in table.filters)
        for column in columns:
            self._validate_filter_column(column)
        if self.count_rows("matches_filter"):
            return
        examples = "".join(
            f" {column!r} holds {self.personal.quote(column, *match.frequent_values)}."
            for column, match in self.parsed_tables[0].filters.items()
            if match.frequent_values
        )
        message = f"filter: no row of {self.display_name} matches.{examples}"
        raise ConfigError(message, ValidationCode.FILTER_MATCHES_NO_ROWS)

    def _validate_filter_column(self, column: str) -> None:
        matches = [table.filters[column] for table in self.parsed_tables if column in table.filters]
        for value in matches[0].unmatched:
            if any(value in match.matched for match in matches):
                continue
            quoted_value = self.personal.quote(column, value)
            statement = f"No row of {self.display_name} has {quoted_value} in {column!r}"
            similar_value = next(filter(None, (match.unmatched[value] for match in matches)), None)
            if similar_value:
                hint = "Check its spelling: a similar value exists."
                if self.personal.can_quote(column, [similar_value]):
                    hint = f"Did you mean {self.personal.quote(column, similar_value)}?"
                message = f"filter: {statement}. {hint}"
                raise ConfigError(message, ValidationCode.FILTER_VALUE_MISSPELLED)
            notice = ValidationIssue(
                ValidationCode.FILTER_VALUE_ABSENT,
                f"{statement}, though the filter names it.",
                column=column,
                values=[value] if self.personal.can_quote(column, [value]) else [],
            )
            self.notices.append(notice)

    def get_display_names(self, column: str, description: str) -> dict[str, str]:
        """Return the most common spelling of each label, by the label in lower case.

        Args:
            column: An SQL column of labels, such as group_name.
            description: What the labels are, in the plural, for the error past MAX_GROUPS.
        """
        result = self.query(f"count(DISTINCT lower({column})) AS label_count")
        subject = f"{description} in {self.display_name}"
        validate_limit(MAX_GROUPS, int(result.label_count[0]), subject, "Check that column.")
        spellings = self.query(
            f"lower({column}) AS key, {column} AS text",
            "GROUP BY ALL ORDER BY sum(row_count), text DESC",
        )
        return dict(zip(spellings.key, spellings.text, strict=True))
