"""Totals by group for the shrinkage and growth checks, over the previous run's used periods.

A `periods` argument is both runs' counts tables, from `changes.merge_count_tables`.
"""

import numpy as np
import pandas as pd

from eventrate.aggregation.panel import GroupCounts
from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.panel import lacks_label
from eventrate.archive.exposure_totals import SUBTOTAL_GAIN, SUBTOTAL_LOSS
from eventrate.archive.source_checks import (
    DOUBLED_RATIO,
    MAX_LOST_SHARE,
    MAX_LOST_SUBTOTAL_SHARE,
    MIN_LOST_EVENTS,
    MIN_SUBTOTAL_EVENTS,
    Limit,
    SourceChangeCode,
    Total,
)
from eventrate.archive.source_totals import (
    MIN_CONFIRMED_GAIN,
    REPEATED_ROWS_HINT,
    sum_period_losses,
)
from eventrate.series import BoolArray

MIN_LOST_GROUP_EVENTS = 5  # correcting a misspelt label removes a smaller group
# A temporary label such as "Pending" has less than this share of the past events.
MAX_RECLASSIFIED_GROUP_SHARE = 0.1
# Recent events often await their label, so new periods fail only if practically none has one.
MAX_LOST_LABEL_SHARE = 0.99

GROUP_LOSS = (
    Limit(SourceChangeCode.GROUP_SHRANK, MAX_LOST_SUBTOTAL_SHARE, MIN_LOST_GROUP_EVENTS),
    Limit(SourceChangeCode.GROUP_SHRANK, MAX_LOST_SHARE, MIN_SUBTOTAL_EVENTS),
)
GROUP_GAIN = (Limit(SourceChangeCode.GROUP_GREW, DOUBLED_RATIO - 1, MIN_SUBTOTAL_EVENTS),)
LABEL_LOSS = (
    Limit(SourceChangeCode.GROUP_COLUMN_EMPTIED, MAX_LOST_SUBTOTAL_SHARE, MIN_LOST_EVENTS),
)
LABEL_SHARE_LOSS = (Limit(SourceChangeCode.GROUP_COLUMN_EMPTIED, MAX_LOST_LABEL_SHARE),)
EMPTY_COLUMN_HINT = "The column in `columns.group` may be empty."


def _index_by_key(table: pd.DataFrame, has_composite_names: bool) -> pd.DataFrame:
    """A group's display name is its commonest spelling, whose case can change between runs."""
    names = table.group.to_numpy(str)
    table = table.assign(is_labelled=~lacks_label(names, has_composite_names))
    return table.set_axis([name.lower() for name in names.tolist()])


def _sum_over_periods(groups: GroupCounts, is_selected: BoolArray) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "group": groups.names,
            "count": np.nansum(groups.count[:, is_selected], axis=1),
            "exposure": np.nansum(groups.exposure[:, is_selected], axis=1),
        }
    )
    return _index_by_key(table, groups.has_composite_names)


def _sum_labelled_events(table: pd.DataFrame, total_count: float) -> float:
    """Subtract the unlabelled events where possible, since some counts may be suppressed."""
    unlabelled_count = table["count"][~table.is_labelled].sum(skipna=False)
    if np.isnan(unlabelled_count):
        return table["count"][table.is_labelled].sum()
    return total_count - unlabelled_count


def _estimate_reclassified_counts(
    old: pd.DataFrame, new: pd.DataFrame, old_total: float, removed_count: float
) -> pd.Series:
    """Return how many events of each old group moved to other groups that already had events.

    That is the small groups' loss, less the events that left the source, took a new label or lost
    their label. It is divided among the small groups in proportion to their losses.
    """
    new_counts = new["count"].groupby(level=0).sum().reindex(old.index, fill_value=0)
    is_small = old.is_labelled & (old["count"] <= MAX_RECLASSIFIED_GROUP_SHARE * old_total)
    losses = (old["count"] - new_counts).clip(lower=0).where(is_small, 0)
    if not losses.any():
        return losses
    has_new_label = new.is_labelled & ~new.index.isin(old.index[old["count"] != 0])
    renamed_count = new["count"][has_new_label].sum()
    # Late reports add to the unlabelled events as they do to all events.
    growth_ratio = max(new["count"].sum() / old_total, 1)
    expected_unlabelled = growth_ratio * (old_total - _sum_labelled_events(old, old_total))
    blanked_count = max(new["count"][~new.is_labelled].sum() - expected_unlabelled, 0)
    reclassified_count = max(losses.sum() - removed_count - renamed_count - blanked_count, 0)
    return losses * (reclassified_count / losses.sum())


