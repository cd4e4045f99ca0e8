"""The comparisons between spans of periods that the report makes."""

from dataclasses import dataclass
from enum import Enum, auto

from eventrate.period_labels import DAILY_SEASONAL_LAG, DAYS_PER_WEEK, DAYS_PER_YEAR

YEARS_TO_ESTIMATE_SEASON = 2
RECENT_WINDOW_LENGTHS = {1: 1, 4: 1, 12: 3, 52: 2, 365: DAYS_PER_WEEK}  # by periods per year


class Comparison(Enum):
    CHANGE = auto()  # the latest underlying rate against the first
    EARLIER_CHANGE = auto()  # the underlying rate half a year before the latest against the first
    RECENT = auto()  # the latest window against the one before
    YEAR_EARLIER = auto()  # the latest window against the same one a year earlier


@dataclass(frozen=True)
class Contrast:
    """The mean log rate of the periods in `later`, less that of those in `earlier`."""

    later: range
    earlier: range
    is_underlying: bool  # if false, the rates include the fluctuation and the time of year


def is_short(period_count: int, periods_per_year: int) -> bool:
    """Return whether a record is too short to tell an annual pattern from a change."""
    return periods_per_year > 1 and period_count < YEARS_TO_ESTIMATE_SEASON * periods_per_year


def list_contrasts(span: range, periods_per_year: int) -> dict[Comparison, Contrast]:
    """Return the comparisons that a record allows.

    Args:
        span: Indices of the periods, from the first used one to the last.
        periods_per_year: Frequency of the series.
    """
    # One first week or day is a poor baseline.
    has_first_year = periods_per_year > 12 and not is_short(len(span), periods_per_year)
    first = span[: periods_per_year if has_first_year else 1]
    lag = min(-(-periods_per_year // 2), (len(span) - 1) // 2)
    contrasts = {
        Comparison.CHANGE: Contrast(span[-1:], first, is_underlying=True),
        Comparison.EARLIER_CHANGE: Contrast(span[:-lag][-1:], first, is_underlying=True),
    }
    length = min(RECENT_WINDOW_LENGTHS[periods_per_year], len(span) // 2)
    latest = span[-length:]
    contrasts[Comparison.RECENT] = Contrast(latest, span[:-length][-length:], is_underlying=False)
    lag = periods_per_year if periods_per_year != DAYS_PER_YEAR else DAILY_SEASONAL_LAG
    if periods_per_year > 1 and len(span) >= lag + length:
        year_earlier = span[:-lag][-length:]
        contrasts[Comparison.YEAR_EARLIER] = Contrast(latest, year_earlier, is_underlying=False)
    return contrasts
