"""The predictive distribution of the final counts of the latest periods.

A grid of candidate models is filtered at the latest vintage and at earlier origins. The candidates
are averaged, with weights from their marginal likelihoods and from their log scores on the reports
that arrived after each origin. The same outcomes calibrate the predictive variance.

Subscripts in einsum: p is the period, c the candidate, o the origin, v the variance multiplier, and
m the mixture of multipliers. Origin 0 is the latest vintage.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.models.distributions import Distribution, NegativeBinomialMixture
from eventrate.models.nowcast.partial_counts import (
    FilterResult,
    Hyperparameters,
    PartialCounts,
    filter_partial_counts,
)
from eventrate.models.nowcast.triangle import (
    EPSILON,
    LONG_MEMORY,
    MIN_VINTAGES,
    SHORT_MEMORY,
    ReportingTriangle,
    TimeSteps,
    compute_empirical_logit,
    fit_chain_ladder,
)
from eventrate.models.nowcast.weekday_effects import (
    estimate_rate_effects,
    estimate_reporting_effects,
)
from eventrate.series import FloatArray, IndexArray

# The candidates are every combination of these, for a time step of a week or more.
MEMORIES = (SHORT_MEMORY, LONG_MEMORY)
LEVEL_SDS = (0.01, 0.06, 0.25)
NOISE_SDS = (0.03, 0.15)
SPEED_SDS = (0.1, 0.3, 0.8)
CANDIDATE_MEMORY, CANDIDATE_LEVEL_SD, CANDIDATE_NOISE_SD, CANDIDATE_SPEED_SD = (
    axis.ravel() for axis in np.meshgrid(MEMORIES, LEVEL_SDS, NOISE_SDS, SPEED_SDS)
)
# From one day to the next the level changes less, and slow reporting tends to persist.
DAILY_LEVEL_SD_FACTOR = 0.4
DAILY_OFFSET_CARRYOVER = 0.4

# Time steps that are filtered before the first period, so that the initial state has little effect.
BURN_IN_STEPS = 14
DAILY_BURN_IN_STEPS = 28
MAX_EARLIER_ORIGINS = 28  # bounds the run time
MIN_ORIGIN_LAG = 2  # in vintages; after one, little of an origin's outcome is known
# If the two memories' reported fractions differ by more than this, the delay is changing.
MIN_DELAY_DRIFT = 0.02

# Tempering of the log scores, since neighbouring origins and periods have correlated errors.
CANDIDATE_SCORE_WEIGHT = 1.2
VARIANCE_SCORE_WEIGHT = 0.6
MIN_SCORE_DIVISOR = 4  # scores are averaged over periods, and count for less with fewer than this
MAX_SCORE_DEFICIT = 4  # below the best log score, so that one outlier cannot select the candidate
SCORING_VARIANCE_FACTOR = 1.5  # candidates are scored before their variance is calibrated

# The predictive variance is the model's, times one of these.
VARIANCE_MULTIPLIERS = 2.0 ** np.arange(-6, 6)
# Errors have heavy tails, so each multiplier is mixed with one that is a few grid points larger.
TAIL_WEIGHT = 0.25
TAIL_GRID_OFFSET = 3
_IDENTITY = np.eye(len(VARIANCE_MULTIPLIERS))
MULTIPLIER_MIXTURES = (1 - TAIL_WEIGHT) * _IDENTITY[:-TAIL_GRID_OFFSET]
MULTIPLIER_MIXTURES += TAIL_WEIGHT * _IDENTITY[TAIL_GRID_OFFSET:]
# A lognormal prior on the smaller multiplier of each mixture.
MULTIPLIER_PRIOR_MEDIAN = 0.7
MULTIPLIER_PRIOR_LOG_SD = 2.0
# Late reports arrive in batches, which adds this multiple of the mean to the variance.
BATCH_DISPERSION = 0.5
# The variance is calibrated on outcomes that also weighted the candidates, so it is too small.
VARIANCE_INFLATION = 1.3
# These keep a division and a logarithm finite.
MIN_VARIANCE = 1e-24
MIN_LIKELIHOOD = 1e-12


@dataclass(frozen=True)
class NowcastDistribution(Distribution):
    """The distribution of each period's final count, `reported` + `unreported`.

    Attributes:
        reported: The count so far.
        unreported: The distribution of the events not yet reported.
        reported_fraction: The estimated fraction of the final count that has been reported.
        log_fraction_variance: The variance of the logarithm of that fraction.
    """

    reported: FloatArray
    unreported: NegativeBinomialMixture
    reported_fraction: FloatArray
    log_fraction_variance: FloatArray

    def quantile(self, p: float) -> FloatArray:
        """Return a quantile of each period's final count.

        Args:
            p: A probability.
        """
        return self.reported + self.unreported.quantile(p)


@dataclass(frozen=True)
class _Outcomes:
    """What the nowcasts at earlier origins are scored on, with shape (period, origin)."""

    count: FloatArray  # the reports since the origin, plus those still expected
    weight: FloatArray  # lower where more of that count is still expected, and 0 for origin 0


def _select_origins(triangle: ReportingTriangle) -> IndexArray:
    """Return the latest vintage, then earlier ones at geometrically increasing lags."""
    latest_vintage = len(triangle.vintage_steps) - 1
    # The first vintages have too little history to be origins.
    max_lag = max(latest_vintage - MIN_VINTAGES + MIN_ORIGIN_LAG, MIN_ORIGIN_LAG)
    lags = np.geomspace(MIN_ORIGIN_LAG, max_lag, MAX_EARLIER_ORIGINS).round().astype(np.intp)
    return latest_vintage - np.append(0, np.unique(lags))


def _build_hyperparameters(is_daily: bool) -> Hyperparameters:
    level_sd = CANDIDATE_LEVEL_SD * DAILY_LEVEL_SD_FACTOR if is_daily else CANDIDATE_LEVEL_SD
    return Hyperparameters(
        level_sd=level_sd[:, None],
        noise_sd=CANDIDATE_NOISE_SD[:, None],
        speed_sd=CANDIDATE_SPEED_SD[:, None],
        offset_carryover=DAILY_OFFSET_CARRYOVER if is_daily else 0.0,
    )


def _estimate_log_odds(
    triangle: ReportingTriangle, origins: IndexArray, age_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the log odds of having been reported, and their variance, as (memory, origin, age)."""
    fit = fit_chain_ladder(triangle, origins, age_count)
    fraction = fit.reported_fraction
    log_odds = compute_empirical_logit(fraction, fit.event_count)
    is_drifting = np.abs(fraction[SHORT_MEMORY] - fraction[LONG_MEMORY]) > MIN_DELAY_DRIFT
    drift_variance = (log_odds[SHORT_MEMORY] - log_odds[LONG_MEMORY]) ** 2 * is_drifting
    sampling_variance = 1 / (fit.event_count * fraction * (1 - fraction) + 1)
    if triangle.has_weekdays:
        log_odds += estimate_reporting_effects(triangle, origins, fraction[LONG_MEMORY])
    return log_odds, sampling_variance + drift_variance


