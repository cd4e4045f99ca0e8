"""Counts and exposures are parsed with one decimal mark, and blanks are not zeros."""

import pytest
from counting import count_files
from sample_log import (
    TABLE_COLUMNS,
    get_parse_error,
    list_suggestions,
)

from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.parsing.codes import ParseCode

EXPOSURE_COLUMNS = TABLE_COLUMNS | {"exposure": "km"}


@pytest.mark.parametrize(
    ("value", "reason"),
    [("2.5", ExclusionReason.COUNT_NOT_INTEGER), ("12k", ExclusionReason.COUNT_NOT_NUMERIC)],
)
def test_invalid_count_is_reported_with_its_row(value, reason):
    error = get_parse_error(f"year,n\n2001,4\n2002,{value}\n", columns=TABLE_COLUMNS)
    assert error.code is reason
    assert error.issue.column == "n"
    assert f"row 3: '{value}'" in str(error)


def test_blank_count_is_missing_and_zero_is_used():
    text = "year,n\n2001,4\n2002,\n2003,0\n2004,NA\n2006,5.0\nTotal,9\n"
    result = count_files(text, columns=TABLE_COLUMNS)
    assert list(result.status.values()) == ["used", "missing", "used", "missing", "missing", "used"]
    assert result.counts["2003"] == 0
    assert result.counts["2006"] == 5


@pytest.mark.parametrize(
    "text",
    ['year,n\n2001,"1,234"\n', "year;n\n2001;1.234\n2002;1.234.567\n", "year,n\n2001,1.234e3\n"],
)
def test_count_notation_is_inferred(text):
    assert count_files(text, columns=TABLE_COLUMNS).counts["2001"] == 1234


def test_exposure_with_no_break_space_and_decimal_comma_is_parsed():
    result = count_files("year;n;km\n2001;3;1\u00a0234,5\n", columns=EXPOSURE_COLUMNS)
    assert result.exposure["2001"] == 1234.5


def test_ambiguous_exposure_needs_decimal_setting():
    text = "year;n;km\n2001;3;1.234\n"
    error = get_parse_error(text, columns=EXPOSURE_COLUMNS)
    assert error.code is ParseCode.AMBIGUOUS_DECIMAL_MARK
    assert list_suggestions(error) == [("decimal", "comma"), ("decimal", "point")]
    assert count_files(text, columns=EXPOSURE_COLUMNS, decimal="comma").exposure["2001"] == 1234
