"""Figures of the constant-rate model: densities, predictive simulations and sequential updates."""

from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from eventrate.analysis.result import Estimate
from eventrate.report.context import ReportContext
from eventrate.report.figures import canvas, style
from eventrate.report.figures.canvas import Chart
from eventrate.report.figures.time_axis import set_time_ticks, to_x_coordinates
from eventrate.report.text.formatting import format_interval, format_number

type DistributionName = Literal["prior", "posterior"]

# The first 1/50 of the updates is omitted: those intervals are so wide that they set the y scale.
OMITTED_UPDATES_DIVISOR = 50
MAX_PLOTTED_UPDATES = 500  # a longer table is thinned
# In points. The interval bars of undated rows are narrowed to fit the axis.
MAX_BAR_WIDTH = 14
MAX_TOTAL_BAR_WIDTH = 300


def _scale_estimate(estimate: Estimate, scale: float) -> Estimate:
    return Estimate(
        mean=scale * estimate.mean,
        median=scale * estimate.median,
        sd=scale * estimate.sd,
        lower=scale * estimate.lower,
        upper=scale * estimate.upper,
    )


def _draw_density(
    context: ReportContext, name: DistributionName, estimate: Estimate | None, subject: str
) -> Chart:
    assert estimate
    table_name = f"{name}_density"
    # The headline figure uses the unit of the summary beside it; others use that of the tables.
    is_headline = context.headline_figure_name == table_name
    scale = context.display_unit.factor if is_headline else 1.0
    table = context.get_table(table_name)
    rate = table["rate"] * scale
    scaled_estimate = _scale_estimate(estimate, scale)
    mean_text = format_number(scaled_estimate.mean)
    interval_text = format_interval(scaled_estimate)
    interval_label = canvas.format_interval_label(context)

    figure, axes = canvas.create_plot(
        f"{subject} is about {mean_text}",
        x_label=context.rate_axis_label if is_headline else context.rate_label,
        height=1.8,
        left_margin=0.4,
    )
    interval_grid = np.linspace(max(scaled_estimate.lower, rate[0]), scaled_estimate.upper, 100)
    axes.fill_between(
        interval_grid,
        np.interp(interval_grid, rate, table["density"]),
        color=style.BAND_COLOR,
        label=f"{interval_label}, {interval_text}",
    )
    axes.plot(rate, table["density"], color=style.MODEL_COLOR)
    axes.axvline(
        scaled_estimate.mean,
        color=style.DATA_COLOR,
        linestyle="--",
        linewidth=1,
        label=f"Mean, {mean_text}",
    )
    axes.set_ylim(bottom=0)
    canvas.hide_y_axis(axes)
    figure.set_legend(axes)
    alt_text = (
        f"The {name} density of the rate: mean {mean_text}, {interval_label} {interval_text}."
    )
    return Chart(figure, alt_text, [table_name])


def draw_prior_density(context: ReportContext) -> Chart:
    """Plot the prior density of the rate, with its mean and central interval."""
    subject = "Before seeing the data, the rate (prior)"
    return _draw_density(context, "prior", context.results.prior.estimate, subject)


def draw_posterior_density(context: ReportContext) -> Chart:
    """Plot the posterior density of the rate, with its mean and central interval."""
    subject = "Given the data, the constant rate (posterior)"
    return _draw_density(context, "posterior", context.results.posterior.constant, subject)


def _get_simulations(table: pd.DataFrame) -> np.ndarray:
    """Return the simulated counts, as simulations by periods."""
    return table.filter(like="simulated_").to_numpy().T


def _plot_simulated_lines(axes: Axes, x: np.ndarray, table: pd.DataFrame, band_label: str) -> None:
    simulations = _get_simulations(table)
    is_dense = len(table) > style.MAX_SPARSE_POINTS
    axes.fill_between(x, table["lower"], table["upper"], color=style.BAND_COLOR, label=band_label)
    lines = LineCollection(
        [np.column_stack([x, simulation]) for simulation in simulations],
        colors=style.LIGHT_MODEL_COLOR,
        linewidths=0.6,
        alpha=0.12 if is_dense else 0.35,
        rasterized=is_dense,
    )
    axes.add_collection(lines)
    # An empty line gives the collection an opaque legend entry.
    axes.plot([], [], color=style.LIGHT_MODEL_COLOR, label=f"{len(simulations)} simulations")
    axes.plot(x, table["observed"], color=style.DATA_COLOR, linewidth=1)


