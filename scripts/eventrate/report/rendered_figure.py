"""A rendered figure, in a module that does not import Matplotlib."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RenderedFigure:
    """One figure in both published formats.

    Attributes:
        svg: Contents of the SVG file, which the report embeds.
        png: Contents of the PNG file.
        alt: Alternative text for screen readers.
        tables: Names of the tables that hold the plotted values.
    """

    svg: bytes
    png: bytes
    alt: str
    tables: list[str]
