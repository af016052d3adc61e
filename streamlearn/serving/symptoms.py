"""Measures the latest traffic: its gaps, its unknown keys and levels, and its means."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.features.gaps import is_gap
from streamlearn.model import LabelHead, Model
from streamlearn.model.bandit.head import BanditHead
from streamlearn.model.heads.head import Head
from streamlearn.model.vetting.unfamiliar import is_unseen
from streamlearn.schema import Numbers, Text
from streamlearn.serving.bodies import Row

# Each column and each label is a time series to whoever scrapes, and clients can add both.
_MOST_COLUMNS, _MOST_LABELS, _LONGEST_NAME = 200, 20, 200


def watched_columns(model: Model) -> list[str]:
    """List the first of the input's columns that the model uses. A count or a flag has no gaps."""
    model.note_kinds()
    schema, unused = model.schema, {*_roles(model), *model.derivation.columns}
    numeric = {*model.learner.space.columns, *schema.identifiers, *schema.series}
    names = [
        name
        for name, kind in schema.kinds.items()
        if isinstance(name, str) and name not in unused and len(name) <= _LONGEST_NAME
        if not isinstance(kind, Numbers) or (name in numeric and not kind.is_flag)
    ]
    return names[:_MOST_COLUMNS]


class RowSymptoms:
    """The shares of rows with `missing` or `unseen` values, by column, and with `unknown_keys`.

    A label that comes with nothing but its id is not counted among the `rows`.
    """

    def __init__(self, model: Model, rows: Collection[Row]):
        self._model, schema = model, model.schema
        if schema.id:
            of_label = {schema.id, schema.target, schema.weight, schema.time}
            rows = [row for row in rows if not of_label.issuperset(row)]
        self.rows = len(rows)
        self.missing: dict[str, float] = {}
        self.unseen: dict[str, float] = {}
        for name in watched_columns(model) if rows else ():
            cells = [row[name] if name in row else _nested(row, name) for row in rows]
            held = [cell for cell in cells if cell is not None and not is_gap(cell, schema.gaps)]
            self.missing[name] = (len(rows) - len(held)) / len(rows)
            if isinstance(schema.kinds[name], Text) and name not in model.derivation.replaced:
                self.unseen[name] = self._count_unseen(name, held) / len(rows)
        self.unknown_keys = self._count_unknown(rows) / len(rows) if rows else np.nan

    def _count_unseen(self, name: str, cells: list[Any]) -> int:
        space, gaps = self._model.learner.space, self._model.schema.gaps
        texts = Counter(str(cell) for cell in cells if not isinstance(cell, dict | list))
        return sum(n for text, n in texts.items() if is_unseen(space, name, gaps.level(text) or ""))

    def _count_unknown(self, rows: Collection[Row]) -> int:
        known, space = {*self._model.schema.kinds, *_roles(self._model)}, self._model.learner.space
        is_known = functools.cache(lambda key: key in known or space.is_numeric(key))
        # An object or a list is learnt under other names than its key.
        return sum(
            not all(isinstance(row[key], dict | list | None) or is_known(key) for key in row)
            for row in rows
        )


def mean_answers(head: Head, answers: Collection[Row]) -> dict[str, float]:
    """Give the mean prediction, or the mean chance of each watched label."""
    if isinstance(head, BanditHead):
        chosen = [answer["prediction"] for answer in answers]
        return {
            str(action)[:_LONGEST_NAME]: _mean([float(own == action) for own in chosen])
            for action in head.actions.known[:_MOST_LABELS]
        }
    if not isinstance(head, LabelHead):
        return {"": _mean([answer["prediction"] for answer in answers])}

    def chance(answer: Row, label: Any) -> Any:
        if len(head.answer_names()) == 1:
            return float(str(head.as_typed(answer["prediction"])) == str(head.as_typed(label)))
        return answer.get("probability" if head.has_pair else f"probability={label}")

    labels = zip(_watched_labels(head), head.class_names(), strict=False)
    return {name: _mean([chance(answer, label) for answer in answers]) for name, label in labels}


def mean_targets(head: Head, targets: Floats) -> dict[str, float]:
    """Give the mean target, or the share of each watched label."""
    if not isinstance(head, LabelHead):
        return {"": _mean(targets.tolist())}
    labels = enumerate(_watched_labels(head))
    return {name: _mean((1.0 * (targets == number)).tolist()) for number, name in labels}


def _watched_labels(head: LabelHead) -> list[str]:
    """Name the first classes. Of two, only the positive one is watched, and it needs no name."""
    names = [str(label)[:_LONGEST_NAME] for label in head.class_names()[:_MOST_LABELS]]
    return [""] if head.has_pair else names


def _mean(values: list[Any]) -> float:
    numbers = [value for value in values if isinstance(value, float)]
    return sum(numbers) / len(numbers) if numbers else np.nan


def _roles(model: Model) -> set[str | None]:
    schema = model.schema
    choices = schema._choice_columns if model.settings.is_bandit else ()
    return {schema.target, schema.weight, schema.id, *schema.drop, *choices}


def _nested(row: Any, name: str) -> Any:
    """Find the cell of a column such as `user.age`, or give None."""
    for key in name.split("."):
        row = row.get(key) if isinstance(row, dict) else None
    return row
