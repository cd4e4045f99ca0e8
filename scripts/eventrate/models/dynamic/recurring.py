"""Peaks and dips that recur at the same position in the year or the month."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from eventrate.calendar import Calendar, DayArray
from eventrate.period_labels import DAYS_PER_WEEK, MONTHS_PER_YEAR, Frequency
from eventrate.series import FloatArray

# Between these absolute z-scores, an effect goes from being ignored to being applied in full.
RECURRING_SCORES = (2.0, 3.0)
# An effect recurs if it is seen in this fraction of the cycles, and in at least two.
MIN_RECURRING_FRACTION = 1 / 3
MAX_WEEKS_PER_MONTH = 5
POSITION_COUNT = MONTHS_PER_YEAR * MAX_WEEKS_PER_MONTH * DAYS_PER_WEEK


class Cycle(Enum):
    DAY_OF_MONTH = auto()
    DAY_OF_YEAR = auto()
    NTH_WEEKDAY = auto()  # such as the fourth Thursday of November
    NTH_LAST_WEEKDAY = auto()  # such as the last Monday of May

    def locate(self, days: DayArray) -> tuple[DayArray, DayArray]:
        """Return the index of each day's month or year, and the day's position in it."""
        months = Calendar("month")
        month = months.get_period_index(days)
        day_of_month = days - months.get_start_day(month)
        year, month_of_year = np.divmod(month, MONTHS_PER_YEAR)
        match self:
            case Cycle.DAY_OF_MONTH:
                return month, day_of_month
            case Cycle.DAY_OF_YEAR:
                position = day_of_month
            case Cycle.NTH_WEEKDAY:
                position = day_of_month - day_of_month % DAYS_PER_WEEK + days % DAYS_PER_WEEK
            case Cycle.NTH_LAST_WEEKDAY:
                days_left = months.get_start_day(month + 1) - 1 - days
                position = days_left - days_left % DAYS_PER_WEEK + days % DAYS_PER_WEEK
        return year, month_of_year * (POSITION_COUNT // MONTHS_PER_YEAR) + position


def list_cycles(period: Frequency) -> list[Cycle]:
    """Return the cycles that periods of this length can resolve."""
    if period == "year":
        return []
    return list(Cycle) if period == "day" else [Cycle.DAY_OF_YEAR]


@dataclass(frozen=True)
class RecurringEffects:
    """The mean and variance of an effect on the log rate, by position in a cycle."""

    cycle: Cycle
    mean: FloatArray
    variance: FloatArray

    def get_effects(self, edges: DayArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and variance for each period between `edges`, which are day numbers."""
        _, position = self.cycle.locate((edges[:-1] + edges[1:]) // 2)
        return self.mean[position], self.variance[position]


def estimate_recurring_effects(
    cycle: Cycle, edges: DayArray, residual: FloatArray, scores: FloatArray
) -> RecurringEffects:
    """Summarise the periods that contain each position of a cycle.

    Args:
        cycle: Defines the positions.
        edges: The first day number of each period, and the one after the last period.
        residual: Of each period's log rate. NaN marks a period to ignore.
        scores: Their z-scores.
    """
    cycle_index, position = cycle.locate(np.arange(edges[0], edges[-1]))
    cycle_index -= cycle_index[0]
    # An empty last column lets every position have a second largest score.
    table = np.full((2, POSITION_COUNT, cycle_index[-1] + 2), np.nan)
    table[:, position, cycle_index] = np.repeat([residual, np.abs(scores)], np.diff(edges), axis=1)
    residuals = np.sort(table[0])  # NaN sorts last
    is_known = ~np.isnan(residuals)
    known_count = is_known.sum(axis=1)
    positions = np.arange(POSITION_COUNT)

    descending_scores = -np.sort(-np.nan_to_num(table[1]))
    rank = np.maximum(np.ceil(known_count * MIN_RECURRING_FRACTION), 2).astype(int)
    strength = np.interp(descending_scores[positions, rank - 1], RECURRING_SCORES, (0.0, 1.0))
    residuals = np.nan_to_num(residuals)
    median = residuals[positions, [(known_count - 1) // 2, known_count // 2]].mean(axis=0)
    squares = np.sum(is_known * (residuals - median[:, None]) ** 2, axis=1)
    variance = squares / np.maximum(known_count - 1, 1)
    return RecurringEffects(cycle, strength * median, strength * variance)
