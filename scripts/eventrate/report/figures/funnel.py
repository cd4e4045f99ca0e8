"""The funnel plot: raw rates against exposure, with control limits (Spiegelhalter, 2005)."""

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.groups import build_subtitle, get_compared_groups, get_overall_rate
from eventrate.report.figures.labels import annotate_points

# Pairs of columns in the table of limits.
COMMON_RATE_LIMITS = ("lower", "upper")
BETWEEN_GROUP_LIMITS = ("usual_lower", "usual_upper")  # allow for variation between groups
# The colour, line style and legend text of each pair.
LIMIT_STYLES = {
    COMMON_RATE_LIMITS: (style.MODEL_COLOR, "-", "if all share one rate"),
    BETWEEN_GROUP_LIMITS: (style.ACCENT_COLOR, ":", "of usual groups"),
}

# More labels would cover the points.
MAX_HIGH_LABELS = 4
MAX_LOW_LABELS = 2
LOW_LABEL_SPACE = 0.26  # reserved below the lowest labelled point, as a fraction of the y maximum
MAX_VECTOR_POINTS = 200  # more are drawn smaller and rasterized, to limit the SVG's size
MIN_VISIBLE_FRACTION = 0.99  # of the groups; the others may be off the scale
POINT_SIZE = 4

# Ratios of the largest exposure to the smallest.
MIN_EXPOSURE_RATIO = 1.01  # below it, the points would form one column, so x is the name's rank
MIN_LOG_TICKS_RATIO = 5  # below it, ticks are evenly spaced in value
MAX_THREE_TICKS_PER_DECADE_RATIO = 20
MAX_TWO_TICKS_PER_DECADE_RATIO = 300


def _create_exposure_locator(exposure_ratio: float) -> ticker.Locator:
    if exposure_ratio < MIN_LOG_TICKS_RATIO:
        return ticker.MaxNLocator(3)
    if exposure_ratio <= MAX_THREE_TICKS_PER_DECADE_RATIO:
        return ticker.LogLocator(subs=[1, 2, 5], numticks=5)
    if exposure_ratio <= MAX_TWO_TICKS_PER_DECADE_RATIO:
        return ticker.LogLocator(subs=[1, 3], numticks=5)
    return ticker.LogLocator(subs=[1], numticks=5)


def _format_exposure_axis(axes: Axes, exposure: pd.Series) -> None:
    axes.set_xscale("log")
    axes.set_xlim(exposure.min(), exposure.max())
    axes.xaxis.set_major_locator(_create_exposure_locator(exposure.max() / exposure.min()))
    axes.xaxis.set_major_formatter(lambda value, _: canvas.format_tick(value))
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _interpolate_limits(
    table: pd.DataFrame, limits: pd.DataFrame, columns: tuple[str, str]
) -> list[np.ndarray]:
    """Return the lower and upper limits at each group's exposure."""
    return [np.interp(table["exposure"], limits["exposure"], limits[name]) for name in columns]


def _select_labelled_groups(
    table: pd.DataFrame, limits: pd.DataFrame, overall_rate: float, unit_factor: float
) -> list[int | str]:
    """Return the row labels of the highest group, then of the extremes outside the limits.

    A group's score is its distance from `overall_rate` on the square-root scale, divided by the
    width of the widest limits. That width is at least the effect of one event.
    """
    has_between_group_limits = BETWEEN_GROUP_LIMITS[0] in limits
    widest_columns = BETWEEN_GROUP_LIMITS if has_between_group_limits else COMMON_RATE_LIMITS
    widest_lower, widest_upper = _interpolate_limits(table, limits, widest_columns)
    min_width = np.sqrt(unit_factor / table["exposure"])
    width = np.maximum(np.sqrt(widest_upper) - np.sqrt(widest_lower), min_width)
    scores = (np.sqrt(table["raw"]) - np.sqrt(overall_rate)) / width
    lower, upper = _interpolate_limits(table, limits, COMMON_RATE_LIMITS)
    high_scores = scores[table["raw"] > upper].nlargest(MAX_HIGH_LABELS)
    low_scores = scores[table["raw"] < lower].nsmallest(MAX_LOW_LABELS)
    return list(dict.fromkeys([scores.idxmax(), *high_scores.index, *low_scores.index]))


