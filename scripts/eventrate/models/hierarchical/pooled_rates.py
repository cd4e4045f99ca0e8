"""The posterior of the group rates in the model of pooling.py.

Given the hyperparameters, each group's posterior is a conjugate update of each prior component:

    rate[g] | component k ~ Gamma(shape[k] + count[g], rate[k] + exposure[g])
    P(component k)        ∝ weight[k] * NegativeBinomial(count[g] | shape[k], rate[k], exposure[g])
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from eventrate.models.distributions import GammaMixture
from eventrate.series import FloatArray

BATCH_SIZE = 1_000  # bounds the memory of an array of groups by grid points
# The grid is merged to this many components per group, which bounds the cost of quantiles.
MAX_COMPONENTS_IN_ONE_BATCH = 48
MAX_COMPONENTS_IN_MANY_BATCHES = 8
MIN_WEIGHT = 1e-300  # keeps a certain outlier's main components normalisable


def compute_negative_binomial_log_pmf(
    shape: FloatArray, mean: FloatArray, count: FloatArray, exposure: FloatArray
) -> FloatArray:
    """Return the log probability of a Poisson count whose rate is Gamma distributed.

    Args:
        shape: The Gamma's shape.
        mean: The Gamma's mean, per unit of exposure.
        count: The count, which need not be an integer.
        exposure: The count's exposure.
    """
    odds = mean * (exposure / shape)
    log_coefficient = -special.betaln(shape, count + 1) - np.log(shape + count)
    return log_coefficient + special.xlogy(count, odds) - (shape + count) * np.log1p(odds)


def compute_component_log_joint(
    prior: GammaMixture, count: FloatArray, exposure: FloatArray
) -> FloatArray:
    """Return log P(component, count), groups by components of `prior`."""
    log_likelihood = compute_negative_binomial_log_pmf(
        prior.shape, prior.shape / prior.rate, count[:, None], exposure[:, None]
    )
    return np.log(prior.weight) + log_likelihood


def _concatenate_components(main: GammaMixture, outlier: GammaMixture) -> GammaMixture:
    """Join two mixtures, scaling the weights of `outlier` so that all sum to 1."""
    outlier_weight = np.maximum(1 - main.weight.sum(axis=-1, keepdims=True), 0)
    return GammaMixture(
        np.concatenate([main.shape, outlier.shape], axis=-1),
        np.concatenate([main.rate, outlier.rate], axis=-1),
        np.concatenate([main.weight, outlier.weight * outlier_weight], axis=-1),
    )


@dataclass(frozen=True)
class PooledRates:
    """The joint posterior of the hyperparameters and the group rates.

    Attributes:
        count: Each group's count.
        exposure: Each group's exposure.
        main_component: The distribution of inliers' rates. It has a Gamma for each point of the
            hyperparameter grid, weighted by the point's posterior probability.
        outlier_fraction: The prior probability of an outlier, at each grid point.
        outlier_prior: The distribution of outliers' rates.
    """

    count: FloatArray
    exposure: FloatArray
    main_component: GammaMixture
    outlier_fraction: FloatArray
    outlier_prior: GammaMixture

    @property
    def new_group_rate(self) -> GammaMixture:
        """The posterior predictive distribution of the rate in a new group."""
        main = self.main_component
        weight = main.weight * (1 - self.outlier_fraction)
        return _concatenate_components(
            GammaMixture(main.shape, main.rate, weight), self.outlier_prior
        )

    def get_conditional_posterior(self, grid_index: int) -> GammaMixture:
        """Return each group's posterior at one grid point, as an inlier and an outlier Gamma."""
        main = self.main_component
        inlier_probability = self._inlier_probabilities[grid_index]
        mean, variance = self._outlier_moments
        return GammaMixture(
            np.column_stack([main.shape[grid_index] + self.count, mean**2 / variance]),
            np.column_stack([main.rate[grid_index] + self.exposure, mean / variance]),
            np.column_stack([inlier_probability, 1 - inlier_probability]),
        )

    def iterate_posteriors(self) -> Iterator[GammaMixture]:
        """Yield the groups' marginal posteriors, in batches of BATCH_SIZE."""
        main = self.main_component
        outlier = self._outlier_posterior
        grid_order = np.arange(len(main.weight))  # by shape, and then by mean
        component_count = MAX_COMPONENTS_IN_MANY_BATCHES
        if len(self.count) <= BATCH_SIZE:
            component_count = MAX_COMPONENTS_IN_ONE_BATCH
        for start in range(0, len(self.count), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            # The grid's weights are already conditional on every group's count.
            weight = main.weight * self._compute_inlier_probability(rows) + MIN_WEIGHT
            inlier_probability = weight.sum(axis=1, keepdims=True)
            inlier = GammaMixture(
                main.shape + self.count[rows, None],
                main.rate + self.exposure[rows, None],
                weight / inlier_probability,
            ).merge_components(component_count, np.broadcast_to(grid_order, weight.shape))
            yield _concatenate_components(
                GammaMixture(inlier.shape, inlier.rate, inlier.weight * inlier_probability),
                GammaMixture(outlier.shape[rows], outlier.rate[rows], outlier.weight[rows]),
            )

    def summarise_posteriors(self, interval_probability: float) -> FloatArray:
        """Return rows of the groups' posterior means, lower bounds and upper bounds.

        Args:
            interval_probability: The probability in each central interval.
        """
        batches = self.iterate_posteriors()
        return np.hstack([[batch.mean, *batch.interval(interval_probability)] for batch in batches])

    def draw_rates(self, draw_count: int, rng: np.random.Generator) -> FloatArray:
        """Return joint posterior draws, draws by groups."""
        main = self.main_component
        outlier = self._outlier_posterior
        grid_index = rng.choice(len(main.weight), draw_count, p=main.weight)
        shape = main.shape[grid_index, None] + self.count
        rate = main.rate[grid_index, None] + self.exposure
        is_outlier = rng.random(shape.shape) >= self._inlier_probabilities[grid_index]
        draw, group = np.nonzero(is_outlier)
        cumulative_weight = np.cumsum(outlier.weight[group, :-1], axis=1)
        component = np.sum(cumulative_weight < rng.random((len(group), 1)), axis=1)
        shape[draw, group] = outlier.shape[group, component]
        rate[draw, group] = outlier.rate[group, component]
        return rng.standard_gamma(shape) / rate

    @cached_property
    def _outlier_log_joint(self) -> FloatArray:
        return compute_component_log_joint(self.outlier_prior, self.count, self.exposure)

    @cached_property
    def _outlier_log_likelihood(self) -> FloatArray:
        return special.logsumexp(self._outlier_log_joint, axis=1)

    @cached_property
    def _outlier_posterior(self) -> GammaMixture:
        """Each group's posterior, given that it is an outlier."""
        return GammaMixture(
            self.outlier_prior.shape + self.count[:, None],
            self.outlier_prior.rate + self.exposure[:, None],
            special.softmax(self._outlier_log_joint, axis=1),
        )

    @cached_property
    def _outlier_moments(self) -> tuple[FloatArray, FloatArray]:
        return self._outlier_posterior.mean, self._outlier_posterior.sd**2

    @cached_property
    def _inlier_probabilities(self) -> FloatArray:
        """Grid points by groups."""
        return np.ascontiguousarray(self._compute_inlier_probability(slice(None)).T)

    def _compute_inlier_probability(self, rows: slice) -> FloatArray:
        """Return an array of the groups in `rows` by grid points."""
        main = self.main_component
        log_likelihood = compute_negative_binomial_log_pmf(
            main.shape, main.shape / main.rate, self.count[rows, None], self.exposure[rows, None]
        )
        log_bayes_factor = log_likelihood - self._outlier_log_likelihood[rows, None]
        return special.expit(log_bayes_factor - special.logit(self.outlier_fraction))