def _move_time_axis_first(values: FloatArray) -> FloatArray:
    return np.ascontiguousarray(np.moveaxis(values, -1, 0))


def _build_partial_counts(
    triangle: ReportingTriangle, origins: IndexArray, steps: TimeSteps
) -> PartialCounts:
    """Build the filter's input. `steps` has a row for each origin, and may extend beyond it."""
    ages = triangle.latest_step - steps[0]
    log_odds_by_age, variance_by_age = _estimate_log_odds(triangle, origins, ages[0] + 1)
    age_indices = np.maximum(ages, 0)
    log_odds = log_odds_by_age[..., age_indices]
    variance = variance_by_age[..., age_indices]
    is_observed = triangle.get_coverage(steps) * (ages >= 0).astype(float)
    count = triangle.get_counts(origins, steps) * is_observed
    exposure = is_observed * special.expit(log_odds[LONG_MEMORY])
    weekday_effect = estimate_rate_effects(count, exposure, triangle.cycle_length)
    return PartialCounts(
        count=_move_time_axis_first(count[None]),
        is_observed=_move_time_axis_first(is_observed[None]),
        log_odds=_move_time_axis_first(log_odds[CANDIDATE_MEMORY]),
        log_odds_variance=_move_time_axis_first(variance[CANDIDATE_MEMORY]),
        weekday_effect=_move_time_axis_first(weekday_effect[None]),
    )


