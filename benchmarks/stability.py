"""Measure how far the answer moves with one more old event, or with other integration points."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_series import load_real_series, print_row

from eventrate.models.dynamic.fit import DynamicFit, fit_dynamic_model
from eventrate.models.dynamic.integration import FULL_INTEGRATION
from eventrate.series import CountSeries, FloatArray

EVENT_POSITIONS = (0.1, 0.25, 0.55)  # as fractions of the record
LIMITS = {"probability": 0.04, "headline": 0.03}
OTHER_POINTS = replace(FULL_INTEGRATION, seed=1)


def summarise_answer(fit: DynamicFit) -> FloatArray:
    return np.array([fit.compute_lasting_change()[1], fit.underlying.mean[-1]])


def measure_stability(series: CountSeries) -> dict[str, float]:
    """Return the largest changes in the probability of a change, and in the log headline rate."""
    fits = {"event": [], "points": [fit_dynamic_model(series, settings=OTHER_POINTS)]}
    for fraction in EVENT_POSITIONS:
        count = series.count + (np.arange(len(series)) == int(fraction * len(series)))
        fits["event"].append(fit_dynamic_model(replace(series, count=count)))
    original = summarise_answer(fit_dynamic_model(series))
    changes = {}
    for name, variants in fits.items():
        largest = np.abs([summarise_answer(fit) - original for fit in variants]).max(axis=0)
        changes[f"{name}_probability"], changes[f"{name}_headline"] = largest
    return changes


def print_stability(data_directory: Path) -> None:
    """Print the median and largest changes, and how many series exceed LIMITS."""
    changes = pd.DataFrame(
        {
            name: measure_stability(series)
            for name, series in load_real_series(data_directory).items()
            if series.per_year in (12, 52)
        }
    )
    for measure, values in changes.iterrows():
        print_row(
            measure,
            f"{values.median():.4f}",
            f"{values.max():.4f}",
            values.idxmax(),
            f"{(values > LIMITS[measure.split('_')[1]]).sum()} of {len(values)}",
        )
