"""Observed minus expected counts after a date, where the expected are forecast from before it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.result import MedianEstimate
from eventrate.models.distributions import GammaMixture
from eventrate.models.dynamic.fit import fit_dynamic_model
from eventrate.models.dynamic.state import PATH_COUNT, summarise_paths
from eventrate.models.rate_ratio import RateRatio, estimate_rate_ratio
from eventrate.series import BoolArray, FloatArray

# Bounds the memory for a long window, as periods times paths.
MAX_PATH_VALUES = 4_000_000


@dataclass(frozen=True)
class Counterfactual:
    """The total count in a window after the intervention, and its forecast from earlier data."""

    first: str  # label of the first period in the window
    last: str  # label of the last
    periods: int  # number of used periods in the window
    omitted_periods: int  # number of periods between `first` and `last` that are not used
    observed: float
    expected: MedianEstimate
    ratio: RateRatio  # of the two Poisson means
    too_short: bool  # whether the earlier data are too short to estimate seasonality

    @property
    def excess(self) -> MedianEstimate:
        """The observed count less the expected."""
        expected = self.expected
        bounds = self.observed - expected.upper, self.observed - expected.lower
        return MedianEstimate(self.observed - expected.median, *bounds)

    @property
    def share(self) -> MedianEstimate | None:
        """The excess as a fraction of the expected count, unless that may be zero."""
        expected = self.expected
        if not expected.lower:
            return None
        counts = np.array([expected.median, expected.upper, expected.lower])
        return MedianEstimate(*(self.observed / counts - 1))

    @property
    def is_clear(self) -> bool:
        """Whether the interval of the excess excludes zero."""
        return not self.expected.lower <= self.observed <= self.expected.upper


def _tabulate_excess(
    observed: FloatArray, expected_mean: GammaMixture, interval_probability: float
) -> pd.DataFrame:
    predictive = expected_mean.predict(1)
    expected = predictive.quantile(0.5)
    lower, upper = predictive.interval(interval_probability)
    return pd.DataFrame(
        {
            "observed": observed,
            "expected": expected,
            "expected_lower": lower,
            "expected_upper": upper,
            "excess": observed - expected,
            "excess_lower": observed - upper,
            "excess_upper": observed - lower,
            "share": observed / np.where(expected > 0, expected, np.nan) - 1,
        }
    )


def estimate_excess(
    counts: PeriodCounts,
    is_before: BoolArray,
    window: BoolArray,
    prior: tuple[float, float],
    interval_probability: float,
) -> tuple[Counterfactual, pd.DataFrame]:
    """Return the window's total, and the table `excess`, by period and cumulatively.

    Args:
        counts: Count and exposure of each period.
        is_before: Mask of the periods to fit.
        window: Mask of the later used periods to compare.
        prior: Shape and rate of the Gamma prior on the average rate before the date.
        interval_probability: Probability of each central interval.
    """
    series = counts.series
    fit = fit_dynamic_model(replace(series, used=is_before), prior)
    indices = np.flatnonzero(window)
    exposure = np.where(window, series.exposure, 0)[fit.span.stop : indices[-1] + 1]
    by_period = fit.predict_periods(exposure)
    cumulative = by_period
    if len(indices) > 1:
        path_count = min(PATH_COUNT, MAX_PATH_VALUES // len(exposure))
        periods = fit.get_following_periods(len(exposure))
        mean, variance = fit.state.simulate_paths(periods, exposure, path_count)
        is_compared = exposure > 0
        cumulative = summarise_paths(mean[is_compared].cumsum(0), variance[is_compared].cumsum(0))

    observed = series.count[window]
    period_rows = _tabulate_excess(observed, by_period, interval_probability)
    cumulative_rows = _tabulate_excess(observed.cumsum(), cumulative, interval_probability)
    cumulative_rows.iloc[0] = period_rows.iloc[0]  # the same quantity, without simulation error
    labels = counts.labels[window]
    axis = pd.DataFrame({"period": labels, "time": series.time[window]})
    total = cumulative_rows.iloc[-1]
    counterfactual = Counterfactual(
        first=str(labels[0]),
        last=str(labels[-1]),
        periods=len(labels),
        omitted_periods=int(np.ptp(indices)) + 1 - len(indices),
        observed=total.observed,
        expected=MedianEstimate(total.expected, total.expected_lower, total.expected_upper),
        ratio=estimate_rate_ratio(total.observed, cumulative[-1], interval_probability),
        too_short=fit.is_short,
    )
    table = pd.concat([axis, period_rows, cumulative_rows.add_prefix("cumulative_")], axis=1)
    return counterfactual, table
