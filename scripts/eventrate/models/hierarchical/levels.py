"""Each group's current level: its rate relative to the period effect that all groups share.

    count[g, t] ~ Poisson(exposure[g, t] * period_effect[t] * exp(slope[g] * t) * level[g, t])

Counts and offsets are divided by the dispersion. slope[g] is the estimate of growth.py, centred
and shrunk. The level is tracked by a bank of Gamma-Poisson discount filters (Harvey and Fernandes
1989), in which log(level) gains a variance of drift_variance a year:

    discount = 1 / (1 + (filtered_count + 1) * drift_variance * years)
    level    ~ Gamma(filtered_count + 0.5, filtered_offset)

Seven filters have a yearly sd from 0 to 3.5. Their prior weights, shared by the groups, are
Dirichlet with mean proportional to 0.6**k and are estimated by EM. An eighth restarts at the most
probable change point, whose prior probability is 0.003 a block. Each observation is an outlier
with prior probability 0.01. The average of the filters is matched to one effective count and
exposure for each group, and those are pooled as in pooling.py.
"""

from dataclasses import dataclass, replace

import numpy as np

from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture
from eventrate.models.hierarchical.growth import Slopes
from eventrate.models.hierarchical.overdispersion import (
    Dispersion,
    divide_or_zero,
    estimate_period_effects,
)
from eventrate.models.hierarchical.pooled_rates import (
    PooledRates,
    compute_negative_binomial_log_pmf,
)
from eventrate.models.hierarchical.pooling import fit_pooled_rates
from eventrate.series import BoolArray, FloatArray, IndexArray

DRIFT_SDS = (0, 0.03, 0.08, 0.2, 0.5, 1.3, 3.5)  # of the log level, over a year
CHANGE_POINT_DRIFT_SD = 0.08  # of the last filter, after its restart
DRIFT_VARIANCES = np.array([*DRIFT_SDS, CHANGE_POINT_DRIFT_SD])[:, None] ** 2
CHANGE_POINT_PROBABILITY = 0.003
OUTLIER_PROBABILITY = 0.01

DRIFT_PRIOR_DECAY = 0.6  # each faster drift has this fraction of the previous one's prior weight
DRIFT_PRIOR_SAMPLE_SIZE = 3  # the Dirichlet prior's weight, in groups
MIN_TRAINING_COUNT = 10  # groups with fewer effective events do not inform the drift weights
EM_ITERATIONS = 30

# Older periods are summed into blocks, so that the filters' cost is logarithmic in the periods.
UNBLOCKED_PERIODS = 16
AGE_TO_BLOCK_LENGTH_RATIO = 5
HALF_SHRINKAGE_Z = 2  # a slope with this z-score is halved; the drift absorbs the remainder
# A filter with no data has a finite mean, whatever the unit of exposure.
MIN_RELATIVE_OFFSET = 1e-9
MIN_OFFSET = 1e-200


@dataclass(frozen=True)
class Levels:
    """Each group's level in the last period.

    Attributes:
        current: The pooled posterior of the levels.
        drift_variance: The variance that each log level gains in a year.
        slope: Each group's shrunk slope per year, relative to the average slope.
        squared_bias: Of each log level, from the part of the slope that shrinkage removed.
        average: The unpooled levels over all periods, which reproduce the total count.
    """

    current: PooledRates
    drift_variance: FloatArray
    slope: FloatArray
    squared_bias: FloatArray
    average: FloatArray

    def compute_normaliser(self, exposure: FloatArray, years: float = 0) -> float:
        """Return the total count at the average levels and a period effect of 1, or 1 if it is 0.

        Args:
            exposure: Each group's exposure in the period.
            years: The time from the last period to that period.
        """
        return float(np.sum(self.average * np.exp(self.slope * years) * exposure)) or 1.0

    def predict_shares(self, exposure: FloatArray, years: float) -> tuple[FloatArray, FloatArray]:
        """Return each group's share of a later total, and its squared coefficient of variation.

        Args:
            exposure: Each group's exposure in the later period.
            years: The time from the last period to that period.
        """
        batches = self.current.iterate_posteriors()
        mean, sd = np.hstack([[batch.mean, batch.sd] for batch in batches])
        # New groups are predicted as inliers, so that an outlier among them raises an alert.
        is_new = self.current.exposure == 0
        mean[is_new] = self.current.main_component.mean
        sd[is_new] = self.current.main_component.sd
        expected = mean * np.exp(self.slope * years) * exposure
        share = expected / self.compute_normaliser(exposure, years)
        return share, (sd / mean) ** 2 + self.drift_variance * years


