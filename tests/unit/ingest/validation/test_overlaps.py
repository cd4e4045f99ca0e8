"""Labels that show categories to overlap, or to be different measures, raise an error."""

import pytest
from count_table_builders import (
    COLUMNS,
    LONG_YEARS,
    capture_error,
    format_counts,
    jitter_count,
    list_suggestions,
    make_category_csv,
    simulate_counts,
)
from counting import count_files, count_with_suggestion, make_csv

from eventrate.ingest.validation.codes import ValidationCode


def test_indicator_column_has_mixed_measures():
    content = format_counts(simulate_counts(cases=900, deaths=20), "year,indicator,n")
    assert capture_error(content, columns=COLUMNS).code == ValidationCode.MIXED_MEASURES


@pytest.mark.parametrize(
    ("base_counts", "expected_code"),
    [
        ({"cases": 300, "population": 90_000}, ValidationCode.MIXED_MEASURES),
        ({"sjuka": 300, "folk": 9_000_000}, ValidationCode.MIXED_MEASURES),
        ({"Unfälle": 900, "Verletzte": 400, "Getötete": 30}, ValidationCode.MIXED_MEASURES),
        ({"Provisional": 500, "Final": 640}, ValidationCode.MIXED_MEASURES),
        ({"lower": 400, "central": 560, "upper": 690}, ValidationCode.MIXED_MEASURES),
        ({"0-64": 130, "65+": 500, "85+": 210}, ValidationCode.ENCLOSING_CATEGORY),
        ({"C00-C97": 900, "C34": 200, "J44": 130}, ValidationCode.ENCLOSING_CATEGORY),
        ({"DE": 9000, "DE1": 1200, "FR": 7000}, ValidationCode.ENCLOSING_CATEGORY),
    ],
)
def test_categories_that_cannot_be_summed_are_ambiguous(base_counts, expected_code):
    error = capture_error(make_category_csv(base_counts), columns=COLUMNS)
    assert error.code == expected_code
    assert ("add_up", ["kind"]) in list_suggestions(error)


@pytest.mark.parametrize(
    "base_counts",
    [
        {"Total knee replacement": 30, "Stroke": 500, "Sepsis": 170, "Hip": 90},
        {"0-5": 30, "5-10": 70, "10+": 500},
        {"Lower Saxony": 300, "Upper Austria": 170, "S1": 90, "S10": 50},
    ],
)
def test_disjoint_categories_are_summed(base_counts):
    assert len(count_files(make_category_csv(base_counts), columns=COLUMNS).used) == 12


def test_population_variants_are_ambiguous():
    rows = [
        (year, variant, jitter_count(population, year))
        for year in LONG_YEARS
        for variant, population in (("Low", 9100), ("High", 9900))
    ]
    populations = make_csv("year,x,population", rows)
    content = make_category_csv({"a": 50})
    result = count_with_suggestion(content, columns=COLUMNS, exposure_table=populations)
    assert result.exposure["2015"] == jitter_count(9100, 2015)
