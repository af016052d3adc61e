"""Holds any number of rows, and gives them back shuffled or by time, in bounded memory."""

from __future__ import annotations

import contextlib
import pickle
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.features.times import carried_on, times_in
from streamlearn.inputs import blocks

RUN_BYTES = 2**25
_MOST_SAMPLED = 2**16
# Of so many rows, this share at either end may have wild times, which lie beyond the others by
# half of their span.
_ROWS_TO_TELL_WILD, _WILD_SHARE = 20, 0.01
_ODD = np.uint64(0x9E3779B97F4A7C15)


def random_keys(rows: Integers, seed: int) -> Integers:
    """Hash each row's number and a seed to a number below 2⁶² (SplitMix64)."""
    words = (rows.astype(np.uint64) + np.uint64(seed * 0x2545F4914F6CDD1D % 2**64)) * _ODD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((words ^ (words >> np.uint64(31))) >> np.uint64(2), np.int64)


class Spool(contextlib.ExitStack):
    """Holds rows in memory, and past `RUN_BYTES` in unnamed files that are never left behind."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = 0
        self._blocks: list[Block] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._runs: list[int] = []

    def add(self, block: Block) -> None:
        self._blocks.append(block)
        self.rows, self._size = self.rows + len(block), self._size + blocks.size_of(block)
        if self._size > RUN_BYTES:
            self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._runs.append(_write(self._file, Block.concat(self._blocks)))
            self._blocks, self._size = [], 0

    def in_order(self) -> Iterator[tuple[Block, Integers]]:
        """Give the blocks in order, each with its rows' places in the input."""
        first = 0
        for start in self._runs:
            block = _read(self._file, start)
            yield block, np.arange(first, first + len(block))
            first += len(block)
        if self._blocks:
            self._blocks = [Block.concat(self._blocks)]
            yield self._blocks[0], np.arange(first, self.rows)

    def shuffled(self, seed: int) -> Iterator[tuple[Block, Integers]]:
        """Give the rows in the order of their `random_keys`, however they were cut into blocks."""
        count = len(self._runs) + 1
        bounds = np.arange(1, count) * (2**62 // count + 1)
        return self._sorted(
            lambda _, rows: random_keys(rows, seed), lambda keys, _: bounds.searchsorted(keys)
        )

    def by_time(self, column: str) -> Iterator[tuple[Block, Integers]]:
        """Give the rows in the order of a column. Those of one time keep their own order."""
        if not self.rows:
            return iter(())
        limit, parts = 2**62 // (self.rows // _MOST_SAMPLED + 1), []
        times_of = _Times(column, np.zeros(0))
        for block, rows in self.in_order():
            parts.append(_paired(times_of(block), rows)[random_keys(rows, 0) < limit])
        sample, count = np.sort(np.concatenate(parts)), len(self._runs) + 1
        # Each range has as many rows as the next, however many share a time.
        bounds = sample[np.arange(1, count) * len(sample) // count]
        times_of = _Times(column, sample.real)
        return self._sorted(
            lambda block, _: times_of(block),
            lambda times, rows: bounds.searchsorted(_paired(times, rows)),
        )

    def _sorted(
        self, keys_of: Callable[[Block, Integers], Any], range_of: Callable[[Any, Integers], Any]
    ) -> Iterator[tuple[Block, Integers]]:
        """Share the rows among ranges of their keys, one for each run, and sort each in memory."""
        if not self._runs:
            for block, rows in self.in_order():
                yield _in_order_of(block, rows, keys_of(block, rows))
            return
        ranges: list[list[int]] = [[] for _ in range(len(self._runs) + 1)]
        with tempfile.TemporaryFile() as file:
            for block, rows in self.in_order():
                which = range_of(keys := keys_of(block, rows), rows)
                for number, starts in enumerate(ranges):
                    if len(chosen := np.flatnonzero(which == number)):
                        starts.append(
                            _write(file, (block.take(chosen), rows[chosen], keys[chosen]))
                        )
            for starts in filter(None, ranges):
                pieces, *others = zip(*(_read(file, start) for start in starts), strict=True)
                yield _in_order_of(Block.concat(pieces), *map(np.concatenate, others))


def in_time_order(block: Block, column: str) -> Block:
    """Sort rows that are in memory, as a spool would."""
    times = _Times(column, times_in(block, column))(block)
    return block.take(np.argsort(times, kind="stable"))


class _Times:
    """Gives the times of one block after another. A row with none, or a wild one, keeps its place.

    A time is wild if it lies far from a `sample`. At an end, it would pass for the first or latest.
    """

    def __init__(self, column: str, sample: Floats):
        self._column, self._latest = column, -np.inf
        self._middle, self._reach = 0.0, np.inf
        if len(sample := np.sort(sample[np.isfinite(sample)])) >= _ROWS_TO_TELL_WILD:
            spare = int(_WILD_SHARE * len(sample)) + 1
            if (low := sample[spare]) < (high := sample[-1 - spare]):
                self._middle, self._reach = (low + high) / 2, high - low

    def __call__(self, block: Block) -> Floats:
        times = times_in(block, self._column)
        times[abs(times - self._middle) > self._reach] = np.nan
        if len(times := carried_on(times, self._latest)):
            self._latest = times[-1]
        return times


def _paired(times: Floats, rows: Integers) -> Any:
    """Pair times with places, as complex numbers, which NumPy orders by one and then the other."""
    return np.column_stack([times, rows]).view(complex).ravel()


def _in_order_of(block: Block, rows: Integers, keys: Any) -> tuple[Block, Integers]:
    order = np.argsort(keys, kind="stable")
    return block.take(order), rows[order]


def _write(file: IO[bytes], value: Any) -> int:
    start = file.seek(0, 2)
    pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    return start


def _read(file: Any, start: int) -> Any:
    file.seek(start)
    return pickle.load(file)
