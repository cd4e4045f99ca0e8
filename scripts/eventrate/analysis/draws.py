"""Tabulate seeded draws from the constant-rate posterior, for use in other tools."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eventrate.analysis.posterior import Posterior
from eventrate.analysis.result import StageResult
from eventrate.models.draws import sample_gamma, summarise_draws


@dataclass(frozen=True)
class Draws(StageResult):
    """The result of `draw_from_posterior`."""

    size: int  # number of draws over all chains


def draw_from_posterior(posterior: Posterior, seed: int) -> Draws | None:
    """Return independent draws of the rate and their summary, or None if no period is used.

    Args:
        posterior: Result of `update_posterior`.
        seed: Seed for the draws.
    """
    if posterior.constant is None:
        return None
    draws = sample_gamma(posterior.constant.shape, posterior.constant.rate, seed)
    chain, iteration = np.indices(draws.shape) + 1  # numbered from 1, as in R
    columns = {"chain": chain.ravel(), "iteration": iteration.ravel(), "rate": draws.ravel()}
    tables = {
        "draws": pd.DataFrame(columns),
        "draws_summary": pd.DataFrame([summarise_draws(draws)]),
    }
    return Draws(draws.size, tables=tables)
