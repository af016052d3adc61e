"""Reads a source's first rows, as the host would, and compares readings."""

from __future__ import annotations

import copy
import functools
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamlearn.checks.results import CheckOptions, Inapplicable, Refuted
from streamlearn.contracts import Block, Categories, Request, Source, Stream, Task
from streamlearn.errors import DataError, UsageError
from streamlearn.inputs import open_inputs
from streamlearn.inputs.blocks import has_target
from streamlearn.inputs.digest import row_hashes, running_digests
from streamlearn.inputs.formats import open_file
from streamlearn.registry import installed_registry
from streamlearn.scoring import Ledger

ROWS = 2000
_MOST_CELLS_SHOWN = 4
# Resuming is tried in the second block, as the first one's row numbers equal the stream's.
_BLOCK_TO_CUT = 2


@dataclass
class FirstRows:
    """A source's first rows. `position` is what a model saved after `cut` of them would hold."""

    stream: Stream
    blocks: list[Block] = field(default_factory=list)
    cut: int = 0
    position: Any = None

    def __len__(self) -> int:
        return sum(map(len, self.blocks))


class SourceProbe:
    def __init__(self, source: Source, given: object, options: CheckOptions):
        self.source, self.given, self.sample = source, given, options.sample
        self.task: Task = "regression"

    def open(self, source: Source | None = None, **fields: Any) -> Stream:
        request = Request(**{"task": self.task, "rows": ROWS, **fields})
        source = source or self.source

        def read(path: str) -> Stream:
            return next(
                open_inputs(installed_registry(), [path], None, replace(request, rows=None))
            )

        if source.suffixes and self.sample is None:
            raise Inapplicable("A file format needs a sample file to read.")
        if source.suffixes and self.sample:
            stream = open_file(source, self.sample, request)
        else:
            stream = source.open(replace(request, read=read))
        if not isinstance(stream, Stream):
            raise Refuted(f"open must return a Stream, not {type(stream).__name__}.")
        return stream

    def rebuilt(self) -> Source:
        """Build the source again from its spec, as a later process would."""
        source: Source = installed_registry().create("source", self.given)
        return source

    @functools.cached_property
    def first(self) -> FirstRows:
        """The source's first rows, read for the first task for which it has targets."""
        errors: list[Exception] = []
        for self.task in ("regression", "binary"):
            try:
                reading = read(self.open())
            except (ConnectionError, TimeoutError) as error:
                raise Inapplicable(f"It needs a server, and none answered: {error}") from error
            except (UsageError, DataError) as error:
                errors.append(error)
                continue
            if problem := _unusable(reading, self.task):
                errors.append(Refuted(problem))
            else:
                return reading
        if all(isinstance(error, UsageError) for error in errors):
            raise Inapplicable(f"It cannot be opened as it is: {errors[0]}")
        raise next(error for error in errors if not isinstance(error, UsageError))


def _unusable(reading: FirstRows, task: Task) -> str | None:
    if not len(reading):
        return "It gave no rows."
    labelled = 0
    for block in reading.blocks:
        target = block.target
        if not isinstance(target, Categories if task == "binary" else np.ndarray):
            needed = "Categories" if task == "binary" else "an array"
            return f"For a {task} task, a target is {needed}, not {type(target).__name__}."
        is_labelled = has_target(Ledger().screen(block)[0])
        labelled += int(is_labelled.sum())
        if block.weight is not None:
            for weight in block.weight[is_labelled & ~np.isfinite(np.sqrt(block.weight))][:1]:
                return f"A sample weight is {weight}, which is not a finite number from 0."
    return None if labelled else f"None of its first {len(reading):,} rows has a target."


def read(stream: Stream, rows: int = ROWS) -> FirstRows:
    reading = FirstRows(stream)
    for block in blocks_of(stream):
        before = len(reading)
        # A source may fill the same arrays again for its next block.
        reading.blocks.append(copy.deepcopy(block[: rows - before]))
        # A run may be saved in the middle of a block, and only the latest can be asked about.
        if len(block) and sum(map(bool, reading.blocks)) <= _BLOCK_TO_CUT:
            reading.cut = before + (len(reading) - before + 1) // 2
            if stream.position:
                reading.position = _through_json(stream.position(reading.cut))
        if len(reading) >= rows:
            break
    return reading


def blocks_of(stream: Stream) -> Iterator[Block]:
    for block in stream.blocks:
        if not isinstance(block, Block):
            raise Refuted(f"Stream.blocks must hold Blocks, not {type(block).__name__}.")
        yield block


def _through_json(position: Any) -> Any:
    try:
        return json.loads(json.dumps(position))
    except (TypeError, ValueError):
        raise Refuted(f"position gave {position!r}, which JSON cannot hold.") from None


def between(blocks: Iterable[Block], start: int, stop: int = ROWS) -> list[Block]:
    """Cut out the rows from `start` to `stop` of some consecutive blocks."""
    parts, before = [], 0
    for block in blocks:
        parts.append(block[max(start - before, 0) : max(stop - before, 0)])
        before += len(block)
    return [part for part in parts if len(part)]


def difference(first: list[Block], second: list[Block], rows_before: int = 0) -> str | None:
    """Describe the first row in which two readings differ, however they are cut into blocks."""
    for row, (a, b) in enumerate(
        itertools.zip_longest(_fingerprints(first), _fingerprints(second))
    ):
        if a != b:
            one, other = _cells(first, row), _cells(second, row)
            keys = [k for k in {**one, **other} if one.get(k) != other.get(k)][:_MOST_CELLS_SHOWN]
            texts = [
                ", ".join(f"{key}={cells.get(key)}" for key in keys) if cells else "absent"
                for cells in (one, other)
            ]
            return f"row {rows_before + row + 1:,} is ({texts[0]}) and then ({texts[1]})"
    return None


def _fingerprints(blocks: list[Block]) -> Iterator[tuple[int, float]]:
    """Yield the fingerprint by which `--resume` knows each row, and its sample weight."""
    rows = digest = 0
    for block in filter(len, blocks):
        digests = running_digests(row_hashes(block, rows), rows, digest).tolist()
        weights = np.ones(len(block)) if block.weight is None else np.nan_to_num(block.weight)
        yield from zip(digests, weights.tolist(), strict=True)
        rows, digest = rows + len(block), digests[-1]


def _cells(blocks: list[Block], row: int) -> dict[object, str]:
    for block in between(blocks, row, row + 1):
        target = block.target
        y = [*target.levels, None][target.codes[0]] if isinstance(target, Categories) else target[0]
        weight = 1.0 if block.weight is None else block.weight[0]
        cells = {"target": y, **next(block.to_records()), "sample weight": weight}
        return {key: str(value) for key, value in cells.items()}
    return {}
