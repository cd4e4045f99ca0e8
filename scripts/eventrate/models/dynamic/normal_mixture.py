"""The posterior of a log rate or a log ratio: a normal for each point of the hyperparameters."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from eventrate.models.distributions import Distribution, GammaMixture
from eventrate.series import FloatArray, IndexArray

MAX_QUANTILE_ITERATIONS = 60
QUANTILE_TOLERANCE = 1e-7  # in probability
# A lognormal is split into Gammas at Gauss-Hermite nodes, which carry this share of its variance.
NODE_VARIANCE_SHARE = 0.88
NODES, NODE_WEIGHTS = hermegauss(11)
# The mean of a lognormal mixture is set by its remotest tail, so components are truncated here.
MAX_LOG_DEVIATION = 12.0


@dataclass(frozen=True)
class NormalMixture(Distribution):
    """Components lie along the last axis, and leading axes index a batch."""

    component_mean: FloatArray
    variance: FloatArray
    weight: FloatArray

    def __getitem__(self, index: int | slice | IndexArray) -> NormalMixture:
        """Index the batch."""
        weight = self.weight if self.weight.ndim == 1 else self.weight[index]
        return NormalMixture(self.component_mean[index], self.variance[index], weight)

    @property
    def mean(self) -> FloatArray:
        return np.vecdot(self.component_mean, self.weight)

    @property
    def sd(self) -> FloatArray:
        """The standard deviation, by the law of total variance."""
        deviation = self.component_mean - self.mean[..., None]
        return np.sqrt(np.vecdot(self.variance + deviation**2, self.weight))

    @property
    def probability_positive(self) -> FloatArray:
        return np.vecdot(special.ndtr(self.component_mean / np.sqrt(self.variance)), self.weight)

    def quantile(self, p: float) -> FloatArray:
        """Return a quantile, by Newton's method within the range of the components' quantiles."""
        sd = np.sqrt(self.variance)
        component_quantiles = self.component_mean + sd * special.ndtri(p)
        lower = component_quantiles.min(axis=-1)
        upper = component_quantiles.max(axis=-1)
        x = np.vecdot(component_quantiles, self.weight)
        for _ in range(MAX_QUANTILE_ITERATIONS):
            scores = (x[..., None] - self.component_mean) / sd
            residual = np.vecdot(special.ndtr(scores), self.weight) - p
            has_converged = np.abs(residual) < QUANTILE_TOLERANCE
            if has_converged.all():
                break
            lower = np.where(residual < 0, x, lower)
            upper = np.where(residual < 0, upper, x)
            density = np.vecdot(np.exp(-(scores**2) / 2) / sd, self.weight) / np.sqrt(2 * np.pi)
            proposal = x - residual / np.maximum(density, QUANTILE_TOLERANCE)
            proposal = np.where(
                (lower < proposal) & (proposal < upper), proposal, (lower + upper) / 2
            )
            x = np.where(has_converged, x, proposal)
        return x

    def to_gamma_mixture(self, noise_variance: FloatArray, component_count: int) -> GammaMixture:
        """Approximate the exponential of this variable, times Gamma noise whose mean is 1.

        Args:
            noise_variance: Variance of the noise in each component.
            component_count: Number of components in the result.
        """
        variance = self.variance[..., None]
        node_sd = np.sqrt(NODE_VARIANCE_SHARE * variance)
        residual_variance = (1 - NODE_VARIANCE_SHARE) * variance
        # This Gamma has the mean and, closely, the variance of the residual on the log scale.
        shape = 1 / residual_variance + 1 / 2
        log_mean = self.component_mean[..., None] + np.log(shape) - special.digamma(shape)
        mean = np.exp(truncate_log_values(log_mean + node_sd * NODES, self.mean[..., None, None]))
        squared_cv = 1 / shape + noise_variance[..., None] * (1 + 1 / shape)
        weight = self.weight[..., None] * NODE_WEIGHTS / NODE_WEIGHTS.sum()
        parameters = np.broadcast_arrays(1 / squared_cv, 1 / (squared_cv * mean), weight)
        flattened = (values.reshape(*mean.shape[:-2], -1) for values in parameters)
        return GammaMixture(*flattened).merge_components(component_count)


def truncate_log_values(values: FloatArray, centre: FloatArray) -> FloatArray:
    """Limit `values` to within MAX_LOG_DEVIATION of `centre`."""
    return np.clip(values, centre - MAX_LOG_DEVIATION, centre + MAX_LOG_DEVIATION)
