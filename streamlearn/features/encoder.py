"""Turns blocks and mappings into the engine's rows, through the one vocabulary."""

from __future__ import annotations

import copy
import ctypes
import functools
import struct
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Texts
from streamlearn.contracts.texts import UNPAIRED
from streamlearn.engine import Rows
from streamlearn.engine.state import HEADER, PROMPT
from streamlearn.features.compiled import Integers, loops
from streamlearn.features.loops.state import (
    CELLS_AHEAD,
    END_WORD,
    FETCHED_AHEAD,
    NO_ENTRY,
    NO_ROOM,
    NOT_TEXT,
    PART_WORDS,
)
from streamlearn.features.reading import SplitRow
from streamlearn.features.recurrence import window_end
from streamlearn.features.space import FeatureSpace

Floats = NDArray[np.float64]

# So that a part's entries stay in the processor's cache, and Ctrl-C is heard between parts.
_ENTRIES_AT_ONCE, _NUMBERS_AT_ONCE = 2**16, 2**22
_END = 2 * END_WORD.to_bytes(8, "little").decode()
_FIRST_ROW = np.zeros(1, np.int64)


class BlockCells:
    """A block as compiled code reads it, while the model's columns stay as they are."""

    def __init__(self, block: Block, space: FeatureSpace, learning: bool):
        self.columns, vocabulary = space.columns, space.vocabulary
        self.block = block = block.with_columns([n for n in block.names if n in space.columns])
        sparse, names = block.sparse, block.sparse.names
        if len(names) and not isinstance(names, Texts):
            names = Texts.of(vocabulary.spellings(names, learning))
        self.starts = _words(sparse.starts)
        values = np.ascontiguousarray(sparse.values, float)
        # The arrays are kept, as compiled code has only their addresses.
        self._parts: list[tuple[Any, ...]] = [
            (_words(sparse.columns), *_spans_of(names), self.starts, values)
        ]
        # In one order, so that a sum does not depend on how the block lists its columns.
        seeds = vocabulary.table.parts["groups"]["seed"]
        for name in sorted(
            space.texts.keys() & block.categories, key=lambda n: seeds[space.texts[n]]
        ):
            column = block.categories[name]
            self._parts.append(
                (_words(column.codes), *_spans_of(column.levels), space.texts[name], 0)
            )
        self.levels = len(self._parts) - 1
        words = [w if isinstance(w, int) else w.ctypes.data for part in self._parts for w in part]
        self.addresses = np.array(words, np.int64).reshape(-1, PART_WORDS)
        self.longest = self.levels + (int(np.diff(self.starts).max()) if len(values) else 0)
        # A matrix whose columns have consecutive features needs no table.
        is_by_position = not (len(names) or self.levels or space.columns)
        is_by_position &= sparse.width <= vocabulary.positions
        self.needs_table = self.longest > 0 and not is_by_position
        entries = self.levels + len(values) / max(len(block), 1)
        most = _ENTRIES_AT_ONCE / (entries + 2), _NUMBERS_AT_ONCE / (len(space.columns) + 1)
        self.rows_at_once = int(min(most)) + 1
        self._places = [space.columns[name] for name in block.names]
        self._absent = [0.0 if block.is_sparse else space.value_if_absent(n) for n in space.columns]

    def numbers(self, rows: slice) -> Floats:
        """Give some rows of the dense columns. They are a copy if sparse entries may go there."""
        given = self.block.numbers[rows]
        is_whole = self._places == list(range(len(self._absent)))
        if is_whole and not len(self.block.sparse.values):
            return given
        numbers = np.empty((len(given), len(self._absent)))
        if len(self._places) < len(self._absent):
            numbers[:] = self._absent
        numbers[:, self._places] = given
        return numbers


