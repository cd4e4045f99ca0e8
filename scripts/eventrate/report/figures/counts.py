"""The figure of the count in each period, marked by status."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.time_axis import annotate_periods, set_time_ticks, to_x_coordinates
from eventrate.report.text.formatting import format_exact, pluralise

# The marker and legend label of each status other than "used".
STATUS_MARKERS = {
    "excluded": ("x", "Excluded count"),
    "partial": ("v", "Partial"),
    "provisional": ("s", "Provisional"),
    "missing": ("|", "Missing"),
}
MAX_LARGE_STATUS_MARKERS = 60  # more would overlap
# A line through more points is illegible, so a moving average replaces it.
MAX_UNSMOOTHED_PERIODS = 600
# The window grows by WINDOW_STEP periods for each PERIODS_PER_WINDOW_STEP in the series. A multiple
# of 7 cancels the day-of-week effect in daily data.
WINDOW_STEP = 7
PERIODS_PER_WINDOW_STEP = 400


def _plot_used_counts(
    context: ReportContext, axes: Axes, x: np.ndarray, used_counts: pd.Series, is_used: np.ndarray
) -> None:
    """Plot `used_counts`, which is NaN where `is_used` is false."""
    if len(used_counts) <= MAX_UNSMOOTHED_PERIODS:
        canvas.plot_observations(axes, x, used_counts, "Used")
        if context.is_dated:
            axes.plot(x, used_counts, color=style.DATA_COLOR, linewidth=1)
        return
    color = style.LIGHT_MODEL_COLOR
    axes.plot(x, used_counts, ".", color=color, markersize=2, label="Used", rasterized=True)
    if context.is_dated:
        window = WINDOW_STEP * (len(used_counts) // PERIODS_PER_WINDOW_STEP)
        average = used_counts.rolling(window, min_periods=window // 2, center=True).mean()
        average = average.where(is_used)
        axes.plot(x, average, color=style.DATA_COLOR, linewidth=1, label=f"Average of {window}")


def _plot_unused_counts(axes: Axes, x: np.ndarray, table: pd.DataFrame) -> None:
    for status, (marker, label) in STATUS_MARKERS.items():
        has_status = (table["status"] == status).to_numpy()
        if has_status.any():
            axes.plot(
                x[has_status],
                table["count"].fillna(0)[has_status],
                marker,
                color=style.ACCENT_COLOR,
                markersize=7 if has_status.sum() <= MAX_LARGE_STATUS_MARKERS else 3,
                fillstyle="none",
                label=label,
                clip_on=False,
            )


def _build_title(used_counts: pd.Series, is_used: np.ndarray, period_noun: str) -> str:
    if not is_used.any():
        return f"No {period_noun} is usable yet"
    minimum = format_exact(used_counts.min())
    maximum = format_exact(used_counts.max())
    count_range = minimum if minimum == maximum else f"{minimum} to {maximum}"
    return f"Counts in the {period_noun}s used: {count_range}"


def draw_counts(context: ReportContext) -> Chart | None:
    """Plot every period's count. Return None for a single period."""
    table = context.get_table("counts")
    if len(table) == 1:
        return None
    x = to_x_coordinates(context, table["time"])
    is_used = (table["status"] == "used").to_numpy()
    used_counts = table["count"].where(is_used)
    figure, axes = canvas.create_plot(
        _build_title(used_counts, is_used, context.period_noun),
        subtitle=canvas.format_count_label(context),
    )
    if is_used.any():
        _plot_used_counts(context, axes, x, used_counts, is_used)
    _plot_unused_counts(axes, x, table)
    y_max = 1.1 * max(table["count"].fillna(0).max(), 1)
    axes.set_ylim(-style.ZERO_PADDING * y_max, y_max)
    canvas.set_numeric_ticks(axes.yaxis, integer=True)
    annotate_periods(context, axes)
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    alt_text = (
        f"Counts in {pluralise(len(table), context.period_noun)}, "
        f"from {format_exact(table['count'].min())} to {format_exact(table['count'].max())}. "
        f"Used: {is_used.sum():,}."
    )
    return Chart(figure, alt_text, ["counts"])
