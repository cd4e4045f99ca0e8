"""Detect cumulative counts, and difference them into counts per period."""

from enum import Enum, auto

import numpy as np
import pandas as pd

from eventrate.calendar import Calendar
from eventrate.config import AggregationSettings
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.word_lists import CUMULATIVE, normalize_name
from eventrate.period_labels import DAYS_PER_WEEK

# Counts restart each year if the sum of the years' first values is below this share of the last's.
MAX_RESET_RATIO = 0.5

# Detection
MIN_RISING_PERIODS = 2  # one rise is no evidence
MAX_DECREASES_PER_INCREASE = 0.1  # corrections make a cumulative count fall, but seldom
# Counts per period would have fallen at some time within this many periods.
MIN_RISING_PERIODS_IF_POSSIBLE = {"day": 10, "week": 12, "month": 15, "quarter": 30}
MIN_RISING_PERIODS_IF_LIKELY = 40
# A shorter rise is suspect if its first value is within a small multiple of the first increments.
MIN_RISING_PERIODS_FROM_ZERO = 4
FIRST_INCREMENT_COUNT = 3
MAX_FIRST_VALUE_RATIO = 2.5
MAX_CORRECTION_SHARE = 0.05  # sum of the decreases, as a share of the sum of the increases

# Differencing. A first value may include any number of earlier periods (a backlog), so it is
# compared with the mean of the next increments.
LOOKAHEAD_PERIODS = 5
# At the start of a year, it is one increment if it is at most FACTOR * mean + MARGIN.
YEAR_START_FACTOR = 2
YEAR_START_MARGIN = 3
# A series that starts later than the table may also have a share of the other series' increments.
LATE_START_FACTOR = 5
LATE_START_MARGIN = 20
LATE_START_SHARE = 0.1
# A fall by more than this share, from above this count, is a break in the series and no correction.
MAX_CORRECTION_DROP = 0.5
MAX_COUNT_WITHOUT_BREAKS = 20


class CumulativeEvidence(Enum):
    """How strongly a column's values suggest that they are cumulative."""

    NONE = auto()
    POSSIBLE = auto()
    LIKELY = auto()


def is_cumulative(settings: AggregationSettings) -> bool | None:
    """Return whether the count column is cumulative, or None if the config does not say.

    Args:
        settings: `cumulative` is a boolean, None, or a list of column names.
    """
    if not isinstance(settings.cumulative, list):
        return settings.cumulative
    count_column = normalize_name(settings.columns.count or "")
    return True if count_column in map(normalize_name, settings.cumulative) else None


def _compute_increments(panel: pd.DataFrame, frequency: Calendar) -> pd.DataFrame:
    """Return the known counts of `panel`, each with its difference from the one before."""
    known = panel[panel["count"].notna()]
    previous = known.groupby("series")[["period_index", "count"]].shift()
    start_days = frequency.get_start_day(known.period_index)
    years = pd.Series(frequency.with_frequency("year").get_period_index(start_days), known.index)
    is_new_year = (years.groupby(known.series).diff() > 0) & (frequency.period != "year")
    resets_yearly = (
        known["count"][is_new_year].sum() < MAX_RESET_RATIO * previous["count"][is_new_year].sum()
    )
    is_reset = is_new_year & resets_yearly
    previous_count = previous["count"].mask(is_reset, 0)
    return known.assign(
        previous_count=previous_count,
        previous_period=previous.period_index,
        increment=known["count"] - previous_count,
        is_reset=is_reset,
    )


def detect_cumulative(panel: pd.DataFrame, frequency: Calendar, column: str) -> CumulativeEvidence:
    """Distinguish cumulative counts from an upward trend, which starts high and falls at times.

    Args:
        panel: The columns series, period_index and count, sorted by the first two.
        frequency: The period that one row covers.
        column: The name of the count column.
    """
    increments = _compute_increments(panel, frequency)
    changes = increments[~increments.is_reset & increments.increment.notna()]
    increases = changes[changes.increment > 0]
    decreases = changes[changes.increment < 0]
    rising_period_count = increases.period_index.nunique()
    has_many_decreases = len(decreases) > MAX_DECREASES_PER_INCREASE * len(increases)
    if rising_period_count < MIN_RISING_PERIODS or has_many_decreases:
        return CumulativeEvidence.NONE
    if CUMULATIVE.occurs_in(column):
        return CumulativeEvidence.LIKELY
    # Random counts are not constant, so a linear series is suspect only if it starts at one step.
    if (changes.groupby("series").increment.nunique() == 1).all():
        starts_at_one_step = (increments["count"] == increments.increment.max()).any()
        is_possible = (increases.increment > 1).all() and starts_at_one_step
        return CumulativeEvidence.POSSIBLE if is_possible else CumulativeEvidence.NONE
    if rising_period_count >= MIN_RISING_PERIODS_IF_LIKELY and frequency.period != "year":
        return CumulativeEvidence.LIKELY

    first_value = increments[increments.increment.isna()]["count"].sum()
    period_increments = increases.groupby("period_index").increment.sum()
    first_increment = period_increments.iloc[:FIRST_INCREMENT_COUNT].mean()
    rises_from_zero = (
        first_value <= MAX_FIRST_VALUE_RATIO * first_increment
        and rising_period_count >= MIN_RISING_PERIODS_FROM_ZERO
        and decreases.increment.sum() >= -MAX_CORRECTION_SHARE * increases.increment.sum()
    )
    min_period_count = MIN_RISING_PERIODS_IF_POSSIBLE.get(frequency.period, np.inf)
    if rises_from_zero or rising_period_count >= min_period_count:
        return CumulativeEvidence.POSSIBLE
    return CumulativeEvidence.NONE


