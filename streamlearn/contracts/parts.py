"""The parts of a block that are no plain arrays: a column of text, and sparse entries."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts.texts import Texts
from streamlearn.errors import PluginError
from streamlearn.schema import Gaps
from streamlearn.schema.texts import MISSING_IN_ANY_CASE

Integers = NDArray[np.integer[Any]]

_DOUBTFUL = -2
_SPARE_BYTES = 1024
# Python compares up to this many names faster than compiled code does.
_FEW_NAMES = 64
# For compiled code: the number of usual spellings of "no value", then each as a 64-bit word.
GAP_WORDS = np.array(
    [
        len(MISSING_IN_ANY_CASE),
        *(int.from_bytes(text.encode(), "little") for text in MISSING_IN_ANY_CASE),
    ]
)


@dataclass(frozen=True)
class Categories:
    """A column of text: row `i` holds `levels[codes[i]]`, or nothing where the code is -1.

    The levels are a list, or `Texts`. Those of a feature may repeat.
    """

    codes: Integers
    levels: Sequence[Any]

    def __post_init__(self) -> None:
        require(_within(self.codes, -1, len(self.levels)), "codes lie from -1 to the last level")

    @staticmethod
    def from_cells(cells: Texts, gaps: Gaps) -> Categories:
        """Make a column of the level that each cell names, as `gaps.level` reads it."""
        codes = np.full(len(cells), _DOUBTFUL)
        if gaps.is_usual and not cells._run("code_plain", GAP_WORDS, codes):
            return Categories._trusted(codes, cells)
        doubtful = np.flatnonzero(codes == _DOUBTFUL)
        places, texts = cells.take(doubtful).distinct()
        read = categories_of(map(gaps.level, texts))
        codes[doubtful] = np.where(read.codes < 0, -1, read.codes + len(cells))[places]
        return Categories(
            codes, Texts.concat([cells, Texts.of(read.levels)]) if read.levels else cells
        )

    @staticmethod
    def concat(parts: Sequence[Categories]) -> Categories:
        """Join some columns, one after another."""
        kind = type(max(parts, key=lambda part: len(type(part).mro())))
        if all(part.levels is parts[0].levels for part in parts):
            return kind(np.concatenate([part.codes for part in parts]), parts[0].levels)
        firsts = itertools.accumulate((len(part.levels) for part in parts), initial=0)
        codes = [
            np.where(part.codes < 0, -1, part.codes.astype(np.int64) + first)
            for part, first in zip(parts, firsts, strict=False)
        ]
        column = kind(np.concatenate(codes), _joined([part.levels for part in parts]))
        return column if isinstance(column.levels, Texts) else column.distinct()

    def take(self, rows: Any) -> Self:
        """Copy some rows, without the levels of many others."""
        codes = self.codes[rows]
        if not _are_wasteful(self.levels, len(codes)):
            return replace(self, codes=codes)
        codes, levels = _without_unused(codes, self.levels)
        return replace(self, codes=codes, levels=levels)

    def distinct(self) -> Self:
        """Give the same column, with a list of the levels that it uses, once each."""
        codes, levels = _distinct(*_without_unused(self.codes, self.levels))
        return replace(self, codes=codes, levels=levels)

    def __getitem__(self, rows: slice) -> Self:
        return self._trusted(self.codes[rows], self.levels)

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def _trusted(cls, codes: Integers, levels: Sequence[Any]) -> Self:
        """Make a column that is known to be sound, which is quicker than checking it."""
        column = object.__new__(cls)
        vars(column).update(codes=codes, levels=levels)
        return column


class TypedLabels(Categories):
    """Labels from Python, which keep their types. A file's are only text."""


class RawLevels(Categories):
    """Categories from Python, as they were written. A model cleans them, and finds the gaps."""

    def cleaned(self, gaps: Gaps) -> Categories:
        """Give the level that each cell names."""
        levels = Categories.from_cells(Texts.of(self.levels), gaps)
        return Categories(np.append(levels.codes, -1)[self.codes], levels.levels)


