"""From the lines below `@data` to blocks."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from streamlearn import Block, Fault, Request
from streamlearn.schema import Dates, Gaps, Notation, Numbers
from streamlearn_plugins.sources.tabular.batch import CellBatch
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.extras import Extras, sparse_rows
from streamlearn_plugins.sources.tabular.roles import assign_roles

from .header import Attribute
from .syntax import BadRowError, cells_in, entries_in, row_in

# No text holds it, so it can part cells that hold commas.
_BETWEEN = "\0"
_NUMBERS = Numbers("point", magnitudes="")
_NAMED_ZONE = re.compile(r"(?<![A-Za-z])[A-Z]{3,4}(?:[-+][0-9:]+)?(?![A-Za-z])")
_NO_GAPS = Gaps(())


class ArffReader:
    """Makes blocks of data lines. Whether or not it `is_sparse`, a row may be in either form."""

    def __init__(
        self, request: Request, attributes: Sequence[Attribute], is_sparse: bool, notes: list[str]
    ) -> None:
        self._attributes, self._is_sparse, self._gaps = attributes, is_sparse, request.schema.gaps
        self._roles = roles = assign_roles(request, [a.name for a in attributes], notes)
        self.target = roles.target or ""
        texts = [a.name for a in attributes if a.kind == "text" and a.name not in request.numeric]
        numeric = [a.name for a in attributes if a.kind != "text"]
        self._asked = frozenset(request.categorical).difference(request.optional)
        self._forced = frozenset(request.numeric)
        self._asked |= frozenset(request.schema.categorical)
        request = replace(
            request,
            categorical=[*request.categorical, *texts],
            numeric=[*request.numeric, *numeric],
        )
        self._maker = BlockMaker(request, roles, Notation("arff", "point"), notes)
        # A level that is declared is no gap, though it is spelt like one. It was in format 2.
        if self._gaps.is_usual and "format" not in request.conventions:
            for attribute in attributes:
                if any(map(self._gaps.has, filter(None, attribute.levels))):
                    self._maker.level_gaps[attribute.name] = _NO_GAPS
        self._fields = {roles.target, roles.weight, *request.carry}

    def block(self, lines: Sequence[str], numbers: Sequence[int]) -> Block:
        rows: list[str | dict[int, str]] = []
        spoilt, weights = {}, np.ones(len(lines))
        for at, line in enumerate(lines):
            try:
                text, weights[at] = row_in(line)
                rows.append(self._entries(text) if self._is_sparse else self._joined(text))
            except BadRowError as error:
                rows.append({} if self._is_sparse else _BETWEEN * (len(self._attributes) - 1))
                spoilt[at] = f"the row {error}"
        batch = CellBatch(
            columns={},
            lines=np.array(numbers, np.intp),
            as_written=lines.__getitem__,
            spoilt=spoilt,
        )
        block = self._sparse(rows, batch) if self._is_sparse else self._dense(rows, batch)  # type: ignore[arg-type]
        if (weights == 1).all():
            return block
        return replace(block, weight=weights if block.weight is None else weights * block.weight)

    def _cells(self, text: str) -> list[str]:
        width = len(self._attributes)
        cells = cells_in(text, width)
        # MOA ends each row with a comma.
        if len(cells) == width + 1 and text.endswith(","):
            cells.pop()
        if len(cells) != width:
            raise BadRowError(f"has {len(cells)} values where {width} are expected")
        return cells

    def _joined(self, text: str) -> str:
        width = len(self._attributes)
        if text.startswith("{"):
            entries = entries_in(text, width)
            cells = (entries.get(at, a.default) for at, a in enumerate(self._attributes))
            return _BETWEEN.join(cells)
        bare = text.removesuffix(",")
        if bare.count(",") == width - 1 and "'" not in text and '"' not in text and "?" not in text:
            return bare.replace(",", _BETWEEN)
        return _BETWEEN.join(self._cells(text))

    def _entries(self, text: str) -> dict[int, str]:
        if text.startswith("{"):
            return entries_in(text, len(self._attributes))
        return dict(enumerate(self._cells(text)))

    def _dense(self, rows: Sequence[str], batch: CellBatch) -> Block:
        width = len(self._attributes)
        cells = pl.Series(rows).str.split_exact(_BETWEEN, width - 1).struct.unnest()
        columns = {a.name: _column(a, c) for a, c in zip(self._attributes, cells, strict=True)}
        return self._maker.block(replace(batch, columns=columns))

    def _sparse(self, rows: Sequence[Mapping[int, str]], batch: CellBatch) -> Block:
        columns = {
            a.name: _column(a, pl.Series([row.get(at, a.default) for row in rows]))
            for at, a in enumerate(self._attributes)
            if a.name in self._fields
        }
        block = self._maker.block(replace(batch, columns=columns))
        faults, features = list(block.faults), []
        for number, row in enumerate(rows):
            found = {}
            for at, text in row.items():
                attribute = self._attributes[at]
                if self._roles.is_feature(attribute.name):
                    name, value = self._feature(attribute, text)
                    if value is None:
                        reason = f"{text[:40]!r} in column {name!r} is not a number"
                        faults.append(Fault(row=number, reason=reason, skipped=False, column=name))
                    if value != 0:
                        found[name] = math.nan if value is None else value
            features.append(found)
        names = [name for row in features for name in row]
        values = np.array([value for row in features for value in row.values()], np.float64)
        owners = np.repeat(np.arange(len(rows)), list(map(len, features)))
        matrix = sparse_rows([Extras(owners, np.arange(len(names)), names, values)], len(rows))
        faults.sort(key=lambda fault: fault.row)
        block = block.without(block.feature_names())
        return replace(block, sparse=matrix, is_sparse=True, faults=faults)

    def _feature(self, attribute: Attribute, text: str) -> tuple[str, float | None]:
        """Give a sparse entry's name and value. A nominal attribute's first level is its zero."""
        name = attribute.name
        is_text = attribute.kind == "text" and attribute.levels != ("0", "1")
        if name in self._asked or (is_text and name not in self._forced):
            level = self._maker.level_gaps.get(name, self._gaps).level(text)
            return f"{name}={level}", float(level not in (None, attribute.default))
        if attribute.kind == "date":
            return name, Dates().read(_in_iso(text, attribute.pattern))
        try:
            return name, float(text)
        except ValueError:
            return name, math.nan if self._gaps.has(text) else _NUMBERS.read(text)


def _column(attribute: Attribute, cells: pl.Series) -> pl.Series:
    if attribute.pattern:
        cells = pl.Series([_in_iso(text, attribute.pattern) for text in cells], dtype=pl.String)
    return cells.replace("", None)


def _in_iso(text: str, pattern: str) -> str:
    written = _NAMED_ZONE.sub(_as_offset, text) if "%z" in pattern else text
    with contextlib.suppress(ValueError, re.error):
        return datetime.strptime(written.strip(), pattern).isoformat()
    return text


def _as_offset(name: re.Match[str]) -> str:
    """Write a zone such as `PST` as `strptime` reads it. Any other word is left as it is."""
    if math.isnan(seconds := Dates.zone(f"00:00 {name[0]}")):
        return name[0]
    hours, minutes = divmod(int(abs(seconds)) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}{minutes:02}"
