"""Directly standardised rates, with frequentist intervals.

For group g and stratum s:

    weight[g, s] = standard[s] / sum(standard) / exposure[g, s]
    rate[g]      = sum(weight[g] * count[g])
    variance[g]  = sum(weight[g]**2 * count[g]) * dispersion[g]

A rate has the Gamma interval of Fay and Feuer (1997), and a ratio the F interval of Fay (1999).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.models.distributions import get_tail_probabilities
from eventrate.models.hierarchical.overdispersion import divide_or_zero
from eventrate.series import FloatArray

MIN_SHAPE = 1e-9  # keeps the quantile functions defined for a group with no events


def _compute_gamma_quantile(
    mean: FloatArray, variance: FloatArray, probability: float
) -> FloatArray:
    scale = divide_or_zero(variance, mean)
    shape = np.maximum(divide_or_zero(mean, scale), MIN_SHAPE)
    return special.gammaincinv(shape, probability) * scale


def _compute_satterthwaite_df(mean: FloatArray, variance: FloatArray) -> FloatArray:
    return np.maximum(2 * divide_or_zero(mean**2, variance), MIN_SHAPE)


@dataclass(frozen=True)
class StandardisedRates:
    """Each group's rate. It is NaN if the group has no exposure in a stratum of the standard.

    Attributes:
        rate: The directly standardised rate.
        variance: Its sampling variance.
        max_weight: The most that one more cluster of events could add to the rate.
    """

    rate: FloatArray
    variance: FloatArray
    max_weight: FloatArray

    @classmethod
    def from_strata(
        cls,
        count: FloatArray,
        exposure: FloatArray,
        standard: FloatArray,
        dispersion_factor: FloatArray,
    ) -> StandardisedRates:
        """Standardise each group's rate.

        Args:
            count: Groups by strata.
            exposure: Groups by strata.
            standard: Each stratum's size in the standard population.
            dispersion_factor: Each group's variance-to-mean ratio.
        """
        weight = standard / standard.sum() / np.where(exposure > 0, exposure, np.nan)
        weight[:, standard == 0] = 0
        rate = np.sum(weight * count, axis=1)
        variance = np.sum(weight**2 * count, axis=1)
        return cls(rate, variance * dispersion_factor, weight.max(axis=1) * dispersion_factor)

    @property
    def _upper_moments(self) -> tuple[FloatArray, FloatArray]:
        """The rate and variance with one more event in the stratum of largest weight."""
        return self.rate + self.max_weight, self.variance + self.max_weight**2

    def compute_interval(self, interval_probability: float) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper bounds of the rates.

        Args:
            interval_probability: The confidence level.
        """
        lower, upper = get_tail_probabilities(interval_probability)
        return (
            _compute_gamma_quantile(self.rate, self.variance, lower),
            _compute_gamma_quantile(*self._upper_moments, upper),
        )

    def compute_reference_ratios(
        self, reference_index: int, interval_probability: float
    ) -> FloatArray:
        """Return rows of estimates, lower bounds and upper bounds of the rate ratios.

        Args:
            reference_index: The denominator's group. Every ratio is NaN if it has no events.
            interval_probability: The confidence level.
        """
        if self.rate[reference_index] == 0:
            return np.full((3, len(self.rate)), np.nan)
        upper_rate, upper_variance = self._upper_moments
        df = _compute_satterthwaite_df(self.rate, self.variance)
        upper_df = _compute_satterthwaite_df(upper_rate, upper_variance)
        lower_tail, upper_tail = get_tail_probabilities(interval_probability)
        lower_quantile = special.fdtri(df, upper_df[reference_index], lower_tail)
        upper_quantile = special.fdtri(upper_df, df[reference_index], upper_tail)
        estimate = self.rate / self.rate[reference_index]
        lower = self.rate / upper_rate[reference_index] * lower_quantile
        upper = upper_rate / self.rate[reference_index] * upper_quantile
        ratios = np.array([estimate, lower, upper])
        ratios[:, reference_index] = estimate[reference_index]
        return ratios