def _get_new_label_totals(added: pd.DataFrame, old_labelled_share: float) -> list[Total]:
    added_count = added["count"].sum()
    if added_count < MIN_SUBTOTAL_EVENTS:
        return []
    share = added["count"][added.is_labelled].sum() / added_count
    name = "The share of new events that have a group"
    return [Total(name, old_labelled_share, share, LABEL_SHARE_LOSS, EMPTY_COLUMN_HINT)]


def get_group_totals(
    old_groups: pd.DataFrame, periods: pd.DataFrame, counts: PeriodCounts, scale: float
) -> list[Total]:
    """Return the count of labelled events, and each group's count and exposure.

    Args:
        old_groups: The previous run's groups table, in which a suppressed count is NaN.
        periods: Both runs' counts tables.
        counts: This run's counts, with groups.
        scale: Converts the previous run's exposure to this run's `exposure.per`.
    """
    groups = counts.groups
    assert groups
    past = periods[periods.status_old == PeriodStatus.USED]
    was_used = np.isin(counts.labels, past.period) if counts.timeline else np.array([True])
    old = _index_by_key(old_groups[["group", "count", "exposure"]], groups.has_composite_names)
    new = _sum_over_periods(groups, was_used)
    old_total = past.count_old.sum()
    gained_count = new["count"].sum() - old_total

    old_labelled = _sum_labelled_events(old, old_total)
    new_labelled = new["count"][new.is_labelled].sum()
    name = "The count of past events with a group"
    totals = [Total(name, old_labelled, new_labelled, LABEL_LOSS, EMPTY_COLUMN_HINT)]
    if counts.timeline and old_labelled > old_total / 2:
        added = _sum_over_periods(groups, counts.series.used & ~was_used)
        totals += _get_new_label_totals(added, old_labelled / old_total)

    # With no dates the rows of `periods` are groups, so only their sum shows a removal.
    removed_count = sum_period_losses(past) if counts.timeline else max(-gained_count, 0)
    old["reclassified"] = _estimate_reclassified_counts(old, new, old_total, removed_count)
    is_still_complete = past.status.isin([PeriodStatus.USED, PeriodStatus.EXCLUDED]).all()
    compares_exposure = counts.has_exposure and (is_still_complete or not counts.timeline)
    new_counts = new["count"].to_dict()
    new_exposures = new.exposure.to_dict()
    # Events leave the unknown group whenever their labels are filled in, so it has no limit.
    labelled = old.loc[old.is_labelled, ["group", "count", "exposure", "reclassified"]]
    for key, group, old_count, old_exposure, reclassified_count in labelled.itertuples():
        count = new_counts.get(key, 0)
        name = f"The count of past events in group {group!r}"
        hint = "It may have been renamed."
        retained = Total(name, old_count, count + reclassified_count, GROUP_LOSS, hint)
        if any(map(retained.exceeds, GROUP_LOSS)):
            totals.append(Total(name, old_count, count, GROUP_LOSS, hint))
        # Relabelled events add nothing to the overall count, and repeated rows do.
        if gained_count >= MIN_CONFIRMED_GAIN * (count - old_count):
            totals.append(Total(name, old_count, count, GROUP_GAIN, REPEATED_ROWS_HINT))
        # A group's rows take their exposure with them when they are reclassified.
        if compares_exposure and (count or not reclassified_count):
            name = f"The past exposure of group {group!r}"
            exposure = new_exposures.get(key, 0)
            totals.append(
                Total(name, old_exposure * scale, exposure, SUBTOTAL_LOSS + SUBTOTAL_GAIN)
            )
    return totals