def _sum_by_period(values: FloatArray, edges: TimeSteps) -> FloatArray:
    """Sum over the first axis, which runs from time step `edges[0]` up to `edges[-1]`."""
    return np.add.reduceat(values, edges[:-1] - edges[0])


def _average_candidates(values: FloatArray, weights: FloatArray) -> FloatArray:
    return np.einsum("c,pco->po", weights, values)


def _compute_outcomes(
    triangle: ReportingTriangle,
    origins: IndexArray,
    steps: TimeSteps,
    edges: TimeSteps,
    filtered: FilterResult,
    predicted: FloatArray,
) -> _Outcomes:
    """`steps` is (origin, time step), and `predicted` is each candidate's unreported count."""
    increments = triangle.get_counts(origins[:1], steps) - triangle.get_counts(origins, steps)
    arrived = np.maximum(_sum_by_period(increments.T, edges), 0)
    latest_unreported = filtered.unreported_mean[:, :, 0].mean(axis=1)
    step_indices = np.maximum(steps - edges[0], 0)
    imputed_by_step = latest_unreported[step_indices] * (steps >= edges[0])
    imputed = _sum_by_period(imputed_by_step.T, edges)
    observed_fraction = np.clip(1 - imputed / predicted.mean(axis=1), 0, 1)
    is_earlier = triangle.vintage_steps[origins] < triangle.latest_step
    coverage = triangle.get_coverage(steps).T.astype(float)
    weight = observed_fraction**2 * is_earlier
    weight *= _sum_by_period(coverage, edges) > 0
    return _Outcomes(arrived + imputed, weight)


def _compute_log_score(mean: FloatArray, variance: FloatArray, outcome: FloatArray) -> FloatArray:
    """Return the negative binomial log pmf. `variance` is that of `mean`, with an extra axis."""
    size = mean[..., None] ** 2 / variance
    return NegativeBinomialMixture(size, mean[..., None], np.ones(1)).component_log_pmf(outcome)


def _compute_candidate_weights(
    mean: FloatArray, variance: FloatArray, outcomes: _Outcomes, log_likelihood: FloatArray
) -> FloatArray:
    scoring_variance = SCORING_VARIANCE_FACTOR * variance[..., None]
    log_score = _compute_log_score(mean, scoring_variance, outcomes.count[:, None])[..., 0]
    log_score = np.maximum(log_score - log_score.max(axis=1, keepdims=True), -MAX_SCORE_DEFICIT)
    score = np.einsum("pco,po->c", log_score, outcomes.weight) / max(len(mean), MIN_SCORE_DIVISOR)
    relative_log_likelihood = np.median(log_likelihood - log_likelihood.mean(axis=0), axis=1)
    return special.softmax(CANDIDATE_SCORE_WEIGHT * score + relative_log_likelihood)


def _calibrate_variance(
    mean: FloatArray, variance: FloatArray, outcomes: _Outcomes
) -> NegativeBinomialMixture:
    """Return the latest origin's predictive, mixed over the variance multipliers' posterior."""
    variances = variance[..., None] * VARIANCE_MULTIPLIERS
    likelihood = np.exp(_compute_log_score(mean, variances, outcomes.count))
    mixture_likelihood = np.einsum("pov,mv->pom", likelihood, MULTIPLIER_MIXTURES)
    log_score = np.log(mixture_likelihood + MIN_LIKELIHOOD)
    score = np.einsum("pom,po->pm", log_score, outcomes.weight)
    # Each period's score is pooled equally with the mean over all periods.
    log_posterior = VARIANCE_SCORE_WEIGHT * (score + score.mean(axis=0)) / 2
    log_multiplier = np.log(VARIANCE_MULTIPLIERS[:-TAIL_GRID_OFFSET] / MULTIPLIER_PRIOR_MEDIAN)
    log_posterior -= (log_multiplier / MULTIPLIER_PRIOR_LOG_SD) ** 2 / 2
    weights = np.einsum("pm,mv->pv", special.softmax(log_posterior, axis=-1), MULTIPLIER_MIXTURES)
    latest_mean = mean[:, :1]
    size = latest_mean**2 / (VARIANCE_INFLATION * variances[:, 0])
    return NegativeBinomialMixture(size, latest_mean, weights)


