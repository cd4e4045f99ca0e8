"""Compare the moving rate with NUTS on the same model.

python benchmarks/nuts.py [PYTHON]

With an interpreter that has PyMC and nutpie, this first rewrites tests/reference/nuts_moving.csv.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import pandas as pd
from benchmark_series import make_dated_series, print_row

from eventrate.calendar import get_midpoints
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.dynamic.contrasts import Comparison
from eventrate.models.dynamic.fit import fit_dynamic_model
from eventrate.models.dynamic.screening import screen_series

REFERENCE_PATH = Path(__file__).parents[1] / "tests/reference/nuts_moving.csv"
PROBABILITIES = {"lower": 0.05, "median": 0.5, "upper": 0.95}
# Counts, frequency and prior. "large" is the Washington Post's totals; the others are simulated.
# fmt: off
CASES = {
    "sparse": ([1, 0, 0, 2, 0, 1, 0, 0, 1, 3, 0, 1, 0, 0, 1], "year", JEFFREYS_PRIOR),
    "large": ([995, 959, 984, 992, 993, 1021, 1050, 1097, 1164, 1175], "year", JEFFREYS_PRIOR),
    "seasonal": ([
        35, 44, 52, 47, 46, 31, 26, 19, 15, 21, 22, 25, 38, 40, 55, 58, 39, 36, 28, 17, 20, 16,
        25, 30, 33, 49, 61, 50, 48, 33, 22, 24, 18, 19, 20, 34,
    ], "month", JEFFREYS_PRIOR),
    "step": ([
        58, 66, 55, 61, 70, 52, 63, 59, 49, 64, 60, 68, 57, 62, 54, 65, 59, 61, 33, 27, 31, 25,
        36, 29, 30, 24, 34, 28, 32, 27,
    ], "month", JEFFREYS_PRIOR),
    "outlier": ([42, 37, 45, 33, 40, 48, 39, 160, 36, 44, 41, 35, 46, 38], "year", JEFFREYS_PRIOR),
    "strong prior": ([97, 108, 91, 103, 112, 95, 99, 106], "year", (1600.0, 20.0)),
}
# fmt: on


def export_case(name: str) -> dict:
    """Return the sampler's inputs. The screening precedes the model, so it is one of them."""
    counts, frequency, prior = CASES[name]
    series = make_dated_series(counts, frequency)
    screening = screen_series(series, np.zeros(len(series), bool))
    edges = series.get_edges(0, len(series) + series.per_year)
    offset, extra_variance = screening.get_effects(edges)
    arrays = {
        "count": series.count,
        "exposure": series.exposure,
        "weight": screening.weight,
        "level_variance": screening.level_variance,
        "offset": offset,
        "extra_variance": extra_variance[: len(series)],
        "time": get_midpoints(edges),
    }
    lists = {key: values.tolist() for key, values in arrays.items()}
    return {"name": name, "per_year": series.per_year, "prior": prior, **lists}


def compute_errors(name: str) -> pd.DataFrame:
    """Return the errors of each log quantity's quantiles, in NUTS's standard deviations."""
    counts, frequency, prior = CASES[name]
    fit = fit_dynamic_model(make_dated_series(counts, frequency), prior)
    quantities = {
        "first_rate": fit.underlying[0],
        "last_rate": fit.underlying[-1],
        "change": fit.log_ratios[Comparison.CHANGE],
        "recent": fit.log_ratios[Comparison.RECENT],
        "next_rate": fit.state.advance().project(fit.get_following_periods(1).loading[0], 0),
    }
    estimates = pd.DataFrame(
        {
            column: {key: float(value.quantile(probability)) for key, value in quantities.items()}
            for column, probability in PROBABILITIES.items()
        }
    )
    reference = pd.read_csv(REFERENCE_PATH, index_col=["case", "quantity"]).loc[name]
    return (estimates - reference[list(PROBABILITIES)]).div(reference.sd, axis=0)


def write_reference(python: str) -> None:
    with NamedTemporaryFile("w", suffix=".json") as cases_file:
        json.dump(list(map(export_case, CASES)), cases_file)
        cases_file.flush()
        sampler = Path(__file__).parent / "peers/pymc_moving.py"
        subprocess.run([python, sampler, cases_file.name, REFERENCE_PATH], check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        write_reference(sys.argv[1])
    for case_name in CASES:
        errors = compute_errors(case_name).abs().max(axis=1)
        print_row(case_name, f"{errors.max():.2f}", errors.idxmax())
