"""Turns whole blocks into the engine's rows, just as `FeatureSpace` would turn each row."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.engine import Rows
from streamlearn.features.names import UNKNOWN
from streamlearn.features.space import FeatureSpace
from streamlearn.features.values import in_order

Integers = NDArray[np.int64]


def records_in(block: Block) -> Iterator[Mapping[Any, Any]]:
    """The rows as dictionaries."""
    if block.records is not None:
        yield from block.records
        return
    for row in range(len(block)):
        record: dict[Hashable, Any] = {}
        if block.sparse is not None:
            one = block.sparse[row : row + 1]
            keys = [block.names[at] for at in one.columns] if block.names else one.columns.tolist()
            record.update(zip(keys, one.values.tolist(), strict=True))
        elif block.numbers is not None:
            record.update(zip(block.names, block.numbers[row].tolist(), strict=True))
        for name, column in block.categories.items():
            if (code := column.codes[row]) >= 0:
                record[name] = column.levels[code]
        yield record


class BlockEncoder:
    def __init__(self, space: FeatureSpace):
        self._space = space
        # The feature of each column number that a sparse matrix has used: far faster than a dict.
        self._by_position: Integers = np.zeros(0, np.int64)

    def forget_positions(self) -> None:
        self._by_position = np.zeros(0, np.int64)

    def can_encode(self, block: Block, learning: bool) -> bool:
        """False if some row might change what a name means; such rows go one at a time."""
        space = self._space
        if block.records is not None:
            return False
        if any(name in space.columns or name in space.names.numeric for name in block.categories):
            return False
        if not learning:
            return True
        if block.sparse is not None:
            return not space.is_young
        return space.is_steady and all(name in space.columns for name in block.names)

    def encode(self, block: Block, learnt: NDArray[np.bool_]) -> Rows | None:
        """Name the new features of the `learnt` rows. None if only some would get a name."""
        if block.sparse is not None:
            rows = self._from_matrix(block.sparse, block.names, learnt)
        else:
            rows = self._from_table(block, learnt)
        self._space.engine.reserve(self._space.names.size)
        return rows

    def _from_table(self, block: Block, learnt: NDArray[np.bool_]) -> Rows | None:
        space, names = self._space, self._space.names
        used = {name: _used_codes(column, learnt) for name, column in block.categories.items()}
        new = sum(
            block.categories[name].levels[code] not in names.levels.get(name, ())
            for name, codes in used.items()
            for code in codes
        )
        if new > names.room and not (names.first_hashed and not names.room):
            return None

        numbers = np.empty((len(block), 0)) if block.numbers is None else block.numbers
        position = {name: at for at, name in enumerate(block.names)}
        counts = in_order(name for name in block.names if name not in space.columns)
        features = np.zeros((len(block), len(counts) + len(used)), np.int64)
        values = np.ones(features.shape)
        for at, name in enumerate(counts):
            features[:, at] = names.of_number(name, learning=False)
            values[:, at] = numbers[:, position[name]]
        for at, name in enumerate(in_order(used), len(counts)):
            features[:, at] = self._level_features(name, block.categories[name], used[name])

        known = features != UNKNOWN
        starts = np.zeros(len(block) + 1, np.int64)
        if known.size:
            np.cumsum(known.sum(axis=1), out=starts[1:])
        return Rows(self._dense(numbers, position), starts, features[known], values[known])

    def _dense(self, numbers: NDArray[np.float64], position: Mapping[Hashable, int]) -> Any:
        order = [position.get(name, -1) for name in self._space.columns]
        if order == list(range(numbers.shape[1])):
            return numbers
        if -1 in order:
            absent = math.nan if self._space.engine.scales_features else 0.0
            numbers = np.column_stack([numbers, np.full(len(numbers), absent)])
        return numbers.take(order, axis=1)

    def _level_features(self, name: Hashable, column: Categories, learnt: list[int]) -> Integers:
        names = self._space.names
        # The extra item is for the code -1.
        features = np.zeros(len(column.levels) + 1, np.int64)
        for code in learnt:
            features[code] = names.of_level(name, column.levels[code], learning=True)
        for code in _used_codes(column, features[column.codes] == UNKNOWN):
            features[code] = names.of_level(name, column.levels[code], learning=False)
        return features[column.codes]

    def _from_matrix(
        self, matrix: SparseRows, labels: Sequence[Hashable], learnt: NDArray[np.bool_]
    ) -> Rows | None:
        table = np.zeros(matrix.width, np.int64) if labels else self._positions(matrix.width)
        features = table.take(matrix.columns)
        if not features.all():
            if not self._look_up(matrix, labels, learnt, table, features == UNKNOWN):
                return None
            features = table.take(matrix.columns)
        numbers = np.zeros((len(learnt), len(self._space.columns)))
        starts, values = matrix.starts.astype(np.int64), matrix.values
        if features.min(initial=1) <= UNKNOWN:
            rows = np.repeat(np.arange(len(learnt)), np.diff(starts))
            dense, sparse = features < UNKNOWN, features > UNKNOWN
            numbers[rows[dense], ~features[dense]] = values[dense]
            starts = np.concatenate([[0], np.cumsum(sparse)])[starts]
            features, values = features[sparse], values[sparse]
        return Rows(numbers, starts, features, values)

    def _positions(self, width: int) -> Integers:
        if width > len(self._by_position):
            self._by_position = np.zeros(width, np.int64)
        return self._by_position

    def _look_up(
        self,
        matrix: SparseRows,
        labels: Sequence[Hashable],
        learnt: NDArray[np.bool_],
        table: Integers,
        wanted: NDArray[np.bool_],
    ) -> bool:
        """Fill `table` for the `wanted` values: with a feature, or the complement of a column."""
        columns, names = self._space.columns, self._space.names

        def keyed(mask: NDArray[np.bool_]) -> dict[Hashable, int]:
            positions = np.unique(matrix.columns[mask]).tolist()
            keys = [labels[at] for at in positions] if labels else positions
            return dict(zip(keys, positions, strict=True))

        new = keyed(wanted & np.repeat(learnt, np.diff(matrix.starts)))
        for key in (new.keys() & columns.keys()) | (new.keys() & names.numeric.keys()):
            del new[key]
        if len(new) <= names.room:
            features = names.of_numbers(list(new))
            table[list(new.values())] = np.arange(features.start, features.stop)
        elif names.room or not names.first_hashed:
            return False
        for key, at in keyed(table.take(matrix.columns) == UNKNOWN).items():
            table[at] = ~columns[key] if key in columns else names.of_number(key, learning=False)
        return True


def _used_codes(column: Categories, rows: NDArray[np.bool_]) -> list[int]:
    counts = np.bincount(column.codes[rows] + 1, minlength=1)
    return np.flatnonzero(counts[1:]).tolist()  # type: ignore[no-any-return]
