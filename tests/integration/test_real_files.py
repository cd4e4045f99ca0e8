"""Real files give their publishers' counts."""

from datetime import date

import pandas as pd
import pytest
from counting import count_files
from support import POST_DECADE, POST_SEVEN, make_event_log

# For each copy of the Post's file: its yearly counts, and the number of complete years.
POST_FILES = {
    "v1-2022-05": ([*POST_SEVEN, 358], 7),
    "v2-2024-04": ([995, 958, 984, 992, 997, 1020, 1050, 1095, 1162, 265], 9),
    "export-2024-12": (POST_DECADE, 10),
    "resaved-month-first": ([*POST_SEVEN, 381], 7),
    "resaved-day-first": ([994, 961, 986, 990, 999, 1006, 132], 5),
    "resaved-scratch-rows": ([994, 957, 985, 990, 999, 1021, 782], 6),
}


def list_used_counts(result):
    return list(result.used.values())


@pytest.mark.parametrize("name", POST_FILES)
def test_post_file_gives_published_yearly_counts(real_data, name):
    counts, complete_year_count = POST_FILES[name]
    result = count_files(real_data / f"fatal-force/{name}.csv")
    assert list(result.counts.values()) == counts
    assert list_used_counts(result) == counts[:complete_year_count]
    assert sum(result.set_aside.values()) == (11 if "scratch" in name else 0)


@pytest.mark.parametrize("period", ["quarter", "month", "day"])
def test_period_does_not_change_total_count_or_exposure(real_data, period):
    result = count_files(real_data / "fatal-force/export-2024-12.csv", period=period)
    exposure = sum(result.exposure[p] for p, status in result.status.items() if status == "used")
    assert (sum(list_used_counts(result)), exposure) == pytest.approx(
        (sum(POST_DECADE), 10), abs=1e-9
    )


def test_edinburgh_crashes_match_monthly_counts(real_data):
    result = count_files(real_data / "events/edinburgh-crashes-2018.csv", period="month")
    assert list_used_counts(result) == [60, 60, 74, 55, 50, 74, 73, 75, 60, 62, 69, 56]


def test_nypd_victims_merge_into_incidents_by_id(real_data):
    path = real_data / "events/nypd-shootings-2022.csv"
    columns = {"date": "occur_date"}
    assert list_used_counts(count_files(path, columns=columns)) == [1716]
    result = count_files(path, columns=columns | {"id": "INCIDENT_KEY", "group": "boro"})
    assert list_used_counts(result) == [1294]
    assert list(result.groups.values()) == [408, 449, 211, 198, 28]


def test_basel_crashes_are_dated_by_two_columns(real_data):
    result = count_files(
        real_data / "events/basel-crashes.csv", columns={"date": ["Unfalljahr", "Unfallmonat"]}
    )
    assert list_used_counts(result) == [
        948,
        898,
        1029,
        1106,
        1126,
        1140,
        835,
        777,
        747,
        602,
        577,
        502,
        561,
    ]


@pytest.mark.parametrize("year", [2022, 2025])
def test_boston_shootings_match_pandas_without_gaps(real_data, year):
    path = real_data / f"events/boston-shootings-{year}.csv"
    result = count_files(path, columns={"date": "shooting_date"})
    assert result.counts == pd.read_csv(path).iloc[:, 1].str[:4].value_counts().to_dict()
    assert len(list_used_counts(result)) == {2022: 7, 2025: 9}[year]
    assert (
        "missing"
        not in count_files(path, columns={"date": "shooting_date"}, period="day").status.values()
    )


def test_coal_disasters_keep_zero_years_in_any_layout(real_data):
    path = real_data / "counts/coal.csv"
    counts = list_used_counts(count_files(path, columns={"count": "disasters"}))
    assert (len(counts), sum(counts), counts.count(0)) == (112, 191, 33)
    days = [
        date(1851 + i, 1 + 12 * (2 * k + 1) // (2 * int(n)), 9)
        for i, n in enumerate(counts)
        for k in range(int(n))
    ]
    assert list_used_counts(count_files(make_event_log(days))) == counts
    without_zero_rows = pd.read_csv(path).query("disasters > 0").to_csv(index=False)
    assert (
        list_used_counts(count_files(without_zero_rows, columns={"count": "disasters"})) == counts
    )


def test_count_tables_match_published_totals(real_data):
    kicks_path = real_data / "counts/horse-kicks.csv"
    assert sum(list_used_counts(count_files(kicks_path, columns={"count": "deaths"}))) == 196
    columns = {"count": "scrams", "exposure": "critical_hours_thousands"}
    trips = count_files(real_data / "counts/reactor-trips.csv", columns=columns)
    assert (sum(list_used_counts(trips)), sum(trips.exposure.values())) == pytest.approx(
        (361, 374.229), abs=2e-3
    )
    seatbelts = count_files(
        real_data / "counts/seatbelts.csv", columns={"count": "DriversKilled"}, period="month"
    )
    assert len(list_used_counts(seatbelts)) == 192


def test_undated_table_strata_match_pivot(real_data):
    path = real_data / "counts/down-syndrome.csv"
    columns = {
        "count": "cases",
        "exposure": "births",
        "group": "birth_order",
        "stratum": "mother_age",
    }
    strata = count_files(path, columns=columns).result.groups.strata
    expected = pd.read_csv(path).pivot(index="birth_order", columns="mother_age")
    assert strata.count.tolist() == expected.cases[strata.names].to_numpy().tolist()
    assert strata.exposure.tolist() == expected.births[strata.names].to_numpy().tolist()


def test_weekly_reports_are_cut_off_at_as_of(real_data):
    path = real_data / "delays/salmonella.csv"
    columns = {"count": "count", "reported": "reported"}
    result = count_files(path, columns=columns, period="week", as_of="2010-06-13")
    reported_rows = pd.read_csv(path).query("reported <= '2010-06-13'")
    assert (list(result.counts)[-1], result.result.reports.frequency) == ("2010-W23", "week")
    assert result.result.reports.count.sum() == reported_rows["count"].sum()
