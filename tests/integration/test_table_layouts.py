"""Wide tables, fill-down columns and stacked tables are counted correctly, or raise."""

import pytest
from count_table_builders import (
    COLUMNS,
    YEARS,
    capture_error,
    format_counts,
    make_category_csv,
    simulate_counts,
    sum_by_year,
)
from counting import count_files, count_with_suggestion, make_csv

from eventrate.ingest.parsing.codes import ParseCode

COUNTS = simulate_counts(a=300, b=120, c=80)


@pytest.mark.parametrize("header_format", ["{}", "Deaths {}", "{0} [YR{0}]"])
def test_wide_table_with_year_columns(header_format):
    rows = [(area, *(COUNTS[year, area] for year in YEARS), 9999) for area in "abc"]
    table = make_csv(f"area,{','.join(map(header_format.format, YEARS))},Total", rows)
    content = f"Table 1\n{table}Source: a registry,,,,,,,,,,,\n"
    assert count_files(content, wide=True).used == sum_by_year(COUNTS)


def test_wide_table_with_month_columns():
    rows = [(year, *range(31, 19, -1)) for year in (2019, 2020)]
    content = make_csv("Año,ene,feb,mar,abr,may,jun,jul,ago,sep,oct,nov,dic", rows)
    assert count_files(content, wide=True, period="month").used["2020-04"] == 28


def test_wide_table_with_two_measures_is_ambiguous():
    content = "area,deaths_2019,pop_2019,deaths_2020,pop_2020\na,3,900,4,910\nb,5,700,1,720\n"
    assert count_with_suggestion(content, wide=True).used == {"2019": 8, "2020": 5}


def test_blank_dates_can_be_filled_down():
    rows = [(year if area == "a" else "", area, count) for (year, area), count in COUNTS.items()]
    result = count_with_suggestion(make_csv("year,area,n", rows), columns=COLUMNS)
    assert result.used == sum_by_year(COUNTS)


def test_second_table_with_header_is_rejected():
    counts = simulate_counts(a=50, b=20)
    content = format_counts(counts) + "\n" + format_counts(counts, "year,area,hurt")
    error = capture_error(content, columns=COLUMNS)
    assert error.code == ParseCode.MULTIPLE_TABLES
    assert "row 23" in str(error)


def test_second_table_without_header_is_rejected():
    second_table = make_category_csv({"b": 900}).replace("year,kind,n", "\nTable 2: Injuries")
    error = capture_error(make_category_csv({"a": 100}) + second_table, columns=COLUMNS)
    assert error.code == ParseCode.MULTIPLE_TABLES
    assert "row 15" in str(error)


def test_years_of_exposure_table_are_not_summed():
    rows = [(year, 5000 + year) for year in YEARS]
    content = format_counts(COUNTS)
    result = count_with_suggestion(
        content,
        columns=COLUMNS,
        exposure={"columns": {}},
        exposure_table=make_csv("Jahr,population", [*rows, (2015, 7015)]),
    )
    assert result.exposure["2015"] == 7015
    error = capture_error(
        content, columns=COLUMNS, exposure_table=make_csv("stand,population", rows)
    )
    assert error.code == ParseCode.UNUSED_DATE_COLUMN
    assert "'stand'" in error.issue.message
