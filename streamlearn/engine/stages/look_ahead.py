"""Prefetches the next row's memory, a little at a time so as to overlap with the arithmetic."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import prefetch, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages import plugin
from streamlearn.engine.state import Model

_NUMBERS_AHEAD = 256
# How often the auto loop calls `look_ahead` in a row.
_INSTALMENTS = 6


def expect_row(model: Model, numbers: Column[float], features: Column[int], count: int) -> None:
    upcoming = model.upcoming
    upcoming.numbers = numbers
    upcoming.features = features
    upcoming.count = count
    upcoming.instalment = count // _INSTALMENTS + 1


def expect_number(model: Model, column: int) -> None:
    prefetch(model.upcoming.numbers, column + _NUMBERS_AHEAD)


def look_ahead(model: Model) -> None:
    if model.upcoming.count:
        _fetch(model, model.upcoming.instalment)


def finish_looking_ahead(model: Model) -> None:
    _fetch(model, model.upcoming.count)


def _fetch(model: Model, most: int) -> None:
    upcoming, sparse = model.upcoming, model.sparse
    features, count = upcoming.features, most if most < upcoming.count else upcoming.count
    for position in range(count):
        prefetch(sparse.primal, features[position])
        prefetch(sparse.seen, features[position])
        if plugin.has_link():
            prefetch(sparse.dual, features[position])
    upcoming.features = tail(features, count)
    upcoming.count -= count
