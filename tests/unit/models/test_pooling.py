"""The Gamma-Poisson hierarchy of group rates."""

import numpy as np
import pytest
from group_tables import simulate_groups

from eventrate.models.hierarchical.homogeneity import run_homogeneity_test
from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.models.hierarchical.pooling import fit_pooled_rates


def estimate_rates(count, exposure, **options):
    return fit_pooled_rates(count, exposure, **options).summarise_posteriors(0.9)


@pytest.mark.parametrize("group_count", [10, 3000])
def test_fit_pooled_rates_shrinks_groups_with_equal_rates(group_count):
    rng = np.random.default_rng(10)
    count, exposure, true_rate = simulate_groups(rng, group_count, 20, shape=1e12)
    mean, lower, upper = estimate_rates(count, exposure)
    assert np.mean((lower <= true_rate) & (true_rate <= upper)) >= 0.9
    assert np.std(mean) < 0.5 * np.std(count / exposure)
    dispersion = Dispersion.from_poisson(group_count)
    _, p_value = run_homogeneity_test(count, exposure, dispersion, np.random.default_rng(0))
    assert p_value > 0.05


@pytest.mark.parametrize(("group_count", "mean_rate"), [(2, 20), (30, 20), (500, 20), (150, 0.5)])
def test_fit_pooled_rates_is_invariant_to_exposure_unit_and_resolution(group_count, mean_rate):
    count, exposure, _ = simulate_groups(np.random.default_rng(11), group_count, mean_rate)
    expected = estimate_rates(count, exposure)
    np.testing.assert_allclose(estimate_rates(count, exposure * 1e5) * 1e5, expected, rtol=1e-5)
    np.testing.assert_allclose(estimate_rates(count, exposure, resolution=2), expected, rtol=0.01)


def test_fit_pooled_rates_allows_for_zero_truncation():
    rng = np.random.default_rng(4)
    true_rate = rng.gamma(1, 0.7, 3000)
    count = rng.poisson(true_rate).astype(float)
    true_rate = true_rate[count > 0]
    count = count[count > 0]
    mean, lower, upper = estimate_rates(count, np.ones(len(count)), is_truncated=True)
    assert mean.mean() == pytest.approx(true_rate.mean(), rel=0.12)
    assert np.mean((lower <= true_rate) & (true_rate <= upper)) > 0.85
