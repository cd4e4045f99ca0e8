"""The posterior of a constant event rate, by the Gamma-Poisson conjugate update.

    prior:       event rate ~ Gamma(shape, rate)
    likelihood:  count[t]   ~ Poisson(event rate * exposure[t]), independently
    posterior:   event rate ~ Gamma(shape + total count, rate + total exposure)

See Gelman and others, Bayesian Data Analysis (third edition), section 2.6.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.prior import build_density_table
from eventrate.analysis.result import Estimate, StageResult, describe_distribution
from eventrate.config.prior import Prior
from eventrate.models.conjugate import build_alternative_priors, compute_garwood_interval
from eventrate.models.distributions import GammaMixture
from eventrate.series import FloatArray


def apply_conjugate_update(
    prior: GammaMixture, event_count: float | FloatArray, exposure: float | FloatArray
) -> GammaMixture:
    """Return the posterior Gamma(shape + event_count, rate + exposure).

    Args:
        prior: Gamma distribution of the event rate per unit of exposure.
        event_count: Total count. An array gives one posterior for each element.
        exposure: Total exposure of that count, in the prior's unit.
    """
    shape, rate = prior.get_parameters()
    return GammaMixture.from_parameters(shape + event_count, rate + exposure)


def update_posterior(counts: PeriodCounts, prior: Prior, interval_probability: float) -> Posterior:
    """Update the prior with the used periods, and tabulate the result.

    Args:
        counts: Count and exposure of each period.
        prior: The `prior` setting.
        interval_probability: Probability of each central credible interval.
    """
    prior_shape, prior_rate = prior.shape_and_rate
    gamma_prior = GammaMixture.from_parameters(prior_shape, prior_rate)
    posterior = apply_conjugate_update(gamma_prior, counts.total_count, counts.total_exposure)

    prior_row = {"distribution": "prior", **_describe_gamma(gamma_prior, interval_probability)}
    if not counts.used_labels:
        return Posterior(constant=None, tables={"posterior": pd.DataFrame([prior_row])})

    estimate = _describe_gamma(posterior, interval_probability)
    constant = ConstantRate(
        **estimate,
        prior_weight=prior_rate / (prior_rate + counts.total_exposure),
        with_excluded=_add_excluded_periods(counts, posterior, interval_probability),
    )
    tables = {
        "posterior": pd.DataFrame([prior_row, {"distribution": "posterior", **estimate}]),
        "posterior_density": build_density_table(posterior),
        "updates": _build_updates_table(counts, gamma_prior, interval_probability),
        "sensitivity": _build_sensitivity_table(
            counts, prior_shape, prior_rate, interval_probability
        ),
    }
    return Posterior(constant, tables=tables)


@dataclass(frozen=True)
class GammaEstimate(Estimate):
    """The summary of a Gamma distribution, with its parameters."""

    shape: float
    rate: float  # the Gamma's rate parameter, in units of exposure

    @property
    def distribution(self) -> GammaMixture:
        return GammaMixture.from_parameters(self.shape, self.rate)


@dataclass(frozen=True)
class EstimateWithExcluded(GammaEstimate):
    """The posterior if the complete periods in the `exclude` setting were used too."""

    periods: list[str]  # labels of those periods


@dataclass(frozen=True)
class ConstantRate(GammaEstimate):
    """The posterior from the used periods."""

    prior_weight: float  # weight of the prior mean in the posterior mean
    with_excluded: EstimateWithExcluded | None  # None unless a complete period is excluded


@dataclass(frozen=True)
class Posterior(StageResult):
    """The result of `update_posterior`."""

    constant: ConstantRate | None  # None if no period is used


def _describe_gamma(gamma: GammaMixture, interval_probability: float) -> dict[str, Any]:
    """Return the fields of a GammaEstimate. The statistics of an improper prior are NaN."""
    shape, rate = gamma.get_parameters()
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = describe_distribution(gamma, interval_probability)
    if not rate.any():
        statistics = dict.fromkeys(statistics, np.nan)
    return {"shape": shape, "rate": rate, **statistics}


def _build_updates_table(
    counts: PeriodCounts, prior: GammaMixture, interval_probability: float
) -> pd.DataFrame:
    """Tabulate the posterior after each used period."""
    series = counts.series
    cumulative_count = np.cumsum(series.count[series.used])
    cumulative_exposure = np.cumsum(series.exposure[series.used])
    posteriors = apply_conjugate_update(prior, cumulative_count, cumulative_exposure)
    return pd.DataFrame(
        {
            "period": counts.used_labels,
            "time": series.time[series.used],
            **_describe_gamma(posteriors, interval_probability),
        }
    )


def _build_sensitivity_table(
    counts: PeriodCounts, prior_shape: float, prior_rate: float, interval_probability: float
) -> pd.DataFrame:
    """Tabulate the posterior under alternative priors, and the frequentist estimate."""
    event_count = counts.total_count
    exposure = counts.total_exposure
    priors = {
        "As configured": (prior_shape, prior_rate),
        **build_alternative_priors(prior_shape, prior_rate, event_count, exposure),
    }
    rows = []
    for label, (shape, rate) in priors.items():
        prior = GammaMixture.from_parameters(shape, rate)
        posterior = apply_conjugate_update(prior, event_count, exposure)
        statistics = describe_distribution(posterior, interval_probability)
        rows.append({"prior": label, "prior_shape": shape, "prior_rate": rate, **statistics})
    lower, upper = compute_garwood_interval(event_count, exposure, interval_probability)
    frequentist_estimate = {"mean": event_count / exposure, "lower": lower, "upper": upper}
    rows.append({"prior": "None: exact frequentist", **frequentist_estimate})
    return pd.DataFrame(rows)


def _add_excluded_periods(
    counts: PeriodCounts, posterior: GammaMixture, interval_probability: float
) -> EstimateWithExcluded | None:
    periods = counts.periods
    excluded = periods[(periods.status == PeriodStatus.EXCLUDED) & periods.complete]
    if excluded.empty:
        return None
    updated = apply_conjugate_update(posterior, excluded["count"].sum(), excluded.exposure.sum())
    return EstimateWithExcluded(
        **_describe_gamma(updated, interval_probability), periods=list(excluded.period)
    )
