"""Figures of the groups' rates: a ranked interval plot, and small multiples over time."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.caption import CaptionedFigure
from eventrate.report.figures.labels import abbreviate_labels, truncate_label
from eventrate.report.figures.time_axis import annotate_periods, set_time_ticks, to_x_coordinates
from eventrate.report.text.formatting import capitalise, format_number, format_percent
from eventrate.report.text.group_sentences import (
    MIN_REPORTED_UNKNOWN_SHARE,
    MIN_TOP_RANK_PROBABILITY,
    get_group_display_name,
)

# With more groups, only the highest and lowest are named, above an overview panel of all groups.
MAX_NAMED_GROUPS = 60
HIGHEST_GROUP_COUNT = 12
LOWEST_GROUP_COUNT = 6
MIN_ROW_COUNT = 4  # the height of this many rows is reserved even for fewer groups
MAX_TITLE_NAME_LENGTH = 50  # characters
# Raw rates extend the x axis to at most this multiple of the highest upper bound, so that outliers
# do not compress the intervals.
MAX_RAW_RATE_RATIO = 2
MAX_PANEL_COLUMNS = 2

# In inches.
OVERVIEW_HEIGHT = 1.8
OVERVIEW_GAP = 0.35
TIME_PANEL_HEIGHT = 1.25
CHARACTER_WIDTH = 0.1
AXIS_HEIGHT = 0.6  # inches, for the x axis and its label
LABEL_PADDING = 0.25  # inches
X_AXIS_HEADROOM = 1.04  # keeps the last marker inside the axes
MIN_LEFT_MARGIN = 0.8


def get_overall_rate(context: ReportContext) -> float:
    """Return the rate of all groups together, in the display unit, or 0 if there is none."""
    assert context.results.groups
    return (context.results.groups.overall or 0) * context.display_unit.factor


def get_compared_groups(context: ReportContext) -> pd.DataFrame:
    """Return the compared groups in descending order of pooled rate, in the display unit.

    With strata, `raw` and `exposure` are indirectly standardised, as the pooled rates are.
    """
    table = context.get_scaled_table("groups", "raw", "mean", "lower", "upper")
    table = table.dropna(subset="p_above") if "p_above" in table else table[:0]
    overall_rate = get_overall_rate(context)
    if "expected" in table and overall_rate:
        table = table.assign(
            exposure=table["expected"] / overall_rate * context.display_unit.factor,
            raw=table["count"] / table["expected"] * overall_rate,
        )
    return table.reset_index(drop=True)


def build_subtitle(context: ReportContext, axis_label: str = "") -> str:
    """Return `axis_label` and the caveats that a reader needs who sees only the figure."""
    groups = context.results.groups
    assert groups
    parts = [axis_label] if axis_label else []
    if context.is_dated:
        parts.append(context.used_span_label)
    if stratum := context.settings.columns.stratum:
        parts.append(f"adjusted indirectly for “{stratum}”")
    if not context.counts.has_exposure:
        parts.append("counts, not risk")
    if groups.hidden:
        parts.append(f"{groups.hidden:,} hidden")
    unknown_share = groups.unknown
    if unknown_share and max(unknown_share.first, unknown_share.last) >= MIN_REPORTED_UNKNOWN_SHARE:
        parts.append(
            f"group unknown for {format_percent(unknown_share.first)} at first, "
            f"{format_percent(unknown_share.last)} lately"
        )
    return capitalise("; ".join(parts)) if parts else ""


def _build_title(context: ReportContext) -> str:
    groups = context.results.groups
    assert groups
    if not groups.differ:
        return f"The {groups.groups:,} groups show no clear difference"
    highest = groups.highest
    if not highest or highest.probability < MIN_TOP_RANK_PROBABILITY or groups.hidden:
        return f"The {groups.groups:,} groups differ by more than chance"
    name = truncate_label(get_group_display_name(context, highest.group), MAX_TITLE_NAME_LENGTH)
    measure = "highest rate" if context.counts.has_exposure else f"most {context.settings.events}"
    return f"Of {groups.groups:,} groups, {name} has the {measure}"


def _plot_intervals(
    context: ReportContext, axes: Axes, table: pd.DataFrame, y: np.ndarray, x_max: float
) -> None:
    """Plot each group's pooled rate, interval and raw rate on one row."""
    is_dense = len(table) > MAX_NAMED_GROUPS
    marker_size = style.TINY_MARKER_SIZE if is_dense else style.MARKER_SIZE
    axes.plot(
        table["mean"],
        y,
        "o",
        color=style.DATA_COLOR,
        markersize=0.8 * marker_size,
        label="Pooled",
        zorder=4,
    )
    # All intervals are one line, which NaN breaks into segments.
    separators = np.full(len(y), np.nan)
    segment_x = np.column_stack([table["lower"], table["upper"], separators])
    axes.plot(
        segment_x.ravel(),
        np.repeat(y, 3),
        color=style.LIGHT_MODEL_COLOR,
        linewidth=0.6 if is_dense else 3,
        solid_capstyle="butt",
        label=canvas.format_interval_label(context),
    )
    raw_label = "Unpooled" if context.settings.columns.stratum else "Raw"
    axes.plot(
        table["raw"],
        y,
        "x",
        color=style.ACCENT_COLOR,
        markersize=marker_size,
        label=raw_label,
        zorder=3,
    )
    is_off_scale = (table["raw"] > x_max).to_numpy()
    if is_off_scale.any():
        axes.plot(
            np.full(is_off_scale.sum(), x_max),
            y[is_off_scale],
            ">",
            color=style.ACCENT_COLOR,
            markersize=4,
            clip_on=False,
            label=f"{raw_label}, off the scale",
        )
    for line in axes.lines:
        line.set_rasterized(is_dense)
    overall_rate = get_overall_rate(context)
    axes.axvline(
        overall_rate, color=style.MUTED_COLOR, linestyle="--", linewidth=1, label="Overall"
    )
    axes.set_xlim(max(axes.get_xlim()[0], -0.02 * x_max), x_max)


