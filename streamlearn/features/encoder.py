"""Turns blocks and mappings into the engine's rows, through the one vocabulary."""

from __future__ import annotations

import ctypes
import math
import struct
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts import Block
from streamlearn.engine import Asking, Rows
from streamlearn.engine.series_state import UNNAMED_SERIES
from streamlearn.engine.stages.link import GREATEST_LOGARITHM
from streamlearn.engine.state import HEADER, PROMPT
from streamlearn.features.block_cells import BlockCells
from streamlearn.features.compiled import loops
from streamlearn.features.loops.state import CELLS_AHEAD, DOUBTFUL, FETCHED_AHEAD, NO_ENTRY, NO_ROOM
from streamlearn.features.packing import Packer, cells_in
from streamlearn.features.reading import SplitRow
from streamlearn.features.recurrence import window_end
from streamlearn.features.space import FeatureSpace

# What to do with a mapping, as `run_mapping` takes it.
_task = struct.Struct("2d3q").pack
_PREDICT = _task(0.0, 0.0, PROMPT, UNNAMED_SERIES, True)
_FIRST_ROW = np.zeros(1, np.int64)


class Encoder:
    """Encodes rows and runs them through the engine, with equal results for blocks and mappings."""

    def __init__(self, space: FeatureSpace):
        self.space, self._packer, self._is_ready = space, Packer(space), False
        # It is told of each mapping that was learnt with care, as one with a new column is.
        self.on_careful_row: Callable[[Mapping[Any, Any]], None] | None = None
        self._run_mapping = loops().function("run_mapping", ctypes.c_double)
        # ctypes passes bytes as a pointer by itself, and faster than when it is told to.
        self._run_mapping.argtypes = None  # type: ignore[attr-defined]

    def expire(self) -> None:
        """Drop the cached layouts, after a key has changed its meaning or the engine its loops."""
        self._is_ready = False
        self._packer.expire()

    def cells_of(self, block: Block, learnt: NDArray[np.bool_]) -> BlockCells | None:
        """Prepare a block that the reader has read. None if its rows must go one at a time."""
        space, learning = self.space, bool(learnt.any())
        if space.is_hashing or not space.reader.is_plain(block, learning):
            return None
        if space.engine.blends and not (space.columns or block.is_sparse):
            return None
        if learning and not space.has_settled:
            is_table = not (block.is_sparse or len(block.sparse.values))
            has_columns = set(block.names) == set(space.columns) if space.engine.rows else learnt[0]
            if space.reader.schema._samples or not (is_table and has_columns):
                return None
            space.guess_columns(block.names)
        columns = block.categories.items()
        new = [(n, c) for n, c in columns if n not in space.texts] if learning else ()
        space.add_texts(name for name, column in new if (column.codes[learnt] >= 0).any())
        return BlockCells(block, space)

    def rows_of(self, block: Block) -> Rows:
        """Number the features of a block's rows, and learn nothing."""
        block, weights = self.space.reader.read_block(block), np.zeros(len(block))
        if cells := self.cells_of(block, weights > 0):
            return self._encode(cells, 0, weights)
        rows = [self.row_of(x, not block.is_sparse) for x in block.to_records()]
        fields = zip(*((row.numbers, row.features, row.values) for row in rows), strict=True)
        numbers, features, values = map(np.concatenate, fields)
        return Rows(numbers, np.cumsum([0, *(len(row.values) for row in rows)]), features, values)

    def row_of(self, x: Any, is_record: bool = True) -> Rows:
        """Number the features of one mapping, and learn nothing."""
        self.run_row(x, 0.0, 0.0, is_record=is_record)
        return Rows(*(part.copy() for part in vars(self._latest_row()).values()))

    def run_rows(
        self,
        cells: BlockCells,
        first: int,
        targets: Floats,
        weights: Floats,
        asking: Asking,
        most_learnt: int,
    ) -> Floats:
        """Run some of a block's rows from `first` on, and give their predictions."""
        space, engine, block = self.space, self.space.engine, cells.block
        # The vocabulary must hear of these rows before the next mapping.
        self._is_ready = False
        if space.window.parts or (len(block.sparse.values) and not block.is_sparse):
            most_learnt = min(most_learnt, window_end(engine.rows) - engine.rows)
        weights = weights[first:][: max(cells.rows_at_once // len(engine.loops), 1)]
        if len(weights) > most_learnt and len(learnt := np.flatnonzero(weights)) >= most_learnt:
            weights = weights[: learnt[most_learnt - 1] + 1]
        rows, before = self._encode(cells, first, weights), engine.rows
        done = slice(first, first + len(rows.numbers))
        try:
            return engine.run(rows, targets[done], weights[: len(rows.numbers)], asking[done])
        finally:
            # A row may have been refused.
            if len(learnt := np.flatnonzero(weights)[: engine.rows - before]):
                if cells.needs_table:
                    given = cells.levels, cells.addresses, first, int(learnt[-1]) + 1, weights
                    space.vocabulary.run("note_rows", *given, rows.starts, rows.features)
                space.watch(rows, learnt, not block.is_sparse)

    def _encode(self, cells: BlockCells, first: int, weights: Floats) -> Rows:
        """Encode up to one row for each of `weights`. New names in learnt rows get features."""
        vocabulary, count = self.space.vocabulary, len(weights)
        numbers = cells.numbers(slice(first, first + count))
        if not cells.needs_table:
            sparse = cells.block.sparse[first : first + count]
            features = np.add(sparse.columns, vocabulary.table["first_position"], dtype=np.int64)
            return Rows(numbers, sparse.starts, features, sparse.values)
        self._make_room(cells.longest)
        most = int(cells.starts[first + count] - cells.starts[first])
        most += (cells.levels + len(self.space.ids)) * count
        starts, features = np.zeros(count + 1, np.int64), np.empty(most + FETCHED_AHEAD, np.int64)
        values, numbers = np.empty(most + 1), np.ascontiguousarray(numbers, float)
        given = cells.levels, cells.addresses, first, count, weights
        done = vocabulary.run("encode_rows", *given, numbers, starts, features, values)
        entries = slice(starts[done])
        return Rows(numbers[:done], starts[: done + 1], features[entries], values[entries])

    def run_row(
        self,
        x: Any,
        target: float,
        weight: float,
        ticket: int = PROMPT,
        is_record: bool = True,
        series: int = UNNAMED_SERIES,
    ) -> float:
        """Predict a mapping or a sparse block's row, and learn it if `weight` is positive."""
        if not (packed := self._packer.packed(x)):
            return self._run_with_care(x, target, weight, ticket, is_record, series)
        is_asked = is_record and not (weight or ticket or series)
        task = _PREDICT if is_asked else _task(target, weight, ticket, series, is_record)
        prediction: float = self._run_mapping(packed, task) if self._is_ready else math.nan
        if prediction != prediction:
            prediction = self._finish(packed, task, weight)
        if weight and self._is_due[0]:
            self.space.watch(self._latest_row(), _FIRST_ROW, is_record)
        return prediction

    def _run_with_care(
        self,
        x: Mapping[Any, Any],
        target: float,
        weight: float,
        ticket: int,
        is_record: bool,
        series: int,
    ) -> float:
        """Run a row on the slow path, where it may change what a key means."""
        space, learning = self.space, weight > 0
        was_settled, schema = space.has_settled, space.reader.schema
        row = space.reader.split_with_care(x, learning)
        # Without scaling, a dense column only adds speed, and adds none for a sparse matrix.
        if learning and space.is_young and (space.engine.scales_features or is_record):
            space.guess_columns(row.numbers)
        space.add_texts(row.texts if learning else ())
        if space.released:
            space.released.rename(space.vocabulary, space.columns, *row)
        row = SplitRow(row.numbers, {k: text for k, text in row.texts.items() if k in space.texts})
        if is_record and space.engine.blends:
            prediction = self._run_blend(x, row, target, weight, ticket)
        else:
            prediction = self.run_row(row, target, weight, ticket, is_record, series)
        if learning and not space.is_open:
            schema._samples.clear()
        if learning and not was_settled:
            space.on_change()
        if learning and self.on_careful_row:
            self.on_careful_row(x)
        return prediction

    def _run_blend(
        self, x: Mapping[Any, Any], row: SplitRow, target: float, weight: float, ticket: int
    ) -> float:
        """Run a row that may bring new forecasters. A blend that knows none weighs all equally."""
        space, new = self.space, self.space.new_forecasters(row.numbers)
        with space.adding_forecasters(new if weight else []):
            prediction = self.run_row(row, target, weight, ticket)
        # A date has not yet been noted as one.
        forecasts = [row.numbers[key] for key in new if isinstance(x.get(key), Real)]
        if space.columns or not forecasts:
            return prediction
        mean = sum(forecasts) / len(forecasts)
        return (
            math.exp(min(mean, GREATEST_LOGARITHM)) if space.engine.loops[0]["log_link"] else mean
        )

    def _finish(self, packed: bytes, task: bytes, weight: float) -> float:
        """Retry a row that compiled code declined, or raise if the engine has refused it."""
        space = self.space
        while (refusal := self._refusal[0] if self._is_ready else NO_ROOM) in (NO_ROOM, DOUBTFUL):
            if refusal == NO_ROOM:
                self._prepare(cells_in(packed))
            else:
                packed = self._packer.cleaned()
            prediction: float = self._run_mapping(packed, task)
            if prediction == prediction:
                return prediction
        prediction = math.nan
        if refusal == NO_ENTRY:
            size = HEADER + len(space.columns) + 2 * len(self._latest_row().values)
            prediction = space.engine.run_packed(self._packed["row"][:size].tobytes())
        if prediction != prediction:
            space.engine.check()
        if weight:
            space.vocabulary.run("note_mapping")
        return prediction

    def _latest_row(self) -> Rows:
        row = self._packed["row"]
        columns, count = row[:2].view(np.int64).tolist()
        numbers, entries = row[HEADER:][:columns], row[HEADER + columns :][: 2 * count]
        return Rows(
            numbers[None], np.array([0, count]), entries[:count].view(np.int64), entries[count:]
        )

    def _prepare(self, cells: int) -> None:
        """Allocate the buffers for mappings of about `cells` cells."""
        space, table = self.space, self.space.vocabulary.table
        self._packed = table.parts["packed"]
        self._is_due, self._refusal = table.cell("is_due"), table.cell("refusal")
        longest = max(int(table["longest_mapping"]), cells + cells // 4 + len(space.ids))
        self._make_room(longest)
        space.engine.packer(longest)
        self._packed.reserve(HEADER + len(space.columns) + 2 * longest + FETCHED_AHEAD)
        self._packed["absent"][: len(space.columns)] = list(
            map(space.value_if_absent, space.columns)
        )
        self._packed["run_row"], self._packed["loop"] = space.engine.row_entry
        table["longest_mapping"], self._is_ready = longest, True

    def _make_room(self, cells: int) -> None:
        """Make room for a row of `cells` cells, in the vocabulary and in the engine."""
        vocabulary, parts = self.space.vocabulary, self.space.vocabulary.table.parts
        self.space.engine.reserve(room := vocabulary.make_room(cells))
        vocabulary.table["room"], vocabulary.table["rows"] = room, self.space.engine.rows
        if (places := 1 << (16 * cells).bit_length()) > parts["repeats"]["size"]:
            parts["cells"].reserve(places // 16 + CELLS_AHEAD + FETCHED_AHEAD)
            parts["repeats"].reserve(places)
            parts["repeats"]["size"] = places
