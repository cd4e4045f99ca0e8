"""Print the figures in docs/accuracy.md.

python benchmarks/accuracy.py DATA_DIRECTORY [SECTION ...]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_series import (
    INTERVAL_PROBABILITY,
    SEED,
    load_real_series,
    make_dated_series,
    print_row,
)
from claims import is_change_reported, print_real_data_results, print_simulation_results
from forecasts import print_forecast_scores
from stability import print_stability
from surveillance import print_excess_results, print_holiday_results, print_recent_results

from eventrate.analysis.posterior import apply_conjugate_update
from eventrate.analysis.scoring import score_one_step
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.distributions import GammaMixture
from eventrate.models.dynamic.fit import fit_dynamic_model
from eventrate.models.dynamic.rolling_origin import compute_rolling_forecasts
from eventrate.models.predictive_checks import run_checks
from eventrate.series import CountSeries

PRIOR = GammaMixture.from_parameters(*JEFFREYS_PRIOR)


def print_post_scores(data_directory: Path) -> None:
    """Print each model's one-step CRPS and coverage on the Washington Post's yearly totals."""
    series = load_real_series(data_directory)["post-years/all"]
    rolling = compute_rolling_forecasts(series, JEFFREYS_PRIOR, horizon=1)
    for model, scores in score_one_step(rolling, PRIOR, INTERVAL_PROBABILITY).items():
        coverage = f"{scores.is_covered.sum()} of {len(scores.is_covered)}"
        print_row(model, f"{scores.crps.mean():.1f}", coverage)


def evaluate_models(series: CountSeries, rng: np.random.Generator) -> dict[str, float]:
    posterior = apply_conjugate_update(PRIOR, series.count.sum(), series.exposure.sum())
    checks = run_checks(series, posterior, is_ordered=True, rng=rng)
    rolling = compute_rolling_forecasts(series, JEFFREYS_PRIOR, horizon=1)
    scores = score_one_step(rolling, PRIOR, INTERVAL_PROBABILITY)
    return {
        "check_failed": not all(check.passed for check in checks),
        "change_reported": is_change_reported(fit_dynamic_model(series)),
        "constant_crps": scores["constant"].crps.mean(),
        "moving_crps": scores["moving"].crps.mean(),
    }


def print_constant_rate_results() -> None:
    """Print the error rates and relative CRPS of the two models when the rate is constant."""
    rng = np.random.default_rng(SEED)
    for period_count, frequency, run_count in ((10, "year", 200), (60, "month", 40)):
        template = make_dated_series(np.zeros(period_count), frequency)
        for mean_count in (0.5, 30, 10_000):
            outcomes = []
            for _ in range(run_count):
                counts = rng.poisson(mean_count * template.per_year * template.exposure)
                outcomes.append(evaluate_models(make_dated_series(counts, frequency), rng))
            means = pd.DataFrame(outcomes).mean()
            print_row(
                f"{mean_count:,}",
                period_count,
                f"{means.check_failed:.1%}",
                f"{means.change_reported:.1%}",
                f"{means.moving_crps / means.constant_crps:.2f}",
            )


def main() -> None:
    data_directory = Path(sys.argv[1])
    sections = {
        "forecasts": partial(print_forecast_scores, data_directory),
        "post": partial(print_post_scores, data_directory),
        "simulated": print_simulation_results,
        "real": partial(print_real_data_results, data_directory),
        "constant": print_constant_rate_results,
        "stability": partial(print_stability, data_directory),
        "holidays": partial(print_holiday_results, data_directory),
        "excess": partial(print_excess_results, data_directory),
        "recent": partial(print_recent_results, data_directory),
    }
    for name in sys.argv[2:] or sections:
        print(f"\n{name}")
        sections[name]()


if __name__ == "__main__":
    main()
