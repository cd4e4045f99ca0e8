"""The exposure of incomplete periods: its final value, and the part whose events are reported."""

from dataclasses import replace

import numpy as np

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.config import AggregationSettings
from eventrate.models.nowcast.predictive import NowcastDistribution
from eventrate.series import CountSeries, FloatArray

MIN_REPORTED_FRACTION = 0.05  # a less complete count has almost no information about the rate
EPSILON = 1e-12  # prevents division by zero


def compute_final_exposure(counts: PeriodCounts, settings: AggregationSettings) -> FloatArray:
    """Return the exposure that each incomplete period will have. It is 0 if complete or unknown.

    Args:
        counts: Counts that have dates.
        settings: Where the exposure comes from.
    """
    periods = counts.periods
    timeline = counts.timeline
    assert timeline
    if settings.columns.exposure or settings.exposure.per_row:
        # An exposure that is read from the rows has the same reporting delay as the events.
        return np.zeros(len(periods))
    edges = timeline.calendar.get_period_start(periods.start.iloc[0], np.arange(len(periods) + 1))
    exposure = timeline.calendar.compute_years_between(edges[:-1], edges[1:])
    statuses = [PeriodStatus.PROVISIONAL, PeriodStatus.PARTIAL]
    if counts.is_population:
        exposure = (periods.exposure * exposure / periods.years).to_numpy(float)
    elif counts.has_exposure:
        exposure = periods.exposure.to_numpy(float)
        statuses = [PeriodStatus.PROVISIONAL]
    is_incomplete = periods.status.isin(statuses).to_numpy()
    is_known = is_incomplete & (edges[:-1] >= timeline.start) & (exposure > 0)
    return np.where(is_known, exposure, 0)


def adjust_for_incomplete_reporting(
    series: CountSeries, first_index: int, final_exposure: FloatArray, nowcast: NowcastDistribution
) -> CountSeries | None:
    """Use the incomplete periods too, with exposure = final exposure * fraction reported.

    Args:
        series: The counts of all periods.
        first_index: The index in `series` of the nowcast's first period.
        final_exposure: From `compute_final_exposure`.
        nowcast: The nowcast of the incomplete periods.

    Returns:
        None if no incomplete period can be used.
    """
    indices = np.arange(first_index, min(first_index + len(nowcast.reported), len(series)))
    period_count = len(indices)
    # Events without a usable report date are not in the triangle, and are taken to be all reported.
    dated_fraction = (nowcast.reported[:period_count] + 1) / (series.count[indices] + 1)
    dated_fraction = np.minimum(dated_fraction, 1)
    fraction = nowcast.reported_fraction[:period_count]
    fraction = fraction / (fraction + (1 - fraction) * dated_fraction + EPSILON)
    is_usable = (fraction >= MIN_REPORTED_FRACTION) & (final_exposure[indices] > 0)
    indices = indices[is_usable]
    if not len(indices):
        return None
    exposure = series.exposure.copy()
    exposure[indices] = final_exposure[indices] * fraction[is_usable]
    used = series.used.copy()
    used[indices] = True
    variance = np.zeros(len(series))
    variance[indices] = nowcast.log_fraction_variance[indices - first_index]
    return replace(series, exposure=exposure, used=used, exposure_variance=variance)
