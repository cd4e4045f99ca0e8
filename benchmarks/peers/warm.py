"""Fit ten yearly counts several times in one process. Prints the median seconds and the mean."""

import statistics
import sys
import time

import pandas as pd

MEASURED_FIT_COUNT = 5  # after one warm-up fit

library, path = sys.argv[1:]
table = pd.read_csv(path)

if library == "pymc":
    import pymc as pm

    def fit_posterior_mean() -> float:
        with pm.Model():
            rate = pm.Gamma("rate", alpha=3, beta=1 / 200)
            pm.Poisson("count", rate, observed=table["count"].to_numpy())
            trace = pm.sample(
                500, chains=2, nuts_sampler="nutpie", progressbar=False, random_seed=1
            )
        return float(trace.posterior["rate"].mean())
else:
    import eventrate

    def fit_posterior_mean() -> float:
        config = {"columns": {"count": "count"}, "prior": {"shape": 3, "rate": 1 / 200}}
        return eventrate.analyse(table, **config).summary["constant"]["mean"]


durations = []
for _ in range(1 + MEASURED_FIT_COUNT):
    start_time = time.perf_counter()
    mean = fit_posterior_mean()
    durations.append(time.perf_counter() - start_time)
print(statistics.median(durations[1:]), mean)