def _position_by_name(
    table: pd.DataFrame, limits: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Replace equal exposures with positions from 1 to e, evenly spaced on the log axis."""
    positions = np.exp((table["group"].rank() - 0.5) / len(table))
    middle_index = len(limits) // 2
    constant_limits = limits.iloc[[middle_index, middle_index]].assign(exposure=[1, np.e])
    return table.assign(exposure=positions), constant_limits


def _plot_groups(axes: Axes, table: pd.DataFrame, y_max: float) -> None:
    is_dense = len(table) > MAX_VECTOR_POINTS
    axes.plot(
        table["exposure"],
        table["raw"],
        "o",
        color=style.DATA_COLOR,
        markersize=style.TINY_MARKER_SIZE if is_dense else POINT_SIZE,
        rasterized=is_dense,
        label="A group",
    )
    off_scale_x = table["exposure"][table["raw"] > y_max]
    if len(off_scale_x):
        off_scale_y = np.full(len(off_scale_x), y_max)
        axes.plot(off_scale_x, off_scale_y, "^", color=style.DATA_COLOR, clip_on=False)


def _plot_limits(context: ReportContext, axes: Axes, limits: pd.DataFrame) -> None:
    x = limits["exposure"]
    axes.fill_between(x, limits["lower"], limits["upper"], color=style.BAND_COLOR, linewidth=0)
    for columns, (color, line_style, description) in LIMIT_STYLES.items():
        if columns[0] in limits:
            y = limits[list(columns)].to_numpy()
            lower_line, _ = axes.plot(x, y, line_style, color=color, linewidth=1.5, zorder=4)
            lower_line.set_label(f"{context.interval_label} range {description}")
    axes.axhline(
        get_overall_rate(context),
        color=style.MUTED_COLOR,
        linestyle="--",
        linewidth=1,
        label="Overall",
        zorder=3,
    )


def _label_groups(axes: Axes, table: pd.DataFrame, overall_rate: float) -> None:
    axes.plot(
        table["exposure"],
        table["raw"],
        "o",
        color=style.DATA_COLOR,
        markersize=POINT_SIZE,
        zorder=7,
    )
    points = table[["exposure", "raw"]].to_numpy()
    annotate_points(axes, points, table["group"], (table["raw"] < overall_rate).to_numpy())


def _build_x_label(context: ReportContext, has_equal_exposures: bool) -> str:
    if has_equal_exposures:
        return "Groups by name, all of one exposure"
    weighting = ", weighted by each stratum's rate" if context.settings.columns.stratum else ""
    return f"Exposure ({context.exposure_unit}){weighting}, log scale"


def draw_groups_funnel(context: ReportContext) -> Chart | None:
    """Draw the funnel plot. Return None if no groups are compared."""
    table = get_compared_groups(context)
    if table.empty:
        return None
    overall_rate = get_overall_rate(context)
    rate_columns = context.get_table("groups_funnel").columns.drop("exposure")
    limits = context.get_scaled_table("groups_funnel", *rate_columns)
    lower, upper = _interpolate_limits(table, limits, COMMON_RATE_LIMITS)
    outside_count = ((table["raw"] < lower) | (table["raw"] > upper)).sum()
    outside_text = f"{outside_count:,} of {len(table):,} groups"
    row_labels = _select_labelled_groups(table, limits, overall_rate, context.display_unit.factor)
    has_equal_exposures = table["exposure"].max() < MIN_EXPOSURE_RATIO * table["exposure"].min()
    if has_equal_exposures:
        table, limits = _position_by_name(table, limits)
    labelled_groups = table.loc[row_labels]
    y_max = 1.12 * max(
        labelled_groups["raw"].max(),
        table["raw"].quantile(MIN_VISIBLE_FRACTION),
        np.median(upper),
        overall_rate,
    )

    figure, axes = canvas.create_plot(
        f"Outside the {context.interval_label} range of chance: {outside_text}",
        subtitle=build_subtitle(context, context.rate_axis_label),
        x_label=_build_x_label(context, has_equal_exposures),
        height=3.1,
    )
    _plot_groups(axes, table, y_max)
    _plot_limits(context, axes, limits)
    _format_exposure_axis(axes, limits["exposure"])
    if has_equal_exposures:
        axes.set_xticks([])
    autoscaled_y_min = max(axes.get_ylim()[0], 0)
    label_y_min = labelled_groups["raw"].min() - LOW_LABEL_SPACE * y_max
    axes.set_ylim(min(autoscaled_y_min, label_y_min), y_max)
    axes.set_yticks([value for value in axes.get_yticks() if 0 <= value <= y_max])
    _label_groups(axes, labelled_groups, overall_rate)
    figure.set_legend(axes)
    alt_text = (
        f"A funnel plot, in which {outside_text} lie outside the range of chance. "
        f"{labelled_groups['group'].iloc[0]} is the farthest up."
    )
    return Chart(figure, alt_text, ["groups", "groups_funnel"])
