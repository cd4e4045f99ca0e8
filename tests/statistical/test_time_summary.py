"""Estimates of change over time, from series whose true rates are known."""

import numpy as np
import pandas as pd
import pytest
from report_support import analyse_counts, make_wave_means, simulate_counts
from support import POST_DECADE, list_days, make_event_log

from eventrate import analyse


def test_growth_matches_the_moving_rate_table():
    analysis = analyse_counts([30, 35, 40, 46, 52, 60])
    growth = analysis.summary["moving"]["growth"]
    rates = analysis.tables["moving_rate"]["mean"]
    assert (1 + growth["median"]) ** 5 == pytest.approx(rates.iloc[-1] / rates.iloc[0])
    assert 0 < growth["lower"] < 0.15 < growth["upper"]


@pytest.mark.parametrize(
    "last_counts", [[200, 30, 0, 0, 0], [510, 490, 200, 60, 20], [510, 490, 1500, 4000, 12_000]]
)
def test_steep_rise_or_fall_over_years_is_a_change(last_counts):
    counts = [500, 480, 550, 470, 520, *last_counts]
    moving = analyse_counts(counts, use_provisional=True, cumulative=False).summary["moving"]
    assert moving["changed"]
    assert moving["current"]["mean"] == pytest.approx(last_counts[-1], rel=0.6, abs=5)


def test_rise_and_return_has_a_peak_and_no_change():
    analysis = analyse_counts([100, 150, 220, 300, 380, 400, 370, 300, 210, 150, 102])
    assert not analysis.summary["moving"]["changed"]
    turning_point = analysis.moving.extreme  # summary.json has no key for it
    assert turning_point.is_peak
    assert turning_point.period == "2015"
    assert turning_point.rate == pytest.approx(400, rel=0.1)


