"""Blocks: how rows travel from a source to the learner."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# In lower case this is a common level, as in small, big or none.
_MISSING_AS_SPELT = "None"


def is_missing(text: str) -> bool:
    """Whether `text` is one of the usual spellings of "no value"."""
    text = text.strip()
    return text == _MISSING_AS_SPELT or text.lower() in _MISSING


@dataclass(frozen=True)
class Categories:
    """A column of labels: row `i` holds `levels[codes[i]]`, or nothing where the code is -1."""

    codes: NDArray[np.integer[Any]]
    levels: Sequence[Any]

    def __getitem__(self, rows: slice) -> Categories:
        return Categories(self.codes[rows], self.levels)

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows. Features are named by `Block.names`, or else by column number.

    Row `i` has `values[starts[i]:starts[i + 1]]` in the same slice of `columns`, which must be
    ascending and below `width`. Everything else is zero.
    """

    starts: NDArray[np.integer[Any]]
    columns: NDArray[np.integer[Any]]
    values: NDArray[np.float64]
    width: int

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
    """Some rows. Each is still predicted and then learnt, one at a time.

    Features come as `numbers` and `categories`, or as `sparse`, or as `records`.

    Parameters
    ----------
    target : (rows,)
        Numbers for regression, with NaN where a row has none; `Categories` for a binary task.
    numbers : (rows, len(names))
        The numeric columns. NaN and infinities are missing.
    names
        The names of the columns of `numbers`, or of `sparse`.
    categories
        The text columns, by name.
    sparse
        A sparse matrix.
    records
        One dictionary for each row, as river uses.
    weight : (rows,)
        Finite, non-negative sample weights. By default, 1.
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
    faults: Sequence[Fault] = ()
    origin: str = ""
    lines: NDArray[np.integer[Any]] | None = None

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
            faults=[replace(f, row=f.row - first) for f in self.faults if first <= f.row < last],
            lines=None if self.lines is None else self.lines[rows],
        )
