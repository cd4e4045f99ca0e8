"""A figure that lays out its own title, subtitle, legend and source credit."""

import textwrap
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from PIL import ImageFont

from eventrate.report.figures.style import (
    FIGURE_WIDTH,
    FONT_SIZE,
    LINE_HEIGHT,
    MUTED_COLOR,
    TITLE_FONT_SIZE,
)

# In inches.
TEXT_MARGIN = 0.08
MAX_TEXT_WIDTH = FIGURE_WIDTH - 2 * TEXT_MARGIN
MAX_LEGEND_LABEL_WIDTH = FIGURE_WIDTH - 0.5
HEADER_PADDING = 0.12
FOOTER_PADDING = 0.06
TICK_LABEL_PADDING = 0.14
SWATCH_WIDTH = 0.24
SWATCH_LABEL_GAP = 0.06
LEGEND_ENTRY_GAP = 0.12

# In lines. Longer text is truncated with an ellipsis.
MAX_TITLE_LINES = 4
MAX_SUBTITLE_LINES = 3
MAX_CREDIT_LINES = 6
LEGEND_OFFSET_LINES = 1.3  # from the subtitle's baseline to that of the first legend row

# In points. A marker outside this range would be illegible or would overflow its row.
MIN_SWATCH_MARKER_SIZE = 4
TOP_PADDING = 0.03  # inches
SWATCH_RISE = 0.05  # inches above the baseline, to centre a swatch on its label
FILL_SWATCH_LINE_WIDTH = 7  # points
MAX_SWATCH_MARKER_SIZE = 8

POINTS_PER_INCH = 72
MEASUREMENT_FONT_SIZE = 100
# DejaVu Sans lacks East Asian glyphs. A viewer's font draws each about this many ems wider than
# the placeholder glyph that is measured.
WIDE_GLYPH_EXTRA_EMS = 0.45
# Line lengths in characters, tried in order until the measured text fits.
WRAP_LENGTHS = range(66, 10, -2)


def replace_unprintable(text: str) -> str:
    """Return `text` with a space for each unprintable character."""
    return "".join(character if character.isprintable() else " " for character in text)


@cache
def _load_font(is_title: bool) -> ImageFont.FreeTypeFont:
    file_name = "DejaVuSans-Bold.ttf" if is_title else "DejaVuSans.ttf"
    path = Path(matplotlib.get_data_path(), "fonts/ttf", file_name)
    return ImageFont.truetype(path, MEASUREMENT_FONT_SIZE, layout_engine=ImageFont.Layout.BASIC)


def _measure_text_width(text: str, is_title: bool = False) -> float:
    """Return the width of `text` in inches."""
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    measured_ems = _load_font(is_title).getlength(text) / MEASUREMENT_FONT_SIZE
    font_size = TITLE_FONT_SIZE if is_title else FONT_SIZE
    return (measured_ems + WIDE_GLYPH_EXTRA_EMS * wide_count) * font_size / POINTS_PER_INCH


def wrap_text(
    text: str, max_lines: int, is_title: bool = False, max_width: float = MAX_TEXT_WIDTH
) -> list[str]:
    """Return `text` as at most `max_lines` lines, each at most `max_width` inches wide."""
    printable_text = replace_unprintable(text)
    for line_length in WRAP_LENGTHS:
        lines = textwrap.wrap(
            printable_text,
            line_length,
            max_lines=max_lines,
            placeholder="…",
            break_on_hyphens=False,
        )
        if all(_measure_text_width(line, is_title) <= max_width for line in lines):
            break
    return lines


def _measure_y_tick_labels(axes: Axes) -> float:
    """Return the left margin, in inches, that the y axis's tick labels need."""
    formatter = axes.yaxis.major.formatter
    labels = formatter.format_ticks(list(axes.yaxis.get_majorticklocs())) if formatter else []
    widths = (_measure_text_width(line) for label in labels for line in label.splitlines())
    return TICK_LABEL_PADDING + max(widths, default=0)


def _get_fill_color(handle: Any) -> Any:
    if isinstance(handle, tuple):  # a BarContainer
        handle = handle[0]
    if isinstance(handle, Patch):
        return handle.get_facecolor()
    colors = [*handle.get_facecolor(), *handle.get_edgecolor()]
    return colors[0] if colors else MUTED_COLOR


