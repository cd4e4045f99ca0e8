"""The negative binomial log likelihood, and its derivatives in the log of the mean."""

import numpy as np
from scipy import special

from eventrate.series import FloatArray


def compute_log_likelihood(
    count: FloatArray | float, mean: FloatArray, size: FloatArray
) -> FloatArray:
    """Return the log probability of each count, up to a term in `count` alone."""
    return (
        special.gammaln(count + size)
        - special.gammaln(size)
        - count * np.log1p(size / mean)
        - size * np.log1p(mean / size)
    )


def compute_derivatives(
    count: FloatArray | float, mean: FloatArray, size: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the first derivative, and minus the second, which is always positive."""
    shrinkage = size / (size + mean)
    return (count - mean) * shrinkage, (count + size) / size * mean * shrinkage**2


def compute_skewness_shift(mean: FloatArray, size: FloatArray, variance: FloatArray) -> FloatArray:
    """Return the change in a pseudo-observation that moves the posterior from its mode to its mean.

    It is of first order in the third derivative. Without it, the Laplace approximation
    overestimates the rate of sparse counts.

    Args:
        mean: Mean of each count at the mode.
        size: Its size parameter.
        variance: Posterior variance of each log mean.
    """
    return (mean - size) / (size + mean) * variance / 2
