"""Finds the dense columns that grow with a panel's series, and scales them."""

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
