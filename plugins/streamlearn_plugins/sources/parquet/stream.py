"""Opening a file, and reading it a slice at a time."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from streamlearn import Block, DataError, Request, Stream, UsageError
from streamlearn.schema import Notation
from streamlearn_plugins.sources.tabular.batch import (
    MOST_CELLS_IN_A_BATCH,
    MOST_COLUMNS,
    OPENING_ROWS,
    tidy_name,
)
from streamlearn_plugins.sources.tabular.nesting import BeyondLimitError

from .footer import MAGIC, RowGroup, row_groups
from .frames import FrameRows

_CELLS_IN_A_READ = 1 << 22
_BYTES_IN_A_READ = 32 << 20
_BYTES_IN_A_TURN = 64 << 20
_LONGEST_CAUSE = 200
_MOST_COLUMNS_TRIED = 200
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def open_stream(request: Request, wanted: slice, notation: Notation) -> Stream:
    if request.chunks is None:
        raise UsageError("parquet reads a file. Name one, or - for standard input.")
    origin = request.origin
    with contextlib.ExitStack() as stack:
        path = _seekable(request.path, request.chunks, stack)
        groups = row_groups(path, origin)
        if wanted.start and wanted.start >= len(groups):
            raise UsageError(f"{origin} has {len(groups)} row groups, so none is {wanted.start}.")
        first = sum(group.rows for group in groups[: wanted.start])
        total = sum(group.rows for group in groups[wanted])
        if not total:
            return Stream(blocks=(), target="", rows=0)
        with _explained(origin):
            # An absolute path, so that polars takes no name for a pattern or an address.
            table = pl.scan_parquet(os.path.abspath(path), glob=False, hive_partitioning=False)
            width = len(table.collect_schema())
            if not width:
                raise DataError(f"{origin} has no columns.")
            if width > MOST_COLUMNS:
                raise DataError(f"{origin} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")
            table = _without_dropped(table, request)
        with _explained(origin, table):
            frames = _frames(table, _reads(groups[wanted], first, width))
            offset, frame = next(frames)
            rows = FrameRows(
                request, notation, frame, pl.read_parquet_metadata(os.path.abspath(path))
            )
            opening = rows.block(frame, offset)
        cleanup = stack.pop_all()
    done = 0

    def blocks() -> Iterator[Block]:
        nonlocal done
        with cleanup, _explained(origin, table):
            later = (rows.block(frame, offset) for offset, frame in frames)
            for block in itertools.chain([opening], later):
                done += len(block)
                yield block

    return Stream(
        blocks=blocks(),
        target=rows.target,
        notes=tuple(rows.notes),
        header=rows.header,
        progress=lambda: done / total,
    )


def _seekable(path: str | None, chunks: Iterable[bytes], stack: contextlib.ExitStack) -> str:
    """Parquet is read from its end, so a pipe or a compressed file is first copied to disk."""
    if path is not None and path != "-" and os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return path
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamlearn-"))
    with open(os.path.join(folder, "copy.parquet"), "wb") as copy:
        for chunk in chunks:
            is_other = not copy.tell() and not MAGIC.startswith(chunk[: len(MAGIC)])
            copy.write(chunk)
            if is_other:
                break
    return copy.name


def _without_dropped(table: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """A dropped column keeps its place, but is empty, so that it is never decoded."""
    unread = set(request.drop).difference(request.carry)
    names = [name for name in table.collect_schema() if tidy_name(name) in unread]
    return table.with_columns(pl.lit(None).alias(name) for name in names)


class _Read(NamedTuple):
    offset: int
    rows: int
    # polars loads a column's whole row group to give any of it, so a huge one is read in turns.
    turns: int = 1


def _reads(groups: Sequence[RowGroup], first: int, width: int) -> Iterator[_Read]:
    """Each read takes several small row groups, or part of a large one."""
    rows, filled = 0, 0.0
    for group in groups:
        share = max(group.rows * width / _CELLS_IN_A_READ, group.size / _BYTES_IN_A_READ)
        if rows and filled + share > 1:
            yield _Read(first, rows)
            first, rows, filled = first + rows, 0, 0.0
        if share > 1:
            step, turns = max(int(group.rows / share), 1), group.size // _BYTES_IN_A_TURN + 1
            for at in range(0, group.rows, step):
                yield _Read(first + at, min(step, group.rows - at), turns)
            first += group.rows
        else:
            rows, filled = rows + group.rows, filled + share
    if rows:
        yield _Read(first, rows)


def _frames(table: pl.LazyFrame, reads: Iterable[_Read]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Frames that each make one block, with their offsets."""
    most, width = OPENING_ROWS, len(table.collect_schema())
    for offset, length, turns in reads:
        rows, at_once = table.slice(offset, length), math.ceil(width / turns)
        parts = (
            rows.select(pl.nth(range(at, min(at + at_once, width)))) if turns > 1 else rows
            for at in range(0, width, at_once)
        )
        frame = pl.DataFrame([column for part in parts for column in part.collect()])
        if len(frame) != length:
            raise pl.exceptions.ComputeError(
                f"it gives {len(frame):,} rows where the row groups hold {length:,}"
            )
        is_nested = any(dtype.is_nested() for dtype in frame.dtypes)
        # A list may turn into a thousand columns.
        fitting = OPENING_ROWS if is_nested else MOST_CELLS_IN_A_BATCH // (2 * frame.width) + 1
        done = 0
        while done < length:
            part = frame.slice(done, min(most, fitting))
            yield offset + done, part
            done, most = done + len(part), MOST_CELLS_IN_A_BATCH


@contextlib.contextmanager
def _explained(origin: str, table: pl.LazyFrame | None = None) -> Iterator[None]:
    try:
        yield
    except BeyondLimitError as error:
        raise DataError(f"{origin} {error}.") from None
    except _FAILURES as error:
        cause = str(error).partition("\n")[0][:_LONGEST_CAUSE]
        cause = cause.removeprefix("parquet: ").removeprefix("File out of specification: ")
        names = ",".join(_undecodable(table)) if table is not None else ""
        raise DataError(
            f"{origin} is Parquet that the polars library cannot read ({cause.rstrip('.')}). "
            + (f"Leave out the columns at fault with --drop '{names}'. Or, if" if names else "If")
            + " another tool such as pyarrow opens it, write it again with that."
        ) from None


def _undecodable(table: pl.LazyFrame) -> Iterator[str]:
    for at, name in enumerate(table.collect_schema().names()[:_MOST_COLUMNS_TRIED]):
        try:
            table.select(pl.nth(at)).head(1).collect()
        except _FAILURES:
            yield tidy_name(name)
