"""Parse dates and period labels, and infer one date format for an entire column."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from eventrate.ingest.word_lists import MONTH_NUMBER, strip_accents
from eventrate.period_labels import Frequency, Weekday, parse_label, parse_split_year

type DaysByFormat = dict[str, dict[str, date]]  # key of DATE_FORMATS -> text -> first day
# A key of DATE_FORMATS, or None to use the label's frequency; and a label for `parse_label`.
type LabelCandidates = Iterator[tuple[str | None, str]]

# Groups: hour, minute, a.m. or p.m., zone name, and the offset's sign, hours and minutes.
TIME_PATTERN = (
    r"(?i)[t ,_]+(\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?([ap]\.?m\.?)? ?"
    r"(z\b|[a-z]{3,4}\b)? ?(?:([+-])(\d\d):?(\d\d)?)?"
)
SUPERSCRIPTS = "[¹²³⁰⁴-⁹ᵃ-ᵿʰ-ʸ]+⁾?"
# Weekday names, ordinal suffixes and prepositions.
IGNORED_WORDS = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|er)\b|\b(of|del?)\b"
)
# Applied in order, to rewrite other languages' and agencies' notations as 2020-01, q1 or w1.
SUBSTITUTIONS = [
    (r"^(\d+)\.0+$", r"\1"),
    ("[\u2010-\u2015]", "-"),
    (r"^(\d{4}) ?[年년]$", r"\1"),
    (r"^(\d{4}) ?[年년][- ]?(\d\d?) ?[月월]$", r"\1-\2"),
    (r"^(\d{4}) ?[年년][- ]?(\d\d?) ?[月월][- ]?(\d\d?) ?[日일]$", r"\1-\2-\3"),
    (r"\b([1-4])(?:st|nd|rd|th|er|e|\.)? ?(?:quarter|quartal|trimestre|kwartaal|q)\b", r"q\1"),
    (r"(?:(?<=\d{4})|\b)(?:quarter|quartal|trimestre|qtr|t|k) ?([1-4])\b", r"q\1"),
    (r"\b(?:week|wk|woche|kw|semaine|semana|vecka|uke|uge)\.? ?(\d\d?)\b", r"w\1"),
    (r"^(\d{4})[uv](\d\d)$", r"\1w\2"),
    (r"^(\d{4})(?:jj00|m(m\d\d))$", r"\1\2"),
    (r"^(?:fy|fye) ?(?=\d{4} ?[-/])", ""),
]
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
SPREADSHEET_EPOCH = date(1899, 12, 30)
MAX_REMARK_SPLITS = 8  # bounds the work on a long field
# If more than this fraction of texts like 202310 are valid months, 202313 is an error, not a week.
MIN_VALID_MONTH_FRACTION = 0.75
# 20231 is a quarter or a serial number. Quarters need more than one year of distinct values.
MIN_DISTINCT_QUARTERS = 5
# 2010-11 is a week or a fiscal year. In a column named for weeks, a week has this relative weight.
WEEK_COLUMN_WEIGHT = 2


class DateFormat(NamedTuple):
    description: str  # published in reports
    frequency: Frequency  # the period that one date stands for


# Of formats that fit equally well, the first is preferred.
DATE_FORMATS = {
    "day": DateFormat("year-month-day or with month names", "day"),
    "dmy": DateFormat("day first", "day"),
    "mdy": DateFormat("month first", "day"),
    "ymd": DateFormat("two-digit year first", "day"),
    "serial": DateFormat("spreadsheet serial numbers", "day"),
    "year": DateFormat("years", "year"),
    "quarter": DateFormat("quarters", "quarter"),
    "month": DateFormat("months", "month"),
    "week": DateFormat("numbered weeks", "week"),
    "packed": DateFormat("years and week numbers", "week"),
    "fiscal": DateFormat("years such as 2019/20", "year"),
    "fiscal_quarter": DateFormat("quarters of years such as 2019/20", "quarter"),
    "fiscal_month": DateFormat("months of years such as 2019/20", "month"),
}
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class DateRules:
    """What is known about a column's dates before its values are read.

    Args:
        current_year: A two-digit year is the latest that is at most one year after this.
        order: One of DATE_ORDERS, or None to infer it.
        year_start: The first month of a fiscal year, from 1.
        week_start: The first day of a numbered week.
        is_week_column: Whether the column is named for weeks, so that 202310 is a week.
    """

    current_year: int = field(default_factory=lambda: date.today().year)
    order: str | None = None
    year_start: int = 1
    week_start: Weekday = "monday"
    is_week_column: bool = False


@dataclass(frozen=True)
class ParsedDates:
    """A column's dates under the formats that fit it best.

    Args:
        days_by_format: The column is ambiguous if this has several formats.
        invalid_texts: The texts that fit none of those formats.
        has_mixed_orders: Whether the column has both day-first and month-first dates.
    """

    days_by_format: DaysByFormat
    invalid_texts: list[str]
    has_mixed_orders: bool = False

    @property
    def date_format(self) -> str:
        """The preferred format, as a key of DATE_FORMATS."""
        return next(iter(self.days_by_format), "day")

    @property
    def days(self) -> dict[str, date]:
        """The first day of each text's period, under the preferred format."""
        return self.days_by_format.get(self.date_format, {})

    @property
    def frequency(self) -> Frequency:
        return DATE_FORMATS[self.date_format].frequency


