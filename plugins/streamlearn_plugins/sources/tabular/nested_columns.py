"""Flattens whole columns of objects and arrays, under the names that `nesting` gives by row."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from streamlearn import Categories
from streamlearn.schema import Gaps

from .batch import MOST_COLUMNS, tidy_name
from .cells import texts_of
from .extras import Extras
from .key_columns import KeyColumns


def members_of(objects: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Give each key of some structs with its values, unnamed, as polars would take `*` for all."""
    for member in objects.struct.unnest().get_columns():
        yield member.name, member.alias("")


class FlatColumns:
    """The `cells` and `extras` of some rows, but for those that must be flattened one by one.

    A row `is_doubtful` if it has a key that is not yet a column, or anything else unexpected.
    """

    def __init__(self, count: int, keys: KeyColumns, dropped: Collection[str]) -> None:
        self.cells: dict[str, pl.Series] = {}
        self.is_doubtful = np.zeros(count, bool)
        self._extras: list[Extras] = []
        self._keys, self._dropped = keys, dropped

    @property
    def extras(self) -> list[Extras]:
        kept = [(part, ~self.is_doubtful[part.rows]) for part in self._extras]
        return [Extras(p.rows[k], p.codes[k], p.names, p.values[k]) for p, k in kept]

    def add(self, name: str, column: pl.Series) -> None:
        """Take in a column of floats or text, or of structs and lists of those."""
        keys = self._keys
        if name in self._dropped or not column.count():
            return
        if column.dtype == pl.Struct:
            for key, member in members_of(column):
                self.add(f"{name}.{tidy_name(key)}", member)
        elif column.dtype == pl.List(pl.String):
            self._add_tags(name, column)
        elif column.dtype == pl.List:
            sizes, most = column.list.len().fill_null(0).to_numpy(), len(keys.names)
            self.is_doubtful |= sizes > most
            for at in range(sizes[sizes <= most].max(initial=0)):
                self.add(f"{name}.{at}", column.list.get(at, null_on_oob=True))
        elif name not in self.cells and keys.accepts(name, column):
            self.cells[name] = column
        elif column.dtype == pl.Float64 and not keys.is_taken(name) and keys.is_count(name):
            rows = np.flatnonzero(column.is_not_null().to_numpy())
            self._extras.append(Extras(rows, np.zeros_like(rows), [name], column.to_numpy()[rows]))
        elif keys.is_used(name):
            self.doubt(column.is_not_null())

    def doubt(self, rows: pl.Series) -> None:
        """Leave the rows that a mask marks to be flattened one by one."""
        self.is_doubtful |= rows.fill_null(False).to_numpy()

    def _add_tags(self, name: str, column: pl.Series) -> None:
        sizes = column.list.len().fill_null(0).to_numpy()
        self.is_doubtful |= sizes > MOST_COLUMNS
        items = column.explode(empty_as_null=False, keep_nulls=False)
        tags = Categories.from_cells(texts_of(items), Gaps()).distinct()
        names = [f"{name}={level}" for level in tags.levels]
        is_tag = tags.codes >= 0
        rows, codes = np.repeat(np.arange(len(column)), sizes)[is_tag], tags.codes[is_tag]
        # An option or a key may have a tag's name.
        is_taken = np.fromiter(map(self._keys.is_taken, names), bool, len(names))
        self.is_doubtful[rows[is_taken[codes]]] = True
        self._extras.append(Extras(rows, codes.astype(np.intp), names, np.ones(len(rows))))
