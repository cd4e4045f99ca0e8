"""Analyses of synthetic count tables by group."""

import numpy as np
import pandas as pd

from eventrate import analyse

UNDATED_COLUMNS = {"group": "group", "count": "count", "exposure": "km"}


def analyse_group_matrix(counts, period="year", exposure=None, names=None, **settings):
    """Analyse a matrix of groups by periods from 2010. The default names are g000, g001, ..."""
    group_index, period_index = np.indices(np.shape(counts)).reshape(2, -1)
    names = np.array(names or [f"g{index:03}" for index in range(len(counts))])
    dates = pd.period_range("2010", periods=period_index.max() + 1, freq=period[0].upper())
    frame = pd.DataFrame(
        {"g": names[group_index], "date": dates.astype(str)[period_index], "n": np.ravel(counts)}
    )
    columns = {"group": "g", "count": "n"}
    if exposure is not None:
        frame["km"] = (exposure * np.ones(np.shape(counts))).ravel()
        columns["exposure"] = "km"
        frame = frame[frame.km > 0]
    return analyse(frame, columns=columns, period=period, **settings)


def analyse_undated(counts, exposure=1, names=None, **settings):
    """Analyse one count for each group. The default names are g0, g1, ..."""
    names = names or [f"g{index}" for index in range(len(counts))]
    frame = pd.DataFrame({"group": names, "count": counts, "km": exposure})
    return analyse(frame, columns=UNDATED_COLUMNS, **settings)


def simulate_groups(rng, group_count, mean_rate, shape=3):
    """Return Poisson counts, lognormal exposures and the true rates, which are Gamma."""
    exposure = rng.lognormal(0, 1, group_count)
    true_rate = rng.gamma(shape, mean_rate / shape, group_count)
    return rng.poisson(true_rate * exposure).astype(float), exposure, true_rate


def simulate_trends():
    """Return monthly counts of ten seasonal groups, their growth and their final rates."""
    time = np.arange(48) / 12
    growth = np.array([0.3, -0.2, *[0] * 8])
    rate = 600 * (1 + growth[:, None]) ** time
    mean = rate / 12 * (1 + 0.5 * np.sin(2 * np.pi * time))
    return np.random.default_rng(0).poisson(mean), growth, rate[:, -1]


def simulate_surge(group_count):
    """Return 24 periods of counts with mean 10, except for a last count of 35 in g001."""
    counts = np.random.default_rng(2).poisson(10, (group_count, 24))
    counts[1, -1] = 35
    return counts


def simulate_treatment():
    """Return 8 years of counts. From 2014, g000 falls to 0.6 of its counterfactual from g001."""
    return np.random.default_rng(7).poisson(np.repeat([[900, 450], [300, 250]], 4, axis=1))


def simulate_opening():
    """Return 10 years of counts, in which g002 has a mean of 0 until 2015 and then 200."""
    mean = np.array([[100] * 10, [80] * 10, [0] * 6 + [200] * 4])
    return np.random.default_rng(0).poisson(mean)
