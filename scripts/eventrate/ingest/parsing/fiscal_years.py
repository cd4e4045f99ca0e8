"""Resolve fiscal years that are written as one number: 2020 may start in October 2019."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

from eventrate.config import ParseSettings
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.dates import ParsedDates
from eventrate.ingest.parsing.row_selection import RowSelection
from eventrate.ingest.word_lists import FISCAL

COMMON_YEAR_STARTS = {4: "April", 7: "July", 10: "October", 9: "September", 8: "August"}


def build_year_start_error(message: str, first_month: int | None = None) -> AmbiguousInputError:
    """Return an error that suggests `first_month` as `year_start`, or else the common months."""
    months = {first_month: "the first month in the file"} if first_month else COMMON_YEAR_STARTS
    return AmbiguousInputError(
        message,
        [SuggestedSetting("year_start", month, meaning) for month, meaning in months.items()],
        code=ParseCode.YEAR_START_UNSPECIFIED,
        is_likely=bool(first_month),
    )


def _infer_year_start(selection: RowSelection, dates: ParsedDates) -> int | None:
    """Return the file's first month, if a January directly follows the same year's December."""
    ((last_position,),) = selection.fetch_all("SELECT max(row_position) FROM raw")
    if not last_position:
        return None  # the scan did not preserve the order of the rows
    rows = selection.fetch_all(
        f"SELECT date_text FROM {selection.sql} GROUP BY 1 ORDER BY min(row_position), 1"
    )
    days = [dates.days[text] for (text,) in rows if text in dates.days]
    wraps_around = any(
        day.year == next_day.year and day.month == 12 and next_day.month == 1
        for day, next_day in pairwise(days)
    )
    return days[0].month if wraps_around and days[0].month != 1 else None


def _build_year_naming_error(display_name: str, has_subperiods: bool) -> AmbiguousInputError:
    suggestions = [
        SuggestedSetting("years_named_by", "end", "2020 is 2019/20"),
        SuggestedSetting("years_named_by", "start", "2020 is 2020/21"),
    ]
    if has_subperiods:
        suggestions.append(SuggestedSetting("years_named_by", "calendar", "January to December"))
    return AmbiguousInputError(
        f"In {display_name}, 2020 could be the year that ends in 2020 or starts in it.",
        suggestions,
        code=ParseCode.AMBIGUOUS_FISCAL_YEAR,
    )


def shift_fiscal_dates(
    selection: RowSelection, names: list[str], dates: ParsedDates, settings: ParseSettings
) -> ParsedDates:
    """Move fiscal years, and their months or quarters, to their calendar dates.

    Args:
        selection: The file's rows.
        names: The date's columns.
        dates: The dates parsed as calendar dates. They are returned if they are not fiscal.
        settings: Gives `year_start` and `years_named_by`.
    """
    display_name = selection.table.display_name
    year_start = settings.year_start
    named_by = settings.years_named_by
    has_subperiods = len(names) > 1 and dates.date_format in ("month", "quarter")
    is_fiscal_year = dates.date_format == "year" and year_start != 1
    if named_by == "calendar" or not (has_subperiods or is_fiscal_year):
        return dates
    first_month = _infer_year_start(selection, dates) if has_subperiods else None
    if has_subperiods and not (named_by or first_month or any(map(FISCAL.occurs_in, names))):
        return dates
    if year_start == 1:
        raise build_year_start_error(
            f"{display_name} seems to be in fiscal years. If it is not, set "
            "`years_named_by: calendar`.",
            first_month,
        )
    if not named_by:
        raise _build_year_naming_error(display_name, has_subperiods)

    def shift_date(day: date) -> date:
        # A month keeps its name. A quarter is counted from the start of the fiscal year.
        is_month = dates.date_format == "month"
        month_offset = (day.month - year_start) % 12 if is_month else day.month - 1
        year_offset, month_index = divmod(year_start - 1 + month_offset, 12)
        first_year = day.year - 1 if named_by == "end" else day.year
        return date(first_year + year_offset, month_index + 1, 1)

    days = {text: shift_date(day) for text, day in dates.days.items()}
    return replace(dates, days_by_format={dates.date_format: days})
