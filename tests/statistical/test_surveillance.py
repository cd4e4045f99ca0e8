"""Holidays, excess counts and the recent direction."""

import numpy as np
import pandas as pd
import pytest
from report_support import analyse_counts, simulate_counts

from eventrate import analyse
from eventrate.analysis.before_after import BeforeAfterCode
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.errors import ConfigError
from eventrate.models.dynamic.baseline import compute_baselines


@pytest.fixture
def surveillance(import_benchmark):
    return import_benchmark("surveillance")


@pytest.mark.parametrize("holidays", [None, "GB-ENG"])
def test_august_bank_holiday_does_not_alert(real_data, holidays):
    table = pd.read_csv(real_data / "surveillance/england-wales-deaths.csv")
    columns = {"date": "week_ending", "count": "deaths"}
    rows = table[table.week_ending <= "2018-08-31"]
    latest = analyse(rows, columns=columns, period="week", holidays=holidays).backtest.latest_test
    assert latest.observed == 7865
    assert not latest.unusual


def test_daily_holiday_and_catch_up_are_forecast():
    days = pd.date_range("2021-01-01", "2021-12-02")
    is_holiday = (days.day_of_week == 2) & (days.day <= 7)
    mean = 400 * np.where(is_holiday, 0.4, 1) * np.where(np.roll(is_holiday, 1), 1.5, 1)
    counts = simulate_counts(mean)[:-2]  # the last holiday is 1 December
    analysis = analyse_counts(counts, "day", "2021-01-01", holidays=list(days[is_holiday]))
    assert analysis.forecast.quantile(0.5)[:4] == pytest.approx([160, 600, 400, 400], rel=0.06)


def test_excess_recovers_added_events_and_sums_by_period():
    counts = simulate_counts([500] * 60)
    counts[48:52] += [100, 300, 200, 100]
    analysis = analyse_counts(counts, "month", before_after={"date": "2014-01", "end": "2014-04"})
    comparison = analysis.summary["before_after"]
    excess = comparison["excess"]
    assert comparison["periods_after"] == comparison["compared"]["periods"] == 4
    assert 0 < excess["lower"] < 700 < excess["upper"]
    assert excess["observed"] == counts[48:52].sum() == excess["expected"] + excess["median"]
    assert excess["share"]["median"] == pytest.approx(excess["median"] / excess["expected"])

    table = analysis.tables["excess"]
    assert list(table.period) == ["2014-01", "2014-02", "2014-03", "2014-04"]
    assert table.excess.sum() == pytest.approx(excess["median"], abs=10)
    total = table.iloc[-1][
        ["cumulative_excess", "cumulative_excess_lower", "cumulative_excess_upper"]
    ]
    assert list(total) == [excess["median"], excess["lower"], excess["upper"]]


def test_end_before_date_is_rejected():
    analysis = analyse_counts([5] * 9, before_after={"date": "2015", "end": "2014"})
    with pytest.raises(ConfigError) as error:
        _ = analysis.summary
    assert error.value.code == BeforeAfterCode.END_BEFORE_DATE


@pytest.mark.parametrize(("country", "regression"), [("United Kingdom", 64_055), ("Norway", 94)])
def test_excess_deaths_hold_the_regression_figure(surveillance, real_data, country, regression):
    excess = surveillance.estimate_country_excess(real_data, country)
    assert excess["lower"] < regression < excess["upper"]


@pytest.mark.parametrize(("doubling_days", "direction"), [(10, "rising"), (-10, "falling")])
def test_recent_recovers_a_doubling_time(doubling_days, direction):
    counts = simulate_counts(300 * 2 ** (np.arange(-20, 20) / doubling_days))
    summary = analyse_counts(counts, "day").summary
    recent = summary["recent"]
    assert recent["direction"] == direction
    days = recent["doubling_days" if doubling_days > 0 else "halving_days"]
    assert days["median"] == pytest.approx(10, rel=0.15)
    earlier, latest = recent["windows"]
    assert (earlier["observed"], latest["observed"]) == (counts[-14:-7].sum(), counts[-7:].sum())
    assert recent["ratio"] == pytest.approx(latest["rate"] / earlier["rate"])
    assert summary["answer"].startswith(recent["sentence"])


