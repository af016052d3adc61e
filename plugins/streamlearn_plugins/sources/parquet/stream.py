"""Opening a file, and reading it a slice at a time."""

from __future__ import annotations

import base64
import contextlib
import functools
import itertools
import math
import os
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from streamlearn import Block, DataError, Request, Stream, UsageError
from streamlearn.schema import Notation
from streamlearn_plugins.sources.common import chunks_of, empty_stream, is_regular_file
from streamlearn_plugins.sources.tabular.batch import (
    MOST_CELLS_IN_A_BATCH,
    MOST_COLUMNS,
    OPENING_ROWS,
    tidy_name,
)
from streamlearn_plugins.sources.tabular.nesting import BeyondLimitError
from streamlearn_plugins.sources.tabular.reading_ahead import results_of

from .columns import FIXED_ZONE
from .footer import MAGIC, RowGroup, is_plain_parquet, row_groups
from .reader import FrameReader

_CELLS_IN_A_READ = 1 << 22
_BYTES_IN_A_READ = 32 << 20
_BYTES_IN_A_TURN = 64 << 20
_LONGEST_CAUSE = 200
_MOST_COLUMNS_TRIED = 200
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_ZONE_SWITCH = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ZONE_LOCK = threading.RLock()
# The user's own value of that switch, once for each open file that needs it.
_zone_settings: list[str | None] = []


def open_stream(request: Request, wanted: slice, notation: Notation) -> Stream:
    origin = request.origin
    with contextlib.ExitStack() as stack:
        path = _seekable(request.path, chunks_of(request, "parquet"), stack)
        groups = row_groups(path, origin)
        if wanted.start and wanted.start >= len(groups):
            raise UsageError(f"{origin} has {len(groups)} row groups, so none is {wanted.start}.")
        first = sum(group.rows for group in groups[: wanted.start])
        total = sum(group.rows for group in groups[wanted])
        if not total:
            return empty_stream()
        with _explained(origin):
            metadata = pl.read_parquet_metadata(os.path.abspath(path))
            if has_fixed_zone := _has_fixed_zone(metadata.get("ARROW:schema", "")):
                stack.enter_context(_fixed_zones_allowed())
            # An absolute path, so that polars takes no name for a pattern or an address.
            table = pl.scan_parquet(os.path.abspath(path), glob=False, hive_partitioning=False)
            width = len(table.collect_schema())
            if not width:
                raise DataError(f"{origin} has no columns.")
            if width > MOST_COLUMNS:
                raise DataError(f"{origin} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")
            table = _without_dropped(table, request)
        with _explained(origin, table):
            reads = _reads(groups[wanted], first, width)
            jobs = (functools.partial(_frame, table, read) for read in reads)
            # A read that ran ahead could outlast the switch for fixed zones.
            frames = results_of(jobs, None if has_fixed_zone else path)
            _, frame = next(frames)
            top = frame.head(min(OPENING_ROWS, MOST_CELLS_IN_A_BATCH // (2 * width) + 1))
            reader = FrameReader(request, notation, top, metadata)
            opening = reader.block(top, first, is_opening=True)
            frames = itertools.chain(iter([(first + len(top), frame.slice(len(top)))]), frames)
        cleanup = stack.pop_all()
    done = 0

    def blocks() -> Iterator[Block]:
        nonlocal done
        with cleanup, _explained(origin, table):
            later = (block for offset, frame in frames for block in reader.blocks(frame, offset))
            for block in itertools.chain([opening], later):
                done += len(block)
                yield block

    return Stream(
        blocks=blocks(),
        target=reader.target,
        notes=tuple(reader.notes),
        header=reader.header,
        progress=lambda: done / total,
    )


def _seekable(path: str | None, chunks: Iterable[bytes], stack: contextlib.ExitStack) -> str:
    """Give a path that can be read from its end, copying a pipe or a compressed file to disk."""
    if path and is_regular_file(path) and is_plain_parquet(path):
        return path
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamlearn-"))
    with open(os.path.join(folder, "copy.parquet"), "wb") as copy:
        for chunk in chunks:
            is_other = not copy.tell() and not MAGIC.startswith(chunk[: len(MAGIC)])
            copy.write(chunk)
            if is_other:
                break
    return copy.name


def _has_fixed_zone(encoded_schema: str) -> bool:
    try:
        return bool(re.search(FIXED_ZONE.encode(), base64.b64decode(encoded_schema)))
    except ValueError:
        return False


@contextlib.contextmanager
def _fixed_zones_allowed() -> Iterator[None]:
    """Keep polars from failing on a zone such as +05:30, until the last such file is closed.

    Its only switch for that is in the environment, which the user's own code shares.
    """
    with _ZONE_LOCK:
        _zone_settings.append(_zone_settings[0] if _zone_settings else os.getenv(_ZONE_SWITCH))
        os.environ[_ZONE_SWITCH] = "1"
    try:
        yield
    finally:
        with _ZONE_LOCK:
            before = _zone_settings.pop()
            if not _zone_settings:
                os.environ.pop(_ZONE_SWITCH, None)
                os.environ.update({} if before is None else {_ZONE_SWITCH: before})


def _without_dropped(table: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """Empty the dropped columns, so that they keep their places but are never decoded."""
    unread = set(request.drop).difference(request.carry)
    names = [name for name in table.collect_schema() if tidy_name(name) in unread]
    return table.with_columns(pl.lit(None).alias(name) for name in names)


class _Read(NamedTuple):
    offset: int
    rows: int
    # polars loads a column's whole row group to give any of it, so a huge one is read in turns.
    turns: int = 1


def _reads(groups: Sequence[RowGroup], first: int, width: int) -> Iterator[_Read]:
    """Plan the reads. Each takes several small row groups, or part of a large one."""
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


def _frame(table: pl.LazyFrame, read: _Read) -> tuple[int, pl.DataFrame]:
    """Decode some rows, and give them with their offset."""
    rows, width = table.slice(read.offset, read.rows), len(table.collect_schema())
    at_once = math.ceil(width / read.turns)
    parts = (
        rows.select(pl.nth(range(at, min(at + at_once, width)))) if read.turns > 1 else rows
        for at in range(0, width, at_once)
    )
    frame = pl.DataFrame([column for part in parts for column in part.collect()])
    if len(frame) != read.rows:
        raise pl.exceptions.ComputeError(
            f"it gives {len(frame):,} rows where the row groups hold {read.rows:,}"
        )
    return read.offset, frame


@contextlib.contextmanager
def _explained(origin: str, table: pl.LazyFrame | None = None) -> Iterator[None]:
    """Turn the failures of polars into a `DataError` that names any columns at fault."""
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