def _split_axes(figure: CaptionedFigure, axes: Axes) -> Axes:
    """Shrink `axes` to the height of the overview, and return a new Axes in the space above it."""
    box = axes.get_position()
    fraction_per_inch = 1 / figure.get_figheight()
    split_y = box.y0 + (OVERVIEW_HEIGHT + OVERVIEW_GAP) * fraction_per_inch
    axes.set_position((box.x0, box.y0, box.width, OVERVIEW_HEIGHT * fraction_per_inch))
    upper_axes = figure.add_axes((box.x0, split_y, box.width, box.y1 - split_y), sharex=axes)
    upper_axes.tick_params(labelbottom=False)
    return upper_axes


def _plot_overview(context: ReportContext, axes: Axes, table: pd.DataFrame, x_max: float) -> None:
    group_count = len(table)
    _plot_intervals(context, axes, table, np.arange(group_count) + 1, x_max)
    axes.set_ylim(1.03 * group_count, -0.03 * group_count)
    axes.set_yticks([1, group_count], ["Rank 1", f"{group_count:,}"])
    axes.set_title("Every group", pad=style.PANEL_TITLE_PAD)


def draw_groups(context: ReportContext) -> Chart | None:
    """Plot the groups' rates in rank order. Return None if no rates are compared."""
    table = get_compared_groups(context)
    if table.empty or not get_overall_rate(context):
        return None
    has_overview = len(table) > MAX_NAMED_GROUPS
    if has_overview:
        named_groups = pd.concat([table[:HIGHEST_GROUP_COUNT], table[-LOWEST_GROUP_COUNT:]])
        y = np.arange(len(named_groups))
        y[HIGHEST_GROUP_COUNT:] += 1  # an empty row separates the highest from the lowest
    else:
        named_groups = table
        y = np.arange(len(table))
    names = abbreviate_labels(named_groups["group"])
    height = AXIS_HEIGHT + style.LINE_HEIGHT * max(int(y[-1]) + 1, MIN_ROW_COUNT)
    if has_overview:
        height += OVERVIEW_HEIGHT + OVERVIEW_GAP
    figure, axes = canvas.create_plot(
        _build_title(context),
        subtitle=build_subtitle(context),
        x_label=context.rate_axis_label,
        height=height,
        left_margin=max(LABEL_PADDING + CHARACTER_WIDTH * max(map(len, names)), MIN_LEFT_MARGIN),
    )
    max_upper = named_groups["upper"].max()
    max_visible_raw = min(table["raw"].max(), MAX_RAW_RATE_RATIO * max_upper)
    x_max = X_AXIS_HEADROOM * max(max_upper, max_visible_raw)

    named_axes = axes
    if has_overview:
        named_axes = _split_axes(figure, axes)
        _plot_overview(context, axes, table, x_max)
    _plot_intervals(context, named_axes, named_groups, y, x_max)
    named_axes.set_ylim(y[-1] + 0.7, -0.7)
    named_axes.set_yticks(y, names, color=style.DATA_COLOR)
    canvas.set_numeric_ticks(axes.xaxis, max_intervals=4)
    figure.set_legend(named_axes)
    highest_row = table.iloc[0]
    lowest_row = table.iloc[-1]
    alt_text = (
        f"Pooled rates of {len(table):,} groups, "
        f"from {format_number(highest_row['mean'])} ({highest_row['group']}) "
        f"down to {format_number(lowest_row['mean'])} ({lowest_row['group']})."
    )
    return Chart(figure, alt_text, ["groups"])