@dataclass(frozen=True)
class _FilterBank:
    """The final states, filters by groups. The last filter is the one with a change point."""

    count: FloatArray
    offset: FloatArray
    log_evidence: FloatArray


def _get_block_starts(period_count: int) -> IndexArray:
    ages = [0]
    while (age := ages[-1]) < period_count:
        block_length = 1 if age < UNBLOCKED_PERIODS else age // AGE_TO_BLOCK_LENGTH_RATIO
        ages.append(age + block_length)
    return np.maximum(period_count - np.array(ages[:0:-1]), 0)


def _run_filters(counts: FloatArray, offsets: FloatArray, time: FloatArray) -> _FilterBank:
    """Filter `counts`, which is groups by blocks."""
    filtered_count, filtered_offset, log_evidence = np.zeros((3, len(DRIFT_VARIANCES), len(counts)))
    log_evidence[-1] = -np.inf
    group_indices = np.arange(len(counts))
    time_steps = np.diff(time, prepend=time[0])
    for count, offset, years in zip(counts.T, offsets.T, time_steps, strict=True):
        discount = 1 / (1 + (filtered_count + 1) * DRIFT_VARIANCES * years)
        filtered_count = filtered_count * discount
        filtered_offset = filtered_offset * discount
        shape = filtered_count + JEFFREYS_SHAPE
        mean = shape / (filtered_offset + MIN_RELATIVE_OFFSET * offset + MIN_OFFSET)

        # An outlier, or the first count after a change point, has a geometric distribution.
        best_filter = np.argmax(log_evidence, axis=0)
        diffuse_mean = mean[best_filter, group_indices] + divide_or_zero(np.ones(1), offset)
        log_diffuse = compute_negative_binomial_log_pmf(np.ones(1), diffuse_mean, count, offset)
        best_log_evidence = log_evidence[best_filter, group_indices]
        log_restart = best_log_evidence + np.log(CHANGE_POINT_PROBABILITY) + log_diffuse
        log_inlier = compute_negative_binomial_log_pmf(shape, mean, count, offset)
        log_inlier += np.log1p(-OUTLIER_PROBABILITY)
        log_marginal = np.logaddexp(log_inlier, log_diffuse + np.log(OUTLIER_PROBABILITY))

        # A group's first count cannot be an outlier, and does not discriminate between filters.
        has_history = filtered_offset[0] > 0
        inlier_probability = np.where(has_history, np.exp(log_inlier - log_marginal), 1)
        filtered_count = filtered_count + inlier_probability * count
        filtered_offset = filtered_offset + inlier_probability * offset
        log_evidence += log_marginal * has_history

        is_restarted = has_history & (offset > 0) & (log_restart > log_evidence[-1])
        filtered_count[-1, is_restarted] = count[is_restarted]
        filtered_offset[-1, is_restarted] = offset[is_restarted]
        log_evidence[-1, is_restarted] = log_restart[is_restarted]
    return _FilterBank(filtered_count, filtered_offset, log_evidence)


def _estimate_filter_weights(log_evidence: FloatArray, is_training: BoolArray) -> FloatArray:
    """Return the posterior weights, filters by groups."""
    prior = DRIFT_PRIOR_DECAY ** np.arange(len(DRIFT_SDS))[:, None]
    prior = prior / prior.sum()
    drift_weight = prior
    likelihood = np.exp(log_evidence - log_evidence.max(axis=0))
    for _ in range(EM_ITERATIONS):
        # The change point's prior probability is already in its filter's evidence.
        weight = likelihood * np.vstack([drift_weight, [1]])
        weight /= weight.sum(axis=0)
        drift_weight = weight[:-1, is_training].sum(axis=1, keepdims=True)
        drift_weight += DRIFT_PRIOR_SAMPLE_SIZE * prior
        drift_weight /= drift_weight.sum()
    return weight


