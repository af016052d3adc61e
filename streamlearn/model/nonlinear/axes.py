"""Maintains the terms' axes: which columns and levels have one, and where their knots lie."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Loop
from streamlearn.engine.memory import Memory
from streamlearn.engine.term_state import (
    CATEGORY,
    LEVEL_SLOTS,
    LINEAR,
    MOST_KNOTS,
    TEST_BINS,
)
from streamlearn.features import FeatureSpace
from streamlearn.model.nonlinear import layout

_KNOTS_PER_CUBE_ROOT = 1.25
# How many numbers are taken up at first, at each later checkpoint, and in all.
_FIRST_NUMBERS, _MORE_NUMBERS, _MOST_NUMBERS = 64, 8, 128
_MOST_CATEGORIES, _MOST_LEVELS = 64, 20_000


def new_axis(stage: Memory, source: int) -> int:
    axes = stage.parts["axes"]
    axes.reserve(axes.size + 1)
    axes["count"], axis = axes.size, axes["axis"][-1]
    axis["source"], axis["bins"], axis["slots"] = source, TEST_BINS + 1, 1
    if source != CATEGORY:
        layout.set_knots(axis, np.zeros(1))
    return axes.size - 1


def add_numbers(loop: Loop, stage: Memory, space: FeatureSpace) -> None:
    """Give axes to more numeric columns, those with the largest linear effects first."""
    sources = stage.parts["axes"]["axis"]["source"]
    taken = sources[sources >= 0]
    room = min(max(_FIRST_NUMBERS - len(taken), _MORE_NUMBERS), _MOST_NUMBERS - len(taken))
    if room > 0 and len(taken) + len(space.ids) < len(space.columns):
        numbers = [at for key, at in space.columns.items() if key not in space.ids]
        left = np.setdiff1d(numbers, taken)
        if len(left) > room:
            found = loop.read_out()
            left = left[np.argsort(-abs(found.weights[left] * found.spreads[left]), kind="stable")]
        for column in sorted(left[:room].tolist()):
            new_axis(stage, column)


def update_levels(loop: Loop, stage: Memory, space: FeatureSpace) -> dict[int, Any]:
    """Give slots to the levels that have recurred. Return the mover of each axis that has grown."""
    axes, levels, movers = stage.parts["axes"], stage.parts["levels"], {}
    if not axes.size:
        new_axis(stage, LINEAR)
    by_column = space.vocabulary.features_by_column(_MOST_LEVELS)
    for _, features in sorted(by_column.items(), key=lambda item: repr(item[0])):
        if len(features) < 2:
            continue
        known = features < levels.size
        roles = np.zeros(len(features), np.int64)
        roles[known] = levels["role"][features[known]]
        at = int(roles.max()) // LEVEL_SLOTS
        if axes["axis"]["slots"][at] == LEVEL_SLOTS:
            continue
        counts = loop.rows_with(features)
        waiting = np.flatnonzero((roles == 0) & (counts > 1)).tolist()
        is_full = np.count_nonzero(axes["axis"]["source"] == CATEGORY) >= _MOST_CATEGORIES
        if not waiting or (is_full and not at):
            continue
        at = at or new_axis(stage, CATEGORY)
        names = dict(zip(waiting, map(str, space.vocabulary.named(features[waiting])), strict=True))
        axis = axes["axis"][at]
        waiting.sort(key=lambda n: (-counts[n], names[n]))
        if len(chosen := features[waiting[: LEVEL_SLOTS - axis["slots"]]]):
            old, axis["slots"] = int(axis["slots"]), axis["slots"] + len(chosen)
            levels.reserve(int(chosen.max()) + 1)
            levels["role"][chosen] = at * LEVEL_SLOTS + np.arange(old, axis["slots"])
            levels["count"] = levels.size
            axis["bins"] = min(max(2 ** int(axis["slots"] - 1).bit_length(), 4), 32)
            # A level starts from what it had as one of the others, but with fresh steps.
            movers[at] = np.append(np.arange(old), np.zeros(len(chosen), int))
    return movers


def _quantiles(axes: Any, shares: Floats) -> Floats:
    totals = axes["counts"].cumsum(axis=1)
    wanted = shares * totals[:, -1:]
    places = [own.searchsorted(ranks) for own, ranks in zip(totals, wanted, strict=True)]
    values: Floats = axes["values"][np.arange(len(axes))[:, None], places]
    return values


def move_knots(axes: Any, used: set[int], rows: int) -> dict[int, Floats]:
    """Put each used axis's knots at its quantiles, or at its values if they are few."""
    count, movers = min(int(_KNOTS_PER_CUBE_ROOT * rows ** (1 / 3)), MOST_KNOTS), {}
    quantiles = _quantiles(axes, np.arange(count - 1) / (count - 1)) if used else np.zeros(0)
    sources, sketched, values = axes["source"], axes["sketched"], axes["values"]
    for at in used:
        if sources[at] == CATEGORY or not sketched[at]:
            continue
        axis, knots = axes[at], values[at, : sketched[at]].tolist()
        if len(knots) > min(2 * count, MOST_KNOTS):
            knots = [*quantiles[at].tolist(), knots[-1]]
        knots, old = sorted(set(knots)), layout.knots_of(axis)
        if knots != old.tolist():
            movers[at] = layout.shares_at(old, np.array([*knots, np.nan]))
            layout.set_knots(axis, np.array(knots))
    return movers


def set_edges(axes: Any) -> None:
    """Set the bins in which each number is tested, around its quantiles or its few values."""
    centres = _quantiles(axes, (2 * np.arange(TEST_BINS) + 1) / (2 * TEST_BINS))
    own = np.where(
        np.arange(TEST_BINS) < axes["sketched"][:, None], axes["values"][:, :TEST_BINS], np.inf
    )
    centres = np.where(axes["sketched"][:, None] <= TEST_BINS, own, centres)
    axes["edges"][:, :-1], axes["edges"][:, -1] = (centres[:, 1:] + centres[:, :-1]) / 2, np.inf
