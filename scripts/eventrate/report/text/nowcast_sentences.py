"""Sentences about reporting delays and nowcasts."""

from eventrate.analysis.nowcast import Nowcast
from eventrate.report.context import ReportContext
from eventrate.report.text.formatting import (
    capitalise,
    format_exact,
    format_interval,
    format_number,
    format_period,
    pluralise,
)


def describe_latest_nowcast(context: ReportContext) -> str | None:
    """Give the nowcast of the latest incomplete period, or None if there is no nowcast.

    Args:
        context: The results and settings.
    """
    rows = context.get_rows("nowcast")
    if not rows:
        return None
    row = rows[-1]
    return (
        f"{capitalise(format_period(row.period))} has {format_exact(row.reported)} so far, "
        f"and is likely to end at about {format_exact(row.median)} "
        f"({context.interval_label} interval {format_interval(row, format_exact)})."
    )


def _describe_delay(nowcast: Nowcast, delay: int) -> str:
    """Return a phrase such as "within 3 days of the event". `delay` counts `delay_frequency`."""
    step = nowcast.delay_frequency
    if nowcast.is_delay_from_first_row:
        origin = f"their {step}'s first row"
        zero_delay_phrase = f"by the time their {step} is first listed"
    elif step == "day":
        origin = "the event"
        zero_delay_phrase = "on the day of the event"
    else:
        origin = f"the end of the event's {step}"
        zero_delay_phrase = f"in the {step} of the event"
    return f"within {pluralise(delay, step)} of {origin}" if delay else zero_delay_phrase


def describe_reporting_delay(nowcast: Nowcast) -> str:
    """Give the median and the 90th percentile of the reporting delay.

    Args:
        nowcast: The nowcast stage's result.
    """
    median_phrase = _describe_delay(nowcast, nowcast.median_delay)
    if nowcast.median_delay == nowcast.upper_delay:
        return f"At least 90% of reports arrive {median_phrase}."
    if nowcast.median_delay:  # `median_phrase` has already named the origin
        upper_phrase = f"within {pluralise(nowcast.upper_delay, nowcast.delay_frequency)}"
    else:
        upper_phrase = _describe_delay(nowcast, nowcast.upper_delay)
    return f"At least half of the reports arrive {median_phrase}, and 90% {upper_phrase}."


def describe_nowcast_accuracy(context: ReportContext, nowcast: Nowcast) -> str:
    """Give the mean absolute error and interval coverage of retrospective nowcasts.

    Args:
        context: The results and settings.
        nowcast: The nowcast stage's result.
    """
    record = nowcast.backtest
    if not record:
        return "No earlier nowcast can be checked yet."
    return (
        f"Nowcasts made again for {pluralise(record.origin_count, 'earlier date')}, each from "
        "what was known then, missed today's counts by "
        f"{format_number(record.median_mae, digits=2)} on average. "
        f"Their {context.interval_label} intervals held {format_exact(record.covered_count)} of "
        f"{format_exact(record.nowcast_count)}. The counts as they stood then were out by "
        f"{format_number(record.reported_mae, digits=2)}."
    )
