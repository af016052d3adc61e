"""Looks ahead in a session's files, to tell whether they must be put in time order."""

from __future__ import annotations

import contextlib
import itertools
import sys
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np

from streamlearn.contracts import Block, Stream
from streamlearn.errors import DataWarning, StreamlearnError
from streamlearn.features.times import times_in, with_dates
from streamlearn.inputs.blocks import size_of
from streamlearn.model import Model
from streamlearn.model.series.key_finding import NO_KEY, hashed_cells, possible_keys
from streamlearn.model.timing.clock import clock_of
from streamlearn.phrases import counted
from streamlearn.session.session import Session
from streamlearn.session.time_finding import (
    OUT_OF_ORDER,
    TimeOrder,
    find_time,
    may_have_time,
    steps_back,
)

# An input's head is its first rows that have so many cells. Long texts may cut it shorter.
HEAD_CELLS, _HEAD_BYTES = 2**21, 2**26
_ROWS_AT_A_GLANCE, _ROWS_TO_TELL_A_TIME = 1000, 32


def find_time_ahead(session: Session, model: Model | None, seeks_key: bool) -> TimeOrder | None:
    """Find the time of a session's files, which must not have been begun.

    Their head is held in memory, and so is not read twice. The rest is read beforehand only if
    there is a reason to doubt that it goes on in order.
    """
    schema, most = session.schema, session.reading.rows or sys.maxsize
    blocks: Iterable[Block] = ()
    if session.first.blocks != ():
        preview = _Preview(session.first)
        session.first = session.stream = preview.stream
        glance, blocks = _first_rows(preview.blocks(), min(most, _ROWS_AT_A_GLANCE))
        if glance is not None and not may_have_time(glance, schema, seeks_key):
            return None
    with _read_again(session) as again:
        head, blocks = _head_of(again if len(session.reading.paths) > 1 else blocks, most)
        if head is None:
            return None
        is_whole = all(rows <= len(head) for rows in itertools.accumulate(map(len, blocks)))
    found = find_time(head, schema, seeks_key, schema.time or _clock_in(head, model))
    if found is None or found.disorder or is_whole or len(head) >= most:
        return found
    return found._replace(disorder=OUT_OF_ORDER) if _goes_back(session, head, found) else found


def _head_of(
    blocks: Iterable[Block], most: int = sys.maxsize
) -> tuple[Block | None, Iterator[Block]]:
    """Join the first rows of some blocks, up to `HEAD_CELLS`. Give all the blocks too."""
    first, blocks = _first_rows(blocks, 1)
    width = 0 if first is None else len(first.names) + len(first.categories)
    return _first_rows(blocks, min(most, HEAD_CELLS // (width + 3) + 1))


def _first_rows(blocks: Iterable[Block], rows: int) -> tuple[Block | None, Iterator[Block]]:
    """Join up to so many first rows of some blocks. Give all the blocks too."""
    rest, held, parts, size = iter(blocks), [], [], 0
    while rows > 0 and size < _HEAD_BYTES and (block := next(rest, None)) is not None:
        held.append(block)
        parts.append(block[:rows])
        rows, size = rows - len(block), size + size_of(block)
    return Block.concat(parts) if any(map(len, parts)) else None, itertools.chain(held, rest)


class OrderWatch:
    """Counts the steps back in time among rows that are learnt as they come."""

    def __init__(self, session: Session, found: TimeOrder | None):
        self._session, self._column = session, found.column if found else None
        self._may_look = not session.reading.has_files
        self._latest, self._steps_back = np.nan, 0

    def see(self, block: Block) -> None:
        """Take in the next rows. A pipe's time is told from its first block."""
        schema = self._session.schema
        if schema.id or block.is_sparse:
            return
        if self._may_look and len(block) >= _ROWS_TO_TELL_A_TIME:
            found = find_time(block[:_ROWS_AT_A_GLANCE], schema, seeks_key=False)
            self._column = found.column if found else None
        self._may_look = False
        if column := schema.time or self._column:
            times = np.append(self._latest, times_in(with_dates(block, schema), column))
            self._steps_back += steps_back(times)
            self._latest = next((time for time in times[::-1] if time == time), np.nan)

    def caution(self) -> str:
        """Say that the rows were not in time order, unless that was asked for."""
        session = self._session
        if not self._steps_back or session.history.shuffle is False:
            return ""
        column = session.schema.time or self._column
        way_out = "Given as a file, they would be put in time order."
        if session.reading.has_files:
            way_out = "The first rows gave no sign of that. If it matters, sort the rows by time."
        return (
            f"{column!r} goes back in {counted(self._steps_back, 'row')}, and the rows were taken "
            f"as they came. {way_out}"
        )


class _Preview:
    """Reads a stream's first blocks early. Its `stream` gives them, and any error, in turn."""

    def __init__(self, stream: Stream):
        self._rest, self._tell = iter(stream.blocks), stream.progress
        self._held: deque[tuple[Block, float | None]] = deque()
        self._error: StreamlearnError | None = None
        self._share: float | None = None
        progress = self._progress if stream.progress else None
        self.stream = replace(stream, blocks=self._replayed(), progress=progress)

    def blocks(self) -> Iterator[Block]:
        try:
            for block in self._rest:
                self._held.append((block, self._tell() if self._tell else None))
                yield block
        except StreamlearnError as error:
            self._error = error

    def _replayed(self) -> Iterator[Block]:
        while self._held:
            block, self._share = self._held.popleft()
            yield block
        self._share = None
        if self._error:
            raise self._error
        yield from self._rest

    def _progress(self) -> float:
        assert self._tell is not None
        return self._tell() if self._share is None else self._share


def _read_again(
    session: Session, only_starts: bool = False
) -> contextlib.closing[Generator[Block, None, None]]:
    """Give the files' blocks in silence. What is wrong is told when they are read in earnest."""

    def blocks() -> Generator[Block, None, None]:
        with contextlib.suppress(StreamlearnError), session.again(only_starts) as again:
            while True:
                with warnings.catch_warnings(action="ignore", category=DataWarning):
                    block = next(again, None)
                if block is None:
                    return
                yield block

    return contextlib.closing(blocks())


def _clock_in(block: Block, model: Model | None) -> str | None:
    """Name the dates that a model has been following, if the rows have them."""
    clock = clock_of(model.learner) if model and model.rows else None
    return str(clock.name) if clock and clock.is_date and clock.name in block.names else None


def _goes_back(session: Session, head: Block, found: TimeOrder) -> bool:
    """Say whether a long input, whose head is in order, is seen to go back in time later.

    All of it is checked if a column is constant, as the head may then be only the first series.
    Otherwise only the start of each file is.
    """
    sample = head.take(np.linspace(0, len(head) - 1, _ROWS_AT_A_GLANCE).astype(int))
    columns = (hashed_cells(sample, name) for name in possible_keys(head, session.schema))
    is_doubtful = any(NO_KEY != cells.min() == cells.max() for cells in columns)
    if not is_doubtful and len(session.reading.paths) < 2:
        return False
    latest = -np.inf
    with _read_again(session, only_starts=not is_doubtful) as blocks:
        for block in blocks:
            times = np.append(latest, times_in(block, found.column))
            if steps_back(times):
                return True
            latest = np.nanmax(times)
    return False
