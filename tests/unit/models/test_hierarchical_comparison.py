"""Posterior ranks and false discovery control."""

import numpy as np
from scipy import stats

from eventrate.models.hierarchical.comparison import adjust_for_false_discoveries, rank_groups
from eventrate.models.hierarchical.pooling import fit_pooled_rates


def test_rank_groups_gives_tied_groups_one_interval():
    exposure = np.ones(4)
    pooled = fit_pooled_rates(np.array([1000.0, 500, 500, 100]), exposure)
    ranking = rank_groups(pooled, exposure, np.ones(4, bool), 0.9, np.random.default_rng(0))
    assert list(ranking.rank_lower) == [1, 2, 2, 4]
    assert list(ranking.rank_upper) == [1, 3, 3, 4]
    assert list(ranking.probability_above[[0, 3]]) == [1, 0]
    assert ranking.probability_highest[0] == 1


def test_adjust_for_false_discoveries_matches_scipy():
    p_values = np.random.default_rng(12).random(200) ** 3
    adjusted = adjust_for_false_discoveries(p_values)
    np.testing.assert_allclose(adjusted, stats.false_discovery_control(p_values))
