"""Parse and format period labels: 2021, 2021/22, 2021-Q3, 2021-07, 2021-W27 and 2021-07-04."""

import re
from datetime import date, timedelta
from typing import Literal, get_args

Frequency = Literal["year", "quarter", "month", "week", "day"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
PERIODS_PER_YEAR: dict[Frequency, int] = {
    "year": 1,
    "quarter": 4,
    "month": 12,
    "week": 52,
    "day": 365,
}
MONTHS_PER_PERIOD = {"year": 12, "quarter": 3, "month": 1}
DAYS_PER_WEEK = 7
DAYS_PER_YEAR = PERIODS_PER_YEAR["day"]
MONTHS_PER_YEAR = PERIODS_PER_YEAR["month"]
# 52 weeks, so that a day and its counterpart a year earlier fall on the same weekday.
DAILY_SEASONAL_LAG = 364
RANGE_SEPARATOR = r"\s*\.\.\s*|\s+to\s+|(?<=^\d{4})\s*-\s*(?=\d{4}$)"  # a..b, a to b, 2019-2020


def _get_first_week_start(year: int, week_start: Weekday) -> date:
    """In both ISO 8601 and the CDC's MMWR calendar, week 1 is the one that contains 4 January."""
    january_fourth = date(year, 1, 4)
    offset = (january_fourth.weekday() - WEEKDAYS.index(week_start)) % DAYS_PER_WEEK
    return january_fourth - timedelta(days=offset)


def parse_split_year(text: str) -> int | None:
    """Return the first of two consecutive years, or None if `text` has another form.

    Args:
        text: Such as 2019/20, 2019-20 or 2019/2020.
    """
    match = re.fullmatch(r"(\d{4}) ?[-/] ?(\d\d|\d{4})", text)
    if not match:
        return None
    year = int(match[1])
    return year if str(year + 1).endswith(match[2]) else None


def parse_label(
    text: str, year_start: int = 1, week_start: Weekday = "monday"
) -> tuple[Frequency, date]:
    """Return the frequency of a period and its first day.

    Args:
        text: The period's label.
        year_start: The month in which a split year such as 2021/22 starts.
        week_start: The day on which weeks start.

    Raises:
        ValueError: If `text` is not a valid label.
    """
    text = text.strip().lower()
    if re.fullmatch(r"\d{4}", text):
        return "year", date(int(text), 1, 1)
    if year_start != 1 and "/" in text and (year := parse_split_year(text)):
        return "year", date(year, year_start, 1)
    if match := re.fullmatch(r"(\d{4})[-/ ]?q([1-4])", text):
        year, quarter = map(int, match.groups())
        return "quarter", date(year, 3 * quarter - 2, 1)
    if match := re.fullmatch(r"([12]\d{3})[-/ ]?w(\d\d?)", text):
        year, week = map(int, match.groups())
        start = _get_first_week_start(year, week_start) + timedelta(weeks=week - 1)
        if week > 0 and start < _get_first_week_start(year + 1, week_start):
            return "week", start
        raise ValueError(f"{year} has no week {week} if weeks start on {week_start.title()}")
    if match := re.fullmatch(r"(\d{4})(?:[-/. ]|-?m)(\d\d?)", text):
        return "month", date(int(match[1]), int(match[2]), 1)
    if match := re.fullmatch(r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", text):
        return "day", date(*map(int, match.groups()))
    raise ValueError(f"{text!r} is not a period such as 2021, 2021-Q3, 2021-07 or 2021-07-04")


def format_label(period: Frequency, start: date) -> str:
    """Return the label of a period.

    Args:
        period: Its frequency.
        start: Its first day, which implies the calendar's `year_start` or `week_start`.
    """
    if period == "week":
        # A week belongs to the year of its fourth day.
        fourth_day = start + timedelta(days=3)
        week = (fourth_day.timetuple().tm_yday - 1) // DAYS_PER_WEEK + 1
        return f"{fourth_day.year}-W{week:02}"
    if period == "quarter":
        return f"{start.year}-Q{(start.month + 2) // 3}"
    if period == "year" and start.month != 1:
        return f"{start.year}/{(start.year + 1) % 100:02}"
    if period == "year":
        return f"{start.year:04}"
    return f"{start.year:04}-{start.month:02}" if period == "month" else start.isoformat()


def _get_next_start(period: Frequency, start: date) -> date:
    if period in MONTHS_PER_PERIOD:
        year_offset, month_index = divmod(start.month - 1 + MONTHS_PER_PERIOD[period], 12)
        return date(start.year + year_offset, month_index + 1, 1)
    return start + timedelta(days=DAYS_PER_WEEK if period == "week" else 1)


def parse_span(text: str, year_start: int = 1, week_start: Weekday = "monday") -> tuple[date, date]:
    """Return the first day of a span, and the day after its last.

    Args:
        text: A label, or an inclusive range of labels such as 2021-03..2021-06.
        year_start: The month in which a split year such as 2021/22 starts.
        week_start: The day on which weeks start.

    Raises:
        ValueError: If a label is invalid, or the range is reversed.
    """
    labels = re.split(RANGE_SEPARATOR, text.strip(), maxsplit=1)
    _, start = parse_label(labels[0], year_start, week_start)
    last_frequency, last_start = parse_label(labels[-1], year_start, week_start)
    stop = _get_next_start(last_frequency, last_start)
    if stop <= start:
        raise ValueError(f"{text!r} ends before it starts")
    return start, stop
