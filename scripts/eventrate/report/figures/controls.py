"""The figure of the treated groups and their controls."""

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.time_axis import annotate_periods, set_time_ticks, to_x_coordinates
from eventrate.report.text.formatting import capitalise
from eventrate.report.text.group_sentences import compare_with_controls


def draw_treated(context: ReportContext) -> Chart:
    """Plot the treated and control rates, each relative to its mean before the intervention."""
    before_after = context.results.before_after
    assert before_after
    assert before_after.controlled
    table = context.get_table("treated")
    title = capitalise(compare_with_controls(context, before_after.controlled))
    subtitle = (
        f"{capitalise(context.settings.events)}, as a multiple of each side's average rate before"
    )
    figure, axes = canvas.create_plot(title, subtitle=subtitle, height=2.3)
    x = to_x_coordinates(context, table["time"])
    marker_size = style.MARKER_SIZE if len(table) <= style.MAX_SPARSE_POINTS else 0
    axes.axhline(1, color=style.MUTED_COLOR, linewidth=0.8)
    axes.plot(
        x,
        table["treated"],
        "o-",
        color=style.DATA_COLOR,
        markersize=marker_size,
        label="Treated",
        zorder=style.DATA_ZORDER,
    )
    axes.plot(
        x,
        table["controls"],
        "s--",
        color=style.MODEL_COLOR,
        markersize=marker_size,
        label="Controls",
        zorder=style.ESTIMATE_ZORDER,
    )
    axes.set_ylim(bottom=0)
    annotate_periods(context, axes, with_anomalies=False)
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    return Chart(figure, f"{title}.", ["treated", "before_after"])
