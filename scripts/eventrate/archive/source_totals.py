"""Event totals by year, period and input file, in the previous run and in this one.

The previous values come from its manifest and published tables, so no snapshot is needed.
A `periods` argument is both runs' counts tables, from `changes.merge_count_tables`.
"""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.archive.source_checks import (
    GROWN_RATIO,
    MAX_LOST_SHARE,
    MAX_LOST_SUBTOTAL_SHARE,
    MIN_LOST_EVENTS,
    MIN_SUBTOTAL_EVENTS,
    Limit,
    SourceChangeCode,
    Total,
    format_span,
    split_into_spans,
)
from eventrate.calendar import to_day_number

# A period that loses more than this share is empty, apart from a few misdated rows.
MAX_LOST_PERIOD_SHARE = 0.9
# A file's size also changes with its columns, and when rows move between files. So the counts must
# change by this share of what the size predicts. For a loss it is low, since row widths differ.
MIN_CONFIRMED_LOSS = 0.25
MIN_CONFIRMED_GAIN = 0.5

OVERALL_LOSS = (Limit(SourceChangeCode.EVENTS_SHRANK, MAX_LOST_SHARE, MIN_LOST_EVENTS),)
YEAR_LOSS = (Limit(SourceChangeCode.EVENTS_SHRANK, MAX_LOST_SUBTOTAL_SHARE),)
PERIOD_LOSS = (Limit(SourceChangeCode.PERIODS_EMPTIED, MAX_LOST_PERIOD_SHARE, MIN_LOST_EVENTS),)
FILE_LOSS = (Limit(SourceChangeCode.FILE_SHRANK, MAX_LOST_SHARE),)
FILE_GAIN = (Limit(SourceChangeCode.FILE_GREW, GROWN_RATIO - 1),)
REPEATED_ROWS_HINT = "Its rows may be repeated or doubled."


@dataclass(frozen=True)
class FileSize:
    name: str
    old_bytes: int
    new_bytes: int  # 0 if the file was removed


def sum_by_year(periods: pd.DataFrame, column: str) -> pd.Series:
    """Sum `column` by the year in each period's label. Undated rows have one total."""
    is_dated = periods.period.str.match(r"\d{4}")
    years = periods.period.str[:4].where(is_dated, "all rows")
    return periods[column].astype(float).groupby(years).sum()


def sum_period_losses(periods: pd.DataFrame) -> float:
    """Return the sum of the decreases in the periods' counts, which no increase offsets."""
    return (periods.count_old.fillna(0) - periods["count"].fillna(0)).clip(lower=0).sum()


def get_event_totals(old: pd.Series, new: pd.Series, subject: str, hint: str = "") -> list[Total]:
    """Return the event totals, overall and by year.

    Args:
        old: The previous run's event counts, indexed by year.
        new: This run's event counts, indexed by year.
        subject: What was counted, for the error message.
        hint: A likely cause, for the error message.
    """
    # Each year is capped at its old count, so that growth in one cannot hide a loss in another.
    retained = new.reindex(old.index, fill_value=0).clip(upper=old)
    name = f"The count of past events in {subject}"
    return [Total(name, old.sum(), retained.sum(), OVERALL_LOSS, hint)] + [
        Total(f"{name} for {year}", count, retained[str(year)], YEAR_LOSS, hint)
        for year, count in old[old >= MIN_SUBTOTAL_EVENTS].items()
    ]


def get_counted_event_totals(periods: pd.DataFrame, has_filter: bool) -> list[Total]:
    """Return `get_event_totals` for the events in the counts tables.

    Args:
        periods: Both runs' counts tables.
        has_filter: Whether the config has a `filter`.
    """
    old = sum_by_year(periods, "count_old")
    new = sum_by_year(periods, "count")
    if has_filter:
        hint = "The source may have renamed a value that the filter names."
        return get_event_totals(old, new, "the rows that match the filter", hint)
    return get_event_totals(old, new, "the source")


def get_emptied_period_totals(periods: pd.DataFrame) -> list[Total]:
    """Return the event count of each span of used periods that is now absent or empty.

    Args:
        periods: Both runs' counts tables, with dates.
    """
    had_events = (periods.status_old == PeriodStatus.USED) & (periods.count_old > 0)
    # A feed that keeps only recent events drops its oldest periods. The overall limit covers that.
    is_dropped = periods.status.isna().cummin()
    past = periods[had_events & ~is_dropped & (periods.status != PeriodStatus.EXCLUDED)]
    is_emptied = past.count_old - past["count"].fillna(0) > MAX_LOST_PERIOD_SHARE * past.count_old
    return [
        Total(
            f"The event count in {format_span(span)}",
            span.count_old.sum(),
            span["count"].sum(),
            PERIOD_LOSS,
            "The source may be truncated.",
        )
        for span in split_into_spans(past, is_emptied)
    ]


def _count_lost_events(periods: pd.DataFrame, counts: PeriodCounts, last_day: date | None) -> float:
    lost_count = sum_period_losses(periods)
    timeline = counts.timeline
    if not (timeline and last_day):
        return lost_count
    # Within an unfinished period, new events can hide a loss.
    retained_count = timeline.daily_counts[timeline.days <= to_day_number(last_day)].sum()
    return max(lost_count, periods.count_old.sum() - retained_count)


def get_file_totals(
    sizes: list[FileSize], periods: pd.DataFrame, counts: PeriodCounts, last_day: date | None
) -> list[Total]:
    """Return each event file's size, with the limits that a change in the counts confirms.

    Args:
        sizes: Of each event file of the previous run.
        periods: Both runs' counts tables.
        counts: This run's counts.
        last_day: The last date in the previous run's data.
    """
    events_per_byte = periods.count_old.sum() / sum(size.old_bytes for size in sizes)
    lost_count = _count_lost_events(periods, counts, last_day)
    settled = periods[periods.status_old == PeriodStatus.USED]
    gained_count = settled["count"].sum() - settled.count_old.sum()
    totals = []
    for size in sizes:
        predicted_change = abs(size.new_bytes - size.old_bytes) * events_per_byte
        name = f"The size in bytes of {size.name}"
        if lost_count >= max(MIN_CONFIRMED_LOSS * predicted_change, MIN_LOST_EVENTS):
            hint = "Past events are missing."
            totals.append(Total(name, size.old_bytes, size.new_bytes, FILE_LOSS, hint))
        if gained_count >= max(MIN_CONFIRMED_GAIN * predicted_change, MIN_SUBTOTAL_EVENTS):
            totals.append(
                Total(name, size.old_bytes, size.new_bytes, FILE_GAIN, REPEATED_ROWS_HINT)
            )
    return totals
