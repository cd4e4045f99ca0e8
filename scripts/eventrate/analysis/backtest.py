"""Score rolling-origin forecasts, and test the latest periods for anomalous counts."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.horizon import build_horizon
from eventrate.analysis.moving import MovingRate
from eventrate.analysis.result import StageResult
from eventrate.analysis.scoring import (
    HORIZON_TOTAL,
    ForecastScores,
    compute_coverage,
    score_multi_step,
    score_one_step,
)
from eventrate.config.prior import Prior
from eventrate.config.schema import AlertSettings, ForecastSettings
from eventrate.models.distributions import GammaMixture
from eventrate.models.dynamic.baseline import Baseline, compute_baselines, iterate_baselines
from eventrate.models.dynamic.filtering import ForwardFilter
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS, DynamicFit
from eventrate.models.dynamic.rolling_origin import RollingForecasts, compute_rolling_forecasts

BACKTEST_COLUMNS = ["period", "model", "observed", "median", "lower", "upper", "crps"]
# The nominal coverages in calibration.csv: 5% to 95% in steps of 5%.
CALIBRATION_PROBABILITIES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class AnomalyTest:
    """A test of one period's count against its predictive distribution from earlier periods."""

    period: str
    observed: float
    mean: float  # of the predictive distribution, as are the next three
    sd: float
    lower: float
    upper: float
    p_value: float
    direction: Literal["high", "low"]  # tail in which the count lies
    is_inside_interval: bool  # whether the count is inside the prediction interval
    unusual: bool  # whether the test raises an alert
    significance_level: float
    alternative: Literal["both", "high", "low"]  # alternative hypothesis
    set_aside: int  # number of recent periods that the baseline omits
    is_incomplete: bool  # if true, the count and its interval refer to the reports received so far
    uses_final_count: bool = False  # if true, the interval refers to the final count instead


@dataclass(frozen=True)
class ModelScore:
    """One model's accuracy over all one-step-ahead forecasts."""

    crps: float  # mean continuous ranked probability score; lower is better
    inside: int  # number of counts inside their prediction intervals


@dataclass(frozen=True)
class Backtest(StageResult):
    """The result of `run_backtest`."""

    periods: int  # number of scored periods; zero if the series is too short or has no dates
    models: dict[str, ModelScore]
    latest_test: AnomalyTest | None  # test of the last complete period
    # Incomplete periods that are already too high.
    early_anomalies: list[AnomalyTest] = field(default_factory=list)

    @property
    def unusual(self) -> list[AnomalyTest]:
        """The tests that raise an alert."""
        return [test for test in (self.latest_test, *self.early_anomalies) if test and test.unusual]

    @property
    def best_model(self) -> str:
        """The name of the model with the lowest mean CRPS."""
        return min(self.models, key=lambda model: self.models[model].crps)


def run_backtest(
    counts: PeriodCounts,
    moving: MovingRate | None,
    prior: Prior,
    forecast_settings: ForecastSettings,
    alert_settings: AlertSettings,
    interval_probability: float,
) -> Backtest:
    """Score each model's forecasts of the used periods, and test the latest counts.

    Args:
        counts: Count and exposure of each period.
        moving: Result of `fit_moving_rate`.
        prior: The `prior` setting.
        forecast_settings: The `forecast` setting, for the length of the horizon.
        alert_settings: The `alert` setting.
        interval_probability: Probability of each central prediction interval.
    """
    if not moving or len(counts.used_labels) <= MIN_FITTED_PERIODS:
        empty_table = pd.DataFrame(columns=BACKTEST_COLUMNS)
        return Backtest(periods=0, models={}, latest_test=None, tables={"backtest": empty_table})
    fit = moving.settled_fit
    (latest_baseline,) = compute_baselines(
        fit.series, [fit.last_index], prior.shape_and_rate
    ).values()
    horizon_length = len(build_horizon(counts, forecast_settings).labels)
    rolling = compute_rolling_forecasts(fit.series, prior.shape_and_rate, horizon_length)
    gamma_prior = GammaMixture.from_parameters(*prior.shape_and_rate)
    scores_by_model = score_one_step(rolling, gamma_prior, interval_probability)
    period_count = len(scores_by_model["moving"].observed)
    coverage_by_model = {
        model: compute_coverage(scores, CALIBRATION_PROBABILITIES)
        for model, scores in scores_by_model.items()
    }
    tables = {
        "backtest": _build_one_step_table(counts.used_labels[-period_count:], scores_by_model),
        "calibration": pd.DataFrame({"level": CALIBRATION_PROBABILITIES, **coverage_by_model}),
    }
    if rolling.multi_step:
        tables["backtest_ahead"] = _build_multi_step_table(
            rolling, gamma_prior, interval_probability
        )
    return Backtest(
        periods=period_count,
        models={
            model: ModelScore(scores.crps.mean(), int(scores.is_covered.sum()))
            for model, scores in scores_by_model.items()
        },
        latest_test=run_anomaly_test(
            counts, fit.last_index, latest_baseline, alert_settings, interval_probability
        ),
        early_anomalies=_find_early_anomalies(counts, fit, alert_settings, interval_probability),
        tables=tables,
    )


