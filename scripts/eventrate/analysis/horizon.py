"""Determine the periods of the forecast horizon, and the exposure assumed for each."""

from dataclasses import dataclass

import numpy as np

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.calendar import get_midpoints
from eventrate.config.schema import ForecastSettings
from eventrate.period_labels import DAILY_SEASONAL_LAG
from eventrate.series import CountSeries, FloatArray

# Number of periods if `forecast.periods` is not set. The key None is for data without dates.
DEFAULT_HORIZON_LENGTHS = {"year": 3, "quarter": 4, "month": 12, "week": 13, "day": 28, None: 1}


@dataclass(frozen=True)
class Horizon:
    """Consecutive periods that follow the last fitted period."""

    labels: list[str]
    time: FloatArray  # midpoint of each period, in years
    exposure: FloatArray


def count_nowcast_only_periods(counts: PeriodCounts) -> int:
    """Return the number of periods in `counts` that have a nowcast but too few reports to fit."""
    delay = counts.reporting_delay
    if not (delay and delay.nowcast):
        return 0
    last_nowcast_index = delay.first_index + len(delay.nowcast.reported) - 1
    return max(int(last_nowcast_index) - _find_last_used_index(counts.nowcast_series), 0)


def build_horizon(
    counts: PeriodCounts, forecast_settings: ForecastSettings, extra_periods: int = 0
) -> Horizon:
    """Return the periods to forecast.

    Args:
        counts: Count and exposure of each period, of which at least one is used.
        forecast_settings: The `forecast` setting.
        extra_periods: Number of periods to add to the configured length.
    """
    length = (forecast_settings.periods or DEFAULT_HORIZON_LENGTHS[counts.period]) + extra_periods
    if not counts.timeline:
        period_numbers = np.arange(1.0, length + 1)
        labels = [f"next {number:.0f}" for number in period_numbers]
        return Horizon(labels, period_numbers, np.full(length, forecast_settings.exposure or 1.0))

    calendar = counts.timeline.calendar
    first_index = _find_last_used_index(counts.nowcast_series) + 1
    edge_offsets = np.arange(first_index + length + 1)
    edges = calendar.get_period_start(counts.periods.start.iloc[0], edge_offsets)
    durations = calendar.compute_years_between(edges[:-1], edges[1:])
    if not counts.has_exposure:
        exposure = durations[first_index:]
    elif forecast_settings.exposure:
        exposure = np.full(length, forecast_settings.exposure)
    elif counts.is_population:
        # The last population is carried forward, so exposure is proportional to duration.
        last_index = _find_last_used_index(counts.series)
        relative_durations = durations[first_index:] / durations[last_index]
        exposure = counts.series.exposure[last_index] * relative_durations
    else:
        exposure = _forecast_seasonal_exposure(counts, first_index, length)
    horizon_edges = edges[first_index:]
    return Horizon(calendar.get_labels(horizon_edges[:-1]), get_midpoints(horizon_edges), exposure)


def _find_last_used_index(series: CountSeries) -> int:
    return int(np.flatnonzero(series.used)[-1])


def _forecast_seasonal_exposure(counts: PeriodCounts, first_index: int, length: int) -> FloatArray:
    """Return the seasonal naive forecast of an exposure such as traffic volume.

    Where the period a year earlier is absent or not used, the last used period replaces it.
    """
    series = counts.series
    if first_index >= series.per_year:
        lag = DAILY_SEASONAL_LAG if counts.period == "day" else series.per_year
        source_indices = first_index - lag + np.arange(length) % lag
    else:
        source_indices = np.full(length, first_index - 1)
    is_used = series.used[source_indices]
    source_indices = np.where(is_used, source_indices, _find_last_used_index(series))
    return series.exposure[source_indices]
