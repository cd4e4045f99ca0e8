"""Vectorised conversions between periods and day numbers, which count days from 1970-01-01."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum, auto

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventrate.errors import ConfigError
from eventrate.period_labels import (
    DAYS_PER_WEEK,
    MONTHS_PER_PERIOD,
    PERIODS_PER_YEAR,
    WEEKDAYS,
    Frequency,
    Weekday,
    format_label,
    parse_span,
)
from eventrate.series import FloatArray

DayArray = NDArray[np.int64]
EPOCH = date(1970, 1, 1)

# Dates that are only approximately weekly or monthly need this many intervals as evidence.
MIN_APPROXIMATE_INTERVALS = 10
# Holidays move a few weekly dates, and some tables restart their weeks each January.
MIN_WEEKLY_FRACTION = 0.8
MAX_MONTHLY_INTERVAL_RANGE = 7  # days; dates such as each first Monday are 28 or 35 days apart


class CalendarCode(StrEnum):
    INVALID_PERIOD = auto()


def to_day_number(value: date) -> int:
    """Return the number of days since EPOCH.

    Args:
        value: A date, which may precede EPOCH.
    """
    return (value - EPOCH).days


def to_date(day: int | np.integer) -> date:
    """Return the date of a day number.

    Args:
        day: The number of days since EPOCH.
    """
    return EPOCH + timedelta(days=int(day))


@dataclass(frozen=True)
class Calendar:
    """A partition of time into consecutively numbered periods.

    Args:
        period: The length of each period.
        year_start: The month in which years start. Quarters always start in January.
        week_start: The day on which weeks start.
        holidays: A region of the `holidays` package such as GB-ENG, or dates.
    """

    period: Frequency
    year_start: int = 1
    week_start: Weekday = "monday"
    holidays: str | tuple[date, ...] = ()

    @property
    def per_year(self) -> int:
        """The nominal number of periods in a year."""
        return PERIODS_PER_YEAR[self.period]

    def with_frequency(self, period: Frequency) -> Calendar:
        """Return a calendar that differs only in `period`.

        Args:
            period: The length of its periods.
        """
        return replace(self, period=period)

    @property
    def _origin(self) -> int:
        """The month number or day number on which period 0 starts."""
        if self.period == "week":
            return WEEKDAYS.index(self.week_start) - EPOCH.weekday()
        return self.year_start - 1 if self.period == "year" else 0

    def get_period_index(self, day: ArrayLike) -> DayArray:
        """Return the index of the period that contains each day.

        Args:
            day: Day numbers.
        """
        days = np.asarray(day, dtype=np.int64)
        if self.period in MONTHS_PER_PERIOD:
            months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
            return (months - self._origin) // MONTHS_PER_PERIOD[self.period]
        return (days - self._origin) // DAYS_PER_WEEK if self.period == "week" else days

    def get_start_day(self, index: ArrayLike) -> DayArray:
        """Return the day number on which each period starts.

        Args:
            index: Period indices.
        """
        indices = np.asarray(index, dtype=np.int64)
        if self.period in MONTHS_PER_PERIOD:
            months = np.asarray(indices * MONTHS_PER_PERIOD[self.period] + self._origin)
            return months.astype("M8[M]").astype("M8[D]").astype(np.int64)
        return indices * DAYS_PER_WEEK + self._origin if self.period == "week" else indices

    def get_period_start(self, day: ArrayLike, period_offset: ArrayLike = 0) -> DayArray:
        """Return the first day of the period that contains each day.

        Args:
            day: Day numbers.
            period_offset: The number of periods by which to advance the result.
        """
        return self.get_start_day(self.get_period_index(day) + np.asarray(period_offset))

    def get_labels(self, starts: DayArray) -> list[str]:
        """Return each period's label, such as 2021-Q3.

        Args:
            starts: The day number on which each period starts.
        """
        return [format_label(self.period, to_date(start)) for start in starts]

    def parse_span(self, text: str) -> tuple[int, int]:
        """Return the first day number of a span, and the one after its last.

        Args:
            text: A period label or a range of labels, from the config.
        """
        try:
            start, stop = parse_span(text, self.year_start, self.week_start)
        except ValueError as error:
            raise ConfigError(
                f"The config's period {text!r} does not fit year_start and week_start: {error}.",
                CalendarCode.INVALID_PERIOD,
            ) from None
        return to_day_number(start), to_day_number(stop)

    def compute_years_between(self, start: ArrayLike, stop: ArrayLike) -> FloatArray:
        """Return the length of each span in years, by the actual/actual day count.

        Each year of this calendar is exactly 1, and a day is 1/365 or 1/366.

        Args:
            start: The first day number of each span.
            stop: The day number after its last.
        """
        start_year, start_fraction = self._split_year(start)
        stop_year, stop_fraction = self._split_year(stop)
        return (stop_year - start_year) + (stop_fraction - start_fraction)

    def _split_year(self, day: ArrayLike) -> tuple[DayArray, FloatArray]:
        """Return each day's year index, and the fraction of that year that precedes it."""
        years = self.with_frequency("year")
        year_index = years.get_period_index(day)
        start = years.get_start_day(year_index)
        stop = years.get_start_day(year_index + 1)
        return year_index, (np.asarray(day) - start) / (stop - start)


compute_years_between = Calendar("year").compute_years_between


def get_midpoints(edges: DayArray) -> FloatArray:
    """Return the middle of each period in decimal years: that of 2021 is 2021.5.

    Args:
        edges: The first day number of each period, and the one after the last period.
    """
    edge_years = EPOCH.year + compute_years_between(0, edges)
    return (edge_years[1:] + edge_years[:-1]) / 2


def infer_frequency(days: DayArray) -> Frequency:
    """Return the period that each date stands for: a month, if all are the 1st of a month.

    Args:
        days: Distinct day numbers, in ascending order.
    """
    if len(days) < 2:
        return "day"
    months = Calendar("month")
    month_indices = months.get_period_index(days)
    month_intervals = np.diff(month_indices)
    days_from_start = days - months.get_start_day(month_indices)
    days_to_end = months.get_start_day(month_indices + 1) - days
    if np.ptp(days_from_start) == 0 or np.ptp(days_to_end) == 0:
        month_step = np.gcd.reduce(month_intervals)
        if month_step % MONTHS_PER_PERIOD["year"] == 0:
            return "year"
        return "quarter" if month_step % MONTHS_PER_PERIOD["quarter"] == 0 else "month"
    intervals = np.diff(days)
    if np.gcd.reduce(intervals) == DAYS_PER_WEEK:
        return "week"
    if len(intervals) < MIN_APPROXIMATE_INTERVALS:
        return "day"
    if np.mean(intervals == DAYS_PER_WEEK) >= MIN_WEEKLY_FRACTION:
        return "week"
    is_monthly = (month_intervals == 1).all() and np.ptp(intervals) <= MAX_MONTHLY_INTERVAL_RANGE
    return "month" if is_monthly else "day"
