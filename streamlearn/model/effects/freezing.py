"""Reads a `Margin` out of a loop."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import front_of
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import held_columns
from streamlearn.engine.saved_state import saved_state
from streamlearn.engine.stages.history import FIRST_LENGTH, LEVER, REACH
from streamlearn.engine.term_state import LEVEL_SLOTS
from streamlearn.engine.time_state import CLOCK, NO_COLUMN, STEADY, WEEKDAYS
from streamlearn.model.effects.margin import Margin
from streamlearn.model.effects.timing import Ramps, Timing
from streamlearn.model.learner import Floats
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import axis_names, purified
from streamlearn.model.ranges import clipping_ranges


def margin_of(named: NamedLoop) -> Margin:
    """Freeze a loop, which must learn nothing meanwhile."""
    loop, names = named.loop, list(named.space.columns)
    found, size = loop.read_out(), named.space.names.size
    ranges = clipping_ranges(saved_state(loop), found, size)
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
    )
    if not loop.is_auto:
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
        timing=_timing_of(loop, columns.origins),
    )


def _slots_of(named: NamedLoop) -> dict[Hashable, dict[int, int]]:
    stage, slots = named.loop.parts["terms"], dict[Hashable, dict[int, int]]()
    roles, names = stage.parts["levels"]["role"], axis_names(stage, named.space)
    for feature in np.flatnonzero(roles).tolist():
        axis, slot = divmod(int(roles[feature]), LEVEL_SLOTS)
        slots.setdefault(names[axis], {})[feature] = slot
    return slots


def _timing_of(loop: Loop, centres: Floats) -> Timing | None:
    stage = loop.parts["time"]
    if not (stage["is_running"] and stage["is_solved"]):
        return None
    trust, typical = float(stage["trust"]), loop.typical()
    weights, ramps = trust * stage["weights"], []
    constant = trust * stage["intercept"] - weights[STEADY] * typical
    for at in range(CLOCK, VECTOR_WIDTH):
        if (column := int(stage["sources"][at])) == NO_COLUMN:
            continue
        origin, low, high = stage["origins"][at], -np.inf, np.inf
        if stage["is_ordered"][at]:
            low, high, far = (
                origin + stage["lowest"][at],
                origin + stage["highest"][at],
                stage["far_weights"][at],
            )
            ramps += [(column, far, low, -np.inf, low), (column, far, high, high, np.inf)]
        ramps.append((column, weights[at], centres[column], low, high))
        constant += weights[at] * (centres[column] - origin)
    columns, *fields = np.reshape(ramps, (-1, len(Ramps._fields))).T
    return Timing(
        factor=float(1 - trust + weights[STEADY]),
        held_factor=1 - trust,
        is_held=np.isin(np.arange(len(centres)), held_columns(loop)),
        constant=float(constant),
        ramps=Ramps(columns.astype(np.int64), *fields),
        clock=int(stage["sources"][CLOCK]),
        zone=float(stage["zone"]),
        waves=weights[WEEKDAYS:] if stage["has_time"] else None,
        curve=None if stage["has_time"] else _curve_of(stage, typical),
    )


def _curve_of(stage: Memory, typical: float) -> tuple[Floats, Floats] | None:
    """Give the corners of the history, over the part of the clock's range that it answers for."""
    history, latest = stage.parts["history"], stage["tick_last"]
    count = history["count"] - (2 * history["filled"] < FIRST_LENGTH << history["doublings"])
    if count <= LEVER or not latest:
        return None
    means = np.column_stack([history["clock"], history["baseline"]])[:count]
    means /= history["mass"][:count, None]
    ends = means[[0, -1]] + (REACH - 0.5) * (means[[0, -1]] - means[[LEVER, -2]])
    corners = np.vstack([ends[0], means, ends[1]])
    clocks, baselines = corners[np.argsort(corners[:, 0])].T
    low, high = stage["lowest"][CLOCK], stage["highest"][CLOCK]
    low, high = (low, min(high, latest)) if latest > 0 else (max(low, latest), high)
    kept = np.unique(clocks.clip(low, high))
    points = kept + stage["origins"][CLOCK]
    # The latest value itself is not behind the stream.
    points[kept == latest] = np.nextafter(points[kept == latest], -latest * np.inf)
    return points, np.interp(kept, clocks, baselines) - typical
