"""Sentences about the rate over time and the latest period.

A function returns None if its sentence does not apply.
"""

from eventrate.analysis.backtest import AnomalyTest
from eventrate.analysis.moving import MovingRate
from eventrate.analysis.trailing_gap import TrailingGap
from eventrate.report.context import ReportContext
from eventrate.report.text.formatting import (
    MAX_RATIO_AS_PERCENT,
    format_changes,
    format_exact,
    format_interval,
    format_interval_probability,
    format_number,
    format_p_value,
    format_percent,
    format_period,
    format_period_phrase,
    format_probability,
    pluralise,
)

# A less probable direction of change is not named.
MIN_DIRECTION_PROBABILITY = 0.75
# A probability this close to the threshold for a change could print as equal to it.
PROBABILITY_ROUNDING_MARGIN = 0.005
# A smaller ratio would round to "100% lower", which would mean a rate of zero.
MIN_PRINTED_RATIO = 0.01


def _describe_baseline(context: ReportContext, moving: MovingRate) -> str:
    """Return a phrase such as "in 2015" or "in the year from 1 May 2015"."""
    period_phrase = format_period_phrase(context.counts.used_labels[0])
    if len(moving.initial_periods) == 1:
        return period_phrase
    _preposition, _, period_name = period_phrase.partition(" ")
    return f"in the year from {period_name}"


def describe_ratio(ratio: float) -> tuple[str, str]:
    """Return a comparative and its conjunction, such as "about 20% higher" and "than"."""
    if ratio >= MAX_RATIO_AS_PERCENT:
        return f"about {format_number(ratio, digits=2)} times as high", "as"
    if ratio < MIN_PRINTED_RATIO:
        return f"over {1 - MIN_PRINTED_RATIO:.0%} lower", "than"
    direction = "higher" if ratio > 1 else "lower"
    return f"about {format_percent(abs(ratio - 1))} {direction}", "than"


def compare_with_baseline(context: ReportContext, moving: MovingRate) -> str:
    """Return a phrase such as "about 20% higher in 2024 than in 2015".

    Args:
        context: The results and settings.
        moving: The fitted moving rate.
    """
    comparative, conjunction = describe_ratio(moving.ratio.median)
    period_phrase = format_period_phrase(context.counts.latest_fitted_label)
    return f"{comparative} {period_phrase} {conjunction} {_describe_baseline(context, moving)}"


def describe_extreme(context: ReportContext) -> str | None:
    """Report a peak or trough, which a comparison of the first and last periods would miss."""
    moving = context.results.moving
    if not (moving and moving.extreme):
        return None
    extreme = moving.extreme
    verb = "peaked" if extreme.is_peak else "was lowest"
    return (
        f"Within the record, the underlying rate {verb} at about "
        f"{context.format_rate(extreme.rate)} {context.display_unit.label}, "
        f"around {format_period(extreme.period)}."
    )


def _describe_established_change(context: ReportContext, moving: MovingRate) -> str:
    evidence = (
        f"(probability of a lasting {moving.direction}: "
        f"{format_probability(moving.change_probability)})"
    )
    if moving.starts_from_zero:
        first_period = format_period(context.counts.used_labels[0])
        return f"The rate has changed since {first_period} {evidence}."
    return f"The rate has changed: it was {compare_with_baseline(context, moving)} {evidence}."


def _describe_inconclusive_change(context: ReportContext, moving: MovingRate) -> str:
    if moving.has_moved and not moving.starts_from_zero:
        lag = "a year" if context.period_noun == "year" else "half a year"
        return (
            f"It was {compare_with_baseline(context, moving)}, but not yet clearly so {lag} "
            "earlier, so a lasting change is not established."
        )
    verdict = f"A change since {format_period(context.counts.used_labels[0])} is not established"
    if moving.change_probability < MIN_DIRECTION_PROBABILITY:
        return f"{verdict}, in either direction."
    threshold = format_interval_probability(moving.change_threshold)
    if moving.change_probability >= moving.change_threshold - PROBABILITY_ROUNDING_MARGIN:
        probability = f"just under {threshold}"
    else:
        probability = format_probability(moving.change_probability)
    return (
        f"{verdict}: the probability of a lasting {moving.direction} is {probability}, "
        f"and {threshold} is needed."
    )


