"""Partial pooling of group rates: a Gamma-Poisson hierarchy with an outlier component.

    count[g] ~ Poisson(rate[g] * exposure[g])
    rate[g]  ~ (1 - outlier_fraction) * Gamma(shape, shape / mean)
               + outlier_fraction * outlier_prior

The default priors are scaled by median_rate, the median of the groups' smoothed rates:

    shape**-0.5      ~ Gamma(2, 2), which is the coefficient of variation
    p(log mean)      ∝ m**0.5 * (1 + m / 20)**-1.5, where m = mean / median_rate
    outlier_fraction ∈ {0.03, 0.1, 0.3}, with weight 1 / (1 + (outlier_fraction / 0.03)**2)
    outlier_prior    = a mixture of Gammas with shape 2 and means median_rate * 3**k

The outlier prior has power-law tails, so a well-measured outlier is hardly shrunk. The
hyperparameters are integrated by quadrature on an adaptive grid.

With a `hyperprior` there are no outliers, which gives the textbook model (George, Makov and Smith
1993). If groups without events are absent from the data, the likelihood is zero-truncated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture
from eventrate.models.hierarchical.pooled_rates import (
    PooledRates,
    compute_component_log_joint,
    compute_negative_binomial_log_pmf,
)
from eventrate.series import FloatArray, IndexArray

# The log density of (log shape, log mean).
type Hyperprior = Callable[[FloatArray, FloatArray], FloatArray]

VARIATION_PRIOR_SHAPE = 2  # the Gamma prior on the coefficient of variation, whose mean is 1
VARIATION_PRIOR_RATE = 2
MEAN_PRIOR_SCALE = 20  # the multiple of median_rate above which the mean's Jeffreys prior tapers
MEAN_PRIOR_TAPER = 1.5  # the exponent of that taper, which makes the prior proper
# No fraction is 0, so that a single outlier is plausible.
OUTLIER_FRACTIONS = (0.03, 0.1, 0.3)
OUTLIER_FRACTION_SCALE = 0.03  # the fraction at which the prior weight halves
OUTLIER_SHAPE = 2.0  # wide enough for adjacent components to overlap
OUTLIER_SPACING = 3.0  # the ratio of adjacent components' means
OUTLIER_EXPONENT_RANGE = (-4, 3)  # of k; the upper end is extended to cover the highest rate
OUTLIER_LOWER_TAIL = 0.5  # the exponents of the weights' power laws
OUTLIER_UPPER_TAIL = -2

# The search for the range of log(shape) that holds the posterior mass.
LOG_SHAPE_RANGE = (-8.0, 30.0)
SEARCH_POINTS = 20
MAX_SEARCH_ITERATIONS = 8
MIN_SEARCH_STEPS = 8  # the search ends once the mass spans more grid steps than this
MAX_LOG_MASS_DEFICIT = 12  # shapes this far below the modal log mass are dropped

# The search for the conditional mode of log(mean). Curvature is measured over one sd.
MAX_MODE_ITERATIONS = 30
MAX_MODE_STEP = 0.7
MAX_LOG_MEAN_SD = 2
CURVATURE_RANGE = (0.25, 9)  # an iteration at most doubles the sd, or divides it by 3
MODE_TOLERANCE = 0.1  # in sds
CURVATURE_TOLERANCE = 0.3

# The quadrature grid. A nearly normal posterior, from many groups, needs fewer points.
MAX_GROUPS_FOR_FINE_GRID = 100
NARROW_LOG_SHAPE_WIDTH = 3
NARROW_SHAPE_POINTS = 12
NODE_SCALE = 3  # the nodes of log(mean) are mode + NODE_SCALE * sd * sinh(u)
MIN_GRID_WEIGHT = 1e-6  # points with less posterior probability are dropped

# Above this many groups, similar ones share one evaluation of the likelihood.
MAX_UNBINNED_GROUPS = 1_000
BINS_PER_RESIDUAL = 8
BINS_PER_LOG_EXPECTED = 3
BIN_KEY_STRIDE = 1e4  # exceeds the range of the residual's bin index


class GridSize(NamedTuple):
    shape_points: int
    mean_points: int
    max_node: float  # the bound of u


FINE_GRID = GridSize(40, 21, 2.0)
COARSE_GRID = GridSize(30, 9, 1.2)


def create_gamma_hyperprior(
    shape_prior: tuple[float, float], rate_prior: tuple[float, float]
) -> Hyperprior:
    """Return independent Gamma priors on the parameters of the rates' Gamma distribution.

    Args:
        shape_prior: The (shape, rate) of the prior on its shape.
        rate_prior: The (shape, rate) of the prior on its rate.
    """

    def compute_log_density(log_shape: FloatArray, log_mean: FloatArray) -> FloatArray:
        log_rate = log_shape - log_mean
        shape_term = shape_prior[0] * log_shape - shape_prior[1] * np.exp(log_shape)
        rate_term = rate_prior[0] * log_rate - rate_prior[1] * np.exp(log_rate)
        return shape_term + rate_term

    return compute_log_density


def _create_default_hyperprior(median_rate: float) -> Hyperprior:
    def compute_log_density(log_shape: FloatArray, log_mean: FloatArray) -> FloatArray:
        variation = np.exp(-log_shape / 2)
        relative_mean = np.exp(log_mean) / median_rate
        taper = MEAN_PRIOR_TAPER * np.log1p(relative_mean / MEAN_PRIOR_SCALE)
        mean_term = JEFFREYS_SHAPE * np.log(relative_mean) - taper
        shape_term = VARIATION_PRIOR_SHAPE * np.log(variation) - VARIATION_PRIOR_RATE * variation
        return shape_term + mean_term

    return compute_log_density


def _create_outlier_prior(median_rate: float, max_rate: float) -> GammaMixture:
    min_exponent, max_exponent = OUTLIER_EXPONENT_RANGE
    required_exponent = np.log(max_rate / median_rate) / np.log(OUTLIER_SPACING)
    exponents = np.arange(min_exponent, max(max_exponent, np.ceil(required_exponent)) + 1)
    multiple = OUTLIER_SPACING**exponents
    peak_weight = OUTLIER_SPACING**OUTLIER_LOWER_TAIL
    upper_tail = (multiple / OUTLIER_SPACING) ** OUTLIER_UPPER_TAIL * peak_weight
    weight = np.minimum(multiple**OUTLIER_LOWER_TAIL, upper_tail)
    shape = np.full(len(multiple), OUTLIER_SHAPE)
    return GammaMixture(shape, shape / (median_rate * multiple), weight / weight.sum())


def _log_complement(log_probability: FloatArray) -> FloatArray:
    return np.log(-np.expm1(log_probability))


def _compute_log_nonzero(shape: FloatArray, mean: FloatArray, exposure: FloatArray) -> FloatArray:
    """Return the negative binomial's log P(count > 0)."""
    return _log_complement(-shape * np.log1p(mean * exposure / shape))


