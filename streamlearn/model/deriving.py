"""Runs a model's feature plugins, and adds their columns to blocks and to dictionaries."""

from __future__ import annotations

import copy
import datetime as dt
import functools
import itertools
import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, Deriver, SparseRows
from streamlearn.contracts.parts import RawTexts, categories_of
from streamlearn.errors import PluginError, StreamlearnError, UsageError, warn
from streamlearn.features.reading import RowReader
from streamlearn.features.tables import with_numbers
from streamlearn.schema import Category, Dates, Schema
from streamlearn.schema.schema import DEFAULT_TARGET

# Enough rows of dictionaries to tell which keys hold text or dates.
_ROWS_EXAMINED = 32
_DATES = (dt.date, np.datetime64)
_TEXTS_AND_DATES = (str, *_DATES)
_UNCHANGING = (float, int, NoneType, np.generic, *_TEXTS_AND_DATES)


class BlockTable:
    """A block as a plugin's `Table`."""

    def __init__(self, given: Block, reader: RowReader, seen: int, hidden: Any = None):
        self._unread, self._reader, self.seen = given, reader, seen
        self._block = block = reader.read_block(given)
        self.target: str | None = reader.schema.target or DEFAULT_TARGET
        self.hidden = np.zeros(len(block), np.int64) if hidden is None else hidden
        self.is_sparse = block.is_sparse
        is_raw = any(isinstance(column, RawTexts) for column in block.categories.values())
        self._is_table = not is_raw
        # For the host: whether the plugin at work may read the target; the names that it missed.
        self.shows_target = True
        self.unknown: list[Hashable] = []

    def __len__(self) -> int:
        return len(self._block)

    def __contains__(self, name: Hashable) -> bool:
        return name == self.target or self._key(name) in self.names

    @functools.cached_property
    def names(self) -> Collection[Hashable]:
        return dict.fromkeys(self._block.feature_names())

    def _key(self, name: Hashable) -> Hashable:
        """A spec's arguments are text, and an array's columns are numbers."""
        is_index = isinstance(name, str) and name.isdecimal() and name not in self.names
        return int(name) if is_index and int(name) in self.names else name  # type: ignore[call-overload]

    def __getitem__(self, name: Hashable) -> NDArray[Any]:
        block, name = self._block, self._key(name)
        if name == self.target and name not in self.names:
            if not self.shows_target:
                raise UsageError(
                    f"{name!r} is the target, which a row's own features cannot use. For its "
                    f"earlier values, give --derive lag:{name}; a plugin must set needs_order."
                )
            return _objects(block.target) if isinstance(block.target, Categories) else block.target
        if not (self.seen or self.is_sparse or name in self.names):
            self.unknown.append(name)
        if not self._is_table:
            cells = [x.get(name) for x in self._read]
            is_text = any(isinstance(cell, str) for cell in cells)
            return np.array(
                [c if isinstance(c, str) else None for c in cells] if is_text else cells,
                object if is_text else float,
            )
        if name in block.categories:
            return _objects(block.categories[name])
        numbers = block.numbers_of(name)
        return np.full(len(block), np.nan) if numbers is None else numbers.copy()

    def head(self, rows: int) -> BlockTable:
        if rows >= len(self):
            return self
        head = BlockTable(self._unread[:rows], self._reader, self.seen, self.hidden[:rows])
        head.shows_target = self.shows_target
        return head

    def texts(self) -> list[Hashable]:
        if self._is_table:
            return list(self._block.categories)
        return [
            name
            for name, cell in self._first_cells.items()
            if isinstance(cell, str) and name not in self.dates()
        ]

    def dates(self) -> Mapping[Hashable, NDArray[np.float64]]:
        return self._dates

    def records(self) -> Sequence[Mapping[Any, Any]]:
        return self._read

    @functools.cached_property
    def _given(self) -> list[Mapping[Any, Any]]:
        return list(self._block.to_records())

    @functools.cached_property
    def _read(self) -> list[Mapping[Any, Any]]:
        if self.is_sparse:
            return self._given
        parts = (self._reader.split(x, learning=False) for x in self._given)
        return [{**numbers, **texts} for numbers, texts in parts]

    @functools.cached_property
    def _first_cells(self) -> dict[Hashable, Any]:
        """For each key that has held text or a date, the first such value."""
        cells: dict[Hashable, Any] = {}
        records = () if self.is_sparse else self._block.to_records()
        for x in itertools.islice(records, _ROWS_EXAMINED):
            cells = _texts_and_dates(x) | cells
        return cells

    @functools.cached_property
    def _dates(self) -> dict[Hashable, NDArray[np.float64]]:
        cells = dict.fromkeys([*self._reader.schema.kinds, *self._block.times])
        cells = {name: None for name in cells if name in self.names} | (
            {} if self._is_table else self._first_cells
        )
        found = {}
        for name, usual in _dates_among(cells, self._reader.schema, self._block.times).items():
            zones = self._zones(name)
            found[name] = np.where(np.isnan(zones), usual, zones)
        return found

    def _zones(self, name: Hashable) -> NDArray[np.float64]:
        zones = self._block.zones.get(name, np.full(len(self), np.nan))
        if name not in self._block.categories:
            return zones
        column = self._block.categories[name].distinct()
        written = np.array([*map(Dates.zone, column.levels), np.nan]).take(column.codes)
        return np.where(np.isnan(written), zones, written)


