"""The marginal distribution of the reporting delay, estimated from right-truncated data."""

from dataclasses import dataclass

import numpy as np

from eventrate.models.nowcast.triangle import MIN_DISCOUNT_WEIGHT, TimeSteps
from eventrate.series import FloatArray

# The half-life is lengthened until it spans this many events, so that sparse data are not noisy.
MIN_EVENTS_PER_HALF_LIFE = 200
MIN_RISK_SET_WEIGHT = 1e-6  # prevents division by zero
CDF_TOLERANCE = 1e-9  # keeps rounding error from moving a quantile by one time step


@dataclass(frozen=True)
class DelayDistribution:
    """A distribution over delays of 0, 1, 2, ... time steps.

    Attributes:
        cdf: The fraction of events reported within each delay. The last is 1.
    """

    cdf: FloatArray

    def quantile(self, p: float) -> int:
        """Return the smallest delay whose `cdf` is at least `p`.

        Args:
            p: A probability.
        """
        return int(np.searchsorted(self.cdf, p - CDF_TOLERANCE))


def estimate_delay_distribution(
    event_steps: TimeSteps, delays: TimeSteps, counts: FloatArray, latest_step: int, half_life: int
) -> DelayDistribution:
    """Return the Lynden-Bell (1971) product-limit estimate, with older events discounted.

    cdf(d) is the product of 1 - h(k) over k > d. The reverse-time hazard h(k) is the weight of the
    events with delay k, divided by that of the risk set: the events with delay <= k <= age.

    Args:
        event_steps: The time step of each group of events.
        delays: Each group's delay, in time steps.
        counts: The number of events in each group.
        latest_step: The time step at which the delays are truncated.
        half_life: The minimum half-life of the discount, in time steps.
    """
    ages = latest_step - event_steps
    bin_count = int(np.max(ages, initial=0)) + 2
    counts_by_age = np.bincount(ages, counts, bin_count)
    min_half_life = np.searchsorted(np.cumsum(counts_by_age), MIN_EVENTS_PER_HALF_LIFE)
    discount = 0.5 ** (ages / max(half_life, int(min_half_life)))
    weights = counts * (discount + MIN_DISCOUNT_WEIGHT)
    entering = np.bincount(delays, weights, bin_count)
    leaving = np.bincount(ages + 1, weights, bin_count)
    risk_set = np.maximum(np.cumsum(entering - leaving), MIN_RISK_SET_WEIGHT)
    reverse_hazard = np.clip(entering / risk_set, 0, 1)
    cdf = np.cumprod(1 - reverse_hazard[:0:-1])[::-1]
    return DelayDistribution(np.append(cdf, 1))
