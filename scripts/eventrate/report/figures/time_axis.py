"""Coordinates, ticks and annotations of a time axis."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from eventrate.calendar import get_midpoints, to_day_number
from eventrate.report.context import ReportContext
from eventrate.report.figures import style
from eventrate.report.figures.canvas import TICK_STEPS
from eventrate.report.figures.labels import truncate_label
from eventrate.report.text.formatting import format_day

EPOCH_YEAR = 1970
# A datetime64 unit, its candidate tick intervals and its date format, from finest to coarsest.
DATE_TICK_SCALES = (
    ("D", (1, 2, 7, 14), "%d %b"),
    ("M", (1, 2, 3, 6), "%b %Y"),
    ("Y", (1, 2, 5, 10, 20, 50, 100, 500), "%Y"),
)
# Up to this many undated rows are labelled by name, and share the characters that fit on the axis.
MAX_NAMED_TICKS = 10
MAX_AXIS_CHARACTERS = 40


def _get_year_start_days(years: np.ndarray) -> np.ndarray:
    starts = np.asarray(years - EPOCH_YEAR).astype("datetime64[Y]")
    return starts.astype("datetime64[D]").astype(float)


def to_x_coordinates(context: ReportContext, time: ArrayLike) -> np.ndarray:
    """Convert a table's `time` column to x coordinates.

    These are years for annual data, days since 1970 for other dated data, and row numbers from 1
    for undated data.
    """
    times = np.asarray(time, dtype=float)
    if context.period_noun == "year":
        return times - 0.5  # a period's time is its midpoint
    if not context.is_dated:
        return times + 1
    years = np.floor(times).astype(int)
    start_days = _get_year_start_days(years)
    stop_days = _get_year_start_days(years + 1)
    return start_days + (times % 1) * (stop_days - start_days)


def _select_date_ticks(x_min: float, x_max: float, max_ticks: int) -> tuple[np.ndarray, list[str]]:
    """Return positions and labels at the finest interval that gives at most `max_ticks`."""
    limit_days = np.array([x_min, x_max]).astype(int).astype("datetime64[D]")
    for unit, intervals, date_format in DATE_TICK_SCALES:
        first, last = limit_days.astype(f"datetime64[{unit}]")
        offsets = np.arange(first.astype(int), last.astype(int)) + 1
        candidates = offsets.astype(f"datetime64[{unit}]")
        ordinals = offsets + (EPOCH_YEAR if unit == "Y" else 0)
        for interval in intervals:
            ticks = candidates[ordinals % interval == 0].astype("datetime64[D]")
            if len(ticks) <= max_ticks:
                return ticks.astype(float), [f"{day:{date_format}}" for day in ticks.tolist()]
    return np.array([]), []


def set_time_ticks(context: ReportContext, axes: Axes, max_ticks: int = 4) -> None:
    """Label the x axis. Call this after plotting, because the ticks depend on the axis limits."""
    if context.is_dated and context.period_noun != "year":
        axes.set_xticks(*_select_date_ticks(*axes.get_xlim(), max_ticks))
        return
    axes.xaxis.set_major_locator(
        ticker.MaxNLocator(max_ticks + 1, steps=TICK_STEPS, integer=True, min_n_ticks=1)
    )
    axes.xaxis.set_major_formatter("{x:.0f}")
    if context.is_dated:
        return
    names = context.get_table("counts")["period"]
    if len(names) <= MAX_NAMED_TICKS:
        labels = [truncate_label(name, MAX_AXIS_CHARACTERS // len(names)) for name in names]
        axes.set_xticks(range(1, len(names) + 1), labels)


def _shade_excluded_periods(context: ReportContext, axes: Axes, is_visible: np.ndarray) -> None:
    periods = context.counts.periods
    is_excluded = (periods["status"] == "excluded").to_numpy() & is_visible
    if not is_excluded.any():
        return
    is_boundary = np.diff(is_excluded, prepend=False, append=False)
    start_indices, stop_indices = np.flatnonzero(is_boundary).reshape(-1, 2).T
    time = periods["time"].to_numpy()
    half_period = 0.5 / context.counts.series.per_year
    starts = to_x_coordinates(context, time[start_indices] - half_period)
    stops = to_x_coordinates(context, time[stop_indices - 1] + half_period)
    axes.broken_barh(
        list(zip(starts, stops - starts, strict=True)),
        (0, 1),
        transform=axes.get_xaxis_transform(),
        color=style.EXCLUDED_COLOR,
        zorder=0,
        label="Excluded",
    )


def _mark_anomalies(
    context: ReportContext, axes: Axes, x: np.ndarray, is_visible: np.ndarray
) -> None:
    results = context.results
    labels = [anomaly.period for anomaly in results.backtest.unusual]
    if results.moving:
        labels += context.counts.labels[results.moving.fit.outlier_indices].tolist()
    is_marked = context.counts.periods["period"].isin(labels).to_numpy() & is_visible
    if is_marked.any():
        axes.plot(
            x[is_marked],
            np.ones(is_marked.sum()),
            "v",
            color=style.ACCENT_COLOR,
            label="Unusual",
            transform=axes.get_xaxis_transform(),
            clip_on=False,
            scaley=False,
        )


def annotate_periods(context: ReportContext, axes: Axes, with_anomalies: bool = True) -> None:
    """Mark the excluded periods, anomalies and intervention date within the current x limits.

    Args:
        context: The results and settings of the analysis.
        axes: A plot against time, whose x limits are preserved.
        with_anomalies: False for a plot of a subset of groups, as anomalies refer to the total.
    """
    if not context.counts.timeline:
        return
    x_min, x_max = axes.get_xlim()
    x = to_x_coordinates(context, context.counts.periods["time"])
    is_visible = (x >= x_min) & (x <= x_max)
    _shade_excluded_periods(context, axes, is_visible)
    if with_anomalies:
        _mark_anomalies(context, axes, x, is_visible)
    if before_after := context.results.before_after:
        day = to_day_number(before_after.date)
        time = get_midpoints(np.array([day, day]))
        intervention_x = to_x_coordinates(context, time)[0]
        if x_min <= intervention_x <= x_max:
            label = f"From {format_day(before_after.date)}"
            axes.axvline(intervention_x, color=style.ACCENT_COLOR, linestyle=":", label=label)
    axes.set_xlim(x_min, x_max)
