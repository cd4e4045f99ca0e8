"""The effect of a treatment on some groups, with the other groups as controls.

This is the empirical Bayes before-after study of road safety (Hauer 1997). The rates before the
treatment are pooled as in pooling.py, which removes regression to the mean. A penalised
quasi-Poisson regression on the controls then predicts the counts after it:

    x[g]          = log(pooled_rate[g]) - its weighted mean among the controls
    expected[g]   = pooled_rate[g] * exposure_after[g] * exp(b0 + b1 * tanh(x[g]) + b2 * x[g])
    Var[after[g]] = expected[g] * (dispersion[g] + expected[g] * CV(pooled_rate[g])**2)
    effect        = the treated groups' mean count after / sum(expected[treated])

exp(b0) and the treated groups' mean count have Jeffreys priors. With n controls, k = n / (n + 10),
and f the fraction of the variance of x that is transient noise:

    b1 ~ Normal(0, sd = 0.2 * k)
    b2 ~ Normal(-s / 3, sd = s), where s = k * (2 * f + 0.001)

The regression is averaged over the pooling hyperparameters, weighted by its fit to the controls.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture, get_tail_probabilities
from eventrate.models.hierarchical.overdispersion import Dispersion, estimate_dispersion
from eventrate.models.hierarchical.pooled_rates import compute_negative_binomial_log_pmf
from eventrate.models.hierarchical.pooling import fit_pooled_rates
from eventrate.series import BoolArray, FloatArray

DRAW_COUNT = 10_000  # Monte Carlo draws of the effect
GRID_SAMPLE_SIZE = 50  # hyperparameter values per pooling model, each of which costs a regression
# Groups selected for high counts resemble outliers, so models with and without them are averaged.
OUTLIER_FRACTION_SETS = ((1e-9,), (0.005, 0.025))

NONLINEARITY_PRIOR_SD = 0.2  # of b1: the log change at very high rates relative to average ones
# The prior of b2, which lets high rates fall back if they were mostly transient noise.
SLOPE_SD_PER_TRANSIENT_FRACTION = 2
MIN_SLOPE_SD = 1e-3
SLOPE_SD_TO_MEAN_RATIO = 3
TREATED_DEVIATION_DIVISOR = 3  # the variance of x is at least the treated mean square over this
PRIOR_CONTROL_COUNT = 10  # far fewer controls than this cannot identify b1 and b2

# Controls with under this fraction of the treated groups' median count are downweighted.
MIN_COMPARABLE_FRACTION = 0.5
CONTROL_PSEUDOCOUNT = 0.1  # keeps the weight of a control with no events positive

SCORING_ITERATIONS = 6
MAX_SCORING_STEP = 1  # damps Fisher scoring, in log units
EPSILON = 1e-9  # keeps denominators and weights positive


@dataclass(frozen=True)
class TreatmentEffect:
    """The treated groups' rate after the treatment, relative to the counterfactual.

    Attributes:
        ratio: The median, lower bound and upper bound.
        expected: The treated groups' counterfactual count.
    """

    ratio: FloatArray
    expected: float


class _Counterfactual(NamedTuple):
    expected: float  # the treated groups' count after the treatment date
    log_variance: float  # the variance of log(expected)
    log_weight: float  # the penalised log likelihood of the controls' counts


def _compute_coefficient_prior(
    log_deviation: FloatArray, offset: FloatArray, factor: FloatArray, is_treated: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return the prior mean and precision matrix of (b0, b1, b2)."""
    noise_variance = np.sum(factor[is_treated] - 1) / offset[is_treated].sum()
    treated_mean_square = np.mean(log_deviation[is_treated] ** 2)
    rate_variance = max(np.var(log_deviation), treated_mean_square / TREATED_DEVIATION_DIVISOR)
    transient_fraction = noise_variance / (noise_variance + rate_variance + EPSILON)
    slope_sd = SLOPE_SD_PER_TRANSIENT_FRACTION * transient_fraction + MIN_SLOPE_SD
    control_count = np.sum(~is_treated)
    shrinkage = control_count / (control_count + PRIOR_CONTROL_COUNT)
    sd = shrinkage * np.array([NONLINEARITY_PRIOR_SD, slope_sd])
    return np.array([0, 0, -sd[1] / SLOPE_SD_TO_MEAN_RATIO]), np.diag([0, *sd**-2])