def strip_time(text: str) -> str:
    """Return `text` without its time of day and time zone."""
    return " ".join(re.sub(TIME_PATTERN, " ", text).split())


def _expand_year(digits: str, current_year: int) -> str:
    if len(digits) != 2:
        return digits
    max_year = current_year + 1
    return str(max_year - (max_year - int(digits)) % 100)


def _label_fiscal_subperiod(text: str, year_start: int) -> tuple[str, str] | None:
    """Return the format and the first month of a text such as `2019/20 q1` or `may 2019/20`."""
    match = re.fullmatch(r"(.{7,9}?)[- ]+([a-z]+\d?)|([a-z]+\d?)[- ]+(.{7,9})", text)
    if not match:
        return None
    year = parse_split_year(match[1] or match[4])
    subperiod = match[2] or match[3]
    if year and re.fullmatch("q[1-4]", subperiod):
        quarter_index = int(subperiod[1]) - 1
        year_offset, month_index = divmod(year_start - 1 + 3 * quarter_index, 12)
        return "fiscal_quarter", f"{year + year_offset}-{month_index + 1}"
    if year and subperiod in MONTH_NUMBER:
        month = MONTH_NUMBER[subperiod]
        return "fiscal_month", f"{year + 1 if month < year_start else year}-{month}"
    return None


def _label_named_month(text: str, current_year: int) -> str | None:
    """Return the label of a text such as `3 march 2020` or `mar-20`."""
    words = re.findall("[a-z]+", IGNORED_WORDS.sub("", text))
    if len(words) != 1 or words[0] not in MONTH_NUMBER:
        return None
    numbers = re.findall(r"\d+", text)
    if len(numbers) not in (1, 2) or re.search(r"[(\[*]", text):
        return None
    *day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    return "-".join([_expand_year(year, current_year), str(MONTH_NUMBER[words[0]]), *day])


def _iterate_labels(text: str, rules: DateRules) -> LabelCandidates:
    """Yield each period label that a normalized text could mean. Some may be invalid."""
    if fiscal_year := parse_split_year(text):
        yield "fiscal", f"{fiscal_year}-{rules.year_start}"
    elif subperiod := _label_fiscal_subperiod(text, rules.year_start):
        yield subperiod
        return
    if match := re.fullmatch(r"(\d{4})(?:(\d\d)|[-/ ](\d\d?))", text):  # 202310, 2023-10
        number = match[2] or match[3]
        yield "packed", f"{match[1]}-w{number}"
        if not rules.is_week_column:
            yield None, f"{match[1]}-{number}"
        return
    yield None, text
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):  # 20231005
        yield None, "-".join(match.groups())
    elif match := re.fullmatch(r"([1-7]\d{4})(?:[.,]\d+)?", text):  # 45204.5, 20231
        yield "serial", str(SPREADSHEET_EPOCH + timedelta(days=int(match[1])))
        if re.fullmatch(r"(19|20)\d\d[1-4]", text):
            yield None, f"{text[:4]}-q{text[4]}"
    elif match := re.fullmatch(r"([qw]?\d\d?)[-/., ]+(\d{4})", text):  # 10/2023, q4 2023
        prefix = "w" if rules.is_week_column and match[1].isdigit() else ""
        yield None, f"{match[2]}-{prefix}{match[1]}"
    elif match := re.fullmatch(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})\.?", text):  # 5/10/23
        first, second, third = match.groups()
        year = _expand_year(third, rules.current_year)
        yield "dmy", f"{year}-{second}-{first}"
        yield "mdy", f"{year}-{first}-{second}"
        yield "ymd", f"{_expand_year(first, rules.current_year)}-{second}-{third}"
    elif label := _label_named_month(text, rules.current_year):
        yield None, label


