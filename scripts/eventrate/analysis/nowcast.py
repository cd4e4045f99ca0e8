"""The nowcast stage: the final counts of incomplete periods, and the reporting delay."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.completeness.reporting_delay import ReportingDelay
from eventrate.analysis.projection import Projection
from eventrate.analysis.result import StageResult, Tables
from eventrate.models.distributions import Distribution
from eventrate.models.nowcast.backtest import NowcastBacktest, backtest_nowcast
from eventrate.period_labels import Frequency
from eventrate.series import FloatArray

UPPER_DELAY_QUANTILE = 0.9  # published with the median delay
MAX_TABULATED_QUANTILE = 0.995  # delays.csv ends here, since the tail may be very long


class DelaySource(StrEnum):
    """What the delay is estimated from. The values are published in summary.json."""

    REPORT_DATES = "report dates"
    ARCHIVE = "archive"


@dataclass(frozen=True)
class Nowcast(StageResult, Distribution):
    """The predictive distribution of each incomplete period's final count."""

    source: DelaySource  # what the delay is estimated from
    delay_frequency: Frequency  # the unit of the delays
    is_delay_from_first_row: bool  # whether delays start when a count table first lists the date
    median_delay: int  # the 50% quantile of the delay
    upper_delay: int  # the 90% quantile of the delay
    period_labels: list[str]  # the labels of the incomplete periods
    reported: FloatArray  # their counts so far, including events without a usable report date
    interval_probability: float  # of the published intervals
    # These two have large arrays, which a notebook would otherwise print.
    reporting_delay: ReportingDelay = field(repr=False)  # with the nowcast of unreported events
    projection: Projection | None = field(repr=False)  # of the last period, if that is a year

    @cached_property
    def backtest(self) -> NowcastBacktest | None:
        """The accuracy of earlier nowcasts, computed on first use since it repeats each of them."""
        delay = self.reporting_delay
        if not delay.nowcast:
            return None
        return backtest_nowcast(delay.triangle, delay.edges, self.interval_probability)

    def quantile(self, p: float) -> FloatArray:
        """Return a quantile of each incomplete period's final count.

        Args:
            p: A probability.
        """
        distribution = self.reporting_delay.nowcast
        unreported = distribution.unreported.quantile(p) if distribution else np.zeros(0)
        final = self.reported[: len(unreported)] + unreported
        if self.projection:
            return np.append(final, max(self.projection.quantile(p), self.reported[-1]))
        return final


def _build_tables(nowcast: Nowcast) -> Tables:
    lower, upper = nowcast.interval(nowcast.interval_probability)
    periods = {
        "period": nowcast.period_labels,
        "reported": nowcast.reported,
        "median": nowcast.quantile(0.5),
        "lower": lower,
        "upper": upper,
    }
    delay = nowcast.reporting_delay
    cdf = delay.distribution.cdf[: delay.distribution.quantile(MAX_TABULATED_QUANTILE) + 1]
    delays = {"delay": range(len(cdf)), "unit": delay.frequency, "share": cdf}
    return {"nowcast": pd.DataFrame(periods), "delays": pd.DataFrame(delays)}


def nowcast_periods(
    counts: PeriodCounts, projection: Projection | None, interval_probability: float
) -> Nowcast | None:
    """Tabulate the final counts of the incomplete periods. Return None if the delay is unknown.

    Args:
        counts: The counts by period, with their estimated reporting delay.
        projection: The current year's total, which is that year's nowcast if periods are years.
        interval_probability: The probability of each interval.
    """
    delay = counts.reporting_delay
    if not (delay and counts.timeline):
        return None
    period_count = len(delay.nowcast.reported) if delay.nowcast else 0
    indices = delay.first_index + np.arange(period_count)
    current_year = None
    if projection and counts.period == "year":
        year_indices = np.flatnonzero(counts.labels == projection.label)
        if len(year_indices) and year_indices[0] > indices.max(initial=-1):
            current_year = projection
            indices = np.append(indices, year_indices)

    calendar = counts.timeline.calendar
    start_days = calendar.get_period_start(counts.periods.start.iloc[0], indices)
    nowcast = Nowcast(
        source=DelaySource.REPORT_DATES if counts.reports else DelaySource.ARCHIVE,
        delay_frequency=delay.frequency,
        is_delay_from_first_row=not (counts.reports or counts.is_log),
        median_delay=delay.distribution.quantile(0.5),
        upper_delay=delay.distribution.quantile(UPPER_DELAY_QUANTILE),
        period_labels=calendar.get_labels(start_days),
        reported=counts.periods["count"].reindex(indices).fillna(0).to_numpy(float),
        interval_probability=interval_probability,
        reporting_delay=delay,
        projection=current_year,
        tables={},
    )
    return replace(nowcast, tables=_build_tables(nowcast))
