"""Blocks: how rows travel from a source to the learner."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import InitVar, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts.parts import Categories, RawTexts, SparseRows, TypedLabels, require
from streamlearn.contracts.records import parts_of
from streamlearn.contracts.texts import Texts
from streamlearn.schema import Category, Dates

Integers = NDArray[np.integer[Any]]

# The default of a part that is filled in as the block is made.
_ABSENT: Any = None


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Something wrong with one row of a block.

    Parameters
    ----------
    row
        Its position in the block.
    reason
        A phrase that quotes the value and names the column: `'abc' in column 'age' is not a
        number`. The host adds the file and the line.
    skipped
        True if the whole row is unusable. It stays in the block as a placeholder, whose values
        are ignored. False if one cell is stray text, which the source has marked as missing.
    column
        The column at fault, if there is one.
    text
        The row as it was written, without its line end, for `--rejects`.
    """

    row: int
    reason: str
    skipped: bool
    column: str | None = None
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class Block:
    """Some rows, as a source hands them over. Each is still predicted and then learnt in turn.

    A row's features are its `numbers`, its `categories` and its `sparse` entries together.

    Parameters
    ----------
    target : (rows,)
        Numbers for regression, with NaN where a row has none; `Categories` for a binary task.
    numbers : (rows, len(names))
        The numeric columns. NaN and infinities are missing.
    names
        The names of the columns of `numbers`. If there is only `sparse`, they may name its columns.
    categories
        The text columns, by name.
    sparse
        The features that few rows have, such as words and tags.
    records
        In place of those three, one dictionary for each row, as river uses. They are converted.
    is_sparse
        Whether a numeric column that a row lacks is 0 there, and not missing. By default it is so
        if there is only `sparse`.
    weight : (rows,)
        Finite, non-negative sample weights. By default, 1.
    carried
        For each column that `Request.carry` names, its cells as they were written.
    zones
        For a column of dates, the seconds by which each was written ahead of UTC; NaN if unknown.
    times
        The kind of each column whose numbers were Python's dates or times.
    faults
        What was wrong with these rows, in row order.
    origin, lines : (rows,)
        The file that the rows came from, and the line on which each starts.
    """

    target: Floats | Categories
    numbers: Floats = _ABSENT
    names: Sequence[Hashable] = ()
    categories: Mapping[Hashable, Categories] = field(default_factory=dict)
    sparse: SparseRows = _ABSENT
    records: InitVar[Sequence[Mapping[Any, Any]] | None] = None
    is_sparse: bool = _ABSENT
    weight: Floats | None = None
    carried: Mapping[str, Sequence[str]] = field(default_factory=dict)
    zones: Mapping[Hashable, Floats] = field(default_factory=dict)
    times: Mapping[Hashable, Dates] = field(default_factory=dict)
    faults: Sequence[Fault] = ()
    origin: str = ""
    lines: Integers | None = None

    def __post_init__(self, records: Sequence[Mapping[Any, Any]] | None) -> None:
        self._fill_in(records)
        rows = len(self)
        has_shape = self.numbers.shape == (rows, len(self.names))
        require(has_shape, "numbers have a row for each target, and names")
        require(len(self.sparse.starts) == rows + 1, "there is a start for each row, and an end")
        by_name: tuple[Sized, ...] = (*self.categories.values(), *self.carried.values())
        columns = (self.weight, self.lines, *by_name, *self.zones.values())
        require(all(c is None or len(c) == rows for c in columns), "every part has the same rows")

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: slice) -> Block:
        first, last, _ = rows.indices(len(self))
        return replace(
            self,
            target=self.target[rows],
            numbers=self.numbers[rows],
            categories={name: column[rows] for name, column in self.categories.items()},
            sparse=self.sparse[rows],
            weight=None if self.weight is None else self.weight[rows],
            carried={name: cells[rows] for name, cells in self.carried.items()},
            zones={name: zones[rows] for name, zones in self.zones.items()},
            faults=[replace(f, row=f.row - first) for f in self.faults if first <= f.row < last],
            lines=None if self.lines is None else self.lines[rows],
        )

    def take(self, rows: Integers) -> Block:
        """Copy some rows, which may repeat."""
        faults = []
        if by_row := {row: list(f) for row, f in itertools.groupby(self.faults, lambda f: f.row)}:
            for at in np.flatnonzero(np.isin(rows, list(by_row))).tolist():
                faults += [replace(fault, row=at) for fault in by_row[rows[at]]]
        listed = rows.tolist() if self.carried else []
        return replace(
            self,
            target=self.target.take(rows),
            numbers=self.numbers.take(rows, axis=0),
            categories={name: column.take(rows) for name, column in self.categories.items()},
            sparse=self.sparse.take(rows),
            weight=None if self.weight is None else self.weight[rows],
            carried={name: [cells[row] for row in listed] for name, cells in self.carried.items()},
            zones={name: zones[rows] for name, zones in self.zones.items()},
            faults=faults,
            lines=None if self.lines is None else self.lines[rows],
        )

    @staticmethod
    def concat(blocks: Sequence[Block]) -> Block:
        """Join blocks, one after another. A number that only some have as a column is sparse."""
        blocks = [block for block in blocks if len(block)] or blocks[:1]
        if len(blocks) == 1:
            return blocks[0]
        first, starts = blocks[0], itertools.accumulate(map(len, blocks), initial=0)
        shared = set(first.names).intersection(*(block.names for block in blocks))
        blocks = [b.with_columns([name for name in first.names if name in shared]) for b in blocks]
        targets: list[Any] = [block.target for block in blocks]
        weights = [np.ones(len(b)) if b.weight is None else b.weight for b in blocks]
        lines = [b.lines for b in blocks if b.lines is not None and b.origin == first.origin]
        carried = [name for name in first.carried if all(name in b.carried for b in blocks)]
        has_labels = isinstance(first.target, Categories)
        return Block(
            target=Categories.concat(targets) if has_labels else np.concatenate(targets),
            numbers=np.concatenate([block.numbers for block in blocks]),
            names=blocks[0].names,
            categories={
                name: Categories.concat([b.categories.get(name) or _no_texts(b) for b in blocks])
                for name in {name: None for block in blocks for name in block.categories}
            },
            sparse=SparseRows.concat([block.sparse for block in blocks]),
            is_sparse=all(block.is_sparse for block in blocks),
            weight=np.concatenate(weights) if any(b.weight is not None for b in blocks) else None,
            carried={name: [cell for b in blocks for cell in b.carried[name]] for name in carried},
            zones={
                name: np.concatenate([b.zones.get(name, np.full(len(b), np.nan)) for b in blocks])
                for name in {name: None for block in blocks for name in block.zones}
            },
            times={name: kind for block in blocks[::-1] for name, kind in block.times.items()},
            faults=[
                replace(fault, row=fault.row + start)
                for block, start in zip(blocks, starts, strict=False)
                for fault in block.faults
            ],
            origin=first.origin,
            lines=np.concatenate(lines) if len(lines) == len(blocks) else None,
        )

    def with_columns(self, names: Sequence[Hashable]) -> Block:
        """Keep some of the columns of `numbers`, in that order, and make the others sparse."""
        if list(names) == list(self.names):
            return self
        places = {name: at for at, name in enumerate(self.names)}
        kept = [places.pop(name) for name in names]
        width, values = len(places), self.numbers[:, list(places.values())].astype(float).ravel()
        starts, columns = np.arange(len(self) + 1) * width, np.tile(np.arange(width), len(self))
        sparse = SparseRows(starts, columns, values, width, list(places)).beside(self.sparse)
        return replace(self, numbers=self.numbers[:, kept], names=names, sparse=sparse)

    def without(self, names: Collection[Hashable]) -> Block:
        """Leave out the features of some names."""
        kept = [at for at, name in enumerate(self.names) if name not in names]
        is_dropped = self.sparse.is_called(names)
        if not is_dropped.any() and {*self.names, *self.categories}.isdisjoint(names):
            return self
        return replace(
            self,
            numbers=self.numbers if len(kept) == len(self.names) else self.numbers[:, kept],
            names=[self.names[at] for at in kept],
            categories={name: c for name, c in self.categories.items() if name not in names},
            sparse=self.sparse.where(~is_dropped) if is_dropped.any() else self.sparse,
        )

    def feature_names(self) -> list[Hashable]:
        """List the names of the columns, and of the sparse features that some row has."""
        sparse = self.sparse.distinct().names if len(self.sparse.values) else ()
        return list(dict.fromkeys([*self.names, *sparse, *self.categories]))

    def numbers_of(self, name: Hashable) -> Floats | None:
        """Give the numbers under a name, with NaN in the rows that lack it; or None if all do."""
        if name in self.names:
            return self.numbers[:, list(self.names).index(name)]
        if not (is_own := self.sparse.is_called([name])).any():
            return None
        rows = self.sparse.rows[is_own]
        sums = np.bincount(rows, self.sparse.values[is_own], len(self))
        return np.where(np.bincount(rows, minlength=len(self)), sums, np.nan)

    def to_records(self) -> Iterator[dict[Any, Any]]:
        """Give each row's features as a dictionary."""
        sparse = self.sparse.distinct()
        keys = list(map(sparse.names.__getitem__, sparse.columns.tolist()))
        entries = zip(keys, sparse.values.tolist(), strict=True)
        texts = {name: _cells_of(column) for name, column in self.categories.items()}
        for row, size in enumerate(np.diff(sparse.starts).tolist()):
            record = dict(zip(self.names, self.numbers[row].tolist(), strict=True))
            for key, value in itertools.islice(entries, size):
                record[key] = record[key] + value if key in record else value
            for name, cells in texts.items():
                if cells[row] is not None:
                    record[name] = cells[row] or None
            yield record

    def _fill_in(self, records: Sequence[Mapping[Any, Any]] | None) -> None:
        """Convert the features to `numbers`, `categories` and `sparse`, however they were given."""
        own, has_table = vars(self), self.numbers is not None or bool(self.categories)
        if isinstance(self.names, np.ndarray):
            own["names"] = self.names.tolist()
        if self.is_sparse is None:
            own["is_sparse"] = self.sparse is not None and not has_table
        if records is not None:
            require(
                not has_table and self.sparse is None, "features come in parts, or as `records`"
            )
            require(len(records) == len(self), "every part has the same rows")
            own |= parts_of(records)
            if isinstance(self.target, Categories):
                own["target"] = TypedLabels(self.target.codes, self.target.levels)
        if self.sparse is None:
            own["sparse"] = SparseRows.empty(len(self))
        elif self.numbers is None and len(self.names):
            own |= {"sparse": replace(self.sparse, names=self.names), "names": ()}
        if self.numbers is None:
            own["numbers"] = np.empty((len(self), 0))
        if not all(isinstance(column.levels, Texts) for column in self.categories.values()):
            own["categories"] = {name: _in_bytes(c) for name, c in self.categories.items()}


def place_of(block: Block, row: int) -> str:
    """Name the file and line of a row, or return "" if the source gave none."""
    return "" if block.lines is None else f"{block.origin}, line {block.lines[row]}"


def located(block: Block, row: int, message: object) -> str:
    """Prefix a message with the file and line of a row, if they are known."""
    place = place_of(block, row)
    return f"{place}: {message}" if place else str(message)


def _in_bytes(column: Categories) -> Categories:
    if isinstance(column.levels, Texts):
        return column
    require(all(issubclass(kind, str) for kind in set(map(type, column.levels))), "levels are text")
    return replace(column, levels=Texts.of(column.levels))


def _no_texts(block: Block) -> Categories:
    return Categories(np.full(len(block), -1), ())


def _cells_of(column: Categories) -> list[str | None]:
    """List each row's text, as a `Category` unless it may yet prove to be a number or a date."""
    column = column.distinct()
    levels = column.levels if isinstance(column, RawTexts) else map(Category, column.levels)
    return list(map([*levels, None].__getitem__, column.codes.tolist()))
