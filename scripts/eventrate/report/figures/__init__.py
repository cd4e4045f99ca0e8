"""Render the report's figures. Each is drawn if the table of the same name exists."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from eventrate.report.context import ReportContext
from eventrate.report.figures import (
    checks,
    constant,
    controls,
    counts,
    dynamic,
    excess,
    forecast,
    funnel,
    groups,
    nowcast,
)
from eventrate.report.figures.canvas import Chart, create_plot
from eventrate.report.figures.style import RC_PARAMS
from eventrate.report.rendered_figure import RenderedFigure

DPI = 200  # of the PNG, and of the rasterized layers of the SVG
# A function returns None if its figure would be uninformative for the data.
DRAW_FUNCTIONS: dict[str, Callable[[ReportContext], Chart | None]] = {
    "counts": counts.draw_counts,
    "prior_density": constant.draw_prior_density,
    "prior_predictive": constant.draw_prior_predictive,
    "posterior_density": constant.draw_posterior_density,
    "updates": constant.draw_updates,
    "posterior_predictive": constant.draw_posterior_predictive,
    "check_histograms": checks.draw_check_histograms,
    "rootogram": checks.draw_rootogram,
    "moving_rate": dynamic.draw_moving_rate,
    "forecast": forecast.draw_forecast,
    "season": dynamic.draw_season,
    "calibration": forecast.draw_calibration,
    "nowcast": nowcast.draw_nowcast,
    "excess": excess.draw_excess,
    "treated": controls.draw_treated,
    "groups": groups.draw_groups,
    "groups_funnel": funnel.draw_groups_funnel,
    "groups_over_time": groups.draw_groups_over_time,
}
# Matplotlib's rcParams are global to the process, in which several threads may be drawing.
MATPLOTLIB_LOCK = threading.Lock()


def _encode_svg(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="svg", dpi=DPI, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def _encode_png(figure: Figure) -> bytes:
    canvas = FigureCanvasAgg(figure)
    figure.set_dpi(DPI)
    canvas.draw()
    image = Image.frombytes("RGB", canvas.get_width_height(), canvas.buffer_rgba(), "raw", "RGBX")
    buffer = BytesIO()
    image.save(buffer, "png", compress_level=1)
    return buffer.getvalue()


def _render_chart(chart: Chart, credit: str, with_png: bool) -> RenderedFigure:
    chart.figure.add_captions(credit)
    svg = _encode_svg(chart.figure)
    png = _encode_png(chart.figure) if with_png else b""
    return RenderedFigure(svg, png, chart.alt_text, chart.table_names)


@contextmanager
def _apply_style() -> Iterator[None]:
    with MATPLOTLIB_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's matplotlibrc must not change the output
        matplotlib.rcParams.update(RC_PARAMS)
        # A PNG shows boxes for glyphs that its font lacks. The SVG uses the viewer's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def load_fonts_and_writers() -> None:
    """Render an empty figure, to load the fonts and the SVG and PNG backends in advance."""
    with _apply_style():
        figure, _ = create_plot("Title")
        _render_chart(Chart(figure, "", []), "Source", with_png=True)


def render_figures(
    context: ReportContext, with_png: bool = True, selection: slice = slice(None)
) -> dict[str, RenderedFigure]:
    """Return the figures that apply to an analysis, by table name.

    Args:
        context: The results and settings of the analysis.
        with_png: Whether to encode a PNG as well as the SVG. If false, `png` is empty.
        selection: A slice of the applicable figures, to divide them among processes.
    """
    names = [name for name in DRAW_FUNCTIONS if context.has_table(name)]
    figures = {}
    with _apply_style():
        for name in names[selection]:
            if chart := DRAW_FUNCTIONS[name](context):
                figures[name] = _render_chart(chart, context.figure_credit, with_png)
    return figures
