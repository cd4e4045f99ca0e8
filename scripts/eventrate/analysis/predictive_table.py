"""Tabulate prior and posterior predictive distributions, averaging a long series over blocks."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.models.distributions import GammaMixture
from eventrate.models.predictive_checks import simulate_series
from eventrate.period_labels import DAYS_PER_WEEK
from eventrate.series import FloatArray, IndexArray

# These two bound the size of a table and of its figure.
MAX_BLOCKS = 200
SIMULATED_SERIES_COUNT = 100


@dataclass(frozen=True)
class PeriodBlocks:
    """A partition of the used periods into blocks of consecutive periods."""

    size: int  # periods in a block, including any that are not used
    used_indices: IndexArray  # indices of the used periods in the series
    start_offsets: IndexArray  # index into `used` of the first period of each block

    @classmethod
    def from_counts(cls, counts: PeriodCounts) -> PeriodBlocks:
        """Partition `counts` into at most MAX_BLOCKS blocks."""
        size = math.ceil(len(counts.series) / MAX_BLOCKS)
        if size > 1 and counts.period == "day":
            # A multiple of a week averages out the day-of-week effect.
            size = math.ceil(size / DAYS_PER_WEEK) * DAYS_PER_WEEK
        used_indices = np.flatnonzero(counts.series.used)
        is_block_start = np.diff(used_indices // size, prepend=-1) != 0
        return cls(size, used_indices, np.flatnonzero(is_block_start))

    def sum_by_block(self, values: FloatArray) -> FloatArray:
        """Sum `values`, whose last axis has every period, over the used periods of each block."""
        return np.add.reduceat(values[..., self.used_indices], self.start_offsets, axis=-1)

    def build_axis_columns(self, counts: PeriodCounts) -> dict[str, NDArray]:
        """Return the first period and the mean time of each block of `counts`, as table columns."""
        first_indices = self.used_indices[self.start_offsets]
        mean_time = self.sum_by_block(counts.series.time) / self.period_counts
        return {"period": counts.labels[first_indices], "time": mean_time}

    @property
    def period_counts(self) -> IndexArray:
        """The number of used periods in each block."""
        return np.diff(self.start_offsets, append=len(self.used_indices))


def build_predictive_table(
    counts: PeriodCounts,
    rate_distribution: GammaMixture,
    interval_probability: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Tabulate each block's mean count: observed, its exact predictive interval, and simulated.

    Args:
        counts: Count and exposure of each period.
        rate_distribution: Prior or posterior of the constant rate.
        interval_probability: Probability of the central predictive interval.
        rng: Source of the simulated series.
    """
    blocks = PeriodBlocks.from_counts(counts)
    period_counts = blocks.period_counts
    exposure = blocks.sum_by_block(counts.series.exposure)
    lower, upper = rate_distribution.predict(exposure).interval(interval_probability)
    simulated = simulate_series(rate_distribution, exposure, SIMULATED_SERIES_COUNT, rng)
    simulated_columns = {
        f"simulated_{number}": block_totals / period_counts
        for number, block_totals in enumerate(simulated, 1)
    }
    return pd.DataFrame(
        {
            **blocks.build_axis_columns(counts),
            "periods": period_counts,
            "observed": blocks.sum_by_block(counts.series.count) / period_counts,
            "lower": lower / period_counts,
            "upper": upper / period_counts,
            **simulated_columns,
        }
    )