def _create_swatch(handle: Any, x: float, y: float) -> Line2D:
    """Return a legend swatch: a line in the style of `handle`, or else a bar of its colour."""
    swatch = Line2D(
        [x, x + SWATCH_WIDTH / 2, x + SWATCH_WIDTH], [y] * 3, markevery=[1], solid_capstyle="butt"
    )
    if isinstance(handle, Line2D):
        marker_size = max(handle.get_markersize(), MIN_SWATCH_MARKER_SIZE)
        swatch.set_color(handle.get_color())
        swatch.set_linestyle(handle.get_linestyle())
        swatch.set_linewidth(handle.get_linewidth())
        swatch.set_marker(handle.get_marker())
        swatch.set_fillstyle(handle.get_fillstyle())
        swatch.set_markerfacecolor(handle.get_markerfacecolor())
        swatch.set_markersize(min(marker_size, MAX_SWATCH_MARKER_SIZE))
    else:
        swatch.set(color=_get_fill_color(handle), linewidth=FILL_SWATCH_LINE_WIDTH)
    return swatch


class LegendEntry(NamedTuple):
    handle: Any
    label: str
    x: float  # of the swatch's left edge, in inches
    row: int


class CaptionedFigure(Figure):
    """A figure whose text is added last, by `add_captions`, outside the area of its plots.

    Args:
        title: The heading, in bold.
        subtitle: The line below it, which usually gives the unit of the y axis.
        plot_height: The height in inches before any caption is added.
    """

    def __init__(self, title: str, subtitle: str, plot_height: float) -> None:
        super().__init__(figsize=(FIGURE_WIDTH, plot_height))
        self.title = title
        self.subtitle = subtitle
        self._legend_entries: list[LegendEntry] = []

    def set_legend(self, axes: Axes) -> None:
        """Lay out the labelled artists of `axes` from left to right, wrapping into rows."""
        self._legend_entries = []
        x = TEXT_MARGIN
        row = 0
        for handle, full_label in zip(*axes.get_legend_handles_labels(), strict=True):
            label = "".join(wrap_text(full_label, 1, max_width=MAX_LEGEND_LABEL_WIDTH))
            width = SWATCH_WIDTH + SWATCH_LABEL_GAP + _measure_text_width(label)
            if x > TEXT_MARGIN and x + width > FIGURE_WIDTH - TEXT_MARGIN:
                x = TEXT_MARGIN
                row += 1
            self._legend_entries.append(LegendEntry(handle, label, x, row))
            x += width + LEGEND_ENTRY_GAP

    def add_captions(self, credit: str) -> None:
        """Add the title, subtitle and legend above the plots, and `credit` below them."""
        title_lines = wrap_text(self.title, MAX_TITLE_LINES, is_title=True)
        subtitle_lines = wrap_text(self.subtitle, MAX_SUBTITLE_LINES)
        credit_lines = wrap_text(credit, MAX_CREDIT_LINES)
        entries = self._legend_entries
        legend_line_count = entries[-1].row + LEGEND_OFFSET_LINES if entries else 0
        header_line_count = len(title_lines) + len(subtitle_lines) + legend_line_count
        height = self._extend_height(
            header_height=HEADER_PADDING + LINE_HEIGHT * header_line_count,
            footer_height=FOOTER_PADDING + LINE_HEIGHT * len(credit_lines),
        )

        baseline = height - TOP_PADDING
        for line in title_lines:
            baseline -= LINE_HEIGHT
            self._draw_text(TEXT_MARGIN, baseline, line, weight="bold", size=TITLE_FONT_SIZE)
        for line in subtitle_lines:
            baseline -= LINE_HEIGHT
            self._draw_text(TEXT_MARGIN, baseline, line, color=MUTED_COLOR)
        self._draw_legend(baseline)
        for row, line in enumerate(reversed(credit_lines)):
            self._draw_text(TEXT_MARGIN, TEXT_MARGIN + LINE_HEIGHT * row, line, color=MUTED_COLOR)

    def _extend_height(self, header_height: float, footer_height: float) -> float:
        """Add a header and footer without changing the plots' height. Return the new height."""
        plot_height = self.get_figheight()
        total_height = plot_height + header_height + footer_height
        for axes in self.axes:
            left, bottom, width, height = axes.get_position().bounds
            if len(self.axes) == 1:
                shift = max(_measure_y_tick_labels(axes) / FIGURE_WIDTH - left, 0)
                left += shift
                width -= shift
            bottom = (footer_height + bottom * plot_height) / total_height
            height = height * plot_height / total_height
            axes.set_position((left, bottom, width, height))
        self.set_figheight(total_height)
        return total_height

    def _draw_legend(self, subtitle_baseline: float) -> None:
        for entry in self._legend_entries:
            baseline = subtitle_baseline - LINE_HEIGHT * (entry.row + LEGEND_OFFSET_LINES)
            swatch = _create_swatch(entry.handle, entry.x, baseline + SWATCH_RISE)
            self.add_artist(swatch).set_transform(self.dpi_scale_trans)
            self._draw_text(entry.x + SWATCH_WIDTH + SWATCH_LABEL_GAP, baseline, entry.label)

    def _draw_text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Draw `text` at (`x`, `y`), in inches from the bottom left corner."""
        self.text(x, y, text, transform=self.dpi_scale_trans, **style)
