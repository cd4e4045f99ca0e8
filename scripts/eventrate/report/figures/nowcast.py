"""The figure of the reported and predicted final counts of the incomplete periods."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eventrate.calendar import get_midpoints
from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.time_axis import set_time_ticks, to_x_coordinates
from eventrate.report.text.nowcast_sentences import describe_latest_nowcast

MAX_INTERVAL_BARS = 30  # more bars would overlap, so a band replaces them


def _plot_nowcast(context: ReportContext, axes: Axes, x: np.ndarray, table: pd.DataFrame) -> None:
    has_bars = len(table) <= MAX_INTERVAL_BARS
    axes.plot(
        x,
        table["reported"],
        "o",
        color=style.DATA_COLOR,
        markerfacecolor="white",
        markersize=style.MARKER_SIZE if has_bars else style.SMALL_MARKER_SIZE,
        label="So far",
        zorder=style.DATA_ZORDER,
    )
    axes.plot(
        x,
        table["median"],
        "D" if has_bars else "-",
        color=style.MODEL_COLOR,
        markersize=3.5,
        label="Median",
        zorder=style.ESTIMATE_ZORDER,
    )
    if has_bars:
        axes.vlines(
            x,
            table["lower"],
            table["upper"],
            color=style.LIGHT_MODEL_COLOR,
            linewidth=4,
            label=canvas.format_interval_label(context),
        )
    else:
        canvas.plot_interval_band(context, axes, x, table)


def draw_nowcast(context: ReportContext) -> Chart | None:
    """Plot the nowcast after the settled counts. Return None if the report states no nowcast."""
    sentence = describe_latest_nowcast(context)
    timeline = context.counts.timeline
    if not (sentence and timeline):
        return None
    table = context.get_table("nowcast")
    spans = np.array([timeline.calendar.parse_span(label) for label in table["period"]])
    boundary_days = np.append(spans[:, 0], spans[-1, 1])
    time = get_midpoints(boundary_days)
    counts = context.get_table("counts")
    history = counts[(counts["status"] == "used") & (counts["time"] < time[0])]
    history = history.tail(max(canvas.MIN_HISTORY_PERIODS, len(table)))

    figure, axes = canvas.create_plot(
        sentence.removesuffix("."), subtitle=canvas.format_count_label(context)
    )
    history_x = to_x_coordinates(context, history["time"])
    canvas.plot_observations(axes, history_x, history["count"], "Settled")
    _plot_nowcast(context, axes, to_x_coordinates(context, time), table)
    axes.set_ylim(bottom=-style.ZERO_PADDING * axes.get_ylim()[1])
    canvas.set_numeric_ticks(axes.yaxis, integer=True)
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    return Chart(figure, sentence, ["nowcast", "counts"])
