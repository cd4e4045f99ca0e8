"""Gamma mixtures for rates, and the negative binomial mixtures that they predict for counts.

If rate ~ Gamma(a, b) and count | rate ~ Poisson(rate * exposure), then the count is negative
binomial with size a and mean a * exposure / b.

Mixture components lie along the last axis of each array, and their weights sum to one. Leading
axes index a batch of separate distributions, such as one for each period or group. An ordinary
Gamma is a mixture with one component.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.crps import compute_mean_absolute_difference
from eventrate.models.mixture_reduction import merge_gamma_components
from eventrate.models.quantile_search import find_count_quantile, find_rate_quantile
from eventrate.series import FloatArray

# Jeffreys' prior for a Poisson rate is the improper Gamma(1/2, 0).
JEFFREYS_SHAPE, _ = JEFFREYS_PRIOR
# At this size, the variance is within 1% of a Poisson's for every mean up to 1e12 (MAX_COUNT).
POISSON_LIMIT_SIZE = 1e14


def get_tail_probabilities(interval_probability: float) -> tuple[float, float]:
    """Return the cumulative probabilities at the two bounds of a central interval.

    Args:
        interval_probability: Probability inside the interval: 0.9 gives (0.05, 0.95).
    """
    return (1 - interval_probability) / 2, (1 + interval_probability) / 2


def compute_weighted_quantiles(
    values: FloatArray, weights: FloatArray, probabilities: ArrayLike
) -> FloatArray:
    """Return quantiles of a discrete distribution.

    Args:
        values: Its support, in any order.
        weights: Mass of each value, which need not be normalised.
        probabilities: Cumulative probability of each quantile.
    """
    order = np.argsort(values)
    cumulative_weights = np.cumsum(weights[order]) / weights.sum()
    indices = np.minimum(np.searchsorted(cumulative_weights, probabilities), len(values) - 1)
    return values[order][indices]


def compute_log_normaliser(shape: ArrayLike, rate: ArrayLike) -> FloatArray:
    """Return log(Gamma(shape) / rate^shape), the log integral of a Gamma kernel.

    Its change in a conjugate update is the log marginal likelihood, up to a term in the data alone.

    Args:
        shape: Shape parameter.
        rate: Rate parameter.
    """
    return special.gammaln(shape) - special.xlogy(shape, rate)


def _add_component_axis(values: ArrayLike) -> FloatArray:
    return np.asarray(values, dtype=float)[..., None]


class Distribution(ABC):
    """A univariate distribution, or a batch of them. docs/python.md names these methods."""

    @abstractmethod
    def quantile(self, p: float) -> FloatArray:
        """Return the smallest value whose cumulative probability is at least `p`."""

    def interval(self, level: float) -> tuple[FloatArray, FloatArray]:
        """Return the bounds of the central interval whose probability is `level`."""
        lower_probability, upper_probability = get_tail_probabilities(level)
        return self.quantile(lower_probability), self.quantile(upper_probability)


@dataclass(frozen=True)
class GammaMixture(Distribution):
    """The distribution of an event rate.

    Attributes:
        shape: Shape parameter of each component, in events.
        rate: Rate parameter (1 / scale) of each component, in units of exposure.
        weight: Probability of each component.
    """

    shape: FloatArray
    rate: FloatArray
    weight: FloatArray

    @classmethod
    def from_parameters(cls, shape: ArrayLike, rate: ArrayLike) -> GammaMixture:
        """Return the single-component Gamma(`shape`, `rate`). Arrays give a batch."""
        return cls(_add_component_axis(shape), _add_component_axis(rate), np.ones(1))

    def get_parameters(self) -> tuple[FloatArray, FloatArray]:
        """Return the shape and rate of a single-component Gamma: scalars, or arrays for a batch."""
        return self.shape.squeeze(-1)[()], self.rate.squeeze(-1)[()]

    def __getitem__(self, index: int | NDArray) -> GammaMixture:
        """Index the batch."""
        shape, rate, weight = np.broadcast_arrays(self.shape, self.rate, self.weight)
        return GammaMixture(shape[index], rate[index], weight[index])

    def predict(self, exposure: ArrayLike) -> NegativeBinomialMixture:
        """Return the predictive distribution of a count.

        Args:
            exposure: Exposure of the count. One draw of the rate applies to all of it.
        """
        component_mean = self.shape / self.rate * _add_component_axis(exposure)
        return NegativeBinomialMixture(self.shape, component_mean, self.weight)

    def merge_components(self, max_components: int, key: FloatArray | None = None) -> GammaMixture:
        """Return a smaller mixture with the same mean and variance.

        Args:
            max_components: Largest number of components in the result.
            key: Components with adjacent keys are merged. The default is their means.
        """
        if self.shape.shape[-1] <= max_components:
            return self
        shape, rate, weight = np.broadcast_arrays(self.shape, self.rate, self.weight)
        sort_key = shape / rate if key is None else key
        return GammaMixture(
            *merge_gamma_components(shape, rate, weight, self.mean, sort_key, max_components)
        )

    @property
    def mean(self) -> FloatArray:
        return np.sum(self.weight * self.shape / self.rate, axis=-1)

    @property
    def sd(self) -> FloatArray:
        """The standard deviation, by the law of total variance."""
        deviation = self.shape / self.rate - self.mean[..., None]
        second_moment = self.shape / self.rate**2 + deviation**2
        return np.sqrt(np.sum(self.weight * second_moment, axis=-1))

    def pdf(self, x: ArrayLike) -> FloatArray:
        """Return the density at the rate `x`."""
        scaled = self.rate * _add_component_axis(x)
        log_density = special.xlogy(self.shape - 1, scaled) - scaled - special.gammaln(self.shape)
        return np.sum(self.weight * self.rate * np.exp(log_density), axis=-1)

    def cdf(self, x: ArrayLike) -> FloatArray:
        """Return P(rate <= `x`)."""
        component_cdf = special.gammainc(self.shape, self.rate * _add_component_axis(x))
        return np.sum(self.weight * component_cdf, axis=-1)

    def quantile(self, p: float) -> FloatArray:
        """Return the rate whose cumulative probability is `p`."""
        mean = self.mean
        variance = self.sd**2
        # The quantile of the Gamma with the same two moments, which is exact for one component.
        moment_matched = special.gammaincinv(mean**2 / variance, p) * variance / mean
        if self.weight.shape[-1] == 1:
            return moment_matched
        return find_rate_quantile(self.cdf, self.pdf, p, mean, initial_value=moment_matched)


@dataclass(frozen=True)
class NegativeBinomialMixture(Distribution):
    """The distribution of a count.

    Attributes:
        size: Size parameter of each component, whose variance is mean + mean^2 / size.
        component_mean: Mean of each component.
        weight: Probability of each component.
    """

    size: FloatArray
    component_mean: FloatArray
    weight: FloatArray

    @classmethod
    def poisson(cls, mean: ArrayLike) -> NegativeBinomialMixture:
        """Return Poisson(`mean`), as the limit of a negative binomial."""
        return cls(np.full(1, POISSON_LIMIT_SIZE), _add_component_axis(mean), np.ones(1))

    @classmethod
    def concatenate(cls, batches: list[NegativeBinomialMixture]) -> NegativeBinomialMixture:
        """Join `batches`, which must have the same number of components, into one batch."""
        parameters = [batch._broadcast_parameters() for batch in batches]
        sizes, means, weights = zip(*parameters, strict=True)
        return cls(np.vstack(sizes), np.vstack(means), np.vstack(weights))

    def _broadcast_parameters(self) -> tuple[FloatArray, ...]:
        return np.broadcast_arrays(self.size, self.component_mean, self.weight)

    def __getitem__(self, index: int | slice | NDArray) -> NegativeBinomialMixture:
        """Index the batch."""
        size, component_mean, weight = self._broadcast_parameters()
        return NegativeBinomialMixture(size[index], component_mean[index], weight[index])

    @property
    def mean(self) -> FloatArray:
        return np.sum(self.weight * self.component_mean, axis=-1)

    @property
    def sd(self) -> FloatArray:
        """The standard deviation, by the law of total variance."""
        deviation = self.component_mean - self.mean[..., None]
        second_moment = self.component_mean + self.component_mean**2 / self.size + deviation**2
        return np.sqrt(np.sum(self.weight * second_moment, axis=-1))

    def component_log_pmf(self, count: ArrayLike) -> FloatArray:
        """Return the log probability of `count` under each component, without its weight."""
        k = _add_component_axis(count)
        odds = self.component_mean / self.size
        return (
            special.xlogy(k, odds)
            - (self.size + k) * np.log1p(odds)
            - special.betaln(self.size, k + 1)
            - np.log(self.size + k)
        )

    def pmf(self, count: ArrayLike) -> FloatArray:
        """Return P(X = `count`)."""
        component_pmf = np.exp(self.component_log_pmf(count))
        return np.sum(self.weight * component_pmf, axis=-1)

    def at_least(self, count: ArrayLike) -> FloatArray:
        """Return P(X >= `count`), from the regularised incomplete beta function."""
        k = _add_component_axis(count)
        event_probability = self.component_mean / (self.size + self.component_mean)
        upper_tail = special.betainc(np.maximum(k, 1), self.size, event_probability)
        return np.sum(self.weight * np.where(k > 0, upper_tail, 1.0), axis=-1)

    def cdf(self, count: ArrayLike) -> FloatArray:
        """Return P(X <= `count`)."""
        return 1 - self.at_least(np.asarray(count) + 1)

    def quantile(self, p: float) -> FloatArray:
        """Return the smallest count whose cumulative probability is at least `p`."""
        parameters = self._broadcast_parameters()
        *batch_shape, component_count = parameters[0].shape
        size, component_mean, weight = (array.reshape(-1, component_count) for array in parameters)

        def evaluate_cdf(rows: NDArray[np.intp], counts: FloatArray) -> FloatArray:
            selected = NegativeBinomialMixture(size[rows], component_mean[rows], weight[rows])
            return selected.cdf(counts)

        quantiles = find_count_quantile(evaluate_cdf, p, self.mean.ravel(), self.sd.ravel())
        return quantiles.reshape(batch_shape)

    def tail_probability(
        self, count: ArrayLike, side: Literal["both", "high", "low"] = "both"
    ) -> FloatArray:
        """Return the p-value of a count.

        Args:
            count: Observed count, which both tails include.
            side: Tail to test. "both" doubles the smaller one.
        """
        if side == "high":
            p_value = self.at_least(count)
        elif side == "low":
            p_value = self.cdf(count)
        else:
            p_value = 2 * np.minimum(self.at_least(count), self.cdf(count))
        return np.clip(p_value, 0, 1)

    def compute_mid_p_value(
        self, count: ArrayLike, side: Literal["both", "high", "low"] = "both"
    ) -> FloatArray:
        """Return `tail_probability`, with half of the probability of `count` in each tail.

        For small counts, a test on it has an error rate near the nominal one, and not far below.
        """
        tail_count = 2 if side == "both" else 1
        upper = self.at_least(count) - self.pmf(count) / 2
        tails = {"high": upper, "low": 1 - upper, "both": np.minimum(upper, 1 - upper)}
        return np.clip(tail_count * tails[side], 0, 1)

    def crps(self, count: ArrayLike) -> FloatArray:
        """Return the continuous ranked probability score of the observed `count`, y.

        CRPS = E|X - y| - E|X - X'| / 2 (Gneiting and Raftery, 2007). Neither term sums over the
        support, so the cost does not depend on the scale of the counts.
        """
        observed = np.asarray(count, dtype=float)
        # k * pmf(k) is the mean times the pmf at k - 1 of a negative binomial of size + 1,
        # so `size_biased.at_least(y)` is the partial expectation E[X; X > y].
        size_biased = NegativeBinomialMixture(
            self.size + 1,
            self.component_mean * (1 + 1 / self.size),
            self.weight * self.component_mean,
        )
        absolute_error = (
            2 * size_biased.at_least(observed)
            - self.mean
            + observed * (1 - 2 * self.at_least(observed + 1))
        )
        absolute_difference = compute_mean_absolute_difference(
            self.size, self.component_mean, self.weight, self.sd
        )
        return np.maximum(absolute_error - absolute_difference / 2, 0)
