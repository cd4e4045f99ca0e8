"""The text of numbers, periods, lists and filters."""

import math

import pytest

from eventrate.config.data_settings import FilterBounds
from eventrate.report.text import formatting
from eventrate.report.text.filters import describe_filter


@pytest.mark.parametrize(
    ("fraction", "expected"), [(-3.3e-16, "0%"), (0.0004, "+0.04%"), (-0.25, "\u221225%")]
)
def test_signed_percentage_has_a_sign_unless_it_rounds_to_zero(fraction, expected):
    assert formatting.format_signed(fraction, formatting.format_percent) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (12345.6, "12,346"),
        (0.012345, "0.0123"),
        (-0.0, "0"),
        (2e15, "2.00e+15"),
        (math.nan, "\N{EN DASH}"),
        (None, "\N{EN DASH}"),
    ],
)
def test_format_number_keeps_three_significant_figures_and_all_integer_digits(value, expected):
    assert formatting.format_number(value) == expected


def test_format_changes_uses_multiples_if_any_ratio_is_extreme():
    assert formatting.format_changes(1.2, 2.5) == ["+20%", "+150%"]
    assert formatting.format_changes(1.2, 4) == ["\u00d71.2", "\u00d74.0"]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("2015-05-01", "on 1 May 2015"),
        ("2015-W18", "in week 2015-W18"),
        ("2015-05", "in May 2015"),
        ("2015", "in 2015"),
    ],
)
def test_period_phrase_has_the_preposition_of_its_frequency(label, expected):
    assert formatting.format_period_phrase(label) == expected


def test_join_words_counts_the_items_beyond_max_items():
    assert formatting.join_words("abc", max_items=3) == "a, b and c"
    assert formatting.join_words("abcde", max_items=3) == "a, b and 3 more"


def test_describe_filter_gives_values_and_bounds():
    rules = {"state": ["CA", "TX"], "age": FilterBounds(min=5, max=17)}
    expected = "“state” is “CA” or “TX” and “age” is at least 5 and at most 17"
    assert describe_filter(rules) == expected