class Derivation:
    """Each plugin sees the rows as they came, and not what another has added."""

    def __init__(self, derivers: Sequence[Deriver], titles: Sequence[str]):
        self._derivers, self._titles = derivers, titles
        self._states: list[dict[str, Any]] = [{} for _ in derivers]
        # For each plugin, the columns that it has added.
        self._columns: list[list[Hashable]] = [[] for _ in derivers]
        self._latest: list[list[Hashable]] = [[] for _ in derivers]
        self._seen = 0
        # The columns that come from earlier rows. Learners hold this very set.
        self.lags: set[Hashable] = set()
        # What `apply_to_row` last took and gave, and when.
        self._last_row: tuple[int, list[Any], list[Any], dict[Any, Any] | None] = 0, [], [], None

    @property
    def is_awake(self) -> bool:
        return any(True for _ in self._awake())

    @property
    def needs_order(self) -> bool:
        return any(deriver.needs_order for deriver in self._derivers)

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(name for names in self._columns for name in names))

    def apply(
        self, block: Block, reader: RowReader, hidden: Any = None
    ) -> tuple[Block, BlockTable]:
        """Give the block with its new columns, and the table that `update` takes."""
        table = BlockTable(block, reader, self._seen, hidden)
        return _with_columns(block, self._derive(table)), table

    def apply_to_record(
        self, x: Mapping[Any, Any], target: Any, reader: RowReader
    ) -> tuple[dict[Any, Any], BlockTable]:
        """Give a dictionary with its new cells, and the table that `update` takes."""
        table, row = BlockTable(Block(records=[x], target=target), reader, self._seen), dict(x)
        for name, cells in self._derive(table).items():
            [cell] = _objects(cells) if isinstance(cells, Categories) else cells
            _add_cell(row, name, cell)
        return row, table

    @np.errstate(all="ignore")
    def _derive(self, table: BlockTable) -> dict[Hashable, Any]:
        columns: dict[Hashable, Any] = {}
        for at, deriver in self._awake():
            table.shows_target = deriver.needs_order
            found = self._call(at, deriver.derive, table)
            self._check_names(at, table)
            if not isinstance(found, Mapping) or any(len(c) != len(table) for c in found.values()):
                raise PluginError(
                    f"The feature plugin {self._titles[at]} must give, under each name, "
                    "an item for each row."
                )
            columns |= found
            self._latest[at] = list(found)
            if deriver.needs_order:
                self.lags.update(found)
        return columns

    @np.errstate(all="ignore")
    def parts_of(self, column: Hashable, block: Block, reader: RowReader) -> dict[Hashable, Any]:
        """Derive only the learnt columns that are named `column.something`. Nothing changes."""
        table = BlockTable(block, reader, self._seen)
        table.shows_target = False
        parts: dict[Hashable, Any] = {}
        for at, deriver in enumerate(self._derivers):
            names = [name for name in self._columns[at] if str(name).startswith(f"{column}.")]
            if names and not deriver.needs_order:
                found = self._call(at, deriver.derive, table)
                parts |= {name: _as_column(found[name]) for name in names if name in found}
        return {name: cells for name, cells in parts.items() if not isinstance(cells, list)}

    def apply_to_row(self, x: Mapping[Any, Any], reader: RowReader) -> dict[Any, Any] | None:
        """The row with its new cells, if every plugin takes the shortcut. See `count_row`."""
        if self._seen < _ROWS_EXAMINED or reader.schema.missing is not None:
            return None
        # A row is usually predicted and then learnt, with the very same values.
        keys, cells, (seen, old_keys, old_cells, row) = list(x), list(x.values()), self._last_row
        if seen == self._seen and keys == old_keys and all(map(operator.is_, cells, old_cells)):
            return row
        row = self._with_cells(x, reader)
        if all(map(isinstance, cells, itertools.repeat(_UNCHANGING))):
            self._last_row = self._seen, keys, cells, row
        return row

    def count_row(self) -> None:
        """After a row from `apply_to_row` has been used."""
        self._seen += 1

    @np.errstate(all="ignore")
    def update(self, table: BlockTable, is_learnt: bool = True) -> None:
        """After the rows of the latest `apply`, or the first of them, have been used."""
        for at, deriver in list(self._awake()):
            if deriver.update:
                table.shows_target = True
                self._call(at, deriver.update, table)
            if is_learnt:
                self._columns[at] = list(dict.fromkeys([*self._columns[at], *self._latest[at]]))
        self._seen += len(table)

    def absorb(self, other: Derivation) -> None:
        """A merged model goes on from the last of its parts that has derived anything."""
        for at, names in enumerate(other._columns):
            if names or not self._columns[at]:
                self._columns[at], self._states[at] = names, other._states[at]
        self._seen += other._seen

    def export(self) -> dict[str, Any]:
        return copy.deepcopy({"seen": self._seen, "states": self._states, "columns": self._columns})

    def restore(self, state: Mapping[str, Any]) -> None:
        if not len(state["states"]) == len(state["columns"]) == len(self._derivers):
            raise ValueError("the feature plugins do not fit their states")
        self._seen, self._states, self._columns = (
            state["seen"],
            copy.deepcopy(state["states"]),
            list(state["columns"]),
        )
        for deriver, columns in zip(self._derivers, self._columns, strict=True):
            self.lags.update(columns if deriver.needs_order else ())

    def _with_cells(self, x: Mapping[Any, Any], reader: RowReader) -> dict[Any, Any] | None:
        shortcuts = [(at, deriver.derive_row) for at, deriver in self._awake()]
        if not (shortcuts and all(shortcut for _, shortcut in shortcuts)):
            return None
        numbers, texts = reader.split(x, learning=False)
        cells, row = {**numbers, **texts}, dict(x)
        dates = _dates_among(_texts_and_dates({key: x[key] for key in numbers}), reader.schema, {})
        for name in dates:
            if not math.isnan(zone := Dates.zone(x[name])):
                dates[name] = zone
            if reader.holds_dates(name):
                # It need not be read again.
                row[name] = numbers[name]
        for at, shortcut in shortcuts:
            found = self._call(at, shortcut, cells, dates)  # type: ignore[arg-type]
            if found is None or not all(map(self._columns[at].__contains__, found)):
                return None
            for name, cell in found.items():
                _add_cell(row, name, cell)
        return row

    def _check_names(self, at: int, table: BlockTable) -> None:
        """One dictionary may lack a key by chance, but a first table has all its columns."""
        while table.unknown:
            name, known = str(table.unknown.pop()), [*map(str, table.names), str(table.target)]
            error = f"--derive {self._titles[at]}: {UsageError.unknown('column', name, known)}"
            if len(table) > 1:
                raise UsageError(error)
            warn(f"{error} Until it comes, it counts as missing.")

    def _awake(self) -> Iterator[tuple[int, Deriver]]:
        for at, deriver in enumerate(self._derivers):
            if deriver.probation is None or self._columns[at] or self._seen < deriver.probation:
                yield at, deriver

    def _call(self, at: int, function: Callable[..., Any], *given: Any) -> Any:
        try:
            return function(*given, self._states[at])
        except StreamlearnError:
            raise
        except Exception as error:
            title = self._titles[at]
            raise PluginError(
                f"The feature plugin {title} failed: {type(error).__name__}: {error}"
            ) from error


