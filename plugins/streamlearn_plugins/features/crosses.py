"""Products of two columns, or of two namespaces."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn import Categories, Deriver, SparseRows, Table, Texts, UsageError
from streamlearn_plugins.features.calendars import Cells
from streamlearn_plugins.features.ranges import bounds_of, ranges


def cross(first: str, second: str) -> Deriver:
    """The product of two numbers, categories or Vowpal Wabbit namespaces."""
    name, pair = f"{first}*{second}", (first, second)

    def derive(table: Table, state: dict[str, Any]) -> Cells:
        # A namespace is no column.
        if first in table and second in table:
            are_texts = [column in table.texts() for column in pair]
            if all(are_texts):
                return {name: _pairs(table.categories(first), table.categories(second))}
            if not (any(are_texts) or table.is_sparse):
                return {name: table[first] * table[second]}
        factors = [_factors(table, column) for column in pair]
        for column, found in zip(pair, factors, strict=True):
            if not (table.seen or len(table) == 1 or len(found.values) or column in table):
                raise UsageError(
                    f"--derive cross names {column!r}, which is no column or namespace."
                )
        return {name: _products(*factors)}

    def derive_row(cells: Cells, dates: Cells, state: dict[str, Any]) -> Cells | None:
        left, right = cells.get(first), cells.get(second)
        if isinstance(left, str) and isinstance(right, str):
            return {name: f"{left}*{right}"}
        if isinstance(left, float) and isinstance(right, float):
            return {name: left * right}
        if (left is None and first.isdecimal()) or (right is None and second.isdecimal()):
            # Only a table finds an array's column by its number.
            return None
        lefts, rights = _row_factors(cells, first), _row_factors(cells, second)
        return {name: {f"{a}*{b}": u * v for a, u in lefts for b, v in rights}}

    return Deriver(derive=derive, derive_row=derive_row)


def _pairs(left: Categories, right: Categories) -> Categories:
    """Make a level of each row's two levels."""
    has_both = (left.codes >= 0) & (right.codes >= 0)
    sides = [Texts.of(side.levels).take(side.codes[has_both]) for side in (left, right)]
    return Categories(np.where(has_both, np.cumsum(has_both) - 1, -1), Texts.join(sides, "*"))


def _products(left: SparseRows, right: SparseRows) -> SparseRows:
    """Multiply each entry on the left by each of its row's entries on the right."""
    rows, widths = left.rows, np.diff(right.starts)
    lefts = np.repeat(np.arange(len(rows)), widths[rows])
    rights = ranges(right.starts[rows], widths[rows])
    sides = [_names_at(left, lefts), _names_at(right, rights)]
    starts = bounds_of(np.diff(left.starts) * widths)
    values = left.values[lefts] * right.values[rights]
    return SparseRows(starts, np.arange(len(values)), values, len(values), Texts.join(sides, "*"))


def _names_at(rows: SparseRows, entries: Any) -> Texts:
    names: Any = rows.names
    return Texts.of(names).take(rows.columns[entries])


def _factors(table: Table, name: str) -> SparseRows:
    """Give each row's number or level, or else each feature of the namespace."""
    found = table.sparse(f"{name}^")
    for column in table.texts():
        if str(column).startswith(f"{name}^"):
            found = found.beside(_entries(table, str(column)))
    if name in table:
        own = _entries(table, name)
        found = own.beside(found.where(np.diff(own.starts)[found.rows] == 0))
    return found.where(~np.isnan(found.values))


def _entries(table: Table, name: str) -> SparseRows:
    """Give a column as one entry for each row that has a value in it."""
    if name in table.texts():
        column = table.categories(name)
        codes, values = column.codes, np.where(column.codes < 0, np.nan, 1.0)
        names = Texts.join([name, Texts.of(column.levels)], "=")
    else:
        codes, values, names = np.zeros(len(table), np.int64), table[name], Texts.of([name])
    is_known = ~np.isnan(values)
    return SparseRows(bounds_of(is_known), codes[is_known], values[is_known], len(names), names)


def _row_factors(cells: Cells, name: str) -> list[tuple[Any, float]]:
    """List one row's number or level, or else each feature of the namespace, by name."""
    prefix, own = f"{name}^", cells.get(name, np.nan)
    keys = [name] if own == own else [key for key in cells if str(key).startswith(prefix)]
    found = ((key, cells[key]) for key in keys)
    return [(f"{k}={v}", 1.0) if isinstance(v, str) else (k, v) for k, v in found if v == v]
