"""Sample one table, and infer a draft config that gives the roles of its columns."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from eventrate.errors import DataError
from eventrate.ingest.formats.header import find_period_columns, is_note
from eventrate.ingest.formats.reshape import split_packed_column
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.inference.codes import InferenceCode
from eventrate.ingest.inference.column_types import (
    ColumnTypes,
    classify_columns,
    parse_numeric_column,
)
from eventrate.ingest.inference.dates import (
    DateCandidate,
    find_calendar_columns,
    find_date_candidates,
    list_ambiguous_date_columns,
)
from eventrate.ingest.inference.draft import Draft, PendingChoice
from eventrate.ingest.inference.row_types import choose_count_column, infer_row_type
from eventrate.ingest.issues import SuggestedSetting
from eventrate.ingest.parsing.personal_data import PersonalColumns, find_personal_columns
from eventrate.ingest.sql import connect
from eventrate.ingest.word_lists import CODE

MAX_SAMPLE_ROWS = 20_000  # bounds the time that `init` takes on a large file
MAX_ALTERNATIVES = 5  # other columns named in a comment
MIN_WIDE_PERIOD_COLUMNS = 6  # so many make a table wide even if it has a date column
# A column is suggested for groups in a log only if it has few values, each with several events.
MAX_LOG_GROUPS = 300
MIN_ROWS_PER_LOG_GROUP = 5
TIMESTAMP_PATTERN = r"\d+[-/.]\w+[-/.]\d|\d\d?:\d\d"
MAX_TIMESTAMP_SHARE = 0.5  # of the values of a group column
EXPOSURE_MEANING = "to give rates per this"


def _read_sample_rows(table: TextTable) -> list[list[str]]:
    numbered_rows = islice(table.iterate_rows(), MAX_SAMPLE_ROWS)
    rows = [fields[: len(table.header)] for _, fields in numbered_rows]
    if not rows:
        message = f"{table.display_name} has no rows below its header."
        raise DataError(message, InferenceCode.EMPTY_TABLE)
    return [fields for fields in rows if len(fields) == 1 or not is_note(fields)] or rows


def _build_sample(
    table: TextTable, rows: list[list[str]], period_indices: set[int], temporary_directory: Path
) -> tuple[pd.DataFrame, list[DateCandidate]]:
    """Return the uniquely named columns that are not periods, and the ways to date their rows."""
    header = table.header
    frame = pd.DataFrame(rows, columns=[f"c{index}" for index in range(len(header))], dtype=object)
    indices = [index for index in range(len(header)) if index not in period_indices]
    named_indices = [
        index for index in indices if header[index] and header.count(header[index]) == 1
    ]
    sample = frame.set_axis(header, axis=1).iloc[:, named_indices]
    with connect(temporary_directory) as db:
        db.execute("SET preserve_insertion_order = true")
        db.from_df(frame.iloc[:, indices or [0]]).create("sample")
        return sample, find_date_candidates(db, table, sample)


def _suggest_column(draft: Draft, key: str, columns: list[str], meaning: str) -> None:
    if columns:
        best, *others = columns
        alternatives = "".join(f"; or {name}" for name in others[:MAX_ALTERNATIVES])
        draft.optional_settings.append(SuggestedSetting(key, best, meaning + alternatives))


def _suggest_group_column(
    draft: Draft,
    sample: pd.DataFrame,
    columns: list[str],
    personal: PersonalColumns,
    max_group_count: float,
) -> None:
    group_columns = [
        name
        for name in columns
        if name not in personal
        and 1 < sample[name].nunique() <= max_group_count
        and not sample[name].str.match(TIMESTAMP_PATTERN).mean() > MAX_TIMESTAMP_SHARE
    ]
    group_columns.sort(key=CODE.occurs_in)
    _suggest_column(draft, "columns.group", group_columns, "to compare groups")


def _suggest_exposure_column(draft: Draft, types: ColumnTypes) -> None:
    if not (types.exposures and types.counts):
        return
    may_be_log = any(
        suggestion.key == "count_rows"
        for choice in draft.choices
        for suggestion in choice.suggestions
    )
    if len(types.exposures) == 1 and not may_be_log:
        draft.settings["columns.exposure"] = types.exposures[0]
    else:
        _suggest_column(draft, "columns.exposure", types.exposures, EXPOSURE_MEANING)


def _infer_wide_draft(
    sample: pd.DataFrame,
    candidates: list[DateCandidate],
    personal: PersonalColumns,
    needs_year_column: bool,
) -> Draft:
    draft = Draft()
    draft.apply_suggestion(SuggestedSetting("wide", True, "the periods are column names"))
    date_columns = find_calendar_columns(sample).get("year" if needs_year_column else "month", [])
    if not date_columns and needs_year_column and candidates:
        date_columns = candidates[0].columns
    if date_columns:
        draft.settings["columns.date"] = date_columns[0]
    text_columns = [
        name
        for name in sample.columns
        if name not in date_columns and parse_numeric_column(sample[name], None) is None
    ]
    _suggest_group_column(draft, sample, text_columns, personal, len(sample))
    return draft


def _get_delimiter(table: TextTable) -> str | None:
    return table.file.delimiter if table.file else None


def _infer_undated_draft(
    table: TextTable, sample: pd.DataFrame, personal: PersonalColumns
) -> Draft:
    types = classify_columns(sample, pd.Series(0, sample.index), _get_delimiter(table))
    if not types.counts:
        for name in table.header:
            table.get_column_index(name)  # raises a more specific error for a duplicated name
        message = f"{table.display_name} has no column of dates or counts. {table.column_listing}"
        raise DataError(message, InferenceCode.NO_DATES_OR_COUNTS)
    no_date = SuggestedSetting("columns.date", [], "it has none; or name the column here")
    choice = PendingChoice("No column of dates was found.", [no_date], "columns.date")
    draft = Draft(choices=[choice])
    choose_count_column(draft, types, [], may_be_log=False)
    if not types.exposures:
        draft.settings |= {"exposure.per_row": 1, "exposure.unit": "row"}
    _suggest_exposure_column(draft, types)
    _suggest_group_column(draft, sample, types.categories, personal, len(sample))
    return draft


def _infer_dated_draft(
    table: TextTable,
    sample: pd.DataFrame,
    candidates: list[DateCandidate],
    personal: PersonalColumns,
) -> Draft:
    dates, *other_candidates = candidates
    draft = Draft({"columns.date": dates.columns[0] if len(dates.columns) == 1 else dates.columns})
    alternatives = [other.columns[0] for other in other_candidates if other.precision == "day"]
    if alternatives and dates.precision == "day":
        draft.comments["columns.date"] = f"or {', '.join(alternatives[:MAX_ALTERNATIVES])}"

    date_columns = {name for candidate in candidates for name in candidate.columns}
    date_columns.update(*find_calendar_columns(sample).values())
    sample = sample[dates.row_days.notna()].drop(columns=list(date_columns))
    dates = replace(dates, row_days=dates.row_days.dropna())
    types = classify_columns(sample, dates.row_days, _get_delimiter(table))
    may_hold_counts = infer_row_type(draft, sample, dates, types)
    if may_hold_counts:
        _suggest_exposure_column(draft, types)
        _suggest_group_column(draft, sample, types.categories, personal, len(sample))
        return draft

    if ambiguous_columns := list_ambiguous_date_columns(candidates):
        del draft.settings["columns.date"]
        suggestions = [SuggestedSetting("columns.date", name, "") for name in ambiguous_columns]
        message = "More than one column holds dates."
        draft.choices.append(PendingChoice(message, suggestions, "columns.date"))
    _suggest_column(draft, "columns.id", types.ids, "to count rows that share it as one event")
    max_group_count = min(MAX_LOG_GROUPS, len(sample) / MIN_ROWS_PER_LOG_GROUP)
    _suggest_group_column(draft, sample, types.categories, personal, max_group_count)
    return draft


def infer_draft(table: TextTable, temporary_directory: Path) -> Draft:
    """Infer a draft config from the first rows of a table.

    Args:
        table: One file, or one sheet of a workbook.
        temporary_directory: Where DuckDB may write temporary files.

    Raises:
        DataError: The table has no rows, or neither dates nor counts.
    """
    table = split_packed_column(table)
    rows = _read_sample_rows(table)
    personal = find_personal_columns(table.header, rows, {}, [])
    period_columns = find_period_columns(table.header)
    sample, candidates = _build_sample(table, rows, set(period_columns), temporary_directory)
    if period_columns:
        first_period_label = next(iter(period_columns.values()))[0]
        needs_year_column = not re.search(r"\d\d", first_period_label)  # such as Jan, or Q1
        has_varying_dates = bool(candidates) and len(candidates[0].distinct_days) > 1
        has_many_periods = len(period_columns) >= MIN_WIDE_PERIOD_COLUMNS
        if needs_year_column or has_many_periods or not has_varying_dates:
            return _infer_wide_draft(sample, candidates, personal, needs_year_column)
    if candidates:
        return _infer_dated_draft(table, sample, candidates, personal)
    return _infer_undated_draft(table, sample, personal)
