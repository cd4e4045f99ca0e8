"""The numerical approximations of the dynamic model: their accuracy and their stability."""

import numpy as np
import pytest
from report_support import analyse_counts


@pytest.mark.parametrize("case", ["sparse", "large", "seasonal", "step", "outlier", "strong prior"])
def test_quantiles_are_within_a_fifth_of_a_standard_deviation_of_nuts(import_benchmark, case):
    assert import_benchmark("nuts").compute_errors(case).abs().max(axis=None) < 0.2


@pytest.mark.parametrize("name", ["rotavirus/00-04", "uk-road/front", "single-diseases/shadar"])
def test_answer_is_stable(import_benchmark, real_data, name):
    stability = import_benchmark("stability")
    changes = stability.measure_stability(stability.load_real_series(real_data)[name])
    assert max(changes["event_probability"], changes["points_probability"]) <= 0.04
    assert max(changes["event_headline"], changes["points_headline"]) <= 0.03


@pytest.mark.parametrize("seed", range(12))
def test_point_estimates_are_inside_their_intervals_for_erratic_counts(seed):
    rng = np.random.default_rng(seed)
    log_mean = rng.uniform(-2, 6) + rng.standard_t(2, rng.integers(3, 30)).cumsum()
    counts = rng.poisson(np.exp(log_mean.clip(-10, 20)))
    period = ("year", "month", "week")[seed % 3]
    analysis = analyse_counts(counts, period, cumulative=False, use_provisional=True)
    forecast = analysis.tables["forecast"].query("model == 'moving'")
    rates = analysis.tables["moving_rate"]
    assert rates["mean"].between(rates.lower, rates.upper).all()
    assert forecast["median"].between(forecast.lower, forecast.upper).all()
    # The mean of a count that is almost surely zero is necessarily above its interval.
    assert forecast["mean"].between(forecast.lower, np.maximum(forecast.upper, 1)).all()
