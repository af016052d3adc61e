"""Holds any number of rows, and gives them back in a seeded random order, in bounded memory."""

from __future__ import annotations

import contextlib
import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.inputs import blocks

RUN_BYTES = 2**25
_ODD = np.uint64(0x9E3779B97F4A7C15)


def random_keys(rows: Integers, seed: int) -> Integers:
    """A number below 2⁶² for each row, which depends only on it and on the seed (SplitMix64)."""
    words = (rows.astype(np.uint64) + np.uint64(seed * 0x2545F4914F6CDD1D % 2**64)) * _ODD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((words ^ (words >> np.uint64(31))) >> np.uint64(2), np.int64)


class Spool(contextlib.ExitStack):
    """Rows past `RUN_BYTES` go to temporary files, which have no name and so are never left."""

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
        for start in [*self._runs, *[None] * bool(self._blocks)]:
            if start is None:
                self._blocks = [Block.concat(self._blocks)]
            block = self._blocks[0] if start is None else _read(self._file, start)
            yield block, np.arange(first, first := first + len(block))

    def shuffled(self, seed: int) -> Iterator[tuple[Block, Integers]]:
        """Give the rows in the order of their `random_keys`, however they were cut into blocks."""
        if not self._runs:
            yield from (_sorted(block, rows, seed) for block, rows in self.in_order())
            return
        count = len(self._runs) + 1
        ranges: list[list[int]] = [[] for _ in range(count)]
        with tempfile.TemporaryFile() as file:
            for block, rows in self.in_order():
                which = random_keys(rows, seed) // (2**62 // count + 1)
                for number, starts in enumerate(ranges):
                    chosen = np.flatnonzero(which == number)
                    piece = block.take(chosen)
                    starts.append(_write(file, (piece, rows[chosen])))
            for starts in ranges:
                pieces, places = zip(*(_read(file, start) for start in starts), strict=True)
                yield _sorted(Block.concat(pieces), np.concatenate(places), seed)


def _sorted(block: Block, rows: Integers, seed: int) -> tuple[Block, Integers]:
    order = np.argsort(random_keys(rows, seed))
    return block.take(order), rows[order]


def _write(file: IO[bytes], value: Any) -> int:
    start = file.seek(0, 2)
    pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    return start


def _read(file: Any, start: int) -> Any:
    file.seek(start)
    return pickle.load(file)
