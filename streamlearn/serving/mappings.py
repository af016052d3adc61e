"""Picks the requests whose rows can go to the model as they are, like those of `predict_one`.

The source of JSON Lines is made for files, and takes milliseconds to start. It has the last word
on any row with a new key, a new label, or a value that needs judgement.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from streamlearn.contracts import Block, is_missing
from streamlearn.contracts.parts import categories_of
from streamlearn.features.gaps import is_gap
from streamlearn.model import Model
from streamlearn.schema import OPEN_ACTIONS, Category, Dates, Kind, Numbers, Text
from streamlearn.serving.bodies import Row

Test = Callable[[Any], bool]


class Mappings:
    """The fast path's test of each key's values. It expires when any other row is learnt."""

    def __init__(self, model: Model):
        model.note_kinds()
        self._schema = schema = model.schema
        self._labels = set(map(_spelt, model.head.class_names()))
        self._unused = {schema.target, schema.weight, schema.id, *schema.drop}
        numeric = {*model.learner.space.columns, *schema.identifiers, *schema.series}
        self._tests: dict[Hashable, Test] = {
            name: _test_for(kind)
            for name, kind in schema.kinds.items()
            if name not in model.derivation.columns
            and (name in numeric or not isinstance(kind, Numbers))
        }
        self._texts = [name for name in self._tests if isinstance(schema.kinds[name], Text)]
        self._tests |= dict.fromkeys(self._unused, lambda _: True)
        if model.settings.is_bandit:
            self._tests[OPEN_ACTIONS] = lambda cell: type(cell) is str and _is_action(cell)
        if schema.action:
            self._tests |= {schema.action: _is_action, schema.propensity_column: _is_number}

    def admits(self, rows: list[Row], is_labelled: bool) -> bool:
        """Say whether every row means the same as a mapping as it would in a file."""
        tests, key = self._tests, self._schema.id
        for row in rows:
            for name, cell in row.items():
                if name not in tests or not (cell is None or tests[name](cell)):
                    return False
            if key and key in row and not _is_text(row[key]):
                return False
            if key not in row and self._unused.issuperset(row):
                return False
        return not is_labelled or all(map(self._has_target, rows))

    def features(self, row: Row) -> dict[Hashable, Any]:
        """Copy a row without its unused keys, and with its text as a file's levels."""
        x: dict[Hashable, Any] = {k: cell for k, cell in row.items() if k not in self._unused}
        for name in self._texts:
            if x.get(name) is not None:
                level = self._schema.gaps.level(str(x[name]))
                x[name] = level and Category(level)
        return x

    def block(self, rows: list[Row], is_labelled: bool) -> Block:
        """Join rows that were admitted, with their targets, weights and ids set apart."""
        schema = self._schema
        targets = [row[schema.target or ""] if is_labelled else None for row in rows]
        labels = (None if target is None else _spelt(target) for target in targets)
        weights = [row[schema.weight] for row in rows] if is_labelled and schema.weight else None
        return Block(
            target=categories_of(labels) if self._labels else np.array(targets, float),
            records=list(map(self.features, rows)),
            weight=None if weights is None else np.array(weights, float),
            carried={schema.id: [str(row.get(schema.id, "")) for row in rows]} if schema.id else {},
        )

    def _has_target(self, row: Row) -> bool:
        schema, target = self._schema, row.get(self._schema.target or "")
        weight = row.get(schema.weight, -1) if schema.weight else 1
        if not (_is_number(weight) and weight >= 0):
            return False
        if target is None or is_gap(target, schema.gaps):
            return False
        return _spelt(target) in self._labels if self._labels else _is_number(target)


def _test_for(kind: Kind) -> Test:
    if isinstance(kind, Dates):
        return lambda cell: type(cell) is str and kind.read(cell) is not None
    if not isinstance(kind, Numbers):
        return _is_text
    if kind.unit == "%":
        # A bare number cannot say whether it is a percentage or a share.
        return lambda _: False
    return lambda cell: type(cell) in (float, bool) or _is_number(cell)


def _is_number(cell: Any) -> bool:
    return type(cell) in (float, int) and abs(cell) <= sys.float_info.max


def _is_text(cell: Any) -> bool:
    """Say whether it is text with nothing to escape, or a whole number that may be a code."""
    return type(cell) is int or (type(cell) is str and (cell.isascii() or cell.isprintable()))


def _is_action(cell: Any) -> bool:
    return type(cell) is str and cell.isprintable() and not is_missing(cell)


def _spelt(label: Any) -> str:
    return str(label).lower() if type(label) is bool else str(label)
