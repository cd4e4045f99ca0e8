"""Fiscal years, week numbers and rows that cover more than their dates denote."""

import numpy as np
import pytest
from count_table_builders import (
    COLUMNS,
    LONG_YEARS,
    MONTHS,
    capture_error,
    jitter_count,
    list_suggestions,
)
from counting import count_files, count_with_suggestion, make_csv
from support import list_days

from eventrate.ingest.validation.codes import ValidationCode


@pytest.mark.parametrize("label_format", ["{}/{:02}", "{}-{:02}", "FY {}-{:02}", "{}/20{:02}"])
def test_fiscal_year_labels_need_year_start(label_format):
    rows = [
        (label_format.format(year, year % 100 + 1), 800 + year % 7) for year in range(2003, 2011)
    ]
    result = count_with_suggestion(make_csv("year,n", rows), columns=COLUMNS)
    assert (result.used["2006/07"], result.exposure["2006/07"]) == (804, 1)


def test_log_is_counted_by_fiscal_year():
    content = make_csv("date", [[day] for day in list_days("2018-07-01", "2021-06-30")])
    result = count_files(content, year_start=7, exclude="2020/21")
    assert result.used == {"2018/19": 365, "2019/20": 366}


def test_single_year_label_is_ambiguous_with_year_start():
    error = capture_error("year,n\n2019,5\n", columns=COLUMNS, year_start=4)
    assert ("years_named_by", "end") in list_suggestions(error)


@pytest.mark.parametrize("year_column", ["Fiscal Year", "year"])
def test_fiscal_year_with_month_column_needs_year_start(year_column):
    rows = [
        (year, (offset + 9) % 12 + 1, 100 + offset % 2 + year % 2)
        for year in (2020, 2021)
        for offset in range(12)
    ]
    content = make_csv(f"{year_column},month,n", rows)
    columns = {"date": [year_column, "month"], "count": "n"}
    assert ("year_start", 10) in list_suggestions(capture_error(content, columns=columns))
    result = count_with_suggestion(content, columns=columns, year_start=10)
    assert result.used == {"2019/20": 1206, "2020/21": 1218}


def test_week_53_suggests_cdc_weeks():
    # The CDC's 2014 had 53 weeks, the last from Sunday 28 December.
    content = make_csv("year,week,n", [(2014, 52, 5), (2014, 53, 6), (2015, 1, 7)])
    config = {"columns": {"count": "n"}, "period": "week", "bad_rows": "set_aside"}
    result = count_with_suggestion(content, **config)
    assert result.used == {"2014-W52": 5, "2014-W53": 6, "2015-W01": 7}
    start_day = int(result.result.periods.start[1])
    assert np.datetime64(start_day, "D") == np.datetime64("2014-12-28")


@pytest.mark.parametrize(
    "label_format", ["2023{:02}", "2023-{:02}", "2023W{:02}", "KW {} 2023", "{}/2023"]
)
def test_week_labels_are_parsed(label_format):
    rows = [(label_format.format(week), 30 + week % 4) for week in range(1, 13)]
    result = count_files(make_csv("week,n", rows), columns={"count": "n"}, period="week")
    assert result.used["2023-W10"] == 32


def test_rows_dated_each_march_are_fiscal_years():
    content = make_csv(
        "year,n", [(f"March {year}", jitter_count(600, year)) for year in LONG_YEARS]
    )
    result = count_files(content, columns=COLUMNS, year_start=4)
    assert result.used["2014/15"] == jitter_count(600, 2015)


def test_half_yearly_rows_are_ambiguous():
    rows = [(month, jitter_count(600, index)) for index, month in enumerate(MONTHS[::6])]
    error = capture_error(make_csv("month,n", rows), columns={"count": "n"})
    assert error.code == ValidationCode.REGULARLY_SKIPPED_PERIODS
    assert "6 months" in error.issue.message


def test_rolling_window_column_is_ambiguous():
    rows = [(month, jitter_count(600, index)) for index, month in enumerate(MONTHS)]
    columns = {"date": "12 months ending", "count": "n"}
    error = capture_error(make_csv("12 months ending,n", rows), columns=columns)
    assert error.code == ValidationCode.ROLLING_WINDOW
