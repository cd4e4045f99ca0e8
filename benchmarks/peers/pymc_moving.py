"""Sample the moving-rate model of docs/method.md with NUTS, sharing no code with eventrate.

python pymc_moving.py CASES.json OUTPUT.csv
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

DRAW_COUNT = 6000


def sample_lognormal(name: str, median: float, log_sd: float) -> pt.TensorVariable:
    return pt.minimum(median * pt.exp(log_sd * pm.Normal(name)), np.inf if "_sd" not in name else 4)


def build_trend(level_variance: np.ndarray, per_year: int) -> pt.TensorVariable:
    length = len(level_variance)
    step = 1 / per_year
    correlation = np.exp(-step / 12)
    lags = np.abs(np.subtract.outer(range(length), range(length)))
    slope_scale = np.linalg.cholesky(correlation**lags)
    slope = sample_lognormal("slope_sd", 0.04, 0.6) * (
        slope_scale @ pm.Normal("slope", shape=length)
    )
    level_sd = sample_lognormal("level_sd", *((0.1, 1.2) if per_year == 1 else (0.08, 1.0)))
    walk = pt.sqrt(level_sd**2 * step + level_variance) * pm.Normal("walk", shape=length)
    return pt.cumsum(walk + step * slope) - step * slope


def build_fluctuation(length: int, per_year: int) -> pt.TensorVariable:
    sd = sample_lognormal("fluctuation_sd", *((0.05, 1.3) if per_year == 1 else (0.2, 1.3)))
    slow_root = pt.exp(-1 / sample_lognormal("memory", 1.3, 0.4))
    odds = sample_lognormal("momentum_odds", 0.2, 1.5)
    fast_root = slow_root * odds / (1 + odds)
    # The partial autocorrelations.
    second = -slow_root * fast_root
    first = (slow_root + fast_root) / (1 - second)
    is_later = np.arange(length) >= 2
    lag_1 = pt.where(is_later, first * (1 - second), first)
    differencing = (
        np.eye(length) - lag_1[:, None] * np.eye(length, k=-1) - second * np.eye(length, k=-2)
    )
    variance = pt.where(np.arange(length) >= 1, 1 - first**2, 1) * pt.where(
        is_later, 1 - second**2, 1
    )
    innovations = sd * pt.sqrt(variance) * pm.Normal("innovation", shape=length)
    return pt.linalg.solve_triangular(differencing, innovations, lower=True)


def build_season(time: np.ndarray) -> pt.TensorVariable:
    """For two years or more of months: sines 1 to 6 and cosines 1 to 5."""
    harmonics = np.array([*range(1, 7), *range(1, 6)])
    angles = 2 * np.pi * np.outer(time, harmonics)
    columns = np.where(np.arange(11) < 6, np.sin(angles), np.cos(angles)) / harmonics**1.75
    return sample_lognormal("season_sd", 0.3, 1.3) * (columns @ pm.Normal("season", shape=11))


def sample_case(case: dict) -> pd.DataFrame:
    """Return the quantiles and standard deviation of each log quantity."""
    count, exposure, weight, offset, extra_variance, time = (
        np.array(case[key], float)
        for key in ("count", "exposure", "weight", "offset", "extra_variance", "time")
    )
    per_year = case["per_year"]
    length = len(count)
    shape, rate = case["prior"]
    average_weight = weight * exposure / (weight @ exposure)
    average_rate = (count.sum() + 0.5) / exposure.sum()
    with pm.Model():
        # One period beyond the data gives the forecast. `time` and `offset` run a year beyond.
        trend = build_trend(np.append(case["level_variance"], 0), per_year)
        season = build_season(time) if per_year > 1 else pt.zeros(len(time))
        deviation = trend + build_fluctuation(length + 1, per_year) + season[: length + 1]
        # The intercept is flat, so the average log rate can be sampled in its place.
        average = pm.Flat("average", initval=np.log(average_rate))
        pm.Potential("prior", shape * average - (rate or 0.001 / average_rate) * pt.exp(average))
        intercept = average - average_weight @ deviation[:length]
        log_rate = intercept + deviation

        noise_sd = sample_lognormal("noise_sd", 0.02 + 0.4 / np.sqrt(count.mean() + 1), 1.5)
        mean = exposure * pt.exp(log_rate[:length] + offset[:length])
        counts = pm.NegativeBinomial.dist(mu=mean, alpha=1 / (noise_sd**2 + extra_variance))
        pm.Potential("likelihood", weight @ pm.logp(counts, count.astype(int)))

        underlying = intercept + trend + pt.log(pt.mean(pt.exp((season + offset)[length:])))
        window = 1 if per_year == 1 else 3
        recent_windows = log_rate[length - 2 * window : length].reshape((2, window)).mean(axis=1)
        quantities = {
            "first_rate": underlying[0],
            "last_rate": underlying[length - 1],
            "change": trend[length - 1] - trend[0],
            "recent": recent_windows[1] - recent_windows[0],
            "next_rate": log_rate[length],
        }
        for name, value in quantities.items():
            pm.Deterministic(name, value)
        trace = pm.sample(
            DRAW_COUNT,
            tune=1500,
            chains=2,
            target_accept=0.95,
            random_seed=1,
            nuts_sampler="nutpie",
            progressbar=False,
        )
    sample_sizes = pm.stats.ess(trace, var_names=list(quantities), method="bulk")
    rows = []
    for name in quantities:
        draws = trace.posterior[name].to_numpy().ravel()
        lower, median, upper = np.quantile(draws, [0.05, 0.5, 0.95])
        rows.append(
            (case["name"], name, lower, median, upper, draws.std(), int(sample_sizes[name]))
        )
    return pd.DataFrame(rows, columns=["case", "quantity", "lower", "median", "upper", "sd", "ess"])


if __name__ == "__main__":
    cases = json.loads(Path(sys.argv[1]).read_text())
    pd.concat(map(sample_case, cases)).to_csv(sys.argv[2], index=False, float_format="%.5f")
