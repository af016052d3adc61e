"""Reads all of the input, and remembers where each row came from."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.batch.dataset import Gatherer
from streamlearn.contracts import Block
from streamlearn.errors import DataError
from streamlearn.session.session import Session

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
    lines: Integers | None
    rows: Integers


class Loader:
    """Gathers a session's rows for a batch fit, with the file and line of each."""

    def __init__(self, session: Session):
        self.gatherer, self.ledger, self._session = Gatherer(), session.ledger, session
        self.weightless = 0
        self._stretches: list[_Stretch] = []

    @property
    def unlabelled(self) -> int:
        unused = self.ledger.rows_read - self.gatherer.rows
        return unused - self.ledger.skipped.total() - self.weightless

    def read(self, derive: Callable[[Block], Block]) -> None:
        session, stream, before = self._session, None, 0
        for block in session:
            if stream is not session.stream:
                stream, before = session.stream, self.ledger.rows_read
            self._note_places(block, self.gatherer.add(derive(block)))
            session.record(block)
            self.gatherer.check_size(self._expected_rows(before))
        self.ledger.check_usable(target := session.first.target)
        if not self.gatherer.rows and self.weightless:
            raise DataError("There is nothing to fit: every sample weight is 0. See --weight.")
        if not self.gatherer.rows:
            raise DataError(f"No row has a value for the target {target!r}. See --target.")

    def place(self, row: int) -> RowPlace:
        """Say where a row of the fitted matrix came from."""
        stretch = self._stretches[bisect.bisect(self._stretches, row, key=lambda s: s.first) - 1]
        at = row - stretch.first
        line = None if stretch.lines is None else int(stretch.lines[at])
        return RowPlace(stretch.origin or None, line, int(stretch.rows[at]))

    def _note_places(self, block: Block, kept: NDArray[np.bool_]) -> None:
        assert isinstance(block.target, np.ndarray)
        rows = np.flatnonzero(kept)
        self.weightless += int(np.isfinite(block.target).sum()) - len(rows)
        lines = None if block.lines is None else block.lines[rows].astype(np.int64)
        first = self.gatherer.rows - len(rows)
        self._stretches.append(
            _Stretch(first, block.origin, lines, rows + self.ledger.rows_read + 1)
        )

    def _expected_rows(self, before: int) -> float:
        """Estimate the rows that will have been kept when this stream ends."""
        read, stream = self.ledger.rows_read, self._session.stream
        total = float(before + stream.rows if stream.rows else read)
        if not stream.rows and stream.progress:
            total = before + (read - before) / max(stream.progress(), _LEAST_SHARE)
        return min(total, self._session.reading.rows or total) * self.gatherer.rows / max(read, 1)
