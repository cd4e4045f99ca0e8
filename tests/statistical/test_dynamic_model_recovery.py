"""The dynamic model recovers the parameters of simulated series, and its backtest is causal."""

import numpy as np
import pytest
from constant_model import JEFFREYS_GAMMA
from support import make_series

from eventrate.analysis.scoring import (
    HORIZON_TOTAL,
    compute_coverage,
    score_multi_step,
    score_one_step,
)
from eventrate.analysis.season import build_season_table
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.dynamic.contrasts import Comparison
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS, fit_dynamic_model
from eventrate.models.dynamic.rolling_origin import compute_rolling_forecasts


def simulate_seasonal_days(rng, day_count, mean):
    day = np.arange(day_count)
    weekday_factor = np.where(day % 7 < 2, 1.5, 0.8)
    annual_factor = 1 + 0.4 * np.sin(2 * np.pi * day / 365)
    return rng.poisson(mean * annual_factor * weekday_factor)


@pytest.mark.parametrize(("per_year", "period_count"), [(1, 20), (12, 40), (365, 300)])
def test_backtest_does_not_depend_on_later_data(per_year, period_count):
    counts = simulate_seasonal_days(np.random.default_rng(4), period_count, 20)
    split_index = int(period_count * 0.87)
    altered_counts = np.append(counts[:split_index], 9 * counts[split_index:])
    original, altered = (
        compute_rolling_forecasts(make_series(values, per_year=per_year), JEFFREYS_PRIOR, horizon=3)
        for values in (counts, altered_counts)
    )
    unchanged = slice(split_index - MIN_FITTED_PERIODS + 1)
    np.testing.assert_array_equal(
        altered.one_step.mean[unchanged], original.one_step.mean[unchanged]
    )
    assert altered.one_step.mean[-1] > 1.2 * original.one_step.mean[-1]
    for forecast, altered_forecast in zip(original.multi_step, altered.multi_step, strict=True):
        is_unchanged = np.array_equal(forecast.predictive.mean, altered_forecast.predictive.mean)
        assert is_unchanged == (forecast.origin < split_index) or forecast.origin == split_index


def test_fit_recovers_growth_with_exposure_and_gaps():
    rng = np.random.default_rng(6)
    years = np.arange(21)
    exposure = rng.uniform(1, 3, len(years))
    used = years % 6 != 3
    true_rate = 500 * 1.08**years
    counts = np.where(used, rng.poisson(true_rate * exposure), np.nan)
    series = make_series(counts, exposure, used=used)
    fit = fit_dynamic_model(series)

    lower, upper = np.divide(fit.log_ratios[Comparison.CHANGE].interval(0.95), 20)
    assert lower < np.log(1.08) < upper < lower + 0.01
    np.testing.assert_allclose(np.exp(fit.underlying.mean), true_rate, rtol=0.04)

    rescaled = fit_dynamic_model(make_series(counts, exposure * 1e6, used=used))
    np.testing.assert_allclose(
        rescaled.underlying.mean + np.log(1e6), fit.underlying.mean, atol=1e-4
    )

    # The naive forecast misses the growth of 8% a year, but allows for the change in exposure.
    rolling = compute_rolling_forecasts(series, JEFFREYS_PRIOR, horizon=3)
    lead_times, scores = score_multi_step(rolling, JEFFREYS_GAMMA, 0.9)
    naive = scores["last_period"]
    naive_ratios = naive.observed / naive.median
    assert naive_ratios[lead_times == 2].mean() == pytest.approx(1.08**2, rel=0.02)
    is_total = lead_times == HORIZON_TOTAL
    assert scores["moving"].crps[is_total].mean() < naive.crps[is_total].mean() / 2


def test_fit_recovers_seasonality_and_overdispersion():
    rng = np.random.default_rng(7)
    counts = simulate_seasonal_days(rng, 1100, 20)
    seasonal = fit_dynamic_model(make_series(counts, per_year=365))
    factors = build_season_table(seasonal).groupby("cycle").factor
    assert factors.max()["week"] / factors.min()["week"] == pytest.approx(1.5 / 0.8, rel=0.08)
    assert factors.max()["year"] == pytest.approx(1.4, rel=0.05)
    assert np.exp(seasonal.underlying.mean[-1]) == pytest.approx(20 * 365, rel=0.03)

    series = make_series(rng.negative_binomial(10, 0.25, 400), per_year=52)
    overdispersed = fit_dynamic_model(series)
    assert overdispersed.compute_lasting_change()[1] < overdispersed.change_threshold
    assert build_season_table(overdispersed).empty
    assert overdispersed.dispersion == pytest.approx(4, rel=0.25)
    rolling = compute_rolling_forecasts(series, JEFFREYS_PRIOR, horizon=1)
    scores = score_one_step(rolling, JEFFREYS_GAMMA, 0.9)["moving"]
    assert compute_coverage(scores, np.array([0.5, 0.9])) == pytest.approx([0.5, 0.9], abs=0.05)