def describe_change(context: ReportContext) -> str | None:
    """State whether the rate has changed between the first and last periods."""
    moving = context.results.moving
    if not (context.is_dated and context.counts.used_labels):
        return None
    if not moving:
        return (
            f"It takes three {context.period_noun}s to look for a change, "
            "so the rate is held constant."
        )
    if not context.counts.total_count:
        return f"There were no {context.settings.events}, so there is no sign of a change."
    if moving.too_short:
        return "The record spans under two years, which is too short to tell season from change."
    if moving.changed:
        return _describe_established_change(context, moving)
    return _describe_inconclusive_change(context, moving)


def describe_growth(context: ReportContext) -> str | None:
    """Give the overall change in the moving rate, and the average annual growth rate."""
    moving = context.results.moving
    if not moving or moving.too_short or not context.counts.total_count:
        return None
    if moving.starts_from_zero:
        return "The first counts are too few to give a change from."
    ratio = moving.ratio
    median, lower, upper = format_changes(ratio.median, ratio.lower, ratio.upper)
    overall_change = (
        f"The estimate goes from {context.format_rate(moving.initial_rate)} "
        f"{context.display_unit.label} {_describe_baseline(context, moving)} "
        f"to {context.format_rate(moving.current.mean)} "
        f"{format_period_phrase(context.counts.latest_fitted_label)}, a change of "
        f"{median} ({context.interval_label} interval {lower} to {upper})."
    )
    if moving.fit.is_short:
        return overall_change
    growth = moving.growth
    median, lower, upper = format_changes(1 + growth.median, 1 + growth.lower, 1 + growth.upper)
    return f"{overall_change} On average, growth was {median} a year ({lower} to {upper})."


def describe_trailing_gap(gap: TrailingGap, events: str) -> str:
    """Give only the last event's date: the data cannot show whether events or recording stopped.

    Args:
        gap: The interval without events at the end of the data.
        events: The plural noun for the events.
    """
    return (
        f"The last of the {events} counted here was {format_period_phrase(gap.last_event_label)}."
    )


def _describe_expected_count(test: AnomalyTest, interval_label: str) -> str:
    interval = format_interval(test, format_exact)
    if test.unusual and test.is_inside_interval:
        # The printed interval is wider than the test's, and would contradict the verdict.
        text = f"about {format_number(test.mean)} expected"
    elif test.is_incomplete:
        scope = "in all" if test.uses_final_count else "by now"
        text = f"{interval_label} range {scope}: {interval}"
    else:
        text = f"{interval_label} range: {interval}"
    if test.set_aside:
        text += f", leaving out {pluralise(test.set_aside, 'recent count')} that stood apart"
    return text


def describe_anomaly_test(test: AnomalyTest, interval_label: str) -> str:
    """State whether a period's count is unusual.

    Args:
        test: The comparison of the count with its predictive distribution.
        interval_label: The interval probability, such as "95%".
    """
    count = format_exact(test.observed)
    if test.is_incomplete:
        count += " so far"
    expected = _describe_expected_count(test, interval_label)
    if test.unusual:
        sidedness = "two-sided" if test.alternative == "both" else "one-sided"
        evidence = f"{sidedness} tail probability {format_p_value(test.p_value)}"
        return f"{count} is unusually {test.direction} ({expected}; {evidence})."
    if test.is_inside_interval:
        return f"{count} is within the expected range ({expected})."
    side = "above" if test.direction == "high" else "below"
    if test.alternative in ("both", test.direction):
        reason = "not far enough to be unusual"
    else:
        reason = f"only {test.alternative} counts are called unusual"
    return f"{count} is {side} the expected range, but {reason} ({expected})."
