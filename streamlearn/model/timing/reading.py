"""The time stage as a change to the steady model, in the data's own units."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import front_of
from streamlearn.engine.ordered_columns import held_columns
from streamlearn.engine.time_state import CLOCK, NO_COLUMN, STEADY, STILL


@dataclass(frozen=True)
class Adjustment:
    """The structure is `scale * steady + constant + slopes · x`, plus the seasons.

    `slopes` are by dense column, for the lags and the columns that are in order. The seasons are 0
    on average over recent rows.
    """

    scale: float = 1.0
    constant: float = 0.0
    slopes: dict[int, float] = field(default_factory=dict)


def held_times(loop: Loop) -> dict[int, float]:
    """Give the constant that the steady model sees in place of each column of times."""
    if not loop.is_auto:
        return {}
    ordered = loop.parts["ordered"]
    is_still = (ordered["hold"] == STILL) & np.isfinite(ordered["low"])
    return dict(zip(*(ordered[name][is_still].tolist() for name in ("column", "low")), strict=True))


def adjustment_of(loop: Loop) -> Adjustment:
    """Read what the time stage makes of the steady answer."""
    stage = loop.parts.get("time")
    if not (stage and stage["is_running"] and stage["is_solved"]):
        return Adjustment()
    trust, weights = float(stage["trust"]), stage["weights"]
    constant = stage["intercept"] - weights[STEADY] * loop.typical()
    constant += weights[VECTOR_WIDTH:] @ stage["recent"][VECTOR_WIDTH:]
    slopes: defaultdict[int, float] = defaultdict(float)
    # The stage takes the held columns out of the steady answer, and has its own slopes.
    times, centres = held_times(loop), front_of(loop).parts["dense"]["centre"]
    for column in held_columns(loop):
        if slope := weights[STEADY] * loop.slope(column):
            constant -= slope * (times.get(column, 0.0) - centres[column])
            slopes[column] -= 0.0 if column in times else trust * slope
    for at in range(CLOCK, VECTOR_WIDTH):
        if stage["sources"][at] != NO_COLUMN and weights[at]:
            slopes[int(stage["sources"][at])] += float(trust * weights[at])
            constant -= weights[at] * stage["origins"][at]
    return Adjustment(
        float(1 + trust * (weights[STEADY] - 1)), float(trust * constant), dict(slopes)
    )
