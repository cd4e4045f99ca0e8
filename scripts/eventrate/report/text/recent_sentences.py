"""Sentences about whether the rate is rising or falling now."""

from eventrate.analysis.recent import Recent, Window, WindowComparison
from eventrate.report.context import ReportContext
from eventrate.report.text.formatting import (
    format_change,
    format_interval,
    format_number,
    format_period,
    format_period_phrase,
    format_probability,
    pluralise,
)


def _describe_latest_window(context: ReportContext, window: Window) -> str:
    if window.periods == 1:
        return format_period_phrase(window.last)
    periods = pluralise(window.periods, context.period_noun)
    return f"in the {periods} to {format_period(window.last)}"


def _describe_change(recent: Recent, comparison: WindowComparison, template: str) -> str:
    """Put the change into `template`, unless a rate of zero leaves it undefined."""
    if not (recent.latest.rate and comparison.earlier.rate):
        return ""
    return template.format(format_change(comparison.ratio.median))


def _describe_direction(context: ReportContext, recent: Recent) -> str:
    previous = recent.previous
    length = recent.latest.periods
    earlier = context.period_noun if length == 1 else pluralise(length, context.period_noun)
    verdict = "not clearly rising or falling"
    if previous.direction != "unclear":
        verdict = f"{previous.direction} (probability {format_probability(previous.probability)})"
    condition = "allowing for late reports, " if recent.uses_nowcast else ""
    return (
        f"The rate is {verdict}: {condition}it was {context.format_rate(recent.latest.rate)} "
        f"{context.display_unit.label} {_describe_latest_window(context, recent.latest)}, "
        f"against {context.format_rate(previous.earlier.rate)} in the {earlier} before"
        f"{_describe_change(recent, previous, ' ({})')}."
    )


def _describe_pace(context: ReportContext, recent: Recent) -> str | None:
    days = recent.doubling_days
    if not days:
        return None
    verb = "doubles" if recent.previous.direction == "rising" else "halves"
    median = format_number(days.median, digits=2)
    interval = format_interval(days, lambda value: format_number(value, digits=2))
    return f"At the latest pace it {verb} in about {median} days ({interval})."


def _describe_year_earlier(context: ReportContext, recent: Recent) -> str | None:
    comparison = recent.year_earlier
    if not comparison:
        return None
    return (
        f"A year earlier it was {context.format_rate(comparison.earlier.rate)}"
        f"{_describe_change(recent, comparison, ', so the change since is {}')}"
        f"{', which is no clear difference' if comparison.direction == 'unclear' else ''}."
    )


def _describe_peak(context: ReportContext, recent: Recent) -> str | None:
    if not recent.peak:
        return None
    subject = "Over the last year, it" if recent.year_earlier else "It"
    return (
        f"{subject} peaked around {format_period(recent.peak.period)}, at "
        f"{context.format_rate(recent.peak.rate)} {context.display_unit.label}."
    )


def list_recent_sentences(context: ReportContext) -> list[str]:
    """State the direction now, and then last year, the pace and a passed peak where they apply."""
    moving = context.results.moving
    if not (moving and moving.recent and context.counts.total_count):
        return []
    describers = (_describe_direction, _describe_year_earlier, _describe_pace, _describe_peak)
    return list(filter(None, (describe(context, moving.recent) for describe in describers)))
