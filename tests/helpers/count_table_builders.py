"""Build yearly count tables for tests. Counts are dicts keyed by (year, area)."""

import numpy as np
import pytest
from counting import count_files, make_csv

from eventrate.errors import Problem

YEARS = range(2012, 2022)
LONG_YEARS = range(2012, 2024)
MONTHS = [f"{year}-{month:02}" for year in (2021, 2022) for month in range(1, 13)]
COLUMNS = {"date": "year", "count": "n"}
POPULATION_COLUMNS = COLUMNS | {"exposure": "population"}


def simulate_counts(seed=1, **area_means):
    rng = np.random.default_rng(seed)
    return {(year, area): rng.poisson(mean) for year in YEARS for area, mean in area_means.items()}


def format_counts(counts, header="year,area,n"):
    return make_csv(header, [(*key, count) for key, count in counts.items()])


def sum_by_year(counts, *areas):
    """Sum over `areas`, or over all areas if none is given."""
    totals = dict.fromkeys(map(str, YEARS), 0)
    for (year, area), count in counts.items():
        if not areas or area in areas:
            totals[str(year)] += count
    return totals


def add_total(counts, label, *areas, offset=0):
    totals = sum_by_year(counts, *areas)
    return counts | {(int(year), label): total + offset for year, total in totals.items()}


def jitter_count(base_count, index):
    return base_count + (index * base_count) % 23


def make_category_csv(base_counts):
    rows = [
        (year, label, jitter_count(base_count, year))
        for year in LONG_YEARS
        for label, base_count in base_counts.items()
    ]
    return make_csv("year,kind,n", rows)


def capture_error(*contents, **config):
    """Return the error that count_files must raise."""
    with pytest.raises(Problem) as raised:
        count_files(*contents, **config)
    return raised.value


def list_suggestions(error):
    return [(suggestion.key, suggestion.value) for suggestion in error.issue.suggestions]
