"""Predictive distributions of the groups' counts in one period.

    count[g]           ~ NegativeBinomial, with mean m = mean[g] * period_effect
    Var[count[g]]      = dispersion[g] * m + squared_cv[g] * m**2
    log(dispersion[g]) ~ Normal, integrated by Gauss-Hermite quadrature
    log(period_effect) ~ StudentT(4, 0, sqrt(common_variance)), or with probability 0.01 of scale 1

To test a group, the period effect is estimated from the other groups. Each of them is an outlier
with prior probability 0.01, so that a surge in one does not make the others appear low. The period
is an outlier with the same probability, so that a surge in all groups is one event, and not many.
"""

import numpy as np
from scipy import special

from eventrate.models.distributions import JEFFREYS_SHAPE, NegativeBinomialMixture
from eventrate.models.hierarchical.levels import OUTLIER_PROBABILITY
from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.models.hierarchical.pooled_rates import compute_negative_binomial_log_pmf
from eventrate.series import FloatArray

QUADRATURE_NODES = 5
EPSILON = 1e-12  # keeps the negative binomial's mean positive and its size finite
PERIOD_EFFECT_DF = 4  # heavy tails, so that a large shock to all groups is absorbed
OUTLIER_PERIOD_VARIANCE = 1.0  # of log(period_effect)
POISSON_SHAPE = 1e9  # a negative binomial with this shape is a Poisson

# The posterior of the period effect can be multimodal, so EM runs from several starting values:
# a grid from 1 to the overall ratio of observed to expected, and the largest groups' ratios.
GRID_STARTS = 10
GROUP_STARTS = 20
EM_ITERATIONS = 8


def predict_counts(
    mean: FloatArray, squared_cv: FloatArray, dispersion: Dispersion
) -> NegativeBinomialMixture:
    """Return the predictive distribution of each group's count.

    Args:
        mean: Each group's expected count.
        squared_cv: The squared coefficient of variation of each `mean`.
        dispersion: Each group's dispersion.
    """
    nodes, weight = np.polynomial.hermite_e.hermegauss(QUADRATURE_NODES)
    log_sd = np.sqrt(dispersion.log_variance)
    factor = dispersion.factor[:, None] * np.exp(log_sd[:, None] * nodes)
    component_mean = np.maximum(mean, EPSILON)[:, None]
    size = 1 / (squared_cv[:, None] + np.maximum(factor - 1, 0) / component_mean + EPSILON)
    return NegativeBinomialMixture(
        size, component_mean * np.ones(len(nodes)), weight / weight.sum()
    )


def _list_starting_effects(count: FloatArray, expected: FloatArray) -> FloatArray:
    overall = np.log((count.sum() + JEFFREYS_SHAPE) / (expected.sum() + JEFFREYS_SHAPE))
    by_group = np.log((count + JEFFREYS_SHAPE) / (expected + JEFFREYS_SHAPE))
    largest_groups = np.argsort(-expected, kind="stable")[:GROUP_STARTS]
    grid = np.linspace(0, overall, GRID_STARTS)
    return np.exp(np.concatenate([grid, by_group[largest_groups]]))


def _estimate_leave_one_out_effect(
    count: FloatArray, expected: FloatArray, common_variance: float
) -> tuple[FloatArray, FloatArray]:
    """Return the shape and rate of the period effect's Gamma posterior, without each group."""
    starts = _list_starting_effects(count, expected)
    # Each start is run under both components of the prior.
    effect = np.tile(starts, 2)[:, None]
    is_outlier_period = np.repeat([False, True], len(starts))
    variance = np.where(is_outlier_period, OUTLIER_PERIOD_VARIANCE, common_variance)[:, None]
    log_outlier = compute_negative_binomial_log_pmf(np.ones(1), 1 + 1 / expected, count, expected)
    log_outlier += np.log(OUTLIER_PROBABILITY)
    poisson_shape = np.full(1, POISSON_SHAPE)
    for _ in range(EM_ITERATIONS):
        # Student's t is a scale mixture: this is its expected precision, used as a Gamma prior.
        squared_z = np.log(effect) ** 2 / variance
        prior_precision = (PERIOD_EFFECT_DF + 1) / (PERIOD_EFFECT_DF + squared_z) / variance
        log_inlier = compute_negative_binomial_log_pmf(poisson_shape, effect, count, expected)
        log_inlier += np.log1p(-OUTLIER_PROBABILITY)
        inlier_probability = special.expit(log_inlier - log_outlier)
        shape = prior_precision + np.sum(inlier_probability * count, axis=1, keepdims=True)
        rate = prior_precision + np.sum(inlier_probability * expected, axis=1, keepdims=True)
        effect = shape / rate
    log_likelihood = np.logaddexp(log_inlier, log_outlier).sum(axis=1)
    penalty = (PERIOD_EFFECT_DF + 1) / 2 * np.log1p(squared_z[:, 0] / PERIOD_EFFECT_DF)
    # Laplace's approximation charges the wide prior for its width, relative to the posterior's.
    log_width_ratio = np.log(shape[:, 0] * OUTLIER_PERIOD_VARIANCE) / 2
    penalty += np.where(is_outlier_period, log_width_ratio - np.log(OUTLIER_PROBABILITY), 0)
    best = np.argmax(log_likelihood - penalty)
    return (
        shape[best] - inlier_probability[best] * count,
        rate[best] - inlier_probability[best] * expected,
    )


def predict_leave_one_out(
    count: FloatArray,
    mean: FloatArray,
    squared_cv: FloatArray,
    common_variance: float,
    dispersion: Dispersion,
) -> NegativeBinomialMixture:
    """Return the distribution of each group's count, given the other groups' counts.

    Args:
        count: Each group's observed count in the period.
        mean: Each group's expected count at a period effect of 1.
        squared_cv: The squared coefficient of variation of each `mean`.
        common_variance: The squared scale of the prior on log(period_effect).
        dispersion: Each group's dispersion.
    """
    variance_ratio = dispersion.factor + mean * squared_cv
    shape, rate = _estimate_leave_one_out_effect(
        count / variance_ratio, mean / variance_ratio, common_variance
    )
    return predict_counts(mean * shape / rate, squared_cv + 1 / shape, dispersion)
