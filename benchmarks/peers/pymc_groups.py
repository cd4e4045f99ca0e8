"""Partial pooling in PyMC, with the group rates integrated out. Writes answer.csv."""

import sys

import numpy as np
import pandas as pd
import pymc as pm

table = pd.read_csv(sys.argv[1])
count = table["count"].to_numpy()
exposure = table["exposure"].to_numpy()

with pm.Model():
    variation = pm.Gamma("variation", alpha=2, beta=2)
    log_mean = pm.Normal("log_mean", 0, 10)
    pm.NegativeBinomial(
        "count", mu=pm.math.exp(log_mean) * exposure, alpha=variation**-2, observed=count
    )
    trace = pm.sample(1000, chains=4, nuts_sampler="nutpie", progressbar=False, random_seed=1)

shape = trace.posterior["variation"].to_numpy().reshape(-1, 1) ** -2
rate = shape / np.exp(trace.posterior["log_mean"].to_numpy().reshape(-1, 1))
draws = np.random.default_rng(1).gamma(shape + count, 1 / (rate + exposure))
ranks = 1 + (-draws).argsort(axis=1).argsort(axis=1)
table["mean"] = draws.mean(axis=0)
table["lower"], table["upper"] = np.quantile(draws, [0.05, 0.95], axis=0)
table["p_above"] = (draws > count.sum() / exposure.sum()).mean(axis=0)
table["rank_lower"], table["rank_upper"] = np.quantile(ranks, [0.05, 0.95], axis=0)
table.to_csv("answer.csv", index=False)
