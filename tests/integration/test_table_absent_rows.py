"""Absent rows and suppressed counts become zeros only where that is plausible."""

import pytest
from count_table_builders import (
    COLUMNS,
    LONG_YEARS,
    POPULATION_COLUMNS,
    YEARS,
    capture_error,
    format_counts,
    jitter_count,
    list_suggestions,
    make_category_csv,
    simulate_counts,
    sum_by_year,
)
from counting import count_files, count_with_suggestion, make_csv
from support import list_days

from eventrate.aggregation.codes import AggregationCode
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.validation.codes import ValidationCode

COUNTS = simulate_counts(a=300, b=120, c=80)


def format_counts_without(omitted_key):
    return format_counts({key: count for key, count in COUNTS.items() if key != omitted_key})


@pytest.mark.parametrize("year", [2012, 2016, 2021])
@pytest.mark.parametrize("config", [{}, {"filter": {"area": "b"}}])
def test_absent_row_of_large_area_makes_period_unused(year, config):
    result = count_files(format_counts_without((year, "b")), columns=COLUMNS, **config)
    assert [label for label, status in result.status.items() if status != "used"] == [str(year)]
    notices = {notice.code: list(notice.values) for notice in result.result.notices}
    assert notices[AggregationCode.PERIODS_NOT_USED] == [str(year)]


def test_absent_rows_zero_keeps_every_period():
    result = count_files(format_counts_without((2016, "b")), columns=COLUMNS, absent_rows="zero")
    assert len(result.used) == 10


def test_absent_rows_of_small_areas_are_zeros():
    counts = simulate_counts(a=300, b=0.4, c=1)
    nonzero_counts = {key: count for key, count in counts.items() if count}
    result = count_files(format_counts(nonzero_counts), columns=COLUMNS)
    assert result.used == sum_by_year(counts)
    assert ValidationCode.ABSENT_ROWS_AS_ZEROS in result.notice_codes


def test_joint_outage_of_small_areas_makes_period_missing():
    means = {f"area {index}": 4 for index in range(60)}
    late_areas = list(means)[:12]
    counts = {
        (year, area): count + 1
        for (year, area), count in simulate_counts(**means).items()
        if year < 2021 or area not in late_areas
    }
    assert count_files(format_counts(counts), columns=COLUMNS).status["2021"] == "missing"


def test_biennial_table_uses_only_its_years():
    content = make_csv("year,n", [(year, 1 + year % 3) for year in YEARS[::2]])
    assert list(count_files(content, columns=COLUMNS).used) == list(map(str, YEARS[::2]))


def test_sparse_series_is_ambiguous():
    content = make_category_csv({"St Ives": 90, "Truro": 200}) + "2015,St. Ives,95\n"
    issue = capture_error(content, columns=COLUMNS).issue
    assert issue.code == ValidationCode.SPARSE_SERIES
    assert (issue.column, issue.values) == ("kind", ["St. Ives"])


@pytest.mark.parametrize("mark", ["<5", "Suppressed", "*", "[c]", "1-4", "geheim", "-99", ""])
def test_suppressed_count_makes_period_unused(mark):
    result = count_files(format_counts(COUNTS | {(2016, "c"): mark}), columns=COLUMNS)
    expected = sum_by_year(COUNTS)
    del expected["2016"]
    assert result.used == expected


@pytest.mark.parametrize("fields", ["0,suppressed", "99999,"])
def test_placeholder_count_makes_period_missing(fields):
    rows = [(year, fields if year == 2015 else f"{jitter_count(40, year)},") for year in LONG_YEARS]
    assert count_files(make_csv("year,n,flag", rows), columns=COLUMNS).status["2015"] == "missing"


def test_dash_in_every_period_is_ambiguous():
    counts = COUNTS | {(year, "d"): "-" for year in YEARS}
    result = count_with_suggestion(format_counts(counts), columns=COLUMNS)
    assert result.used == sum_by_year(COUNTS)


@pytest.mark.parametrize("invalid_row", ["2016,c,1.5", "20x6,c,1", "2016,c,1,1"])
def test_excluded_invalid_row_makes_period_missing(invalid_row):
    counts = {(year, area): 1 + year % 2 if area == "a" else 1 for year in YEARS for area in "ac"}
    content = format_counts(counts).replace("2016,c,1", invalid_row)
    assert count_files(content, columns=COLUMNS, bad_rows="set_aside").status["2016"] == "missing"


@pytest.mark.parametrize("config", [{}, {"bad_rows": "set_aside"}])
def test_mostly_invalid_column_is_never_excluded(config):
    content = make_csv("year,n", [(year, f"{year % 7}.5") for year in YEARS])
    error = capture_error(content, columns=COLUMNS, **config)
    assert error.code == ExclusionReason.COUNT_NOT_INTEGER
    assert list_suggestions(error) == []


def test_absent_area_is_omitted_with_its_exposure():
    populations = {"a": 30011, "b": 12007, "c": 8009}
    rows = [
        (*key, count, populations[key[1]]) for key, count in COUNTS.items() if key != (2016, "b")
    ]
    with_column = count_files(make_csv("year,area,n,population", rows), columns=POPULATION_COLUMNS)
    with_table = count_files(
        format_counts_without((2016, "b")),
        columns=COLUMNS | {"group": "area"},
        exposure_table=make_csv("area,population", populations.items()),
    )
    for result in (with_column, with_table):
        assert result.used["2016"] == sum_by_year(COUNTS, "a", "c")["2016"]
        assert (result.exposure["2016"], result.exposure["2017"]) == (38020, 50027)


def test_absent_exposure_row_makes_period_missing():
    populations = {key: count * 97 for key, count in COUNTS.items() if key != (2021, "c")}
    exposure_table = format_counts(populations, "year,area,population")
    result = count_files(format_counts(COUNTS), columns=COLUMNS, exposure_table=exposure_table)
    assert (result.status["2020"], result.status["2021"]) == ("used", "missing")


def test_absent_weekends_are_not_missing():
    weekdays = [day for day in list_days("2021-01-01", "2021-04-30") if day.weekday() < 5]
    content = make_csv("date,n", [(day, 50 + day.day % 5) for day in weekdays])
    assert len(count_files(content, columns={"count": "n"}, period="month").used) == 4
