"""The exact posterior of one change of rate at an unknown date."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture, compute_log_normaliser
from eventrate.series import FloatArray, IndexArray


@dataclass(frozen=True)
class ChangePointPosterior:
    """Each array and mixture has an element for each period in which the new rate may start."""

    start_indices: IndexArray
    before: GammaMixture
    after: GammaMixture


def fit_change_point(
    count: FloatArray, exposure: FloatArray, prior: tuple[float, float] | None = None
) -> ChangePointPosterior:
    """Return the posterior, with a uniform prior on the date.

    Args:
        count: Of each period.
        exposure: Of each period. It is zero where a period is not used.
        prior: Shape and rate for both rates. The default is worth one event at the average rate.
    """
    shape, rate = prior or (1, exposure.sum() / (count.sum() + JEFFREYS_SHAPE))
    first_index, last_index = np.flatnonzero(exposure > 0)[[0, -1]]
    candidates = slice(first_index, last_index)
    earlier_count = np.cumsum(count)[candidates]
    earlier_exposure = np.cumsum(exposure)[candidates]
    before = shape + earlier_count, rate + earlier_exposure
    after = shape + (count.sum() - earlier_count), rate + (exposure.sum() - earlier_exposure)
    weight = special.softmax(compute_log_normaliser(*before) + compute_log_normaliser(*after))
    start_indices = np.arange(first_index, last_index) + 1
    return ChangePointPosterior(
        start_indices, GammaMixture(*before, weight), GammaMixture(*after, weight)
    )
