"""The conjugate update, against a published table and numerical integration."""

import numpy as np
import pytest
from scipy import integrate, stats

from eventrate.analysis.posterior import apply_conjugate_update
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.distributions import GammaMixture


@pytest.mark.parametrize(
    ("prior_parameters", "expected"),
    [(JEFFREYS_PRIOR, [0.31, 0.036, 0.80]), ((1.53, 10.63), [0.16, 0.038, 0.36])],
)
def test_conjugate_update_matches_nureg_table_6_4(prior_parameters, expected):
    """NUREG/CR-6823 gives the mean and 90% interval to two digits, for 1 event in 4.89 years."""
    posterior = apply_conjugate_update(GammaMixture.from_parameters(*prior_parameters), 1, 4.89)
    statistics = [posterior.mean, *posterior.interval(0.9)]
    assert [float(f"{value:.2g}") for value in statistics] == expected


def test_conjugate_update_matches_bayes_rule_by_quadrature():
    counts = np.array([3, 0, 4])
    exposure = np.array([0.5, 0.25, 1.25])

    def compute_joint_density(rate):
        likelihood = stats.poisson.pmf(counts, rate * exposure).prod()
        return stats.gamma.pdf(rate, 2, scale=1 / 3) * likelihood

    marginal_likelihood, _ = integrate.quad(compute_joint_density, 0, 40)
    prior = GammaMixture.from_parameters(2, 3)
    posterior = apply_conjugate_update(prior, counts.sum(), exposure.sum())
    for rate in (0.5, 2, 5):
        expected_density = compute_joint_density(rate) / marginal_likelihood
        assert posterior.pdf(rate) == pytest.approx(expected_density)


def test_conjugate_update_with_arrays_returns_batch():
    prior = GammaMixture.from_parameters(2, 3)
    posteriors = apply_conjugate_update(prior, np.array([1.0, 5]), np.array([1.0, 2]))
    np.testing.assert_array_equal(posteriors.get_parameters(), [[3, 7], [4, 5]])
