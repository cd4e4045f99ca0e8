"""Carry a fit forward through later counts one at a time, without fitting again.

Each count updates the state at every point of the hyperparameters, and reweights the points.
"""

from collections.abc import Iterator

import numpy as np

from eventrate.models.distributions import JEFFREYS_SHAPE, NegativeBinomialMixture
from eventrate.models.dynamic.dynamics import FLUCTUATION
from eventrate.models.dynamic.fit import DynamicFit
from eventrate.models.dynamic.normal_mixture import NormalMixture
from eventrate.models.dynamic.screening import compute_inlier_weight, compute_scores
from eventrate.models.dynamic.state import COMPONENT_COUNT, Periods, State, build_periods
from eventrate.series import CountSeries, FloatArray


class ForwardFilter:
    """The periods of a series that follow a fit. A state passed to a method is advanced already."""

    def __init__(self, fit: DynamicFit, series: CountSeries) -> None:
        """Prepare the periods of `series`, which begins with the periods of `fit`."""
        self._fit = fit
        self._series = series
        self._start = fit.span.stop
        self._periods = build_periods(series, fit.screening, self._start, len(series))
        later = series[self._start :]
        self._offset = self._periods.offset + np.log(np.where(later.used, later.exposure, 1))
        self._extra_variance = self._periods.extra_variance
        if later.exposure_variance is not None:
            self._extra_variance = self._extra_variance + later.exposure_variance

    def get_periods(self, start: int, stop: int) -> Periods:
        """Describe the periods between two indices of the series."""
        return self._periods[start - self._start : stop - self._start]

    def project(self, state: State, index: int) -> tuple[NormalMixture, FloatArray]:
        """Return the log mean of a used period's count, and its noise variance at each point."""
        row = index - self._start
        noise_variance = state.dynamics.noise_variance + self._extra_variance[row]
        return state.project(self._periods.loading[row], self._offset[row]), noise_variance

    def predict(self, state: State, index: int) -> NegativeBinomialMixture:
        """Return the distribution of a used period's count."""
        log_mean, noise_variance = self.project(state, index)
        return log_mean.to_gamma_mixture(noise_variance, COMPONENT_COUNT).predict(1)

    def is_reverting(self, state: State, index: int) -> bool:
        """Return whether a count is nearer than its prediction to the rate with no fluctuation."""
        predicted = self.project(state, index)[0].mean
        long_run = predicted - state.mean[FLUCTUATION] @ state.weight
        observed = np.log(self._series.count[index] + JEFFREYS_SHAPE)
        return bool(abs(observed - long_run) < abs(predicted - long_run))

    def update(self, state: State, index: int) -> State:
        """Condition on a used period's count."""
        row = index - self._start
        loading = self._periods.loading[row]
        count = self._series.count[index]
        return state.update(count, loading, self._offset[row], self._extra_variance[row])

    def iterate_states(self, stop: int) -> Iterator[tuple[int, State, State]]:
        """Yield each index before `stop` with the previous period's state, and that state advanced.

        As in the fit, a lone outlier is ignored, but not a second one in a row.
        """
        state = self._fit.state
        was_ignored = False
        for index in range(self._start, stop):
            previous, state = state, state.advance()
            yield index, previous, state
            if not self._series.used[index]:
                continue
            log_mean, noise_variance = self.project(state, index)
            variance = log_mean.sd**2 + noise_variance @ state.weight
            score = compute_scores(self._series.count[index], np.exp(log_mean.mean), variance)
            was_ignored = not was_ignored and bool(compute_inlier_weight(score) < 1)
            if not was_ignored:
                state = self.update(state, index)
