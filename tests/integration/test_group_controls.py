"""The comparison of treated groups with controls."""

import numpy as np
import pytest
from group_tables import analyse_group_matrix, simulate_treatment

from eventrate.analysis.groups.errors import GroupErrorCode
from eventrate.errors import ConfigError


def test_effect_is_estimated_from_one_treated_group_and_one_control():
    counts = simulate_treatment()
    analysis = analyse_group_matrix(counts, before_after={"date": 2014, "treated": "g000"})
    effect = analysis.before_after.controlled
    assert 0.5 < effect.lower < 0.6 < effect.upper < 0.72
    arms = analysis.tables["treated"]
    expected = counts / counts[:, :4].mean(axis=1, keepdims=True)
    np.testing.assert_allclose([arms.treated, arms.controls], expected)


def test_interval_includes_one_if_trends_are_not_parallel():
    mean = 1000 * np.exp(np.outer([-0.002, 0], np.arange(120)))
    counts = np.random.default_rng(8).poisson(mean)
    analysis = analyse_group_matrix(
        counts, "month", before_after={"date": "2015-01", "treated": "g000"}
    )
    effect = analysis.before_after.controlled
    assert effect.drifting
    assert effect.median < 0.92
    assert effect.lower < 1 < effect.upper


def test_treated_rejects_unmatched_name_and_suggests_closest():
    before_after = {"date": 2014, "treated": ["g000", "g01"]}
    with pytest.raises(ConfigError, match=r"'g01'\. Did you mean 'g001'") as raised:
        analyse_group_matrix(simulate_treatment(), before_after=before_after).tables["before_after"]
    assert raised.value.code == GroupErrorCode.GROUP_NOT_FOUND


def test_treated_rejects_list_of_all_groups():
    before_after = {"date": 2014, "treated": ["g000", "g001"]}
    with pytest.raises(ConfigError) as raised:
        analyse_group_matrix(simulate_treatment(), before_after=before_after).tables["before_after"]
    assert raised.value.code == GroupErrorCode.NO_CONTROL_GROUPS
