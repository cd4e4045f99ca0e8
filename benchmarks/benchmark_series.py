"""Load and simulate the series of the accuracy benchmarks, and print their results."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eventrate.calendar import Calendar, compute_years_between, get_midpoints
from eventrate.period_labels import Frequency
from eventrate.series import CountSeries, FloatArray

SEED = 2200
INTERVAL_PROBABILITY = 0.9


def make_dated_series(
    counts: ArrayLike, frequency: Frequency = "year", start_date: str = "2001-01-01"
) -> CountSeries:
    """Return consecutive periods whose exposure is their duration in years.

    Args:
        counts: Count of each period. A period with NaN is not used.
        frequency: Length of a period.
        start_date: A date in the first period.
    """
    count = np.asarray(counts, float)
    calendar = Calendar(frequency)
    first_index = calendar.get_period_index(np.datetime64(start_date, "D").astype(int))
    edges = calendar.get_start_day(first_index + np.arange(len(count) + 1))
    exposure = compute_years_between(edges[:-1], edges[1:])
    return CountSeries(
        count, exposure, count >= 0, get_midpoints(edges), calendar, int(first_index)
    )


@cache
def load_real_series(data_directory: Path) -> dict[str, CountSeries]:
    """Return the public series under `data_directory`, by "source/name"."""
    table = pd.read_csv(data_directory / "series/counts.csv")
    return {
        str(name): make_dated_series(rows["count"], rows.period.iloc[0], rows.date.iloc[0])
        for name, rows in table.groupby("series")
    }


def simulate_counts(
    rng: np.random.Generator, mean: FloatArray, dispersion: float = 1
) -> FloatArray:
    """Return Poisson or negative binomial counts.

    Args:
        rng: Source of the draws.
        mean: Mean of each count.
        dispersion: Ratio of each count's variance to its mean, at least 1.
    """
    if dispersion == 1:
        return rng.poisson(mean)
    gamma_scale = dispersion - 1
    return rng.poisson(rng.gamma(mean / gamma_scale, gamma_scale))


def print_row(*values: object) -> None:
    """Print `values` as one row of a Markdown table."""
    print("|", " | ".join(map(str, values)), "|", flush=True)
