"""Detect an exposure that is repeated on several rows, and count it once."""

import numpy as np
import pandas as pd

from eventrate.config import AggregationSettings
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting, ValidationIssue
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.column_roles import TableKind
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.validation.series_table import SeriesTable
from eventrate.ingest.word_lists import AMOUNT, PEOPLE, POPULATION, normalize_name

# An exposure is repeated across a column if it is constant in this share of the column's slices.
MIN_CONSTANT_SLICE_SHARE = 0.9
MAX_ROUND_NUMBER_DIGITS = 2  # significant digits of an exposure that is fixed by design, as 2500


def get_exposure_column(rows: ParsedRows, settings: AggregationSettings) -> str:
    """Return the name of the column that holds the exposure, or "" if there is none.

    Args:
        rows: An exposure table, or a count table.
        settings: Names the column for each kind of table.
    """
    if rows.kind is TableKind.EXPOSURE_TABLE:
        return settings.exposure.columns.value
    return settings.columns.exposure or ""


def is_population_name(name: str) -> bool:
    """Return whether a column's name describes a population, and not an amount.

    Args:
        name: The column's name.
    """
    return (POPULATION.occurs_in(name) or PEOPLE.matches_all(name)) and not AMOUNT.occurs_in(name)


def deduplicate_exposure(
    rows: ParsedRows, table: SeriesTable, settings: AggregationSettings
) -> None:
    """Divide a repeated exposure among its rows, such as those of each cause of death.

    Args:
        rows: Updated in place with each row's share.
        table: The same rows, by series.
        settings: `exposure.same_across` names the columns across which the exposure repeats.

    Raises:
        AmbiguousInputError: The exposure repeats, and `exposure.same_across` is not set.
    """
    same_across = settings.exposure.same_across
    if same_across is None:
        _validate_not_repeated(rows, table, get_exposure_column(rows, settings))
        return
    normalized_names = set(map(normalize_name, same_across))
    columns = [name for name in table.labels.columns if normalize_name(name) in normalized_names]
    if not columns:
        return
    exposure = table.rows.exposure
    slice_ids = table.get_slice_ids(*columns)
    # A row with no count is excluded later, so it takes no share.
    is_counted = table.rows["count"].notna() | (rows.kind is TableKind.EXPOSURE_TABLE)

    def divide_exposure(*keys: pd.Series) -> pd.Series:
        row_counts = is_counted.groupby([slice_ids, exposure, *keys]).transform("sum")
        return exposure / row_counts.clip(lower=1)

    shares = {
        "row_position": table.rows.row_position,
        "exposure": divide_exposure(table.rows.group),
        "overall_exposure": divide_exposure(),
    }
    rows.update_rows(pd.DataFrame(shares))


def _is_repeated_across(table: SeriesTable, column: str) -> bool:
    slices = table.rows.exposure.groupby(table.get_slice_ids(column)).agg(["count", "min", "max"])
    slices = slices[slices["count"] > 1]
    if slices.empty:
        return False
    return bool(np.mean(slices["min"] == slices["max"]) >= MIN_CONSTANT_SLICE_SHARE)


def _validate_not_repeated(rows: ParsedRows, table: SeriesTable, exposure_column: str) -> None:
    columns = [column for column in table.key_columns if _is_repeated_across(table, column)]
    if not columns:
        return
    message = (
        f"In {rows.display_name}, rows that differ in {columns[0]!r} "
        f"have the same {exposure_column!r}."
    )
    max_exposure = table.rows.exposure.max()
    is_constant = table.rows.exposure.min() == max_exposure
    is_round = float(f"{max_exposure:.{MAX_ROUND_NUMBER_DIGITS}g}") == max_exposure
    # A constant that is round or an amount was fixed by design, as with equal sample sizes.
    if is_constant and (is_round or AMOUNT.occurs_in(exposure_column)):
        if is_population_name(exposure_column):
            advice = "They are added up. If they are one and the same, set `exposure.same_across`."
            rows.notices.append(
                ValidationIssue(
                    ValidationCode.CONSTANT_EXPOSURE_SUMMED,
                    f"{message} {advice}",
                    column=exposure_column,
                )
            )
        return
    raise AmbiguousInputError(
        message,
        [
            SuggestedSetting("exposure.same_across", columns, "it is one exposure, repeated"),
            SuggestedSetting("exposure.same_across", [], "each row has its own"),
        ],
        code=ValidationCode.REPEATED_EXPOSURE,
        column=exposure_column,
    )
