"""The colours and sizes that figures share.

Data are dark and models are light. Series also differ in marker or line style, so that no
distinction depends on colour alone.
"""

from typing import Any

DATA_COLOR = "#16222e"
MODEL_COLOR = "#2b6a9b"
LIGHT_MODEL_COLOR = "#8fb4d3"
BAND_COLOR = "#cfe0ee"
ACCENT_COLOR = "#b4530a"
MUTED_COLOR = "#55616c"
EXCLUDED_COLOR = "#e8e4de"

# In inches. At this width, text is still about 11 pixels high on a small phone.
FIGURE_WIDTH = 4.8
LINE_HEIGHT = 0.19

# In points.
FONT_SIZE = 10.5
TITLE_FONT_SIZE = 11.5
PANEL_TITLE_PAD = 3
MARKER_SIZE = 5
SMALL_MARKER_SIZE = 2.5
TINY_MARKER_SIZE = 1.5

# In a longer series, markers of MARKER_SIZE would overlap.
MAX_SPARSE_POINTS = 40
# The space below zero, as a fraction of the y axis, so that markers at zero clear the x axis.
ZERO_PADDING = 0.03

# Observations are drawn above bands and lines, and estimates above observations.
DATA_ZORDER = 5
ESTIMATE_ZORDER = 6

RC_PARAMS: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": FONT_SIZE,
    "text.color": DATA_COLOR,
    "text.hinting": "no_hinting",  # hinting is slow, and invisible at the PNG's resolution
    "text.parse_math": False,  # a "$" in a user's label is literal
    "axes.edgecolor": MUTED_COLOR,
    "axes.labelcolor": DATA_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "xtick.color": MUTED_COLOR,
    "ytick.color": MUTED_COLOR,
    "svg.fonttype": "none",
    "svg.hashsalt": "eventrate",  # makes element ids reproducible
}
