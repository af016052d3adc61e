"""Running sums and quantiles, in compiled code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_void_p
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.compiler import units
from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Record, layout

MOST_KNOTS = 32
_ROOM = MOST_KNOTS + VECTOR_WIDTH
_ARRAYS_TAKEN = {"add_up": 2, "add_up_four": 6, "follow_quantile": 3}


class QuantileSketch(Record):
    """A running quantile, estimated from the counts of rows below a few knots."""

    share: float
    value: float
    rows: int
    last_refresh: int
    next_refresh: int
    count: int
    knots: Annotated[Column[float], _ROOM]  # ascending
    below: Annotated[Column[float], _ROOM]  # the rows below each
    up_to: Annotated[Column[float], _ROOM]


def new_sketch(share: float) -> NDArray[np.void]:
    sketch = np.zeros((), layout(QuantileSketch, 1).dtype)
    sketch["share"], sketch["next_refresh"] = share, 1
    return sketch


def running_sums(start: float, values: Floats) -> Floats:
    """Give `start` and the total after each value, added in order whatever the batching."""
    values, sums = np.ascontiguousarray(values, float), np.empty(len(values) + 1)
    sums[0] = start
    _entry("add_up")(len(values), values.ctypes.data, sums.ctypes.data)
    return sums


def totals_after(rows: NDArray[np.int64], starts: Floats, columns: Sequence[Floats]) -> Floats:
    """Give each column's `running_sums` at just the ascending `rows`."""
    arrays = [np.ascontiguousarray(column, float) for column in columns]
    addresses = [array.ctypes.data for array in arrays]
    addresses += addresses[:1] * (-len(arrays) % 4)
    totals, rows = np.zeros((len(addresses), len(rows) + 1)), np.ascontiguousarray(rows, np.int64)
    totals[: len(starts), 0] = starts
    for at in range(0, len(addresses), 4):
        outputs = rows.ctypes.data, totals[at].ctypes.data
        _entry("add_up_four")(len(rows), *outputs, *addresses[at : at + 4])
    return totals[: len(starts), 1:]


def running_quantiles(sketch: NDArray[np.void], targets: Floats) -> Floats:
    """Add targets to a sketch. Give its quantile before each, and after the last."""
    guesses = np.empty(len(targets) + 1)
    arrays = sketch, np.ascontiguousarray(targets, float), guesses
    _entry("follow_quantile")(len(targets), *(array.ctypes.data for array in arrays))
    return guesses


@functools.cache
def _entry(symbol: str) -> Callable[..., Any]:
    loops = units.load_loops("the scores", "streamlearn.engine.loops.tallies", tuple(_ARRAYS_TAKEN))
    return loops.function(symbol, None, c_int64, *[c_void_p] * _ARRAYS_TAKEN[symbol])
