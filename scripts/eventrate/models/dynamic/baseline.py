"""The distribution of an ordinary count, against which a period is tested for an anomaly.

The model is fitted to the periods before the longest episode that could include the tested one.
It is carried forward through the periods since, except those that were unusual themselves, so
that the first weeks of an outbreak do not make its later weeks look ordinary.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.distributions import NegativeBinomialMixture
from eventrate.models.dynamic.filtering import ForwardFilter
from eventrate.models.dynamic.fit import (
    MAX_PREDICTION_PERIODS,
    MIN_FITTED_PERIODS,
    fit_dynamic_model,
)
from eventrate.models.dynamic.integration import BASELINE_INTEGRATION
from eventrate.models.dynamic.state import State
from eventrate.series import CountSeries

# By periods per year. After this many unusual periods in a row, they are the new normal.
MAX_EPISODE_LENGTHS = {1: 2, 4: 2, 12: 3, 52: 8, 365: 14}
# A period with a smaller two-sided tail probability is omitted. One week or day is a small loss.
OMISSION_LEVELS = {1: 0.02, 4: 0.02, 12: 0.02, 52: 0.2, 365: 0.1}
# Stricter than for a forecast, so that a past outbreak does not mask the next.
BASELINE_OUTLIER_SCORES = (2.0, 3.5)
# More tested periods than this share fits, which bounds the cost of a long revision.
MAX_FIT_COUNT = 8


@dataclass(frozen=True)
class Baseline:
    """The predictive distribution of a count if nothing unusual happens."""

    count: NegativeBinomialMixture
    omitted: tuple[int, ...] = ()  # indices of the recent periods that it ignores


def iterate_baselines(
    forward: ForwardFilter, series: CountSeries, state: State, indices: range
) -> Iterator[tuple[int, Baseline]]:
    """Yield each used period with its baseline, omitting the unusual periods before it.

    Args:
        forward: A filter of `series`.
        series: The counts.
        state: That of the period before `indices`.
        indices: Consecutive periods.
    """
    omitted: tuple[int, ...] = ()
    for index in indices:
        state = state.advance()
        if not series.used[index]:
            continue
        predictive = forward.predict(state, index)
        yield index, Baseline(predictive, omitted)
        is_unusual = (
            predictive.tail_probability(series.count[index]) < OMISSION_LEVELS[series.per_year]
        )
        # Omitting the decline of a wave would keep the baseline on the wave.
        if is_unusual and not forward.is_reverting(state, index):
            omitted += (index,)
        else:
            state = forward.update(state, index)


def _fit_before(series: CountSeries, index: int, prior: tuple[float, float]) -> ForwardFilter:
    history = series[:index].keep_last_used(MAX_PREDICTION_PERIODS)
    fit = fit_dynamic_model(history, prior, BASELINE_INTEGRATION, BASELINE_OUTLIER_SCORES)
    return ForwardFilter(fit, series)


def _refit_baseline(
    series: CountSeries, index: int, omitted: tuple[int, ...], prior: tuple[float, float]
) -> Baseline:
    series = replace(series, used=series.used & ~np.isin(range(len(series)), omitted))
    forward = _fit_before(series, index, prior)
    *_, (_, _, state) = forward.iterate_states(index + 1)
    return Baseline(forward.predict(state, index), omitted)


def compute_baselines(
    series: CountSeries,
    indices: list[int],
    prior: tuple[float, float],
    max_fit_count: int = MAX_FIT_COUNT,
) -> dict[int, Baseline]:
    """Return the baseline of each period, from earlier periods alone.

    Args:
        series: The counts.
        indices: Used periods. Those among the first MIN_FITTED_PERIODS are left out.
        prior: Shape and rate of the Gamma prior on the average rate.
        max_fit_count: The periods are divided into at most this many batches, with a fit for each.
    """
    used_indices = np.flatnonzero(series.used)
    ranks = np.flatnonzero(np.isin(used_indices, indices))
    ranks = ranks[ranks >= MIN_FITTED_PERIODS]
    episode_length = MAX_EPISODE_LENGTHS[series.per_year]
    baselines = {}
    for batch in filter(len, np.array_split(ranks, max_fit_count)):
        starts = used_indices[np.maximum(batch - episode_length, MIN_FITTED_PERIODS)]
        forward = _fit_before(series, starts[0], prior)
        states = {
            index: state
            for index, state, _ in forward.iterate_states(starts[-1] + 1)
            if index in starts
        }
        for start, index in zip(starts.tolist(), used_indices[batch].tolist(), strict=True):
            episode = range(start, index + 1)
            baseline = dict(iterate_baselines(forward, series, states[start], episode))[index]
            if len(baseline.omitted) == episode_length:
                baseline = _refit_baseline(series, index, (), prior)
            elif prior != JEFFREYS_PRIOR and len(batch) == 1:
                # The filter would carry the rate away from a prior on the whole record's average.
                baseline = _refit_baseline(series, index, baseline.omitted, prior)
            baselines[index] = baseline
    return baselines
