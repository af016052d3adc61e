"""Shows one mapping to feature plugins as a `Table`."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.contracts.parts import categories_of
from streamlearn.features.reading import RowReader
from streamlearn.features.series_keys import name_of, series_keys, spelt
from streamlearn.model.deriving.block_table import BlockTable
from streamlearn.schema import Dates, Kind, Schema
from streamlearn.schema.values import TIMES


class RowTable(BlockTable):
    """One mapping as a table. It is kept as `cells`, since making a block takes many times longer.

    `y` is its target, which is a label if it `has_label`.
    """

    y: Any = math.nan
    has_label = is_sparse = False
    # The keys whose text or dates the plugins meet for the first time.
    new_columns: Sequence[Hashable] = ()
    hidden = np.broadcast_to(np.int64(0), 1)

    def __init__(
        self, x: Mapping[Any, Any], reader: RowReader, seen: int, replaced: Collection[Hashable]
    ):
        self._start(reader, seen)
        schema, prose, self._gaps = reader.schema, {}, reader.schema.gaps
        if replaced:
            x = dict(x)
            prose = {key: x.pop(key) for key in replaced if isinstance(x.get(key), str)}
        known = reader.split_known(x)
        # Whether the cells mean all that the mapping does, even to a learner.
        self.is_settled = known is not None
        numbers, texts = known or reader.split_with_care(x, learning=False)
        self.cells: dict[Hashable, Any] = numbers | texts
        for key, text in prose.items():
            self.cells[key] = self._gaps.level(text) or math.nan
        if lost := [name for name in schema.series if name in x and name not in self.cells]:
            levels = zip(lost, name_of(x, lost, self._gaps), strict=True)
            self.cells.update({name: text or math.nan for name, text in levels})
        self.zones: dict[Hashable, float] = {}
        for key in numbers:
            kind = schema.kinds.get(key)
            if not (known or type(kind) is Dates):
                kind = _kind_of_date(key, x[key], kind, schema)
            if type(kind) is Dates and kind.dated:
                zone = Dates.zone(x[key])
                self.zones[key] = zone if zone == zone else kind.offset

    @property
    def block(self) -> Block:
        texts = {key: categories_of([self.cells[key]]) for key in self.texts()}
        names = [key for key in self.cells if key not in texts]
        numbers = np.array([[self.cells[key] for key in names]], float)
        target = categories_of([self.y]) if self.has_label else self._targets()
        return Block(target=target, numbers=numbers, names=names, categories=texts)

    def __len__(self) -> int:
        return 1

    @property
    def time(self) -> Hashable | None:
        return self._schema.time or next(iter(self.zones), None)

    def series(self) -> NDArray[np.int64]:
        return np.array([_series_key(*map(self.cells.get, self._schema.series))])

    def texts(self) -> list[Hashable]:
        return [key for key, cell in self.cells.items() if isinstance(cell, str)]

    def dates(self) -> Mapping[Hashable, NDArray[np.float64]]:
        return {key: np.array([zone]) for key, zone in self.zones.items()}

    def read_in(self, zones: Mapping[Hashable, NDArray[np.float64]]) -> None:
        self.zones = {key: zone.item() for key, zone in zones.items()}

    def columns_shown(self, known: Collection[Hashable]) -> Sequence[Hashable]:
        return self.new_columns

    def records(self) -> Sequence[Mapping[Any, Any]]:
        return [self.cells]

    def _has(self, key: Hashable) -> bool:
        return key in self.cells

    def _column(self, key: Hashable) -> NDArray[Any]:
        cell = self.cells.get(key, math.nan)
        return np.array([cell], object if isinstance(cell, str) else float)

    def _targets(self) -> NDArray[Any]:
        if self.has_label:
            return np.fromiter([self.y], object)
        return np.array([math.nan if self.y in self._gaps.codes else float(self.y)])


@functools.lru_cache(maxsize=2**17)
def _series_key(*cells: float | str | None) -> int:
    """Hash the series that has some values in the key's columns."""
    texts = (spelt(cell) if isinstance(cell, float) else cell for cell in cells)
    columns: dict[Hashable, Any] = dict(enumerate(categories_of([t or None]) for t in texts))
    return int(series_keys(Block(target=np.zeros(1), categories=columns), list(columns))[0])


def _kind_of_date(key: Hashable, cell: Any, noted: Kind | None, schema: Schema) -> Kind | None:
    """Give a cell's kind if it is a date, in a column that is not yet known to hold dates."""
    if type(cell) is str and noted is None and not schema.gaps.has(cell):
        return schema._judge_cells(key, [cell], is_numeric=False, is_typed=False)
    return Dates._of_value(cell) if isinstance(cell, TIMES) else None
