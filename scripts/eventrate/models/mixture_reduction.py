"""Reduce the number of components in a Gamma mixture, by binning and moment matching."""

import numpy as np

from eventrate.series import FloatArray, IndexArray

# Guards against rounding error: a weight, or a relative mean, below this counts as zero.
EPSILON = 1e-12


def merge_gamma_components(
    shape: FloatArray,
    rate: FloatArray,
    weight: FloatArray,
    mixture_mean: FloatArray,
    sort_key: FloatArray,
    bin_count: int,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Replace each bin of components by one Gamma with the same weight, mean and variance.

    Args:
        shape: Shape of each component. All arrays of components have the same dimensions.
        rate: Rate of each component.
        weight: Probability of each component.
        mixture_mean: Mean of each mixture in the batch.
        sort_key: Components with adjacent keys share a bin.
        bin_count: Number of components in the result.

    Returns:
        The shape, rate and weight of each merged component.
    """
    order = np.argsort(sort_key, axis=-1)
    shape = np.take_along_axis(shape, order, axis=-1)
    rate = np.take_along_axis(rate, order, axis=-1)
    weight = np.take_along_axis(weight, order, axis=-1)

    batch_shape = shape.shape[:-1]
    batch_size = int(np.prod(batch_shape))
    batch_index = np.arange(batch_size).reshape(*batch_shape, 1)
    flat_bins = (_assign_bins(weight, bin_count) + bin_count * batch_index).ravel()

    def sum_by_bin(values: FloatArray) -> FloatArray:
        sums = np.bincount(flat_bins, values.ravel(), batch_size * bin_count)
        return sums.astype(float).reshape(*batch_shape, bin_count)

    # Moments are taken about the mixture's mean, to avoid cancellation.
    origin = mixture_mean[..., None]
    deviation = shape / rate - origin
    bin_weight = sum_by_bin(weight)
    is_occupied = bin_weight > EPSILON
    divisor = np.where(is_occupied, bin_weight, np.inf)
    first_moment = sum_by_bin(weight * deviation) / divisor
    second_moment = sum_by_bin(weight * (shape / rate**2 + deviation**2)) / divisor
    mean = np.maximum(origin + first_moment, origin * EPSILON)
    variance = second_moment - first_moment**2
    # An empty or degenerate bin becomes an exponential distribution, whose parameters are finite.
    variance = np.where(is_occupied & (variance > 0), variance, mean**2)
    return mean**2 / variance, mean / variance, bin_weight


def _assign_bins(weight: FloatArray, bin_count: int) -> IndexArray:
    """Bins are equal in arcsin(sqrt(cumulative weight)), which keeps resolution in the tails."""
    cumulative_midpoint = np.clip(np.cumsum(weight, axis=-1) - weight / 2, 0, 1 - EPSILON)
    edges = np.sin(np.arange(1, bin_count) / bin_count * np.pi / 2) ** 2
    return np.searchsorted(edges, cumulative_midpoint)