def _predict_counterfactual(
    rate_before: GammaMixture,
    count_after: FloatArray,
    exposure_after: FloatArray,
    factor: FloatArray,
    is_treated: BoolArray,
    control_weights: FloatArray,
) -> _Counterfactual:
    """Fit the regression to the controls, and apply it to the treated groups."""
    is_control = ~is_treated
    mean_rate = rate_before.mean
    squared_cv = (rate_before.sd / mean_rate) ** 2
    offset = mean_rate * exposure_after
    log_rate = np.log(mean_rate)
    log_deviation = log_rate - np.average(log_rate[is_control], weights=offset[is_control])
    design = np.array([np.ones(len(mean_rate)), np.tanh(log_deviation), log_deviation])
    control_design = design[:, is_control]
    observed = count_after[is_control]
    prior_mean, penalty = _compute_coefficient_prior(log_deviation, offset, factor, is_treated)
    jeffreys_score = np.array([JEFFREYS_SHAPE, 0, 0])

    # A fixed number of Fisher scoring steps defines the estimator, so this is not a root finder.
    coefficients = prior_mean.copy()
    coefficients[0] = np.log((observed.sum() + JEFFREYS_SHAPE) / offset[is_control].sum())
    for _ in range(SCORING_ITERATIONS):
        expected = offset * np.exp(np.einsum("i,ig->g", coefficients, design))
        fitted = expected[is_control]
        variance_ratio = (factor + expected * squared_cv)[is_control]
        weighted_design = control_design * fitted * control_weights / variance_ratio
        precision = np.einsum("ig,jg->ij", weighted_design, control_design) + penalty
        weighted_residual = (observed - fitted) * control_weights / variance_ratio
        score = np.einsum("ig,g->i", control_design, weighted_residual)
        score += jeffreys_score / variance_ratio.mean()
        step = np.linalg.solve(precision, score - penalty @ (coefficients - prior_mean))
        coefficients += np.clip(step, -MAX_SCORING_STEP, MAX_SCORING_STEP)

    # The delta method gives the variance of log(total).
    total = expected[is_treated].sum()
    gradient = np.einsum("ig,g->i", design[:, is_treated], expected[is_treated]) / total
    log_variance = gradient @ np.linalg.solve(precision, gradient)
    log_variance += np.sum((expected**2 * squared_cv)[is_treated]) / total**2

    shape = fitted / (variance_ratio - 1 + EPSILON)
    log_likelihood = compute_negative_binomial_log_pmf(shape, fitted, observed, np.ones(1))
    deviation = coefficients - prior_mean
    log_weight = np.sum(control_weights * log_likelihood) - deviation @ penalty @ deviation / 2
    return _Counterfactual(total, log_variance, log_weight)


def _compute_control_weights(count_before: FloatArray, is_treated: BoolArray) -> FloatArray:
    """Downweight controls that are much smaller than the treated groups."""
    control_count = count_before[~is_treated]
    treated_median = np.median(count_before[is_treated])
    threshold = min(treated_median, control_count.max()) * MIN_COMPARABLE_FRACTION
    relative_size = (control_count + CONTROL_PSEUDOCOUNT) / (threshold + CONTROL_PSEUDOCOUNT)
    return np.minimum(relative_size, 1) ** 2


def _list_counterfactuals(
    count: FloatArray,
    exposure: FloatArray,
    factor: FloatArray,
    is_treated: BoolArray,
    is_truncated: bool,
) -> list[_Counterfactual]:
    """Return a counterfactual for each of a systematic sample of the pooling hyperparameters."""
    count_before, count_after = count.T
    exposure_before, exposure_after = exposure.T
    # Dispersion that grows with a group's size is left to b1 and b2.
    capped_factor = np.minimum(factor, np.median(factor))
    control_weights = _compute_control_weights(count_before, is_treated)
    probabilities = (np.arange(GRID_SAMPLE_SIZE) + 0.5) / GRID_SAMPLE_SIZE
    counterfactuals = []
    for outlier_fractions in OUTLIER_FRACTION_SETS:
        pooled = fit_pooled_rates(
            count_before / capped_factor,
            exposure_before / capped_factor,
            is_truncated=is_truncated,
            outlier_fractions=outlier_fractions,
        )
        for grid_index in np.searchsorted(np.cumsum(pooled.main_component.weight), probabilities):
            rate_before = pooled.get_conditional_posterior(int(grid_index))
            counterfactuals.append(
                _predict_counterfactual(
                    rate_before, count_after, exposure_after, factor, is_treated, control_weights
                )
            )
    return counterfactuals


def estimate_treatment_effect(
    count: FloatArray,
    exposure: FloatArray,
    is_treated: BoolArray,
    min_dispersion: Dispersion,
    is_truncated: bool,
    interval_probability: float,
    rng: np.random.Generator,
    drift_variance: float = 0,
) -> TreatmentEffect:
    """Return the ratio of the treated groups' rate to its counterfactual.

    Args:
        count: A row for each group, with columns for before and after.
        exposure: Shaped as `count`.
        is_treated: False for the controls.
        min_dispersion: The dispersion between periods. It is raised if the controls' changes from
            before to after vary by more.
        is_truncated: Whether groups with no event before the treatment are absent.
        interval_probability: The probability in the central interval.
        rng: The source of the Monte Carlo draws.
        drift_variance: Added to the variance of the log counterfactual; see drift.py.
    """
    dispersion = min_dispersion.take_maximum(estimate_dispersion(count, exposure, ~is_treated))
    counterfactuals = _list_counterfactuals(
        count, exposure, dispersion.factor, is_treated, is_truncated
    )
    expected, log_variance, log_weight = np.transpose(counterfactuals)
    index = rng.choice(len(counterfactuals), DRAW_COUNT, p=special.softmax(log_weight))
    log_sd = np.sqrt(log_variance[index] + drift_variance)
    expected_draws = expected[index] * np.exp(log_sd * rng.standard_normal(DRAW_COUNT))

    count_before, count_after = count.T
    factor = np.average(dispersion.factor[is_treated], weights=count_before[is_treated] + EPSILON)
    shape = count_after[is_treated].sum() / factor + JEFFREYS_SHAPE
    treated_draws = factor * rng.standard_gamma(shape, DRAW_COUNT)

    # Student's t scaling allows for the uncertainty of the dispersion.
    log_ratio = np.log(treated_draws / expected_draws)
    median = np.median(log_ratio)
    df = float(np.median(dispersion.degrees_of_freedom[is_treated]))
    variance_scale = np.maximum(df / rng.chisquare(df, DRAW_COUNT), 1)
    log_ratio = median + (log_ratio - median) * np.sqrt(variance_scale)
    quantiles = np.quantile(log_ratio, [0.5, *get_tail_probabilities(interval_probability)])
    return TreatmentEffect(np.exp(quantiles), float(np.median(expected_draws)))
