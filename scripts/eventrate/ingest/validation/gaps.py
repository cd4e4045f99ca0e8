"""Find the runs of periods in which a series has no row, and test whether zero is plausible.

Publishers often omit rows whose count is zero. That explains a gap only where counts are small.
"""

from enum import IntEnum, auto

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eventrate.calendar import DayArray
from eventrate.series import FloatArray

NEIGHBOR_COUNT = 3  # rows on each side of a gap, whose mean estimates the count in it
MAX_TESTED_LENGTH = 3  # periods of a gap that count as evidence; the rate may change in a long one
# A series that reports a count of 0 or 1 is at times near zero, so its threshold is higher.
MAX_NEAR_ZERO_COUNT = 1
NEAR_ZERO_THRESHOLD_FACTOR = 3
MIN_REGULAR_COVERAGE = 0.8  # share of periods in which a regularly reporting series has a row
# Gaps in small series are a joint outage where their expected counts sum to more than
# MIN_COUNT + MEDIAN_FACTOR * (median of that sum) + TOTAL_SHARE * (median total of a period).
OUTAGE_MIN_COUNT = 10
OUTAGE_MEDIAN_FACTOR = 3
OUTAGE_TOTAL_SHARE = 0.03
SUM_DECIMALS = 6  # removes the rounding error that a cumulative sum leaves after a gap ends


class GapPosition(IntEnum):
    """Where a gap lies relative to the rows of its series."""

    LEADING = auto()
    INTERIOR = auto()
    TRAILING = auto()


def find_gaps(panel: pd.DataFrame, periods: DayArray) -> pd.DataFrame:
    """Return one row for each run of `periods` in which a series has no row.

    Args:
        panel: As SeriesTable.panel.
        periods: Sorted indices of the periods in which rows are expected.

    Returns:
        The columns series, group, start and stop (offsets into `periods`, stop exclusive),
        position, expected_count (per period), min_count and coverage (of the series), and
        is_missing (whether zero is implausible).
    """
    series = panel.series.to_numpy()
    offsets = np.searchsorted(periods, panel.period_index)
    counts = panel["count"].fillna(0).clip(lower=0).to_numpy()
    row_indices = np.arange(len(panel))
    series_start = np.searchsorted(series, series)
    series_stop = np.searchsorted(series, series, side="right")
    cumulative_counts = np.append(0, np.cumsum(counts))

    def compute_mean(start: DayArray, stop: DayArray) -> FloatArray:
        return (cumulative_counts[stop] - cumulative_counts[start]) / (stop - start)

    window_start = np.maximum(row_indices + 1 - NEIGHBOR_COUNT, series_start)
    window_stop = np.minimum(row_indices + NEIGHBOR_COUNT, series_stop)
    backward_mean = compute_mean(window_start, row_indices + 1)
    forward_mean = compute_mean(row_indices, window_stop)
    interior_mean = np.minimum(backward_mean, np.roll(forward_mean, -1))
    is_first = row_indices == series_start
    is_last = row_indices == series_stop - 1
    series_columns = {
        "series": series,
        "group": panel.group.to_numpy(),
        "min_count": panel.groupby("series")["count"].transform("min").to_numpy(),
        "coverage": (series_stop - series_start) / len(periods),
    }
    before_row = series_columns | {
        "start": np.zeros_like(offsets),
        "stop": offsets,
        "expected_count": np.minimum(counts, forward_mean),
        "position": np.full(len(offsets), GapPosition.LEADING),
    }
    after_row = series_columns | {
        "start": offsets + 1,
        "stop": np.where(is_last, len(periods), np.roll(offsets, -1)),
        "expected_count": np.where(is_last, backward_mean, interior_mean),
        "position": np.where(is_last, GapPosition.TRAILING, GapPosition.INTERIOR),
    }
    has_gap_before = is_first & (offsets > 0)
    has_gap_after = after_row["stop"] > offsets + 1
    gaps = {
        name: np.append(before_row[name][has_gap_before], after_row[name][has_gap_after])
        for name in before_row
    }
    # Reported counts are zero-truncated, so they overstate a small mean by up to 1.
    gaps["expected_count"] = np.maximum(gaps["expected_count"] - 1, 0)
    return pd.DataFrame(gaps | {"is_missing": _is_zero_implausible(gaps, len(periods))})


def _is_zero_implausible(gaps: dict[str, np.ndarray], period_count: int) -> NDArray[np.bool_]:
    """Test the Poisson probability of zero, exp(-expected), with a Bonferroni correction."""
    lengths = np.minimum(gaps["stop"] - gaps["start"], MAX_TESTED_LENGTH)
    lengths = np.where(gaps["position"] == GapPosition.LEADING, 1, lengths)
    test_count = period_count * max(1, len(set(gaps["series"])))
    factors = np.where(gaps["min_count"] <= MAX_NEAR_ZERO_COUNT, NEAR_ZERO_THRESHOLD_FACTOR, 1)
    thresholds = (1 + np.log(test_count)) * factors
    reports_zeros = (gaps["min_count"] == 0) & (gaps["position"] == GapPosition.INTERIOR)
    return (gaps["expected_count"] * lengths > thresholds) | reports_zeros


def sum_over_gaps(
    gaps: pd.DataFrame, period_count: int, weights: pd.Series | float = 1.0
) -> FloatArray:
    """Return, for each period, the sum of the `weights` of the gaps that cover it."""
    differences = np.zeros(period_count + 1)
    np.add.at(differences, gaps.start.to_numpy(int), weights)
    np.subtract.at(differences, gaps.stop.to_numpy(int), weights)
    return np.cumsum(differences)[:-1].round(SUM_DECIMALS)


def is_within(gaps: pd.DataFrame, period_mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return, for each gap, whether `period_mask` is true in all of its periods."""
    false_counts = np.append(0, np.cumsum(~period_mask))
    return false_counts[gaps.stop] == false_counts[gaps.start]


def flag_missing_gaps(
    gaps: pd.DataFrame, panel: pd.DataFrame, period_count: int, is_sparse: bool
) -> pd.Series:
    """Return, for each gap, whether its counts are unknown and not zero.

    Args:
        gaps: From find_gaps.
        panel: As SeriesTable.panel.
        period_count: The number of periods in which rows are expected.
        is_sparse: Whether most series lack most periods. Then only a series that reports
            regularly can have a missing row.
    """
    is_regular = gaps.coverage >= MIN_REGULAR_COVERAGE
    is_missing = gaps.is_missing & (is_regular | (not is_sparse))
    # Many small series may lack a row together, as when a region reports late.
    small_gaps = gaps[is_regular & ~is_missing & (gaps.position != GapPosition.LEADING)]
    absent_counts = sum_over_gaps(small_gaps, period_count, small_gaps.expected_count)
    median_total = panel.groupby("period_index")["count"].sum().median()
    threshold = (
        OUTAGE_MIN_COUNT
        + OUTAGE_MEDIAN_FACTOR * np.median(absent_counts)
        + OUTAGE_TOTAL_SHARE * median_total
    )
    is_outage = is_within(gaps, absent_counts > threshold)
    return is_missing | (is_outage & gaps.index.isin(small_gaps.index))
