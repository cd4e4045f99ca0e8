"""Forecast the count of each period in the horizon, and their total, under each model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.horizon import build_horizon, count_nowcast_only_periods
from eventrate.analysis.moving import MovingRate
from eventrate.analysis.posterior import Posterior
from eventrate.analysis.result import StageResult, describe_distribution
from eventrate.config.schema import ForecastSettings
from eventrate.models.distributions import NegativeBinomialMixture


@dataclass(frozen=True)
class Forecasts(StageResult):
    """The result of `forecast_counts`."""

    by_model: dict[str, NegativeBinomialMixture]  # each is a batch over the forecast periods


def forecast_counts(
    counts: PeriodCounts,
    posterior: Posterior,
    moving: MovingRate | None,
    forecast_settings: ForecastSettings,
    interval_probability: float,
) -> Forecasts | None:
    """Return the posterior predictive distributions, or None if no period is used.

    Args:
        counts: Count and exposure of each period.
        posterior: Result of `update_posterior`.
        moving: Result of `fit_moving_rate`.
        forecast_settings: The `forecast` setting.
        interval_probability: Probability of each central prediction interval.
    """
    if posterior.constant is None:
        return None
    # A period with a nowcast gets no forecast, so that it never has two intervals.
    skipped_count = count_nowcast_only_periods(counts)
    horizon = build_horizon(counts, forecast_settings, extra_periods=skipped_count)
    exposure = horizon.exposure[skipped_count:]

    gamma_posterior = posterior.constant.distribution
    period_forecasts = {"constant": gamma_posterior.predict(exposure)}
    total_forecasts = {"constant": gamma_posterior.predict(exposure.sum())}
    if moving:
        # The dynamic model advances through periods with zero exposure, but does not predict them.
        padded_exposure = np.append(np.zeros(skipped_count), exposure)
        period_forecasts["moving"] = moving.fit.predict_periods(padded_exposure).predict(1)
        total_forecasts["moving"] = moving.fit.predict_total(padded_exposure).predict(1)

    threshold = forecast_settings.threshold
    frames = []
    for model in period_forecasts:
        period_columns = {
            "model": model,
            "period": horizon.labels[skipped_count:],
            "time": horizon.time[skipped_count:],
            "exposure": exposure,
            **_describe_forecast(period_forecasts[model], threshold, interval_probability),
        }
        total_row = {
            "model": model,
            "period": "total",
            "exposure": exposure.sum(),
            **_describe_forecast(total_forecasts[model], threshold, interval_probability),
        }
        frames += [pd.DataFrame(period_columns), pd.DataFrame([total_row])]
    return Forecasts(period_forecasts, tables={"forecast": pd.concat(frames, ignore_index=True)})


def _describe_forecast(
    predictive: NegativeBinomialMixture, threshold: float | None, interval_probability: float
) -> dict[str, Any]:
    """Return columns for a batch of distributions, or scalars for a single one."""
    statistics = describe_distribution(predictive, interval_probability)
    # Where the rate is very uncertain, a remote tail would put the mean above the interval.
    statistics["mean"] = np.minimum(statistics["mean"], np.maximum(statistics["upper"], 1))
    statistics["q25"] = predictive.quantile(0.25)[()]
    statistics["q75"] = predictive.quantile(0.75)[()]
    if threshold is not None:
        statistics["p_above_threshold"] = predictive.at_least(np.floor(threshold) + 1)[()]
    return statistics
