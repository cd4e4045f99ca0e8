"""The dates of public holidays, from the `holidays` package or from a list in the config."""

import re
from collections import Counter
from datetime import date
from functools import cache

# Only a config that names a region waits for this import.
lazy import holidays
lazy import numpy as np

from eventrate.period_labels import parse_label
lazy from eventrate.series import BoolArray

# A holiday is regular if most of these years have it. They are fixed so that every fit and forecast
# has the same list.
REGULAR_YEARS = range(2018, 2028)
MAX_REGULAR_HOLIDAYS = 24  # bounds the size of the design matrix


def _parse_region(text: str) -> str:
    country, _, subdivision = re.sub(r"\s*[-_ ]\s*", "-", text.strip(), count=1).partition("-")
    try:
        known = holidays.country_holidays(country.upper()).subdivisions
    except NotImplementedError:
        raise ValueError(
            f"{text!r} is not the code of a country (such as US) or subdivision (GB-ENG)"
        ) from None
    if not subdivision:
        return country.upper()
    for code in known:
        if code.casefold() == subdivision.casefold():
            return f"{country.upper()}-{code}"
    codes = ", ".join(known) or "none"
    raise ValueError(f"{country.upper()} has no subdivision {subdivision!r}. It has: {codes}")


def _parse_day(text: str) -> date:
    try:
        frequency, day = parse_label(text)
    except ValueError:
        frequency = None
    if frequency != "day":
        raise ValueError(f"{text!r} is not a date such as 2024-12-25. Give one region, or dates")
    return day


def parse_holidays(items: list[str]) -> str | tuple[date, ...]:
    """Return the code of a region that the package knows, or dates in ascending order.

    Args:
        items: The setting `holidays`, as a list.

    Raises:
        ValueError: If it is neither.
    """
    if len(items) == 1 and items[0][:1].isalpha():
        return _parse_region(items[0])
    return tuple(sorted(set(map(_parse_day, items))))


@cache
def list_holidays(source: str | tuple[date, ...], first_year: int, last_year: int) -> list[date]:
    """Return the holidays in ascending order, with any substitute days.

    Args:
        source: Result of `parse_holidays`.
        first_year: First year for which a region's holidays are needed.
        last_year: Last such year.
    """
    if not isinstance(source, str):
        return list(source)
    return sorted(_load_region(source, range(first_year, last_year + 1)))


def _load_region(region: str, years: range) -> holidays.HolidayBase:
    country, _, subdivision = region.partition("-")
    return holidays.country_holidays(country, subdivision or None, years)


@cache
def _list_regular_names(region: str) -> list[str]:
    known = _load_region(region, REGULAR_YEARS)
    occurrences = Counter(name for day in sorted(known) for name in known.get_list(day))
    names = [name for name, count in occurrences.items() if count > len(REGULAR_YEARS) / 2]
    return names[:MAX_REGULAR_HOLIDAYS]


def mark_regular_holidays(region: str, days: list[date]) -> BoolArray:
    """Return whether each day is each of the region's regular holidays, or its substitute.

    Args:
        region: Result of `parse_holidays`.
        days: Holidays of that region.
    """
    known = _load_region(region, range(0))  # loads a year when it is first read
    names = _list_regular_names(region)
    is_named = [[name in known[day] for name in names] for day in days]
    return np.reshape(is_named, (len(days), len(names)))
