"""Each group's count in one period, given the other groups' counts."""

import numpy as np
import pytest

from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.models.hierarchical.prediction import predict_leave_one_out


def compute_p_values(count, common_variance):
    mean = np.full(len(count), 20.0)
    dispersion = Dispersion.from_poisson(len(count))
    predictive = predict_leave_one_out(
        count, mean, np.full(len(count), 1e-3), common_variance, dispersion
    )
    return predictive.tail_probability(count)


@pytest.mark.parametrize("common_variance", [1e-4, 1e-2])
@pytest.mark.parametrize("group_count", [2, 3, 10])
@pytest.mark.parametrize("factor", [0.15, 2.2, 10])
def test_change_shared_by_all_groups_is_not_each_groups(factor, group_count, common_variance):
    count = np.full(group_count, round(20 * factor), dtype=float)
    assert compute_p_values(count, common_variance).min() > 0.05


@pytest.mark.parametrize("group_count", [2, 3, 10])
def test_surge_in_one_group_is_only_that_groups(group_count):
    count = np.array([60.0] + [20.0] * (group_count - 1))
    p_values = compute_p_values(count, 1e-4)
    assert p_values[0] < 1e-4
    assert p_values[1:].min() > 0.5
