"""Build the counts by group, and merge suppressed groups in the counts of undated data."""

import numpy as np
import pandas as pd

from eventrate.aggregation.exposure import sum_into_matrix
from eventrate.aggregation.panel import GroupCounts
from eventrate.aggregation.period_table import PeriodTable
from eventrate.aggregation.status import (
    PeriodStatus,
    StatusReason,
    assign_used_status,
    mark_incomplete,
)
from eventrate.aggregation.strata import sum_by_stratum
from eventrate.aggregation.suppression import suppress_totals
from eventrate.series import FloatArray

FOLD_COUNT = 31  # not a multiple of 7, so that each fold gets every weekday
MIN_DAYS_PER_FOLD = 2  # with one, a fold would be a single date
SUPPRESSED_GROUPS_LABEL = "(hidden groups)"  # the published label of all suppressed groups together


def build_group_counts(table: PeriodTable) -> GroupCounts | None:
    """Return None if neither `columns.group` nor `columns.stratum` is set."""
    inputs = table.inputs
    columns = inputs.settings.columns
    if not (columns.group or columns.stratum):
        return None
    names = inputs.groups.name.to_numpy(str) if columns.group else np.array(["all"])
    count = table.count
    exposure = np.array(table.exposure)  # a copy, since it may be a read-only broadcast
    if not table.coverage:
        count = count.reshape(len(names), -1).sum(axis=1, keepdims=True)
        exposure = exposure.reshape(len(names), -1).sum(axis=1, keepdims=True)
    rows = inputs.rows
    includes_zeros = inputs.has_exposure or (not rows.is_log and rows.count_rows("count = 0") > 0)
    return GroupCounts(
        names=names,
        count=count,
        exposure=exposure,
        strata=sum_by_stratum(table) if columns.stratum else None,
        omits_empty_groups=not includes_zeros,
        has_composite_names=len(columns.groups) > 1,
        fold_counts=_sum_by_fold(table) if columns.group else None,
    )


def _sum_by_fold(table: PeriodTable) -> FloatArray | None:
    """Return the counts by group and fold, with the used days assigned to folds in rotation.

    Trend and season affect all folds equally, whereas a one-day cluster falls in a single fold.
    """
    inputs = table.inputs
    if not inputs.frequency or inputs.frequency.period != "day" or inputs.calendar.period == "day":
        return None
    edges = table.get_edges()
    is_used_day = np.repeat(table.periods.status == PeriodStatus.USED, np.diff(edges))
    days = np.arange(edges[0], edges[-1])[is_used_day]
    if len(days) < MIN_DAYS_PER_FOLD * FOLD_COUNT:
        return None
    rows = inputs.rows
    fold_indices = np.arange(len(days)) % FOLD_COUNT
    rows.db.register("folds", pd.DataFrame({"day": days, "fold_index": fold_indices}))
    totals = rows.query(
        f"group_index, fold_index, sum({rows.event_count_sql})::DOUBLE AS count",
        f"JOIN folds USING (day) {inputs.build_group_join()} GROUP BY 1, 2",
    )
    counts = sum_into_matrix(
        totals.group_index.to_numpy(),
        totals.fold_index.to_numpy(),
        totals["count"].to_numpy(),
        (len(inputs.groups), FOLD_COUNT),
    )
    return counts.clip(min=0)


def merge_suppressed_rows(table: PeriodTable, groups: GroupCounts | None) -> pd.DataFrame:
    """Return `table.periods`. With no dates its rows are groups, and suppressed ones are merged."""
    periods = table.periods
    threshold = table.inputs.settings.suppress_below
    if table.coverage or not (groups and threshold):
        return periods
    min_count = 1 if groups.omits_empty_groups else 0
    count = np.nan_to_num(groups.count)
    is_suppressed = suppress_totals(count, groups.exposure, groups.names, threshold, min_count)
    if not is_suppressed.any():
        return periods
    totals = periods.loc[is_suppressed, ["count", "exposure"]].sum(min_count=1)
    merged = assign_used_status(
        pd.DataFrame([{"period": SUPPRESSED_GROUPS_LABEL, "start": 0, **totals}])
    )
    lacks_exposure = merged.exposure.isna().to_numpy()
    merged = mark_incomplete(merged, lacks_exposure, PeriodStatus.MISSING, StatusReason.NO_EXPOSURE)
    periods = pd.concat([periods[~is_suppressed], merged], ignore_index=True)
    return periods.assign(time=np.arange(len(periods)))
