"""Report dates, identifiers, groups and strata, from parsing through aggregation."""

import pytest
from count_table_builders import capture_error
from counting import count_files, make_csv
from support import list_days

from eventrate.aggregation.codes import AggregationCode
from eventrate.ingest.parsing.codes import ParseCode

DAYS = list_days("2021-01-01", "2021-12-31")


def test_as_of_excludes_later_reports():
    event_days = list_days("2021-03-01", "2021-03-28")
    report_days = list_days("2021-03-04", "2021-03-31")
    rows = [(*days, 2) for days in zip(event_days, report_days, strict=True)]
    rows += [("2021-03-05", "", 1), ("2021-03-06", "2021-03-01", 4)]
    columns = {"count": "n", "reported": "report_date"}
    content = make_csv("date,report_date,n", rows)
    result = count_files(content, columns=columns, period="day", as_of="2021-03-20")
    assert list(result.counts.items())[-4:] == [
        ("2021-03-17", 2),
        *((f"2021-03-{day}", 0) for day in (18, 19, 20)),
    ]
    reports = result.result.reports
    assert (set(reports.reported - reports.day), reports.count.sum()) == ({3}, 34)
    assert (reports.undated_count, reports.early_count, reports.frequency) == (1, 4, "day")


def test_two_column_groups_are_stratified():
    strata = [
        ("Springfield", "IL", "old"),
        ("Springfield", "MA", "old"),
        ("Springfield", "MA", "young"),
    ]
    days = list_days("2019-01-01", "2020-12-31")
    events = make_csv(
        "date,city,state,age", [(day, *strata[index % 3]) for index, day in enumerate(days)]
    )
    populations = make_csv(
        "city,state,age,population",
        [(*stratum, size) for stratum, size in zip(strata, (710, 130, 250), strict=True)],
    )
    columns = {"group": ["city", "state"], "stratum": "age"}
    groups = count_files(events, columns=columns, exposure_table=populations).result.groups
    assert list(groups.names) == ["Springfield, IL", "Springfield, MA"]
    assert groups.strata.count.tolist() == [[244, 0], [244, 243]]
    assert groups.strata.exposure.tolist() == [[1420, 0], [260, 500]]
    assert not groups.omits_empty_groups
    assert count_files(events, columns={"group": "state"}).result.groups.omits_empty_groups


@pytest.mark.parametrize(
    "rows",
    [
        [(99999 if 40 < index < 70 else index, day) for index, day in enumerate(DAYS)],
        [*enumerate(DAYS, 1), *[(0, DAYS[-1])] * 8],
    ],
)
def test_placeholder_id_is_rejected(rows):
    error = capture_error(make_csv("id,date", rows), columns={"id": "id"})
    assert error.code == AggregationCode.PLACEHOLDER_IDS


def test_personal_names_are_neither_grouped_nor_quoted():
    rows = [(day, f"Name{index % 200}") for index, day in enumerate(DAYS)]
    group_error = capture_error(make_csv("date,forename", rows), columns={"group": "forename"})
    assert "individuals" in str(group_error)
    assert group_error.code == ParseCode.PERSONAL_COLUMN
    date_error = capture_error(make_csv("date,forename", [("Ann Example", "2021-01-01"), *rows]))
    assert "row 2: the text is not a date" in str(date_error)
