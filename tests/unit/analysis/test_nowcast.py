"""The nowcast stage's tables and delay quantiles."""

import pandas as pd
import pytest
from delayed_events import START, analyse_as_of, get_timestamp, simulate_log


def test_nowcast_allows_for_weekends_without_reports():
    log = simulate_log([100] * 84, mean_delay=1)
    days_to_monday = 7 - log.reported.dt.day_of_week
    log["reported"] += pd.to_timedelta(days_to_monday.where(days_to_monday < 3, 0), "D")
    for day in (77, 80, 83):  # Monday, Thursday and Sunday
        table = analyse_as_of(log, day).tables["nowcast"].tail(3)
        assert table["median"].to_numpy() == pytest.approx(100, rel=0.25)


@pytest.mark.parametrize("batch_frequency", ["W-MON", "ME"])
def test_interval_covers_expected_count_with_batched_reports(batch_frequency):
    log = simulate_log([30] * 700, mean_delay=10)
    batch_dates = pd.date_range(START, periods=200, freq=batch_frequency)
    log["reported"] = batch_dates[batch_dates.searchsorted(log.reported)]
    row = analyse_as_of(log, 680, "month").tables["nowcast"].iloc[-1]  # a month of 30 days
    assert 600 < row.lower < 900 < row.upper < 1250


def test_delay_quantiles_match_all_events_with_batched_reports():
    log = simulate_log([20] * 500)
    log["reported"] = log.date + pd.offsets.MonthBegin(1) + pd.Timedelta(days=14)
    nowcast = analyse_as_of(log, 499, "week").nowcast
    expected = list((log.reported - log.date).dt.days.quantile([0.5, 0.9]))
    assert [nowcast.median_delay, nowcast.upper_delay] == pytest.approx(expected, abs=3)
    assert nowcast.tables["delays"].share.is_monotonic_increasing


def test_reported_count_includes_rows_without_valid_report_date():
    log = simulate_log([30] * 100)
    log.loc[::20, "reported"] = pd.NaT
    log.loc[1::20, "reported"] = START - pd.Timedelta(days=9)
    table = analyse_as_of(log, 99).tables["nowcast"]
    expected = log[~(log.reported > get_timestamp(99))].groupby("date").size()
    assert list(table.reported) == list(expected[table.period])
