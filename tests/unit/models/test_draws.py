"""Summaries of draws, against R's `posterior` package."""

import pandas as pd
import pytest
from support import ROOT

from eventrate.models.draws import summarise_draws

REFERENCE_DIRECTORY = ROOT / "tests/reference"


@pytest.mark.parametrize("draw_set", ["ar1_4x250", "iid_4x250", "seed_1x1000"])
def test_summarise_draws_matches_r(draw_set):
    reference = pd.read_csv(REFERENCE_DIRECTORY / "summarise_draws.csv", index_col="set")
    draws = pd.read_csv(REFERENCE_DIRECTORY / f"draws_{draw_set}.csv")
    chains = draws.theta.to_numpy().reshape(draws.chain.max(), -1)
    assert summarise_draws(chains) == pytest.approx(reference.loc[draw_set].to_dict(), rel=1e-9)