def _shrink_slopes(
    slopes: Slopes | None, total: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the centred slopes after shrinkage, the part removed, and their variance."""
    slope = slopes.mean if slopes else np.zeros(len(total))
    variance = slopes.variance if slopes else np.zeros(len(total))
    slope = slope - np.sum(slope * total) / total.sum()
    retained_fraction = divide_or_zero(slope**2, slope**2 + HALF_SHRINKAGE_Z**2 * variance)
    return slope * retained_fraction, slope * (1 - retained_fraction), variance


def fit_levels(
    count: FloatArray,
    exposure: FloatArray,
    time: FloatArray,
    slopes: Slopes | None,
    dispersion: Dispersion,
    is_truncated: bool = False,
) -> Levels:
    """Return the groups' levels in the last period.

    Args:
        count: Groups by periods, with at least one event.
        exposure: Groups by periods.
        time: Each period's time in years, ascending.
        slopes: The groups' trends, or None for no trend.
        dispersion: Each group's dispersion.
        is_truncated: Whether groups without events are absent.
    """
    factor = dispersion.factor
    total = count.sum(axis=1)
    slope, residual_slope, slope_variance = _shrink_slopes(slopes, total)
    offset = exposure * np.exp(slope[:, None] * (time - time[-1]))
    offset *= estimate_period_effects(count, offset)
    total_offset = offset.sum(axis=1)

    starts = _get_block_starts(len(time))
    block_time = np.add.reduceat(time, starts) / np.diff(starts, append=len(time))
    block_count = np.add.reduceat(count, starts, axis=1) / factor[:, None]
    block_offset = np.add.reduceat(offset, starts, axis=1) / factor[:, None]
    filters = _run_filters(block_count, block_offset, block_time)
    weight = _estimate_filter_weights(filters.log_evidence, total / factor >= MIN_TRAINING_COUNT)

    # Match one count and exposure to the mixture's variance, plus that from the uncertain slope.
    prior_offset = JEFFREYS_SHAPE * offset.sum() / total.sum()
    mixture = GammaMixture(
        (filters.count + JEFFREYS_SHAPE).T, (filters.offset + prior_offset).T, weight.T
    )
    retained_offset = np.sum(weight * filters.offset, axis=0)
    # The mean age of the data, scaled by the fraction of them that the filters retain.
    weighted_age = np.sum(offset * (time[-1] - time), axis=1)
    age = divide_or_zero(weighted_age * retained_offset * factor, total_offset**2)
    variance = mixture.sd**2 + mixture.mean**2 * slope_variance * age**2
    discount = np.minimum(mixture.mean / variance / (retained_offset + prior_offset), 1)
    effective_offset = retained_offset * discount
    weighted_level = np.sum(weight * divide_or_zero(filters.count, filters.offset), axis=0)
    level = divide_or_zero(weighted_level, np.sum(weight * (filters.offset > 0), axis=0))
    effective_count = level * effective_offset

    if is_truncated:  # the truncation applies to the totals, so they give the hyperparameters
        pooled_totals = fit_pooled_rates(total / factor, total_offset / factor, is_truncated=True)
        current = replace(pooled_totals, count=effective_count, exposure=effective_offset)
    else:
        current = fit_pooled_rates(effective_count, effective_offset)
    previous_time = block_time[-2:][0]  # the only block's, if there is one
    average = divide_or_zero(total, total_offset)
    return Levels(
        current=current,
        drift_variance=np.sum(weight * np.sqrt(DRIFT_VARIANCES), axis=0) ** 2,
        slope=slope,
        squared_bias=(residual_slope * (age + time[-1] - previous_time)) ** 2,
        average=np.where(offset.any(axis=1), average, current.main_component.mean),
    )
