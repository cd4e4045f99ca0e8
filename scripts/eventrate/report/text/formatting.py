"""Formatting of numbers, dates and lists for the report."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from types import SimpleNamespace
from typing import Any, Protocol

CHECK_NAMES = {
    "dispersion": "dispersion",
    "trend": "trend",
    "lag1": "lag-1 correlation",
    "extremes": "extremes",
}
# Outside this range, a number has too many digits to read without scientific notation.
MIN_FIXED_POINT = 1e-12
MAX_FIXED_POINT = 1e15
# Fractions are rounded to a thousandth of a percent, so that floating-point error prints as 0%.
FRACTION_DECIMALS = 5
# Outside this range, a ratio is easier to read as a multiple than as a percentage change.
MIN_RATIO_AS_PERCENT = 0.05
MAX_RATIO_AS_PERCENT = 3
# More extreme probabilities are printed as bounds, so that none is rounded to 0% or 100%.
MIN_PRINTED_PROBABILITY = 0.01
MAX_PRINTED_PROBABILITY = 0.99
MIN_PRINTED_P_VALUE = 0.001
# A longer list is truncated, to keep its sentence readable.
MAX_LISTED_ITEMS = 8

DAY_LABEL = re.compile(r"\d{4}-\d\d-\d\d")
MONTH_LABEL = re.compile(r"\d{4}-\d\d")

type NumberFormatter = Callable[[float], str]


class Interval(Protocol):
    @property
    def lower(self) -> float: ...
    @property
    def upper(self) -> float: ...


def format_number(value: float | None, digits: int = 3) -> str:
    """Format to significant figures, keeping every digit before the decimal point.

    Args:
        value: The number. None, NaN and infinity give a dash.
        digits: The minimum number of significant figures.
    """
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if value == 0:  # includes -0.0
        return "0"
    if not MIN_FIXED_POINT <= abs(value) < MAX_FIXED_POINT:
        return f"{value:.{digits - 1}e}"
    exponent = math.floor(math.log10(abs(value)))
    decimals = max(0, digits - 1 - exponent)
    return f"{value:,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def format_exact(value: float | None) -> str:
    """Format to six significant figures, without trailing zeros.

    Args:
        value: A count, a setting or an exposure.
    """
    text = format_number(value, digits=6)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def format_amount(value: float) -> str:
    """Format an exposure for a sentence: four significant figures, or an integer from 1,000."""
    return format_exact(float(f"{value:.4g}") if value < 1000 else round(value))


def format_precise(value: float | None) -> str:
    """Format to four significant figures, or five from 100, or six from 1,000.

    Args:
        value: An estimate for the method sections.
    """
    magnitude = abs(value or 0)
    if magnitude >= 1000:
        return format_number(value, digits=6)
    return format_number(value, digits=5 if magnitude >= 100 else 4)


def format_gamma(distribution: Any) -> str:
    """Format as "Gamma(shape, rate)".

    Args:
        distribution: A result with `shape` and `rate` attributes.
    """
    return f"Gamma({distribution.shape:.10g}, {distribution.rate:.7g})"


def format_interval(
    interval: Interval | SimpleNamespace | Mapping[str, float],
    formatter: NumberFormatter = format_number,
) -> str:
    """Format as "lower to upper".

    Args:
        interval: A result, table row or part of a summary that has `lower` and `upper`.
        formatter: Formats each bound.
    """
    if isinstance(interval, Mapping):
        return f"{formatter(interval['lower'])} to {formatter(interval['upper'])}"
    return f"{formatter(interval.lower)} to {formatter(interval.upper)}"


def format_percent(fraction: float) -> str:
    """Format as a whole percentage, or to two significant figures below 10%.

    Args:
        fraction: 0.25 for 25%.
    """
    fraction = round(fraction, FRACTION_DECIMALS)
    percent = 100 * fraction
    rounded = float(f"{percent:.2g}") if abs(fraction) < 0.1 else round(percent)
    return f"{format_exact(rounded)}%"


def format_interval_probability(probability: float) -> str:
    """Format as a percentage without rounding, such as "99.9%".

    Args:
        probability: A configured probability or error rate.
    """
    return f"{format_exact(100 * probability)}%"


def format_signed(value: float, formatter: NumberFormatter = format_number) -> str:
    """Format with a plus sign if the value is positive and does not round to zero.

    Args:
        value: A difference.
        formatter: Formats the number.
    """
    text = formatter(value)
    rounds_to_zero = not text.strip("0.%")
    return f"+{text}" if value > 0 and not rounds_to_zero else text


def format_changes(*ratios: float) -> list[str]:
    """Format ratios alike: all as percentage changes, or all as multiples if any is extreme."""
    if all(MIN_RATIO_AS_PERCENT <= ratio < MAX_RATIO_AS_PERCENT for ratio in ratios):
        return [format_signed(ratio - 1, format_percent) for ratio in ratios]
    return [f"\N{MULTIPLICATION SIGN}{format_number(ratio, digits=2)}" for ratio in ratios]


def format_change(ratio: float) -> str:
    """Format a ratio of 1.2 as "+20%", and an extreme ratio as a multiple."""
    return format_changes(ratio)[0]


def format_growth(growth_rate: float) -> str:
    """Format a growth rate of 0.2 as "+20%", and an extreme rate as a multiple."""
    return format_change(1 + growth_rate)


def format_probability(probability: float) -> str:
    """Format as a whole percentage, "under 1%" or "over 99%".

    Args:
        probability: An estimated probability.
    """
    if probability > MAX_PRINTED_PROBABILITY:
        return f"over {MAX_PRINTED_PROBABILITY:.0%}"
    if probability < MIN_PRINTED_PROBABILITY:
        return f"under {MIN_PRINTED_PROBABILITY:.0%}"
    return f"{probability:.0%}"


def format_p_value(p_value: float) -> str:
    """Format to two significant figures, or as "under 0.001".

    Args:
        p_value: A tail probability.
    """
    if p_value < MIN_PRINTED_P_VALUE:
        return f"under {MIN_PRINTED_P_VALUE}"
    return format_number(p_value, digits=2)


def format_day(day: str | date) -> str:
    """Format as "1 May 2015".

    Args:
        day: A date, or an ISO 8601 date or timestamp.
    """
    parsed = date.fromisoformat(str(day)[: len("YYYY-MM-DD")])
    return f"{parsed.day} {parsed:%B} {parsed.year}"


def format_period(label: str) -> str:
    """Spell out a day or a month. Any other label is returned unchanged.

    Args:
        label: A period label, such as "2015-05" or "2015-W18".
    """
    if DAY_LABEL.fullmatch(label):
        return format_day(label)
    if MONTH_LABEL.fullmatch(label):
        return format_day(f"{label}-01").removeprefix("1 ")
    return label


def format_span(first_label: str, last_label: str) -> str:
    """Format as "May 2015 to June 2016", or as one period if the labels are equal.

    Args:
        first_label: The label of the first period.
        last_label: The label of the last period.
    """
    if first_label == last_label:
        return format_period(first_label)
    return f"{format_period(first_label)} to {format_period(last_label)}"


def format_period_phrase(label: str) -> str:
    """Format with a preposition: "on 1 May 2015", "in week 2015-W18" or "in 2015".

    Args:
        label: A period label.
    """
    name = format_period(label)
    if DAY_LABEL.fullmatch(label):
        return f"on {name}"
    return f"in week {name}" if "-W" in name else f"in {name}"


def join_words(
    items: Iterable[str], max_items: int = MAX_LISTED_ITEMS, conjunction: str = "and"
) -> str:
    """Join as "a, b and c".

    Args:
        items: The words or phrases.
        max_items: A longer list is cut to this length, and ends with "N more".
        conjunction: The word before the last item.
    """
    listed = list(items)
    if len(listed) > max_items:
        omitted_count = len(listed) - max_items + 1
        listed = [*listed[: max_items - 1], f"{omitted_count:,} more"]
    parts = [", ".join(listed[:-1]), *listed[-1:]]
    return f" {conjunction} ".join(filter(None, parts))


def format_filter_value(value: bool | str) -> str:
    """Quote a string, and write a Boolean as "yes" or "no"."""
    if isinstance(value, str):
        return f"“{value}”"
    return "yes" if value else "no"


def format_check_name(check: str) -> str:
    return CHECK_NAMES[check]


def capitalise(text: str) -> str:
    """Upper-case the first character. Unlike `str.capitalize`, leave the others unchanged.

    Args:
        text: A non-empty string.
    """
    return text[0].upper() + text[1:]


def pluralise(count: float, noun: str) -> str:
    """Format as "1 week" or "2 weeks".

    Args:
        count: The number of items.
        noun: A singular noun whose plural adds "s".
    """
    return f"{format_exact(count)} {noun}{'' if count == 1 else 's'}"
