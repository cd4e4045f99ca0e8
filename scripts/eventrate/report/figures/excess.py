"""The figure of the counts after a date, beside the counterfactual forecast."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.caption import CaptionedFigure
from eventrate.report.figures.time_axis import annotate_periods, set_time_ticks, to_x_coordinates
from eventrate.report.text.before_after_sentences import describe_effect
from eventrate.report.text.formatting import format_exact, format_span

PLOT_HEIGHT = 3.4  # inches, for both panels
SINGLE_PERIOD_HALF_WIDTH = 0.3  # in periods; a band at a single x would have zero width


def _plot_estimate(
    context: ReportContext, axes: Axes, table: pd.DataFrame, column: str, label: str | None
) -> None:
    time = table["time"].to_numpy()
    if len(table) == 1:
        half_width = SINGLE_PERIOD_HALF_WIDTH / context.counts.series.per_year
        time = time + np.array([-half_width, half_width])
        table = table.iloc[[0, 0]]
    x = to_x_coordinates(context, time)
    axes.plot(x, table[column], color=style.MODEL_COLOR, linewidth=2, label=label)
    bounds = pd.DataFrame({side: table[f"{column}_{side}"] for side in ("lower", "upper")})
    canvas.plot_interval_band(context, axes, x, bounds)


def draw_excess(context: ReportContext) -> Chart:
    """Plot the observed and expected counts, and below them the cumulative difference."""
    before_after = context.results.before_after
    assert before_after
    compared = before_after.counterfactual
    assert compared
    table = context.get_table("excess")
    title = (
        f"In {format_span(compared.first, compared.last)}, {context.settings.events} show "
        f"{describe_effect(compared.ratio, compared.is_clear)} from what was forecast"
    )
    figure = CaptionedFigure(title, canvas.format_count_label(context), PLOT_HEIGHT)
    grid = figure.add_gridspec(
        2, 1, left=0.16, right=0.95, bottom=0.09, top=0.97, hspace=0.3, height_ratios=(2, 1)
    )
    axes = figure.add_subplot(grid[0])
    cumulative_axes = figure.add_subplot(grid[1], sharex=axes)

    periods = context.counts.periods[context.counts.series.used]
    history_length = max(canvas.MIN_HISTORY_PERIODS, 2 * len(table))
    observed = periods[periods["time"] <= table["time"].iloc[-1]].tail(history_length + len(table))
    canvas.plot_observations(axes, to_x_coordinates(context, observed["time"]), observed["count"])
    _plot_estimate(context, axes, table, "expected", "Expected")
    annotate_periods(context, axes, with_anomalies=False)
    axes.tick_params(labelbottom=False)

    cumulative_axes.axhline(0, color=style.MUTED_COLOR, linestyle="--", linewidth=1)
    _plot_estimate(context, cumulative_axes, table, "cumulative_excess", None)
    cumulative_axes.set_title("Observed minus expected, running total", pad=style.PANEL_TITLE_PAD)
    canvas.set_numeric_ticks(axes.yaxis, max_intervals=4, integer=True)
    canvas.set_numeric_ticks(cumulative_axes.yaxis, max_intervals=3, integer=True)
    set_time_ticks(context, cumulative_axes)
    figure.set_legend(axes)
    alt_text = (
        f"{title}. The count was {format_exact(compared.observed)}, "
        f"against {format_exact(compared.expected.median)} expected."
    )
    return Chart(figure, alt_text, ["excess", "counts"])
