"""From the frames of one file to blocks."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import Block, Request
from streamlearn.schema import Dates, Kind, Notation
from streamlearn_plugins.sources.common import warn
from streamlearn_plugins.sources.tabular.batch import MOST_CELLS_IN_A_BATCH, CellBatch
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.key_columns import KeyColumns
from streamlearn_plugins.sources.tabular.nested_columns import FlatColumns
from streamlearn_plugins.sources.tabular.nesting import BeyondLimitError, Flat, Tag, flatten
from streamlearn_plugins.sources.tabular.roles import assign_roles, required_columns

from .columns import (
    as_floats,
    as_json,
    as_text,
    is_ragged,
    leaves,
    plain_type,
    stored_index,
    zones_of,
)

_MOST_TICKS = 2**63 - 1


class FrameReader:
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
        columns = leaves(opening, self._dropped)
        self.header = _csv_line(columns)
        self._ragged = [n for n, c in columns.items() if is_ragged(c) and n not in self._dropped]
        names = [name for name in columns if name not in self._ragged]
        rows, _ = self._ragged_rows(columns, np.arange(len(opening)))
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
        self._keys = KeyColumns(self._maker, [name for name in asked if name in within], {})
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

    def blocks(self, frame: pl.DataFrame, offset: int) -> Iterator[Block]:
        """Cut a frame into blocks of a few megabytes. `offset` rows of the file precede it."""
        done = 0
        while done < len(frame):
            most = MOST_CELLS_IN_A_BATCH // frame.width + 1
            part = frame.slice(done, self._keys.most_rows(frame.width) if self._ragged else most)
            yield self.block(part, offset + done, is_opening=False)
            done += len(part)

    def block(self, frame: pl.DataFrame, offset: int, is_opening: bool) -> Block:
        """Make one block. The lists of the opening one are read by row, to settle their keys."""
        columns = leaves(frame, self._dropped)
        columns = {name: self._in_range(name, column) for name, column in columns.items()}
        flat = FlatColumns(len(frame), self._keys, self._dropped)
        for name in self._ragged:
            if is_opening or (dtype := plain_type(columns[name].dtype)) is None:
                flat.is_doubtful[:] = True
            else:
                flat.add(name, columns[name].cast(dtype))
        rows, spoilt = self._ragged_rows(columns, np.flatnonzero(flat.is_doubtful))
        cells, extras = self._keys.gather(rows, flat.is_doubtful, flat.cells)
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
                extras=[extras, *flat.extras],
            )
        )

    def _in_range(self, name: str, column: pl.Series) -> pl.Series:
        """Make null the times that polars has clipped to the range of nanoseconds."""
        if column.dtype != pl.Datetime("ns", getattr(column.dtype, "time_zone", None)):
            return column
        is_beyond = ~column.to_physical().is_between(-_MOST_TICKS, _MOST_TICKS, "none")
        if not is_beyond.any():
            return column
        if name not in self._overflowing:
            self._overflowing.add(name)
            warn(
                f"{self._origin}: the column {name!r} has times outside the years 1677 to 2262, "
                "which count as missing. To keep them, store it in microseconds."
            )
        return column.clone().scatter(is_beyond.arg_true(), None)

    def _ragged_rows(
        self, columns: Mapping[str, pl.Series], places: NDArray[np.intp]
    ) -> tuple[list[Flat], dict[int, str]]:
        """Flatten the lists and maps of some rows in Python. Also say why any cannot be."""
        rows, spoilt = [], {}
        cells = zip(*(as_json(columns[name].gather(places)) for name in self._ragged), strict=True)
        for at, values in zip(places.tolist(), cells, strict=False):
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
