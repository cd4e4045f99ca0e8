"""Parse the column that gives the date on which each event was reported."""

import re
from dataclasses import replace

from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.dates import (
    DATE_FORMATS,
    DateRules,
    DaysByFormat,
    ParsedDates,
    infer_date_format,
    strip_time,
)
from eventrate.ingest.parsing.row_selection import SET_ASIDE_SUGGESTION, RowSelection
from eventrate.ingest.word_lists import MISSING_VALUE_PATTERN, get_calendar_part


def _validate_report_dates(selection: RowSelection, name: str, dates: ParsedDates) -> None:
    is_column_invalid = len(dates.invalid_texts) > len(dates.days) or dates.has_mixed_orders
    if not dates.invalid_texts or not (selection.is_strict or is_column_invalid):
        return
    index = selection.table.get_column_index(name)
    invalid_texts = set(dates.invalid_texts)
    raise selection.build_row_error(
        lambda fields: fields[index] if strip_time(fields[index]) in invalid_texts else None,
        f"in column {name!r} is not a date like the rest",
        [] if is_column_invalid else [SET_ASIDE_SUGGESTION],
        code=ParseCode.MIXED_DATE_ORDER if dates.has_mixed_orders else ExclusionReason.INVALID_DATE,
        column=name,
    )


def parse_report_dates(
    selection: RowSelection, name: str, event_date_formats: list[str], rules: DateRules
) -> DaysByFormat:
    """Return the day of each text in the column `name`, under each format of the event dates."""
    rows = selection.fetch_all(f"SELECT reported, sum(row_count) FROM {selection.sql} GROUP BY 1")
    normalized = {raw_text: " ".join(raw_text.split()) for raw_text, _ in rows if raw_text}
    row_counts = {
        normalized[raw_text]: row_count
        for raw_text, row_count in rows
        if raw_text and not re.fullmatch(MISSING_VALUE_PATTERN, normalized[raw_text])
    }
    rules = replace(rules, is_week_column=get_calendar_part(name) == "week")
    dates = infer_date_format(row_counts, rules)
    _validate_report_dates(selection, name, dates)
    date_formats = list(dates.days_by_format)
    if len(date_formats) > 1 and not set(event_date_formats) <= set(date_formats):
        raise AmbiguousInputError(
            f"{selection.table.display_name}: the dates in {name!r} can be read in more than one "
            "way.",
            [
                SuggestedSetting("date_order", order, DATE_FORMATS[order].description)
                for order in date_formats
            ],
            code=ParseCode.AMBIGUOUS_REPORT_DATE_ORDER,
            column=name,
        )
    days_by_format = {}
    for date_format in event_date_formats:
        days = dates.days_by_format.get(date_format, dates.days)
        days_by_format[date_format] = {
            raw_text: days[text] for raw_text, text in normalized.items() if text in dates.days
        }
    return days_by_format
