"""Reads a `Margin` out of a loop."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from streamlearn.engine.auto_memory import front_of
from streamlearn.engine.saved_state import saved_state
from streamlearn.engine.term_state import LEVEL_SLOTS
from streamlearn.model.effects.margin import Margin
from streamlearn.model.effects.timing import Ramps
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import axis_names, purified
from streamlearn.model.ranges import clipping_ranges
from streamlearn.model.timing.reading import timing_of


def margin_of(named: NamedLoop) -> Margin:
    """Freeze a loop, which must learn nothing meanwhile."""
    loop, names = named.loop, list(named.space.columns)
    found, size = loop.read_out(), named.space.vocabulary.size
    ranges = clipping_ranges(saved_state(loop), found, size)
    if blends := named.space.engine.blends:
        ranges[: len(names)] = -np.inf, np.inf
        found.centres[: len(names)] = (front_of(loop) if loop.is_auto else loop)["usual_blend"]
    fields = np.vstack([found.weights, found.centres, ranges.T])
    dense, sparse, tails = np.split(fields, [len(names), len(names) + len(found.ids)], axis=1)
    columns, (weights, limits) = Ramps(np.arange(len(names)), *dense), np.zeros((2, size))
    weights[found.ids], limits[found.ids] = sparse[0], sparse[-1]
    linear = Margin(
        constant=loop.intercept() + float(columns.weights @ columns.origins),
        names=names,
        columns=columns,
        gaps=np.zeros(len(names)),
        weights=weights,
        limits=limits,
        blends=blends,
    )
    if blends or not loop.is_auto:
        return linear
    flags, ordered = loop.home.parts["dense"]["flag"], loop.parts["ordered"]
    # An end that is NaN is open.
    lows, highs = np.fmax(ordered["low"], -np.inf), np.fmin(ordered["high"], np.inf)
    holds = {
        int(ordered["column"][at]): (lows[at], highs[at]) for at in ordered["hold"].nonzero()[0]
    }
    return replace(
        linear,
        gaps=weights[flags] * np.minimum(limits[flags], 1.0),
        tails=Ramps(found.tails // 2, *tails),
        holds=holds,
        codes=front_of(loop).parts["dense"]["missing_code"].copy(),
        tables=purified(named.steady_tables()),
        slots=_slots_of(named),
        offset=float(loop.parts["rarity"]["logit"]),
        timing=timing_of(loop),
    )


def _slots_of(named: NamedLoop) -> dict[Hashable, dict[int, int]]:
    stage, slots = named.loop.parts["terms"], dict[Hashable, dict[int, int]]()
    roles, names = stage.parts["levels"]["role"], axis_names(stage, named.space)
    for feature in np.flatnonzero(roles).tolist():
        axis, slot = divmod(int(roles[feature]), LEVEL_SLOTS)
        slots.setdefault(names[axis], {})[feature] = slot
    return slots
