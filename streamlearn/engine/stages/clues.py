"""Sums how each dense column goes with the targets, so that the time stage can be given a few."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.time_state import Clues, PairSums

_GREATEST_VALUE = 1e100


@out_of_line
def gather_clues(
    clues: Clues, numbers: Column[float], count: int, target: float, error: float
) -> None:
    """Add a row to the sums of each column that it and the last row both have."""
    if not abs(target) + abs(error) < _GREATEST_VALUE:
        return
    for at in range(count):
        column, value = clues.column[at], numbers[at]
        is_there = abs(value) < _GREATEST_VALUE
        if is_there and column.was_there != 0:
            _add(column.moves, value - column.last, error - clues.last_error)
            _add(column.echoes, value - column.first, clues.last_target - clues.first_target)
            column.pairs += 1
        if is_there and column.pairs == 0:
            column.first = value
        column.was_there, column.last = is_there, value if is_there else 0.0
    if not clues.rows:
        clues.first_target = target
    clues.rows, clues.last_target, clues.last_error = clues.rows + 1, target, error


def _add(sums: PairSums, x: float, y: float) -> None:
    sums.x += x
    sums.y += y
    sums.xx += x * x
    sums.xy += x * y
    sums.yy += y * y
