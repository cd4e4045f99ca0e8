"""The status of each period: only complete periods are used."""

from datetime import date

import pandas as pd
import pytest
from counting import count_files, make_csv
from support import list_days, make_event_log

from eventrate.aggregation.status import PeriodStatus, StatusReason, mark_provisional_from
from eventrate.errors import MAX_PERIODS, DataError, ErrorCode, Problem
from eventrate.ingest.validation.codes import ValidationCode

TABLE_COLUMNS = {"date": "when", "count": "n"}
MONTHLY_TABLE = make_csv(
    "when,n", [(f"{month}-01", 5) for month in pd.period_range("2019-03", "2020-12", freq="M")]
)


def count_days(days, **config):
    return count_files(make_event_log(days), **config)


def test_classify_periods_marks_first_and_last_year_partial():
    result = count_days(list_days("2018-04-01", "2020-08-01"))
    assert result.status == {"2018": "partial", "2019": "used", "2020": "partial"}
    assert list(result.reason_codes.values()) == [
        StatusReason.STARTS_BEFORE_DATA,
        StatusReason.COMPLETE,
        StatusReason.UNFINISHED,
    ]


@pytest.mark.parametrize(
    ("last_date", "as_of", "expected_status", "expected_reason"),
    [
        ("2021-01-07", "2021-01-07", "provisional", StatusReason.AWAITING_SETTLE_DAYS),
        ("2021-01-07", "2026-01-01", "provisional", StatusReason.AWAITING_SETTLE_DAYS),
        ("2021-02-28", "2021-02-28", "provisional", StatusReason.AWAITING_SETTLE_DAYS),
        ("2021-03-01", "2021-03-01", "used", StatusReason.COMPLETE),
        ("2020-12-31", "2021-02-28", "provisional", StatusReason.AWAITING_SETTLE_DAYS),
        ("2020-12-31", "2021-03-01", "used", StatusReason.COMPLETE),
        ("2020-12-30", "2020-12-30", "partial", StatusReason.UNFINISHED),
    ],
)
def test_classify_periods_waits_for_settle_days(last_date, as_of, expected_status, expected_reason):
    result = count_days(list_days("2019-01-01", last_date), as_of=as_of)
    assert result.status["2020"] == expected_status
    assert result.reason_codes["2020"] == expected_reason


def test_recheck_date_is_the_end_of_settle_days():
    days = list_days("2019-01-01", "2020-12-31")
    assert count_days(days, today="2021-02-01").result.timeline.recheck_on == date(2021, 3, 1)
    assert count_days(days, today="2021-03-01").result.timeline.recheck_on is None
    assert count_days(days, today="2021-02-01", settle_days=0).status["2020"] == "used"


def test_exclude_accepts_labels_and_ranges():
    days = list_days("2019-01-01", "2021-12-31")
    spans = [2019, "2020-Q2", "2021-03..2021-04", "2021-07-04"]
    monthly = count_days(days, period="month", exclude=spans)
    assert list(monthly.status.values()).count("excluded") == 12 + 3 + 2 + 1
    yearly = count_days(days, exclude="2019-2020")
    assert list(yearly.status.values()) == ["excluded", "excluded", "used"]
    assert yearly.reason_codes["2019"] == StatusReason.EXCLUDED_BY_CONFIG


def test_monthly_table_is_summed_into_years():
    result = count_files(MONTHLY_TABLE, columns=TABLE_COLUMNS)
    assert result.counts == {"2019": 50, "2020": 60}
    assert result.status == {"2019": "partial", "2020": "used"}


def test_monthly_table_is_rejected_for_weekly_periods():
    with pytest.raises(Problem) as caught:
        count_files(MONTHLY_TABLE, columns=TABLE_COLUMNS, period="week")
    assert caught.value.code == ValidationCode.PERIOD_INCOMPATIBLE


def test_absent_year_is_zero_among_small_counts():
    result = count_files("when,n\n2001,1\n2002,2\n2004,1\n", columns=TABLE_COLUMNS)
    assert result.counts["2003"] == 0


def test_absent_year_is_missing_among_large_counts():
    result = count_files("when,n\n2001,91\n2002,92\n2004,91\n", columns=TABLE_COLUMNS)
    assert result.status["2003"] == "missing"
    assert result.reason_codes["2003"] == StatusReason.NO_ROW


def test_table_row_of_current_year_is_partial():
    table = "when,n\n2025,9\n2026,9\n2027,0\n"
    result = count_files(table, columns=TABLE_COLUMNS, today="2027-01-20")
    assert list(result.status.values()) == ["used", "provisional", "partial"]


def test_period_count_above_limit_is_rejected():
    assert MAX_PERIODS == 50_000
    with pytest.raises(DataError) as caught:
        count_files("date\n2000-01-01\n", period="day", window={"start": 1800, "end": 2000})
    assert caught.value.code == ErrorCode.LIMIT_EXCEEDED


def test_mark_provisional_from_changes_only_used_periods():
    periods = count_days(list_days("2017-01-01", "2020-08-01"), exclude=2019).result.periods
    assert list(periods.complete) == [True, True, True, False]
    marked = mark_provisional_from(periods, 1, "text", StatusReason.RECENT_DROP)
    assert list(zip(marked.status, marked.reason_code, strict=True)) == [
        (PeriodStatus.USED, StatusReason.COMPLETE),
        (PeriodStatus.PROVISIONAL, StatusReason.RECENT_DROP),
        (PeriodStatus.EXCLUDED, StatusReason.EXCLUDED_BY_CONFIG),
        (PeriodStatus.PARTIAL, StatusReason.UNFINISHED),
    ]
    assert list(marked.reason == "text") == [False, True, False, False]
    assert list(marked.complete) == [True, False, False, False]


def test_counts_table_omits_reason_code():
    table = count_days(list_days("2019-01-01", "2019-12-31")).result.tables["counts"]
    assert list(table) == ["period", "count", "exposure", "status", "reason", "time"]
