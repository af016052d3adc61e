"""One form for the features of any block: a table, sparse rows or records."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, SparseRows
from streamlearn.features import split_row

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


class SparseCells(NamedTuple):
    """Row `rows[i]` has `values[i]` under the name `names[columns[i]]`."""

    rows: Integers
    columns: Integers
    values: Floats
    names: Sequence[Hashable]


class Texts(NamedTuple):
    """The rows `rows` of one column hold `levels[codes]`, or nothing where the code is -1."""

    rows: Integers | slice
    codes: Integers
    levels: Sequence[str]


NO_ENTRIES = SparseCells(np.empty(0, int), np.empty(0, int), np.empty(0), ())


@dataclass(frozen=True)
class Cells:
    """Some rows' features. Under a name that they lack, sparse rows hold 0 and others a gap."""

    numbers: Floats
    names: Sequence[Hashable] = ()
    entries: SparseCells = NO_ENTRIES
    texts: Mapping[Hashable, Texts] = field(default_factory=dict)
    is_sparse: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def nbytes(self) -> int:
        parts = (self.numbers, *self.entries[:3], *(texts.codes for texts in self.texts.values()))
        return sum(part.nbytes for part in parts)


def cells_of(block: Block, kept: Mask | None = None) -> Cells:
    """The features of the `kept` rows. A table of which all are kept is not copied."""
    kept = np.ones(len(block), bool) if kept is None else kept
    nothing = np.empty((np.count_nonzero(kept), 0))
    if block.records is not None:
        entries, texts = _from_records(list(itertools.compress(block.records, kept)))
        return Cells(nothing, entries=entries, texts=texts)
    if block.sparse is not None:
        return Cells(nothing, entries=_from_sparse(block.sparse, block.names, kept), is_sparse=True)
    rows = slice(None) if kept.all() else kept
    texts = {
        name: Texts(slice(None), column.codes[rows], column.levels)
        for name, column in block.categories.items()
    }
    return Cells(
        nothing if block.numbers is None else block.numbers[rows], block.names, texts=texts
    )


def _from_sparse(matrix: SparseRows, names: Sequence[Hashable], kept: Mask) -> SparseCells:
    sizes = np.diff(matrix.starts)
    taken = np.repeat(kept, sizes)
    rows = np.repeat(np.arange(np.count_nonzero(kept), dtype=np.int32), sizes[kept])
    used, columns = np.unique(matrix.columns[taken], return_inverse=True)
    keys = [names[at] for at in used.tolist()] if names else used.tolist()
    return SparseCells(rows, columns.astype(np.int32), matrix.values[taken], keys)


def _from_records(
    records: Sequence[Mapping[Any, Any]],
) -> tuple[SparseCells, dict[Hashable, Texts]]:
    names: dict[Hashable, int] = {}
    sizes: list[int] = []
    columns: list[int] = []
    values: list[float] = []
    by_name: defaultdict[Hashable, dict[int, str]] = defaultdict(dict)
    for row, record in enumerate(records):
        numbers, texts = split_row(record)
        sizes.append(len(numbers))
        columns += [names.setdefault(name, len(names)) for name in numbers]
        values += numbers.values()
        for name, text in texts.items():
            by_name[name][row] = text
    rows = np.repeat(np.arange(len(records), dtype=np.int32), sizes)
    entries = SparseCells(rows, np.array(columns, np.int32), np.array(values, float), list(names))
    return entries, {name: _coded(cells) for name, cells in by_name.items()}


def _coded(cells: Mapping[int, str]) -> Texts:
    levels: dict[str, int] = {}
    codes = [levels.setdefault(text, len(levels)) for text in cells.values()]
    return Texts(np.array(list(cells), np.int32), np.array(codes, np.int32), list(levels))
