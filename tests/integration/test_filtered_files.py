"""Filters select rows, and a misspelled or renamed value is reported."""

import re

import pytest
from counting import count_files, make_csv
from sample_log import (
    DAYS,
    EVENT_LOG,
    get_parse_error,
)

from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.validation.codes import ValidationCode

CASUALTY_ROWS = [(day, i % 40, ["Fatal", "Slight", "06"][i % 3]) for i, day in enumerate(DAYS)]
CASUALTY_LOG = make_csv("date,age,kind", CASUALTY_ROWS)
CHILD_FILTER = {"age": {"min": 2, "max": 17}, "kind": {"not": "slight"}}


def test_filter_keeps_the_window_of_the_unfiltered_file():
    result = count_files(EVENT_LOG.replace("here", "O'Hare ", 1), filter={"Place": "o'hare"})
    assert result.counts == {"2019": 1, "2020": 0}
    assert set(result.status.values()) == {"used"}


def test_filter_value_with_sql_syntax_stays_text():
    text = EVENT_LOG.replace("here", "O'Hare ", 1)
    error = get_parse_error(text, filter={"place": ["x') OR true --"]})
    assert error.code is ValidationCode.FILTER_MATCHES_NO_ROWS
    assert str(error).endswith("'place' holds 'here'.")  # a rare value is not quoted


def test_filter_applies_bounds_and_exclusions():
    expected = sum(2 <= age <= 17 and kind != "Slight" for _, age, kind in CASUALTY_ROWS)
    assert sum(count_files(CASUALTY_LOG, filter=CHILD_FILTER).counts.values()) == expected


@pytest.mark.parametrize(("misspelled", "expected"), [("Fatl", "Fatal"), ("6", "06")])
def test_misspelled_filter_value_names_the_similar_one(misspelled, expected):
    error = get_parse_error(CASUALTY_LOG, filter={"kind": ["Slight", misspelled]})
    assert error.code is ValidationCode.FILTER_VALUE_MISSPELLED
    assert repr(expected) in str(error)


def test_absent_filter_value_gives_a_notice():
    notices = count_files(CASUALTY_LOG, filter={"kind": ["Fatal", "Serious"]}).result.notices
    (notice,) = [notice for notice in notices if notice.code is ValidationCode.FILTER_VALUE_ABSENT]
    assert "'Serious' in 'kind'" in notice.message


def test_bounds_reject_a_value_that_is_not_a_number():
    error = get_parse_error(CASUALTY_LOG + "2020-01-01,85+,Fatal\n", filter=CHILD_FILTER)
    assert error.code is ExclusionReason.FILTER_VALUE_NOT_NUMERIC
    assert error.issue.column == "age"
    assert "'85+'" in str(error)


def make_relabelled_log(new_label):
    """Every third row is Fatal in 2019, and `new_label` in 2020."""
    labels = {2019: "Fatal", 2020: new_label}
    rows = [(day, "Slight" if i % 3 else labels[day.year]) for i, day in enumerate(DAYS)]
    return make_csv("date,kind", rows)


@pytest.mark.parametrize("value", ["Fatal", "K"])
def test_renamed_filter_value_raises_until_not_renamed_is_set(value):
    text = make_relabelled_log("K")
    error = get_parse_error(text, filter={"kind": value})
    assert error.code is ValidationCode.FILTER_VALUE_RENAMED
    assert re.search("'Fatal' ends and 'K' begins at about 20(19-12|20-01)", str(error))
    result = count_files(text, filter={"kind": value}, not_renamed="kind")
    assert sum(result.counts.values()) == 61


def test_filter_with_both_names_counts_both_years():
    result = count_files(make_relabelled_log("K"), filter={"kind": ["Fatal", "K"]})
    assert result.counts == {"2019": 61, "2020": 61}


def test_value_that_ends_without_successor_is_not_renamed():
    result = count_files(make_relabelled_log("Slight"), filter={"kind": "Fatal"})
    assert result.counts == {"2019": 61, "2020": 0}
