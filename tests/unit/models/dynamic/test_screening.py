"""Outliers and recurring effects, in series where they were put on purpose."""

import numpy as np
import pytest
from support import make_series

from eventrate.models.dynamic.screening import screen_series


def screen_counts(counts, per_year):
    series = make_series(counts, per_year=per_year)
    return series, screen_series(series, np.zeros(len(series), bool))


@pytest.mark.parametrize("index", [0, 1, 20, 39])
@pytest.mark.parametrize("count", [0, 400])
def test_isolated_outlier_has_no_weight(index, count):
    counts = np.random.default_rng(0).poisson(100, 40)
    counts[index] = count
    _, screening = screen_counts(counts, 1)
    assert np.flatnonzero(screening.weight < 0.5).tolist() == [index]


@pytest.mark.parametrize(
    "mean",
    [
        np.geomspace(5, 5000, 30),
        np.repeat([500, 50], 15),
        np.repeat([50, 500], [28, 2]),
        np.full(30, 0.3),
    ],
    ids=["growth", "step", "step at the end", "sparse"],
)
def test_series_without_outliers_keeps_its_weight(mean):
    _, screening = screen_counts(np.random.default_rng(1).poisson(mean), 1)
    assert screening.weight.min() > 0.5


@pytest.mark.parametrize(
    ("mean", "shift_indices"),
    [
        (np.repeat([400, 100], [30, 18]), [30]),
        (np.repeat([100, 400, 100], [30, 3, 15]), []),
        (np.tile(np.repeat([100, 400], 6), 4), []),
    ],
    ids=["step", "wave", "season"],
)
def test_level_shift_must_be_lasting(mean, shift_indices):
    _, screening = screen_counts(np.random.default_rng(4).poisson(mean), 12)
    assert np.flatnonzero(screening.level_variance).tolist() == shift_indices


def test_one_more_event_moves_a_weight_little():
    counts = np.random.default_rng(2).poisson(100, 30)
    weights = []
    for count in range(100, 200):
        counts[15] = count
        weights.append(screen_counts(counts, 1)[1].weight[15])
    assert (weights[0], weights[-1]) == (1, 0)
    assert np.abs(np.diff(weights)).max() < 0.1


def test_dip_in_every_august_recurs_and_is_no_outlier():
    factors = np.where(np.arange(60) % 12 == 7, 0.5, 1)
    series, screening = screen_counts(np.random.default_rng(3).poisson(1000 * factors), 12)
    offset, _ = screening.get_effects(series.get_edges(60, 72))
    np.testing.assert_allclose(np.exp(offset), factors[:12], atol=0.05)
    assert screening.weight.min() > 0.5