def validate_not_cumulative(
    rows: ParsedRows, panel: pd.DataFrame, frequency: Calendar, column: str
) -> None:
    """Raise an AmbiguousInputError if detect_cumulative finds any evidence."""
    evidence = detect_cumulative(panel, frequency, column)
    if evidence is not CumulativeEvidence.NONE:
        raise AmbiguousInputError(
            f"{rows.display_name}: the counts hardly ever fall, as in a running total.",
            [
                SuggestedSetting("cumulative", True, "each is the total so far"),
                SuggestedSetting("cumulative", False, "each is its own period's count"),
            ],
            code=ValidationCode.CUMULATIVE_COUNTS,
            is_likely=evidence is CumulativeEvidence.LIKELY,
            column=column or None,
        )


def _flag_backlogs(increments: pd.DataFrame, frequency: Calendar) -> pd.Series:
    """Flag each series' first value, unless it resembles a single increment."""
    counts = increments["count"]
    periods = increments.period_index
    by_series = increments.increment.clip(lower=0).groupby(increments.series)
    next_increments = [by_series.shift(-lead) for lead in range(1, LOOKAHEAD_PERIODS + 1)]
    next_mean = pd.concat(next_increments, axis=1).mean(axis=1).fillna(0)

    start_days = frequency.get_start_day(periods)
    days_into_year = start_days - frequency.with_frequency("year").get_period_start(start_days)
    is_year_start = days_into_year < (DAYS_PER_WEEK if frequency.period == "week" else 1)
    starts_with_year = (counts <= YEAR_START_FACTOR * next_mean + YEAR_START_MARGIN) & is_year_start

    period_totals = increments.increment.groupby(periods).transform("sum")
    max_late_count = (
        LATE_START_MARGIN + LATE_START_FACTOR * next_mean + LATE_START_SHARE * period_totals
    )
    starts_late = (periods > periods.min()) & (counts <= max_late_count)
    return increments.increment.isna() & (counts > 0) & ~starts_with_year & ~starts_late


def difference_counts(
    panel: pd.DataFrame, frequency: Calendar, calendar: Calendar
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Take first differences of cumulative counts.

    Args:
        panel: As SeriesTable.panel.
        frequency: The period that one row covers.
        calendar: The periods of the analysis. An increment that spans two of them is unknown.

    Returns:
        The known rows of `panel` with increments as counts, and the spans whose increments are
        unknown, with the columns series, group, start and stop (period indices).
    """
    increments = _compute_increments(panel, frequency)
    periods = increments.period_index
    is_backlog = _flag_backlogs(increments, frequency)
    is_break = (increments.increment < -MAX_CORRECTION_DROP * increments.previous_count) & (
        increments.previous_count > MAX_COUNT_WITHOUT_BREAKS
    )
    start_periods = increments.previous_period.fillna(periods - 1).astype(np.int64) + 1
    first_analysis_period = calendar.get_period_index(frequency.get_start_day(start_periods))
    last_analysis_period = calendar.get_period_index(frequency.get_start_day(periods))
    crosses_boundary = first_analysis_period != last_analysis_period
    may_have_events = (increments.increment != 0) | increments.is_reset
    is_unknown = is_backlog | (crosses_boundary & may_have_events) | is_break
    spans = increments[["series", "group"]].assign(start=start_periods, stop=periods + 1)
    counts = increments.increment.fillna(increments["count"]).mask(is_backlog | is_break, 0)
    return increments.assign(count=counts)[panel.columns], spans[is_unknown]
