"""The prior predictive check: test the observed counts for a conflict with the prior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.predictive_table import build_predictive_table
from eventrate.analysis.result import Estimate, StageResult, create_rng
from eventrate.config.prior import Prior
from eventrate.models.distributions import GammaMixture

# Two-sided: a conflict is a total count in the outer 1% of either tail.
PRIOR_CONFLICT_P_VALUE = 0.02
# A density is tabulated over its central 99.9%, at enough points for a smooth curve.
DENSITY_TAIL_PROBABILITY = 0.0005
DENSITY_POINT_COUNT = 201


@dataclass(frozen=True)
class PriorCheck(StageResult):
    """The result of `check_prior`."""

    shape: float
    rate: float  # the Gamma's rate parameter; zero for Jeffreys' improper prior
    estimate: Estimate | None = None  # prior of the event rate; None if improper
    total: Estimate | None = None  # prior predictive total count; None also if no period is used
    p_value: float | None = None  # two-sided, of the observed total count

    @property
    def conflict(self) -> bool | None:
        """Whether the data conflict with the prior, or None if that cannot be tested."""
        return None if self.p_value is None else self.p_value < PRIOR_CONFLICT_P_VALUE


def check_prior(
    counts: PeriodCounts, prior: Prior, interval_probability: float, seed: int
) -> PriorCheck:
    """Compare the total count with its prior predictive distribution.

    The total is sufficient for the rate, so no other statistic bears on a prior-data conflict
    (Evans and Moshonov, 2006).

    Args:
        counts: Count and exposure of each period.
        prior: The `prior` setting.
        interval_probability: Probability of each central interval.
        seed: Seed for the simulated series.
    """
    shape, rate = prior.shape_and_rate
    if rate == 0:
        return PriorCheck(shape, rate, tables={})
    gamma_prior = GammaMixture.from_parameters(shape, rate)
    estimate = Estimate.from_distribution(gamma_prior, interval_probability)
    tables = {"prior_density": build_density_table(gamma_prior)}
    if not counts.used_labels:
        return PriorCheck(shape, rate, estimate, tables=tables)
    tables["prior_predictive"] = build_predictive_table(
        counts, gamma_prior, interval_probability, create_rng(seed, "prior")
    )
    predictive_total = gamma_prior.predict(counts.total_exposure)
    return PriorCheck(
        shape,
        rate,
        estimate,
        total=Estimate.from_distribution(predictive_total, interval_probability),
        p_value=float(predictive_total.tail_probability(counts.total_count)),
        tables=tables,
    )


def build_density_table(rate_distribution: GammaMixture) -> pd.DataFrame:
    """Tabulate the density of a proper prior or posterior, `rate_distribution`."""
    rates = np.linspace(
        rate_distribution.quantile(DENSITY_TAIL_PROBABILITY),
        rate_distribution.quantile(1 - DENSITY_TAIL_PROBABILITY),
        DENSITY_POINT_COUNT,
    )
    rates = np.maximum(rates, rates[1] / 2)  # with a shape below 1, the density diverges at zero
    return pd.DataFrame({"rate": rates, "density": rate_distribution.pdf(rates)})
