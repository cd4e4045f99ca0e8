"""A state-space filter for counts that are only partly reported.

At each time step, with a state of level, damped slope and reporting speed:

    count ~ Poisson(rate * fraction)
    log(rate) = level + weekday effect + noise
    logit(fraction) = baseline log odds at that age + speed + regime offset

This is a dynamic generalised linear model (West, Harrison and Migon, 1985). The Poisson mean gets
a conjugate Gamma update, which linear Bayes estimation transfers to the state. A low count is
thereby attributed partly to a lower rate and partly to slower reporting. The update is made under
each of four regimes, and the mixture is collapsed by moment matching.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.series import FloatArray

LEVEL, SLOPE, SPEED = range(3)
STATE_SIZE = 3
# Autoregressive coefficients: the level is a random walk, and the slope and speed revert to 0.
PERSISTENCE = np.array([1, 0.85, 0.8])[:, None, None]
SLOPE_TO_LEVEL_SD_RATIO = 0.3  # of the innovations
INITIAL_LEVEL_VARIANCE = 2  # wide, since the initial mean is only the average log rate
INITIAL_PSEUDOCOUNT = 0.5  # keeps the initial level finite where there are no events
MIN_EXPECTED_COUNT = 1e-12  # keeps the logarithm finite at a time step that is not observed

# The regimes are: normal, slow reporting, almost no reporting, and a level shift.
REGIME_PROBABILITY = np.array([0.869, 0.12, 0.01, 0.001])[:, None, None]
REGIME_OFFSET_MEAN = np.array([0, -0.7, -6, 0])[:, None, None]
REGIME_OFFSET_VARIANCE = np.array([0.0, 1, 2, 0])[:, None, None]
REGIME_LEVEL_VARIANCE = np.array([0.0, 0, 0, 2])[:, None, None]


@dataclass(frozen=True)
class Hyperparameters:
    """The candidate models. Arrays have shape (candidate, 1).

    Attributes:
        level_sd: Standard deviation of the level's innovation.
        noise_sd: Standard deviation of the independent noise in each log rate.
        speed_sd: Stationary standard deviation of the reporting speed, in log odds.
        offset_carryover: The fraction of a regime's offset that is added to the speed.
    """

    level_sd: FloatArray
    noise_sd: FloatArray
    speed_sd: FloatArray
    offset_carryover: float


@dataclass(frozen=True)
class PartialCounts:
    """The filter's input. Arrays broadcast to (time step, candidate, origin), oldest step first.

    Attributes:
        count: The events reported so far.
        is_observed: 1, or 0 for a time step that is not covered or is after the origin.
        log_odds: The baseline log odds of having been reported.
        log_odds_variance: The variance of that estimate.
        weekday_effect: The log ratio of the weekday's rate to the overall rate.
    """

    count: FloatArray
    is_observed: FloatArray
    log_odds: FloatArray
    log_odds_variance: FloatArray
    weekday_effect: FloatArray


@dataclass(frozen=True)
class FilterResult:
    """Filtered estimates, with shape (time step, candidate, origin).

    Attributes:
        unreported_mean: The expected number of events not yet reported.
        unreported_sd: The standard deviation of that expectation, without Poisson variation.
        total_mean: The expected number of events, reported or not.
        baseline_fraction: The fraction expected to be reported at a reporting speed of 0.
        baseline_fraction_sd: Its standard deviation.
        log_likelihood: The log marginal likelihood of all the counts, as (candidate, origin).
    """

    unreported_mean: FloatArray
    unreported_sd: FloatArray
    total_mean: FloatArray
    baseline_fraction: FloatArray
    baseline_fraction_sd: FloatArray
    log_likelihood: FloatArray


@dataclass
class _State:
    mean: FloatArray  # (state, candidate, origin)
    covariance: FloatArray  # (state, state, candidate, origin)


@dataclass(frozen=True)
class _RegimeUpdate:
    """One count's conjugate update. Arrays broadcast to (regime, candidate, origin).

    The covariances are with the linear predictor, log(rate * fraction). A quantity whose covariance
    is c has its mean raised by c * mean_gain, and its variance lowered by c**2 * variance_gain.
    """

    log_rate: FloatArray  # prior mean
    log_odds: FloatArray  # prior mean
    transient_variance: FloatArray  # of the log odds, apart from the speed
    state_covariance: FloatArray  # with a leading axis for the state
    log_rate_covariance: FloatArray
    log_odds_covariance: FloatArray
    mean_gain: FloatArray
    variance_gain: FloatArray
    probability: FloatArray  # of each regime, given the count
    log_likelihood: FloatArray  # over all regimes, up to a constant


def _compute_innovation_variance(hyperparameters: Hyperparameters) -> FloatArray:
    level_sd = hyperparameters.level_sd
    slope_sd = SLOPE_TO_LEVEL_SD_RATIO * level_sd
    variance = np.array([level_sd, slope_sd, hyperparameters.speed_sd]) ** 2
    variance[SPEED] *= 1 - PERSISTENCE[SPEED] ** 2
    return variance


def _initialise_state(data: PartialCounts, innovation_variance: FloatArray) -> _State:
    """Start the level at the average log rate, and the rest at their stationary distributions."""
    batch_shape = data.log_odds.shape[1:]
    exposure = data.is_observed * special.expit(data.log_odds) * np.exp(data.weekday_effect)
    total_count = data.count.sum(axis=0) + INITIAL_PSEUDOCOUNT
    total_exposure = exposure.sum(axis=0) + INITIAL_PSEUDOCOUNT
    mean = np.zeros((STATE_SIZE, *batch_shape))
    mean[LEVEL] = np.log(total_count / total_exposure)
    covariance = np.zeros((STATE_SIZE, STATE_SIZE, *batch_shape))
    covariance[LEVEL, LEVEL] = INITIAL_LEVEL_VARIANCE
    for index in (SLOPE, SPEED):
        covariance[index, index] = innovation_variance[index] / (1 - PERSISTENCE[index] ** 2)
    return _State(mean, covariance)


def _predict_state(state: _State, innovation_variance: FloatArray) -> None:
    """Advance `state` by one time step, in place."""
    state.mean[LEVEL] += state.mean[SLOPE]
    state.covariance[LEVEL] += state.covariance[SLOPE]
    state.covariance[:, LEVEL] += state.covariance[:, SLOPE]
    state.mean *= PERSISTENCE
    state.covariance *= PERSISTENCE * PERSISTENCE[:, None]
    diagonal = range(STATE_SIZE)
    state.covariance[diagonal, diagonal] += innovation_variance


def _compute_regime_update(
    state: _State, data: PartialCounts, step: int, hyperparameters: Hyperparameters
) -> _RegimeUpdate:
    count = data.count[step]
    transient_variance = REGIME_OFFSET_VARIANCE + data.log_odds_variance[step]
    log_rate = state.mean[LEVEL] + data.weekday_effect[step]
    log_odds = data.log_odds[step] + state.mean[SPEED] + REGIME_OFFSET_MEAN
    fraction = special.expit(log_odds)

    # The linear predictor is linearised in the log odds, where its derivative is 1 - fraction.
    gradient = 1 - fraction
    covariance = state.covariance[:, LEVEL, None] + state.covariance[:, SPEED, None] * gradient
    covariance[LEVEL] += REGIME_LEVEL_VARIANCE
    log_rate_covariance = covariance[LEVEL] + hyperparameters.noise_sd**2
    log_odds_covariance = covariance[SPEED] + gradient * transient_variance
    covariance[SPEED] += hyperparameters.offset_carryover * gradient * REGIME_OFFSET_VARIANCE

    # The Poisson mean is Gamma(shape, shape / mean), so the count is negative binomial.
    shape = 1 / (log_rate_covariance + gradient * log_odds_covariance)
    mean = np.exp(log_rate) * fraction * data.is_observed[step] + MIN_EXPECTED_COUNT
    log_pmf = special.gammaln(shape + count) - special.gammaln(shape)
    log_pmf += count * np.log(mean / shape) - (shape + count) * np.log1p(mean / shape)
    max_log_pmf = log_pmf.max(axis=0)
    weight = REGIME_PROBABILITY * np.exp(log_pmf - max_log_pmf)
    total_weight = weight.sum(axis=0)
    return _RegimeUpdate(
        log_rate=log_rate,
        log_odds=log_odds,
        transient_variance=transient_variance,
        state_covariance=covariance,
        log_rate_covariance=log_rate_covariance,
        log_odds_covariance=log_odds_covariance,
        mean_gain=shape * np.log((shape + count) / (shape + mean)),
        variance_gain=shape * (count + mean) / (2 * shape + count + mean),
        probability=weight / total_weight,
        log_likelihood=max_log_pmf + np.log(total_weight),
    )


def _update_state(state: _State, update: _RegimeUpdate, offset_carryover: float) -> None:
    """Replace `state` by the mean and covariance of the mixture of the regimes' posteriors."""
    probability = update.probability
    shifts = update.state_covariance * update.mean_gain
    shifts[SPEED] += offset_carryover * REGIME_OFFSET_MEAN
    mean_shift = (probability * shifts).sum(axis=1)
    # Subscripts: i and j are the state, r the regime, c the candidate, and o the origin.
    second_moment = np.einsum("irco,jrco->ijco", probability * shifts, shifts)
    state.covariance += second_moment - mean_shift * mean_shift[:, None]
    weighted_covariance = update.state_covariance * (probability * update.variance_gain)
    state.covariance -= np.einsum("irco,jrco->ijco", weighted_covariance, update.state_covariance)
    offset_variance = (probability * REGIME_OFFSET_VARIANCE).sum(axis=0)
    state.covariance[SPEED, SPEED] += offset_carryover**2 * offset_variance
    state.covariance[LEVEL, LEVEL] += (probability * REGIME_LEVEL_VARIANCE).sum(axis=0)
    state.mean += mean_shift


