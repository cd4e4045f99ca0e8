"""Figures of the posterior predictive checks of the constant-rate model."""

import math

import numpy as np

from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.caption import CaptionedFigure
from eventrate.report.text.formatting import CHECK_NAMES, format_number, format_p_value

COLUMN_COUNT = 2
PANEL_HEIGHT = 1.5  # inches


def draw_check_histograms(context: ReportContext) -> Chart:
    """Plot each test statistic's observed value over a histogram of its replicates."""
    checks = context.get_rows("checks")
    all_bins = context.get_table("check_histograms")
    row_count = math.ceil(len(checks) / COLUMN_COUNT)
    height = PANEL_HEIGHT * row_count
    figure = CaptionedFigure("Each check: the observed value against simulated series", "", height)
    grid = figure.add_gridspec(
        row_count,
        COLUMN_COUNT,
        left=0.04,
        right=0.96,
        bottom=0.35 / height,
        top=1 - 0.5 / height,
        hspace=1.1,
        wspace=0.15,
    )
    verdicts = []
    for index, check in enumerate(checks):
        axes = figure.add_subplot(grid[index])
        bins = all_bins[all_bins["check"] == check.check]
        axes.stairs(
            bins["replicates"],
            [*bins["from"], bins["to"].iloc[-1]],
            fill=True,
            color=style.LIGHT_MODEL_COLOR,
            label="Simulated under one rate",
        )
        color = style.DATA_COLOR if check.passed else style.ACCENT_COLOR
        axes.axvline(check.observed, color=color, linewidth=2, label="Observed")
        verdict = f"{CHECK_NAMES[check.check].capitalize()}: {check.verdict}"
        verdicts.append(f"{verdict}.")
        axes.set_title(f"{verdict}\ntail {format_p_value(check.p_value)}")
        canvas.hide_y_axis(axes)
        canvas.set_numeric_ticks(axes.xaxis, max_intervals=4)
    figure.set_legend(figure.axes[0])
    alt_text = "Histograms of the checks. " + " ".join(verdicts)
    return Chart(figure, alt_text, ["check_histograms", "checks"])


def draw_rootogram(context: ReportContext) -> Chart:
    """Plot a hanging rootogram of the counts (Kleiber and Zeileis, 2016)."""
    table = context.get_table("rootogram")
    figure, axes = canvas.create_plot(
        "How often each count occurred (hanging rootogram)",
        subtitle=f"Square root of the number of {context.period_noun}s",
        x_label=f"Count in a {context.period_noun}",
    )
    sqrt_expected = np.sqrt(table["expected"])
    sqrt_observed = np.sqrt(table["observed"])
    residuals = sqrt_expected - sqrt_observed
    axes.bar(
        table["count"],
        sqrt_observed,
        bottom=residuals,
        color=style.MUTED_COLOR,
        label="Observed, hung from the curve",
    )
    axes.plot(
        table["count"],
        sqrt_expected,
        "o-",
        color=style.MODEL_COLOR,
        markersize=4,
        label="Expected under one rate",
    )
    axes.axhline(0, color=style.DATA_COLOR, linewidth=0.8)
    axes.use_sticky_edges = False
    canvas.set_numeric_ticks(axes.xaxis, max_intervals=10, integer=True)
    figure.set_legend(axes)
    worst_index = residuals.abs().argmax()
    alt_text = (
        "Observed and expected frequencies of each count. "
        f"They differ most at {table['count'][worst_index]}: "
        f"{table['observed'][worst_index]} observed, "
        f"{format_number(table['expected'][worst_index])} expected."
    )
    return Chart(figure, alt_text, ["rootogram"])
