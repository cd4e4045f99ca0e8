"""The table groups_over_time: the raw rates of the groups with most events, by block of periods."""

import math

import numpy as np
import pandas as pd

from eventrate.analysis.groups.panel import GroupPanel
from eventrate.analysis.result import Tables
from eventrate.series import FloatArray, IndexArray

# The figure has a small plot for each group, which limits the groups and the points.
MAX_PLOTTED_GROUPS = 8
MAX_BLOCKS = 40
MIN_BLOCKS = 2
# Blocks are lengthened until the smallest group averages this multiple of `suppress_below`.
SUPPRESSION_MARGIN = 3


def _select_publishable(
    panel: GroupPanel, rows: IndexArray, block_count: FloatArray, is_last_block_one_period: bool
) -> IndexArray:
    """Return those of `rows` whose blocks disclose no small count, even with the other tables."""
    threshold = panel.suppress_below
    assert threshold
    # The last block and a published latest count give the count in the rest of that block.
    remainder = block_count[:, -1] - panel.count[:, -1]
    is_latest_suppressed = panel.is_latest_suppressed[rows]
    if is_last_block_one_period:
        is_last_block_safe = ~is_latest_suppressed
        implied_count = block_count
    else:
        is_last_block_safe = is_latest_suppressed | (remainder[rows] >= threshold)
        implied_count = np.column_stack([block_count, remainder])
    rows = rows[is_last_block_safe & (block_count[rows] >= threshold).all(axis=1)]

    # The period totals give the omitted groups' sum, which must not be small or one group's.
    # A group that opened or closed is no complement where its zero is structural.
    is_always_active = panel.is_active.all(axis=1)
    while 0 < len(rows) < len(implied_count):
        complement = np.delete(implied_count, rows, axis=0)[np.delete(is_always_active, rows)]
        if len(complement) > 1 and complement.sum(axis=0).min() >= threshold:
            break
        rows = rows[:-1]
    return rows


def _divide_or_nan(count: FloatArray, exposure: FloatArray) -> FloatArray:
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = count / exposure
    return np.where(np.isfinite(rate), rate, np.nan)


def tabulate_rates_over_time(panel: GroupPanel, time: FloatArray) -> Tables:
    """Return groups_over_time, or no table if no group can be published.

    Args:
        panel: The groups in the used periods.
        time: Each used period's time in years.
    """
    total = panel.total_count
    candidates = np.flatnonzero(panel.is_compared & ~panel.is_suppressed & (total > 0))
    rows = candidates[np.argsort(-total[candidates], kind="stable")[:MAX_PLOTTED_GROUPS]]
    if not len(rows):
        return {}
    max_blocks = MAX_BLOCKS
    if panel.suppress_below:
        max_safe_blocks = total[rows].min() // (SUPPRESSION_MARGIN * panel.suppress_below)
        max_blocks = int(np.clip(max_safe_blocks, MIN_BLOCKS, MAX_BLOCKS))
    starts = np.arange(0, len(time), math.ceil(len(time) / max_blocks))
    lengths = np.diff(starts, append=len(time))
    count = np.add.reduceat(panel.count, starts, axis=1)
    exposure = np.add.reduceat(panel.exposure, starts, axis=1)
    if panel.suppress_below:
        rows = _select_publishable(panel, rows, count, lengths[-1] == 1)
        if not len(rows):
            return {}
        # The compared groups' total would disclose a small count of events with no label.
        overall_count = count.sum(axis=0)
    else:
        overall_count = count[panel.is_compared].sum(axis=0)
    overall_rate = _divide_or_nan(overall_count, exposure[panel.is_compared].sum(axis=0))
    columns = {
        "group": np.repeat(panel.names[rows], len(starts)),
        "time": np.tile(np.add.reduceat(time, starts) / lengths, len(rows)),
        "rate": _divide_or_nan(count[rows], exposure[rows]).ravel(),
        "overall": np.tile(overall_rate, len(rows)),
    }
    return {"groups_over_time": pd.DataFrame(columns)}
