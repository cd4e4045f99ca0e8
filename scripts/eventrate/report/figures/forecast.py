"""Figures of the forecast and of the calibration of past forecasts."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.time_axis import annotate_periods, set_time_ticks, to_x_coordinates
from eventrate.report.text.formatting import (
    capitalise,
    format_exact,
    format_interval,
    format_percent,
    format_period,
    format_period_phrase,
)

MIN_HISTORY_TO_HORIZON_RATIO = 3  # so that the forecast fills at most a quarter of the x axis
INTERQUARTILE_PROBABILITY = 0.5
# A threshold above this multiple of the highest upper bound is omitted: it would set the y scale.
MAX_THRESHOLD_RATIO = 2
# The colour and line style of each model's column in the calibration table.
MODEL_LINE_STYLES = {
    "moving": (style.MODEL_COLOR, "-"),
    "constant": (style.DATA_COLOR, "--"),
    "last_period": (style.ACCENT_COLOR, "-."),
}


def _select_history(context: ReportContext, horizon: int) -> pd.DataFrame:
    """Return the used periods to plot before a forecast of `horizon` periods."""
    counts = context.get_table("counts")
    period_count = max(canvas.MIN_HISTORY_PERIODS, MIN_HISTORY_TO_HORIZON_RATIO * horizon)
    if context.period_noun != "day":
        # A seasonal forecast resembles the same period of the previous year.
        period_count = max(period_count, context.counts.series.per_year)
    return counts[counts["status"] == "used"].tail(period_count)


def _plot_unused_counts(context: ReportContext, axes: Axes, forecast: pd.DataFrame) -> None:
    """Plot the counts already recorded in forecast periods, if comparable with the forecast.

    A count is not comparable if its exposure may differ from the forecast's, or if it is
    incomplete and below the interval.
    """
    if context.counts.has_exposure and not context.counts.is_population:
        return
    lower_bounds = dict(zip(forecast["period"], forecast["lower"], strict=True))
    rows = [
        row
        for row in context.unused_periods.values()
        if row.complete or row.count >= lower_bounds[row.period]
    ]
    if rows:
        axes.plot(
            to_x_coordinates(context, [row.time for row in rows]),
            [row.count for row in rows],
            "o",
            color=style.DATA_COLOR,
            markerfacecolor="white",
            label="Not used",
            zorder=style.DATA_ZORDER,
        )


def _plot_fan(
    context: ReportContext, axes: Axes, forecast: pd.DataFrame, history_x: np.ndarray
) -> None:
    x = to_x_coordinates(context, forecast["time"])
    if len(forecast) == 1:  # a band at a single x would have zero width
        half_width = (x[0] - history_x[-1]) / 5
        x = x + np.array([-half_width, half_width])
        forecast = forecast.iloc[[0, 0]]
    axes.plot(x, forecast["median"], color=style.MODEL_COLOR, linewidth=2, label="Median")
    if context.settings.interval > INTERQUARTILE_PROBABILITY:
        axes.fill_between(
            x,
            forecast["q25"],
            forecast["q75"],
            color=style.LIGHT_MODEL_COLOR,
            label="50% interval",
            zorder=1.5,
        )
    canvas.plot_interval_band(context, axes, x, forecast)


def draw_forecast(context: ReportContext) -> Chart | None:
    """Plot the lead model's forecast as a fan chart. Return None for undated data."""
    if not context.is_dated:
        return None
    table = context.get_table("forecast")
    forecast = table[(table["model"] == context.results.lead) & (table["period"] != "total")]
    first_row = forecast.iloc[0]
    interval_text = format_interval(first_row, format_exact)
    period_phrase = format_period_phrase(first_row["period"])
    title = f"the forecast is {interval_text} {context.settings.events} {period_phrase}"
    if context.unused_periods:
        title = f"from the data to {format_period(context.counts.latest_fitted_label)}, {title}"

    figure, axes = canvas.create_plot(
        capitalise(title), subtitle=canvas.format_count_label(context)
    )
    history = _select_history(context, len(forecast))
    history_x = to_x_coordinates(context, history["time"])
    canvas.plot_observations(axes, history_x, history["count"])
    _plot_unused_counts(context, axes, forecast)
    _plot_fan(context, axes, forecast, history_x)
    threshold = context.settings.forecast.threshold
    if threshold is not None and threshold <= MAX_THRESHOLD_RATIO * forecast["upper"].max():
        axes.axhline(threshold, color=style.ACCENT_COLOR, linestyle=":", label="Threshold")
    canvas.set_numeric_ticks(axes.yaxis, integer=True)
    annotate_periods(context, axes)
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    alt_text = (
        f"A fan of forecasts after the observed counts. For {first_row['period']}: {interval_text}."
    )
    return Chart(figure, alt_text, ["forecast", "counts"])


def draw_calibration(context: ReportContext) -> Chart:
    """Plot each model's empirical coverage in the backtest against the nominal probability."""
    table = context.get_table("calibration")
    last_row = table.iloc[-1]
    figure, axes = canvas.create_plot(
        "Did the forecast intervals hold as often as they claimed?",
        subtitle="Counts inside (%)",
        x_label="Probability claimed (%)",
    )
    coverage_texts = []
    for model, (color, line_style) in MODEL_LINE_STYLES.items():
        display_name = model.replace("_", " ")
        label = display_name.capitalize()
        axes.plot(100 * table["level"], 100 * table[model], line_style, color=color, label=label)
        coverage_texts.append(f"{display_name} {format_percent(last_row[model])}")
    axes.plot([0, 100], [0, 100], ":", color=style.MUTED_COLOR, linewidth=1, label="Ideal")
    figure.set_legend(axes)
    alt_text = (
        "Claimed against actual coverage. "
        f"At {format_percent(last_row['level'])}: {', '.join(coverage_texts)}."
    )
    return Chart(figure, alt_text, ["calibration"])
