"""Gamma and negative binomial mixtures, against R and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ROOT

from eventrate.models.distributions import GammaMixture, NegativeBinomialMixture

REFERENCE_DIRECTORY = ROOT / "tests/reference"
QUANTILE_COLUMNS = {"q025": 0.025, "q05": 0.05, "q50": 0.5, "q95": 0.95, "q975": 0.975}
# Each component is a shape, a mean and an unnormalised weight.
COMPONENTS = st.lists(
    st.tuples(st.floats(0.3, 3000), st.floats(0.5, 60), st.floats(0.01, 1)), min_size=1, max_size=5
)


def make_mixture(components):
    shape, mean, weight = np.array(components).T
    return GammaMixture(shape, shape / mean, weight / weight.sum())


def assert_matches_reference(distribution, reference):
    np.testing.assert_allclose(distribution.mean, reference["mean"], rtol=1e-9)
    np.testing.assert_allclose(distribution.sd, reference["sd"], rtol=1e-9)
    for column, probability in QUANTILE_COLUMNS.items():
        np.testing.assert_allclose(distribution.quantile(probability), reference[column], rtol=1e-9)


def test_gamma_matches_r():
    reference = pd.read_csv(REFERENCE_DIRECTORY / "gamma_exact.csv")
    gamma = GammaMixture.from_parameters(reference["shape"], reference["rate"])
    assert_matches_reference(gamma, reference)


def test_negative_binomial_predictive_matches_r():
    reference = pd.read_csv(REFERENCE_DIRECTORY / "nbinom_predictive.csv")
    gamma = GammaMixture.from_parameters(reference["shape"], reference["rate"])
    assert_matches_reference(gamma.predict(1), reference)


@given(COMPONENTS, st.floats(0.01, 0.99))
def test_gamma_mixture_quantile_inverts_scipy_cdf(components, probability):
    mixture = make_mixture(components)
    quantile = mixture.quantile(probability)
    component_cdf = stats.gamma.cdf(quantile, mixture.shape, scale=1 / mixture.rate)
    assert mixture.weight @ component_cdf == pytest.approx(probability, abs=1e-6)


@given(COMPONENTS, st.floats(0.01, 0.99), st.integers(0, 150))
def test_count_mixture_quantile_and_crps_match_scipy_cdf(components, probability, observed):
    mixture = make_mixture(components)
    support = np.arange(8000)
    success_probability = mixture.rate / (mixture.rate + 1)
    cdf = stats.nbinom.cdf(support[:, None], mixture.shape, success_probability) @ mixture.weight
    expected_crps = np.sum((cdf - (support >= observed)) ** 2)
    predictive = mixture.predict(1)
    assert predictive.quantile(probability) == np.argmax(cdf >= probability)
    assert predictive.crps(observed) == pytest.approx(expected_crps, rel=0.01)


@pytest.mark.parametrize("mean", [0, 0.01, 7, 1e6])
def test_poisson_crps_matches_direct_sum_at_any_scale(mean):
    support = np.arange(int(mean * 1.1) + 50)
    observed = round(mean * 1.001) + 1
    expected = np.sum((stats.poisson.cdf(support, mean) - (support >= observed)) ** 2)
    assert NegativeBinomialMixture.poisson(mean).crps(observed) == pytest.approx(expected, rel=1e-4)


def test_merge_components_preserves_moments_and_interval():
    rng = np.random.default_rng(0)
    components = [rng.uniform(50, 400, 900), rng.normal(30, 2, 900), rng.random(900)]
    original = make_mixture(np.column_stack(components))
    merged = original.merge_components(16)
    assert merged.weight.shape == (16,)
    assert (merged.mean, merged.sd) == pytest.approx((original.mean, original.sd))
    assert merged.interval(0.9) == pytest.approx(original.interval(0.9), rel=0.003)
