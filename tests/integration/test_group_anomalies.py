"""Anomaly tests of the groups in the latest period."""

import numpy as np
import pytest
from group_tables import analyse_group_matrix, simulate_surge


@pytest.mark.parametrize("group_count", [2, 40])
def test_surge_in_latest_period_is_anomaly_and_not_trend(group_count):
    result = analyse_group_matrix(simulate_surge(group_count), "month").groups
    assert result.newest.unusual == ["g001"]
    assert result.trends.rising == []


@pytest.mark.parametrize("group_count", [2, 40])
def test_surge_raises_no_alert_if_direction_is_low(group_count):
    analysis = analyse_group_matrix(
        simulate_surge(group_count), "month", alert={"direction": "low"}
    )
    assert analysis.summary["alerts"] == []


@pytest.mark.parametrize(("count", "is_unusual"), [(11, False), (45, True)])
def test_new_group_is_predicted_from_other_groups(count, is_unusual):
    counts = np.random.default_rng(4).poisson(10, (20, 8))
    counts[0, -1] = count
    exposure = np.ones((20, 8))
    exposure[0, :-1] = 0
    row = (
        analyse_group_matrix(counts, exposure=exposure)
        .tables["groups_newest"]
        .set_index("group")
        .loc["g000"]
    )
    assert row.new
    assert row.unusual == is_unusual
    assert row.expected == pytest.approx(10, rel=0.2)


def test_earlier_outlier_in_one_group_causes_no_anomaly_in_others():
    counts = np.random.default_rng(4).negative_binomial(8, 1 / 6, (8, 10))
    counts[5, 6] = 140_000
    assert analyse_group_matrix(counts).groups.newest.unusual == []