def _texts_and_dates(x: Mapping[Any, Any]) -> dict[Hashable, Any]:
    others = (item for item in x.items() if type(item[1]) is not float)
    return {k: v for k, v in others if isinstance(v, _TEXTS_AND_DATES) and v == v and v != ""}


def _dates_among(
    cells: Mapping[Hashable, Any], schema: Schema, times: Mapping[Hashable, Dates]
) -> dict[Hashable, float]:
    found = {}
    for name, cell in cells.items():
        kind = schema.kinds.get(name)
        kind = kind if isinstance(kind, Dates) else times.get(name, kind)
        if kind is None and type(cell) is str:
            kind = schema._judge_cells(name, [cell], is_numeric=False, is_typed=False)
        if isinstance(kind, Dates) and kind.dated:
            found[name] = kind.offset
        elif isinstance(cell, _DATES):
            found[name] = Dates.zone(cell)
    for name in (schema.target, *schema.drop, *schema.identifiers):
        found.pop(name, None)
    return found


def _add_cell(x: dict[Any, Any], name: Hashable, cell: Any) -> None:
    if isinstance(cell, str):
        x[name] = cell and Category(cell)
    elif isinstance(cell, Mapping):
        x |= cell
        for key, value in cell.items():
            if value is None:
                del x[key]
    else:
        x[name] = cell


