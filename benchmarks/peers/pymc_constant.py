"""The constant-rate analysis in PyMC, with four figures. Prints the posterior mean."""

import sys

import matplotlib.pyplot as plt
import pandas as pd
import pymc as pm

EXCLUDED_YEAR = 2022  # as in the default config

dates = pd.read_csv(sys.argv[1], usecols=["date"], parse_dates=["date"]).date
counts = dates.dt.year.value_counts().sort_index().drop(EXCLUDED_YEAR)

with pm.Model():
    rate = pm.Gamma("rate", alpha=3, beta=1 / 200)
    pm.Poisson("count", rate, observed=counts.to_numpy())
    prior = pm.sample_prior_predictive(100, random_seed=1)
    trace = pm.sample(500, chains=2, nuts_sampler="nutpie", progressbar=False, random_seed=1)
    replicated = pm.sample_posterior_predictive(trace, progressbar=False, random_seed=1)

for name, rates, simulated_counts in (
    ("prior", prior.prior["rate"], prior.prior_predictive["count"]),
    ("posterior", trace.posterior["rate"], replicated.posterior_predictive["count"]),
):
    plt.figure()
    plt.hist(rates.to_numpy().ravel(), bins=30)
    plt.savefig(f"{name}.png")
    plt.figure()
    plt.plot(counts.index, simulated_counts.to_numpy()[0, :100].T, color="0.8")
    plt.plot(counts, color="black")
    plt.savefig(f"{name}_predictive.png")
print(float(trace.posterior["rate"].mean()))
