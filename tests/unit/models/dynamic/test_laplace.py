"""The banded algebra and the filter, against dense matrices written from the model's equations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, optimize, signal, stats
from support import make_series

from eventrate.models.dynamic.dynamics import DYNAMIC_COUNT
from eventrate.models.dynamic.filtering import ForwardFilter
from eventrate.models.dynamic.fit import build_observations, fit_dynamic_model
from eventrate.models.dynamic.hyperparameters import get_hyperpriors, to_hyperparameters
from eventrate.models.dynamic.laplace import find_modes
from eventrate.models.dynamic.normal_mixture import NormalMixture

PRIOR = (30.0, 0.02)


def simulate_months(length, mean, seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean * np.exp(0.3 * np.sin(np.arange(length) / 2)))
    return make_series(counts, rng.uniform(0.07, 0.1, length), 12)


def compute_dense_covariance(values, design, level_variance):
    """Return the prior covariance of the log rates without the intercept, at the first point."""
    length = len(design.matrix)
    lags = np.abs(np.subtract.outer(range(length), range(length)))
    slope = values.slope_sd[0] ** 2 * np.exp(-lags / 12 / 12)
    summation = np.tri(length, k=-1) / 12
    walk = np.tri(length) * (values.level_sd[0] ** 2 / 12 + level_variance) @ np.tri(length).T
    slow_root = np.exp(-1 / values.memory[0])
    fast_root = slow_root * values.momentum_odds[0] / (1 + values.momentum_odds[0])
    impulse = signal.lfilter([1], np.poly([slow_root, fast_root]), np.eye(1, 500)[0])
    autocovariance = np.correlate(impulse, impulse, "full")[499:]
    fluctuation = values.fluctuation_sd[0] ** 2 * autocovariance[lags] / autocovariance[0]
    season = design.matrix[:, 1:] * values.season_sd[0] / (np.arange(11) // 2 + 1) ** 1.75
    return summation @ slope @ summation.T + walk + fluctuation + season @ season.T


def run_dense_laplace(observations, values):
    """Return the log marginal likelihood and the mode, from SciPy's density and optimiser."""
    scale = linalg.cholesky(
        compute_dense_covariance(values, observations.design, observations.level_variance),
        lower=True,
    )
    loading = np.column_stack([np.ones(len(scale)), scale])
    size = 1 / (values.noise_sd[0] ** 2 + observations.extra_variance)
    shape, rate = observations.prior

    def compute_objective(scores):
        log_rate = loading @ scores
        mean = np.exp(log_rate + observations.offset)
        log_pmf = stats.nbinom.logpmf(observations.count, size, size / (size + mean))
        average = observations.average_weight @ log_rate
        log_prior = shape * average - rate * np.exp(average) - scores[1:] @ scores[1:] / 2
        return -(observations.weight @ log_pmf + log_prior)

    start = np.eye(1, len(scale) + 1)[0] * np.log(shape / rate)
    mode = optimize.minimize(compute_objective, start, jac="3-point", tol=1e-7).x
    steps = 1e-3 * np.eye(len(mode))
    hessian = [
        [
            sum(i * j * compute_objective(mode + i * a + j * b) for i in (1, -1) for j in (1, -1))
            for a in steps
        ]
        for b in steps
    ]
    log_determinant = np.linalg.slogdet(np.array(hessian) / 4e-6).logabsdet
    return -compute_objective(mode) - log_determinant / 2, loading @ mode


@pytest.mark.parametrize(("length", "mean"), [(3, 80), (5, 2), (12, 80)])
def test_mode_and_marginal_likelihood_match_dense_computation(length, mean):
    series = simulate_months(length, mean, seed=length)
    if length > 3:
        series = replace(series, used=np.arange(length) != 2)
    observations, _ = build_observations(series, PRIOR)
    observations = replace(observations, level_variance=0.5 * (np.arange(length) == length - 2))
    hyperpriors = get_hyperpriors(series)
    points = np.random.default_rng(length).normal(size=(2, len(hyperpriors)))
    values = to_hyperparameters(points, hyperpriors)

    modes = find_modes(observations, values, np.full(length, 6.0), tolerance=1e-8)
    expected = [run_dense_laplace(observations, values[[index]]) for index in range(2)]
    np.testing.assert_allclose(modes.log_rate, [mode for _, mode in expected], atol=1e-4)
    # Each omits a different constant, so only differences between points are comparable.
    difference = np.diff(modes.log_marginal_likelihood).item()
    assert difference == pytest.approx(expected[1][0] - expected[0][0], abs=1e-3)


def test_filter_matches_a_fit_to_the_longer_series():
    series = simulate_months(40, 60, seed=1)
    forward = ForwardFilter(fit_dynamic_model(series[:34]), series)
    *_, (index, _, state) = forward.iterate_states(40)
    filtered = forward.predict(state, index)
    fitted = fit_dynamic_model(series[:39]).predict_periods(series.exposure[39:]).predict(1)[0]
    assert filtered.mean == pytest.approx(fitted.mean, abs=0.15 * fitted.sd)
    assert filtered.sd == pytest.approx(fitted.sd, rel=0.1)


def test_simulated_paths_match_the_exact_marginals():
    fit = fit_dynamic_model(simulate_months(40, 60, seed=2))
    periods = fit.get_following_periods(12)
    mean, _ = fit.state.simulate_paths(periods, np.ones(12))
    state = fit.state
    for loading, offset, paths in zip(periods.loading, periods.offset, mean, strict=True):
        state = state.advance()
        exact = state.project(loading, offset)
        assert np.log(paths).mean() == pytest.approx(exact.mean, abs=0.02 * exact.sd)
        assert np.log(paths).std() == pytest.approx(exact.sd, rel=0.06)


def test_last_local_rate_matches_the_final_state():
    fit = fit_dynamic_model(simulate_months(30, 10, seed=3), PRIOR)
    loading = fit.get_following_periods(12).loading[-1]  # the same month, a year later
    loading[DYNAMIC_COUNT + 1 :] = build_observations(fit.series, PRIOR)[0].design.matrix[-1, 1:]
    assert fit.state.project(loading, 0).variance == pytest.approx(fit.local[-1].variance, rel=1e-6)


@pytest.mark.parametrize("sd", [0.05, 0.5, 1.5])
def test_gamma_mixture_matches_lognormal_negative_binomial_simulation(sd):
    rng = np.random.default_rng(4)
    counts = rng.poisson(rng.lognormal(4, sd, 400_000) * rng.gamma(25, 1 / 25, 400_000))
    log_mean = NormalMixture(np.array([4.0]), np.array([sd**2]), np.ones(1))
    predictive = log_mean.to_gamma_mixture(np.array([1 / 25]), 32).predict(1)
    for probability in (0.05, 0.5, 0.95, 0.99):
        count = np.quantile(counts, probability)
        tolerance = 0.2 * min(probability, 1 - probability)
        assert predictive.cdf(count) == pytest.approx(np.mean(counts <= count), abs=tolerance)


def test_normal_mixture_quantile_inverts_the_distribution_function():
    rng = np.random.default_rng(5)
    mixture = NormalMixture(
        rng.normal(0, 5, (50, 4)), rng.lognormal(-2, 3, (50, 4)), np.full(4, 0.25)
    )
    for probability in (0.005, 0.3, 0.95):
        quantile = mixture.quantile(probability)[:, None]
        cdf = stats.norm.cdf(quantile, mixture.component_mean, np.sqrt(mixture.variance))
        np.testing.assert_allclose(cdf.mean(axis=1), probability, atol=1e-6)
