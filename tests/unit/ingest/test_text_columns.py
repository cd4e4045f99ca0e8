"""Group labels and ids are normalized, and corrupt ones are rejected."""

from counting import count_files, make_csv
from sample_log import (
    DAYS,
    EVENT_LOG,
    MONTHLY_COUNTS,
    count_by_month,
    get_parse_error,
)

from eventrate.aggregation.codes import AggregationCode
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.parsing.codes import ParseCode


def test_group_labels_ignore_case_spaces_and_unicode_form():
    labels = ["Bern", " bern", "BERN ", "Bern", "NA", "", "Zu\u0308rich", "Zürich"]
    text = make_csv("date,place", [("2020-06-01", label) for label in labels])
    result = count_files(text, columns={"group": "place"})
    assert result.groups == {"Bern": 4, "NA": 1, "unknown": 1, "Zürich": 2}


def test_undecodable_group_label_is_rejected():
    content = "date,place\n2020-06-01,Zürich\n".encode("cp1252")
    error = get_parse_error(content, columns={"group": "place"})
    assert error.code is ExclusionReason.INVALID_ENCODING


def test_group_for_each_row_is_rejected():
    error = get_parse_error(EVENT_LOG, columns={"group": "id"})
    assert error.code is AggregationCode.GROUPS_IDENTIFY_INDIVIDUALS


def test_distinct_groups_with_one_joined_name_are_rejected():
    text = 'date,a,b\n2020-01-01,"A, B",C\n'
    columns = {"group": ["a", "b"]}
    assert len(count_files(text + '2020-02-01,"a, b",C\n', columns=columns).groups) == 1
    error = get_parse_error(text + '2020-02-01,A,"B, C"\n', columns=columns)
    assert error.code is ParseCode.GROUP_NAME_COLLISION


def test_id_in_scientific_notation_is_rejected():
    error = get_parse_error("id,date\n2.01895E+12,2020-01-01\n", columns={"id": "id"})
    assert error.code is ExclusionReason.ROUNDED_ID


def test_placeholder_ids_are_not_merged():
    rows = [(["NA", "n/a", "-", i][i % 4], day) for i, day in enumerate(DAYS)]
    assert count_by_month(make_csv("id,date", rows), columns={"id": "id"}) == MONTHLY_COUNTS
