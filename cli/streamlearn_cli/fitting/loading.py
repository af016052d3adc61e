"""Reads all of the input, and remembers where each row came from."""

from __future__ import annotations

import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamlearn import Block, DataError, Stream
from streamlearn.batch import Gatherer
from streamlearn.batch.cells import Integers, Mask
from streamlearn.scoring import Ledger
from streamlearn_cli.display.progress import Advance
from streamlearn_cli.outputs import Rejects
from streamlearn_cli.reading import DataOptions
from streamlearn_cli.screening import screened

# Less of a file than this says too little about its length.
_LEAST_SHARE = 1e-4


class RowPlace(NamedTuple):
    """`row` counts from 1 over all the input. Not every source has files and lines."""

    file: str | None
    line: int | None
    row: int

    def __str__(self) -> str:
        return f"row {self.row}" if self.line is None else f"{self.file}, line {self.line}"


@dataclass(frozen=True)
class _Stretch:
    first: int  # among the kept rows
    origin: str
    lines: Integers | range | None
    rows: Integers | range


class Loader:
    def __init__(self, options: DataOptions, ledger: Ledger):
        self.gatherer, self.ledger = Gatherer(), ledger
        self.weightless = 0
        self._options = options
        self._stretches: list[_Stretch] = []

    @property
    def unlabelled(self) -> int:
        unused = self.ledger.rows_read - self.gatherer.rows
        return unused - self.ledger.skipped.total() - self.weightless

    def read(self, streams: Iterable[Stream], rejects: Rejects, advance: Advance) -> None:
        limit, ledger = self._options.rows, self.ledger
        for number, stream in enumerate(streams):
            rejects.begin(stream)
            before = ledger.rows_read
            for block in stream.blocks:
                self._take(block if limit is None else block[: limit - ledger.rows_read], rejects)
                self.gatherer.check_size(self._expected_rows(stream, before))
                advance(
                    self._options.share_done(stream, number, ledger.rows_read), ledger.rows_read
                )
                if ledger.rows_read == limit:
                    return

    def check_usable(self, target: str) -> None:
        self.ledger.check_usable(target)
        if not self.gatherer.rows and self.weightless:
            raise DataError("There is nothing to fit: every sample weight is 0. See --weight.")
        if not self.gatherer.rows:
            raise DataError(f"No row has a value for the target {target!r}. See --target.")

    def place(self, row: int) -> RowPlace:
        """Of a row of the fitted matrix."""
        stretch = self._stretches[bisect.bisect(self._stretches, row, key=lambda s: s.first) - 1]
        at = row - stretch.first
        line = None if stretch.lines is None else int(stretch.lines[at])
        return RowPlace(stretch.origin or None, line, int(stretch.rows[at]))

    def _take(self, block: Block, rejects: Rejects) -> None:
        with screened(block, self.ledger, rejects) as usable:
            self._note_places(usable, self.gatherer.add(usable))

    def _note_places(self, block: Block, kept: Mask) -> None:
        assert isinstance(block.target, np.ndarray)
        rows = np.flatnonzero(kept)
        self.weightless += int(np.isfinite(block.target).sum()) - len(rows)
        lines = None if block.lines is None else _compact(block.lines[rows])
        first = self.gatherer.rows - len(rows)
        self._stretches.append(
            _Stretch(first, block.origin, lines, _compact(rows + self.ledger.rows_read + 1))
        )

    def _expected_rows(self, stream: Stream, before: int) -> float:
        """How many will have been kept when this stream ends, if it goes on as it began."""
        read = self.ledger.rows_read
        total = float(before + stream.rows if stream.rows else read)
        if not stream.rows and stream.progress:
            total = before + (read - before) / max(stream.progress(), _LEAST_SHARE)
        return min(total, self._options.rows or total) * self.gatherer.rows / max(read, 1)


def _compact(numbers: Integers) -> Integers | range:
    """Most rows follow one another, and then their numbers need no memory."""
    is_run = len(numbers) and (np.diff(numbers) == 1).all()
    return range(int(numbers[0]), int(numbers[-1]) + 1) if is_run else numbers
