"""Find the periods of a count table that are not final, from marks, flag columns or low counts."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from eventrate.calendar import Calendar, DayArray
from eventrate.config import AggregationSettings
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.date_column import REMARKED, UNMARKED
from eventrate.ingest.validation.series_table import SeriesTable
from eventrate.ingest.word_lists import PROVISIONAL_PATTERN, WordList, normalize_name
from eventrate.period_labels import Frequency


class TrailingWindow(NamedTuple):
    baseline_length: int  # earlier periods, whose minimum rate is the baseline
    max_low_periods: int  # last periods that can be incomplete together


TRAILING_WINDOWS = {
    "year": TrailingWindow(3, 1),
    "quarter": TrailingWindow(4, 1),
    "month": TrailingWindow(12, 2),
    "week": TrailingWindow(8, 3),
    "day": TrailingWindow(7, 5),
}
FLAG_COLUMN_WORDS = WordList("flags? status complete~ final covered coverage notes? remarks?")

# A column flags the last dates if it is constant over this many dates before them,
MIN_CONSTANT_DATES = 3
# and they are few: this many, or a share of all dates that depends on the column's name.
MAX_FLAGGED_DATES = 2
MAX_FLAGGED_SHARE_IF_NAMED = 0.5
MAX_FLAGGED_SHARE_IF_UNNAMED = 0.05

# A count is low if its ratio to the baseline is below MAX_LOW_RATIO, and below RECORD_MARGIN times
# the lowest ratio in the last RECORD_PERIODS periods, by more than Poisson noise.
MAX_LOW_RATIO = 0.7
RECORD_MARGIN = 0.9
RECORD_PERIODS = 50
MIN_DEFICIT_Z_SCORE = 3
# Holidays recur, so a weekly baseline includes the weeks 50 to 54 weeks earlier.
SEASONAL_LAG_WEEKS = 50
SEASONAL_WINDOW_WEEKS = 5
MIN_BASELINE_PERIODS = 2  # one period gives no range


def find_flagged_periods(
    rows: ParsedRows,
    table: SeriesTable,
    condition: str,
    frequency: Calendar,
    settings: AggregationSettings,
) -> list[int]:
    """Return the last periods in which a column that was constant changes, in any language.

    Args:
        rows: A count table.
        table: The same rows, by series.
        condition: SQL that selects the rows of `table`.
        frequency: The period that one row covers.
        settings: Its group and filter columns are not flags.
    """
    used_columns = [*table.key_columns, *settings.columns.groups, *settings.filter]
    used_names = set(map(normalize_name, used_columns))
    flagged_periods = []
    for index, (name, is_numeric) in enumerate(rows.categories.items()):
        has_flag_name = FLAG_COLUMN_WORDS.occurs_in(name) or re.search(PROVISIONAL_PATTERN, name)
        if normalize_name(name) in used_names or (is_numeric and not has_flag_name):
            continue
        text = f"lower(coalesce(category{index}, ''))"
        # A date with several texts gets a value that equals no other date's.
        by_date = rows.query(
            f"day, if(min({text}) = max({text}), min({text}), 'varied ' || day) AS text",
            f"WHERE {condition} AND count IS NOT NULL GROUP BY 1 ORDER BY 1",
        )
        is_unchanged = by_date.text == by_date.text[0]
        constant_count = int(is_unchanged.cummin().sum())
        max_share = MAX_FLAGGED_SHARE_IF_NAMED if has_flag_name else MAX_FLAGGED_SHARE_IF_UNNAMED
        max_flagged = max(MAX_FLAGGED_DATES, max_share * len(by_date))
        if constant_count >= MIN_CONSTANT_DATES and len(by_date) - constant_count <= max_flagged:
            flagged_periods += frequency.get_period_index(by_date.day[~is_unchanged]).tolist()
    return flagged_periods


def find_marked_periods(table: SeriesTable, flagged_periods: list[int]) -> DayArray:
    """Return the periods with a remark, and the trailing run of those with a footnote or flag.

    Args:
        table: A count table. Footnotes are ignored if every period has one.
        flagged_periods: From find_flagged_periods.
    """
    known_rows = table.rows[table.rows["count"].notna()]
    marks = known_rows.groupby("period_index").provisional_mark.max()
    unmarked_periods = marks.index[(marks == UNMARKED) & ~marks.index.isin(flagged_periods)]
    is_trailing = marks.index > unmarked_periods.max() if len(unmarked_periods) else False
    return marks.index[(marks == REMARKED) | is_trailing].to_numpy(np.int64)


def find_low_periods(
    panel: pd.DataFrame, frequency: Calendar, settings: AggregationSettings
) -> DayArray:
    """Return the last periods, if their rate fell further than in any recent period.

    Args:
        panel: As SeriesTable.panel.
        frequency: The period that one row covers.
        settings: Says whether the exposures in `panel` can be summed.
    """
    totals = panel[panel["count"].notna()].groupby("period_index")[["count", "exposure"]].sum()
    if not settings.columns.exposure or settings.exposure.same_across:
        totals["exposure"] = 1.0
    return _find_low_totals(totals[totals.exposure > 0], frequency.period)


def _compute_baseline(rates: pd.Series, period: Frequency) -> pd.Series:
    """Return the rolling minimum of the rates before each period."""
    window = rates.rolling(TRAILING_WINDOWS[period].baseline_length, MIN_BASELINE_PERIODS)
    baseline = window.min().shift()
    if period != "week":
        return baseline
    return baseline.clip(upper=rates.shift(SEASONAL_LAG_WEEKS).rolling(SEASONAL_WINDOW_WEEKS).min())


def _find_low_totals(totals: pd.DataFrame, period: Frequency) -> DayArray:
    rates = totals["count"] / totals.exposure
    baseline = _compute_baseline(rates, period)
    # Future periods are often filled with zeros, however many they are.
    zero_count = int((totals["count"][::-1] == 0).cummin().sum())
    if 0 < zero_count < len(rates) - 1:
        expected_total = baseline.iloc[-zero_count] * totals.exposure[-zero_count:].sum()
        # The z-score of a zero count is the square root of its expectation.
        if expected_total > MIN_DEFICIT_Z_SCORE**2:
            earlier_periods = _find_low_totals(totals[:-zero_count], period)
            return np.append(earlier_periods, totals.index[-zero_count:].to_numpy(np.int64))
    max_length = min(TRAILING_WINDOWS[period].max_low_periods, len(rates) - MIN_BASELINE_PERIODS)
    for length in range(max_length, 0, -1):
        counts = totals["count"][-length:]
        expected = baseline.iloc[-length] * totals.exposure[-length:]
        past_ratios = (rates / baseline).iloc[-length - RECORD_PERIODS : -length]
        record_ratio = np.fmin(1, past_ratios.replace(np.inf, 1).min())
        is_low = counts < min(MAX_LOW_RATIO, RECORD_MARGIN * record_ratio) * expected
        is_significant = expected - counts > MIN_DEFICIT_Z_SCORE * np.sqrt(expected.clip(lower=0))
        if (is_low & is_significant).all():
            return totals.index[-length:].to_numpy(np.int64)
    return np.array([], np.int64)
