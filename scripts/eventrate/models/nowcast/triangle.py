"""The reporting triangle, and the chain-ladder estimate of the fraction reported by each age."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from eventrate.series import BoolArray, FloatArray, IndexArray

TimeSteps = NDArray[np.int64]

# Vintages are discounted exponentially, so that the delay may drift. The half-lives are in
# vintages, and are lengthened where a vintage holds fewer than REPORTS_PER_VINTAGE new reports.
HALF_LIVES = np.array([4.0, 20.0])
SHORT_MEMORY = 0
LONG_MEMORY = 1
REPORTS_PER_VINTAGE = 10
# Added to every discount weight, so that old data still inform the rare long delays.
MIN_DISCOUNT_WEIGHT = 0.01
# With less than this, no delay is estimated. The reports are those after the first vintage.
MIN_VINTAGES = 8
MIN_REPORTS = 30
# The tail of the delay distribution starts at this quantile.
TAIL_QUANTILE = 0.9
# The short memory holds too few long delays to be used beyond this multiple of that quantile.
MAX_SHORT_MEMORY_AGE_MULTIPLE = 4
# A run of unchanged vintages in which this many reports were expected is a reporting outage.
MIN_OUTAGE_EXPECTED_REPORTS = 6
OUTAGE_BASELINE_VINTAGES = 8  # the changed vintages from which that expectation is estimated
# A revision at this multiple of the tail's age is a backfill. A vintage's backfills are capped at
# the median vintage's revisions, plus a multiple of a high quantile of all vintages' backfills.
BACKFILL_AGE_MULTIPLE = 3
BACKFILL_CAP_MULTIPLE = 3
BACKFILL_CAP_QUANTILE = 0.8
# Smoothing that keeps the log odds of a fraction of 0 or 1 finite.
LOG_ODDS_EXTRA_EVENTS = 20
LOG_ODDS_PSEUDOCOUNT = 0.05
EPSILON = 1e-9  # prevents division by zero


@dataclass(frozen=True)
class ReportingTriangle:
    """The count of each time step, as each vintage showed it.

    Attributes:
        counts: Cumulative counts, with shape (vintage, time step).
        vintage_steps: The time step of each vintage, in increasing order.
        is_covered: Whether the data cover each time step.
        cycle_length: Time steps in the weekly cycle: 7 if they are days, and otherwise 1.
    """

    counts: FloatArray
    vintage_steps: TimeSteps
    is_covered: BoolArray
    cycle_length: int = 1

    @property
    def latest_step(self) -> int:
        """The time step of the latest vintage."""
        return int(self.vintage_steps[-1])

    @property
    def has_weekdays(self) -> bool:
        return self.cycle_length > 1

    @cached_property
    def revision_counts(self) -> FloatArray:
        """The number of events that each vintage added or removed."""
        increments = np.diff(self.counts, axis=0, prepend=0)
        return np.abs(increments).sum(axis=1)

    @cached_property
    def max_delay(self) -> int:
        """The greatest age at which any count has changed."""
        vintages, steps = np.nonzero(np.diff(self.counts, axis=0))
        delays = self.vintage_steps[vintages + 1] - steps
        return int(np.max(delays, initial=0))

    @cached_property
    def _fractions_by_memory(self) -> FloatArray:
        latest_vintage = np.array([len(self.vintage_steps) - 1])
        return fit_chain_ladder(self, latest_vintage, self.max_delay + 1).reported_fraction[:, 0]

    @property
    def reported_fraction(self) -> FloatArray:
        """The fraction reported by each age, with the long memory. It is 1 at `max_delay`."""
        return self._fractions_by_memory[LONG_MEMORY]

    @property
    def min_reported_fraction(self) -> FloatArray:
        """`reported_fraction`, lowered to the short memory's estimate if reporting has slowed."""
        long_run = self.reported_fraction
        recent = self._fractions_by_memory[SHORT_MEMORY]
        max_age = MAX_SHORT_MEMORY_AGE_MULTIPLE * (self.get_delay_quantile(TAIL_QUANTILE) + 1)
        is_in_range = np.arange(len(long_run)) <= max_age
        # Rescaled so that the two estimates agree at max_age.
        recent = recent / max(recent[is_in_range][-1], EPSILON) * long_run[is_in_range][-1]
        return np.where(is_in_range, np.minimum(recent, long_run), long_run)

    @property
    def has_sufficient_history(self) -> bool:
        """Whether the delay can be estimated.

        Delays are right-truncated at the length of the data, which must therefore be well beyond
        the delays observed.
        """
        if len(self.vintage_steps) < MIN_VINTAGES or self.revision_counts[1:].sum() < MIN_REPORTS:
            return False
        tail_delay = self.get_delay_quantile(TAIL_QUANTILE)
        vintage_span = self.latest_step - self.vintage_steps[0]
        min_vintage_span = max(tail_delay, 2 * self.cycle_length)
        min_covered_steps = 2 * (tail_delay + 1)
        return bool(vintage_span >= min_vintage_span and self.is_covered.sum() >= min_covered_steps)

    def get_delay_quantile(self, probability: float) -> int:
        """Return the age from which `reported_fraction` stays at or above `probability`.

        Args:
            probability: A fraction of the events, between 0 and 1.
        """
        ages_below = np.flatnonzero(self.reported_fraction < probability)
        return int(np.max(ages_below, initial=-1)) + 1

    def get_coverage(self, steps: TimeSteps) -> BoolArray:
        """Return whether the data cover each of `steps`. Negative steps are not covered."""
        clipped_steps = np.clip(steps, 0, len(self.is_covered) - 1)
        return self.is_covered[clipped_steps] & (steps >= 0)

    def get_counts(self, vintages: IndexArray, steps: TimeSteps) -> FloatArray:
        """Return the counts at `steps`, which has a row for each vintage. Out of range gives 0."""
        clipped_steps = np.clip(steps, 0, len(self.is_covered) - 1)
        return self.counts[vintages[:, None], clipped_steps] * (clipped_steps == steps)

    def get_count_pairs(
        self, earlier: IndexArray, later: IndexArray, age_count: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the same time steps' counts in pairs of vintages, by age in the earlier one."""
        steps = self.vintage_steps[earlier, None] - np.arange(age_count)
        return self.get_counts(earlier, steps), self.get_counts(later, steps)

    def truncate_at(self, vintage: int) -> ReportingTriangle:
        """Return the triangle as it stood at the index `vintage`."""
        step_count = self.vintage_steps[vintage] + 1
        return ReportingTriangle(
            self.counts[: vintage + 1, :step_count],
            self.vintage_steps[: vintage + 1],
            self.is_covered[:step_count],
            self.cycle_length,
        )

    def drop_outages(self) -> ReportingTriangle:
        """Return the triangle without the vintages taken during a reporting outage."""
        changed = np.flatnonzero(self.revision_counts)
        if len(changed) < 2:
            return self
        steps = self.vintage_steps
        cumulative_reports = np.cumsum(self.revision_counts)
        changes_so_far = np.searchsorted(changed, np.arange(len(steps)), "right")
        change_index = np.maximum(changes_so_far - 1, 0)
        last_change = changed[change_index]
        baseline_start = changed[np.maximum(change_index - OUTAGE_BASELINE_VINTAGES, 0)]
        baseline_reports = cumulative_reports[last_change] - cumulative_reports[baseline_start]
        baseline_steps = np.maximum(steps[last_change] - steps[baseline_start], 1)
        expected_reports = baseline_reports / baseline_steps * (steps - steps[last_change])
        is_kept = expected_reports < MIN_OUTAGE_EXPECTED_REPORTS
        return ReportingTriangle(
            self.counts[is_kept], steps[is_kept], self.is_covered, self.cycle_length
        )


@dataclass(frozen=True)
class ChainLadderFit:
    """Arrays with shape (memory, origin, age). Each origin uses no later vintage.

    Attributes:
        reported_fraction: The fraction of the final count reported by that age.
        event_count: The discounted number of events from which that fraction is estimated.
    """

    reported_fraction: FloatArray
    event_count: FloatArray


def _cap_backfills(earlier_counts: FloatArray, later_counts: FloatArray) -> FloatArray:
    """Return `earlier_counts`, adjusted so that no vintage's backfills are far above the others'.

    One bulk revision of old records would otherwise be estimated as a delay of years.
    """
    increments = later_counts - earlier_counts
    cumulative_revisions = np.cumsum(np.abs(increments), axis=1)
    cumulative_revisions = cumulative_revisions[cumulative_revisions[:, -1] > 0]
    if not len(cumulative_revisions):
        return earlier_counts
    total_revisions = cumulative_revisions[:, -1]
    tail_ages = np.sum(cumulative_revisions < TAIL_QUANTILE * total_revisions[:, None], axis=1)
    backfill_age = BACKFILL_AGE_MULTIPLE * (1 + int(np.median(tail_ages)))
    backfills = np.abs(increments[:, backfill_age:]).sum(axis=1, keepdims=True)
    high_backfill = np.quantile(backfills, BACKFILL_CAP_QUANTILE, method="lower")
    cap = np.median(total_revisions) + BACKFILL_CAP_MULTIPLE * high_backfill
    increments[:, backfill_age:] *= cap / np.maximum(backfills, cap)
    return later_counts - increments


def _compute_discount_weights(triangle: ReportingTriangle, origins: IndexArray) -> FloatArray:
    """Return weights with shape (memory, origin, pair of consecutive vintages)."""
    pair_count = len(triangle.vintage_steps) - 1
    lag = origins[:, None] - np.arange(pair_count) - 1
    report_count = triangle.revision_counts[1:].sum() + 1
    half_lives = HALF_LIVES * max(REPORTS_PER_VINTAGE * pair_count / report_count, 1)
    discount = 0.5 ** (np.abs(lag) / half_lives[:, None, None])
    return (discount + MIN_DISCOUNT_WEIGHT) * (lag >= 0)


def fit_chain_ladder(
    triangle: ReportingTriangle, origins: IndexArray, age_count: int
) -> ChainLadderFit:
    """Estimate the fraction F reported by each age, by the chain-ladder method (Mack, 1993).

    From F(max_delay) = 1 downwards, over pairs of consecutive vintages with discount weights w:

        F(age) = sum(w * earlier_count * F(age + gap)) / sum(w * later_count)

    `gap` is the number of time steps between the two, so vintages need not be evenly spaced. The
    report dates of the events in the first vintage are not needed.

    Args:
        triangle: The counts by vintage and time step.
        origins: Indices of the vintages at which to estimate.
        age_count: The number of ages to return, from 0.
    """
    earlier = np.arange(len(triangle.vintage_steps) - 1)
    earlier_counts, later_counts = triangle.get_count_pairs(
        earlier, earlier + 1, max(triangle.max_delay, age_count)
    )
    earlier_counts = _cap_backfills(earlier_counts, later_counts)
    weights = _compute_discount_weights(triangle, origins)
    pair_gaps = np.diff(triangle.vintage_steps)
    gaps = np.unique(pair_gaps)
    # Subscripts: m is the memory, o the origin, v the pair of vintages, and a the age.
    totals_by_gap = []
    for gap in gaps:
        has_gap = pair_gaps == gap
        totals_by_gap.append(
            np.einsum("mov,va->amo", weights[..., has_gap], earlier_counts[has_gap])
        )
    earlier_totals = np.stack(totals_by_gap, axis=1)
    later_totals = np.einsum("mov,va->amo", weights, later_counts)

    fraction = np.ones((len(later_totals) + gaps[-1], *later_totals.shape[1:]))
    for age in reversed(range(triangle.max_delay)):
        numerator = (earlier_totals[age] * fraction[age + gaps]).sum(axis=0)
        # With EPSILON, an age that has no events takes the fraction of the next age.
        fraction[age] = (numerator + EPSILON * fraction[age + 1]) / (later_totals[age] + EPSILON)
    fraction = np.minimum(fraction, 1)
    return ChainLadderFit(
        reported_fraction=np.moveaxis(fraction[:age_count], 0, -1),
        event_count=np.moveaxis(later_totals[:age_count], 0, -1),
    )


def compute_empirical_logit(fraction: FloatArray, event_count: FloatArray) -> FloatArray:
    """Return the log odds of `fraction`, shrunk towards 0 by more where `event_count` is small."""
    numerator = fraction * (event_count + LOG_ODDS_EXTRA_EVENTS) + LOG_ODDS_PSEUDOCOUNT
    denominator = event_count + (LOG_ODDS_EXTRA_EVENTS + 2 * LOG_ODDS_PSEUDOCOUNT)
    return special.logit(numerator / denominator)
