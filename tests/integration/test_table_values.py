"""Cumulative counts, corrections, duplicates and exposures are counted correctly, or raise."""

import numpy as np
import pytest
from count_table_builders import (
    COLUMNS,
    LONG_YEARS,
    POPULATION_COLUMNS,
    YEARS,
    capture_error,
    format_counts,
    jitter_count,
    make_category_csv,
    simulate_counts,
    sum_by_year,
)
from counting import count_files, count_with_suggestion, make_csv
from support import list_days

from eventrate.ingest.validation.codes import ValidationCode

DAYS = list_days("2020-01-01", "2021-12-31")
DAILY_COUNTS = np.random.default_rng(1).poisson(12, len(DAYS))
MARCH_2020 = slice(60, 91)
MONTHLY_CONFIG = {"columns": {"count": "n"}, "period": "month"}


def make_daily_csv(counts, header="date,n"):
    return make_csv(header, zip(DAYS, counts, strict=True))


@pytest.mark.parametrize("backlog", [0, 50_000])
def test_cumulative_counts_are_differenced(backlog):
    content = make_daily_csv(backlog + DAILY_COUNTS.cumsum())
    result = count_with_suggestion(content, **MONTHLY_CONFIG)
    assert result.used["2020-03"] == DAILY_COUNTS[MARCH_2020].sum()
    assert result.used.get("2020-01") == (None if backlog else DAILY_COUNTS[:31].sum())


def test_cumulative_counts_may_reset_each_year():
    cumulative_counts = np.append(DAILY_COUNTS[:366].cumsum(), DAILY_COUNTS[366:].cumsum())
    result = count_with_suggestion(make_daily_csv(cumulative_counts), **MONTHLY_CONFIG)
    assert sum(result.used.values()) == DAILY_COUNTS.sum()


def test_cumulative_gap_across_period_boundary_makes_both_periods_missing():
    rows = list(zip(DAYS, DAILY_COUNTS.cumsum(), strict=True))
    del rows[118:124]  # from April into May
    del rows[70:75]  # within March
    result = count_files(make_csv("date,n", rows), cumulative=True, **MONTHLY_CONFIG)
    assert result.used["2020-03"] == DAILY_COUNTS[MARCH_2020].sum()
    assert (result.status["2020-04"], result.status["2020-05"]) == ("missing", "missing")


@pytest.mark.parametrize("growth_factor", [1.02, 1.1, 1.25])
def test_exponential_growth_is_not_cumulative(growth_factor):
    rows = [(year, round(400 * growth_factor ** (year - 2012))) for year in YEARS]
    assert len(count_files(make_csv("year,n", rows), columns=COLUMNS).used) == 10


def test_negative_count_corrects_its_month_but_makes_its_day_missing():
    counts = DAILY_COUNTS.copy()
    counts[70] = -30
    content = make_daily_csv(counts)
    assert count_files(content, **MONTHLY_CONFIG).used["2020-03"] == counts[MARCH_2020].sum()
    daily_result = count_files(content, columns={"count": "n"}, period="day")
    assert daily_result.status["2020-03-11"] == "missing"


def test_identical_duplicate_row_can_be_counted_once():
    counts = simulate_counts(a=50, b=20)
    content = format_counts(counts) + f"2015,b,{counts[2015, 'b']}\n"
    assert count_with_suggestion(content, columns=COLUMNS).used == sum_by_year(counts)


def test_overlapping_files_are_ambiguous():
    first_file = format_counts(simulate_counts(a=50, b=20))
    error = capture_error(first_file, "year,area,n\n2021,a,7\n2022,a,9\n", columns=COLUMNS)
    assert error.code == ValidationCode.REPEATED_ROWS


def test_revised_row_is_ambiguous_despite_its_publication_date():
    rows = [(year, jitter_count(500, year), f"{year + 1}-06-01") for year in LONG_YEARS]
    content = make_csv("year,n,published", [*rows, (2022, 505, "2024-06-01")])
    error = capture_error(content, columns=COLUMNS)
    assert error.code == ValidationCode.REPEATED_ROWS
    assert "2022" in error.issue.message


def test_numeric_codes_distinguish_series():
    counts = simulate_counts(**{"11": 50, "12": 20, "13": 90})
    assert count_files(format_counts(counts), columns=COLUMNS).used == sum_by_year(counts)


def test_event_list_with_counts_is_summed():
    rng = np.random.default_rng(3)
    rows = sorted((DAYS[index], rng.poisson(2)) for index in rng.integers(0, 731, 400))
    result = count_files(make_csv("date,n", rows), columns={"count": "n"})
    assert len(result.used) == 2
    assert sum(result.used.values()) == sum(count for _, count in rows)


def test_table_without_count_setting_is_ambiguous():
    content = make_daily_csv(DAILY_COUNTS, "date,Todesfälle")
    assert sum(count_with_suggestion(content).used.values()) == DAILY_COUNTS.sum()
    assert count_files(content, count_rows=True).used == {"2020": 366, "2021": 365}


@pytest.mark.parametrize("group_column", [None, "cause"])
def test_population_repeated_on_each_row_counts_once(group_column):
    counts = simulate_counts(a=50, b=20, c=7)
    rows = [(year, cause, count, 81000 + year) for (year, cause), count in counts.items()]
    columns = POPULATION_COLUMNS | {"group": group_column}
    result = count_with_suggestion(make_csv("year,cause,n,population", rows), columns=columns)
    assert result.exposure["2015"] == pytest.approx(83015)
    if group_column:
        assert result.result.groups.exposure[:, 3] == pytest.approx([83015] * 3)


@pytest.mark.parametrize(
    ("column", "suggestion_index", "expected"),
    [
        ("students", 0, 5000),
        ("people_screened", 1, 60000),
        ("population", None, 5000),
        ("km", None, 60000),
    ],
)
def test_exposure_kind_follows_column_name_or_suggestion(column, suggestion_index, expected):
    rows = [(f"2021-{month:02}", 9 + month % 3, 5000) for month in range(1, 13)]
    content = make_csv(f"month,n,{column}", rows)
    columns = {"count": "n", "exposure": column}
    if suggestion_index is None:
        result = count_files(content, columns=columns)
    else:
        result = count_with_suggestion(content, suggestion_index, columns=columns)
    assert result.exposure["2021"] == pytest.approx(expected)


def test_filter_and_exposure_filter_both_apply_to_exposure():
    result = count_files(
        make_category_csv({"a": 50, "b": 90}),
        columns=COLUMNS,
        filter={"kind": {"not": "b"}},
        exposure={"filter": {"kind": {"not": "Nation"}}},
        exposure_table="kind,population\na,710\nb,1300\nNation,2010\n",
    )
    assert result.exposure["2015"] == 710


def test_renamed_filter_value_is_ambiguous_despite_overlapping_years():
    years_by_label = {"Assault": range(2000, 2013), "Violence": range(2011, 2022)}
    rows = [
        (year, label, 100 + year % 7) for label, years in years_by_label.items() for year in years
    ]
    content = make_csv("year,kind,n", rows)
    issue = capture_error(content, columns={"count": "n"}, filter={"kind": "Assault"}).issue
    assert issue.code == ValidationCode.FILTER_VALUE_RENAMED
    assert issue.values == ["Assault", "Violence"]
