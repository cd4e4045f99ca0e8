"""Find a peak or trough of a fitted rate, which a comparison of its two ends would miss."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.models.dynamic.normal_mixture import NormalMixture

# An extreme differs from both ends by this factor, and by this many standard deviations.
MIN_EXTREME_RATIO = 1.25
MIN_EXTREME_SCORE = special.ndtri(0.975)


@dataclass(frozen=True)
class Extreme:
    """The period in which a rate was highest or lowest."""

    index: int
    period: str
    rate: float
    is_peak: bool


def find_extreme(counts: PeriodCounts, log_rate: NormalMixture, span: range) -> Extreme | None:
    """Return the maximum if it is clear of both ends, or else the minimum if that is.

    Args:
        counts: For the periods' labels.
        log_rate: A batch with an element for each period of `span`.
        span: Indices of consecutive periods.
    """
    mean = log_rate.mean
    for sign in (1, -1):
        row = int(np.argmax(sign * mean))
        difference = sign * (mean[row] - mean[[0, -1]])
        # Treating the periods as independent overstates the uncertainty of their difference.
        sd = np.hypot(log_rate[row].sd, log_rate[np.array([0, -1])].sd)
        if np.all(difference > np.maximum(np.log(MIN_EXTREME_RATIO), MIN_EXTREME_SCORE * sd)):
            return Extreme(
                span[row], str(counts.labels[span[row]]), float(np.exp(mean[row])), sign > 0
            )
    return None
