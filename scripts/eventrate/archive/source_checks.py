"""Stop a run whose input has shrunk or grown by more than routine revisions explain.

`source_totals`, `exposure_totals` and `group_totals` pair the previous run's totals with this
run's. This module applies their limits, and detects repeated rows.
"""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto
from itertools import pairwise

import numpy as np
import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.calendar import to_date, to_day_number
from eventrate.config import Settings
from eventrate.errors import DataError

# Routine corrections, and the rebasing of a population after a census, stay below this share.
MAX_LOST_SHARE = 0.1
MAX_LOST_SUBTOTAL_SHARE = 0.5  # of the events of one year or one group
GROWN_RATIO = 1.5  # more than late reports add to a settled total
MIN_GROWN_PERIOD_SHARE = 0.75  # repeated rows affect most periods, and a backlog only a few
DOUBLED_RATIO = 1.8  # below 2, since rows may also have been removed
MIN_LOST_EVENTS = 3  # one or two removed rows are a correction
MIN_GAINED_EVENTS = 10  # a few late reports can add half to a very small total
MIN_SUBTOTAL_EVENTS = 20  # below this, corrections alone can halve or double a subtotal
LATE_REPORT_YEARS = 0.25  # late reports alone can double the periods of the last quarter
MIN_YEAR_SPACING = 0.9  # periods this many years apart are years, whose lengths vary
# By chance, this many consecutive dates with varying counts are all even about once in 10**9.
MIN_EVEN_DAYS = 30
MIN_DISTINCT_COUNTS = 3  # a log with two rows for each date is not doubled


class SourceChangeCode(StrEnum):
    EVENTS_SHRANK = auto()
    EVENTS_GREW = auto()
    PERIODS_EMPTIED = auto()
    FILE_SHRANK = auto()
    FILE_GREW = auto()
    EXPOSURE_SHRANK = auto()
    EXPOSURE_GREW = auto()
    NEW_EXPOSURE_SHRANK = auto()
    NEW_EXPOSURE_GREW = auto()
    GROUP_SHRANK = auto()
    GROUP_GREW = auto()
    GROUP_COLUMN_EMPTIED = auto()
    ROWS_DOUBLED = auto()

    @property
    def is_growth(self) -> bool:
        return self.name.endswith(("_GREW", "_DOUBLED"))

    @property
    def setting(self) -> str:
        """The config key that accepts the change."""
        return "accept_growth" if self.is_growth else "accept_shrinkage"

    def is_accepted(self, settings: Settings) -> bool:
        return settings.accept_growth if self.is_growth else settings.accept_shrinkage


class SourceChangeError(DataError):
    """An input changed by more than revisions explain. `code` identifies the check."""

    def __init__(self, code: SourceChangeCode, description: str) -> None:
        super().__init__(description, code)
        self.code: SourceChangeCode = code
        self.description = description

    def __str__(self) -> str:
        return (
            f"{self.description} Nothing was published. "
            f"If that is right, run once with `--config {self.code.setting}=true`."
        )


@dataclass(frozen=True)
class Limit:
    """A change exceeds the limit if it passes both `share` of the old total and `minimum`."""

    code: SourceChangeCode
    share: float
    minimum: float = 0


@dataclass(frozen=True)
class Total:
    """One named quantity, in the previous run and in this one."""

    name: str  # the subject of the error message
    old: float
    new: float
    limits: tuple[Limit, ...]
    hint: str = ""  # a likely cause, for the error message
    reference: str = "since the last run"  # what `old` refers to, for the error message

    def exceeds(self, limit: Limit) -> bool:
        change = self.new - self.old if limit.code.is_growth else self.old - self.new
        return self.old > 0 and change > limit.share * self.old and change >= limit.minimum


