"""Comparisons of groups: posterior ranks, ratios to a reference, and false discovery control.

Ranks come from joint draws of the model in pooling.py. Ratios are not pooled. Under Jeffreys priors

    rate[g] ~ Gamma(count[g] + 0.5, exposure[g])

and the ratio of two independent Gamma variables has a scaled beta prime distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eventrate.models.distributions import JEFFREYS_SHAPE, get_tail_probabilities
from eventrate.models.hierarchical.pooled_rates import PooledRates
from eventrate.series import BoolArray, FloatArray

# The number of joint draws is DRAW_BUDGET / groups, within DRAW_COUNT_RANGE, which bounds the cost.
DRAW_BUDGET = 1_000_000
DRAW_COUNT_RANGE = (1_000, 10_000)
DRAWS_PER_BATCH = 50  # bounds memory
MIN_RANKED_RATE = 1e-300  # a draw that underflows to 0 still ranks above the unranked groups


@dataclass(frozen=True)
class Ranking:
    """Each group's position among the groups. Rank 1 is the highest rate.

    Attributes:
        probability_above: The probability of a rate above the overall rate.
        rank_lower: The lower bound of the rank's interval.
        rank_upper: The upper bound of the rank's interval.
        probability_highest: The probability of rank 1.
    """

    probability_above: FloatArray
    rank_lower: FloatArray
    rank_upper: FloatArray
    probability_highest: FloatArray


def rank_groups(
    pooled: PooledRates,
    exposure: FloatArray,
    is_ranked: BoolArray,
    interval_probability: float,
    rng: np.random.Generator,
) -> Ranking:
    """Summarise joint draws, since a rank and the overall rate depend on every group.

    Args:
        pooled: The posterior of the rates.
        exposure: Each group's weight in the overall rate.
        is_ranked: The groups to rank. The others are ranked last.
        interval_probability: The probability in each rank's central interval.
        rng: The source of the draws.
    """
    group_count = len(pooled.count)
    batch_count = int(np.clip(DRAW_BUDGET // group_count, *DRAW_COUNT_RANGE)) // DRAWS_PER_BATCH
    draw_count = batch_count * DRAWS_PER_BATCH
    above_count = np.zeros(group_count)
    ranks = np.empty((draw_count, group_count), dtype=np.uint16)
    for start in range(0, draw_count, DRAWS_PER_BATCH):
        rates = pooled.draw_rates(DRAWS_PER_BATCH, rng)
        overall_rate = np.einsum("ij,j->i", rates, exposure) / exposure.sum()
        above_count += np.sum(rates > overall_rate[:, None], axis=0)
        order = np.argsort(-(rates + MIN_RANKED_RATE) * is_ranked, axis=1)
        batch_ranks = ranks[start : start + DRAWS_PER_BATCH]
        np.put_along_axis(batch_ranks, order, np.arange(1, group_count + 1), axis=1)
    ranks.sort(axis=0, kind="stable")
    lower, upper = (
        ranks[round(probability * (draw_count - 1))].astype(float)
        for probability in get_tail_probabilities(interval_probability)
    )
    return Ranking(above_count / draw_count, lower, upper, np.mean(ranks == 1, axis=0))


def compute_reference_ratios(
    reference_index: int, count: FloatArray, exposure: FloatArray, interval_probability: float
) -> FloatArray:
    """Return rows of medians, lower bounds and upper bounds of rate[g] / rate[reference_index].

    Args:
        reference_index: The denominator's group. Every ratio is NaN if it has no events.
        count: Each group's count, divided by its dispersion.
        exposure: Each group's exposure, divided by its dispersion.
        interval_probability: The probability in each central interval.
    """
    shape = count + JEFFREYS_SHAPE
    probabilities = np.array([0.5, *get_tail_probabilities(interval_probability)])[:, None]
    beta_quantile = special.betaincinv(shape, shape[reference_index], probabilities)
    # 1 - beta_quantile, without cancellation.
    complement = special.betaincinv(shape[reference_index], shape, 1 - probabilities)
    ratios = beta_quantile / complement * exposure[reference_index] / exposure
    ratios[:, reference_index] = 1
    return ratios if count[reference_index] > 0 else np.full_like(ratios, np.nan)


def adjust_for_false_discoveries(p_values: FloatArray) -> FloatArray:
    """Return the adjusted p-values of Benjamini and Hochberg (1995).

    Args:
        p_values: One for each test in the family.
    """
    order = np.argsort(-p_values)
    scaled = p_values[order] * len(p_values) / np.arange(len(p_values), 0, -1)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted
