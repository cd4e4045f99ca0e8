"""Sentences about the counts after the `before_after` date."""

from eventrate.analysis.excess import Counterfactual
from eventrate.models.rate_ratio import RateRatio
from eventrate.report.context import ReportContext
from eventrate.report.text.formatting import (
    format_change,
    format_day,
    format_exact,
    format_signed,
    format_span,
    pluralise,
)

# An inconclusive rate ratio beyond this, or its reciprocal, is called possibly large.
MIN_LARGE_RATIO = 1.25


def describe_effect(ratio: RateRatio, is_clear: bool) -> str:
    """Return "a clear rise", "a clear fall" or "no clear change".

    Args:
        ratio: The rate after an intervention, relative to its comparator.
        is_clear: Whether the interval that is printed beside it excludes no change.
    """
    if not is_clear:
        return "no clear change"
    return "a clear fall" if ratio.median < 1 else "a clear rise"


def get_inconclusive_caveat(ratio: RateRatio, is_clear: bool) -> str:
    """Return a sentence to append where "no clear change" could be misread as "no change"."""
    if is_clear or 1 / MIN_LARGE_RATIO < ratio.median < MIN_LARGE_RATIO:
        return ""
    return f" A large {'fall' if ratio.median < 1 else 'rise'} is possible, but is not established."


def describe_window(context: ReportContext, compared: Counterfactual) -> str:
    """Name the periods that the effect covers, such as "2020-W11 to 2020-W24 (14 weeks)"."""
    span = format_span(compared.first, compared.last)
    if compared.periods == 1:
        return span
    omission = (
        f", without {compared.omitted_periods:,} not used" if compared.omitted_periods else ""
    )
    return f"{span} ({pluralise(compared.periods, context.period_noun)}{omission})"


def describe_excess(context: ReportContext, compared: Counterfactual) -> str:
    """Return a phrase such as "a difference of +200 (90% interval +120 to +280), or +20%"."""
    excess = compared.excess
    median, lower, upper = (
        format_signed(value, format_exact) for value in (excess.median, excess.lower, excess.upper)
    )
    text = f"a difference of {median} ({context.interval_label} interval {lower} to {upper})"
    if compared.expected.median:
        text += f", or {format_change(compared.observed / compared.expected.median)}"
    return text


def describe_before_after(context: ReportContext) -> str | None:
    """Compare the count after the `before_after` date with its counterfactual forecast."""
    before_after = context.results.before_after
    if not before_after:
        return None
    day = format_day(before_after.date)
    if not before_after.crude:
        return f"There is no comparison across {day}: it needs a whole, used period on each side."
    compared = before_after.counterfactual
    if not compared:
        return (
            f"The crude change across {day} is {format_change(before_after.crude.median)}, "
            "but too little comes before it to say what would have happened anyway."
        )
    return (
        f"For {describe_window(context, compared)}, the count was "
        f"{format_exact(compared.observed)}, against {format_exact(compared.expected.median)} "
        f"forecast from the data before {day}. "
        f"That is {describe_effect(compared.ratio, compared.is_clear)}: "
        f"{describe_excess(context, compared)}."
        f"{get_inconclusive_caveat(compared.ratio, compared.is_clear)}"
    )
