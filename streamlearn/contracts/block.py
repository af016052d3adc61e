"""Blocks: how rows travel from a source to the learner."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import PluginError


@dataclass(frozen=True)
class Categories:
    """A column of labels: row `i` holds `levels[codes[i]]`, or nothing where the code is -1."""

    codes: NDArray[np.integer[Any]]
    levels: Sequence[Any]

    def __post_init__(self) -> None:
        _require(_within(self.codes, -1, len(self.levels)), "codes lie from -1 to the last level")

    def __getitem__(self, rows: slice) -> Categories:
        return replace(self, codes=self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows. Features are named by `Block.names`, or else by column number.

    Row `i` has `values[starts[i]:starts[i + 1]]` in the same slice of `columns`, which lie below
    `width` and come once each, in the order of their names. Everything else is zero.
    """

    starts: NDArray[np.integer[Any]]
    columns: NDArray[np.integer[Any]]
    values: NDArray[np.float64]
    width: int

    def __post_init__(self) -> None:
        # Compiled code trusts these numbers with its memory.
        starts, count = self.starts, len(self.values)
        _require(len(self.columns) == count, "sparse values have one column each")
        is_whole = len(starts) > 0 and starts[0] == 0 and starts[-1] == count
        _require(
            is_whole and (starts[1:] >= starts[:-1]).all(), "starts rise from 0 to len(values)"
        )
        _require(_within(self.columns, 0, self.width), "columns lie from 0 to width - 1")

    def __getitem__(self, rows: slice) -> SparseRows:
        first, last, _ = rows.indices(len(self.starts) - 1)
        starts = self.starts[first : last + 1]
        kept = slice(starts[0], starts[-1])
        return SparseRows(starts - starts[0], self.columns[kept], self.values[kept], self.width)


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

    Features come as `numbers` and `categories`, or as `sparse`, or as `records`.

    Parameters
    ----------
    target : (rows,)
        Numbers for regression, with NaN where a row has none; `Categories` for a binary task.
    numbers : (rows, len(names))
        The numeric columns. NaN and infinities are missing.
    names
        The names of the columns of `numbers`, or of `sparse`. If sparse names are the start of a
        list that the source only ever appends to, give them that list as an attribute `growing`:
        each is then looked up once, and not once for each block.
    categories
        The text columns, by name.
    sparse
        A sparse matrix.
    records
        One dictionary for each row, as river uses.
    weight : (rows,)
        Finite, non-negative sample weights. By default, 1.
    carried
        For each column that `Request.carry` names, its cells as they were written.
    zones
        For a column of dates, the seconds by which each was written ahead of UTC; NaN if unknown.
    faults
        What was wrong with these rows, in row order.
    origin, lines : (rows,)
        The file that the rows came from, and the line on which each starts.
    """

    target: NDArray[np.float64] | Categories
    numbers: NDArray[np.float64] | None = None
    names: Sequence[Hashable] = ()
    categories: Mapping[Hashable, Categories] = field(default_factory=dict)
    sparse: SparseRows | None = None
    records: Sequence[Mapping[Any, Any]] | None = None
    weight: NDArray[np.float64] | None = None
    carried: Mapping[str, Sequence[str]] = field(default_factory=dict)
    zones: Mapping[Hashable, NDArray[np.float64]] = field(default_factory=dict)
    faults: Sequence[Fault] = ()
    origin: str = ""
    lines: NDArray[np.integer[Any]] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.names, np.ndarray):
            object.__setattr__(self, "names", self.names.tolist())
        rows, width = len(self), len(self.names)
        has_table = self.numbers is not None or bool(self.categories)
        forms = has_table + (self.sparse is not None) + (self.records is not None)
        _require(forms <= 1, "features come as a table, or as `sparse`, or as `records`")
        if self.sparse is not None:
            _require(
                len(self.sparse.starts) == rows + 1, "there is a start for each row, and an end"
            )
            _require(width in (0, self.sparse.width), "there is a name for each column, or none")
        else:
            shape = (rows, 0) if self.numbers is None else self.numbers.shape
            _require(shape == (rows, width), "numbers have a row for each target, and names")
        by_name: tuple[Sized, ...] = (*self.categories.values(), *self.carried.values())
        columns = (self.records, self.weight, self.lines, *by_name, *self.zones.values())
        _require(all(c is None or len(c) == rows for c in columns), "every part has the same rows")
        for column in self.categories.values():
            kinds = set(map(type, column.levels))
            _require(all(issubclass(kind, str) for kind in kinds), "levels are text")

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: slice) -> Block:
        first, last, _ = rows.indices(len(self))
        return replace(
            self,
            target=self.target[rows],
            numbers=None if self.numbers is None else self.numbers[rows],
            categories={name: column[rows] for name, column in self.categories.items()},
            sparse=None if self.sparse is None else self.sparse[rows],
            records=None if self.records is None else self.records[rows],
            weight=None if self.weight is None else self.weight[rows],
            carried={name: cells[rows] for name, cells in self.carried.items()},
            zones={name: zones[rows] for name, zones in self.zones.items()},
            faults=[replace(f, row=f.row - first) for f in self.faults if first <= f.row < last],
            lines=None if self.lines is None else self.lines[rows],
        )


def categories_of(cells: Iterable[str | None]) -> Categories:
    """Levels come in the order of their first cells. None is an empty cell."""
    levels: dict[str, int] = {}
    codes = [-1 if cell is None else levels.setdefault(cell, len(levels)) for cell in cells]
    return Categories(np.array(codes, int), list(levels))


def place_of(block: Block, row: int) -> str:
    """The file and line of a row, or nothing if the source gave none."""
    return "" if block.lines is None else f"{block.origin}, line {block.lines[row]}"


def located(block: Block, row: int, message: object) -> str:
    place = place_of(block, row)
    return f"{place}: {message}" if place else str(message)


def _within(numbers: NDArray[Any], least: int, limit: int) -> bool:
    is_whole = numbers.dtype.kind in "iu"
    return not len(numbers) or (is_whole and numbers.min() >= least and numbers.max() < limit)


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise PluginError(f"A block of rows breaks the rule that {rule}.")