def _plot_simulated_points(axes: Axes, x: np.ndarray, table: pd.DataFrame, band_label: str) -> None:
    simulations = _get_simulations(table)
    axes.vlines(
        x,
        table["lower"],
        table["upper"],
        color=style.BAND_COLOR,
        linewidth=min(MAX_BAR_WIDTH, MAX_TOTAL_BAR_WIDTH / len(x)),
        label=band_label,
    )
    jittered_x = x + np.linspace(-0.25, 0.25, len(simulations))[:, None]
    axes.plot(
        jittered_x.ravel(),
        simulations.ravel(),
        ".",
        color=style.LIGHT_MODEL_COLOR,
        markersize=2,
        label=f"{len(simulations)} simulations",
        rasterized=True,
    )
    axes.set_xlim(x[0] - 1, x[-1] + 1)


def _draw_predictive(context: ReportContext, name: DistributionName) -> Chart | None:
    table_name = f"{name}_predictive"
    table = context.get_table(table_name)
    block_size = table["periods"].max()
    if block_size > 1 and not context.is_dated:
        return None  # the rows are unordered, so averages of adjacent rows have no meaning
    subtitle = f"Count per {context.period_noun}"
    if block_size > 1:
        subtitle += f", averaged over {block_size} {context.period_noun}s"
    figure, axes = canvas.create_plot(
        f"Counts simulated from the {name}, and those observed", subtitle=subtitle
    )
    x = to_x_coordinates(context, table["time"])
    band_label = f"{context.interval_label} of simulations"
    if context.is_dated and len(table) > 1:
        _plot_simulated_lines(axes, x, table, band_label)
    else:
        _plot_simulated_points(axes, x, table, band_label)
    canvas.plot_observations(axes, x, table["observed"])
    axes.autoscale_view()
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    covered_count = table["observed"].between(table["lower"], table["upper"]).sum()
    alt_text = (
        f"Observed counts over simulations from the {name}. "
        f"Inside the {context.interval_label} band: {covered_count} of {len(table)}."
    )
    return Chart(figure, alt_text, [table_name])


def draw_prior_predictive(context: ReportContext) -> Chart | None:
    """Plot the observed counts over draws from the prior predictive distribution."""
    return _draw_predictive(context, "prior")


def draw_posterior_predictive(context: ReportContext) -> Chart | None:
    """Plot the observed counts over draws from the posterior predictive distribution."""
    return _draw_predictive(context, "posterior")


def draw_updates(context: ReportContext) -> Chart | None:
    """Plot the posterior after each period. Return None without two dated periods."""
    table = context.get_table("updates")
    if len(table) < 2 or not context.is_dated:
        return None
    first_index = len(table) // OMITTED_UPDATES_DIVISOR
    stride = 1 + len(table) // MAX_PLOTTED_UPDATES
    table = table.iloc[first_index::stride]
    x = to_x_coordinates(context, table["time"])
    figure, axes = canvas.create_plot(
        f"The constant rate, updated {context.period_noun} by {context.period_noun}",
        subtitle=context.rate_label,
    )
    canvas.plot_interval_band(context, axes, x, table)
    axes.plot(
        x,
        table["mean"],
        color=style.MODEL_COLOR,
        marker="o" if len(table) <= style.MAX_SPARSE_POINTS else "",
        label="Posterior mean so far",
    )
    set_time_ticks(context, axes)
    figure.set_legend(axes)
    alt_text = (
        f"The estimate goes from {format_number(table['mean'].iloc[0])} "
        f"to {format_number(table['mean'].iloc[-1])} as data are added."
    )
    return Chart(figure, alt_text, ["updates"])
