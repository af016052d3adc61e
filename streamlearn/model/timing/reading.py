"""Reads the time stage out of a loop, in the data's own units."""

from __future__ import annotations

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import column_centres
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import held_columns
from streamlearn.engine.stages.history import FIRST_LENGTH, LEVER, REACH
from streamlearn.engine.stages.time_stage import WILD
from streamlearn.engine.time_state import CLOCK, NO_COLUMN, STEADY, STILL, WEEKDAYS
from streamlearn.model.effects.timing import Ramps, Timing


def held_times(loop: Loop) -> dict[int, float]:
    """Give the constant that the steady model sees in place of each column of times."""
    if not loop.is_auto:
        return {}
    ordered = loop.parts["ordered"]
    is_still = (ordered["hold"] == STILL) & np.isfinite(ordered["low"])
    return dict(zip(*(ordered[name][is_still].tolist() for name in ("column", "low")), strict=True))


def timing_of(loop: Loop) -> Timing | None:
    """Freeze the time stage, if it counts in an answer."""
    stage = loop.parts.get("time")
    if not (stage and stage["is_running"] and stage["is_solved"]):
        return None
    trust, typical, centres = float(stage["trust"]), loop.typical(), column_centres(loop)
    weights, slopes, ramps = trust * stage["weights"], np.zeros(len(centres)), []
    constant = trust * stage["intercept"] - weights[STEADY] * typical
    limits = {}
    for at in range(CLOCK, VECTOR_WIDTH):
        if (column := int(stage["sources"][at])) == NO_COLUMN:
            continue
        origin, low, high = stage["origins"][at], -np.inf, np.inf
        lowest, highest = stage["lowest"][at], stage["highest"][at]
        if stage["is_ordered"][at]:
            low, high = origin + lowest, origin + highest
            far = stage["far_weights"][at]
            ramps += [(column, far, low, -np.inf, low), (column, far, high, high, np.inf)]
        elif at != CLOCK and (room := WILD * (highest - lowest)):
            limits[column] = float(origin + lowest - room), float(origin + highest + room)
        ramps.append((column, weights[at], centres[column], low, high))
        slopes[column] += weights[at]
        constant += weights[at] * (centres[column] - origin)
    columns, *fields = np.reshape(ramps, (-1, len(Ramps._fields))).T
    return Timing(
        factor=float(1 - trust + weights[STEADY]),
        held_factor=1 - trust,
        is_held=np.isin(np.arange(len(centres)), held_columns(loop)),
        constant=float(constant),
        ramps=Ramps(columns.astype(np.int64), *fields),
        slopes=slopes,
        limits=limits,
        usual_seasons=stage["recent"][WEEKDAYS:].copy(),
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
    clocks, baselines = corners[np.argsort(corners[:, 0], kind="stable")].T
    low, high = stage["lowest"][CLOCK], stage["highest"][CLOCK]
    low, high = (low, min(high, latest)) if latest > 0 else (max(low, latest), high)
    kept = np.unique(clocks.clip(low, high))
    points = kept + stage["origins"][CLOCK]
    # The latest value itself is not behind the stream.
    points[kept == latest] = np.nextafter(points[kept == latest], -latest * np.inf)
    return points, np.interp(kept, clocks, baselines) - typical