class RawTexts(RawLevels):
    """Text from Python, which may yet prove to hold numbers or dates."""


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows.

    Row `i` has `values[starts[i]:starts[i + 1]]` in the same slice of `columns`, which lie below
    `width`. Column `j` is called `names[j]`, or without `names` just `j`. The names are a list or
    `Texts`, and may repeat. A row's entries come in any order, and those of one name are added up.
    """

    starts: Integers
    columns: Integers
    values: NDArray[np.float64]
    width: int
    names: Sequence[Hashable] = ()

    def __post_init__(self) -> None:
        # Compiled code trusts these numbers with its memory.
        starts, count = self.starts, len(self.values)
        require(len(self.columns) == count, "sparse values have one column each")
        is_whole = len(starts) > 0 and starts[0] == 0 and starts[-1] == count
        require(is_whole and (starts[1:] >= starts[:-1]).all(), "starts rise from 0 to len(values)")
        require(_within(self.columns, 0, self.width), "columns lie from 0 to width - 1")
        require(len(self.names) in (0, self.width), "there is a name for each column, or none")
        if len(self.names) and not isinstance(self.names, Texts):
            columns, names = self.columns, self.names
            if len(names) > count:
                columns, names = _without_unused(columns, names)
            # The vocabulary has a spelling of its own for any other name.
            if all(isinstance(name, str) and "\0" not in name for name in names):
                names = Texts.of(names)  # type: ignore[arg-type]
            vars(self).update(columns=columns, width=len(names), names=names)

    @staticmethod
    def empty(rows: int) -> SparseRows:
        """Make `rows` rows that have no entries."""
        nothing = np.empty(0, np.int64)
        return _trusted(np.zeros(rows + 1, np.int64), nothing, np.empty(0), 0, ())

    @staticmethod
    def concat(parts: Sequence[SparseRows]) -> SparseRows:
        """Join some rows, one part after another."""
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        if not (used := [part for part in parts if len(part.values)]):
            return SparseRows.empty(len(starts) - 1)
        values = np.concatenate([part.values for part in used])
        if all(part.names is used[0].names for part in used):
            columns = np.concatenate([part.columns.astype(used[0].columns.dtype) for part in used])
            return SparseRows(starts, columns, values, max(p.width for p in used), used[0].names)
        used = [part if len(part.names) else part.distinct() for part in used]
        firsts = list(itertools.accumulate((part.width for part in used), initial=0))
        columns = np.concatenate(
            [p.columns.astype(np.int64) + first for p, first in zip(used, firsts, strict=False)]
        )
        names = _joined([part.names for part in used])
        return SparseRows(starts, columns, values, firsts[-1], names)

    def beside(self, other: SparseRows) -> SparseRows:
        """Follow each row's entries with those of the same row of `other`."""
        if not (len(self.values) and len(other.values)):
            return self if len(self.values) else other
        rows = len(self.starts) - 1
        in_turn = SparseRows.concat([self, other]).take(
            np.arange(2 * rows).reshape(2, -1).T.ravel()
        )
        return replace(in_turn, starts=in_turn.starts[::2])

    def take(self, rows: Integers) -> SparseRows:
        """Copy some rows, without the names of many others."""
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        entries = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        columns, width, names = self.columns[entries], self.width, self.names
        if _are_wasteful(names, len(entries)):
            columns, names = _without_unused(columns, names)
            width = len(names)
        return _trusted(starts, columns, self.values[entries], width, names)

    def where(self, is_kept: NDArray[np.bool_]) -> SparseRows:
        """Keep only some of the entries."""
        kept = np.flatnonzero(is_kept)
        starts = np.searchsorted(kept, self.starts)
        return _trusted(starts, self.columns[kept], self.values[kept], self.width, self.names)

    def distinct(self) -> SparseRows:
        """Give the same rows, with a list of the names that they use, once each."""
        if len(self.names):
            columns, names = _distinct(*_without_unused(self.columns, self.names))
        else:
            used, columns = np.unique(self.columns, return_inverse=True)
            names = used.tolist()
        return _trusted(self.starts, columns, self.values, len(names), names)

    def is_called(self, names: Collection[Hashable]) -> NDArray[np.bool_]:
        """Say for each entry whether it has one of some names."""
        if not (names and len(self.values)):
            return np.zeros(len(self.values), bool)
        if not len(self.names):
            return np.isin(self.columns, [name for name in names if isinstance(name, int)])
        if not isinstance(self.names, Texts) or len(self.names) <= _FEW_NAMES:
            return np.array([own in names for own in self.names])[self.columns]
        wanted = Texts.of({name for name in names if isinstance(name, str)})
        codes, _ = Texts.concat([wanted, self.names]).distinct()
        return (codes[len(wanted) :] < len(wanted))[self.columns]

    @property
    def rows(self) -> NDArray[np.int64]:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def __getitem__(self, rows: slice) -> SparseRows:
        first, last, _ = rows.indices(len(self.starts) - 1)
        starts = self.starts[first : max(first, last) + 1]
        kept = slice(starts[0], starts[-1])
        entries = self.columns[kept], self.values[kept]
        return _trusted(starts - starts[0], *entries, self.width, self.names)


