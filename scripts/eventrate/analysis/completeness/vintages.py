"""Update the vintage history, from which delays are estimated if the source has no report date.

It records how each vintage changed the count of each date, and holds no individual events. Every
run stores the entire history, so earlier runs can be deleted.
"""

from dataclasses import replace
from datetime import date

import pandas as pd

from eventrate.analysis.completeness.reporting_delay import VintageDelta, VintageHistory
from eventrate.calendar import to_date
from eventrate.period_labels import Frequency

# These bound the size of the history. Event dates of a lower frequency are all retained.
MAX_VINTAGES = 200
RETENTION_DAYS = {"day": 1100, "week": 1100}


def _sum_increments(deltas: list[VintageDelta]) -> pd.Series:
    increments = [item for delta in deltas for item in delta.increments.items()]
    return pd.DataFrame(increments, columns=["day", "count"]).groupby("day")["count"].sum()


def _trim_increments(
    increments: pd.Series | dict[str, float], start_date: date
) -> dict[str, float]:
    """Return the non-zero increments from `start_date` on."""
    start = start_date.isoformat()
    return {
        str(day): float(count) for day, count in increments.items() if count and str(day) >= start
    }


def append_vintage(
    history: VintageHistory | None,
    frequency: Frequency,
    vintage_date: date,
    data_hash: str,
    daily_counts: pd.Series,
) -> VintageHistory | None:
    """Return `history` with one more vintage, which replaces any of the same date.

    The history is unchanged if the vintage is empty, repeats the latest one, or is older than it.

    Args:
        history: The earlier vintages. They are discarded if their frequency is different.
        frequency: The resolution of the event dates.
        vintage_date: When the vintage was first read.
        data_hash: A digest of the source's bytes.
        daily_counts: The vintage's counts, indexed by day number.
    """
    if daily_counts.empty:
        return history
    if not history or history.frequency != frequency:
        history = VintageHistory(frequency, date.min, [])
    else:
        latest = history.deltas[-1]
        if data_hash == latest.data_hash or vintage_date < latest.vintage_date:
            return history

    days = daily_counts.index.to_numpy("int64")
    start_date = history.start_date
    if frequency in RETENTION_DAYS:
        start_date = max(start_date, to_date(days.max() - RETENTION_DAYS[frequency]))
    deltas = [delta for delta in history.deltas if delta.vintage_date < vintage_date]
    counts = daily_counts.set_axis(days.astype("M8[D]").astype(str)).fillna(0)
    increments = _trim_increments(counts.sub(_sum_increments(deltas), fill_value=0), start_date)
    deltas.append(VintageDelta(vintage_date, data_hash, to_date(days.max()), increments))
    if len(deltas) > MAX_VINTAGES:
        merged = _trim_increments(_sum_increments(deltas[:2]), start_date)
        deltas[:2] = [replace(deltas[1], increments=merged)]
    deltas = [
        replace(delta, increments=_trim_increments(delta.increments, start_date))
        for delta in deltas
    ]
    return VintageHistory(frequency, start_date, deltas)
