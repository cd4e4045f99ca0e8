"""Track which of a file's rows remain, and exclude or report the invalid ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import duckdb

from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.formats.reshape import WIDE_VALUE
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.personal_data import PersonalColumns

SET_ASIDE_SUGGESTION = SuggestedSetting("bad_rows", "set_aside", "to leave such rows out")


@dataclass
class RowSelection:
    """The rows of the view `raw` (see scan.py) that have not been excluded.

    Args:
        db: The connection that has the view.
        table: The scanned table, in which an invalid row's number is looked up.
        is_strict: Whether an invalid row raises an error (`bad_rows: stop`).
        personal: The columns whose values messages must not quote.
        excluded_rows: The number of rows excluded for each reason.
        invalid_row_count: The number of excluded rows that may have held a count.
        conditions: SQL conditions that the remaining rows meet.
    """

    db: duckdb.DuckDBPyConnection
    table: TextTable
    is_strict: bool
    personal: PersonalColumns
    excluded_rows: Counter[ExclusionReason] = field(default_factory=Counter)
    invalid_row_count: int = 0
    conditions: list[str] = field(default_factory=lambda: ["true"])

    @property
    def sql(self) -> str:
        """A subquery for the remaining rows."""
        return f"(FROM raw WHERE {' AND '.join(self.conditions)})"

    def fetch_all(self, query: str) -> list[Any]:
        return self.db.execute(query).fetchall()

    def count_rows(self, condition: str = "true") -> int:
        ((row_count,),) = self.fetch_all(f"SELECT sum(row_count) FROM {self.sql} WHERE {condition}")
        return int(row_count or 0)

    def exclude_rows(self, reason: ExclusionReason, condition: str) -> int:
        """Exclude the rows that meet a SQL condition, and return their number."""
        row_count = self.count_rows(condition)
        if row_count:
            self.excluded_rows[reason] += row_count
            self.conditions.append(f"NOT coalesce({condition}, false)")
        return row_count

    def exclude_dates(self, reason: ExclusionReason, date_texts: Iterable[str]) -> int:
        """Exclude the rows that have one of `date_texts`, and return their number."""
        texts = list(date_texts)
        if not texts:
            return 0
        table_name = f"excluded_dates{len(self.conditions)}"
        self.db.execute(f"CREATE TABLE {table_name} AS SELECT unnest(?::VARCHAR[])", [texts])
        return self.exclude_rows(reason, f"coalesce(date_text, '') IN (FROM {table_name})")

    def build_row_error(
        self,
        find_invalid_value: Callable[[list[str]], str | None],
        description: str,
        suggestions: Sequence[SuggestedSetting] = (),
        *,
        code: StrEnum,
        column: str | None,
    ) -> AmbiguousInputError:
        """Return an error that names the first invalid row.

        Args:
            find_invalid_value: Given a row's fields, returns its invalid value or None.
            description: Follows the value in the message, as in "is not a date".
            suggestions: As in AmbiguousInputError, as are `code` and `column`.
        """
        message = f"{self.table.display_name}: a value {description}."
        for row_number, fields in self.table.iterate_rows():
            value = find_invalid_value(fields)
            if value is not None:
                quoted = self.personal.quote_invalid(value)
                message = f"{self.table.display_name}, row {row_number}: {quoted} {description}."
                break
        return AmbiguousInputError(message, suggestions, code=code, column=column)

    def validate_rows(
        self, reason: ExclusionReason, condition: str, columns: dict[str, str], description: str
    ) -> None:
        """Raise if any row is invalid in strict mode, or if most rows are in either mode.

        Args:
            reason: The error's code.
            condition: SQL that an invalid row meets.
            columns: Maps the aliases in `raw` that identify such a row to the file's column
                names. The first column's value is quoted.
            description: Follows that value in the message, as in "is negative".
        """
        row_count = self.count_rows(condition)
        if not row_count:
            return
        is_majority = row_count > 1 and 2 * row_count > self.count_rows("matches_filter")
        if not (self.is_strict or is_majority):
            return
        rows = self.fetch_all(
            f"SELECT DISTINCT {', '.join(columns)} FROM {self.sql} WHERE {condition}"
        )
        invalid_keys = {tuple((text or "").strip() for text in row) for row in rows}
        indices = [self.table.get_column_index(name) for name in columns.values()]

        def find_invalid_value(fields: list[str]) -> str | None:
            key = tuple(fields[index] for index in indices)
            return key[0] if key in invalid_keys else None

        name = next(iter(columns.values()))
        if name != WIDE_VALUE:
            description = f"in column {name!r} {description}"
        if is_majority:
            description += ". Most of the column is like that"
        suggestions = [] if is_majority else [SET_ASIDE_SUGGESTION]
        raise self.build_row_error(
            find_invalid_value, description, suggestions, code=reason, column=name
        )

    def exclude_invalid_rows(
        self, reason: ExclusionReason, condition: str, columns: dict[str, str], description: str
    ) -> None:
        """Call `validate_rows` with these arguments, and exclude the rows that it tolerates."""
        self.validate_rows(reason, condition, columns, description)
        if not self.is_strict:
            self.invalid_row_count += self.exclude_rows(reason, condition)