def test_weekly_ratio_is_relative_to_the_first_year():
    mean = 400 * np.exp(0.2 * np.arange(156) / 52)
    moving = analyse_counts(simulate_counts(mean), "week", "2010-01-04").summary["moving"]
    assert moving["ratio"]["median"] == pytest.approx(mean[-1] / mean[:52].mean(), rel=0.03)
    assert moving["growth"]["median"] == pytest.approx(np.exp(0.2) - 1, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_estimate_follows_six_months_at_a_tenth_of_the_rate(seed):
    counts = simulate_counts([200] * 66 + [20] * 6, seed)
    summary = analyse_counts(counts, "month", use_provisional=True).summary
    assert summary["estimate"]["mean"] / 12 == pytest.approx(20, rel=1)
    assert 0.01 <= summary["moving"]["ratio"]["median"] <= 0.2


def test_local_rate_follows_irregular_epidemic_waves():
    analysis = analyse_counts(simulate_counts(make_wave_means()), "week", "2010-01-04")
    weekly_rates = analysis.tables["moving_rate"].local * 7 / 365.25
    np.testing.assert_allclose(weekly_rates, make_wave_means(), rtol=0.6)
    assert not analysis.moving.changed


def test_twenty_seasonal_months_are_too_short_to_show_a_change():
    mean = 500 * np.exp(0.5 * np.sin(np.arange(20) * np.pi / 6))
    moving = analyse_counts(simulate_counts(mean), "month").summary["moving"]
    assert not moving["changed"]
    assert moving["too_short"]


def test_moving_model_leads_for_a_constant_rate():
    summary = analyse_counts(simulate_counts([100] * 8)).summary
    assert summary["lead"] == summary["forecast"]["next"]["model"] == "moving"
    assert not summary["moving"]["changed"]


def test_strong_prior_moves_the_estimate_and_is_not_a_change():
    prior = {"shape": 50_000, "rate": 1000}
    summary = analyse_counts(simulate_counts([100] * 8), prior=prior).summary
    assert summary["estimate"]["mean"] == pytest.approx(50, rel=0.08)
    assert summary["forecast"]["next"]["mean"] == pytest.approx(50, rel=0.1)
    assert summary["newest"]["mean"] == pytest.approx(50, rel=0.1)
    assert not summary["moving"]["changed"]
    assert summary["prior_conflict"]
    assert summary["moving"]["prior_weight"] == pytest.approx(0.995, abs=0.005)


@pytest.mark.parametrize("outlier_index", [0, 20, -2, -1])
def test_estimate_is_robust_to_one_outlier(outlier_index):
    counts = simulate_counts([100] * 40)
    counts[outlier_index] *= 8
    summary = analyse_counts(counts, "month").summary
    assert summary["estimate"]["mean"] == pytest.approx(1200, rel=0.07)
    assert summary["forecast"]["next"]["upper"] < 135
    assert summary["newest"]["upper"] < 135
    assert not summary["moving"]["changed"]
    assert summary["newest"]["unusual"] == (outlier_index == -1)


@pytest.mark.parametrize(
    ("mean_before", "mean_after", "segment_length", "period"),
    [(0, 100, 24, "month"), (0, 500, 5, "year"), (2, 2000, 5, "year"), (1000, 0, 5, "year")],
)
def test_change_point_of_any_size_is_detected(mean_before, mean_after, segment_length, period):
    counts = simulate_counts(np.repeat([mean_before, mean_after], segment_length))
    analysis = analyse_counts(counts, period, use_provisional=True)
    summary = analysis.summary
    rates = analysis.tables["moving_rate"]
    assert summary["moving"]["changed"]
    assert not summary["newest"]["unusual"]
    assert summary["moving"]["step"]["period"] == str(rates.period[segment_length])
    assert summary["forecast"]["next"]["median"] == pytest.approx(mean_after, rel=0.1)
    assert rates["mean"][0] == pytest.approx(mean_before, rel=0.1, abs=1)


@pytest.mark.parametrize("last_counts", [[0, 0, 0, 400], [0, 0, 0, 400, 100]])
def test_reporting_outage_and_backlog_are_no_change(last_counts):
    summary = analyse_counts([*simulate_counts([100] * 44), *last_counts], "month").summary
    assert summary["estimate"]["lower"] < 1200 < summary["estimate"]["upper"]
    assert not summary["moving"]["changed"]


def test_anomaly_test_is_robust_to_a_first_count_of_zero():
    latest = analyse_counts([0, 1000, 1040, 980, 1010, 970, 1030, 1500]).summary["newest"]
    assert latest["unusual"]
    assert latest["upper"] < 1200


def test_estimate_returns_to_baseline_after_an_outbreak():
    counts = [*simulate_counts([5] * 150), 15, 40, 90, 200, 90, 40, 15, 5, 6, 4]
    assert analyse_counts(counts, "week").summary["estimate"]["mean"] == pytest.approx(260, rel=0.2)


def test_outbreak_in_progress_is_rising_and_no_lasting_change():
    summary = analyse_counts(simulate_counts([10] * 110 + [24, 57, 135, 320]), "week").summary
    assert (summary["recent"]["direction"], summary["recent"]["leads"]) == ("rising", True)
    assert summary["recent"]["ratio"] == pytest.approx(5.6, rel=0.4)
    assert not summary["moving"]["changed"]


def test_peak_in_every_december_is_seasonal():
    summary = analyse_counts(simulate_counts(np.tile([20] * 11 + [200], 6)), "month").summary
    assert summary["estimate"]["mean"] == pytest.approx(420, rel=0.07)
    assert summary["forecast"]["total"]["median"] == pytest.approx(420, rel=0.07)
    assert not summary["newest"]["unusual"]
    assert not summary["moving"]["changed"]


def test_projection_includes_a_peak_on_the_first_of_every_month():
    mean = np.where(pd.date_range("2010", periods=250).day == 1, 100, 10)
    projection = analyse_counts(simulate_counts(mean), "day").summary["projection"]
    assert projection["median"] == pytest.approx(3650 + 12 * 90, rel=0.05)


def test_no_change_is_reported_if_the_ratio_interval_includes_one():
    moving = analyse_counts([30, 35, 40, 46, 52, 60], interval=0.99).summary["moving"]
    assert moving["ratio"]["lower"] <= 1
    assert not moving["changed"]


def test_zero_count_in_negligible_exposure_is_not_a_trailing_gap():
    table = pd.DataFrame({"year": range(2010, 2014), "n": [99, 104, 98, 0], "km": [1, 1, 1, 0.001]})
    columns = {"date": "year", "count": "n", "exposure": "km"}
    assert analyse(table, columns=columns).summary["silence"] is None
    assert analyse(table.assign(km=1), columns=columns).summary["silence"]


def test_trailing_gap_in_rare_events_is_detected_once_it_is_long(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(make_event_log(list_days("2015-01-10", "2022-09-30", 45)))
    # The last event is 62 intervals of 45 days after 10 January 2015.
    assert analyse(path, as_of="2025-01-01").summary["silence"]["since"] == "2022-09-01"
    assert analyse(path, as_of="2022-10-20").summary["silence"] is None


def test_change_point_has_its_period_and_rates():
    counts = simulate_counts([100] * 30 + [160] * 18)
    change_point = analyse_counts(counts, "month").summary["moving"]["step"]
    assert change_point["period"] == "2012-07"
    assert change_point["rate_before"] == pytest.approx(1200, rel=0.05)
    assert change_point["rate_after"] == pytest.approx(1920, rel=0.05)


def test_alert_direction_high_ignores_a_low_count():
    falling_counts = [*simulate_counts([100] * 9), 50]
    rising_counts = [*simulate_counts([100] * 9), 160]
    alert = {"direction": "high"}
    assert analyse_counts(falling_counts, use_provisional=True).summary["alerts"]
    assert analyse_counts(rising_counts, alert=alert).summary["alerts"]
    summary = analyse_counts(falling_counts, use_provisional=True, alert=alert).summary
    assert not summary["alerts"]
    assert (summary["newest"]["direction"], summary["newest"]["watched"]) == ("low", "high")


@pytest.mark.parametrize(("last_count", "alert_periods"), [(400, ["2016"]), (95, [])])
def test_provisional_period_alerts_only_if_already_high(last_count, alert_periods):
    summary = analyse_counts([*simulate_counts([100] * 6), last_count], as_of="2017-01-10").summary
    assert summary["data"]["last_used"] == "2015"
    assert [alert["period"] for alert in summary["alerts"]] == alert_periods


def test_projection_is_the_year_to_date_plus_the_forecast():
    monthly_means = 100 + 50 * np.cos(np.arange(12) * np.pi / 6)
    counts = simulate_counts(np.tile(monthly_means, 4)[:44])
    analysis = analyse_counts(counts, "month", forecast={"periods": 4, "threshold": 1200})
    projection = analysis.summary["projection"]
    forecast_total = analysis.summary["forecast"]["total"]
    for key in ("median", "lower", "upper"):
        assert projection[key] == counts[36:].sum() + forecast_total[key]

    complete_years = counts[:36].reshape(3, 12)
    expected_to_date = complete_years[:, :8].sum(axis=1)
    assert list(analysis.tables["year_to_date"].by_same_date) == list(expected_to_date)
    assert projection["record"]["total"] == complete_years.sum(axis=1).max()

    thresholds = {"p_above_threshold": 1200, "p_above_record": projection["record"]["total"]}
    for key, threshold in thresholds.items():
        settings = {"periods": 4, "threshold": threshold - projection["so_far"]}
        forecast = analyse_counts(counts, "month", forecast=settings).summary["forecast"]
        assert projection[key] == pytest.approx(forecast["total"]["p_above_threshold"])


def test_yearly_projection_allows_for_seasonality():
    monthly_means = np.repeat([30, 170], 6)
    counts = simulate_counts(np.tile(monthly_means, 5)[:54])
    table = pd.DataFrame({"date": pd.date_range("2010", periods=54, freq="MS"), "n": counts})
    projection = analyse(table, columns={"count": "n"}, period="year").summary["projection"]
    assert 1050 < projection["lower"] < 1200 < projection["upper"] < 1400


def test_crude_ratio_has_no_interval_if_the_checks_fail():
    counts = simulate_counts(1000 * 1.1 ** np.arange(12))
    comparison = analyse_counts(counts, before_after="2018").summary["before_after"]
    assert comparison["crude"]["median"] > 1.5
    assert comparison["crude"]["lower"] is None
    assert comparison["adjusted"]["lower"] < 1 < comparison["adjusted"]["upper"]


def test_crude_interval_includes_one_for_a_constant_rate():
    summary = analyse_counts(simulate_counts([100] * 12), before_after="2018").summary
    crude_ratio = summary["before_after"]["crude"]
    assert crude_ratio["lower"] < 1 < crude_ratio["upper"]


def test_backtest_scores_every_horizon():
    table = analyse_counts(POST_DECADE).tables["backtest_ahead"].query("model == 'moving'")
    forecast_counts = dict(zip(table.ahead, table.forecasts, strict=True))
    assert forecast_counts == {"1": 7, "2": 6, "3": 5, "total": 5}


def test_local_rate_follows_one_epidemic_in_a_short_series():
    mean = 50 + 450 * np.exp(-(((np.arange(68) - 25) / 11) ** 2))
    noise = np.random.default_rng(2).lognormal(0, 0.2, 68)
    analysis = analyse_counts(simulate_counts(mean * noise), "week")
    weekly_rates = analysis.tables["moving_rate"].local * 7 / 365.25
    assert weekly_rates[21:30].mean() == pytest.approx(mean[21:30].mean(), rel=0.15)
    assert weekly_rates.iloc[-1] == pytest.approx(50, rel=0.4)
