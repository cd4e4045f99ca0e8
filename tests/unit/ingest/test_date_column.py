"""One date format is inferred for a whole column, and timestamps fall on the right day."""

from datetime import UTC, date, datetime

import duckdb
import pandas as pd
import pytest
from counting import count_files, make_csv
from sample_log import (
    DAYS,
    MONTHLY_COUNTS,
    count_by_month,
    get_parse_error,
    list_suggestions,
)
from support import list_days, make_event_log

from eventrate.aggregation.codes import AggregationCode
from eventrate.ingest.parsing.codes import ParseCode


@pytest.mark.parametrize(
    "date_format",
    [
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d %b %Y",
        "%d-%b-%y",
        '"%A, %B %d, %Y"',
        "%d%b%Y",
        "%Y-%m-%dT23:59:59-08:00",
        "%m/%d/%Y 11:30:00 PM",
        "%a %b %d 10:00:00 UTC %Y",
        "%Y-%m",
        "%b %Y",
    ],
)
def test_date_format_does_not_change_counts(date_format):
    assert count_by_month(make_event_log(DAYS, date_format)) == MONTHLY_COUNTS


def test_spreadsheet_serial_numbers_are_dates():
    serials = [[f"{(day - date(2019, 1, 1)).days + 43466}.5"] for day in DAYS]
    assert count_by_month(make_csv("date", serials)) == MONTHLY_COUNTS


def test_year_and_month_columns_are_joined():
    text = "y,m\n" + "".join(f"{day:%Y,%B}\n" for day in DAYS)
    assert count_by_month(text, columns={"date": ["y", "m"]}) == MONTHLY_COUNTS


def test_ambiguous_day_order_raises_only_if_counts_differ():
    days = [date(2019, month, day) for month in range(1, 13) for day in range(1, month + 1)]
    text = make_event_log(days, "%d/%m/%Y")
    assert ("date_order", "dmy") in list_suggestions(get_parse_error(text, period="month"))
    assert count_by_month(text, date_order="dmy")["2019-12"] == 12
    assert count_files(text, window={"start": 2019, "end": 2019}).counts == {"2019": 78}
    unambiguous_text = make_event_log([date(2019, 12, 25)], "%d/%m/%Y")
    assert count_by_month(text, unambiguous_text)["2019-12"] == 13


def test_leading_two_digit_year_needs_date_order():
    text = make_event_log(list_days("2019-01-01", "2020-12-28"), "%y/%m/%d")
    assert count_files(text, date_order="ymd").counts == {"2019": 365, "2020": 363}
    error = get_parse_error(make_event_log([day for day in DAYS if day.day < 29], "%y/%m/%d"))
    assert ("date_order", "ymd") in list_suggestions(error)


def test_mixed_day_order_raises_even_with_set_aside():
    day_first = make_event_log(DAYS[:300], "%d/%m/%Y")
    month_first_rows = make_event_log(DAYS[300:], "%m/%d/%Y").partition("\n")[2]
    error = get_parse_error(day_first + month_first_rows, bad_rows="set_aside")
    assert error.code is ParseCode.MIXED_DATE_ORDER


def count_timestamps_by_day(timestamps, **config):
    text = "date\n" + "\n".join(timestamps)
    result = count_files(text, period="day", window={"start": 2019, "end": 2020}, **config)
    return {day: count for day, count in result.counts.items() if count}


def test_timestamps_keep_their_written_day_without_timezone():
    timestamps = [
        "2020-01-01T03:00:00Z",
        "2020-01-01 03:00",
        "2019-12-31 11:30 PM -08:00",
        "2020-07-01T04:30Z",
    ]
    assert count_timestamps_by_day(timestamps) == {
        "2019-12-31": 1,
        "2020-01-01": 2,
        "2020-07-01": 1,
    }


def test_timezone_moves_timestamps_that_have_an_offset():
    timestamps = ["2020-01-01T04:59:00Z", "2020-01-01 03:00", "2020-07-01T04:30Z"]
    timestamps += ["2019-12-31 11:30 PM -08:00"] * 2
    counts = count_timestamps_by_day(timestamps, timezone="America/New_York")
    assert counts == {"2019-12-31": 1, "2020-01-01": 3, "2020-07-01": 1}


@pytest.mark.parametrize("ticks_per_second", [1, 1000])
def test_unix_time_is_counted_in_utc_with_a_notice(ticks_per_second):
    instants = [datetime(day.year, day.month, day.day, day.day % 24, tzinfo=UTC) for day in DAYS]
    rows = [[int(instant.timestamp()) * ticks_per_second] for instant in instants]
    result = count_files(make_csv("date", rows), period="month")
    assert result.counts == MONTHLY_COUNTS
    assert AggregationCode.TIMEZONE_ASSUMED_UTC in result.notice_codes


def test_local_midnight_stored_in_utc_needs_timezone(tmp_path):
    frame = pd.DataFrame({"date": pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")})
    parquet_path = tmp_path / "log.parquet"
    duckdb.from_df(frame).write_parquet(str(parquet_path))
    unix_times = make_csv("date", [[int(day.timestamp())] for day in frame.date])
    for content in (parquet_path, unix_times):
        assert get_parse_error(content).code is ParseCode.TIMEZONE_UNSPECIFIED
        assert count_by_month(content, timezone="Asia/Tokyo") == MONTHLY_COUNTS