def _bin_groups(
    count: FloatArray, exposure: FloatArray, median_rate: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean count, mean exposure and size of each bin of similar groups."""
    if len(count) <= MAX_UNBINNED_GROUPS:
        return count, exposure, np.ones(len(count))
    expected = median_rate * exposure
    residual = np.arcsinh(2 * (np.sqrt(count) - np.sqrt(expected)))
    residual_bin = np.round(BINS_PER_RESIDUAL * residual)
    exposure_bin = np.round(BINS_PER_LOG_EXPECTED * np.log(expected))
    key = residual_bin + BIN_KEY_STRIDE * exposure_bin + 0.5 * (count > 0)
    _, bin_index, bin_size = np.unique(key, return_inverse=True, return_counts=True)
    return (
        np.bincount(bin_index, count) / bin_size,
        np.bincount(bin_index, exposure) / bin_size,
        bin_size.astype(float),
    )


def _find_modes(
    log_density: Callable[[IndexArray, FloatArray], FloatArray], start: FloatArray, sd: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the modes and sds of several log densities, by successive parabolic interpolation.

    The points are one sd apart, so the sd is that of the bulk and not of the curvature at the mode.
    """
    min_curvature, max_curvature = CURVATURE_RANGE
    mode = start.copy()
    sd = sd.copy()
    rows = np.arange(len(start))
    for _ in range(MAX_MODE_ITERATIONS):
        points = mode[rows, None] + sd[rows, None] * [-1, 0, 1]
        below, centre, above = log_density(rows, points).T
        curvature = np.maximum(2 * centre - below - above, min_curvature)
        step = np.clip(sd[rows] * (above - below) / 2 / curvature, -MAX_MODE_STEP, MAX_MODE_STEP)
        mode[rows] += step
        sd_divisor = np.sqrt(np.minimum(curvature, max_curvature))
        sd[rows] = np.minimum(sd[rows] / sd_divisor, MAX_LOG_MEAN_SD)
        is_moving = np.abs(step) > MODE_TOLERANCE * sd[rows]
        is_rescaling = (np.abs(curvature - 1) > CURVATURE_TOLERANCE) & (sd[rows] < MAX_LOG_MEAN_SD)
        rows = rows[is_moving | is_rescaling]
        if not len(rows):
            break
    return mode, sd


class _Profile(NamedTuple):
    """Pairs of shape and outlier fraction, each with the conditional mode and sd of log(mean)."""

    log_shape: FloatArray
    fraction_index: IndexArray
    mode: FloatArray
    sd: FloatArray


@dataclass(frozen=True)
class _HyperparameterPosterior:
    """The posterior of (log shape, outlier fraction, log mean), given the binned groups."""

    count: FloatArray
    exposure: FloatArray
    bin_size: FloatArray
    outlier_log_likelihood: FloatArray
    outlier_fractions: FloatArray
    hyperprior: Hyperprior
    median_rate: float
    is_truncated: bool

    def compute_log_density(
        self, log_shape: FloatArray, fraction_index: IndexArray, log_mean: FloatArray
    ) -> FloatArray:
        """Return a row for each pair of shape and fraction, and a column for each mean."""
        shape = np.exp(log_shape)[:, None, None]
        mean = np.exp(log_mean)[..., None]
        fraction = self.outlier_fractions[fraction_index, None, None]
        inlier = compute_negative_binomial_log_pmf(shape, mean, self.count, self.exposure)
        if self.is_truncated:
            inlier -= _compute_log_nonzero(shape, mean, self.exposure)
        with np.errstate(divide="ignore"):  # the textbook model's fraction is 0
            log_likelihood = np.logaddexp(
                np.log1p(-fraction) + inlier, np.log(fraction) + self.outlier_log_likelihood
            )
        fraction_prior = 1 / (1 + (fraction[:, 0] / OUTLIER_FRACTION_SCALE) ** 2)
        log_prior = self.hyperprior(log_shape[:, None], log_mean) + np.log(fraction_prior)
        return np.einsum("ijk,k->ij", log_likelihood, self.bin_size) + log_prior

    def compute_profile(self, log_shapes: FloatArray) -> _Profile:
        """Maximise over log(mean), and drop the pairs whose Laplace mass is negligible."""
        fraction_count = len(self.outlier_fractions)
        log_shape = np.repeat(log_shapes, fraction_count)
        fraction_index = np.tile(np.arange(fraction_count), len(log_shapes))
        variance = np.exp(-log_shape)[:, None] + 1 / (self.median_rate * self.exposure)
        information = np.sum(self.bin_size / variance, axis=1)
        mode, sd = _find_modes(
            lambda rows, log_mean: self.compute_log_density(
                log_shape[rows], fraction_index[rows], log_mean
            ),
            np.full(len(log_shape), np.log(self.median_rate)),
            1 / np.sqrt(information + 1),
        )
        log_density = self.compute_log_density(log_shape, fraction_index, mode[:, None])
        log_mass = log_density[:, 0] + np.log(sd)
        mask = log_mass > log_mass.max() - MAX_LOG_MASS_DEFICIT
        return _Profile(log_shape[mask], fraction_index[mask], mode[mask], sd[mask])

    def find_log_shape_range(self) -> tuple[float, float]:
        lower, upper = LOG_SHAPE_RANGE
        for _ in range(MAX_SEARCH_ITERATIONS):
            log_shape = self.compute_profile(np.linspace(lower, upper, SEARCH_POINTS)).log_shape
            step = (upper - lower) / (SEARCH_POINTS - 1)
            lower = max(log_shape.min() - step, lower)
            upper = min(log_shape.max() + step, upper)
            if upper - lower > MIN_SEARCH_STEPS * step:
                break
        return lower, upper

    def integrate_on_grid(
        self, size: GridSize, resolution: float
    ) -> tuple[GammaMixture, FloatArray]:
        """Return the main component, and the outlier fraction at each of its grid points."""
        lower, upper = self.find_log_shape_range()
        is_narrow = upper - lower < NARROW_LOG_SHAPE_WIDTH
        shape_points = NARROW_SHAPE_POINTS if is_narrow else size.shape_points
        log_shapes = np.linspace(lower, upper, round(shape_points * resolution))
        log_shape, fraction_index, mode, sd = self.compute_profile(log_shapes)
        nodes = np.linspace(-size.max_node, size.max_node, round(size.mean_points * resolution))
        log_mean = mode[:, None] + NODE_SCALE * sd[:, None] * np.sinh(nodes)
        log_jacobian = np.log(sd[:, None] * np.cosh(nodes))
        log_density = self.compute_log_density(log_shape, fraction_index, log_mean)
        weight = special.softmax(log_density + log_jacobian)

        rows, columns = np.nonzero(weight > MIN_GRID_WEIGHT)
        shape = np.exp(log_shape[rows])
        mean = np.exp(log_mean[rows, columns])
        weight = weight[rows, columns]
        main_component = GammaMixture(shape, shape / mean, weight / weight.sum())
        return main_component, self.outlier_fractions[fraction_index[rows]]


def fit_pooled_rates(
    count: FloatArray,
    exposure: FloatArray,
    hyperprior: Hyperprior | None = None,
    is_truncated: bool = False,
    outlier_fractions: tuple[float, ...] | None = None,
    resolution: float = 1,
) -> PooledRates:
    """Return the posterior of the groups' rates.

    Args:
        count: Each group's count, divided by its dispersion.
        exposure: Each group's exposure, divided by its dispersion.
        hyperprior: Replaces the default priors, and removes the outlier component.
        is_truncated: Whether an unknown number of groups without events are absent. Only groups
            with events then inform the hyperparameters.
        outlier_fractions: Replaces OUTLIER_FRACTIONS.
        resolution: Multiplies the number of grid points on each axis.
    """
    is_informative = count > 0 if is_truncated else exposure > 0
    fit_count = count[is_informative]
    fit_exposure = exposure[is_informative]
    overall_rate = (fit_count.sum() + JEFFREYS_SHAPE) / fit_exposure.sum()
    smoothed_rate = (fit_count + JEFFREYS_SHAPE) / (fit_exposure + JEFFREYS_SHAPE / overall_rate)
    median_rate = float(np.median(smoothed_rate))
    max_rate = max(median_rate, np.max(fit_count / fit_exposure))
    outlier_prior = _create_outlier_prior(median_rate, max_rate)
    if hyperprior:
        outlier_fractions = (0.0,)
    elif not outlier_fractions:
        # Under truncation, outliers could explain nearly all observed groups, so fix the fraction.
        outlier_fractions = OUTLIER_FRACTIONS[:1] if is_truncated else OUTLIER_FRACTIONS

    bin_count, bin_exposure, bin_size = _bin_groups(fit_count, fit_exposure, median_rate)
    log_joint = compute_component_log_joint(outlier_prior, bin_count, bin_exposure)
    outlier_log_likelihood = special.logsumexp(log_joint, axis=1)
    log_joint = compute_component_log_joint(outlier_prior, 0 * bin_count, bin_exposure)
    outlier_log_zero = special.logsumexp(log_joint, axis=1)
    if is_truncated:
        outlier_log_likelihood -= _log_complement(outlier_log_zero)
    posterior = _HyperparameterPosterior(
        bin_count,
        bin_exposure,
        bin_size,
        outlier_log_likelihood,
        np.array(outlier_fractions),
        hyperprior or _create_default_hyperprior(median_rate),
        median_rate,
        is_truncated,
    )
    grid_size = FINE_GRID if len(fit_count) <= MAX_GROUPS_FOR_FINE_GRID else COARSE_GRID
    main, fraction = posterior.integrate_on_grid(grid_size, resolution)
    if is_truncated:  # convert the fraction among observed groups to that among all groups
        median_exposure = np.median(bin_exposure, keepdims=True)
        log_inlier = _compute_log_nonzero(main.shape, main.shape / main.rate, median_exposure)
        log_outlier = _log_complement(np.median(outlier_log_zero))
        fraction = special.expit(special.logit(fraction) + log_inlier - log_outlier)
    return PooledRates(count, exposure, main, fraction, outlier_prior)
