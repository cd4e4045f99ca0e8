"""The estimated reporting delay, and the vintage history from which it may be estimated."""

from dataclasses import dataclass
from datetime import date

from eventrate.models.nowcast.delay_distribution import DelayDistribution
from eventrate.models.nowcast.predictive import NowcastDistribution
from eventrate.models.nowcast.triangle import ReportingTriangle, TimeSteps
from eventrate.period_labels import DAYS_PER_YEAR, PERIODS_PER_YEAR, Frequency
from eventrate.series import CountSeries

SETTLED_QUANTILE = 0.95  # the quantile of the delay that replaces the default `settle_days`


@dataclass(frozen=True)
class VintageDelta:
    """The difference between one vintage and the previous one.

    Attributes:
        vintage_date: When the vintage was first read.
        data_hash: A digest of the source's bytes.
        last_row_date: The latest event date that has a row.
        increments: The net change in the count, by event date in ISO 8601 format.
    """

    vintage_date: date
    data_hash: str
    last_row_date: date
    increments: dict[str, float]


@dataclass(frozen=True)
class VintageHistory:
    """The successive vintages of one source.

    Attributes:
        frequency: The resolution of the event dates.
        start_date: The earliest event date that is retained.
        deltas: One for each vintage, oldest first. The first holds the entire counts.
    """

    frequency: Frequency
    start_date: date
    deltas: list[VintageDelta]


@dataclass(frozen=True)
class ReportingDelay:
    """What is known about the events that are not yet reported."""

    frequency: Frequency  # the length of a time step
    triangle: ReportingTriangle  # the counts by vintage and time step
    distribution: DelayDistribution  # of the delay, in time steps
    first_index: int  # the index of the first incomplete period
    edges: TimeSteps  # of the incomplete periods, which may extend beyond the last row
    nowcast: NowcastDistribution | None  # of those periods; None if there are none
    # Also uses each incomplete period that is informative about the rate. None if there is none.
    adjusted_series: CountSeries | None

    @property
    def settle_days(self) -> int:
        """The number of days within which SETTLED_QUANTILE of the reports arrive."""
        delay = self.distribution.quantile(SETTLED_QUANTILE)
        return round(delay * DAYS_PER_YEAR / PERIODS_PER_YEAR[self.frequency])
