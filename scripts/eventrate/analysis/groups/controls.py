"""The before-after comparison of the groups in `before_after.treated` with all other groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eventrate.aggregation.suppression import round_significant
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.errors import GroupErrorCode
from eventrate.analysis.groups.panel import DETAIL_FIGURES, GroupPanel, average_dispersion
from eventrate.analysis.predictive_table import PeriodBlocks
from eventrate.analysis.result import create_rng
from eventrate.errors import ConfigError
from eventrate.models.hierarchical.controls import estimate_treatment_effect
from eventrate.models.hierarchical.drift import estimate_drift_variance
from eventrate.models.hierarchical.overdispersion import estimate_dispersion
from eventrate.models.rate_ratio import RateRatio
from eventrate.series import BoolArray, FloatArray


@dataclass(frozen=True)
class ControlledEffect:
    """The treated groups' rate after the date, as a multiple of its counterfactual.

    Attributes:
        median: The posterior median.
        lower: The interval's lower bound.
        upper: The interval's upper bound.
        treated: The number of treated groups.
        controls: The number of control groups.
        drifting: Whether the arms' trends were not parallel, which widens the interval.
        left_out: Treated groups with no exposure on one side, or no event before. Empty with
            `suppress_below`.
        before: The treated groups' count before the date; None with `suppress_below`.
        after: Their count after it; None likewise.
        expected: The counterfactual of `after`; None likewise.
    """

    median: float
    lower: float
    upper: float
    treated: int
    controls: int
    drifting: bool
    left_out: list[str]
    before: float | None
    after: float | None
    expected: float | None

    @property
    def ratio(self) -> RateRatio:
        return RateRatio(self.median, self.lower, self.upper)


def _mark_treated(panel: GroupPanel, treated_names: list[str]) -> BoolArray:
    """Return whether each compared group is treated."""
    is_treated = np.zeros(len(panel.names), bool)
    unmatched_names = []
    for name in treated_names:
        index = panel.find_index(name)
        if index is None:
            unmatched_names.append(name)
        else:
            is_treated[index] = True
    # In truncated data, a name may be unmatched because its group had no event.
    if unmatched_names and not (panel.is_truncated and is_treated.any()):
        raise panel.create_not_found_error("before_after.treated", unmatched_names[0])
    if is_treated[panel.is_compared].all():
        raise ConfigError(
            "before_after.treated: lists every group, so there are no controls.",
            GroupErrorCode.NO_CONTROL_GROUPS,
        )
    return is_treated[panel.is_compared]


def _sum_by_side(values: FloatArray, is_before: BoolArray, is_after: BoolArray) -> FloatArray:
    """Return a row for each group, with columns for before and after."""
    return np.column_stack([values[:, is_before].sum(axis=1), values[:, is_after].sum(axis=1)])


def _sum_by_arm(values: FloatArray, is_treated: BoolArray) -> FloatArray:
    """Return a row for the treated groups and one for the controls."""
    return np.array([values[is_treated].sum(axis=0), values[~is_treated].sum(axis=0)])


def _separate_sides(values: FloatArray, is_before: BoolArray, is_after: BoolArray) -> FloatArray:
    """Insert an empty period at the date, so that the effect is not counted as dispersion."""
    empty_period = np.zeros((len(values), 1))
    return np.hstack([values[:, is_before], empty_period, values[:, is_after]])


def tabulate_arms(
    counts: PeriodCounts, is_before: BoolArray, treated_names: list[str]
) -> pd.DataFrame:
    """Return each arm's rate over time, as a multiple of its average before the date.

    Args:
        counts: Aggregated counts that have groups.
        is_before: Whether each period is before the date.
        treated_names: The value of `before_after.treated`.
    """
    panel = GroupPanel.from_counts(counts, None)
    blocks = PeriodBlocks.from_counts(counts)
    is_treated = _mark_treated(panel, treated_names)
    is_baseline = is_before[blocks.used_indices]
    table = blocks.build_axis_columns(counts)
    for column, is_in_arm in (("treated", is_treated), ("controls", ~is_treated)):
        count = panel.compared_count[is_in_arm].sum(axis=0)
        exposure = panel.compared_exposure[is_in_arm].sum(axis=0)
        expected = exposure * count[is_baseline].sum() / exposure[is_baseline].sum()
        block_count = np.add.reduceat(count, blocks.start_offsets)
        block_expected = np.add.reduceat(expected, blocks.start_offsets)
        table[column] = block_count / np.where(block_expected > 0, block_expected, np.nan)
    return pd.DataFrame(table)


def compare_with_controls(
    counts: PeriodCounts,
    sides: tuple[BoolArray, BoolArray],
    treated_names: list[str],
    suppress_below: int | None,
    interval_probability: float,
    seed: int,
) -> ControlledEffect | None:
    """Estimate the treatment's effect. Return None if either arm has too few events.

    Args:
        counts: Aggregated counts that have groups.
        sides: Whether each period is before the date, and whether it is after.
        treated_names: The value of `before_after.treated`.
        suppress_below: The smallest count that may be published.
        interval_probability: The probability in the central interval.
        seed: The seed of the Monte Carlo draws.
    """
    panel = GroupPanel.from_counts(counts, None)
    is_treated = _mark_treated(panel, treated_names)
    is_before, is_after = (side[counts.series.used] for side in sides)
    side_count = _sum_by_side(panel.compared_count, is_before, is_after)
    side_exposure = _sum_by_side(panel.compared_exposure, is_before, is_after)
    is_included = side_exposure.all(axis=1)
    if panel.omits_empty_groups:
        # A group with no event before is listed only if it had one after, which is selection bias.
        is_included &= side_count[:, 0] > 0
    is_treated = is_treated[is_included]
    side_count = side_count[is_included]
    treated_count, control_count = _sum_by_arm(side_count, is_treated)
    if not (is_treated.any() and control_count.all()):
        return None
    if suppress_below and min(*treated_count, *control_count) < suppress_below:
        return None

    count = panel.compared_count[is_included]
    exposure = panel.compared_exposure[is_included]
    dispersion = estimate_dispersion(
        _separate_sides(count, is_before, is_after), _separate_sides(exposure, is_before, is_after)
    ).take_maximum(panel.daily_dispersion[is_included])
    is_on_a_side = is_before | is_after
    drift_variance = estimate_drift_variance(
        _sum_by_arm(count, is_treated)[:, is_on_a_side],
        _sum_by_arm(exposure, is_treated)[:, is_on_a_side],
        is_after[is_on_a_side],
        average_dispersion(dispersion, side_count.sum(axis=1)),
        counts.series.per_year,
    )
    effect = estimate_treatment_effect(
        side_count,
        side_exposure[is_included],
        is_treated,
        dispersion,
        panel.omits_empty_groups,
        interval_probability,
        create_rng(seed, "controlled"),
        drift_variance,
    )

    included_indices = set(np.flatnonzero(panel.is_compared)[is_included].tolist())
    excluded = [name for name in treated_names if panel.find_index(name) not in included_indices]
    ratio = round_significant(effect.ratio, DETAIL_FIGURES) if suppress_below else effect.ratio
    median, lower, upper = ratio
    return ControlledEffect(
        median=median,
        lower=lower,
        upper=upper,
        treated=int(is_treated.sum()),
        controls=int(np.sum(~is_treated)),
        drifting=drift_variance > 0,
        left_out=[] if suppress_below else excluded,
        before=None if suppress_below else treated_count[0],
        after=None if suppress_below else treated_count[1],
        expected=None if suppress_below else effect.expected,
    )
