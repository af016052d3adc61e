"""Line and scatter charts.

Places are percentages of the plot, so that it follows the screen's width and text keeps its size.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from streamlearn_cli.report.axes import Axis, Floats, Scale

GREY = -1
_LEVELS, _FEW_LEVELS = 8, 5  # ticks up the side, where they need less room
_COLOURS = 8  # as many as style.css defines


@dataclass(frozen=True)
class Series:
    """A line, or a scatter of points. A point that its axes cannot show leaves a gap.

    Parameters
    ----------
    name
        For the legend. A series without one is left out of it.
    style
        `points` draws no line.
    markers
        Whether to mark a line's points.
    colour
        A number, the same for series that belong together, or `GREY`. By default, the position.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    style: Literal["solid", "dashed", "dotted", "points"] = "solid"
    markers: bool = False
    colour: int | None = None


@dataclass(frozen=True)
class Band:
    """The shaded area between two lines. On a log axis, a `low` of zero is the plot's floor."""

    name: str
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    _: KW_ONLY
    colour: int | None = None


@dataclass(frozen=True)
class Shape:
    """A series or a band, as the template draws it."""

    name: str
    style: str
    colour: str
    path: str
    dots: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True)
class Drawing:
    shapes: list[Shape]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Chart:
    """Series and bands on shared axes. Charts that follow one another stand side by side."""

    kind: ClassVar[str] = "chart"

    series: Sequence[Series]
    _: KW_ONLY
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    bands: Sequence[Band] = ()
    title: str = ""
    caption: str = ""
    size: Literal["usual", "wide", "small"] = "usual"

    def draw(self) -> Drawing | None:
        """Draw the chart, or give None if there is no point to show."""
        lines = [(series.x, series.y) for series in self.series]
        lines += [(band.x, edge) for band in self.bands for edge in (band.low, band.high)]
        xs, ys = np.hstack([np.empty((2, 0)), *(np.array(line, dtype=float) for line in lines)])
        shown = ~np.isnan(Scale(self.x, xs).place(xs) + Scale(self.y, ys).place(ys))
        if not shown.any():
            return None
        across, up = Scale(self.x, xs[shown]), Scale(self.y, ys[shown])
        shapes = [_line(series, n, across, up) for n, series in enumerate(self.series)]
        shapes += [_area(band, n, across, up) for n, band in enumerate(self.bands)]
        levels = up.ticks(_FEW_LEVELS if self.size == "small" else _LEVELS)
        return Drawing(shapes, across.ticks(), [(100 - y, label) for y, label in levels])


def _line(series: Series, position: int, across: Scale, up: Scale) -> Shape:
    points = np.column_stack([across.place(series.x), 100 - up.place(series.y)])
    pieces = _unbroken(points)
    is_scatter = series.style == "points"
    # A point with no neighbour would otherwise be invisible.
    marked = [piece for piece in pieces if is_scatter or series.markers or len(piece) == 1]
    dots = [(x, y) for piece in marked for x, y in piece.round(2).tolist()]
    dots = [dot for dot in dict.fromkeys(dots) if min(dot) >= 0 and max(dot) <= 100]
    path = "" if is_scatter else "".join(map(_path, pieces))
    return Shape(series.name, series.style, _colour(series.colour, position), path, dots)


def _area(band: Band, position: int, across: Scale, up: Scale) -> Shape:
    low, high = up.place(band.low), up.place(band.high)
    low[np.isnan(low) & (np.asarray(band.low, dtype=float) <= 0)] = 0
    high[np.asarray(band.high, dtype=float) == np.inf] = 100
    pieces = _unbroken(np.column_stack([across.place(band.x), 100 - low, 100 - high]))
    path = "".join(_path(np.vstack([p[:, :2], p[::-1, ::2]])) + "Z" for p in pieces)
    return Shape(band.name, "band", _colour(band.colour, position), path)


def _unbroken(points: Floats) -> list[Floats]:
    """Give the stretches of rows that hold no NaN."""
    whole = ~np.isnan(points).any(axis=1)
    edges = np.flatnonzero(np.diff(whole, prepend=False, append=False))
    return [points[start:end] for start, end in edges.reshape(-1, 2)]


def _path(points: Floats) -> str:
    return "M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in points.tolist())


def _colour(chosen: int | None, position: int) -> str:
    return "grey" if chosen == GREY else f"c{(position if chosen is None else chosen) % _COLOURS}"
