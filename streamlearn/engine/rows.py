"""Rows in the form that the loops take, and the error for a row that they refuse."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.compiler.interpreter import PluginFailure
from streamlearn.engine.state import PROMPT


class StoppedError(Exception):
    """The loop refused a row. `predictions` are those of the rows before it.

    Unless it `diverged`, its text names the plugin's function, file and line, and `cause` is what
    that raised, if anything.
    """

    def __init__(self, diverged: bool, predictions: Floats, failure: PluginFailure | None = None):
        unexplained = "The step diverged" if diverged else "Loss.gradient gave NaN"
        super().__init__(failure.description if failure else unexplained)
        self.diverged = diverged
        self.predictions = predictions
        self.cause = self.__cause__ = failure.cause if failure else None


@dataclass(frozen=True)
class Rows:
    """Rows by feature number: a matrix of the dense columns, and compressed sparse rows."""

    numbers: Floats
    starts: NDArray[np.integer[Any]]
    features: NDArray[np.integer[Any]]
    values: Floats


@dataclass(frozen=True)
class Asking:
    """The ticket (see `state.py`) and the series number of each of some rows.

    The engine writes `widths`: each answer's likely error, relative to that of other rows.
    """

    tickets: Integers
    series: Integers
    widths: Floats

    @classmethod
    def plain(cls, rows: int) -> Asking:
        """Treat some rows as the stream's next ones, outside any panel."""
        return cls(np.full(rows, PROMPT), np.zeros(rows, np.int64), np.ones(rows))

    def __getitem__(self, rows: slice) -> Asking:
        return Asking(self.tickets[rows], self.series[rows], self.widths[rows])


class Batch:
    """The arrays of one call to `run_block`, in the order of its arguments."""

    def __init__(self, *arrays: NDArray[Any]):
        self.arrays = arrays
        self.predictions: Floats = arrays[-1]

    @classmethod
    def of(cls, rows: Rows, targets: Floats, weights: Floats, asking: Asking, loops: int) -> Batch:
        return cls(
            np.ascontiguousarray(rows.numbers, np.float64),
            *(np.ascontiguousarray(a, np.int64) for a in (rows.starts, rows.features)),
            *(np.ascontiguousarray(a, np.float64) for a in (rows.values, targets, weights)),
            *(np.ascontiguousarray(a, np.int64) for a in (asking.tickets, asking.series)),
            asking.widths,
            np.empty((len(targets), loops) if loops > 1 else len(targets)),
        )

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    def run(self, run_block: Callable[..., int]) -> int:
        """Run the rows, and return how many were done."""
        return run_block(len(self), *(array.ctypes.data for array in self.arrays))

    def part(self, start: int, end: int) -> Batch:
        numbers, starts, features, values, *by_row = self.arrays
        rows, entries = slice(start, end), slice(starts[start], starts[end])
        starts = starts[start : end + 1] - starts[start]
        by_row = [array[rows] for array in by_row]
        return Batch(numbers[rows], starts, features[entries], values[entries], *by_row)

    def copy(self) -> Batch:
        return Batch(*(array.copy() for array in self.arrays))

    def first_learnt(self) -> int:
        """Find the first row with a target and a weight. With none, give the row count."""
        targets, weights = self.arrays[4:6]
        return int(np.argmax(np.append(np.isfinite(targets) & (weights > 0), True)))


@functools.lru_cache(maxsize=1024)
def row_format(columns: int, entries: int) -> struct.Struct:
    """Give the struct of `(columns, entries, target, weight, ticket, series, *cells)`.

    The cells are the dense numbers, then the sparse features, and then their values.
    """
    return struct.Struct(f"2q2d2q{columns}d{entries}q{entries}d")


def is_learnt(packed: bytes) -> bool:
    return bool(row_format(0, 0).unpack_from(packed)[3] > 0)
