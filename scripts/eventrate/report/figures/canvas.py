"""Create plots, format their numeric axes, and draw the layers that several figures share."""

from dataclasses import dataclass

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from eventrate.report.context import ReportContext
from eventrate.report.figures import style
from eventrate.report.figures.caption import CaptionedFigure, wrap_text
from eventrate.report.text.formatting import capitalise, format_exact

# In inches.
TOP_MARGIN = 0.1
RIGHT_MARGIN = 0.25
BOTTOM_MARGIN = 0.3  # for the tick labels; an axis label adds to it

MAX_X_LABEL_LINES = 2
TICK_STEPS = (1, 2, 5, 10)
TICK_SUFFIXES = ((1e9, "bn"), (1e6, "m"))
MIN_FIXED_POINT_TICK = 1e-4  # a smaller tick value is written in scientific notation
MIN_HISTORY_PERIODS = 12  # of observed counts, plotted before a forecast or nowcast


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn but not yet captioned or encoded.

    Args:
        figure: The plots, with their title, subtitle and legend entries.
        alt_text: The description for screen readers.
        table_names: The published tables that hold the plotted values.
    """

    figure: CaptionedFigure
    alt_text: str
    table_names: list[str]


def format_tick(value: float) -> str:
    """Return a short tick label, such as "2.5m" for 2,500,000."""
    for magnitude, suffix in TICK_SUFFIXES:
        if abs(value) >= magnitude:
            return format_exact(value / magnitude) + suffix
    return f"{value:.3g}" if 0 < abs(value) < MIN_FIXED_POINT_TICK else format_exact(value)


def set_numeric_ticks(axis: Axis, max_intervals: int = 5, integer: bool = False) -> None:
    """Put ticks at round values, which are integers if `integer` is true."""
    axis.set_major_locator(ticker.MaxNLocator(max_intervals, steps=TICK_STEPS, integer=integer))
    axis.set_major_formatter(lambda value, _: format_tick(value))


def hide_y_axis(axes: Axes) -> None:
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def create_plot(
    title: str,
    *,
    subtitle: str = "",
    x_label: str = "",
    height: float = 2.5,
    left_margin: float = 0.7,
) -> tuple[CaptionedFigure, Axes]:
    """Return a figure with one Axes.

    Margins are fixed, because a Matplotlib layout engine would draw every figure twice.

    Args:
        title: The figure's heading.
        subtitle: The line below the title, which serves as the label of the y axis.
        x_label: The label of the x axis.
        height: In inches, without the captions and `x_label`.
        left_margin: In inches. It is widened later if the tick labels need more.
    """
    label_lines = wrap_text(x_label, MAX_X_LABEL_LINES)
    bottom_margin = BOTTOM_MARGIN + style.LINE_HEIGHT * len(label_lines)
    plot_height = height + bottom_margin - BOTTOM_MARGIN
    figure = CaptionedFigure(title, subtitle, plot_height)
    # These three are fractions of the figure.
    axes_left = left_margin / style.FIGURE_WIDTH
    axes_width = 1 - (left_margin + RIGHT_MARGIN) / style.FIGURE_WIDTH
    axes_height = 1 - (bottom_margin + TOP_MARGIN) / plot_height
    axes = figure.add_axes((axes_left, bottom_margin / plot_height, axes_width, axes_height))
    for axis in (axes.xaxis, axes.yaxis):
        set_numeric_ticks(axis, max_intervals=4)
        axis.set_label_coords(0, 0)  # so that Matplotlib does not measure every tick label
    if label_lines:
        figure_center = (0.5 - axes_left) / axes_width
        axes.annotate(
            "\n".join(label_lines),
            (figure_center, 0),
            (0, -21),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="center",
            va="top",
        )
    return figure, axes


def format_count_label(context: ReportContext) -> str:
    """Return the label of an axis of counts, such as "Events in each month"."""
    return f"{capitalise(context.settings.events)} in each {context.period_noun}"


def format_interval_label(context: ReportContext) -> str:
    """Return the legend label of an interval, such as "90% interval"."""
    return f"{context.interval_label} interval"


def plot_observations(axes: Axes, x: ArrayLike, y: pd.Series, label: str = "Observed") -> None:
    size = style.MARKER_SIZE if len(y) <= style.MAX_SPARSE_POINTS else style.SMALL_MARKER_SIZE
    axes.plot(
        x, y, "o", color=style.DATA_COLOR, markersize=size, label=label, zorder=style.DATA_ZORDER
    )


def plot_interval_band(
    context: ReportContext, axes: Axes, x: ArrayLike, table: pd.DataFrame
) -> None:
    """Shade the area between the `lower` and `upper` columns of `table`."""
    label = format_interval_label(context)
    axes.fill_between(x, table["lower"], table["upper"], color=style.BAND_COLOR, label=label)
