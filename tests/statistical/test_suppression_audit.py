"""`suppress_below`: bound each small count by linear programming on the published tables."""

import numpy as np
import pandas as pd
import pytest
from group_tables import analyse_group_matrix
from scipy.optimize import linprog

from eventrate import analyse

THRESHOLD = 10
FIRST_YEAR = 2010


def make_mask(shape, groups, periods):
    mask = np.zeros(shape)
    mask[groups, periods] = 1
    return mask


def list_equations(tables, exposure):
    """Return the published sums as (mask, value): the periods' totals, and then all the others."""
    shape = exposure.shape
    totals = [
        (make_mask(shape, slice(None), period), count)
        for period, count in enumerate(tables["counts"]["count"])
    ]
    equations = [
        (make_mask(shape, int(group[1:]), slice(None)), count)
        for group, count in tables["groups"][["group", "count"]].dropna().to_numpy()
    ]
    if "groups_newest" in tables:
        for group, count in tables["groups_newest"][["group", "observed"]].to_numpy():
            equations.append((make_mask(shape, int(group[1:]), -1), count))
    if "groups_over_time" in tables:
        for group, blocks in tables["groups_over_time"].groupby("group"):
            start = 0
            for time, rate in blocks[["time", "rate"]].to_numpy():
                stop = round(2 * (time - FIRST_YEAR)) - start
                mask = make_mask(shape, int(group[1:]), slice(start, stop))
                equations.append((mask, round(rate * np.sum(mask * exposure))))
                start = stop
    return totals, equations


def is_derivable(target, equations, exposure):
    """Return whether `equations` determine the sum over `target`, given the structural zeros."""
    matrix = np.array([mask.ravel() for mask, _ in equations])
    values = [value for _, value in equations]
    bounds = [(0, None if amount else 0) for amount in exposure.ravel()]
    lower, upper = (
        sign * linprog(sign * target.ravel(), A_eq=matrix, b_eq=values, bounds=bounds).fun
        for sign in (1, -1)
    )
    return upper - lower < 0.5


def find_disclosures(counts, exposure):
    """Return the small totals, latest counts and earlier counts that the groups' tables give."""
    analysis = analyse_group_matrix(
        counts, exposure=exposure, suppress_below=THRESHOLD, use_provisional=True
    )
    tables = analysis.tables
    assert (tables["counts"].status == "used").all()
    totals, equations = list_equations(tables, exposure)
    disclosures = []
    for group in range(len(counts)):
        for periods in (slice(None), slice(-1, None), slice(-1)):
            target = make_mask(counts.shape, group, periods)
            is_small = np.any(target * exposure) and np.sum(target * counts) < THRESHOLD
            if (
                is_small
                and is_derivable(target, totals + equations, exposure)
                and not is_derivable(target, totals, exposure)
            ):
                disclosures.append((group, periods))
    return disclosures


def simulate_sites(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 8), rng.integers(2, 8)
    exposure = rng.integers(90, 110, shape).astype(float)
    for row in exposure[1:]:
        boundary = rng.integers(1, shape[1])
        # A site is always open with probability 1/2, and otherwise opens or closes at `boundary`.
        closed_periods = [slice(0), slice(0), slice(boundary), slice(boundary, None)]
        row[closed_periods[rng.integers(4)]] = 0
    counts = rng.poisson(rng.lognormal(2.3, 1.2, (shape[0], 1)), shape) * (exposure > 0)
    return counts, exposure


# The larger seeds give tables in which new or closed sites are the obvious complements.
@pytest.mark.parametrize("seed", [*range(12), 55, 60, 97, 391, 409, 524, 850])
def test_small_counts_are_not_derivable_as_sites_open_and_close(seed):
    assert find_disclosures(*simulate_sites(seed)) == []


def test_closed_site_is_not_the_complement_of_a_new_site():
    counts = np.array([[0, 0, 0, 9], [12, 14, 11, 0], [80, 85, 90, 82], [70, 75, 71, 77], [99] * 4])
    assert find_disclosures(counts, (counts > 0) * 100.0) == []


def test_closed_site_is_not_a_complement_in_data_without_exposure():
    counts = np.array([[0, 0, 0, 9], [12, 14, 11, 0], [80, 85, 90, 82], [70, 75, 71, 77], [99] * 4])
    latest = analyse_group_matrix(counts, suppress_below=THRESHOLD).tables["groups_newest"]
    assert counts[:, -1].sum() - latest.observed.sum() > 9


def test_outputs_do_not_depend_on_the_count_that_a_filter_removed():
    def get_outputs(removed_count):
        days = pd.date_range("2019-01-01", "2020-12-31").strftime("%Y-%m-%d")
        rows = [(day, "ab"[index % 2]) for index, day in enumerate(days)]
        rows += [(day, "c") for day in days[100 : 100 + removed_count]]
        analysis = analyse(
            pd.DataFrame(rows, columns=["date", "site"]),
            columns={"group": "site"},
            filter={"site": {"not": "c"}},
            suppress_below=THRESHOLD,
        )
        assert list(analysis.tables["rows"].rows.fillna(-1)) == [731, -1]
        return (
            analysis.summary,
            analysis.counts.events_by_year,
            {name: table.to_csv() for name, table in analysis.tables.items()},
            analysis.to_html().replace(analysis.snapshots[0].sha256, ""),
        )

    assert get_outputs(3) == get_outputs(8)