def run_anomaly_test(
    counts: PeriodCounts,
    period_index: int,
    baseline: Baseline,
    alert_settings: AlertSettings,
    interval_probability: float,
) -> AnomalyTest:
    """Test one period's count for an anomaly.

    Args:
        counts: Count and exposure of each period.
        period_index: Index of the period to test.
        baseline: Predictive distribution of its count under the null hypothesis.
        alert_settings: Significance level and direction of the test.
        interval_probability: Probability of the reported prediction interval.
    """
    observed = counts.series.count[period_index]
    predictive = baseline.count
    lower, upper = map(float, predictive.interval(interval_probability))
    p_value = float(predictive.compute_mid_p_value(observed, alert_settings.direction))
    is_upper_tail = predictive.at_least(observed) < predictive.cdf(observed)
    direction: Literal["high", "low"] = "high" if is_upper_tail else "low"
    return AnomalyTest(
        period=str(counts.labels[period_index]),
        observed=observed,
        mean=float(predictive.mean),
        sd=float(predictive.sd),
        lower=lower,
        upper=upper,
        p_value=p_value,
        direction=direction,
        is_inside_interval=bool(lower <= observed <= upper),
        unusual=p_value <= alert_settings.rate and alert_settings.direction in ("both", direction),
        significance_level=alert_settings.rate,
        alternative=alert_settings.direction,
        set_aside=len(baseline.omitted),
        is_incomplete=not counts.series.used[period_index],
    )


def _find_early_anomalies(
    counts: PeriodCounts,
    fit: DynamicFit,
    alert_settings: AlertSettings,
    interval_probability: float,
) -> list[AnomalyTest]:
    """Return the incomplete periods after `fit` whose counts are already anomalously high.

    Low counts are ignored, because reporting delay could explain them.
    """
    series = counts.nowcast_series
    first_index = fit.last_index + 1

    def run_test(period_index: int, baseline: Baseline) -> AnomalyTest:
        return run_anomaly_test(
            counts, period_index, baseline, alert_settings, interval_probability
        )

    # First, test against the count that is expected to have been reported by now.
    indices = range(first_index, len(series))
    partial_baselines = iterate_baselines(ForwardFilter(fit, series), series, fit.state, indices)
    tests = [run_test(*indexed_baseline) for indexed_baseline in partial_baselines]

    # Then test against the final count, which needs no estimate of the fraction reported.
    if counts.final_exposure is not None and counts.final_exposure[first_index:].any():
        final_exposure = counts.final_exposure[first_index:]
        final_counts = fit.predict_periods(final_exposure).predict(1)
        period_indices = first_index + np.flatnonzero(final_exposure)
        for row, period_index in enumerate(period_indices.tolist()):
            test = run_test(period_index, Baseline(final_counts[row]))
            tests.append(replace(test, uses_final_count=True))

    anomalies: dict[str, AnomalyTest] = {}
    for test in tests:
        if test.unusual and test.direction == "high":
            anomalies.setdefault(test.period, test)
    return [anomalies[period] for period in sorted(anomalies)]


def _build_one_step_table(
    period_labels: list[str], scores_by_model: dict[str, ForecastScores]
) -> pd.DataFrame:
    frames = [
        pd.DataFrame(
            {
                "period": period_labels,
                "model": model,
                "observed": scores.observed,
                "median": scores.median,
                "lower": scores.lower,
                "upper": scores.upper,
                "crps": scores.crps,
            }
        )
        for model, scores in scores_by_model.items()
    ]
    return pd.concat(frames, ignore_index=True)


def _build_multi_step_table(
    rolling: RollingForecasts, prior: GammaMixture, interval_probability: float
) -> pd.DataFrame:
    """Tabulate the scores at each lead time, and then those of the total over the horizon."""
    lead_times, scores_by_model = score_multi_step(rolling, prior, interval_probability)
    rows = []
    distinct_lead_times = set(lead_times.tolist())
    for lead_time in sorted(distinct_lead_times, key=lambda lead: (lead == HORIZON_TOTAL, lead)):
        is_selected = lead_times == lead_time
        rows += [
            {
                "ahead": "total" if lead_time == HORIZON_TOTAL else str(lead_time),
                "model": model,
                "forecasts": is_selected.sum(),
                "crps": scores.crps[is_selected].mean(),
                "inside": scores.is_covered[is_selected].sum(),
            }
            for model, scores in scores_by_model.items()
        ]
    return pd.DataFrame(rows)
