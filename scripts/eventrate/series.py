"""CountSeries, the input of every model, and the shared array type aliases."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

lazy from eventrate.calendar import Calendar, DayArray

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]


@dataclass(frozen=True)
class CountSeries:
    """Counts and exposures of consecutive periods.

    Args:
        count: The number of events. May be NaN where `used` is False.
        exposure: In the unit of the rate's denominator. May be NaN where `used` is False.
        used: Whether each period enters the likelihood.
        time: The middle of each period in decimal years: that of 2021 is 2021.5.
        calendar: Defines the periods. Rows without dates are treated as years.
        first_period: The calendar's index of the first period.
        exposure_variance: The variance of each log exposure, if the exposures are estimates.
    """

    count: FloatArray
    exposure: FloatArray
    used: BoolArray
    time: FloatArray
    calendar: Calendar
    first_period: int
    exposure_variance: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, index: slice) -> CountSeries:
        variance = self.exposure_variance
        return replace(
            self,
            count=self.count[index],
            exposure=self.exposure[index],
            used=self.used[index],
            time=self.time[index],
            first_period=self.first_period + index.indices(len(self))[0],
            exposure_variance=None if variance is None else variance[index],
        )

    @property
    def per_year(self) -> int:
        """The nominal number of periods in a year: 1, 4, 12, 52 or 365."""
        return self.calendar.per_year

    def get_edges(self, start: int, stop: int) -> DayArray:
        """Return the first day number of each period, and the one after the last period.

        Args:
            start: Index of the first period.
            stop: Index after the last period, which may lie beyond the end of the series.
        """
        return self.calendar.get_start_day(self.first_period + np.arange(start, stop + 1))

    @property
    def used_span(self) -> range:
        """The indices from the first used period to the last."""
        first_index, last_index = np.flatnonzero(self.used)[[0, -1]].tolist()
        return range(first_index, last_index + 1)

    def keep_last_used(self, period_count: int) -> CountSeries:
        """Return a copy in which only the last `period_count` used periods are used."""
        later_count = self.used.sum() - np.cumsum(self.used)
        return replace(self, used=self.used & (later_count < period_count))

    @property
    def observed(self) -> tuple[FloatArray, FloatArray]:
        """`count` and `exposure` with zeros in unused periods, which then add nothing to a sum."""
        return np.where(self.used, self.count, 0.0), np.where(self.used, self.exposure, 0.0)
