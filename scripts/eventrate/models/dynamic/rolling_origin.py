"""The forecasts that the model would have made in the past, each from earlier periods alone.

It is fitted again whenever the record has tripled, and carried forward by the filter in between.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eventrate.models.distributions import NegativeBinomialMixture
from eventrate.models.dynamic.filtering import ForwardFilter
from eventrate.models.dynamic.fit import (
    MAX_PREDICTION_PERIODS,
    MIN_FITTED_PERIODS,
    fit_dynamic_model,
)
from eventrate.models.dynamic.integration import BACKTEST_INTEGRATION
from eventrate.models.dynamic.normal_mixture import NormalMixture
from eventrate.models.dynamic.state import State
from eventrate.series import CountSeries, FloatArray, IndexArray

# The numbers of used periods at which the model is fitted.
FITTED_LENGTHS = np.append(MIN_FITTED_PERIODS, 24 * 3 ** np.arange(10))
# These bound the run time.
MAX_ORIGINS = 24
MAX_FORECAST_PERIODS = 2000
SCORED_COMPONENTS = 12
SCORED_PATHS = 1000
ONE_STEP_BATCH = 256


@dataclass(frozen=True)
class MultiStepForecast:
    """The forecast after the period at `origin`."""

    origin: int
    targets: IndexArray  # the used periods in the horizon
    has_total: bool  # as a last row of `predictive`, if the record holds the whole horizon
    predictive: NegativeBinomialMixture


@dataclass(frozen=True)
class RollingForecasts:
    """The result of `compute_rolling_forecasts`."""

    series: CountSeries
    one_step: NegativeBinomialMixture  # each used period after the first MIN_FITTED_PERIODS
    multi_step: list[MultiStepForecast]


def _select_origins(used_indices: IndexArray, horizon: int) -> set[int]:
    """Return evenly spaced origins that have a used period within the horizon."""
    if horizon < 2:
        return set()
    candidates = used_indices[MIN_FITTED_PERIODS - 1 :]
    origins = candidates[:-1][np.diff(candidates) <= horizon]
    stride = -(-len(origins) // min(MAX_ORIGINS, MAX_FORECAST_PERIODS // horizon + 1))
    return set(origins[stride // 2 :: stride or 1].tolist())


def _forecast_from(
    forward: ForwardFilter, series: CountSeries, state: State, origin: int, horizon: int
) -> MultiStepForecast:
    start = origin + 1
    exposure = series.observed[1][start : start + horizon]
    periods = forward.get_periods(start, start + horizon)
    means = [state.predict_periods(periods, exposure, SCORED_COMPONENTS)]
    has_total = bool(series.used[origin + horizon :].any())
    if has_total:
        means.append(state.predict_total(periods, exposure, SCORED_PATHS, SCORED_COMPONENTS))
    predictive = NegativeBinomialMixture.concatenate([mean.predict(1) for mean in means])
    return MultiStepForecast(origin, start + np.flatnonzero(exposure), has_total, predictive)


def _stack(projections: list[tuple[NormalMixture, FloatArray]]) -> NegativeBinomialMixture:
    rows = [
        (log_mean.component_mean, log_mean.variance, log_mean.weight, noise_variance)
        for log_mean, noise_variance in projections
    ]
    mean, variance, weight, noise_variance = np.swapaxes(rows, 0, 1)
    log_means = NormalMixture(mean, variance, weight)
    return log_means.to_gamma_mixture(noise_variance, SCORED_COMPONENTS).predict(1)


def compute_rolling_forecasts(
    series: CountSeries, prior: tuple[float, float], horizon: int
) -> RollingForecasts:
    """Predict each used period, and the whole horizon from some of them.

    Args:
        series: Has more than MIN_FITTED_PERIODS used periods.
        prior: Shape and rate of the Gamma prior on the average rate.
        horizon: Number of periods in a multi-step forecast.
    """
    used_indices = np.flatnonzero(series.used)
    origins = _select_origins(used_indices, horizon)
    fitted_stops = used_indices[FITTED_LENGTHS[len(used_indices) > FITTED_LENGTHS] - 1] + 1
    one_step = []
    multi_step = []
    for start, stop in pairwise([*fitted_stops.tolist(), series.used_span.stop]):
        history = series[:start].keep_last_used(MAX_PREDICTION_PERIODS)
        fit = fit_dynamic_model(history, prior, BACKTEST_INTEGRATION)
        forward = ForwardFilter(fit, series[: stop + horizon])
        projections = []
        for index, previous, state in forward.iterate_states(stop):
            if index - 1 in origins:
                multi_step.append(_forecast_from(forward, series, previous, index - 1, horizon))
            if series.used[index]:
                projections.append(forward.project(state, index))
            if len(projections) == ONE_STEP_BATCH or index == stop - 1:
                one_step.append(_stack(projections))
                projections = []
    return RollingForecasts(series, NegativeBinomialMixture.concatenate(one_step), multi_step)