def categories_of(cells: Iterable[Any]) -> Categories:
    """Make a column whose levels come in the order of their first cells. None is an empty cell."""
    levels: dict[Any, int] = {}
    codes = [-1 if cell is None else levels.setdefault(cell, len(levels)) for cell in cells]
    return Categories(np.array(codes, np.int64), list(levels))


def require(holds: object, rule: str) -> None:
    if not holds:
        raise PluginError(f"A block of rows breaks the rule that {rule}.")


def _trusted(*fields: Any) -> SparseRows:
    """Make `SparseRows` from fields that are known to be valid, without checking them."""
    rows = object.__new__(SparseRows)
    vars(rows).update(zip(SparseRows.__dataclass_fields__, fields, strict=True))
    return rows


def _are_wasteful(names: Sequence[Any], uses: int) -> bool:
    """Say whether names outnumber their uses, or keep alive far more bytes than their own."""
    if len(names) > uses or not isinstance(names, Texts):
        return len(names) > uses
    return len(names.data) > 2 * int((names.ends - names.starts).sum()) + _SPARE_BYTES


def _without_unused(codes: Integers, names: Sequence[Any]) -> tuple[Integers, Sequence[Any]]:
    """Keep only the names that some codes use, and renumber the codes. A code of -1 stays."""
    if len(names) > 8 * len(codes):
        used, codes = np.unique(np.append(codes, -1), return_inverse=True)
        used, codes = used[1:], codes[:-1] - 1
    else:
        is_used = np.zeros(len(names) + 1, bool)
        is_used[codes] = True
        used = np.flatnonzero(is_used[:-1])
        codes = np.append(np.cumsum(is_used[:-1]) - 1, -1)[codes]
    if isinstance(names, Texts):
        return codes, names.take(used)
    return codes, list(map(names.__getitem__, used.tolist()))


def _distinct(codes: Integers, names: Sequence[Any]) -> tuple[Integers, list[Any]]:
    """Merge the names that repeat, and renumber the codes."""
    if isinstance(names, Texts):
        places, names = names.distinct()
    else:
        listed: dict[Any, int] = {}
        places = np.array([listed.setdefault(name, len(listed)) for name in names], np.int64)
        names = list(listed)
    return np.append(places, -1)[codes], list(names)


def _joined(parts: list[Sequence[Any]]) -> Sequence[Any]:
    parts = [part for part in parts if len(part)]
    texts = [part for part in parts if isinstance(part, Texts)]
    if texts and len(texts) == len(parts):
        return Texts.concat(texts)
    return list(itertools.chain.from_iterable(parts))


def _within(numbers: NDArray[Any], least: int, limit: int) -> bool:
    if not len(numbers):
        return True
    return numbers.dtype.kind in "iu" and least <= int(numbers.min()) <= int(numbers.max()) < limit
