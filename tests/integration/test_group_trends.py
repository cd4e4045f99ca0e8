"""The groups' growth and current rates."""

import numpy as np
import pytest
from group_tables import analyse_group_matrix, simulate_opening, simulate_trends


def test_growth_and_current_rates_match_simulated_values():
    counts, true_growth, true_rate = simulate_trends()
    result = analyse_group_matrix(counts, "month").groups
    assert result.trends.rising == ["g000"]
    assert result.trends.falling == ["g001"]
    table = result.tables["groups"].sort_values("group")
    np.testing.assert_allclose(table.growth, true_growth, atol=0.035)
    np.testing.assert_allclose(table.current, true_rate, rtol=0.08)


def test_current_rate_ignores_spike_and_follows_change_point():
    counts = np.random.default_rng(3).poisson(10, (20, 30))
    counts[0, -2] = 40
    counts[1, -6:] = [41, 37, 44, 38, 40, 42]
    result = analyse_group_matrix(counts, "month").groups
    assert result.newest.unusual == []
    monthly_rate = result.tables["groups"].set_index("group").current / 12
    assert list(monthly_rate[["g000", "g001"]]) == pytest.approx([10, 40], rel=0.25)


def test_current_rate_is_not_lowered_by_spike_in_another_group():
    table = analyse_group_matrix([[1000] * 7 + [2000], [20] * 8]).tables["groups"]
    assert list(table.current) == pytest.approx([1000, 20], rel=0.1)
    assert (table.growth_lower < 0).all()


def test_current_rate_does_not_extrapolate_opening():
    result = analyse_group_matrix(simulate_opening()).groups
    assert result.trends.rising == ["g002"]
    assert result.trends.zero_runs == {"g002": ("2010", "2015")}
    row = result.tables["groups"].set_index("group").loc["g002"]
    assert row.current_lower < 200 < row.current_upper
