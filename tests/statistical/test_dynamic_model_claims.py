"""Shorter runs of benchmarks/claims.py and forecasts.py, with allowance for sampling error."""

import numpy as np
import pytest
from support import POST_DECADE, make_series

from eventrate.analysis.scoring import score_one_step
from eventrate.models.distributions import GammaMixture
from eventrate.models.dynamic.fit import fit_dynamic_model
from eventrate.models.dynamic.rolling_origin import compute_rolling_forecasts

RUN_COUNT = 60


@pytest.fixture
def claims(import_benchmark):
    return import_benchmark("claims")


@pytest.fixture
def forecasts(import_benchmark):
    return import_benchmark("forecasts")


def get_sampling_error(proportion):
    """Two standard errors of a proportion of RUN_COUNT simulations."""
    return 2 * np.sqrt(proportion * (1 - proportion) / RUN_COUNT)


@pytest.mark.parametrize(
    ("rate", "year_count", "dispersion"), [(30, 10, 1), (30, 10, 4), (1000, 5, 4)]
)
def test_error_rates_for_constant_rate(claims, rate, year_count, dispersion):
    rates = claims.measure_yearly_series(rate, 0, year_count, dispersion, run_count=RUN_COUNT)
    assert rates.change_reported <= 0.06 + get_sampling_error(0.06)
    assert rates.rate_covered >= 0.9 - get_sampling_error(0.9)
    assert rates.anomaly_reported <= 0.095 + get_sampling_error(0.095)


@pytest.mark.parametrize(
    ("growth", "year_count", "min_power"), [(0.02, 10, 0), (0.15, 6, 0.45), (-0.1, 10, 0.9)]
)
def test_power_and_coverage_for_exponential_growth(claims, growth, year_count, min_power):
    rates = claims.measure_yearly_series(30, growth, year_count, dispersion=1, run_count=RUN_COUNT)
    assert rates.change_reported >= min_power - get_sampling_error(min_power)
    assert rates.rate_covered >= 0.9 - get_sampling_error(0.9)
    assert rates.growth_covered >= 0.8


def test_monthly_seasonality_is_not_reported_as_change(claims):
    assert claims.measure_false_changes_from_monthly_seasonality(8) == 0


def test_weak_daily_seasonality_is_rarely_reported_as_change(claims):
    assert claims.measure_false_changes_from_daily_seasonality(4) <= 0.25


def test_excess_wave_is_rarely_reported_as_change(claims):
    # The seed differs from the benchmark's, so these series are independent of the documented ones.
    assert claims.measure_false_changes_from_excess_wave(30, seed=1) <= 0.1


def test_level_series_rarely_have_a_direction(claims):
    assert claims.measure_directions_in_level_series(30) <= 0.1


def test_epidemic_waves_are_not_reported_as_seasonality_or_change(claims):
    rates = claims.measure_epidemic_series(8)
    assert rates.seasonality_reported <= 0.25
    assert rates.change_reported == 0
    assert rates.forecast_coverage >= 0.7


def test_halving_for_one_year_is_reported_as_change(claims):
    assert claims.measure_power_for_halving(10) >= 0.8


def test_earlier_outlier_does_not_mask_anomaly(claims):
    assert claims.measure_anomaly_power_after_outlier(50) >= 0.55


def test_one_step_crps_for_post_decade():
    rolling = compute_rolling_forecasts(make_series(POST_DECADE), (3, 1 / 200), horizon=1)
    scores = score_one_step(rolling, GammaMixture.from_parameters(3, 1 / 200), 0.9)
    assert scores["constant"].crps.mean() == pytest.approx(60.7, abs=0.1)
    assert scores["last_period"].crps.mean() == pytest.approx(19.8, abs=0.1)
    assert scores["moving"].crps.mean() <= 30


def test_anomaly_test_detects_every_week_of_salmonella_outbreak(claims, real_data):
    series = claims.load_salmonella_outbreak(real_data)
    assert list(series.count[-4:]) == [9, 41, 45, 17]
    assert claims.compute_upper_tail_probabilities(series, 4).max() < 0.025


def test_past_outbreak_barely_raises_the_underlying_rate(claims, real_data):
    fit = fit_dynamic_model(claims.load_salmonella_outbreak(real_data))
    assert np.exp(fit.underlying.mean[-1]) / 52 < 1.5 * fit.series.count[-160:-4].mean()


def test_anomaly_test_sensitivity_and_false_alarm_rate_for_simulated_outbreaks(claims, real_data):
    sensitivity, false_alarm_rate, _ = claims.measure_outbreak_detection(real_data, stride=15)
    assert sensitivity >= 0.25
    assert false_alarm_rate <= 0.02


def test_seat_belt_law_has_effect_only_on_affected_seats(claims, real_data):
    series = claims.load_real_series(real_data)
    drivers = claims.estimate_effect(series["uk-road/DriversKilled"], claims.SEAT_BELT_LAW_INDEX)
    rear_seats = claims.estimate_effect(series["uk-road/rear"], claims.SEAT_BELT_LAW_INDEX)
    assert 0.75 < drivers.median < 0.9
    assert drivers.upper < 1
    assert rear_seats.lower < 1 < rear_seats.upper


def test_placebo_dates_rarely_have_effect(claims, real_data):
    series = claims.load_real_series(real_data)["logs-by-month/post"]
    assert claims.measure_placebo_effect_rate(series, stride=9) <= 0.2


def test_yearly_forecasts_beat_release_0_1_with_nominal_coverage(forecasts, real_data):
    scores = forecasts.score_by_source(real_data, ("year",)).mean()
    assert np.exp(scores.eventrate) < 1
    assert 0.85 <= scores.coverage <= 0.95
