"""Watches which columns are in order, and keeps the linear model from extrapolating along those.

A column that only ever moves on lets a linear model chase the level with a slope, which later rows
then follow without bound. So the time stage judges that slope, against slow noise.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import load_until, maximum, minimum, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.basics import INFINITY
from streamlearn.engine.time_state import IN_RANGE, STILL, Ordered

# As a share of the way from the column's first value.
_LEAP = 0.25


def hold_columns(ordered: Ordered, numbers: Column[float], count: int, into: Column[float]) -> None:
    """Copy a row's numbers, clipping each held column. A limit of NaN clips nothing."""
    for column in range(0, count, VECTOR_WIDTH):
        wide(into)[column] = load_until(numbers, column, count)
    for at in range(ordered.count):
        value = numbers[ordered.column[at]]
        if ordered.hold[at] and abs(value) < INFINITY:
            into[ordered.column[at]] = maximum(ordered.low[at], minimum(ordered.high[at], value))


def mark_held(ordered: Ordered, model: AutoModel) -> None:
    """Tell a model, which is about to learn a row, which of its columns are held."""
    for at in range(ordered.count):
        if ordered.hold[at] == IN_RANGE:
            model.dense.held_at[ordered.column[at]] = model.age + 1


def watch_columns(ordered: Ordered, numbers: Column[float]) -> None:
    """Count how each watched column has moved since the last row, and widen its learnt range."""
    for at in range(ordered.count):
        value, last = numbers[ordered.column[at]], ordered.last[at]
        if value == last or not abs(value) < INFINITY:
            continue
        if last != last:
            ordered.first[at] = value
            if ordered.hold[at] == STILL:
                ordered.low[at] = ordered.high[at] = value
        if ordered.hold[at] == IN_RANGE:
            ordered.low[at] = minimum(value, ordered.low[at])
            ordered.high[at] = maximum(value, ordered.high[at])
        ordered.rises[at] += value > last
        ordered.falls[at] += value < last
        ordered.leaps[at] += abs(value - last) > _LEAP * abs(value - ordered.first[at])
        ordered.last[at] = value
