"""The regression terms of the log rate: an intercept, annual harmonics, weekdays and holidays."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from eventrate.calendar import Calendar, DayArray, get_midpoints
from eventrate.models.dynamic.holiday_terms import (
    HOLIDAY_NOISE_FRACTION,
    HOLIDAY_SDS,
    build_holiday_columns,
)
from eventrate.models.dynamic.hyperparameters import Hyperparameters
from eventrate.period_labels import DAYS_PER_WEEK
from eventrate.series import BoolArray, FloatArray, IndexArray

MAX_HARMONICS = 6
HARMONIC_DECAY = (
    1.75  # the prior standard deviation of harmonic k is proportional to k to minus this
)


class Term(IntEnum):
    INTERCEPT = auto()
    SEASON = auto()
    WEEKDAY = auto()
    HOLIDAY = auto()


@dataclass(frozen=True)
class Design:
    """A design matrix with a row for each period.

    Attributes:
        matrix: Its first column is the intercept's.
        terms: The Term of each column.
        calendar: Defines the periods.
    """

    matrix: FloatArray
    terms: IndexArray
    calendar: Calendar

    @property
    def has_holiday(self) -> BoolArray:
        """Whether each period is a day or week whose count a holiday may move far."""
        return (self.calendar.period in ("day", "week")) & np.any(
            self.matrix[:, self.terms == Term.HOLIDAY] != 0, axis=1
        )

    def replace_holiday_effects(self, effects: FloatArray) -> FloatArray:
        """Return `Screening.get_effects`, with no offset and a fixed variance near holidays."""
        holiday_variance = (HOLIDAY_NOISE_FRACTION * HOLIDAY_SDS[self.calendar.period]) ** 2
        return np.where(self.has_holiday, [[0], [holiday_variance]], effects)

    def compute_prior_precision(self, hyperparameters: Hyperparameters) -> FloatArray:
        """Return each coefficient's prior precision at each point. The intercept's is zero."""
        is_season = self.terms == Term.SEASON
        harmonic = np.arange(is_season.sum()) // 2 + 1
        sd = np.full((len(hyperparameters), len(self.terms)), np.inf)
        sd[:, is_season] = hyperparameters.season_sd[:, None] / harmonic**HARMONIC_DECAY
        sd[:, self.terms == Term.WEEKDAY] = hyperparameters.weekday_sd[:, None]
        sd[:, self.terms == Term.HOLIDAY] = HOLIDAY_SDS[self.calendar.period]
        return sd**-2


def _build_harmonics(fraction: FloatArray, cycle_length: int) -> FloatArray:
    # A cycle of n periods has n - 1 contrasts. The omitted cosine is zero at every midpoint.
    column = np.arange(min(cycle_length - 1, 2 * MAX_HARMONICS))
    return np.sin(2 * np.pi * ((column // 2 + 1) * fraction[:, None] + column % 2 / 4))


def build_design(calendar: Calendar, edges: DayArray) -> Design:
    """Return the design matrix of consecutive periods.

    Args:
        calendar: Defines the periods and the holidays.
        edges: The first day number of each period, and the one after the last period.
    """
    blocks = {
        Term.INTERCEPT: np.ones((len(edges) - 1, 1)),
        Term.SEASON: _build_harmonics(get_midpoints(edges) % 1, calendar.per_year),
    }
    if calendar.period == "day":
        blocks[Term.WEEKDAY] = _build_harmonics(edges[:-1] / DAYS_PER_WEEK % 1, DAYS_PER_WEEK)
    if calendar.holidays and calendar.period != "year":
        blocks[Term.HOLIDAY] = build_holiday_columns(calendar, edges)
    terms = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    return Design(np.hstack(list(blocks.values())), terms, calendar)
