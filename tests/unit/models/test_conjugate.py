"""Prior elicitation and the frequentist interval, against SciPy and a published table."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eventrate.config.prior import MAX_PRIOR_SHAPE, MIN_PRIOR_SHAPE, fit_prior_to_range
from eventrate.models.conjugate import compute_garwood_interval


@given(st.floats(1e-6, 1e6), st.floats(1.01, 1e4))
def test_fit_prior_to_range_reproduces_interval(low, ratio):
    high = low * ratio
    shape, rate = fit_prior_to_range(low, high, 0.8)
    assert stats.gamma.cdf([low, high], shape, scale=1 / rate) == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize(
    ("low", "expected_shape"), [(1e-200, MIN_PRIOR_SHAPE), (1 - 1e-9, MAX_PRIOR_SHAPE)]
)
def test_fit_prior_to_range_clamps_shape_for_extreme_range(low, expected_shape):
    shape, rate = fit_prior_to_range(low, 1, 0.9)
    assert shape == expected_shape
    assert stats.gamma.ppf(0.95, shape, scale=1 / rate) == pytest.approx(1)


def test_garwood_interval_matches_nureg_table_6_4():
    """NUREG/CR-6823 gives two significant digits for 1 event in 4.89 years."""
    bounds = compute_garwood_interval(1, 4.89, 0.9)
    assert [float(f"{bound:.2g}") for bound in bounds] == [0.010, 0.97]


def test_garwood_interval_for_zero_events_follows_rule_of_three():
    assert compute_garwood_interval(0, 10, 0.9) == pytest.approx((0, 3 / 10), rel=0.002)