def _format_total(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def format_span(periods: pd.DataFrame) -> str:
    """Return the first and last label of `periods`, as "2020 to 2022", or its only label."""
    return " to ".join(dict.fromkeys(periods.period.iloc[[0, -1]]))


def split_into_spans(periods: pd.DataFrame, is_selected: pd.Series) -> list[pd.DataFrame]:
    """Return each maximal sequence of consecutive rows of `periods` for which `is_selected`."""
    return [span for _, span in periods[is_selected].groupby((~is_selected).cumsum())]


def validate_totals(totals: list[Total], settings: Settings, allow_growth: bool = False) -> None:
    """Raise SourceChangeError for the first total that exceeds one of its limits.

    Args:
        totals: The totals to check, in order of precedence.
        settings: Has the `accept_*` keys. With `suppress_below`, the message omits all values.
        allow_growth: Whether to apply only the limits on shrinkage.
    """
    for total in totals:
        for limit in total.limits:
            is_allowed = limit.code.is_accepted(settings) or (allow_growth and limit.code.is_growth)
            if is_allowed or not total.exceeds(limit):
                continue
            verb = "grown" if limit.code.is_growth else "shrunk"
            values = f", from {_format_total(total.old)} to {_format_total(total.new)}"
            if settings.suppress_below:
                values = ""
            description = f"{total.name} has {verb} {total.reference}{values}. {total.hint}"
            raise SourceChangeError(limit.code, description.strip())


def _find_doubled_periods(settled: pd.DataFrame) -> pd.DataFrame | None:
    """Return all periods if most grew, a nearly doubled year, or an exactly doubled span."""
    old = settled.count_old
    new = settled["count"]
    has_grown = new.sum() >= GROWN_RATIO * old.sum() and new.sum() - old.sum() >= MIN_GAINED_EVENTS
    if has_grown and (new >= GROWN_RATIO * old).mean() > MIN_GROWN_PERIOD_SHARE:
        return settled
    is_subannual = settled.time.diff().min() < MIN_YEAR_SPACING
    for _, year in settled.groupby(settled.period.str[:4]):
        is_recent = year.time.min() > settled.time.max() - LATE_REPORT_YEARS
        if is_recent and is_subannual and len(year) < len(settled):
            continue
        old_count = year.count_old.sum()
        if old_count >= MIN_SUBTOTAL_EVENTS and year["count"].sum() >= DOUBLED_RATIO * old_count:
            return year
    for span in split_into_spans(settled, new == 2 * old):
        if span.count_old.sum() >= MIN_SUBTOTAL_EVENTS:
            return span
    return None


def validate_settled_counts(periods: pd.DataFrame, show_counts: bool = True) -> None:
    """Raise SourceChangeError if settled periods grew as repeated rows would make them.

    Args:
        periods: The previous and the current counts table, from `changes.merge_count_tables`.
        show_counts: Whether the message may contain counts.
    """
    settled = periods[(periods.status_old == PeriodStatus.USED) & (periods.count_old > 0)]
    if (doubled := _find_doubled_periods(settled)) is None:
        return
    values = f", from {doubled.count_old.sum():,.0f} to {doubled['count'].sum():,.0f}"
    raise SourceChangeError(
        SourceChangeCode.EVENTS_GREW,
        f"The event count in {format_span(doubled)} has grown since the last run"
        f"{values if show_counts else ''}. "
        "The source's rows may be repeated or doubled, which `columns.id` would undo.",
    )


def validate_log_not_doubled(
    counts: PeriodCounts, settings: Settings, after: date | None = None
) -> None:
    """Raise SourceChangeError if many consecutive dates all have even counts.

    Args:
        counts: The current counts. This check needs no previous run.
        settings: `accept_growth` or `columns.id` disables the check.
        after: Dates up to and including this one are not checked.
    """
    timeline = counts.timeline
    if not (timeline and counts.is_log) or settings.accept_growth or settings.columns.id:
        return
    daily_counts = pd.Series(timeline.daily_counts, timeline.days)
    if after:
        daily_counts = daily_counts.loc[to_day_number(after) + 1 :]
    odd_indexes = [-1, *np.flatnonzero(daily_counts % 2), len(daily_counts)]
    for previous_odd, next_odd in pairwise(odd_indexes):
        if next_odd - previous_odd <= MIN_EVEN_DAYS:
            continue
        even_counts = daily_counts.iloc[previous_odd + 1 : next_odd]
        if even_counts.nunique() >= MIN_DISTINCT_COUNTS:
            first_date = to_date(even_counts.index[0])
            last_date = to_date(even_counts.index[-1])
            raise SourceChangeError(
                SourceChangeCode.ROWS_DOUBLED,
                f"All {len(even_counts):,} dates from {first_date} to {last_date} "
                "have an even number of rows, so those seem to be doubled, which `columns.id` "
                "would undo.",
            )
