"""Turns whole blocks into the engine's rows, just as `FeatureSpace` would turn each row."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.contracts.parts import RawTexts
from streamlearn.engine import Rows
from streamlearn.features.names import UNKNOWN
from streamlearn.features.space import FeatureSpace
from streamlearn.features.spellings import shortened
from streamlearn.schema.values import in_order

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# For each column of a matrix: its sparse feature, `UNKNOWN`, or the complement of its dense column.
Table = NDArray[np.int32]


class BlockEncoder:
    def __init__(self, space: FeatureSpace):
        self._space = space
        self._by_position: Table = np.zeros(0, np.int32)
        # The list that names those positions, or None if their numbers do.
        self._growing: Sequence[Hashable] | None = None

    def forget_positions(self) -> None:
        self._by_position = np.zeros(0, np.int32)

    def can_start_with(self, block: Block) -> bool:
        """Whether it is a table whose columns can be a blank model's, and its rows go at once."""
        return (
            self._space.is_blank
            and not (block.is_sparse or len(block.sparse.values))
            and self.can_encode(block, False)
        )

    def can_encode(self, block: Block, learning: bool) -> bool:
        """False if some row might change what a name means; such rows go one at a time."""
        space = self._space
        if (block.names or block.categories) if block.is_sparse else len(block.sparse.values):
            return False
        forced = space.reader.schema.numeric
        if any(name in forced or space.is_numeric(name) for name in block.categories):
            return False
        if any(isinstance(column, RawTexts) for column in block.categories.values()):
            return False
        declared = space.reader.schema.categorical
        if space.names.levels or declared:
            codes = [at for at, n in enumerate(block.names) if space.is_text(n) or n in declared]
            if np.isfinite(block.numbers[:, codes]).any():
                return False
        if not learning:
            return True
        if block.is_sparse:
            return not (space.is_young and space.engine.scales_features)
        is_settled = (
            space.columns.__contains__ if space.engine.scales_features else space.is_numeric
        )
        return space.is_steady and all(map(is_settled, block.names))

    def encode(self, block: Block, learnt: NDArray[np.bool_]) -> Rows | None:
        """Name the new features of the `learnt` rows. None if only some would get a name."""
        if block.is_sparse:
            sparse = block.sparse
            if len(sparse.names) or sparse.width == 2**64:
                sparse = _in_order_of_names(sparse.distinct())
            rows = self._from_matrix(sparse, sparse.names, learnt)
        else:
            rows = self._from_table(
                block, {n: c.distinct() for n, c in block.categories.items()}, learnt
            )
        self._space.engine.reserve(self._space.names.size)
        return rows

    def _from_table(
        self, block: Block, categories: Mapping[Hashable, Categories], learnt: NDArray[np.bool_]
    ) -> Rows | None:
        space, names = self._space, self._space.names
        known = {name: self._known(name, column) for name, column in categories.items()}
        used = {
            name: _unknown_codes(column, known[name], learnt) for name, column in categories.items()
        }
        if sum(map(len, used.values())) > names.room and not names.is_hashing:
            new = sum(
                shortened(categories[name].levels[code]) not in names.levels.get(name, ())
                for name, codes in used.items()
                for code in codes
            )
            if new > names.room:
                return None

        numbers = block.numbers
        position = {name: at for at, name in enumerate(block.names)}
        counts = in_order(name for name in block.names if name not in space.columns)
        features = np.empty((len(block), len(counts) + len(used)), np.int64)
        values = np.ones(features.shape)
        for at, name in enumerate(counts):
            features[:, at] = names.of_number(name, learning=False)
            values[:, at] = numbers[:, position[name]]
        for at, name in enumerate(in_order(used), len(counts)):
            column = categories[name]
            self._name_levels(name, column, known[name], used[name])
            features[:, at] = known[name].take(column.codes)

        dense, (rows, width) = self._dense(numbers, position), features.shape
        if features.all():
            return Rows(dense, np.arange(rows + 1) * width, features.ravel(), values.ravel())
        kept = np.flatnonzero(features)
        starts = np.searchsorted(kept, np.arange(rows + 1) * width)
        return Rows(dense, starts, features.take(kept), values.take(kept))

    def _known(self, name: Hashable, column: Categories) -> Integers:
        """Each level's feature, if it is quickly found. The extra item is for the code -1."""
        features, levels = np.zeros(len(column.levels) + 1, np.int64), column.levels
        if (own := self._space.names.levels.get(name)) is not None:
            # A few rows may have been cut from a block of very many levels.
            codes = _used_codes(column.codes, len(levels)) if len(levels) > len(column) else None
            texts = levels if codes is None else map(levels.__getitem__, codes.tolist())
            found = np.fromiter(map(own.quick.get, texts, itertools.repeat(UNKNOWN)), np.int64)
            features[slice(-1) if codes is None else codes] = found
        return features

    def _dense(self, numbers: Floats, position: Mapping[Hashable, int]) -> Any:
        order = [position.get(name, -1) for name in self._space.columns]
        if order == list(range(numbers.shape[1])):
            return numbers
        dense = (
            numbers.take(order, axis=1) if numbers.size else np.empty((len(numbers), len(order)))
        )
        for at, name in enumerate(self._space.columns):
            if order[at] < 0:
                dense[:, at] = self._space.value_if_absent(name)
        return dense

    def _name_levels(
        self, name: Hashable, column: Categories, features: Integers, learnt: list[int]
    ) -> None:
        """Fill in what `_known` gave."""
        names, levels = self._space.names, column.levels
        features[learnt] = names.learn_levels(name, list(map(levels.__getitem__, learnt)))
        for code in _unknown_codes(column, features, slice(None)):
            features[code] = names.of_level(name, names.respelt(name, levels[code]), False)

    def _from_matrix(
        self, matrix: SparseRows, labels: Sequence[Hashable], learnt: NDArray[np.bool_]
    ) -> Rows | None:
        names = self._space.names
        if not labels and matrix.width <= names.positions and not self._space.columns:
            features = np.add(matrix.columns, names.first_position, dtype=np.int64)
            return Rows(self._no_numbers(len(learnt)), matrix.starts, features, matrix.values)

        # Names may be the start of a list, `growing`, that their source only ever appends to.
        growing = getattr(labels, "growing", None)
        if labels and growing is None:
            table = np.zeros(matrix.width, np.int32)
        else:
            table, labels = self._positions(matrix.width, growing), growing or ()
        features = table.take(matrix.columns)
        if features.min(initial=1) > UNKNOWN:
            return Rows(self._no_numbers(len(learnt)), matrix.starts, features, matrix.values)

        unknown = np.flatnonzero(features == UNKNOWN)
        positions = matrix.columns[unknown]
        new = unknown if learnt.all() else unknown[learnt[_rows_of(matrix, unknown)]]
        if not labels:
            if not self._name_columns(table, _distinct(matrix.columns[new]), labels):
                return None
        elif not self._name_as_rows_would(table, matrix.columns[new], matrix.values[new], labels):
            return None
        self._look_up(table, _distinct(positions[table[positions] == UNKNOWN]), labels)
        features[unknown] = table[positions]

        numbers, starts, values = self._no_numbers(len(learnt)), matrix.starts, matrix.values
        if len(dropped := np.flatnonzero(features <= UNKNOWN)):
            dense = dropped[features[dropped] < UNKNOWN]
            numbers[_rows_of(matrix, dense), ~features[dense]] = values[dense]
            starts = starts - np.searchsorted(dropped, starts)
            features, values = np.delete(features, dropped), np.delete(values, dropped)
        return Rows(numbers, starts, features, values)

    def _no_numbers(self, rows: int) -> Floats:
        return np.zeros((rows, len(self._space.columns)))

    def _positions(self, width: int, growing: Sequence[Hashable] | None) -> Table:
        if growing is not self._growing:
            self._growing = growing
            self.forget_positions()
        if width > len(known := self._by_position):
            self._by_position = np.zeros(max(width, len(known) * 3 // 2), np.int32)
            if growing is not None:
                self._by_position[: len(known)] = known
        return self._by_position

    def _name_as_rows_would(
        self, table: Table, positions: NDArray[Any], values: Floats, labels: Sequence[Hashable]
    ) -> bool:
        """Name columns in the order of their first numbers, wherever the block was cut."""
        space, is_number = self._space, np.isfinite(values)
        if not self._name_columns(table, _by_first_use(positions[is_number], table), labels):
            return False
        gaps = space.missing_text
        for key in _keys_at(positions[~is_number], labels):
            has_no_feature = not (space.is_numeric(key) or space.names.is_hashing)
            if has_no_feature and (key in gaps or len(gaps) < space.names.size):
                gaps[key] += 1
        return True

    def _name_columns(self, table: Table, positions: Integers, labels: Sequence[Hashable]) -> bool:
        """Give features to those that have none. False if there is room for only some."""
        names = self._space.names
        keys = _keys_at(positions, labels)
        columns, numeric = self._space.columns, names.numeric
        if names.positions:
            is_new = [not self._space.is_numeric(key) for key in keys]
        else:
            is_new = [key not in numeric and key not in columns for key in keys]
        keys = list(itertools.compress(keys, is_new))
        if len(keys) > names.room:
            return names.is_hashing
        features = names.of_new_numbers(keys)
        table[positions[np.array(is_new, bool)]] = np.arange(features.start, features.stop)
        return True

    def _look_up(self, table: Table, positions: Integers, labels: Sequence[Hashable]) -> None:
        columns, names = self._space.columns, self._space.names
        table[positions] = [
            ~columns[key] if key in columns else names.of_number(key, learning=False)
            for key in _keys_at(positions, labels)
        ]


def _keys_at(positions: Integers, labels: Sequence[Hashable]) -> list[Any]:
    return [labels[at] for at in positions.tolist()] if labels else positions.tolist()


def _in_order_of_names(sparse: SparseRows) -> SparseRows:
    """Order each row's entries as a dictionary's are, so that both take the same sums."""
    ranks = {name: rank for rank, name in enumerate(in_order(sparse.names))}
    keys = np.array([ranks[name] for name in sparse.names], np.int64)[sparse.columns]
    order = np.lexsort((keys, sparse.rows))
    return replace(sparse, columns=sparse.columns[order], values=sparse.values[order])


def _rows_of(matrix: SparseRows, entries: Integers) -> Integers:
    return np.searchsorted(matrix.starts, entries, side="right") - 1


def _distinct(numbers: NDArray[Any]) -> Integers:
    """Several times as fast as `np.unique`."""
    ordered = np.sort(numbers)
    return ordered.compress(np.diff(ordered, prepend=-1) != 0)


def _by_first_use(positions: Integers, table: Table) -> Integers:
    """The distinct `positions`. Their places in `table`, all `UNKNOWN`, serve as scratch space."""
    turns = np.arange(-len(positions), 0, dtype=np.int32)
    np.minimum.at(table, positions, turns)
    distinct: Integers = positions[table[positions] == turns]
    table[distinct] = UNKNOWN
    return distinct


def _used_codes(codes: NDArray[Any], levels: int) -> Integers:
    # The extra item is for the code -1.
    is_used = np.zeros(levels + 1, bool)
    is_used[codes.astype(np.intp, copy=False)] = True
    return np.flatnonzero(is_used[:-1])


def _unknown_codes(column: Categories, features: Integers, rows: Any) -> list[int]:
    """Those of some rows that have none of the `features`."""
    if features[:-1].all():
        return []
    codes = _used_codes(column.codes[rows], len(column.levels))
    unknown: list[int] = codes[features[codes] == UNKNOWN].tolist()
    return unknown
