"""From the frames of one file to blocks."""

from __future__ import annotations

import csv
import io
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from streamlearn import Block, DataWarning, Request
from streamlearn.schema import Dates, Kind, Notation
from streamlearn_plugins.sources.tabular.batch import CellBatch
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.keyed_rows import Flat, KeyColumns
from streamlearn_plugins.sources.tabular.nesting import BeyondLimitError, Tag, flatten
from streamlearn_plugins.sources.tabular.roles import assign_roles, required_columns

from .columns import as_floats, as_json, as_text, is_ragged, leaves, stored_index, zones_of

_MOST_TICKS = 2**63 - 1


class FrameRows:
    """Settles the roles of the columns from the `opening` frame, and then makes blocks."""

    def __init__(
        self,
        request: Request,
        notation: Notation,
        opening: pl.DataFrame,
        metadata: Mapping[str, str],
    ) -> None:
        self.notes: list[str] = []
        self._dropped, self._origin = frozenset(request.drop), request.origin
        self._overflowing: set[str] = set()
        columns = leaves(opening.get_columns(), self._dropped)
        self.header = _csv_line(columns)
        self._ragged = [n for n, c in columns.items() if is_ragged(c) and n not in self._dropped]
        names = [name for name in columns if name not in self._ragged]
        rows, _ = self._ragged_rows(columns)
        within = {key: None for row in rows for key, value in row.items() if value is not Tag}
        labels, named_index = stored_index(metadata, names)
        # The default target is the last of these, which should be a column of the table's own.
        names = [*within, *named_index, *(name for name in names if name not in named_index)]
        roles = assign_roles(request, names, self.notes, labels)
        self.target = roles.target or ""

        declared = [n for n, c in columns.items() if c.dtype in (pl.Categorical, pl.Enum)]
        declared = [name for name in declared if name not in request.numeric]
        request = replace(request, categorical=[*request.categorical, *declared])
        self._maker = BlockMaker(request, roles, notation, self.notes)
        asked = [self.target, roles.weight or "", *required_columns(request)]
        self._keyed = KeyColumns(roles.is_feature, [name for name in asked if name in within], {})
        self._unused = roles.unused - {*request.carry}
        self._kinds: dict[str, Kind] = {}
        for name, column in columns.items():
            if (
                column.dtype.is_temporal()
                and name not in self._unused
                and self._maker.takes_numbers(name)
            ):
                since = {pl.Time: " since midnight", pl.Duration: ""}.get(
                    type(column.dtype), " since 1970"
                )
                self.notes.append(f"{name!r} as seconds{since}")
                if since:
                    first = zones_of(column.drop_nulls().head(1)).sum()
                    self._kinds[name] = Dates(None, column.dtype != pl.Time, float(first))

    def block(self, frame: pl.DataFrame, offset: int) -> Block:
        """`offset` rows of the file precede `frame`."""
        columns = leaves(frame.get_columns(), self._dropped)
        columns = {name: self._in_range(name, column) for name, column in columns.items()}
        rows, spoilt = self._ragged_rows(columns)
        cells, extras = self._keyed.gather(rows, self._maker.takes_numbers) if rows else ({}, {})
        for name, column in columns.items():
            if name not in self._unused and name not in self._ragged:
                floats = as_floats(column) if self._maker.takes_numbers(name) else None
                cells[name] = as_text(column) if floats is None else floats

        def as_written(row: int) -> str:
            return _csv_line(as_text(column[row : row + 1])[0] for column in columns.values())

        lines = np.arange(offset + 1, offset + len(frame) + 1)
        return self._maker.block(
            CellBatch(
                columns=cells,
                kinds=self._kinds,
                zones={name: zones_of(columns[name]) for name in self._kinds},
                lines=lines,
                as_written=as_written,
                spoilt=spoilt,
                extras=extras,
            )
        )

    def _in_range(self, name: str, column: pl.Series) -> pl.Series:
        """polars gives the nearest time that nanoseconds can hold for one that they cannot."""
        if column.dtype != pl.Datetime("ns", getattr(column.dtype, "time_zone", None)):
            return column
        is_beyond = ~column.to_physical().is_between(-_MOST_TICKS, _MOST_TICKS, "none")
        if not is_beyond.any():
            return column
        if name not in self._overflowing:
            self._overflowing.add(name)
            warnings.warn(
                f"{self._origin}: the column {name!r} has times outside the years 1677 to 2262, "
                "which count as missing. To keep them, store it in microseconds.",
                DataWarning,
                stacklevel=2,
            )
        return column.clone().scatter(is_beyond.arg_true(), None)

    def _ragged_rows(self, columns: Mapping[str, pl.Series]) -> tuple[list[Flat], dict[int, str]]:
        rows, spoilt = [], {}
        cells = zip(*(as_json(columns[name]) for name in self._ragged), strict=True)
        for at, values in enumerate(cells):
            nested = {n: v for n, v in zip(self._ragged, values, strict=True) if v is not None}
            try:
                rows.append(flatten(nested, self._dropped))
            except BeyondLimitError as error:
                rows.append({})
                spoilt[at] = f"the row {error}"
        return rows, spoilt


def _csv_line(cells: Iterable[str | None]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
