"""Gaps in an event log: outages are missing, and plausible gaps are zeros."""

from datetime import date

import numpy as np
from counting import count_files
from support import list_days, make_event_log

from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.status import StatusReason


def count_days(days, **config):
    return count_files(make_event_log(days), **config)


def list_statuses(days, **config):
    return list(count_days(days, **config).status.values())


def test_outlier_dates_are_excluded():
    outliers = [date(1900, 1, 1), date(2012, 2, 3), date(2081, 1, 1)]
    result = count_days(sorted(outliers + list_days("2016-01-01", "2018-12-31")))
    assert result.status == dict.fromkeys(["2016", "2017", "2018"], "used")
    assert result.result.reconciliation.outlier_years == [1900, 2012, 2081]


def test_outage_is_missing_unless_window_is_set():
    days = list_days("2015-01-01", "2016-06-30") + list_days("2018-01-01", "2019-12-31")
    inferred = count_days(days, as_of="2026-01-01")
    assert list(inferred.status.values()) == ["used", "partial", "missing", "used", "used"]
    assert inferred.reason_codes["2016"] == inferred.reason_codes["2017"] == StatusReason.NO_EVENTS
    declared = count_days(days, window={"start": 2015, "end": 2020})
    assert (declared.counts["2017"], declared.counts["2020"]) == (0, 0)
    assert set(declared.status.values()) == {"used"}


def test_isolated_late_row_does_not_satisfy_settle_days():
    days = [*list_days("2019-01-01", "2021-01-05"), date(2021, 4, 1)]
    assert count_days(days).status["2020"] == "provisional"


def test_empty_weekends_are_zeros():
    weekdays = [day for day in list_days("2019-01-01", "2019-12-31") if day.weekday() < 5]
    assert set(list_statuses(weekdays * 30, period="day")) == {"used"}


def test_empty_off_seasons_are_zeros():
    winters = [day for day in list_days("2015-01-01", "2019-12-31") if not 4 < day.month < 10]
    assert set(list_statuses(winters, period="month")) == {"used"}


def test_rare_events_have_trailing_zeros_only_if_as_of_is_set():
    days = [date(year, 6, 1) for year in (2001, 2004, 2005, 2009, 2012)]
    assert list_statuses(days, as_of="2015-06-01") == ["used"] * 14 + ["partial"]
    assert list(count_days(days).status)[-1] == "2012"


def list_burst_days():
    """Return 12 years of events, in six bursts a year of six days each."""
    rng = np.random.default_rng(3)
    burst_starts = np.ravel([365 * year + rng.integers(150, 320, 6) for year in range(12)])
    offsets = np.add.outer(burst_starts, np.arange(24) // 4).ravel()
    return (np.datetime64("2001-01-01") + offsets.astype("m8[D]")).tolist()


def test_gaps_between_bursts_are_zeros():
    result = count_days(list_burst_days())
    assert list(result.status.values())[1:-1] == ["used"] * 10
    assert AggregationCode.GAPS_COUNTED_AS_ZEROS in result.notice_codes


def test_absent_year_among_bursts_is_missing():
    result = count_days([day for day in list_burst_days() if day.year != 2006])
    assert result.status["2006"] == "missing"
    assert AggregationCode.PERIODS_NOT_USED in result.notice_codes


def test_repeated_outages_are_not_interburst_gaps():
    days = list_days("2019-01-01", "2023-12-31")
    outage_days = {day for start in range(130, 1700, 290) for day in days[start : start + 80]}
    result = count_days([day for day in days * 5 if day not in outage_days], period="month")
    assert min(result.used.values()) >= 5 * 28
    assert AggregationCode.PERIODS_NOT_USED in result.notice_codes


def test_gap_after_declining_outbreak_is_not_missing():
    days = list_days("2021-03-01", "2021-12-31")
    decline = [days[39 + offset] for offset in np.cumsum([1, 2, 4, 6, 8, 9, 10, 50])]
    assert "missing" not in list_statuses(days[:40] * 3 + decline + days[130:160], period="week")


def test_repeated_absent_months_are_not_interburst_gaps():
    days = [day for day in list_days("2018-01-01", "2020-12-31") * 3 if day.toordinal() % 5]
    retained_days = [day for day in days if (day.year + day.month) % 3 or day.month in (1, 12)]
    result = count_days(retained_days, period="month")
    assert len(result.used) < 28
    assert min(result.used.values()) > 60
