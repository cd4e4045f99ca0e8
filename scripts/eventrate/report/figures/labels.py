"""Truncate group names so that they stay distinct, and attach them to points without overlap."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from eventrate.report.figures import style
from eventrate.report.figures.caption import replace_unprintable

MAX_LABEL_LENGTH = 20  # characters; about half of the figure's width
# Names that first differ within this many characters of the limit are abbreviated in the middle.
MIN_DISTINCT_CHARACTERS = 3
INDEX_SUFFIX_LENGTH = len(" #99")
# As fractions of the axes.
LABEL_HEIGHT = 0.085
LABEL_X_OFFSET = 0.05
LABEL_Y_OFFSET = 0.7 * LABEL_HEIGHT
LABEL_BACKGROUND = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}


def truncate_label(label: str, max_length: int) -> str:
    """Return `label` in printable characters, ending in an ellipsis if it exceeds `max_length`."""
    text = replace_unprintable(label)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def _count_common_prefix(first: str, second: str) -> int:
    pairs = zip(first, second, strict=False)
    mismatch_indices = (index for index, (a, b) in enumerate(pairs) if a != b)
    return next(mismatch_indices, min(len(first), len(second)))


def _abbreviate_name(name: str, all_names: list[str], max_length: int) -> str:
    """Truncate `name`, keeping the part where it first differs from the most similar name."""
    prefix_length = max(
        (_count_common_prefix(name, other) for other in all_names if other != name), default=0
    )
    if len(name) <= max_length or prefix_length < max_length - MIN_DISTINCT_CHARACTERS:
        return truncate_label(name, max_length)
    head_length = max_length // 4
    tail_length = max_length - head_length - 1
    word_start = name.rfind(" ", 0, prefix_length) + 1
    tail_start = max(word_start, prefix_length - tail_length // 2)
    tail_start = min(tail_start, len(name) - tail_length)
    return name[:head_length] + "…" + truncate_label(name[tail_start:], tail_length)


def abbreviate_labels(labels: Iterable[str], max_length: int = MAX_LABEL_LENGTH) -> list[str]:
    """Abbreviate `labels` to `max_length` characters, and number any that become duplicates."""
    names = [replace_unprintable(label) for label in labels]
    abbreviations = [_abbreviate_name(name, names, max_length) for name in names]
    return [
        abbreviation
        if abbreviations.count(abbreviation) == 1
        else f"{truncate_label(abbreviation, max_length - INDEX_SUFFIX_LENGTH)} #{number}"
        for number, abbreviation in enumerate(abbreviations, start=1)
    ]


def _stack_labels(point_y: np.ndarray, is_at_bottom: np.ndarray) -> np.ndarray:
    """Return a y for each label, at least LABEL_HEIGHT apart and below the top of the axes."""
    order = np.lexsort((point_y, ~is_at_bottom))
    offsets = LABEL_HEIGHT * np.arange(len(point_y))
    preferred_y = np.where(is_at_bottom, LABEL_HEIGHT / 2, point_y + LABEL_Y_OFFSET)
    base_y = np.maximum.accumulate(preferred_y[order] - offsets)
    label_y = np.empty(len(point_y))
    label_y[order] = np.minimum(base_y, 1 - LABEL_HEIGHT / 2 - offsets[-1]) + offsets
    return label_y


def annotate_points(
    axes: Axes, points: np.ndarray, names: Iterable[str], is_at_bottom: np.ndarray
) -> None:
    """Label each point on a separate line, with a leader line to the point.

    Args:
        axes: A plot whose limits and scales are final.
        points: One row of data coordinates (x, y) for each point.
        names: One name for each point.
        is_at_bottom: Whether each label goes at the bottom of the axes, or else above its point.
    """
    x, y = axes.transLimits.transform(axes.transScale.transform(points)).T
    label_y = _stack_labels(y, is_at_bottom)
    for index, name in enumerate(abbreviate_labels(names)):
        is_left_of_point = x[index] > 0.5
        x_offset = -LABEL_X_OFFSET if is_left_of_point else LABEL_X_OFFSET
        axes.annotate(
            name,
            (x[index], y[index]),
            (x[index] + x_offset, label_y[index]),
            xycoords="axes fraction",
            ha="right" if is_left_of_point else "left",
            va="center",
            bbox=LABEL_BACKGROUND,
            arrowprops={
                "arrowstyle": "-",
                "color": style.MUTED_COLOR,
                "linewidth": 0.6,
                "relpos": (1 if is_left_of_point else 0, 0.5),
            },
            zorder=style.ESTIMATE_ZORDER,
        )
