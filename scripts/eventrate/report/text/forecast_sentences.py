"""Sentences about the forecast for the next period."""

from eventrate.aggregation.status import PeriodStatus
from eventrate.report.context import ReportContext, Row
from eventrate.report.text.formatting import (
    format_exact,
    format_interval,
    format_period,
    format_period_phrase,
)


def _describe_unused_period(context: ReportContext, forecast: Row, observed: Row) -> str:
    """Give the count beside the forecast, which does not take that count into account."""
    count = format_exact(observed.count)
    if not observed.complete:
        count += " so far"
    forecast_interval = format_interval(forecast, format_exact)
    if context.counts.has_exposure and not context.counts.is_population:
        forecast_interval += f", in {context.format_exposure(forecast.exposure)}"
        if observed.exposure > 0:
            count += f", in {context.format_exposure(observed.exposure)}"
    opening = f"For {format_period(forecast.period)}, which is not used, the data hold {count}."
    projection = context.results.projection
    if (
        projection
        and projection.label == forecast.period
        and observed.status != PeriodStatus.EXCLUDED
    ):
        return (
            f"{opening} Its total is projected at about {format_exact(projection.median)} "
            f"({context.interval_label} interval {format_interval(projection, format_exact)})."
        )
    return (
        f"{opening} From the earlier {context.period_noun}s alone, the {context.interval_label} "
        f"forecast for the whole {context.period_noun} was {forecast_interval}."
    )


def describe_forecast(context: ReportContext) -> str:
    """Give the leading model's prediction interval for the next count."""
    forecast = context.get_forecast_rows(context.results.lead)[0]
    if observed := context.unused_periods.get(forecast.period):
        return _describe_unused_period(context, forecast, observed)
    if context.is_dated:
        scope = format_period_phrase(forecast.period)
    else:
        scope = f"in a further exposure of {context.format_exposure(forecast.exposure)}"
    interval = format_interval(forecast, format_exact)
    return f"The {context.interval_label} forecast of the count {scope} is {interval}."


def describe_fluctuation(context: ReportContext) -> str | None:
    """Report a large autoregressive component, which separates the counts from the headline."""
    moving = context.results.moving
    if not (moving and moving.fluctuation):
        return None
    side = "above" if moving.fluctuation > 1 else "below"
    return (
        f"The latest counts are in a temporary fluctuation {side} the underlying rate, "
        "which the forecast expects to fade."
    )
