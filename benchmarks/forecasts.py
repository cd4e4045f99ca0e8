"""Score the dynamic model's forecasts of real series against those of other forecasters."""

from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_series import load_real_series, print_row

from eventrate.models.dynamic.fit import fit_dynamic_model
from eventrate.series import CountSeries

# series/peers.csv holds the other forecasters' losses for these horizons and quantiles.
HORIZON_LENGTHS = {"year": 3, "month": 6, "week": 8, "day": 14}
QUANTILE_PROBABILITIES = np.arange(1, 20) / 20
FORECASTERS = ["eventrate", "chronos2", "arima", "ets", "hhh4"]


def score_series(series: CountSeries, origins: list[int], horizon: int) -> tuple[float, float]:
    """Return twice the mean pinball loss, and the coverage of the 90% interval.

    Args:
        series: Observed counts.
        origins: Index of the first predicted period of each forecast.
        horizon: Number of periods in each forecast.
    """
    quantiles = []
    observed = []
    for origin in origins:
        targets = series[origin : origin + horizon]
        predictive = fit_dynamic_model(series[:origin]).predict_periods(targets.exposure).predict(1)
        quantiles.append([predictive.quantile(p) for p in QUANTILE_PROBABILITIES])
        observed.append(targets.count)
    errors = np.concatenate(observed) - np.hstack(quantiles)  # quantiles by predicted periods
    probabilities = QUANTILE_PROBABILITIES[:, None]
    losses = 2 * np.maximum(probabilities * errors, (probabilities - 1) * errors)
    is_covered = (errors[0] >= 0) & (errors[-1] <= 0)
    return losses.mean(), is_covered.mean()


def score_by_source(
    data_directory: Path, frequencies: tuple[str, ...] = tuple(HORIZON_LENGTHS)
) -> pd.DataFrame:
    """Return the mean log loss relative to release 0.1, and the coverage, by frequency and source.

    Args:
        data_directory: Value of EVENTRATE_TEST_DATA.
        frequencies: Frequencies of the series to score.
    """
    series_by_name = load_real_series(data_directory)
    table = pd.read_csv(data_directory / "series/peers.csv")
    table = table[table.period.isin(frequencies)]
    scores = []
    for row in table.itertuples():
        origins = [int(origin) for origin in row.origins.split()]
        horizon = HORIZON_LENGTHS[row.period]
        scores.append(score_series(series_by_name[row.series], origins, horizon))
    table[["eventrate", "coverage"]] = scores
    log_ratios = np.log(table[FORECASTERS].div(table.release_0_1, axis=0))
    source = table.series.str.split("/").str[0]
    return log_ratios.assign(coverage=table.coverage).groupby([table.period, source]).mean()


def print_forecast_scores(data_directory: Path) -> None:
    """Print each forecaster's geometric mean loss ratio on the series in `data_directory`."""
    scores = score_by_source(data_directory)
    subsets = {frequency: scores.loc[frequency] for frequency in HORIZON_LENGTHS} | {"all": scores}
    for label, subset in subsets.items():
        ratios = np.exp(subset[FORECASTERS].mean())
        print_row(label, *(f"{ratio:.3f}" for ratio in ratios), f"{subset.coverage.mean():.0%}")
