"""The learning curve, in a few lines of text."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from rich.text import Text

from streamlearn.evaluation.scores import CurvePoint
from streamlearn_cli.display.text import number

MODEL_MARK, BASELINE_MARK = "*", "."
# The first few rows' errors say little, and would flatten the rest.
_FIRST_ROW = 10
_GREATEST_SPAN = 1000


def draw_curve(points: Sequence[CurvePoint], width: int, height: int) -> list[Text]:
    """Rows run along a logarithmic axis. Nothing is drawn for a very short or infinite run."""
    last = points[-1].rows
    first = max(_FIRST_ROW, last // _GREATEST_SPAN)
    if last < 2 * first or not math.isfinite(points[-1].model + points[-1].baseline):
        return []
    rows, known = np.geomspace(first, last, width), [point.rows for point in points]
    model = np.interp(rows, known, [point.model for point in points])
    baseline = np.interp(rows, known, [point.baseline for point in points])
    low, high = min(model.min(), baseline.min()), max(model.max(), baseline.max())

    grid = [[" "] * width for _ in range(height)]
    for mark, values in ((BASELINE_MARK, baseline), (MODEL_MARK, model)):
        levels = np.round((high - values) / ((high - low) or 1.0) * (height - 1)).astype(int)
        for column, level in enumerate(levels):
            grid[level][column] = mark
    labels = [number(high, 3), *[""] * (height - 2), number(low, 3)]
    margin = max(map(len, labels))
    lines = [Text(f"{y:>{margin}} |{''.join(row)}") for y, row in zip(labels, grid, strict=True)]
    for line in lines:
        line.highlight_words([MODEL_MARK], "bold cyan")
    start, end = f"{first:,}", f"{last:,} rows"
    return [*lines, Text(f"{'':{margin}}  {start}{end:>{width - len(start)}}", style="dim")]
