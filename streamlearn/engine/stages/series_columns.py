"""Watches how the dense columns go with a series, and scales those that grow with it."""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.layout import Column
from streamlearn.engine.series_state import SeriesColumns
from streamlearn.engine.stages.basics import INFINITY, out_of_line


def scale_columns(
    columns: SeriesColumns, numbers: Column[float], count: int, scale: float
) -> Column[float]:
    """Give a row's numbers, with those that grow with their series divided by its scale."""
    if not columns.scaled_count:
        return numbers
    for at in range(count):
        columns.value[at] = numbers[at] / scale if columns.column[at].is_scaled else numbers[at]
    return columns.value


@out_of_line
def watch_moves(columns: SeriesColumns, numbers: Column[float], count: int, error: float) -> None:
    """Add a row to each column's regression of the error's move on its own."""
    moved, columns.last_error = error - columns.last_error, error
    for at in range(count):
        sums = columns.move[at]
        own, sums.last = numbers[at] - sums.last, numbers[at]
        sums.rows += 1.0
        if sums.rows > 1.0:
            sums.squares += own * own
            sums.error_squares += moved * moved
            sums.products += own * moved


@out_of_line
def watch_scales(columns: SeriesColumns, numbers: Column[float], count: int, scale: float) -> None:
    """Add a row to each column's regression of its size on the series' scale, in logarithms."""
    ratio = log(scale)
    for at in range(count):
        if 0.0 < abs(numbers[at]) < INFINITY:
            sums, size = columns.column[at], log(abs(numbers[at]))
            sums.rows += 1.0
            sums.ratios += ratio
            sums.sizes += size
            sums.ratio_squares += ratio * ratio
            sums.size_squares += size * size
            sums.products += ratio * size