def _objects(column: Categories) -> NDArray[Any]:
    column = column.distinct()
    return np.array([*column.levels, None], object).take(column.codes)


def _as_column(cells: Any) -> NDArray[np.float64] | Categories | list[Mapping[Any, Any]]:
    if isinstance(cells, Categories):
        return cells
    first = (
        None
        if getattr(cells, "dtype", np.dtype("O")).kind in "biuf"
        else next((c for c in cells if c is not None), None)
    )
    if isinstance(first, Mapping):
        return [cell or {} for cell in cells]
    if not isinstance(first, str):
        return np.array(cells, float)
    return categories_of(None if cell is None else str(cell) for cell in cells)


def _with_columns(block: Block, given: Mapping[Hashable, Any]) -> Block:
    columns = {name: _as_column(cells) for name, cells in given.items()}
    numbers = {name: c for name, c in columns.items() if isinstance(c, np.ndarray)}
    categories = {name: c for name, c in columns.items() if isinstance(c, Categories)}
    if not columns:
        return block
    block = with_numbers(block.without(categories), numbers)
    block = replace(block, categories={**block.categories, **categories})
    for cells in columns.values():
        if isinstance(cells, list):
            block = _with_entries(block, cells)
    return block


def _with_entries(block: Block, cells: list[Mapping[Any, Any]]) -> Block:
    """Add a dictionary of sparse features to each row. A value of None removes one of its own."""
    names = list(itertools.chain.from_iterable(cells))
    values = np.array([value for cell in cells for value in cell.values()], object)
    starts, is_removal = np.cumsum([0, *map(len, cells)]), np.equal(values, None)  # type: ignore[call-overload]
    added = SparseRows(starts, np.arange(len(names)), values.astype(float), len(names), names)
    removed = added.where(is_removal).distinct()
    for code, name in enumerate(removed.names):
        is_lost = np.zeros(len(block), bool)
        is_lost[removed.rows[removed.columns == code]] = True
        block = block.with_columns([own for own in block.names if own != name])
        sparse = block.sparse.where(~(block.sparse.is_called([name]) & is_lost[block.sparse.rows]))
        categories = dict(block.categories)
        if column := categories.pop(name, None):
            kept = replace(column, codes=np.where(is_lost, -1, column.codes))
            categories |= {} if is_lost.all() else {name: kept}
        block = replace(block, sparse=sparse, categories=categories)
    return replace(block, sparse=block.sparse.beside(added.where(~is_removal)))
