"""Parse a file's date column, and exclude or report the rows that have no valid date."""

import re
from collections import Counter
from dataclasses import replace
from enum import StrEnum

from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.column_roles import ColumnRoles
from eventrate.ingest.parsing.dates import (
    DATE_FORMATS,
    DateRules,
    ParsedDates,
    infer_date_format,
    split_remark,
)
from eventrate.ingest.parsing.fiscal_years import build_year_start_error
from eventrate.ingest.parsing.row_selection import SET_ASIDE_SUGGESTION, RowSelection
from eventrate.ingest.parsing.undated_rows import (
    find_notes_and_headers,
    get_date_text,
    is_total_label,
    normalize_date_text,
    validate_blank_dates,
)

# Values of the Parquet column `provisional_mark`, by increasing strength of evidence.
UNMARKED = 0
FOOTNOTED = 1  # a symbol such as *, which means provisional only in the last rows
REMARKED = 2  # words, such as "to June"

FINAL_REMARK = r"(?i)\W*(r|rev\w*|final\w*|def\w*|endg\w*)\W*"
FOOTNOTE_REMARK = r"(?i)[\W¹²³⁰⁴-⁹]*([a-z]|notes? ?)?[\W]*"


class _DateTexts:
    """The distinct date texts of the remaining rows, with whitespace collapsed."""

    def __init__(self, selection: RowSelection) -> None:
        self.selection = selection
        self.normalized: dict[str, str] = {}  # by the text in `raw`
        self.row_counts: Counter[str] = Counter()  # by normalized text
        query = f"SELECT coalesce(date_text, ''), sum(row_count) FROM {selection.sql} GROUP BY 1"
        for raw_text, row_count in selection.fetch_all(query):
            text = " ".join(raw_text.split())
            self.normalized[raw_text] = text
            self.row_counts[text] += row_count

    def exclude_rows(self, reason: ExclusionReason, texts: set[str]) -> int:
        for text in texts:
            del self.row_counts[text]
        raw_texts = (raw_text for raw_text, text in self.normalized.items() if text in texts)
        return self.selection.exclude_dates(reason, raw_texts)


def parse_date_column(
    selection: RowSelection, roles: ColumnRoles, rules: DateRules
) -> tuple[ParsedDates, dict[str, int]]:
    """Return the dates and the provisional marks, both keyed by `date_text` in `raw`."""
    table = selection.table
    texts = _DateTexts(selection)
    if "" in texts.row_counts:
        validate_blank_dates(selection, roles, texts.row_counts[""], texts.row_counts.total())
        texts.exclude_rows(ExclusionReason.EMPTY_ROW, {""})

    dates = infer_date_format(texts.row_counts, rules)
    date_parts = {text: text for text in texts.row_counts}
    remarks = {}
    if dates.invalid_texts:
        _exclude_non_data_rows(texts, roles, set(dates.invalid_texts))
        if not roles.is_event_log:
            for text in dates.invalid_texts:
                date_parts[text], remarks[text] = split_remark(text, rules)
        row_counts: Counter[str] = Counter()
        for text, row_count in texts.row_counts.items():
            row_counts[date_parts[text]] += row_count
        dates = infer_date_format(row_counts, rules)
    if dates.date_format.startswith("fiscal") and rules.year_start == 1:
        raise build_year_start_error(
            f"{table.display_name} has years such as {min(dates.days)!r}, but not their start."
        )

    invalid_texts = {text for text in texts.row_counts if date_parts[text] not in dates.days}
    if invalid_texts:
        _validate_week_start(table, set(texts.row_counts), dates, rules)
        _exclude_invalid_dates(texts, roles, dates, invalid_texts)

    valid_texts = {
        raw_text: text for raw_text, text in texts.normalized.items() if text in texts.row_counts
    }
    days_by_format = {
        date_format: {raw_text: days[date_parts[text]] for raw_text, text in valid_texts.items()}
        for date_format, days in dates.days_by_format.items()
    }
    marks = _classify_remarks(
        {raw_text: remarks.get(text, "") for raw_text, text in valid_texts.items()}
    )
    return replace(dates, days_by_format=days_by_format), marks