def _plot_time_panel(context: ReportContext, axes: Axes, rows: pd.DataFrame, y_max: float) -> None:
    x = to_x_coordinates(context, rows["time"])
    axes.plot(x, rows["rate"], color=style.MODEL_COLOR, marker=".", markersize=3, label="The group")
    axes.plot(
        x,
        rows["overall"],
        "--",
        color=style.MUTED_COLOR,
        linewidth=1,
        label="Average of all groups",
    )
    axes.set_ylim(0, y_max)
    annotate_periods(context, axes, with_anomalies=False)
    canvas.set_numeric_ticks(axes.yaxis, max_intervals=3)
    set_time_ticks(context, axes, max_ticks=3 if context.period_noun == "year" else 2)


def draw_groups_over_time(context: ReportContext) -> Chart:
    """Plot each group's raw rate with the overall rate, in panels with a common y scale."""
    table = context.get_scaled_table("groups_over_time", "rate", "overall")
    group_tables = {str(group): rows for group, rows in table.groupby("group", sort=False)}
    panel_count = len(group_tables)
    column_count = min(MAX_PANEL_COLUMNS, panel_count)
    row_count = math.ceil(panel_count / column_count)
    title = "Raw rates over time"
    if panel_count < len(get_compared_groups(context)):
        title += " in the groups with most events"
    subtitle = context.rate_axis_label
    if context.results.groups and context.results.groups.unknown:
        subtitle += ", known labels only"

    height = 0.35 + TIME_PANEL_HEIGHT * row_count
    figure = CaptionedFigure(title, subtitle, height)
    grid = figure.add_gridspec(
        row_count,
        column_count,
        left=0.14,
        right=0.96,
        bottom=0.35 / height,
        top=1 - 0.25 / height,
        hspace=0.35,
        wspace=0.15,
    )
    names = abbreviate_labels(group_tables)
    y_max = 1.08 * table[["rate", "overall"]].max().max() or 1
    for index, rows in enumerate(group_tables.values()):
        axes = figure.add_subplot(grid[index])
        _plot_time_panel(context, axes, rows, y_max)
        axes.set_title(names[index], pad=style.PANEL_TITLE_PAD)
        # Only the left column and the bottom panel of each column have ticks.
        if index % column_count:
            axes.set_yticks([])
        if index < panel_count - column_count:
            axes.set_xticks([])
    figure.set_legend(figure.axes[0])
    return Chart(figure, f"{title}, each beside the overall rate.", ["groups_over_time"])
