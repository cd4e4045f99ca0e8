"""Posterior predictive checks of the constant-rate model (Gelman, Meng and Stern, 1996).

Each check compares a test statistic of the observed series with its distribution over series
replicated from the posterior.
"""

import math
from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np

from eventrate.models.distributions import GammaMixture, NegativeBinomialMixture
from eventrate.series import CountSeries, FloatArray

# The number of tails in which each check can fail, by its published name.
TAIL_COUNTS = {"dispersion": 2, "trend": 2, "lag1": 2, "extremes": 1}
# Bound on the probability that any check fails when the rate is constant.
FAMILYWISE_ERROR_RATE = 0.05
# A check that passes only because of the Bonferroni correction is reported as borderline.
BORDERLINE_P_VALUE = 0.05
# Two residuals about their own mean make all the statistics equivalent.
MIN_PERIODS = 3
# An autocorrelation needs more than one pair of consecutive periods.
MIN_ADJACENT_PAIRS = 2
# A long series gets fewer replicates, to keep the number of simulated counts near the target.
TARGET_SIMULATED_COUNTS = 2_000_000
MIN_REPLICATES = 2_000
MAX_REPLICATES = 10_000
# Bounds the memory of one batch of replicates.
MAX_COUNTS_PER_BATCH = 500_000
# NumPy's Poisson sampler rejects a mean near the limit of int64.
MAX_POISSON_MEAN = 1e18
# Statistics this close are tied. Small counts give many ties, which rounding would break.
TIE_TOLERANCE = 1e-9
# Avoids 0 / 0 for a series whose residuals are all zero.
MIN_SUM_OF_SQUARES = 1e-12


class Verdict(StrEnum):
    """The values of the `verdict` column of checks.csv."""

    PASSES = auto()
    BORDERLINE = auto()
    FAILS = auto()


@dataclass(frozen=True)
class PredictiveCheck:
    """The result of one check."""

    name: str  # key of TAIL_COUNTS
    observed: float  # statistic of the observed series
    replicated: FloatArray  # statistic of each replicated series
    p_value: float  # one-sided, in the tail in which `observed` lies
    is_upper_tail: bool
    threshold: float  # the check fails if `p_value` is below this

    @property
    def passed(self) -> bool:
        return self.p_value >= self.threshold

    @property
    def verdict(self) -> Verdict:
        if not self.passed:
            return Verdict.FAILS
        return Verdict.BORDERLINE if self.p_value < BORDERLINE_P_VALUE else Verdict.PASSES


def run_checks(
    series: CountSeries, posterior: GammaMixture, is_ordered: bool, rng: np.random.Generator
) -> list[PredictiveCheck]:
    """Return every check that applies, with a Bonferroni correction over all their tails.

    Args:
        series: Observed counts, of which only the used periods are checked.
        posterior: Single-component posterior of the rate.
        is_ordered: Whether the periods are ordered in time, as `trend` and `lag1` require.
        rng: Source of the replicates.
    """
    counts = series.count[series.used]
    if len(counts) < MIN_PERIODS:
        return []
    observed = _compute_statistics(counts[None], series, is_ordered)
    replicated = _replicate_statistics(series, posterior, is_ordered, rng)
    threshold = FAMILYWISE_ERROR_RATE / sum(TAIL_COUNTS[name] for name in observed)
    return [
        _evaluate_check(name, value, replicated[name], threshold)
        for name, (value,) in observed.items()
    ]


