"""Figures of the time-varying rate and its seasonal factors."""

import re
from calendar import day_abbr, day_name, month_abbr, month_name

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eventrate.analysis.moving import MovingRate
from eventrate.analysis.predictive_table import PeriodBlocks
from eventrate.period_labels import MONTHS_PER_YEAR
from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.caption import CaptionedFigure
from eventrate.report.figures.time_axis import annotate_periods, set_time_ticks, to_x_coordinates
from eventrate.report.text.formatting import (
    format_number,
    format_period,
    format_period_phrase,
    join_words,
)
from eventrate.report.text.time_sentences import compare_with_baseline

# Below this ratio of the highest month's factor to the median month's, the annual cycle is flat
# apart from calendar effects, and no peak month is named.
MIN_PEAK_MONTH_RATIO = 1.002
# The rate with its season and fluctuation is drawn if it ever departs this far from the underlying.
MIN_LOCAL_RATIO = 1.1
MAX_SEASON_MARKERS = 12  # a cycle with more positions is drawn as a line only
SEASON_PANEL_HEIGHT = 1.7  # inches


def _build_rate_title(context: ReportContext, moving: MovingRate) -> str:
    """Return the first finding that applies, in order of priority."""
    events = context.settings.events
    if not context.counts.total_count:
        return f"No {events} are recorded"
    last_phrase = format_period_phrase(context.counts.latest_fitted_label)
    direction = moving.recent.previous.direction if moving.recent else "unclear"
    if moving.recent_leads and direction != "unclear":
        return f"The rate of {events} was {direction} {last_phrase}"
    if moving.changed and not moving.starts_from_zero:
        return f"The rate of {events} was {compare_with_baseline(context, moving)}"
    if anomalies := context.results.backtest.unusual:
        anomaly = anomalies[-1]
        period_phrase = format_period_phrase(anomaly.period)
        return f"The count of {events} was unusually {anomaly.direction} {period_phrase}"
    if moving.changed:
        return f"The rate of {events} shows a lasting {moving.direction}"
    if moving.too_short:
        return f"The rate of {events} was not clearly rising or falling {last_phrase}"
    first_period = format_period(context.counts.used_labels[0])
    return f"A lasting change in the rate of {events} since {first_period} is not established"


def _plot_latest_anomaly(context: ReportContext, axes: Axes) -> None:
    """Plot the latest period if it is anomalous, because a block average would hide it."""
    latest_test = context.results.backtest.latest_test
    if not (latest_test and latest_test.unusual):
        return
    series = context.counts.series
    index = np.flatnonzero(series.used)[-1]
    axes.plot(
        to_x_coordinates(context, series.time[index]),
        series.count[index] / series.exposure[index] * context.display_unit.factor,
        "o",
        color=style.ACCENT_COLOR,
        label=f"Newest {context.period_noun}",
    )


def draw_moving_rate(context: ReportContext) -> Chart:
    """Plot the estimated rate and its interval over the observed rates."""
    moving = context.results.moving
    assert moving
    estimates = context.get_scaled_table("moving_rate", "mean", "lower", "upper", "local")
    observed = context.get_scaled_table("observed_rate", "observed")
    is_averaged = len(observed) < len(context.counts.used_labels)
    title = _build_rate_title(context, moving)
    figure, axes = canvas.create_plot(title, subtitle=context.rate_axis_label, height=2.3)
    canvas.plot_observations(
        axes,
        to_x_coordinates(context, observed["time"]),
        observed["observed"],
        f"Averages of {PeriodBlocks.from_counts(context.counts).size}"
        if is_averaged
        else "Observed",
    )
    x = to_x_coordinates(context, estimates["time"])
    axes.plot(
        x,
        estimates["mean"],
        color=style.MODEL_COLOR,
        linewidth=2,
        label="Underlying",
        zorder=style.ESTIMATE_ZORDER,
    )
    canvas.plot_interval_band(context, axes, x, estimates)
    if np.abs(np.log(estimates["local"] / estimates["mean"])).max() > np.log(MIN_LOCAL_RATIO):
        axes.plot(
            x,
            estimates["local"],
            color=style.MUTED_COLOR,
            linewidth=1,
            label="With season and waves",
        )
    if is_averaged:
        _plot_latest_anomaly(context, axes)
    annotate_periods(context, axes)
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    alt_text = (
        f"{title}. The line ends at {context.format_rate(moving.current.mean)} "
        f"{context.display_unit.label} {format_period_phrase(context.counts.latest_fitted_label)}."
    )
    return Chart(figure, alt_text, ["moving_rate", "observed_rate"])


def _describe_peak(cycle: str, table: pd.DataFrame) -> str:
    """Describe a cycle's maximum. `position` is an ISO weekday, or a fraction of the year."""
    if cycle == "week":
        weekday = int(table["position"].iloc[table["factor"].argmax()])
        return f"is highest on {day_name[weekday - 1]}s"
    month_indices = (MONTHS_PER_YEAR * table["position"]).astype(int)
    monthly_factors = table["factor"].groupby(month_indices).median()
    if monthly_factors.max() < MIN_PEAK_MONTH_RATIO * monthly_factors.median():
        return "has peaks or dips on dates that come round again"
    peak_month = monthly_factors.index[int(monthly_factors.argmax())]
    return f"is highest around {month_name[peak_month + 1]}"


def _set_cycle_ticks(axes: Axes, cycle: str) -> None:
    if cycle == "year":
        month_indices = np.arange(0, MONTHS_PER_YEAR, 2)
        labels = [month_abbr[int(index) + 1] for index in month_indices]
        axes.set_xticks((month_indices + 0.5) / MONTHS_PER_YEAR, labels)
    else:
        axes.set_xticks(range(1, 8), list(day_abbr))


def draw_season(context: ReportContext) -> Chart:
    """Plot the seasonal factors, with one panel for each cycle."""
    table = context.get_table("season")
    cycle_tables = {str(cycle): rows for cycle, rows in table.groupby("cycle", sort=False)}
    peaks = join_words(_describe_peak(cycle, rows) for cycle, rows in cycle_tables.items())
    peaks = re.sub("(is highest .* and) is highest", r"\1", peaks)
    figure = CaptionedFigure(
        f"The rate of {context.settings.events} {peaks}",
        "As a multiple of the average rate",
        SEASON_PANEL_HEIGHT * len(cycle_tables),
    )
    panel_fraction = 1 / len(cycle_tables)
    grid = figure.add_gridspec(
        len(cycle_tables),
        1,
        left=0.13,
        right=0.96,
        bottom=0.18 * panel_fraction,
        top=1 - 0.06 * panel_fraction,
        hspace=0.3,
    )
    for index, (cycle, rows) in enumerate(cycle_tables.items()):
        axes = figure.add_subplot(grid[index])
        axes.axhline(1, color=style.MUTED_COLOR, linestyle="--", linewidth=1)
        marker = "o" if len(rows) <= MAX_SEASON_MARKERS else ""
        axes.plot(rows["position"], rows["factor"], color=style.MODEL_COLOR, marker=marker)
        _set_cycle_ticks(axes, cycle)
        canvas.set_numeric_ticks(axes.yaxis, max_intervals=3)
    alt_text = (
        f"Seasonal multiples from {format_number(table['factor'].min())} "
        f"to {format_number(table['factor'].max())}."
    )
    return Chart(figure, alt_text, ["season"])
