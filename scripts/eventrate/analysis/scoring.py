"""Score rolling-origin forecasts of the dynamic model against two baseline models.

The models are "moving" (dynamic), "constant" (the conjugate posterior at the origin) and
"last_period" (a Poisson at the rate observed in the origin period).
"""

from dataclasses import dataclass

import numpy as np

from eventrate.analysis.posterior import apply_conjugate_update
from eventrate.models.distributions import GammaMixture, NegativeBinomialMixture
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS
from eventrate.models.dynamic.rolling_origin import RollingForecasts
from eventrate.series import BoolArray, CountSeries, FloatArray, IndexArray

# In place of a lead time, marks a forecast of the total over the horizon.
HORIZON_TOTAL = 0
# Avoids division by zero where the probability of the observed count underflows.
MIN_PROBABILITY_MASS = 1e-12


@dataclass(frozen=True)
class ForecastScores:
    """One model's forecasts and their scores. Each array has one element for each forecast."""

    observed: FloatArray
    median: FloatArray
    lower: FloatArray
    upper: FloatArray
    crps: FloatArray  # continuous ranked probability score; lower is better
    probability_below: FloatArray  # P(X < observed)
    probability_above: FloatArray  # P(X > observed)

    @property
    def is_covered(self) -> BoolArray:
        """Whether each prediction interval contains its observed count."""
        return (self.lower <= self.observed) & (self.observed <= self.upper)


def score_one_step(
    rolling: RollingForecasts, prior: GammaMixture, interval_probability: float
) -> dict[str, ForecastScores]:
    """Return each model's one-step-ahead scores, for the used periods after the first three.

    Args:
        rolling: The dynamic model's forecasts.
        prior: Prior of the constant-rate model.
        interval_probability: Probability of the prediction intervals.
    """
    series = rolling.series
    used_indices = np.flatnonzero(series.used)
    targets = used_indices[MIN_FITTED_PERIODS:]
    origins = used_indices[MIN_FITTED_PERIODS - 1 : -1]
    forecasts = _add_baselines(rolling.one_step, series, prior, origins, series.exposure[targets])
    return _score_models(forecasts, series.count[targets], interval_probability)


def score_multi_step(
    rolling: RollingForecasts, prior: GammaMixture, interval_probability: float
) -> tuple[IndexArray, dict[str, ForecastScores]]:
    """Score the forecasts over the full horizon from each rolling origin.

    Args:
        rolling: The dynamic model's forecasts, with at least one multi-step forecast.
        prior: Prior of the constant-rate model.
        interval_probability: Probability of the prediction intervals.

    Returns:
        The lead time of each forecast in periods, or HORIZON_TOTAL; and each model's scores.
    """
    origins = []
    lead_times = []
    target_spans = []
    for forecast in rolling.multi_step:
        for target in forecast.targets:
            origins.append(forecast.origin)
            lead_times.append(target - forecast.origin)
            target_spans.append([target])
        if forecast.has_total:
            origins.append(forecast.origin)
            lead_times.append(HORIZON_TOTAL)
            target_spans.append(list(forecast.targets))
    counts, exposure = rolling.series.observed
    observed = np.array([counts[span].sum() for span in target_spans])
    target_exposure = np.array([exposure[span].sum() for span in target_spans])
    dynamic_forecast = NegativeBinomialMixture.concatenate(
        [forecast.predictive for forecast in rolling.multi_step]
    )
    forecasts = _add_baselines(
        dynamic_forecast, rolling.series, prior, np.array(origins), target_exposure
    )
    return np.array(lead_times), _score_models(forecasts, observed, interval_probability)


def compute_coverage(scores: ForecastScores, interval_probabilities: FloatArray) -> FloatArray:
    """Return the empirical coverage of central prediction intervals.

    This uses the non-randomised probability integral transform (PIT) of Czado, Gneiting and Held
    (2009). A count on a bound is covered fractionally, so that small counts can be calibrated too.

    Args:
        scores: One model's forecasts.
        interval_probabilities: Nominal coverage of each interval.
    """
    observed_mass = 1 - scores.probability_below - scores.probability_above
    observed_mass = np.maximum(observed_mass, MIN_PROBABILITY_MASS)

    def compute_pit_cdf(probabilities: FloatArray) -> FloatArray:
        fraction = (probabilities[:, None] - scores.probability_below) / observed_mass
        return np.clip(fraction, 0, 1).mean(axis=1)

    below_upper_bound = compute_pit_cdf((1 + interval_probabilities) / 2)
    below_lower_bound = compute_pit_cdf((1 - interval_probabilities) / 2)
    return below_upper_bound - below_lower_bound


def _add_baselines(
    dynamic_forecast: NegativeBinomialMixture,
    series: CountSeries,
    prior: GammaMixture,
    origins: IndexArray,
    target_exposure: FloatArray,
) -> dict[str, NegativeBinomialMixture]:
    """Return every model's forecasts. Each uses the periods up to and including its origin."""
    counts, exposure = series.observed
    cumulative_count = np.cumsum(counts)[origins]
    cumulative_exposure = np.cumsum(exposure)[origins]
    posterior = apply_conjugate_update(prior, cumulative_count, cumulative_exposure)
    naive_mean = counts[origins] * (target_exposure / exposure[origins])
    return {
        "constant": posterior.predict(target_exposure),
        "moving": dynamic_forecast,
        "last_period": NegativeBinomialMixture.poisson(naive_mean),
    }


def _score_models(
    forecasts: dict[str, NegativeBinomialMixture], observed: FloatArray, interval_probability: float
) -> dict[str, ForecastScores]:
    scores = {}
    for model, predictive in forecasts.items():
        lower, upper = predictive.interval(interval_probability)
        scores[model] = ForecastScores(
            observed=observed,
            median=predictive.quantile(0.5),
            lower=lower,
            upper=upper,
            crps=predictive.crps(observed),
            probability_below=1 - predictive.at_least(observed),
            probability_above=predictive.at_least(observed + 1),
        )
    return scores
