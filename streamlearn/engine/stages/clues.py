"""Gathers the sums that show which numeric columns move with the target.

`model/timing/telling.py` reads them to choose columns for the time stage. Changes are measured from
running means, not from the last row, so that a model file holds no row.
"""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import ScaledDense
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.time_state import Clues, PairSums

_GREATEST_VALUE = 1e100
_MEAN_RATE = 0.5
# A running mean starts at its column's centre, and takes this many rows to forget that.
SETTLING_ROWS = 16


@out_of_line
def gather_clues(
    clues: Clues, dense: ScaledDense, numbers: Column[float], target: float, error: float
) -> None:
    """Add a row's numbers, target and error to each column's sums. Gaps are skipped."""
    if not abs(target) + abs(error) < _GREATEST_VALUE:
        return
    for at in range(dense.count):
        column, value = clues.column[at], numbers[at]
        if not abs(value) + abs(dense.centre[at]) < _GREATEST_VALUE:
            continue
        if not column.rows:
            column.origin = column.recent = dense.centre[at]
        if column.rows >= SETTLING_ROWS:
            _add(column.moves, value - column.recent, error - clues.recent_error)
            _add(column.echoes, value - column.origin, clues.last_target - clues.target_origin)
        column.recent += _MEAN_RATE * (value - column.recent)
        column.rows += 1
    if not clues.rows:
        clues.target_origin = target - error
    clues.recent_error += _MEAN_RATE * (error - clues.recent_error)
    clues.rows, clues.last_target = clues.rows + 1, target


def _add(sums: PairSums, x: float, y: float) -> None:
    sums.x += x
    sums.y += y
    sums.xx += x * x
    sums.xy += x * y
    sums.yy += y * y
