"""Find the columns of a sample that give each row's date."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import duckdb
import numpy as np
import pandas as pd

from eventrate.calendar import DayArray, infer_frequency, to_day_number
from eventrate.errors import Problem
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.inference.column_types import subsample_texts
from eventrate.ingest.parsing.dates import DateRules, ParsedDates, infer_date_format, split_remark
from eventrate.ingest.parsing.timestamps import build_date_sql, mostly_matches
from eventrate.ingest.word_lists import (
    AMOUNT,
    CODE,
    COUNT,
    CUMULATIVE,
    DATE,
    MONTH_NUMBER,
    POPULATION,
    WordList,
    get_calendar_part,
    split_words,
)
from eventrate.period_labels import PERIODS_PER_YEAR, Frequency

NON_EVENT_DATE_WORDS = WordList(
    "~birth~ dob born geburt~ geboorte~ nacimiento nascimento naissance nascita "
    " update~ modified closed end~ as_of published extract~ load~ stand datenstand"
)
EVENT_DATE_WORDS = WordList("^date$ occur~ incident event crash accident death")
MEASUREMENT_WORD_LISTS = (CODE, COUNT, POPULATION, CUMULATIVE, AMOUNT)

# The span of data that gives a usable series: about 4 years, 6 months or 8 weeks.
MIN_SPAN_DAYS: dict[Frequency, int] = {"year": 1400, "month": 180, "week": 56}
SPAN_QUANTILES = (0.02, 0.98)  # exclude outlying dates from the span

# A date column may have this share of invalid texts, such as notes and totals,
MAX_INVALID_SHARE = 0.25
MAX_INVALID_TEXTS = 2  # or this many,
MIN_TEXTS_WITH_INVALID = 5  # if it has at least this many texts.
MIN_DATED_SHARE = 0.05  # of the rows, for a column to be a date at all
MIN_PREFERRED_DATED_SHARE = 0.5  # for it to be the date of the events
MIN_MEDIAN_YEAR = 1501  # smaller numbers are more likely counts than years
MIN_UNIX_TIME_YEAR = 2001  # since then, Unix times have had 10 digits
# Numbers are evenly spaced if this share of their steps are within this factor of the smallest.
MIN_EVEN_STEP_SHARE = 0.8
MAX_EVEN_STEP_RATIO = 1.2
# A column of month names has this many of them, and room for a total and a note beside all 12.
MIN_MONTH_NAMES = 6
MAX_MONTH_COLUMN_VALUES = 14
MAX_YEAR_COLUMNS = 2  # bounds the number of combinations that are parsed
LEADING_COLUMN_COUNT = 3  # a year column with another name is looked for among these
DIGIT_PRETEST_SIZE = 20  # distinct values, in which a date column has two adjacent digits
# Two date columns are alternatives if they differ by over a day in more than this share of rows.
MAX_DISAGREEMENT_SHARE = 0.05


@dataclass(frozen=True)
class DateCandidate:
    """One way to date the rows of a sample.

    Args:
        columns: One column, or several that give the parts of a date.
        precision: The period that a date's text denotes.
        row_days: The day number of each row, or NaN.
    """

    columns: list[str]
    precision: Frequency
    row_days: pd.Series

    @property
    def distinct_days(self) -> DayArray:
        return np.unique(self.row_days.dropna().to_numpy(np.int64))

    @property
    def dated_share(self) -> float:
        return self.row_days.notna().mean()

    @property
    def frequency(self) -> Frequency:
        """The period that one row covers, if the file is a count table."""
        return infer_frequency(self.distinct_days) if self.precision == "day" else self.precision


def choose_period(days: DayArray, frequency: Frequency) -> Frequency:
    """Return the longest period of which the data span enough for a series.

    Args:
        days: The distinct dates of the data.
        frequency: The period that one row covers. The result is never shorter.
    """
    if frequency == "week":  # weeks cannot be aggregated into months or years
        return "week"
    span_days = np.ptp(np.quantile(days, SPAN_QUANTILES))
    periods = (period for period, min_days in MIN_SPAN_DAYS.items() if span_days >= min_days)
    longest: Frequency = next(periods, "day")
    return min(longest, frequency, key=lambda period: PERIODS_PER_YEAR[period])


def _has_date_name(name: str) -> bool:
    return bool(DATE.occurs_in(name) or get_calendar_part(name))


def _are_numbers_dates(dates: ParsedDates, texts: list[str]) -> bool:
    """Unnamed numbers are dates only if they have day, month and year, or are evenly spaced."""
    has_all_parts = mostly_matches(r".{6,8}|.*\..*\..*", texts)
    if dates.date_format in ("day", "dmy", "mdy") and has_all_parts:
        return True
    steps = np.diff(sorted(map(to_day_number, dates.days.values())))
    if len(steps) <= 1 or dates.date_format == "serial":
        return False
    return bool(np.mean(steps < MAX_EVEN_STEP_RATIO * steps.min()) > MIN_EVEN_STEP_SHARE)


def _parse_candidate(
    db: duckdb.DuckDBPyConnection, table: TextTable, columns: list[str]
) -> DateCandidate | None:
    date_sql = build_date_sql(table, columns, "UTC")
    query = f"SELECT nullif(trim({date_sql.date_text}), '') AS text FROM sample"
    row_texts = db.sql(query).df().text
    rules = DateRules(is_week_column=get_calendar_part(columns[-1]) == "week")
    has_date_name = any(map(_has_date_name, columns))
    texts = row_texts.dropna().unique().tolist()
    for tested_texts in (subsample_texts(texts), texts):
        stripped_texts = {
            text: split_remark(text, rules)[0] if has_date_name else text for text in tested_texts
        }
        dates = infer_date_format(dict.fromkeys(stripped_texts.values(), 1), rules)
        max_invalid = MAX_INVALID_SHARE * len(tested_texts)
        if len(tested_texts) >= MIN_TEXTS_WITH_INVALID:
            max_invalid = max(max_invalid, MAX_INVALID_TEXTS)
        if not dates.days or len(dates.invalid_texts) > max_invalid:
            return None
    day_numbers = {
        text: to_day_number(dates.days[stripped])
        for text, stripped in stripped_texts.items()
        if stripped in dates.days
    }
    candidate = DateCandidate(columns, dates.frequency, row_texts.map(day_numbers).astype(float))
    years = sorted(day.year for day in dates.days.values())
    has_plausible_years = MIN_MEDIAN_YEAR <= years[len(years) // 2] <= date.today().year
    if not has_plausible_years or candidate.dated_share < MIN_DATED_SHARE:
        return None

    name = columns[0]
    is_numeric = mostly_matches(r"[\d.,]+", texts)
    if is_numeric and CUMULATIVE.occurs_in(name):
        return None
    if has_date_name:
        return candidate
    has_measurement_name = any(words.occurs_in(name) for words in MEASUREMENT_WORD_LISTS)
    if date_sql.is_unix_time and (has_measurement_name or years[0] < MIN_UNIX_TIME_YEAR):
        return None
    if is_numeric and (CODE.occurs_in(name) or not _are_numbers_dates(dates, texts)):
        return None
    return candidate


def _infer_calendar_part(name: str, values: list[str]) -> str | None:
    part = get_calendar_part(name) or ("day" if name.lower() == "date" else None)
    pattern = r"\D*[12]\d{3}(\D.*)?" if part == "year" else r"\D*([0-5]?\d(\.0)?)?\D*"
    if part and values and mostly_matches(pattern, values) and not COUNT.occurs_in(name):
        return part
    if len(values) > MAX_MONTH_COLUMN_VALUES:
        return None
    month_count = sum(split_words(value) in MONTH_NUMBER for value in values)
    return "month" if month_count >= MIN_MONTH_NAMES else None


def find_calendar_columns(sample: pd.DataFrame) -> dict[str, list[str]]:
    """Return the columns that hold a part of a date, by part: year, month and so on."""
    columns_by_part: dict[str, list[str]] = {}
    for name in sample.columns:
        values = [value for value in sample[name].unique().tolist() if value]
        if part := _infer_calendar_part(name, values):
            columns_by_part.setdefault(part, []).append(name)
    if "month" in columns_by_part and "year" not in columns_by_part:
        year_columns = [
            name
            for name in sample.columns[:LEADING_COLUMN_COUNT]
            if sample[name].str.fullmatch(r"(19|20)\d\d").all()
        ]
        columns_by_part["year"] = year_columns[:1]
    return columns_by_part


def _list_column_combinations(sample: pd.DataFrame) -> list[list[str]]:
    combinations = [
        [name]
        for name in sample.columns
        if re.search(r"\d\d", " ".join(sample[name].unique()[:DIGIT_PRETEST_SIZE]))
    ]
    columns_by_part = find_calendar_columns(sample)
    for year in columns_by_part.get("year", [])[:MAX_YEAR_COLUMNS]:
        for part in ("week", "month", "quarter"):
            combinations += [[year, name] for name in columns_by_part.get(part, [])]
        for month in columns_by_part.get("month", []):
            combinations += [[year, month, day] for day in columns_by_part.get("day", [])]
    return combinations


def _get_rank(candidate: DateCandidate) -> tuple[float, ...]:
    name = candidate.columns[0]
    return (
        len(candidate.distinct_days) == 1,
        candidate.dated_share < MIN_PREFERRED_DATED_SHARE,
        -PERIODS_PER_YEAR[candidate.frequency],
        NON_EVENT_DATE_WORDS.occurs_in(name),
        # A week number is less ambiguous than a day that stands for the week.
        not (candidate.precision == "week" or EVENT_DATE_WORDS.occurs_in(name)),
        not _has_date_name(name),
    )


def find_date_candidates(
    db: duckdb.DuckDBPyConnection, table: TextTable, sample: pd.DataFrame
) -> list[DateCandidate]:
    """Return each way to date the rows, the likeliest first.

    Args:
        db: Holds the sampled rows in the table `sample`.
        table: The table that was sampled.
        sample: The same rows, with the columns to consider.
    """
    candidates = []
    for columns in _list_column_combinations(sample):
        with suppress(Problem):
            if candidate := _parse_candidate(db, table, columns):
                candidates.append(candidate)
    return sorted(candidates, key=_get_rank)


def list_ambiguous_date_columns(candidates: list[DateCandidate]) -> list[str]:
    """Return the columns that could each be the date of a log's events, or [] if one is clear."""
    best, *others = candidates
    name = best.columns[0]
    if best.precision != "day" or len(best.columns) > 1 or EVENT_DATE_WORDS.occurs_in(name):
        return []
    alternatives = [
        other.columns[0]
        for other in others
        if other.precision == "day"
        and len(other.columns) == 1
        and len(other.distinct_days) > 1
        and not NON_EVENT_DATE_WORDS.occurs_in(other.columns[0])
        and other.dated_share >= MIN_PREFERRED_DATED_SHARE
        and (abs(other.row_days - best.row_days) > 1).mean() > MAX_DISAGREEMENT_SHARE
    ]
    return [name, *alternatives] if alternatives else []
