"""Rate ratios for an interrupted time series: after a date against before it, or a forecast."""

from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq

from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture, get_tail_probabilities
from eventrate.series import BoolArray, CountSeries

# Brackets the root search. exp() overflows a little above this.
MAX_LOG_RATIO = 700


@dataclass(frozen=True)
class RateRatio:
    """The posterior median of a rate ratio, and its interval unless that is withheld."""

    median: float
    lower: float | None
    upper: float | None

    @property
    def excludes_one(self) -> bool:
        """Whether there is an interval and it excludes 1."""
        return not (self.lower or 0) <= 1 <= (self.upper or np.inf)


def estimate_rate_ratio(
    event_count: float, expected_count: GammaMixture, interval_probability: float
) -> RateRatio:
    """Return the posterior of the ratio of a count's Poisson mean to its expected value.

    Under Jeffreys' prior the mean is Gamma(1/2 + event_count, 1). Its ratio to an independent
    Gamma has a scaled beta prime distribution, so the quantiles need no simulation.

    Args:
        event_count: Observed count.
        expected_count: Distribution of its mean in the absence of an effect.
        interval_probability: Probability of the central interval.
    """
    log_rate = np.log(expected_count.rate)

    def compute_cdf_residual(log_ratio: float, probability: float) -> float:
        beta_variate = special.expit(log_ratio - log_rate)
        component_cdf = special.betainc(
            JEFFREYS_SHAPE + event_count, expected_count.shape, beta_variate
        )
        return np.sum(expected_count.weight * component_cdf) - probability

    log_quantiles = [
        brentq(compute_cdf_residual, -MAX_LOG_RATIO, MAX_LOG_RATIO, args=(probability,))
        for probability in (0.5, *get_tail_probabilities(interval_probability))
    ]
    return RateRatio(*np.exp(log_quantiles))


def estimate_crude_ratio(
    series: CountSeries, is_before: BoolArray, is_after: BoolArray, interval_probability: float
) -> RateRatio:
    """Return the ratio of two constant rates, after over before, each with Jeffreys' prior.

    Args:
        series: Counts and exposures.
        is_before: Mask of the periods in the denominator.
        is_after: Mask of the periods in the numerator.
        interval_probability: Probability of the central interval.
    """
    counts, exposure = series.observed
    exposure_ratio = exposure[is_before].sum() / exposure[is_after].sum()
    expected_count = GammaMixture.from_parameters(
        JEFFREYS_SHAPE + counts[is_before].sum(), exposure_ratio
    )
    return estimate_rate_ratio(counts[is_after].sum(), expected_count, interval_probability)
