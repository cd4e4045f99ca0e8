"""The transition of the dynamic state from one period to the next.

Arrays have the elements of the state on their first axis, and the points on their last.
"""

from dataclasses import dataclass, replace

import numpy as np

from eventrate.models.dynamic.hyperparameters import SLOPE_MEMORY_YEARS, Hyperparameters
from eventrate.series import FloatArray, IndexArray

SLOPE, LEVEL, FLUCTUATION, PREVIOUS_FLUCTUATION = range(4)
DYNAMIC_COUNT = 4
SIGNAL = slice(LEVEL, FLUCTUATION + 1)  # the elements that are added to the log rate


@dataclass(frozen=True)
class Dynamics:
    """A damped local linear trend and an AR(2) process, at each point of the hyperparameters."""

    period_years: float
    slope_correlation: float
    lag_1: FloatArray
    lag_2: FloatArray
    innovation_variance: FloatArray  # of the slope, level and fluctuation
    initial_variance: FloatArray  # the same in the first period
    noise_variance: FloatArray

    @classmethod
    def from_hyperparameters(cls, values: Hyperparameters, periods_per_year: int) -> Dynamics:
        """Convert standard deviations in a year to variances in a period."""
        period_years = 1 / periods_per_year
        slope_correlation = float(np.exp(-period_years / SLOPE_MEMORY_YEARS))
        # The AR(2) polynomial has two real roots, so a fluctuation fades without oscillating.
        slow_root = np.exp(-1 / values.memory)
        fast_root = slow_root * values.momentum_odds / (1 + values.momentum_odds)
        lag_1 = slow_root + fast_root
        lag_2 = -slow_root * fast_root
        correlation = lag_1 / (1 - lag_2)
        variance = values.fluctuation_sd**2

        slope_variance = values.slope_sd**2
        level_variance = values.level_sd**2 * period_years
        innovation_variance = [
            slope_variance * (1 - slope_correlation**2),
            level_variance,
            variance * (1 - correlation**2) * (1 - lag_2**2),
        ]
        return cls(
            period_years=period_years,
            slope_correlation=slope_correlation,
            lag_1=lag_1,
            lag_2=lag_2,
            innovation_variance=np.array(innovation_variance),
            initial_variance=np.array([slope_variance, level_variance, variance]),
            noise_variance=values.noise_sd**2,
        )

    def __getitem__(self, index: IndexArray) -> Dynamics:
        """Select points."""
        arrays = {name: value for name, value in vars(self).items() if np.ndim(value)}
        return replace(self, **{name: value[..., index] for name, value in arrays.items()})

    def advance(self, state: FloatArray) -> None:
        """Multiply `state` by the transition matrix, in place."""
        slope, level, fluctuation, previous = state[:DYNAMIC_COUNT]
        level += self.period_years * slope
        slope *= self.slope_correlation
        lagged_term = self.lag_2 * previous
        previous[...] = fluctuation
        fluctuation *= self.lag_1
        fluctuation += lagged_term