def test_seasonal_rise_is_level_with_a_year_earlier_and_does_not_lead():
    mean = 2000 * np.exp(0.5 * np.sin(np.arange(49) * np.pi / 6))
    recent = analyse_counts(simulate_counts(mean), "month").summary["recent"]
    assert recent["direction"] == "rising"
    assert recent["year_earlier"]["ratio"] == pytest.approx(1, abs=0.04)
    assert not recent["leads"]


def test_passed_wave_leads_with_its_peak():
    mean = 500 * (1 + np.exp(-(((np.arange(156) - 150) / 4) ** 2)))
    summary = analyse_counts(simulate_counts(mean), "week", "2010-01-04").summary
    recent = summary["recent"]
    assert (recent["direction"], recent["leads"]) == ("falling", True)
    assert recent["peak"]["period"] in ("2012-W46", "2012-W47", "2012-W48")
    assert not summary["moving"]["changed"]


def test_window_above_the_one_before_is_not_rising_once_the_wave_has_turned():
    mean = [*np.random.default_rng(0).lognormal(10, 0.4, 22), 200_000, 40_000, 10_000]
    counts = simulate_counts(mean)
    recent = analyse_counts(counts, "month", use_provisional=True).summary["recent"]
    assert recent["direction"] != "rising"
    assert recent["ratio"] == pytest.approx(counts[-3:].sum() / counts[-6:-3].sum(), rel=0.03)
    assert recent["lower"] <= recent["ratio"] <= recent["upper"]


def test_return_to_normal_after_a_wave_does_not_alert():
    mean = 2000 * (1 + np.exp(-(((np.arange(283) - 274) / 2.5) ** 2)))
    assert not analyse_counts(simulate_counts(mean), "week").backtest.latest_test.unusual


def test_start_of_an_epidemic_is_not_forecast_again_a_year_later():
    rng = np.random.default_rng(0)
    log_mean = np.minimum(6 + 1.5 * np.arange(50), 12) + rng.normal(0, 0.1, 50).cumsum()
    counts = simulate_counts(np.exp(log_mean))
    analysis = analyse_counts(counts, "week", cumulative=False)
    assert analysis.forecast.quantile(0.5).min() > counts[-1] / 3


@pytest.mark.parametrize("holidays", [None, "US"])
def test_labor_day_is_deeper_than_minor_holidays(holidays):
    days = pd.date_range("2011-08-01", "2014-09-01")
    is_labor_day = days.isin(
        pd.to_datetime(["2011-09-05", "2012-09-03", "2013-09-02", "2014-09-01"])
    )
    counts = simulate_counts(np.where(is_labor_day, 3000, 5000))
    analysis = analyse_counts(counts, "day", "2011-08-01", holidays=holidays, use_provisional=True)
    (baseline,) = compute_baselines(
        analysis.counts.series, [len(days) - 1], JEFFREYS_PRIOR
    ).values()
    assert baseline.count.mean == pytest.approx(3000, rel=0.05)


def test_mpox_is_falling_with_a_peak_on_28_august(surveillance, real_data):
    recent = surveillance.analyse_mpox(real_data, "2022-08-28").moving.recent
    assert recent.previous.direction == "falling"
    assert recent.uses_nowcast
    assert "2022-07-18" < recent.peak.period < "2022-08-07"


@pytest.mark.parametrize("as_of", ["2022-08-02", "2022-08-06", "2022-08-15"])
def test_mpox_is_not_rising_in_august(surveillance, real_data, as_of):
    assert surveillance.analyse_mpox(real_data, as_of).moving.recent.previous.direction != "rising"