def simulate_series(
    rate_distribution: GammaMixture,
    exposure: FloatArray,
    series_count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Return Poisson counts, with one series in each row and one draw of the rate for each series.

    Args:
        rate_distribution: Single-component prior or posterior of the rate.
        exposure: Exposure of each period.
        series_count: Number of series.
        rng: Source of the draws.
    """
    rates = rng.gamma(rate_distribution.shape, 1 / rate_distribution.rate, series_count)
    means = np.minimum(rates[:, None] * exposure, MAX_POISSON_MEAN)
    return rng.poisson(means).astype(float)


def compute_expected_frequencies(predictive: NegativeBinomialMixture, max_count: int) -> FloatArray:
    """Return the expected number of periods with each count from 0 to `max_count`.

    Args:
        predictive: Batch with the predictive distribution of each period.
        max_count: Largest count, inclusive.
    """
    return np.array([predictive.pmf(count).sum() for count in range(max_count + 1)])


def _compute_statistics(
    counts: FloatArray, series: CountSeries, is_ordered: bool
) -> dict[str, FloatArray]:
    """Return the test statistics of each row of `counts`.

    All are functions of the Pearson residuals about the row's own maximum-likelihood rate, so the
    fitted rate cannot reproduce them by construction.
    """
    exposure = series.exposure[series.used]
    exposure_fraction = exposure / exposure.sum()
    total = counts.sum(axis=1)
    sqrt_total = np.sqrt(np.maximum(total, 1))
    expected = total[:, None] * exposure_fraction
    residuals = (counts - expected) / np.sqrt(exposure_fraction) / sqrt_total[:, None]
    # einsum and sum, unlike BLAS, add in the same order at any number of cores.
    chi_square = np.einsum("ij,ij->i", residuals, residuals)
    # The index of dispersion: Pearson's chi-square over its degrees of freedom.
    statistics = {"dispersion": chi_square / (len(exposure) - 1)}
    if is_ordered:
        # The score statistic for a log-linear trend (the Cochran-Armitage test for Poisson counts).
        time = series.time[series.used]
        centred_time = time - np.sum(exposure_fraction * time)
        time_variance = np.sum(exposure_fraction * centred_time**2)
        contrast = centred_time * np.sqrt(exposure_fraction / time_variance)
        statistics["trend"] = np.einsum("ij,j->i", residuals, contrast)
        # The lag-1 autocorrelation, over pairs of used periods that are consecutive.
        used_indices = np.flatnonzero(series.used)
        is_adjacent = (np.diff(used_indices) == 1).astype(float)
        if is_adjacent.sum() >= MIN_ADJACENT_PAIRS:
            products = np.einsum("ij,ij,j->i", residuals[:, 1:], residuals[:, :-1], is_adjacent)
            statistics["lag1"] = products / np.maximum(chi_square, MIN_SUM_OF_SQUARES)
    # The largest absolute residual.
    statistics["extremes"] = np.maximum(residuals.max(axis=1), -residuals.min(axis=1))
    return statistics


def _replicate_statistics(
    series: CountSeries, posterior: GammaMixture, is_ordered: bool, rng: np.random.Generator
) -> dict[str, FloatArray]:
    exposure = series.exposure[series.used]
    period_count = len(exposure)
    replicate_count = int(
        np.clip(TARGET_SIMULATED_COUNTS // period_count, MIN_REPLICATES, MAX_REPLICATES)
    )
    batch_size = int(np.clip(MAX_COUNTS_PER_BATCH // period_count, 1, replicate_count))
    batches = []
    for _ in range(math.ceil(replicate_count / batch_size)):
        counts = simulate_series(posterior, exposure, batch_size, rng)
        batches.append(_compute_statistics(counts, series, is_ordered))
    return {
        name: np.concatenate([batch[name] for batch in batches])[:replicate_count]
        for name in batches[0]
    }


def _evaluate_check(
    name: str, observed: float, replicated: FloatArray, threshold: float
) -> PredictiveCheck:
    # Monte Carlo p-values count the observed series as a replicate, so they are never zero.
    difference = replicated - observed
    upper_p_value = (1 + np.sum(difference >= -TIE_TOLERANCE)) / (1 + len(replicated))
    lower_p_value = (1 + np.sum(difference <= TIE_TOLERANCE)) / (1 + len(replicated))
    is_upper_tail = bool(TAIL_COUNTS[name] == 1 or upper_p_value <= lower_p_value)
    p_value = upper_p_value if is_upper_tail else lower_p_value
    return PredictiveCheck(name, observed, replicated, p_value, is_upper_tail, threshold)
