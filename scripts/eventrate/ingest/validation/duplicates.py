"""Handle rows of a table that have the same series and period."""

import pandas as pd

from eventrate.calendar import Calendar
from eventrate.config import AggregationSettings
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.validation.series_table import SeriesTable

# In an undated table, a larger share of repeated keys means that rows are separate observations.
MAX_UNDATED_REPEAT_SHARE = 0.1


def _build_repeated_rows_error(
    rows: ParsedRows, repeated_periods: pd.Series, frequency: Calendar | None, are_identical: bool
) -> AmbiguousInputError:
    period_phrase = ""
    if frequency:
        start_days = frequency.get_start_day(repeated_periods.iloc[:1])
        period_phrase = f" for {frequency.get_labels(start_days)[0]}"
    suggestions = [SuggestedSetting("repeated_rows", "add", "they are separate counts")]
    if are_identical:
        suggestions.insert(0, SuggestedSetting("repeated_rows", "once", "they are copies"))
    return AmbiguousInputError(
        f"{rows.display_name} has rows{period_phrase} that no column tells apart "
        f"({len(repeated_periods):,} too many in all). A row may have been entered twice, files "
        "may overlap, or a second table may lie below the first.",
        suggestions,
        code=ValidationCode.REPEATED_ROWS,
    )


def drop_duplicate_rows(
    rows: ParsedRows, table: SeriesTable, frequency: Calendar | None, settings: AggregationSettings
) -> SeriesTable:
    """Return `table` without the duplicates that `repeated_rows: once` excludes.

    Args:
        rows: The duplicates are excluded from it too.
        table: The same rows, by series.
        frequency: The period that one row covers, or None if rows are undated.
        settings: Gives `repeated_rows`.

    Raises:
        AmbiguousInputError: Rows repeat, and `repeated_rows` does not resolve them.
    """
    # A negative row is a correction to the row beside it, and no duplicate.
    candidates = table.rows[~(table.rows["count"] < 0)]
    is_repeat = candidates.duplicated(["series", "period_index"])
    if settings.repeated_rows == "add" or not is_repeat.any():
        return table
    has_many_repeats = is_repeat.sum() > max(1, MAX_UNDATED_REPEAT_SHARE * len(candidates))
    if not frequency and (has_many_repeats or not table.key_columns):
        return table
    is_duplicate = candidates.duplicated(["series", "period_index", "count", "exposure"])
    are_identical = is_duplicate.equals(is_repeat)
    if settings.repeated_rows == "once" and are_identical:
        duplicate_positions = candidates.row_position[is_duplicate]
        rows.exclude_positions(ExclusionReason.DUPLICATE_ROW, duplicate_positions)
        return table.with_rows(table.rows[~table.rows.row_position.isin(duplicate_positions)])
    repeated_periods = candidates.period_index[is_repeat]
    raise _build_repeated_rows_error(rows, repeated_periods, frequency, are_identical)