class Encoder:
    """Runs rows through one space's engine. A row gives the same model however it comes."""

    def __init__(self, space: FeatureSpace):
        self.space, self._is_ready = space, False
        self._run_mapping = loops().function("run_mapping", ctypes.c_double)
        # ctypes passes bytes as a pointer by itself, and faster than when it is told to.
        self._run_mapping.argtypes = None  # type: ignore[attr-defined]

    def expire(self) -> None:
        """Note that some key has changed its meaning, or the engine its loops."""
        self._is_ready = False

    def cells_of(self, block: Block, learnt: NDArray[np.bool_]) -> BlockCells | None:
        """Prepare a block that the reader has read. None if its rows must go one at a time."""
        space, learning = self.space, bool(learnt.any())
        if space.is_hashing or not space.reader.is_plain(block, learning):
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
        return BlockCells(block, space, learning)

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
        return copy.deepcopy(self._latest_row())

    def run_rows(
        self,
        cells: BlockCells,
        first: int,
        targets: Floats,
        weights: Floats,
        tickets: Integers,
        most_learnt: int,
    ) -> Floats:
        """Run some of a block's rows from `first` on, and give their predictions."""
        space, engine, block = self.space, self.space.engine, cells.block
        if space.window.parts or (len(block.sparse.values) and not block.is_sparse):
            most_learnt = min(most_learnt, window_end(engine.rows) - engine.rows)
        weights = weights[first:][: max(cells.rows_at_once // len(engine.loops), 1)]
        if len(weights) > most_learnt and len(learnt := np.flatnonzero(weights)) >= most_learnt:
            weights = weights[: learnt[most_learnt - 1] + 1]
        rows, before = self._encode(cells, first, weights), engine.rows
        done = slice(first, first + len(rows.numbers))
        try:
            return engine.run(rows, targets[done], weights[: len(rows.numbers)], tickets[done])
        finally:
            # A row may have been refused.
            if len(learnt := np.flatnonzero(weights)[: engine.rows - before]):
                if cells.needs_table:
                    given = cells.levels, cells.addresses, first, int(learnt[-1]) + 1, weights
                    space.vocabulary.run("note_rows", *given, rows.starts, rows.features)
                space.watch(rows, learnt, not block.is_sparse)

    def _encode(self, cells: BlockCells, first: int, weights: Floats) -> Rows:
        """Encode a row for each of `weights`, or only the first of them, and name what is new."""
        vocabulary, count = self.space.vocabulary, len(weights)
        numbers = cells.numbers(slice(first, first + count))
        if not cells.needs_table:
            sparse, self._is_ready = cells.block.sparse[first : first + count], False
            features = np.add(sparse.columns, vocabulary.table["first_position"], dtype=np.int64)
            return Rows(numbers, sparse.starts, features, sparse.values)
        self._make_room(cells.longest)
        most = int(cells.starts[first + count] - cells.starts[first]) + cells.levels * count
        starts, features = np.zeros(count + 1, np.int64), np.empty(most + FETCHED_AHEAD, np.int64)
        values, numbers = np.empty(most + 1), np.ascontiguousarray(numbers, float)
        given = cells.levels, cells.addresses, first, count, weights
        done = vocabulary.run("encode_rows", *given, numbers, starts, features, values)
        entries = slice(starts[done])
        return Rows(numbers[:done], starts[: done + 1], features[entries], values[entries])

    def run_row(
        self, x: Any, target: float, weight: float, ticket: int = PROMPT, is_record: bool = True
    ) -> float:
        """Predict a mapping or a sparse block's row, and learn it if `weight` is positive."""
        space = self.space
        row = x if type(x) is SplitRow else space.reader.split_known(x, may_borrow=True)
        if row is None:
            return self._run_with_care(x, target, weight, ticket, is_record)
        return self._run(*row, target, weight, ticket, is_record)

    def _run_with_care(
        self, x: Mapping[Any, Any], target: float, weight: float, ticket: int, is_record: bool
    ) -> float:
        """Run a row that may change what a key means."""
        space, learning = self.space, weight > 0
        was_settled, schema = space.has_settled, space.reader.schema
        numbers, texts = space.reader.split_with_care(x, learning)
        # Without scaling, a column is only a faster home for a number, which a matrix can't use.
        if learning and space.is_young and (space.engine.scales_features or is_record):
            space.guess_columns(numbers)
        if space.released:
            space.add_texts(texts if learning else ())
            space.released.rename(space.vocabulary, space.columns, numbers, texts)
        prediction = self._run(numbers, texts, target, weight, ticket, is_record)
        if learning and not space.is_open:
            schema._samples.clear()
        if learning and not was_settled:
            space.on_change()
        return prediction

    def _run(
        self,
        numbers: Mapping[Any, Any],
        texts: Mapping[Hashable, str],
        target: float,
        weight: float,
        ticket: int,
        is_record: bool,
    ) -> float:
        if not self._is_ready:
            self._prepare(len(numbers) + len(texts))
        try:
            groups = [*map(self.space.texts.__getitem__, texts)] if texts else ()
        except KeyError:
            self.space.add_texts(texts if weight else ())
            texts = {key: text for key, text in texts.items() if key in self.space.texts}
            return self._run(numbers, texts, target, weight, ticket, is_record)
        try:
            names = "\0".join([*numbers, *texts.values(), _END])
        except TypeError:
            names = "\0".join([*self._spelt(numbers, weight), *texts.values(), _END])
        header = len(numbers), len(texts), is_record, ticket, target, weight
        try:
            given = _packer(len(numbers) + len(texts))(*header, *numbers.values(), *groups)
        except struct.error:
            # Only a borrowed mapping can hold an integer that is too large for a float.
            return self._run_with_care(numbers, target, weight, ticket, is_record)
        prediction: float = self._run_mapping(self._table, names.encode(errors=UNPAIRED), given)
        if prediction != prediction:
            if (refusal := self._refusal[0]) in (NO_ROOM, NOT_TEXT):
                self._prepare(len(numbers) + len(texts))
                if refusal == NOT_TEXT:
                    numbers = dict(zip(self._spelt(numbers, weight), numbers.values(), strict=True))
                    texts = {key: text.replace("\0", "") for key, text in texts.items()}
                return self._run(numbers, texts, target, weight, ticket, is_record)
            prediction = self._finish(refusal, weight)
        if weight and self._is_due[0]:
            self.space.watch(self._latest_row(), _FIRST_ROW, is_record)
        return prediction

    def _finish(self, refusal: int, weight: float) -> float:
        """Run the packed row if compiled code could not, and raise if the engine refused it."""
        space, prediction = self.space, np.nan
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

    def _spelt(self, numbers: Mapping[Any, Any], weight: float) -> list[str]:
        return self.space.vocabulary.spellings(numbers, weight > 0)

    def _prepare(self, cells: int) -> None:
        """Get ready for mappings of about so many cells."""
        space, table = self.space, self.space.vocabulary.table
        self._packed, self._table = table.parts["packed"], ctypes.c_void_p(table.address)
        self._is_due, self._refusal = table.cell("is_due"), table.cell("refusal")
        longest = max(int(table["longest_mapping"]), cells + cells // 4)
        self._make_room(longest)
        space.engine.packer(longest)
        self._packed.reserve(HEADER + len(space.columns) + 2 * longest + FETCHED_AHEAD)
        self._packed["absent"][: len(space.columns)] = list(
            map(space.value_if_absent, space.columns)
        )
        self._packed["run_row"], self._packed["loop"] = space.engine.row_entry
        table["longest_mapping"], self._is_ready = longest, True

    def _make_room(self, cells: int) -> None:
        """Make room for a row of so many cells, here and in the engine."""
        vocabulary, parts = self.space.vocabulary, self.space.vocabulary.table.parts
        self.space.engine.reserve(room := vocabulary.make_room(cells))
        vocabulary.table["room"], vocabulary.table["rows"] = room, self.space.engine.rows
        if (places := 1 << (16 * cells).bit_length()) > parts["repeats"]["size"]:
            parts["cells"].reserve(places // 16 + CELLS_AHEAD + FETCHED_AHEAD)
            parts["repeats"].reserve(places)
            parts["repeats"]["size"] = places


@functools.cache
def _packer(values: int) -> Callable[..., bytes]:
    return struct.Struct(f"4q{2 + values}d").pack


def _words(numbers: NDArray[Any]) -> Integers:
    return np.ascontiguousarray(numbers, np.int64)


def _spans_of(names: Any) -> tuple[Any, Any, Any]:
    return (
        (names.data, names.starts, names.ends)
        if isinstance(names, Texts) and len(names)
        else (0, 0, 0)
    )
