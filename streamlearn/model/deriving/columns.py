"""Adds what feature plugins give to a block, or to one row."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, Removed, SparseRows
from streamlearn.contracts.parts import categories_of
from streamlearn.features.tables import with_numbers
from streamlearn.schema import Category

Column = NDArray[np.float64] | Categories | SparseRows | Removed | list[Mapping[Any, Any]]


def fits(cells: Any, rows: int) -> bool:
    """Say whether a plugin's column has an item for each of so many rows."""
    if isinstance(cells, Removed):
        return np.shape(cells.where) in ((), (rows,))
    if isinstance(cells, SparseRows):
        return len(cells.starts) == rows + 1
    return hasattr(cells, "__len__") and len(cells) == rows


def as_column(cells: Any) -> Column:
    """Tell what a plugin's column holds, by its first item."""
    if isinstance(cells, Categories | SparseRows | Removed):
        return cells
    is_numeric = getattr(cells, "dtype", np.dtype("O")).kind in "biuf"
    first = None if is_numeric else next((cell for cell in cells if cell is not None), None)
    if isinstance(first, Mapping):
        return [cell or {} for cell in cells]
    if isinstance(first, str):
        return categories_of(None if cell is None else str(cell) or None for cell in cells)
    return np.array(cells, float)


def with_columns(block: Block, found: Mapping[Hashable, Any]) -> Block:
    """Add a plugin's columns to a block, in place of any of their names."""
    columns = {name: as_column(cells) for name, cells in found.items()}
    block = with_numbers(block, {n: c for n, c in columns.items() if isinstance(c, np.ndarray)})
    if texts := {name: c for name, c in columns.items() if isinstance(c, Categories)}:
        block = block.without(texts)
        block = replace(block, categories={**block.categories, **texts})
    for name, column in columns.items():
        if isinstance(column, Removed):
            block = _without(block, name, np.broadcast_to(column.where, len(block)))
        elif isinstance(column, SparseRows):
            block = replace(block, sparse=block.sparse.beside(column))
        elif isinstance(column, list):
            block = _with_dictionaries(block, column)
    return block


def only_item(cells: Any) -> Any:
    """Give the item of a plugin's column of one row, as its `derive_row` would."""
    if isinstance(cells, Categories):
        return None if cells.codes[0] < 0 else cells.levels[cells.codes[0]]
    if isinstance(cells, SparseRows):
        return next(Block(target=np.zeros(1), sparse=cells).to_records())
    if isinstance(cells, Removed):
        return cells if np.all(cells.where) else {}
    [cell] = cells
    return cell


def add_cells(row: dict[Any, Any], found: Mapping[Hashable, Any]) -> None:
    """Add a plugin's cells to a row, in place of any of their names."""
    for name, cell in found.items():
        if isinstance(cell, str):
            row[name] = cell and Category(cell)
        elif isinstance(cell, Removed):
            row.pop(name, None)
        elif hasattr(cell, "items"):
            row.update(cell)
            if None in cell.values():
                for key in [key for key, value in cell.items() if value is None]:
                    del row[key]
        else:
            row[name] = cell


def _without(block: Block, name: Hashable, is_lost: NDArray[np.bool_]) -> Block:
    """Take a feature out of some rows."""
    if is_lost.all():
        return block.without([name])
    block = block.with_columns([own for own in block.names if own != name])
    sparse = block.sparse.where(~(block.sparse.is_called([name]) & is_lost[block.sparse.rows]))
    categories = dict(block.categories)
    if column := categories.get(name):
        categories[name] = replace(column, codes=np.where(is_lost, -1, column.codes))
    return replace(block, sparse=sparse, categories=categories)


def _with_dictionaries(block: Block, cells: Sequence[Mapping[Any, Any]]) -> Block:
    """Add a dictionary to each row. A key replaces the row's own, and with None removes it."""
    for name in set().union(*cells).intersection([*block.names, *block.categories]):
        block = _without(block, name, np.array([name in cell for cell in cells]))
    own = block.sparse.distinct()
    entries = zip(own.rows.tolist(), own.columns.tolist(), strict=True)
    own = own.where(np.array([own.names[at] not in cells[row] for row, at in entries], bool))
    names = [name for cell in cells for name in cell]
    values = np.array([value for cell in cells for value in cell.values()], object)
    starts = np.cumsum([0, *map(len, cells)])
    added = SparseRows(starts, np.arange(len(names)), values.astype(float), len(names), names)
    return replace(block, sparse=own.beside(added.where(np.not_equal(values, None))))  # type: ignore[call-overload]
