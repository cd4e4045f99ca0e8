"""The underlying rate over time: where it stands now, and whether it has changed."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from eventrate.analysis.change_point import ChangePoint, estimate_change_points
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.extremes import Extreme, find_extreme
from eventrate.analysis.predictive_table import MAX_BLOCKS, PeriodBlocks
from eventrate.analysis.recent import Recent, compare_recent_windows
from eventrate.analysis.result import Estimate, MedianEstimate, StageResult, exponentiate
from eventrate.analysis.season import build_season_table
from eventrate.config.prior import Prior
from eventrate.models.distributions import get_tail_probabilities
from eventrate.models.dynamic.contrasts import Comparison
from eventrate.models.dynamic.dynamics import FLUCTUATION
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS, DynamicFit, fit_dynamic_model

# A smaller fluctuation, as a multiple of the underlying rate or its reciprocal, is not reported.
MIN_LARGE_FLUCTUATION = 1.5
# The report mentions overdispersion above this ratio of the variance to the Poisson's.
MIN_REPORTED_DISPERSION = 1.5
MAX_LOG_GROWTH = 700  # prevents overflow where a few days are extrapolated to a year


@dataclass(frozen=True)
class MovingRate(StageResult):
    """The result of `fit_moving_rate`. Point estimates are geometric means.

    Attributes:
        current: The underlying rate in the last fitted period.
        initial_rate: That in the first used period, or over the first year of weeks or days.
        ratio: Of the one to the other.
        growth: The relative change in a year that `ratio` implies.
        direction: The more probable direction of a lasting change.
        change_probability: Its probability.
        change_threshold: The probability at which it is reported.
        recent: Whether the rate is rising or falling now. None after a gap.
        extreme: A peak or trough of the underlying rate.
        fluctuation: A large one in the last period, as a multiple of the underlying rate.
        change_point: The date of the change, if it was one step.
        cycles: Those of "year" and "week" in which the rate clearly varies.
        fit: The model, with any periods that have a nowcast.
        settled_fit: The model without them.
    """

    current: Estimate
    initial_rate: float
    ratio: MedianEstimate
    growth: MedianEstimate
    direction: Literal["rise", "fall"]
    change_probability: float
    change_threshold: float
    recent: Recent | None
    extreme: Extreme | None
    fluctuation: float | None
    change_point: ChangePoint
    cycles: list[str]
    fit: DynamicFit = field(repr=False)
    settled_fit: DynamicFit = field(repr=False)

    @property
    def changed(self) -> bool:
        """Whether a lasting change is established."""
        return self.change_probability >= self.change_threshold

    @property
    def too_short(self) -> bool:
        """Whether the record is too short to tell season from change."""
        return self.fit.is_short and not self.changed

    @property
    def has_moved(self) -> bool:
        """Whether the latest rate clearly differs from the initial one, be that lasting or not."""
        return not self.ratio.lower <= 1 <= self.ratio.upper

    @property
    def initial_periods(self) -> range:
        """The indices of the periods of `initial_rate`."""
        return self.fit.contrasts[Comparison.CHANGE].earlier

    @property
    def starts_from_zero(self) -> bool:
        """Whether the initial periods have too few events for `ratio` to have a meaningful size."""
        count, exposure = (
            values[self.initial_periods].sum() for values in self.fit.series.observed
        )
        return bool(count == 0 and self.initial_rate * exposure < 1)

    @property
    def recent_leads(self) -> bool:
        """Whether `recent` matters more than the long-run change: in a short record or a wave."""
        if not self.recent or self.fit.series.per_year == 1:
            return False
        year_earlier = self.recent.year_earlier
        is_new_level = (
            bool(year_earlier and year_earlier.is_large) and self.has_moved and not self.changed
        )
        return self.fit.is_short or bool(self.fluctuation) or self.recent.is_wave or is_new_level

    @property
    def is_overdispersed(self) -> bool:
        return self.fit.dispersion > MIN_REPORTED_DISPERSION


def _build_rate_table(
    counts: PeriodCounts, fit: DynamicFit, interval_probability: float
) -> pd.DataFrame:
    last_row = len(fit.span) - 1
    rows = np.append(np.arange(0, last_row, -(-last_row // MAX_BLOCKS)), last_row)
    mean, lower, upper = exponentiate(fit.underlying[rows], interval_probability)
    indices = fit.span.start + rows
    return pd.DataFrame(
        {
            "period": counts.labels[indices],
            "time": counts.series.time[indices],
            "mean": mean,
            "lower": lower,
            "upper": upper,
            "local": np.exp(fit.local[rows].mean),
        }
    )


def _build_observed_table(counts: PeriodCounts, fit: DynamicFit) -> pd.DataFrame:
    blocks = PeriodBlocks.from_counts(counts)
    series = counts.series
    count = blocks.sum_by_block(series.count)
    rates = {
        "rate": count / blocks.sum_by_block(series.exposure * fit.seasonal_factor),
        "observed": count / blocks.sum_by_block(series.exposure),
    }
    return pd.DataFrame(blocks.build_axis_columns(counts) | rates)


def fit_moving_rate(
    counts: PeriodCounts, prior: Prior, interval_probability: float
) -> MovingRate | None:
    """Fit the dynamic model. Return None without dates, or with too few periods.

    Args:
        counts: Count and exposure of each period.
        prior: The `prior` setting.
        interval_probability: Probability of each central interval.
    """
    if not counts.timeline or len(counts.used_labels) < MIN_FITTED_PERIODS:
        return None
    settled_fit = fit = fit_dynamic_model(counts.series, prior.shape_and_rate)
    if counts.nowcast_series is not counts.series:
        fit = fit_dynamic_model(counts.nowcast_series, prior.shape_and_rate)

    rate_table = _build_rate_table(counts, fit, interval_probability)
    change_point, change_point_table = estimate_change_points(
        counts, fit, prior, interval_probability
    )
    season_table = build_season_table(fit)
    tables = {
        "moving_rate": rate_table,
        "observed_rate": _build_observed_table(counts, fit),
        "step": change_point_table,
    }
    if len(season_table):
        tables["season"] = season_table

    log_rate = fit.underlying[-1]
    rate, lower, upper = rate_table[["mean", "lower", "upper"]].iloc[-1]
    median = float(np.exp(log_rate.quantile(0.5)))
    ratio = np.array(exponentiate(fit.log_ratios[Comparison.CHANGE], interval_probability))
    initial_periods = fit.contrasts[Comparison.CHANGE].earlier
    time = counts.series.time
    years = time[fit.last_index] - time[initial_periods].mean()
    direction, change_probability = fit.compute_lasting_change()
    log_fluctuation = fit.state.mean[FLUCTUATION] @ fit.state.weight
    is_large_fluctuation = abs(log_fluctuation) > np.log(MIN_LARGE_FLUCTUATION)
    return MovingRate(
        current=Estimate(rate, median, rate * float(log_rate.sd), lower, upper),
        initial_rate=rate / ratio[0],
        ratio=MedianEstimate(*ratio),
        growth=MedianEstimate(*np.expm1(np.minimum(np.log(ratio) / years, MAX_LOG_GROWTH))),
        direction=direction,
        change_probability=change_probability,
        # A change is never reported beside an interval that allows for none.
        change_threshold=max(fit.change_threshold, get_tail_probabilities(interval_probability)[1]),
        recent=compare_recent_windows(counts, fit, interval_probability),
        extreme=find_extreme(counts, fit.underlying, fit.span),
        fluctuation=float(np.exp(log_fluctuation)) if is_large_fluctuation else None,
        change_point=change_point,
        cycles=season_table["cycle"].unique().tolist(),
        fit=fit,
        settled_fit=settled_fit,
        tables=tables,
    )
