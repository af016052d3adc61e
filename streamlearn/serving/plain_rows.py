"""The fast path for JSON rows that hold only what the model's schema already explains.

The reader of JSON Lines takes a millisecond to start on a request, as it is made for files. A plain
row needs none of its judgement. Any other row goes to that reader, which has the last word.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlearn.contracts import Block
from streamlearn.contracts.block import categories_of
from streamlearn.features.gaps import with_gaps
from streamlearn.model import Model
from streamlearn.schema import Dates, Numbers, Text

_FLOATS, _NUMBERS = frozenset({float}), frozenset({float, int, bool, type(None)})
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_LONGEST_LEVEL_CACHED = 100


class Plain(NamedTuple):
    """One row's cells, in the order of the model's columns."""

    numbers: list[float]
    levels: list[str | None]
    target: float | str | None
    weight: float
    id: str
    zones: list[float]


class _NotPlainError(Exception):
    pass


class PlainRows:
    """It is good until the model learns a row that is not plain."""

    def __init__(self, model: Model):
        model.note_kinds()
        self._schema = schema = model.schema
        self._has_labels = model.head.has_labels
        self._gaps = gaps = schema.gaps
        self._labels = set(map(_spelt, model.head.class_names()))
        self._others = {schema.target, schema.weight, schema.id, *schema.drop} - {None}
        unused = {*self._others, *model.derivation.columns}
        kinds = {name: kind for name, kind in schema.kinds.items() if name not in unused}
        dense = {*model.learner.space.columns, *schema.identifiers}
        numeric = {
            name: kind
            for name, kind in kinds.items()
            # A bare number cannot say whether it is a percentage or a share.
            if name in dense and isinstance(kind, Numbers) and kind.unit != "%"
        }
        self._numeric = list(numeric)
        self._absent = [0.0 if kind.is_flag else math.nan for kind in numeric.values()]
        self._dates = {n: k for n, k in kinds.items() if isinstance(k, Dates) and k.dated}
        self._texts = [name for name, kind in kinds.items() if isinstance(kind, Text)]
        self._names = [*self._numeric, *self._dates]
        self._keys = {*self._names, *self._texts, *self._others}
        self._cached_level = functools.lru_cache(1 << 12)(lambda cell: gaps.level(_text(cell)))

    def read(self, rows: Sequence[dict[str, Any]], is_labelled: bool) -> list[Plain] | None:
        """None unless every row is plain."""
        try:
            return [self._read(row, is_labelled) for row in rows]
        except (_NotPlainError, OverflowError):
            return None

    def features(self, given: dict[Any, Any], row: Plain) -> dict[Hashable, Any]:
        """As `predict_one` takes them. Dates stay text, so that feature plugins know them."""
        x: dict[Hashable, Any] = dict(zip(self._numeric, row.numbers, strict=False))
        x.update(zip(self._texts, row.levels, strict=True))
        for name in self._dates:
            x[name] = given.get(name)
        return x

    def block(self, rows: Sequence[Plain]) -> Block:
        """What the reader of JSON Lines would give."""
        numbers, levels, targets, weights, ids, zones = zip(*rows, strict=True)
        block = Block(
            target=categories_of(targets) if self._has_labels else np.array(targets, float),
            numbers=np.array(numbers, float),
            names=self._names,
            categories=dict(
                zip(self._texts, map(categories_of, zip(*levels, strict=True)), strict=True)
            ),
            weight=np.array(weights) if self._schema.weight else None,
            carried={self._schema.id: list(ids)} if self._schema.id else {},
            zones=dict(zip(self._dates, np.array(zones).T, strict=True)),
        )
        return with_gaps(block, self._gaps)

    def _read(self, row: dict[str, Any], is_labelled: bool) -> Plain:
        schema = self._schema
        key = _text(row.get(schema.id)) if schema.id else ""
        if not self._keys.issuperset(row) or (self._others.issuperset(row) and not key):
            raise _NotPlainError
        numbers: list[Any] = list(map(row.get, self._numeric, self._absent))  # type: ignore[arg-type]
        if not _FLOATS.issuperset(map(type, numbers)):
            if not _NUMBERS.issuperset(map(type, numbers)):
                raise _NotPlainError
            numbers = [math.nan if number is None else float(number) for number in numbers]
        get: Callable[[Any], Any] = row.get
        if self._dates:
            numbers += [_seconds(get(name), kind) for name, kind in self._dates.items()]
        levels = list(map(self._level, map(get, self._texts)))
        zones = [Dates.zone(get(name)) for name in self._dates]
        if not is_labelled:
            return Plain(numbers, levels, None, 1.0, key, zones)
        weight = _finite(get(schema.weight)) if schema.weight else 1.0
        if weight < 0:
            raise _NotPlainError
        return Plain(numbers, levels, self._target(get(schema.target)), weight, key, zones)

    def _level(self, cell: Any) -> str | None:
        if type(cell) is str and len(cell) < _LONGEST_LEVEL_CACHED:
            return self._cached_level(cell)
        return self._gaps.level(_text(cell))

    def _target(self, cell: Any) -> float | str:
        target = _spelt(cell) if self._has_labels else _finite(cell)
        if cell is None or target in self._gaps.codes:
            raise _NotPlainError
        if isinstance(target, str) and not (target in self._labels and self._level(target)):
            raise _NotPlainError
        return target


def _spelt(label: Any) -> str:
    return str(label).lower() if type(label) is bool else str(label)


def _text(cell: Any) -> str:
    if cell is None:
        return ""
    if type(cell) is int or (type(cell) is str and (cell.isascii() or cell.isprintable())):
        return str(cell)
    raise _NotPlainError


def _finite(cell: Any) -> float:
    if type(cell) not in (float, int) or not math.isfinite(cell):
        raise _NotPlainError
    return float(cell)


def _seconds(cell: Any, kind: Dates) -> float:
    if cell is None:
        return math.nan
    if type(cell) is not str or not _ISO_DATE.match(cell) or (seconds := kind.read(cell)) is None:
        raise _NotPlainError
    return seconds
