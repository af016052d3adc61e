"""Shows a block to feature plugins as a `Table`."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows, Texts
from streamlearn.contracts.parts import RawTexts
from streamlearn.errors import UsageError
from streamlearn.features.reading import RowReader
from streamlearn.features.series_keys import key_column, series_keys
from streamlearn.features.tables import read_texts
from streamlearn.schema import Dates, Kind, Numbers, Text
from streamlearn.schema.schema import DEFAULT_TARGET

# Enough cells to tell whether text from Python holds numbers or dates.
_CELLS_JUDGED = 32


class BlockTable:
    """A block as a plugin's `Table`, with the host's notes on how it was used.

    The `replaced` columns are text, though the learner may not know them.
    """

    def __init__(
        self, block: Block, reader: RowReader, seen: int = 0, replaced: Collection[Hashable] = ()
    ):
        self._start(reader, seen)
        given, block = block, reader.read_as_written(block)
        # The key's columns may be no features, and still tell the series.
        if lost := [name for name in self.key if name in reader.unused()]:
            columns = {name: key_column(given, name) for name in lost}
            block = replace(block, categories={**block.categories, **columns})
        judged = {
            name: Text() if name in replaced else _judge(name, block, reader)
            for name, column in block.categories.items()
            if isinstance(column, RawTexts)
        }
        if judged:
            # The learner will warn of any stray text.
            block = read_texts(block, judged, lambda name, text: None, reader.schema.gaps)
        self._block, self.is_sparse = block, block.is_sparse
        self._kinds = (reader.schema.kinds, block.times, judged)
        self.hidden = np.broadcast_to(np.int64(0), len(block))

    def __contains__(self, name: Hashable) -> bool:
        return name == self.target or self._has(self._key(name))

    def __getitem__(self, name: Hashable) -> NDArray[Any]:
        key = self._wanted(name)
        return self._targets() if key is None else self._column(key)

    def categories(self, name: Hashable) -> Categories:
        key = self._wanted(name)
        column = self.block.target if key is None else self.block.categories.get(key)
        if not isinstance(column, Categories):
            return Categories(np.full(len(self), -1), Texts.of(()))
        return replace(column, levels=Texts.of(map(str, column.levels))) if key is None else column

    def sparse(self, prefix: str = "") -> SparseRows:
        block = self.block
        others = [name for name in block.names if not _starts_with(name, prefix)]
        entries = block.with_columns(others).sparse
        if isinstance(entries.names, Texts):
            return entries.where(entries.names._start_with(prefix)[entries.columns])
        is_wanted = np.array([_starts_with(name, prefix) for name in entries.names], bool)
        if not is_wanted.any():
            return SparseRows.empty(len(self))
        entries = entries.where(is_wanted[entries.columns]).distinct()
        return replace(entries, names=Texts.of(map(str, entries.names)))

    @property
    def time(self) -> Hashable | None:
        return self._schema.time or next(iter(self.dates()), None)

    @property
    def is_joined(self) -> bool:
        return bool(self._schema.id)

    @property
    def key(self) -> Sequence[Hashable]:
        return self._schema.series

    def series(self) -> NDArray[np.int64]:
        return series_keys(self._block, self._schema.series)

    @property
    def block(self) -> Block:
        """The rows, with all their text read."""
        return self._block

    def __len__(self) -> int:
        return len(self._block)

    def head(self, rows: int) -> Self:
        if rows >= len(self):
            return self
        head = copy.copy(self)
        head._block, head.hidden = self._block[:rows], self.hidden[:rows]
        return head

    def texts(self) -> list[Hashable]:
        return list(self._block.categories)

    def dates(self) -> Mapping[Hashable, NDArray[np.float64]]:
        found: dict[Hashable, NDArray[np.float64]] = {}
        for name, kind in itertools.chain.from_iterable(kinds.items() for kinds in self._kinds):
            if isinstance(kind, Dates) and kind.dated and name not in found and self._has(name):
                zones = self._block.zones.get(name, np.full(len(self), np.nan))
                found[name] = np.where(np.isnan(zones), kind.offset, zones)
        return found

    def read_in(self, zones: Mapping[Hashable, NDArray[np.float64]]) -> None:
        """Have `dates` give some other zones than those that were written."""
        if any(own is not self.written_zones[name] for name, own in zones.items()):
            self._block = replace(self._block, zones=zones)

    def columns_shown(self, known: Collection[Hashable]) -> Sequence[Hashable]:
        """Name the columns of text or dates that have a value here, other than those `known`."""
        block = self._block
        texts = [n for n, c in block.categories.items() if n not in known and (c.codes >= 0).any()]
        dates = [n for n in self.dates() if n not in known and np.isfinite(self._column(n)).any()]
        return texts + dates

    def records(self) -> Sequence[Mapping[Any, Any]]:
        return list(self._block.to_records())

    def _start(self, reader: RowReader, seen: int) -> None:
        self.seen, self._schema = seen, reader.schema
        self.target: str | None = reader.schema.target or DEFAULT_TARGET
        self.revealed: tuple[BlockTable, NDArray[np.int64]] | None = None
        # Whether the plugin at work may read the target.
        self.shows_target = True
        # The names that the plugin at work asked for in vain, in the first table.
        self.unknown: list[Hashable] = []
        # What each plugin gave, by its position; and those that did so by `derive_row`.
        self.found: dict[int, Mapping[Hashable, Any]] = {}
        self.shortcuts: list[int] = []
        # The zones of its dates as they came, if there may be something to learn from those.
        self.written_zones: dict[Hashable, NDArray[np.float64]] = {}

    def _key(self, name: Hashable) -> Hashable:
        """Find a name's column. A spec's arguments are text, and an array's columns are numbers."""
        if isinstance(name, str) and name.isdecimal() and not self._has(name):
            return int(name) if self._has(int(name)) else name
        return name

    def _wanted(self, name: Hashable) -> Hashable | None:
        """Give the key of a column that a plugin asks for, or None for the target."""
        key = self._key(name)
        if key == self.target and not self._has(key):
            if not self.shows_target:
                raise UsageError(
                    f"{name!r} is the target, which a row's own features cannot use. For its "
                    f"earlier values, give --derive lag:{name}; a plugin must set needs_order."
                )
            return None
        if not (self.seen or self.is_sparse or self._has(key)):
            self.unknown.append(key)
        return key

    def _has(self, key: Hashable) -> bool:
        block = self._block
        is_column = key in block.categories or key in block.names
        return is_column or bool(block.sparse.is_called([key]).any())

    def _column(self, key: Hashable) -> NDArray[Any]:
        if key in self._block.categories:
            return _objects(self._block.categories[key])
        numbers = self._block.numbers_of(key)
        return np.full(len(self), np.nan) if numbers is None else numbers.copy()

    def _targets(self) -> NDArray[Any]:
        target = self._block.target
        return _objects(target) if isinstance(target, Categories) else target


def _objects(column: Categories) -> NDArray[Any]:
    """Give each row's level, with None for a gap."""
    column = column.distinct()
    return np.array([*column.levels, None], object).take(column.codes)


def _judge(name: Hashable, block: Block, reader: RowReader) -> Kind:
    """Tell the kind of a column of text from Python by its first cells, and note nothing."""
    column, schema = block.categories[name], reader.schema
    cells = (column.levels[code] for code in column.codes if code >= 0)
    first = list(itertools.islice(itertools.filterfalse(schema.gaps.has, cells), _CELLS_JUDGED))
    is_typed = np.isfinite(block.numbers[:1]).any() or np.isfinite(block.sparse[:1].values).any()
    return (first and reader.guess_kind(name, first, bool(is_typed))) or Numbers("point")


def _starts_with(name: Hashable, prefix: str) -> bool:
    return isinstance(name, str) and name.startswith(prefix)
