"""Parse a table's counts and exposures into the lookup tables `count_values` and `exposure_values`.

Each has a row for every distinct text. An invalid value is stored as missing, with its reason.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Literal

from eventrate.config import ParseSettings
from eventrate.errors import MAX_COUNT, DataError
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.column_roles import ColumnRoles
from eventrate.ingest.parsing.numbers import parse_numbers
from eventrate.ingest.parsing.row_selection import RowSelection
from eventrate.ingest.sql import quote_literal

type Quantity = Literal["count", "exposure"]

LOOKUP_SCHEMA = (
    "text VARCHAR, number DOUBLE, is_missing BOOL, is_provisional BOOL, exclusion_reason VARCHAR"
)
IS_NOT_NUMERIC_SQL = "number IS NULL AND NOT is_missing"


@dataclass(frozen=True)
class ValueCheck:
    reason: ExclusionReason
    condition: str  # SQL that an invalid row of the lookup table meets
    description: str  # follows the value in an error message


COUNT_CHECKS = (
    ValueCheck(ExclusionReason.COUNT_NOT_NUMERIC, IS_NOT_NUMERIC_SQL, "is not a number"),
    ValueCheck(ExclusionReason.COUNT_NOT_INTEGER, "number % 1 != 0", "is not a whole number"),
    ValueCheck(
        ExclusionReason.COUNT_TOO_LARGE,
        f"abs(number) > {MAX_COUNT}",
        f"is past the limit of {MAX_COUNT:,}",
    ),
)
# In a dated table, a negative count may correct an earlier one. Aggregation handles those.
UNDATED_COUNT_CHECKS = (
    *COUNT_CHECKS,
    ValueCheck(ExclusionReason.COUNT_NEGATIVE, "number < 0", "is negative"),
)
EXPOSURE_CHECKS = (
    ValueCheck(ExclusionReason.EXPOSURE_NOT_NUMERIC, IS_NOT_NUMERIC_SQL, "is not a number"),
    ValueCheck(ExclusionReason.EXPOSURE_NEGATIVE, "number < 0", "is negative"),
)


def _build_lookup_sql(quantity: Quantity, condition: str) -> str:
    """Return a condition on `raw` from a condition on the lookup table."""
    texts = f"SELECT text FROM {quantity}_values WHERE {condition}"
    return f"coalesce({quantity}_text, '') IN ({texts})"


def _fill_lookup_table(
    selection: RowSelection, quantity: Quantity, name: str, settings: ParseSettings
) -> None:
    table = selection.table
    is_count = quantity == "count"
    is_typed = table.get_column_index(name) in table.numeric_indices
    delimiter = table.file.delimiter if table.file else None
    location = f"{table.display_name}, column {name!r},"
    rows = selection.fetch_all(
        f"""SELECT coalesce({quantity}_text, ''), bool_or(matches_filter) FROM {selection.sql}
        GROUP BY 1 ORDER BY 1"""
    )
    for matches_filter in (True, False):
        texts = [text for text, is_match in rows if is_match == matches_filter]
        if not texts:
            continue
        # The decimal mark is inferred only from the rows that match the filter.
        default_decimal = None if matches_filter else "point"
        decimal = "point" if is_typed else settings.decimal or default_decimal
        values = parse_numbers(texts, is_count, delimiter, decimal, location)
        if is_count:
            is_zero = values.text.str.strip().isin(settings.zero_marks)
            values = values.assign(
                number=values.number.mask(is_zero, 0), is_missing=values.is_missing & ~is_zero
            )
        selection.db.from_df(values.assign(exclusion_reason=None)).insert_into(f"{quantity}_values")


def _validate_has_numbers(
    selection: RowSelection, quantity: Quantity, name: str, is_filtered: bool
) -> None:
    has_value = _build_lookup_sql(quantity, "NOT is_missing")
    if selection.count_rows("matches_filter") and not selection.count_rows(
        f"matches_filter AND {has_value}"
    ):
        scope = " in the filtered rows" if is_filtered else ""
        message = f"{selection.table.display_name}, column {name!r}, holds no numbers{scope}."
        raise DataError(message, ParseCode.NO_NUMBERS)


def _apply_checks(
    selection: RowSelection, quantity: Quantity, name: str, checks: tuple[ValueCheck, ...]
) -> None:
    aggregates = ", ".join(f"bool_or({check.condition})" for check in checks)
    (has_failed,) = selection.fetch_all(f"SELECT {aggregates} FROM {quantity}_values")
    for check in compress(checks, has_failed):
        selection.validate_rows(
            check.reason,
            f"matches_filter AND {_build_lookup_sql(quantity, check.condition)}",
            {f"{quantity}_text": name},
            check.description,
        )
        selection.db.execute(
            f"""UPDATE {quantity}_values
            SET number = NULL, is_missing = true, exclusion_reason = {quote_literal(check.reason)}
            WHERE {check.condition}"""
        )


def parse_number_columns(
    selection: RowSelection, roles: ColumnRoles, settings: ParseSettings
) -> None:
    """Create both lookup tables, and exclude or report events that have no exposure."""

    def parse_column(quantity: Quantity, name: str | None, checks: tuple[ValueCheck, ...]) -> None:
        selection.db.execute(f"CREATE TABLE {quantity}_values ({LOOKUP_SCHEMA})")
        if name:
            _fill_lookup_table(selection, quantity, name, settings)
            _validate_has_numbers(selection, quantity, name, is_filtered=bool(roles.filter))
            _apply_checks(selection, quantity, name, checks)

    parse_column("count", roles.count, COUNT_CHECKS if roles.date else UNDATED_COUNT_CHECKS)
    parse_column("exposure", roles.exposure, EXPOSURE_CHECKS)
    if roles.count and roles.exposure:
        has_events = _build_lookup_sql("count", "number > 0")
        has_exposure = _build_lookup_sql("exposure", "number > 0")
        selection.exclude_invalid_rows(
            ExclusionReason.NO_EXPOSURE,
            f"matches_filter AND {has_events} AND NOT {has_exposure}",
            {"count_text": roles.count, "exposure_text": roles.exposure},
            f"counts events that have no exposure in {roles.exposure!r}",
        )


def list_missing_count_symbols(selection: RowSelection) -> list[str]:
    """Return the blanks and single characters, such as "-", that stand in place of a count."""
    rows = selection.fetch_all(
        "SELECT trim(text) FROM count_values WHERE is_missing AND length(trim(text)) < 2"
    )
    return sorted({symbol for (symbol,) in rows})
