"""The posterior of one period's state, from which later periods are predicted.

The state is (slope, level, fluctuation, previous fluctuation, regression coefficients).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture
from eventrate.models.dynamic.design import build_design
from eventrate.models.dynamic.dynamics import DYNAMIC_COUNT, PREVIOUS_FLUCTUATION, SIGNAL, Dynamics
from eventrate.models.dynamic.likelihood import (
    compute_derivatives,
    compute_log_likelihood,
    compute_skewness_shift,
)
from eventrate.models.dynamic.normal_mixture import NormalMixture, truncate_log_values
from eventrate.models.dynamic.screening import Screening
from eventrate.series import CountSeries, FloatArray

COMPONENT_COUNT = 32
PATH_COUNT = 4000
PATH_SEED = 0  # the paths are a fixed integration rule
UPDATE_ITERATIONS = 3
MAX_UPDATE_STEP = 2.0
RELATIVE_JITTER = 1e-7  # keeps a covariance positive definite despite rounding


@dataclass(frozen=True)
class Periods:
    """What the model knows of consecutive periods, apart from their counts."""

    loading: FloatArray  # a row for each period, which maps the state to its log rate
    offset: FloatArray  # any recurring effect
    extra_variance: FloatArray

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, index: slice) -> Periods:
        return Periods(self.loading[index], self.offset[index], self.extra_variance[index])


def build_periods(series: CountSeries, screening: Screening, start: int, stop: int) -> Periods:
    """Describe the periods from index `start` up to `stop`, which may lie beyond `series`."""
    edges = series.get_edges(start, stop)
    design = build_design(series.calendar, edges)
    dynamic = np.zeros((stop - start, DYNAMIC_COUNT))
    dynamic[:, SIGNAL] = 1
    offset, variance = design.replace_holiday_effects(screening.get_effects(edges))
    return Periods(np.hstack([dynamic, design.matrix]), offset, variance)


@dataclass(frozen=True)
class State:
    """A normal distribution for each point of the hyperparameters, which are on the last axis."""

    dynamics: Dynamics
    mean: FloatArray
    covariance: FloatArray
    log_weight: FloatArray  # not normalised

    @cached_property
    def weight(self) -> FloatArray:
        weight = np.exp(self.log_weight - self.log_weight.max())
        return weight / weight.sum()

    def advance(self) -> State:
        """Return the state of the next period, before its count is known."""
        mean = self.mean.copy()
        covariance = self.covariance.copy()
        for values in (mean, covariance, covariance.swapaxes(0, 1)):
            self.dynamics.advance(values)
        np.einsum("iip->ip", covariance)[:PREVIOUS_FLUCTUATION] += self.dynamics.innovation_variance
        return State(self.dynamics, mean, covariance, self.log_weight)

    def _multiply_covariance(self, loading: FloatArray) -> FloatArray:
        return (loading @ self.covariance.reshape(len(loading), -1)).reshape(self.mean.shape)

    def project(self, loading: FloatArray, offset: float) -> NormalMixture:
        """Return the distribution of `loading` @ state + `offset`."""
        variance = loading @ self._multiply_covariance(loading)
        return NormalMixture(loading @ self.mean + offset, variance, self.weight)

    def update(
        self, count: float, loading: FloatArray, offset: float, extra_variance: float
    ) -> State:
        """Condition on this period's count, by the same corrected Laplace step as the fit.

        Args:
            count: The count.
            loading: The period's row of `Periods.loading`.
            offset: Its log exposure plus any recurring effect.
            extra_variance: Added to the noise variance.
        """
        covariance = self._multiply_covariance(loading)
        prior_precision = 1 / (loading @ covariance)
        prior_mean = loading @ self.mean + offset
        size = 1 / (self.dynamics.noise_variance + extra_variance)
        count_precision = 1 / (1 / (count + JEFFREYS_SHAPE) + 1 / size)
        gain = count_precision / (count_precision + prior_precision)
        deviation = gain * (np.log(count + JEFFREYS_SHAPE) - prior_mean)
        for _ in range(UPDATE_ITERATIONS):
            gradient, curvature = compute_derivatives(count, np.exp(prior_mean + deviation), size)
            variance = 1 / (curvature + prior_precision)
            step = (gradient - prior_precision * deviation) * variance
            deviation += np.minimum(np.maximum(step, -MAX_UPDATE_STEP), MAX_UPDATE_STEP)
        mean = np.exp(prior_mean + deviation)
        variance_ratio = variance * prior_precision
        log_evidence = compute_log_likelihood(count, mean, size)
        log_evidence += (np.log(variance_ratio) - prior_precision * deviation**2) / 2
        deviation += variance * curvature * compute_skewness_shift(mean, size, variance)
        scaled = covariance * (curvature * variance_ratio)
        return replace(
            self,
            mean=self.mean + covariance * (deviation * prior_precision),
            covariance=self.covariance - scaled[:, None] * covariance,
            log_weight=self.log_weight + log_evidence,
        )

    def predict_periods(
        self, periods: Periods, exposure: FloatArray, component_count: int = COMPONENT_COUNT
    ) -> GammaMixture:
        """Return the Poisson mean of each following period whose exposure is positive.

        The noise is included, so that `predict(1)` gives the distribution of the count.
        """
        moments = []
        state = self
        for loading, offset, period_exposure in zip(
            periods.loading, periods.offset, exposure, strict=True
        ):
            state = state.advance()
            if period_exposure > 0:
                log_mean = state.project(loading, offset + np.log(period_exposure))
                moments.append((log_mean.component_mean, log_mean.variance))
        mean, variance = np.swapaxes(moments, 0, 1)
        noise_variance = self.dynamics.noise_variance + periods.extra_variance[exposure > 0, None]
        log_means = NormalMixture(mean, variance, self.weight)
        return log_means.to_gamma_mixture(noise_variance, component_count)

    def simulate_paths(
        self, periods: Periods, exposure: FloatArray, path_count: int = PATH_COUNT
    ) -> tuple[FloatArray, FloatArray]:
        """Return joint draws of the following periods' means, and of their noise variances.

        Each is indexed by [period, path]. The paths are antithetic pairs.
        """
        rng = np.random.default_rng(PATH_SEED)
        pair_count = path_count // 2
        point = np.cumsum(self.weight).searchsorted((np.arange(pair_count) + 0.5) / pair_count)
        dynamics = self.dynamics[point]
        jitter = 1 + RELATIVE_JITTER * np.eye(len(self.mean))
        scale = np.linalg.cholesky(self.covariance.T * jitter)[point]
        scores = rng.standard_normal(scale.shape[:2])
        # Indexed by [element, the pair's mean or its deviation, pair].
        draws = np.stack([self.mean[:, point], np.matvec(scale, scores).T], axis=1)
        log_rate = np.tensordot(periods.loading[:, DYNAMIC_COUNT:], draws[DYNAMIC_COUNT:], 1)
        innovation_sd = np.sqrt(dynamics.innovation_variance)
        for period_log_rate in log_rate:
            dynamics.advance(draws)
            innovation = innovation_sd * rng.standard_normal(innovation_sd.shape)
            draws[:PREVIOUS_FLUCTUATION, 1] += innovation
            period_log_rate += draws[SIGNAL].sum(axis=0)
        centre, deviation = log_rate.swapaxes(0, 1)
        paths = np.hstack([centre + deviation, centre - deviation])
        paths = truncate_log_values(paths, centre.mean(axis=1, keepdims=True))
        mean = exposure[:, None] * np.exp(paths + periods.offset[:, None])
        noise_variance = np.tile(dynamics.noise_variance, 2) + periods.extra_variance[:, None]
        return mean, noise_variance * mean**2

    def predict_total(
        self,
        periods: Periods,
        exposure: FloatArray,
        path_count: int = PATH_COUNT,
        component_count: int = COMPONENT_COUNT,
    ) -> GammaMixture:
        """Return the Poisson mean of the following periods' total, as `predict_periods` does."""
        if np.count_nonzero(exposure) == 1:
            return self.predict_periods(periods, exposure, component_count)[0]
        mean, variance = self.simulate_paths(periods, exposure, path_count)
        return summarise_paths(mean.sum(axis=0), variance.sum(axis=0), component_count)


def summarise_paths(
    mean: FloatArray, variance: FloatArray, component_count: int = COMPONENT_COUNT
) -> GammaMixture:
    """Return the mixture over the paths, which lie along the last axis, of a Gamma for each."""
    weight = special.softmax(np.zeros(mean.shape[-1]))
    return GammaMixture(mean**2 / variance, mean / variance, weight).merge_components(
        component_count
    )
