"""What each input column does to the answers, over a sample of the rows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.features.loops.state import COMMON_ROWS
from streamlearn.model.reasons import explaining
from streamlearn.session import Outcome

_LEVELS_SHOWN, _GROUPS = 15, 24
_PLAIN_NAMES: dict[Hashable, str] = {
    explaining.LEVEL: "(recent errors)",
    explaining.OWN_PAST: "(earlier targets)",
    explaining.LIMIT: "(clipping of the answer)",
    explaining.LATEST_ROWS: "(learnt from the latest rows)",
}


class ColumnEffect(NamedTuple):
    """A column's mean `size` of effect, and its mean effect in some groups of rows.

    A group is one of the commonest levels, or a stretch of numbers, for which `points` has the
    mean. Gaps come last, under None. No group has so few rows that it could give one away.
    """

    name: Hashable
    size: float
    points: list[str | float | None]
    effects: Floats
    shares: Floats


@np.errstate(all="ignore")
def column_effects(outcome: Outcome, count: int) -> list[ColumnEffect]:
    """Give the effects of the `count` columns that matter most, for the first of many labels."""
    if not outcome.sample:
        return []
    model, block = outcome.model, outcome.sample.answers().block
    names, effects = explaining.effects_by_column(model, block)
    # These rows may be unlike the learnt ones, as when a model is evaluated.
    effects -= effects.mean(axis=0)
    sizes, found = np.nan_to_num(abs(effects).mean(axis=0)), []
    block = model.learner.space.reader.read_block(block)
    for at in np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]:
        points, groups = _groups(block, names[at], names[at] in model.learner.space.ids)
        rows, sums = (np.bincount(groups, each, len(points)) for each in (None, effects[:, at]))
        shown = np.flatnonzero(rows[: len(points)] >= COMMON_ROWS)
        means, shares = sums[shown] / rows[shown], rows[shown] / len(block)
        name = _PLAIN_NAMES.get(names[at], names[at])
        found.append(ColumnEffect(name, sizes[at], [points[i] for i in shown], means, shares))
    return found


def _groups(block: Block, name: Hashable, is_id: bool) -> tuple[list[str | float | None], Integers]:
    """Give a column's points, and each row's place among them. That may lie beyond the last."""
    if column := block.categories.get(name):
        return _commonest(column.distinct())
    numbers = block.numbers_of(name)
    if numbers is None or not (is_known := np.isfinite(numbers)).any():
        return [], np.zeros(len(block), int)
    if is_id:
        ids, codes = np.unique(numbers, return_inverse=True)
        return _commonest(Categories(np.where(is_known, codes, -1), [f"{n:.16g}" for n in ids]))
    edges = np.unique(known := numbers[is_known])
    if len(edges) > _GROUPS:
        edges = np.unique(np.quantile(known, np.arange(_GROUPS) / _GROUPS, method="lower"))
    groups = np.where(is_known, edges.searchsorted(numbers, "right") - 1, len(edges))
    means = np.bincount(groups[is_known], known) / np.bincount(groups[is_known])
    return [*means.tolist(), None], groups


def _commonest(column: Categories) -> tuple[list[str | float | None], Integers]:
    rows = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
    commonest = np.argsort(-rows, kind="stable")[:_LEVELS_SHOWN]
    places = np.full(len(rows) + 1, len(commonest) + 1)
    places[commonest], places[-1] = np.arange(len(commonest)), len(commonest)
    return [*(column.levels[at] for at in commonest.tolist()), None], places[column.codes]