def _exclude_non_data_rows(texts: _DateTexts, roles: ColumnRoles, invalid_texts: set[str]) -> None:
    totals = set(filter(is_total_label, invalid_texts))
    texts.exclude_rows(ExclusionReason.TOTALS_ROW, totals)
    notes, headers = find_notes_and_headers(texts.selection.table, roles, invalid_texts - totals)
    texts.exclude_rows(ExclusionReason.EMPTY_ROW, notes)
    texts.exclude_rows(ExclusionReason.REPEATED_HEADER, headers)


def _classify_remarks(remarks: dict[str, str]) -> dict[str, int]:
    """Return the mark of each date text whose remark may mean that it is provisional."""
    remarks = {text: re.sub("[0-9]", "", remark) for text, remark in remarks.items()}
    # If every date has a remark, the most common one, such as FY, is part of the format.
    shared_remark = ""
    if remarks and all(remarks.values()):
        ((shared_remark, _),) = Counter(remarks.values()).most_common(1)
    marks = {}
    for text, remark in remarks.items():
        remainder = remark.replace(shared_remark, "", 1).strip()
        if remainder and not re.fullmatch(FINAL_REMARK, remainder):
            marks[text] = FOOTNOTED if re.fullmatch(FOOTNOTE_REMARK, remainder) else REMARKED
    return marks


def _validate_week_start(
    table: TextTable, texts: set[str], dates: ParsedDates, rules: DateRules
) -> None:
    """Raise if more week numbers are valid under the other `week_start`."""
    if dates.frequency != "week":
        return
    other_rules = replace(rules, week_start="sunday" if rules.week_start == "monday" else "monday")
    row_counts = dict.fromkeys(texts, 1)
    invalid_count = len(infer_date_format(row_counts, rules).invalid_texts)
    if len(infer_date_format(row_counts, other_rules).invalid_texts) < invalid_count:
        meaning = "the CDC's start on Sunday, ISO's on Monday"
        raise AmbiguousInputError(
            f"{table.display_name} has a week 53 in a year that has none if weeks start on "
            f"{rules.week_start.title()}.",
            [SuggestedSetting("week_start", other_rules.week_start, meaning)],
            code=ParseCode.WEEK_START_MISMATCH,
            is_likely=True,
        )


def _exclude_invalid_dates(
    texts: _DateTexts, roles: ColumnRoles, dates: ParsedDates, invalid_texts: set[str]
) -> None:
    """Raise instead in strict mode, if most dates are invalid, or if their order is mixed."""
    selection = texts.selection
    invalid_count = sum(texts.row_counts[text] for text in invalid_texts)
    is_majority = invalid_count > max(1, texts.row_counts.total() / 2)
    code: StrEnum = ExclusionReason.INVALID_DATE
    suggestions = []
    description = "is not a date"
    if dates.days:
        description += (
            f" like the rest of its column ({DATE_FORMATS[dates.date_format].description})"
        )
    if dates.has_mixed_orders:
        code = ParseCode.MIXED_DATE_ORDER
        description += ". It mixes day-first and month-first dates"
    elif is_majority:
        description = "is not a date, nor is most of its column. Check columns.date"
    elif selection.is_strict:
        suggestions = [SET_ASIDE_SUGGESTION]
    else:
        excluded_count = texts.exclude_rows(ExclusionReason.INVALID_DATE, invalid_texts)
        selection.invalid_row_count += excluded_count
        return
    invalid_keys = set(map(normalize_date_text, invalid_texts))

    def find_invalid_value(fields: list[str]) -> str | None:
        text = get_date_text(selection.table, roles, fields)
        return text if normalize_date_text(text) in invalid_keys else None

    column = roles.date[0] if roles.date else None
    raise selection.build_row_error(
        find_invalid_value, description, suggestions, code=code, column=column
    )