def _estimate_reported_fraction(
    filtered: FilterResult, edges: TimeSteps, unreported: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each period's reported fraction and the variance of its log, at the latest origin."""
    total = _sum_by_period(filtered.total_mean, edges)
    mean_unreported = _average_candidates(unreported, weights)
    fraction = np.maximum(1 - mean_unreported / _average_candidates(total, weights), EPSILON)

    baselines = _sum_by_period(filtered.total_mean * filtered.baseline_fraction, edges) / total
    baseline_sd = _sum_by_period(filtered.total_mean * filtered.baseline_fraction_sd, edges) / total
    baseline = _average_candidates(baselines, weights)
    squared_error = baseline_sd**2 + (baselines - baseline[:, None]) ** 2
    baseline = np.maximum(baseline, EPSILON)

    # Three terms: the baseline's variance, the distance from it, and that between the candidates.
    log_variance = _average_candidates(squared_error, weights) / baseline**2
    log_variance += np.log(fraction / baseline) ** 2
    candidate_deviation = 1 - unreported / total - fraction[:, None]
    log_variance += _average_candidates(candidate_deviation**2, weights) / fraction**2
    return fraction[:, 0], log_variance[:, 0]


def compute_nowcast(triangle: ReportingTriangle, edges: TimeSteps) -> NowcastDistribution:
    """Return the predictive distribution of each period's final count.

    Args:
        triangle: The counts by vintage and time step.
        edges: The first time step of each period, then the end of the last, exclusive. They may be
            later than the latest vintage.
    """
    origins = _select_origins(triangle)
    burn_in_steps = DAILY_BURN_IN_STEPS if triangle.has_weekdays else BURN_IN_STEPS
    first_step = min(edges[0], triangle.latest_step) - burn_in_steps
    # Each origin's periods are shifted back, to have the ages that they have at the latest vintage.
    lags = triangle.latest_step - triangle.vintage_steps[origins]
    steps = np.arange(first_step, edges[-1]) - lags[:, None]
    output_step_count = edges[-1] - edges[0]
    output_steps = steps[:, -output_step_count:]
    filtered = filter_partial_counts(
        _build_partial_counts(triangle, origins, steps),
        _build_hyperparameters(triangle.has_weekdays),
        output_step_count,
    )

    means = _sum_by_period(filtered.unreported_mean, edges) + EPSILON
    # Standard deviations are summed, since the time steps of a period share one rate.
    variances = _sum_by_period(filtered.unreported_sd, edges) ** 2 + MIN_VARIANCE
    outcomes = _compute_outcomes(triangle, origins, output_steps, edges, filtered, means)
    weights = _compute_candidate_weights(means, variances, outcomes, filtered.log_likelihood)
    mean = _average_candidates(means, weights)
    squared_errors = variances + BATCH_DISPERSION * means + (means - mean[:, None]) ** 2
    variance = _average_candidates(squared_errors, weights)

    fraction, log_fraction_variance = _estimate_reported_fraction(filtered, edges, means, weights)
    latest_counts = triangle.get_counts(origins[:1], output_steps[:1])[0]
    return NowcastDistribution(
        reported=_sum_by_period(latest_counts, edges),
        unreported=_calibrate_variance(mean, variance, outcomes),
        reported_fraction=fraction,
        log_fraction_variance=log_fraction_variance,
    )
