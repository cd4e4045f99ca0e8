"""The term E|X - X'| of the continuous ranked probability score, for negative binomial mixtures."""

from functools import cache

import numpy as np

from eventrate.series import FloatArray

# Order of the Gauss-Legendre rule.
QUADRATURE_NODE_COUNT = 48
# Nodes are evaluated in chunks of about this many values, so that the arrays fit in the CPU cache.
MAX_CHUNK_VALUES = 30_000
# For t below this many reciprocal standard deviations, the integrand is taken as its limit at 0.
QUADRATURE_START = 0.003


@cache
def _get_quadrature_rule() -> tuple[FloatArray, FloatArray]:
    return np.polynomial.legendre.leggauss(QUADRATURE_NODE_COUNT)


def compute_mean_absolute_difference(
    size: FloatArray, component_mean: FloatArray, weight: FloatArray, sd: FloatArray
) -> FloatArray:
    """Return E|X - X'| for two independent draws from a negative binomial mixture.

    For an integer variable with characteristic function phi, this is the integral over (0, pi) of
    (1 - |phi(t)|^2) / (pi * (1 - cos t)). It is evaluated by quadrature in log t.

    Args:
        size: Size parameter of each component.
        component_mean: Mean of each component.
        weight: Probability of each component.
        sd: Standard deviation of each mixture in the batch.
    """
    nodes, node_weights = _get_quadrature_rule()
    odds = component_mean / size
    min_t = QUADRATURE_START / np.maximum(sd, 1)
    half_log_range = np.log(np.pi / min_t) / 2
    integral = 2 * sd**2 * min_t  # over (0, min_t), where the integrand tends to 2 * variance
    chunk_size = max(MAX_CHUNK_VALUES // odds.size, 1)
    batch_axes = tuple(range(1, sd.ndim + 1))
    for start in range(0, QUADRATURE_NODE_COUNT, chunk_size):
        chunk = slice(start, start + chunk_size)
        node = np.expand_dims(nodes[chunk], batch_axes)
        node_weight = np.expand_dims(node_weights[chunk], batch_axes)
        t = min_t * np.exp(half_log_range * (node + 1))
        versine = 2 * np.sin(t / 2) ** 2  # 1 - cos t, without cancellation
        # Each component has phi(t) = (1 + odds * (1 - exp(it)))^-size, here in polar form.
        scaled_versine = odds * versine[..., None]
        scaled_sine = odds * np.sin(t)[..., None]
        modulus = weight * np.exp(-size / 2 * np.log1p(2 * scaled_versine * (1 + odds)))
        argument = size * np.arctan(scaled_sine / (1 + scaled_versine))
        real_part = np.sum(modulus * np.cos(argument), axis=-1)
        imaginary_part = np.sum(modulus * np.sin(argument), axis=-1)
        squared_modulus = real_part**2 + imaginary_part**2
        terms = node_weight * half_log_range * t * (1 - squared_modulus) / versine
        integral = integral + np.sum(terms, axis=0)
    return integral / np.pi
