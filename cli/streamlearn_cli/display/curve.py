"""Learning curves, in a few lines of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rich.text import Text

from streamlearn.phrases import number

MODEL_MARK, BASELINE_MARK = "*", "."
# The first few rows' errors say little, and would flatten the rest.
_FIRST_ROW = 10
_GREATEST_SPAN = 1000
# So would a model that is far worse than the first line, which is the baseline.
_GREATEST_HEIGHT = 3.0


class Curve(NamedTuple):
    """A learning curve, and the character that draws it."""

    mark: str
    rows: ArrayLike
    errors: ArrayLike
    style: str = ""


def first_row_shown(rows: int) -> int:
    return max(_FIRST_ROW, rows // _GREATEST_SPAN)


def draw_curves(lines: Sequence[Curve], width: int, height: int) -> list[Text]:
    """Draw curves along a logarithmic axis of rows, unless the run is very short or infinite."""
    last = int(np.max(lines[0].rows))
    first = first_row_shown(last)
    rows = np.geomspace(first, last, width)
    curves = np.array([np.interp(rows, np.asarray(x), np.asarray(y)) for _, x, y, _ in lines])
    if last < 2 * first or not np.isfinite(curves[[0, -1]]).all():
        return []
    ceiling = max(_GREATEST_HEIGHT * curves[0].max(), curves[-1].max())
    shown = curves[curves <= ceiling]
    low, high = shown.min(), shown.max()

    grid = [[(" ", "")] * width for _ in range(height)]
    for line, values in zip(lines, curves, strict=True):
        for column in np.flatnonzero(values <= ceiling):
            level = round((high - values[column]) / ((high - low) or 1.0) * (height - 1))
            grid[level][column] = line.mark, line.style
    labels = [number(high, 3), *[""] * (height - 2), number(low, 3)]
    margin = max(map(len, labels))
    drawn = [Text.assemble(f"{y:>{margin}} |", *row) for y, row in zip(labels, grid, strict=True)]
    start, end = f"{first:,}", f"{last:,} rows"
    return [*drawn, Text(f"{'':{margin}}  {start}{end:>{width - len(start)}}", style="dim")]
