"""The exposure of each group and period."""

import pytest
from counting import count_files, make_csv
from support import list_days

from eventrate.aggregation.codes import AggregationCode
from eventrate.errors import Problem
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import AmbiguousInputError

EVENTS = make_csv(
    "date,state", [(day, "AB"[day.day % 2]) for day in list_days("2019-01-01", "2020-12-31")]
)
POPULATIONS = (
    "state,year,population\na,2019,100\nB,2019,300\nC,2019,50\na,2020,200\nB,2020,300\nC,2020,50\n"
)
BY_STATE = {"exposure_table": POPULATIONS, "columns": {"group": "state"}}


@pytest.mark.parametrize("period", ["year", "month", "day"])
def test_person_years_do_not_depend_on_period(period):
    result = count_files(EVENTS, exposure_table=POPULATIONS, period=period, exposure={"per": 10})
    assert sum(result.exposure.values()) == pytest.approx(100)


def test_yearly_amount_is_prorated_by_days():
    result = count_files(
        EVENTS,
        exposure_table="year,km\n2019,365\n2020,732\n",
        exposure={"columns": {"value": "km"}},
        period="month",
    )
    assert result.exposure["2019-02"] == pytest.approx(28)
    assert result.exposure["2020-02"] == pytest.approx(58)


def test_filter_applies_to_exposure_table():
    result = count_files(EVENTS, exposure_table=POPULATIONS, filter={"state": "A"})
    assert result.exposure == {"2019": 100, "2020": 200}


def test_filter_applies_to_renamed_exposure_group_column():
    result = count_files(
        EVENTS,
        filter={"state": "A"},
        columns={"group": "state"},
        exposure_table=POPULATIONS.replace("state", "area"),
        exposure={"columns": {"group": "area"}},
    )
    assert result.exposure == {"2019": 100, "2020": 200}


def test_groups_include_eventless_and_unlabelled():
    groups = count_files(EVENTS + "2020-01-01,\n", **BY_STATE).groups
    assert groups["C"] == 0
    assert groups["unknown"] == 1
    assert sum(groups.values()) == 732


def test_event_without_exposure_is_rejected_with_its_group_and_period():
    with pytest.raises(AmbiguousInputError, match="2020") as caught:
        count_files(EVENTS + "2020-01-01,Z\n", **BY_STATE)
    assert caught.value.code == AggregationCode.EVENTS_WITHOUT_EXPOSURE
    assert caught.value.issue.values == ["Z"]


def test_event_without_exposure_is_excluded_if_bad_rows_allows():
    result = count_files(EVENTS + "2020-01-01,Z\n", bad_rows="set_aside", **BY_STATE)
    assert result.counts["2020"] == 366
    assert result.set_aside == {ExclusionReason.NO_EXPOSURE: 1}


def test_count_with_zero_exposure_is_rejected_with_its_row_and_column():
    with pytest.raises(Problem, match=r"row 3: '2' in column 'n'") as caught:
        count_files("n,hours\n1,5\n2,0\n", columns={"count": "n", "exposure": "hours"})
    assert caught.value.code == ExclusionReason.NO_EXPOSURE


def test_partial_year_needs_no_exposure():
    current_year = "".join(f"{day},A\n" for day in list_days("2021-01-01", "2021-05-01"))
    result = count_files(EVENTS + current_year, exposure_table=POPULATIONS)
    assert result.status["2021"] == "partial"
