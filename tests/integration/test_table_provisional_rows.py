"""The last rows of a count table are used only if they are final."""

import pytest
from count_table_builders import COLUMNS, LONG_YEARS, MONTHS, YEARS, jitter_count
from counting import count_files, make_csv
from support import list_days

ROWS = [(year, 3000 + 17 * (year % 4)) for year in YEARS]


@pytest.mark.parametrize(
    "last_row",
    [
        "2022 (provisional),2990",
        "2022*,2990",
        "YTD 2022,2990",
        "2022 bis November,2990",
        "2022,2990 p",
        "2022,1400",
    ],
)
def test_marked_or_low_last_row_is_provisional(last_row):
    content = make_csv("year,n", ROWS) + last_row
    result = count_files(content, columns=COLUMNS)
    assert (len(result.used), result.status["2022"]) == (10, "provisional")
    assert len(count_files(content, columns=COLUMNS, use_provisional=True).used) == 11


def test_status_column_marks_several_rows_provisional():
    rows = [(year, count, "vorläufig" if year > 2019 else "endgültig") for year, count in ROWS]
    assert list(count_files(make_csv("year,n,status", rows), columns=COLUMNS).used)[-1] == "2019"


@pytest.mark.parametrize(
    ("column", "earlier_value", "last_value", "note"),
    [
        ("provisional", 0, 1, ""),
        ("tila", "", "kesken", ""),
        ("x", "", "", "Note: figures for 2023 are provisional."),
    ],
)
def test_flag_or_note_marks_last_row_provisional(column, earlier_value, last_value, note):
    rows = [
        (year, jitter_count(500, year), last_value if year == 2023 else earlier_value)
        for year in LONG_YEARS
    ]
    result = count_files(make_csv(f"year,n,{column}", rows) + note, columns=COLUMNS)
    assert (len(result.used), result.status["2023"]) == (11, "provisional")


def test_interior_footnote_and_date_prefix_are_not_provisional():
    content = make_csv("year,n", [(f"FY{year}", count) for year, count in ROWS])
    result = count_files(content.replace("2015,", "2015¹,"), columns=COLUMNS)
    assert result.used == {str(year): count for year, count in ROWS}


def test_future_months_filled_with_zeros_are_not_used():
    rows = [
        (month, jitter_count(50, index) if index < 17 else 0) for index, month in enumerate(MONTHS)
    ]
    assert list(count_files(make_csv("month,n", rows), columns={"count": "n"}).used) == ["2021"]


@pytest.mark.parametrize(
    ("first_seen", "status"), [("2021-12-10", "partial"), ("2022-01-10", "used")]
)
def test_last_row_is_complete_only_if_first_seen_after_its_period(first_seen, status):
    result = count_files(make_csv("year,n", ROWS), columns=COLUMNS, first_seen=first_seen)
    assert result.status["2021"] == status


def test_week_that_ends_after_the_data_is_partial():
    sundays = list_days("2021-01-03", "2021-03-07", 7)
    table = make_csv("date,n", [(day, 40 + day.day % 3) for day in sundays])
    result = count_files(table, columns={"count": "n"}, period="week", as_of="2021-03-10")
    assert list(result.status.values())[-2:] == ["used", "partial"]
    log = make_csv("date", [[day] for day in list_days("2019-01-01", "2019-12-31", 4)])
    assert count_files(log, period="week").status["2020-W01"] == "partial"