def _compute_mixture_moments(
    probability: FloatArray, value: FloatArray, log_variance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and standard deviation over the regimes, by the delta method."""
    mean = (probability * value).sum(axis=0)
    variance = value**2 * np.maximum(log_variance, 0) + (value - mean) ** 2
    return mean, np.sqrt((probability * variance).sum(axis=0))


def _summarise_step(
    state: _State,
    update: _RegimeUpdate,
    data: PartialCounts,
    step: int,
    hyperparameters: Hyperparameters,
) -> list[FloatArray]:
    """Return one time step of FilterResult's fields, in order. `state` is not yet updated."""
    covariance = state.covariance
    is_observed = data.is_observed[step]
    total = np.exp(update.log_rate + update.log_rate_covariance * update.mean_gain)
    log_odds = update.log_odds + update.log_odds_covariance * update.mean_gain
    fraction = special.expit(log_odds) * is_observed

    # The posterior variance of log(total * (1 - fraction)).
    log_odds_variance = covariance[SPEED, SPEED] + update.transient_variance
    predictor_covariance = update.log_rate_covariance - fraction * update.log_odds_covariance
    log_variance = covariance[LEVEL, LEVEL] + REGIME_LEVEL_VARIANCE + hyperparameters.noise_sd**2
    log_variance += fraction * (fraction * log_odds_variance - 2 * covariance[LEVEL, SPEED])
    log_variance -= predictor_covariance**2 * update.variance_gain

    # The baseline omits the speed, which is estimated from the counts that it is compared with.
    baseline = special.expit(data.log_odds[step] + REGIME_OFFSET_MEAN) * is_observed
    baseline_log_odds_variance = hyperparameters.speed_sd**2 + update.transient_variance
    baseline_log_variance = (1 - baseline) ** 2 * baseline_log_odds_variance
    return [
        *_compute_mixture_moments(update.probability, total * (1 - fraction), log_variance),
        (update.probability * total).sum(axis=0),
        *_compute_mixture_moments(update.probability, baseline, baseline_log_variance),
    ]


def filter_partial_counts(
    data: PartialCounts, hyperparameters: Hyperparameters, output_step_count: int
) -> FilterResult:
    """Run the filter for every candidate and origin. No estimate uses a later time step.

    Args:
        data: The counts so far, and the baseline log odds of having been reported.
        hyperparameters: The candidate models.
        output_step_count: The number of final time steps for which to return estimates.
    """
    innovation_variance = _compute_innovation_variance(hyperparameters)
    state = _initialise_state(data, innovation_variance)
    step_count = len(data.count)
    summaries = []
    log_likelihood = np.zeros(data.log_odds.shape[1:])
    for step in range(step_count):
        _predict_state(state, innovation_variance)
        update = _compute_regime_update(state, data, step, hyperparameters)
        log_likelihood += update.log_likelihood
        if step >= step_count - output_step_count:
            summaries.append(_summarise_step(state, update, data, step, hyperparameters))
        _update_state(state, update, hyperparameters.offset_carryover)
    unreported, unreported_sd, total, baseline, baseline_sd = np.array(summaries).swapaxes(0, 1)
    return FilterResult(unreported, unreported_sd, total, baseline, baseline_sd, log_likelihood)