def parse_date_candidates(text: str, rules: DateRules) -> dict[str, date]:
    """Return the first day of the period that `text` means, under each format that fits it."""
    if ISO_DAY.fullmatch(text):  # the most common format, and unambiguous
        with suppress(ValueError):
            return {"day": date.fromisoformat(text)}
    if not re.fullmatch(r"[0-9]+([-/][0-9]+)*", text):
        text = strip_accents(re.sub(SUPERSCRIPTS, "*", text)).lower()
        for pattern, replacement in SUBSTITUTIONS:
            text = re.sub(pattern, replacement, text)
    candidates = {}
    for date_format, label in _iterate_labels(text, rules):
        with suppress(ValueError):
            frequency, first_day = parse_label(label, week_start=rules.week_start)
            candidates[date_format or frequency] = first_day
    return candidates


def split_remark(text: str, rules: DateRules) -> tuple[str, str]:
    """Return the date in a text, and the remaining text.

    Args:
        text: Such as `2023 (to June)` or `FY2023`. With no date, it is returned with "".
        rules: What is known about the column.
    """
    if parse_date_candidates(text, rules):
        return text, ""
    # After the last digit of a number, or before a bracket or an asterisk.
    boundary = r"(?<=[0-9])(?![0-9]|\s*[-/.\u2013]\s*[0-9])|(?<=\w)(?=\s*[(\[*])"
    offsets = [match.start() for match in re.finditer(boundary, text)]
    for offset in reversed(offsets[:MAX_REMARK_SPLITS]):
        if parse_date_candidates(text[:offset], rules):
            return text[:offset], text[offset:].strip()
    if match := re.fullmatch(r"(\D+)([12]\d{3}(?:[-/_]\d\d?)*)(\D*)", text):
        return match[2].replace("_", "-"), f"{match[1].strip()} {match[3].strip()}".strip()
    return text, ""


def _discard_overlapping_formats(
    row_counts: Counter[str], days_by_format: DaysByFormat, rules: DateRules
) -> None:
    """Where two formats parse the same texts, delete the less plausible from `row_counts`."""
    is_mostly_months = row_counts["month"] > MIN_VALID_MONTH_FRACTION * row_counts["packed"]
    week_weight = WEEK_COLUMN_WEIGHT if rules.is_week_column else 1
    if is_mostly_months or row_counts["fiscal"] >= week_weight * row_counts["packed"]:
        del row_counts["packed"]
    if row_counts["fiscal"] >= row_counts["month"]:
        # 2003-04 alone is a month. Beside 2004-05, or with year_start set, it is a fiscal year.
        is_fiscal = len(days_by_format.get("fiscal", ())) > 1 or rules.year_start != 1
        del row_counts["month" if is_fiscal or not row_counts["month"] else "fiscal"]
    has_many_quarters = len(days_by_format.get("quarter", ())) >= MIN_DISTINCT_QUARTERS
    if row_counts["quarter"] >= row_counts["serial"] and has_many_quarters:
        del row_counts["serial"]
    elif row_counts["quarter"] <= row_counts["serial"]:
        del row_counts["quarter"]


def _select_best_formats(row_counts: Counter[str], days_by_format: DaysByFormat) -> DaysByFormat:
    max_row_count = max(row_counts.values(), default=0)
    best = {
        name: days_by_format[name] for name in DATE_FORMATS if 0 < row_counts[name] == max_row_count
    }
    # Nearly any day-first date also parses year first, which scatters it over three decades.
    spans = {name: max(days.values()) - min(days.values()) for name, days in best.items()}
    if "ymd" in best and any(spans[name] <= spans["ymd"] for name in best if name != "ymd"):
        del best["ymd"]
    # Formats that tie on different texts are not alternatives: the column is mixed.
    preferred_days = next(iter(best.values()), {})
    return {name: days for name, days in best.items() if days.keys() == preferred_days.keys()}


def infer_date_format(row_counts_by_text: Mapping[str, int], rules: DateRules) -> ParsedDates:
    """Parse a column under the formats that fit the most rows.

    Args:
        row_counts_by_text: The column's distinct texts, without times, and their frequencies.
        rules: What is known about the column.
    """
    days_by_format: DaysByFormat = {}
    row_counts: Counter[str] = Counter()
    for text, row_count in sorted(row_counts_by_text.items()):
        for date_format, day in parse_date_candidates(text, rules).items():
            if rules.order and date_format in DATE_ORDERS and date_format != rules.order:
                continue
            days_by_format.setdefault(date_format, {})[text] = day
            row_counts[date_format] += row_count
    _discard_overlapping_formats(row_counts, days_by_format, rules)
    best = _select_best_formats(row_counts, days_by_format) or {"day": {}}
    preferred_days = next(iter(best.values()))
    invalid_texts = [text for text in row_counts_by_text if text not in preferred_days]
    other_orders = [days_by_format.get(name, {}) for name in ("dmy", "mdy") if name not in best]
    has_mixed_orders = (
        len(other_orders) == 1 and sum(text in other_orders[0] for text in invalid_texts) > 1
    )
    return ParsedDates(best, invalid_texts, has_mixed_orders)
