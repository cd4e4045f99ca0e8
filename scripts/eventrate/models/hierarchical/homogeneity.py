"""A test of the null hypothesis that all groups have one rate.

Counts and exposures are divided by their dispersion. Given the total count, the null hypothesis is

    count ~ Multinomial(total, exposure / sum(exposure))

Two tests are combined by a weighted Bonferroni correction: Pearson's chi-square, with weight 0.7,
and the binomial tail probability of the most extreme group, with weight 0.3. Both allow for the
uncertainty of the dispersion, through F and t distributions.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.series import FloatArray

OUTLIER_TEST_WEIGHT = 0.3  # the fraction of the significance level for the most extreme group
# Above this median dispersion, a group's estimate may be low only because it had no large cluster.
HEAVY_TAILED_DISPERSION = 5
MIN_ASYMPTOTIC_EXPECTED = 5  # the textbook condition for the chi-square approximation
SIMULATION_BATCHES = 20
SIMULATIONS_PER_BATCH = 50  # bounds memory
CANTELLI_SQUARED_Z = 4000  # a squared z-score above this has a tail probability below 1 / 4001
TIE_TOLERANCE = 1e-9  # simulated statistics within rounding error of the observed one are ties
MIN_BETA_PARAMETER = 1e-300  # betainc needs positive parameters


def _compute_chi_square(count: NDArray, expected: FloatArray) -> FloatArray:
    return np.sum((count - expected) ** 2 / expected, axis=-1)


def _compute_pearson_p_value(
    count: FloatArray, expected: FloatArray, dispersion_df: float, rng: np.random.Generator
) -> float:
    """Return the asymptotic p-value, or a Monte Carlo one if any expected count is small."""
    statistic = float(_compute_chi_square(count, expected))
    group_count = len(count)
    df = group_count - 1
    if expected.min() >= MIN_ASYMPTOTIC_EXPECTED:
        return float(special.fdtrc(df, dispersion_df, statistic / df))

    # Far in the tail, Cantelli's inequality gives a smaller p-value than the simulation could.
    total = count.sum()
    variance = 2 * df + np.sum(1 / expected) - (group_count**2 + 2 * group_count - 2) / total
    variance = np.maximum(variance, 1) + 2 * group_count**2 / dispersion_df
    if statistic - df > np.sqrt(CANTELLI_SQUARED_Z * variance):
        return 1 / (CANTELLI_SQUARED_Z + 1)

    scale = max(round(total), 1) / total  # the multinomial needs an integer total
    batches = []
    for _ in range(SIMULATION_BATCHES):
        draws = rng.multinomial(round(total * scale), expected / total, SIMULATIONS_PER_BATCH)
        batches.append(_compute_chi_square(draws / scale, expected))
    simulated = np.concatenate(batches)
    simulated *= np.maximum(dispersion_df / rng.chisquare(dispersion_df, len(simulated)), 1)
    exceedance_count = np.sum(simulated >= statistic - TIE_TOLERANCE)
    return float((1 + exceedance_count) / (len(simulated) + 1))


def _compute_outlier_p_value(
    count: FloatArray, proportion: FloatArray, dispersion_df: FloatArray
) -> float:
    """Return the smallest binomial tail probability, corrected for all groups and both tails."""
    remainder = count.sum() - count
    upper_tail = special.betainc(np.maximum(count, MIN_BETA_PARAMETER), remainder + 1, proportion)
    lower_tail = special.betainc(
        np.maximum(remainder, MIN_BETA_PARAMETER), count + 1, 1 - proportion
    )
    z_score = special.ndtri(np.minimum(upper_tail, lower_tail))
    return 2 * len(count) * special.stdtr(dispersion_df, z_score).min()


def run_homogeneity_test(
    count: FloatArray, exposure: FloatArray, dispersion: Dispersion, rng: np.random.Generator
) -> tuple[float, float]:
    """Return Pearson's chi-square statistic, and the p-value of the combined test.

    Args:
        count: Each group's count.
        exposure: Each group's exposure.
        dispersion: Each group's dispersion.
        rng: The source of the Monte Carlo draws.
    """
    if count.sum() == 0:
        return 0.0, 1.0
    factor = dispersion.factor
    if np.median(factor) > HEAVY_TAILED_DISPERSION:
        factor = np.maximum(factor, factor.mean())
    count = count / factor
    exposure = exposure / factor
    proportion = exposure / exposure.sum()
    expected = count.sum() * proportion
    df = dispersion.degrees_of_freedom
    pearson_p_value = _compute_pearson_p_value(count, expected, float(np.median(df)), rng)
    outlier_p_value = _compute_outlier_p_value(count, proportion, df)
    p_value = min(
        pearson_p_value / (1 - OUTLIER_TEST_WEIGHT), outlier_p_value / OUTLIER_TEST_WEIGHT, 1.0
    )
    return float(_compute_chi_square(count, expected)), p_value
