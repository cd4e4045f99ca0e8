"""Coverage and error rates of the group models, by simulation."""

import numpy as np
import pytest
from group_tables import simulate_groups

from eventrate.models.hierarchical.comparison import adjust_for_false_discoveries
from eventrate.models.hierarchical.controls import estimate_treatment_effect
from eventrate.models.hierarchical.growth import fit_slopes
from eventrate.models.hierarchical.homogeneity import run_homogeneity_test
from eventrate.models.hierarchical.levels import fit_levels
from eventrate.models.hierarchical.overdispersion import Dispersion, estimate_dispersion
from eventrate.models.hierarchical.pooling import fit_pooled_rates
from eventrate.models.hierarchical.prediction import predict_leave_one_out


@pytest.mark.parametrize("mean_rate", [1, 50])
@pytest.mark.parametrize(("group_count", "replicate_count"), [(10, 100), (51, 30), (3000, 2)])
def test_pooled_rates_have_nominal_coverage_and_lower_error(
    group_count, replicate_count, mean_rate
):
    rng = np.random.default_rng(9)
    is_covered = []
    pooled_error = 0
    raw_error = 0
    for _ in range(replicate_count):
        count, exposure, true_rate = simulate_groups(rng, group_count, mean_rate)
        mean, lower, upper = fit_pooled_rates(count, exposure).summarise_posteriors(0.9)
        is_covered.append((lower <= true_rate) & (true_rate <= upper))
        pooled_error += np.sum((mean - true_rate) ** 2)
        raw_error += np.sum((count / exposure - true_rate) ** 2)
    assert 0.87 <= np.mean(is_covered) <= 0.94
    assert pooled_error < raw_error


def test_pooled_interval_covers_outlier_rate():
    rng = np.random.default_rng(3)
    true_rate = np.append(30, np.full(199, 10))
    is_covered = []
    for _ in range(100):
        pooled = fit_pooled_rates(rng.poisson(true_rate).astype(float), np.ones(200))
        lower, upper = next(pooled.iterate_posteriors())[0].interval(0.9)
        is_covered.append(lower <= 30 <= upper)
    assert np.mean(is_covered) >= 0.8


def test_coverage_and_type_one_error_hold_under_overdispersion():
    rng = np.random.default_rng(5)
    exposure = np.ones((10, 10))
    is_covered = []
    is_rejected = []
    for _ in range(100):
        true_rate = rng.gamma(3, 10 / 3, 10)
        count = rng.negative_binomial(true_rate[:, None] * exposure / 2, 1 / 3).astype(float)
        factor = estimate_dispersion(count, exposure).factor
        pooled = fit_pooled_rates(count.sum(axis=1) / factor, 10 / factor)
        _, lower, upper = pooled.summarise_posteriors(0.9)
        is_covered.append((lower <= true_rate) & (true_rate <= upper))

        null_count = rng.negative_binomial(5 * exposure, 1 / 3).astype(float)
        dispersion = estimate_dispersion(null_count, exposure)
        _, p_value = run_homogeneity_test(
            null_count.sum(axis=1), exposure.sum(axis=1), dispersion, np.random.default_rng(0)
        )
        is_rejected.append(p_value < 0.05)
    assert np.mean(is_covered) >= 0.85
    assert np.mean(is_rejected) <= 0.08


@pytest.mark.parametrize("group_count", [2, 4, 12])
def test_homogeneity_type_one_error_holds_under_heavy_tailed_clusters(group_count):
    rng = np.random.default_rng(group_count)
    is_rejected = []
    for _ in range(40):
        deaths = np.zeros((group_count, 30))
        group_index, period_index = rng.integers(deaths.shape, size=(90, 2)).T
        cluster_size = np.ceil(rng.lognormal(2, 2, 90))
        np.add.at(deaths, (group_index, period_index), cluster_size)
        dispersion = estimate_dispersion(deaths, np.ones_like(deaths))
        _, p_value = run_homogeneity_test(deaths.sum(axis=1), np.ones(group_count), dispersion, rng)
        is_rejected.append(p_value < 0.05)
    assert np.mean(is_rejected) <= 0.15


def test_false_discovery_rate_holds_under_overdispersion_and_period_effects():
    rng = np.random.default_rng(1)
    time = np.arange(11.0)
    exposure = np.ones((30, 11))
    has_discovery = []
    for _ in range(60):
        mean = rng.gamma(3, 10, (30, 1)) * rng.lognormal(0, 0.2, 12)
        count = rng.negative_binomial(mean / 2, 1 / 3).astype(float)
        past_count = count[:, :-1]
        latest_count = count[:, -1]
        dispersion = estimate_dispersion(past_count, exposure)
        slopes = fit_slopes(past_count, exposure, time, dispersion)
        levels = fit_levels(past_count, exposure, time, slopes, dispersion)
        share, squared_cv = levels.predict_shares(np.ones(30), 1)
        predictive = predict_leave_one_out(latest_count, share * 900, squared_cv, 0.05, dispersion)
        families = (slopes.p_value, predictive.tail_probability(latest_count))
        has_discovery.append(
            [adjust_for_false_discoveries(p_values).min() <= 0.05 for p_values in families]
        )
    assert np.all(np.mean(has_discovery, axis=0) <= 0.09)


@pytest.mark.parametrize("true_ratio", [1, 0.7])
def test_treatment_effect_corrects_for_regression_to_the_mean(true_ratio):
    rng = np.random.default_rng(5)
    ratios = []
    for _ in range(30):
        rate = rng.gamma(1.5, 2, 300)
        before = rng.poisson(rate)
        is_treated = np.isin(np.arange(300), np.argsort(-before)[:20])
        after = rng.poisson(0.9 * rate * np.where(is_treated, true_ratio, 1))
        count = np.column_stack([before, after])[before > 0].astype(float)
        effect = estimate_treatment_effect(
            count,
            np.ones_like(count),
            is_treated[before > 0],
            Dispersion.from_poisson(len(count)),
            is_truncated=True,
            interval_probability=0.9,
            rng=rng,
        )
        ratios.append(effect.ratio)
    median, lower, upper = np.transpose(ratios)
    assert np.mean((lower <= true_ratio) & (true_ratio <= upper)) >= 0.85
    assert np.median(median) == pytest.approx(true_ratio, rel=0.07)
