"""Totals are excluded if proven. Other overlapping categories raise an error."""

import pytest
from count_table_builders import (
    COLUMNS,
    LONG_YEARS,
    add_total,
    format_counts,
    jitter_count,
    simulate_counts,
    sum_by_year,
)
from counting import count_files, count_with_suggestion, make_csv

from eventrate.ingest.exclusions import ExclusionReason

COUNTS = simulate_counts(a=300, b=120, c=80, d=45, e=210)


@pytest.mark.parametrize("label", ["Total", "All areas", "Insgesamt", "合計", ""])
def test_total_is_excluded_when_label_and_sum_agree(label):
    result = count_files(format_counts(add_total(COUNTS, label)), columns=COLUMNS)
    assert result.used == sum_by_year(COUNTS)
    assert result.set_aside == {ExclusionReason.TOTALS_ROW: 10}


@pytest.mark.parametrize(("label", "offset"), [("Cymru", 0), ("Cymru", 20), ("Total", 2)])
def test_total_is_ambiguous_without_both_label_and_exact_sum(label, offset):
    content = format_counts(add_total(COUNTS, label, offset=offset))
    assert count_with_suggestion(content, 1, columns=COLUMNS).used == sum_by_year(COUNTS)


@pytest.mark.parametrize("areas", ["bcd", "ac"])
def test_subtotal_is_ambiguous(areas):
    content = format_counts(add_total(COUNTS, "North", *areas))
    assert count_with_suggestion(content, columns=COLUMNS).used == sum_by_year(COUNTS)


def test_total_over_two_hierarchy_levels_is_ambiguous():
    with_regions = add_total(add_total(COUNTS, "N", *"ab"), "S", *"cde")
    content = format_counts(add_total(with_regions, "Alba", *"NS"))
    assert count_with_suggestion(content, columns=COLUMNS).used == sum_by_year(COUNTS)


def test_totals_in_two_columns_are_excluded():
    men = simulate_counts(2, a=50, b=70)
    women = simulate_counts(3, a=40, b=20)
    both = {key: men[key] + women[key] for key in men}
    counts = {
        (*key, sex): count
        for sex, sex_counts in {"M": men, "F": women, "Total": both}.items()
        for key, count in add_total(sex_counts, "Total").items()
    }
    result = count_files(format_counts(counts, "year,area,sex,n"), columns=COLUMNS)
    assert result.used == sum_by_year(both)


def test_add_up_counts_category_named_total():
    counts = simulate_counts(Total=900, Partial=100)
    result = count_with_suggestion(format_counts(counts), -1, columns=COLUMNS)
    assert result.used == sum_by_year(counts)


def test_total_in_exposure_table_is_ambiguous():
    populations = "area,population\na,8123\nb,3456\nc,2001\nUnion,13580\nisle,200\n"
    content = format_counts(simulate_counts(a=9))
    result = count_with_suggestion(content, 1, columns=COLUMNS, exposure_table=populations)
    assert result.exposure["2015"] == 13780
    outcomes = result.result.reconciliation.exposure_outcomes
    assert outcomes == {"Counted": 4, ExclusionReason.FILTERED: 1}


def test_total_proves_dash_to_be_zero():
    parts = {year: (jitter_count(40, year), jitter_count(9, year), year % 2) for year in LONG_YEARS}
    rows = [
        (year, label, count or "-")
        for year, counts in parts.items()
        for label, count in zip(["a", "b", "c", "Total"], [*counts, sum(counts)], strict=True)
    ]
    result = count_files(make_csv("year,kind,n", rows), columns=COLUMNS)
    assert result.used == {str(year): sum(counts) for year, counts in parts.items()}
