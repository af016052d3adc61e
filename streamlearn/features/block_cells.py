"""A block as the compiled loops read it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Texts
from streamlearn.features.loops.state import PART_WORDS
from streamlearn.features.space import FeatureSpace

# Blocks are run in parts this large, which fit the processor's cache and let Ctrl-C through.
_ENTRIES_AT_ONCE, _NUMBERS_AT_ONCE = 2**16, 2**22


class BlockCells:
    """The addresses of a block's arrays, valid while the model's `columns` stay the same."""

    def __init__(self, block: Block, space: FeatureSpace):
        self.columns, vocabulary = space.columns, space.vocabulary
        self.block = block = block.with_columns([n for n in block.names if n in space.columns])
        sparse, names = block.sparse, block.sparse.names
        if len(names) and not isinstance(names, Texts):
            names = Texts.of(vocabulary.spellings(names))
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
        self.longest += len(space.ids)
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


def _words(numbers: NDArray[Any]) -> Integers:
    return np.ascontiguousarray(numbers, np.int64)


def _spans_of(names: Any) -> tuple[Any, Any, Any]:
    return (
        (names.data, names.starts, names.ends)
        if isinstance(names, Texts) and len(names)
        else (0, 0, 0)
    )
