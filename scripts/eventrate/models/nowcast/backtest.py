"""Rolling-origin evaluation of the nowcast, against the counts in the latest vintage."""

from dataclasses import dataclass

import numpy as np

from eventrate.models.nowcast.predictive import compute_nowcast
from eventrate.models.nowcast.triangle import TAIL_QUANTILE, ReportingTriangle, TimeSteps
from eventrate.series import IndexArray

# The number of origins is limited by the total number of time steps to nowcast, to bound run time.
MIN_ORIGINS = 4
MAX_ORIGINS = 12
MAX_TOTAL_STEPS = 1200
MAX_ORIGIN_STRIDE = 5  # in vintages, so that the origins are recent
# Periods older than this quantile of the delay are omitted: any method predicts them well.
MAX_AGE_QUANTILE = 0.95
# A count is treated as final at this quantile of the delay, or, if the tail is long, at a multiple
# of TAIL_QUANTILE's delay.
FINAL_QUANTILE = 0.98
MAX_FINAL_AGE_MULTIPLE = 3


@dataclass(frozen=True)
class NowcastBacktest:
    """The accuracy of nowcasts made at earlier origins."""

    origin_count: int  # the number of origins
    nowcast_count: int  # the number of periods nowcast, over all origins
    covered_count: int  # the number of those whose final count is inside the interval
    median_mae: float  # the mean absolute error of the median, in events
    reported_mae: float  # the mean absolute error of the count so far


def _drop_oldest_periods(triangle: ReportingTriangle, edges: TimeSteps) -> TimeSteps:
    """Drop the periods that are almost complete, keeping at least one period."""
    cutoff_step = triangle.latest_step + 1 - triangle.get_delay_quantile(MAX_AGE_QUANTILE)
    old_period_count = int(np.sum(edges[1:] <= cutoff_step))
    return edges[min(old_period_count, len(edges) - 2) :]


def _select_origins(triangle: ReportingTriangle, edges: TimeSteps) -> IndexArray:
    """Return vintages whose periods have since become final, latest first."""
    final_age = min(
        triangle.get_delay_quantile(FINAL_QUANTILE),
        MAX_FINAL_AGE_MULTIPLE * triangle.get_delay_quantile(TAIL_QUANTILE) + 1,
    )
    stop_steps = triangle.vintage_steps + edges[-1] - triangle.latest_step
    eligible = np.flatnonzero(stop_steps + final_age <= triangle.latest_step + 1)
    origin_count = int(np.clip(MAX_TOTAL_STEPS // (edges[-1] - edges[0]), MIN_ORIGINS, MAX_ORIGINS))
    stride = int(np.clip(len(eligible) // origin_count, 1, MAX_ORIGIN_STRIDE))
    return eligible[::-stride][:origin_count]


def backtest_nowcast(
    triangle: ReportingTriangle, edges: TimeSteps, interval_probability: float
) -> NowcastBacktest | None:
    """Repeat the nowcast at earlier vintages, using only the data available at each.

    Args:
        triangle: The counts by vintage and time step.
        edges: The edges of the current nowcast's periods. Each origin's periods have the same ages.
        interval_probability: The probability of the intervals whose coverage is counted.

    Returns:
        None if no earlier vintage has both sufficient history and final outcomes.
    """
    edges = _drop_oldest_periods(triangle, edges)
    scores = []
    for origin in _select_origins(triangle, edges):
        truncated = triangle.truncate_at(origin)
        origin_edges = edges - triangle.latest_step + truncated.latest_step
        start = origin_edges[0]
        stop = origin_edges[-1]
        is_covered = start >= 0 and triangle.is_covered[start:stop].all()
        if not (is_covered and truncated.has_sufficient_history):
            continue
        nowcast = compute_nowcast(truncated, origin_edges)
        final = np.add.reduceat(triangle.counts[-1, :stop], origin_edges[:-1])
        lower, upper = nowcast.interval(interval_probability)
        is_inside = (lower <= final) & (final <= upper)
        median_error = np.abs(final - nowcast.quantile(0.5))
        scores.append([is_inside, median_error, np.abs(final - nowcast.reported)])
    if not scores:
        return None
    coverage, median_errors, reported_errors = np.hstack(scores)
    return NowcastBacktest(
        origin_count=len(scores),
        nowcast_count=len(coverage),
        covered_count=int(coverage.sum()),
        median_mae=median_errors.mean(),
        reported_mae=reported_errors.mean(),
    )
