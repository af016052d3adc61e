"""The time stage as a change to the steady model, in the data's own units."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Engine
from streamlearn.engine.time_state import CLOCK, NO_COLUMN, STEADY
from streamlearn.model.timing.regression import Floats


@dataclass(frozen=True)
class Adjustment:
    """The structure is `scale * steady + constant + slopes · x`, plus the trend and the seasons.

    `slopes` are by dense column, for the lags and the plain numbers that are in order. The trend
    of a time is 0 at the latest one learnt, and its seasons are 0 on average over recent rows.
    """

    scale: float = 1.0
    constant: float = 0.0
    slopes: dict[int, float] = field(default_factory=dict)


def held_values(engine: Engine) -> dict[int, float]:
    """Give the value at which the steady model now sees each column that is held."""
    ordered = engine.state.parts["ordered"]
    values = np.clip(ordered["last"], ordered["low"], ordered["high"])
    is_held = (ordered["is_held"] > 0) & np.isfinite(values)
    return dict(zip(ordered["column"][is_held].tolist(), values[is_held].tolist(), strict=True))


def describe_ranges(engine: Engine, centres: Floats, spreads: Floats) -> None:
    """Give each ordered column of the stage the centre and the spread of all its values."""
    stage = engine.state.parts["time"]
    for at in np.flatnonzero(stage["is_ordered"] * (stage["sources"] != NO_COLUMN)):
        column, lowest, highest = (
            int(stage["sources"][at]),
            stage["lowest"][at],
            stage["highest"][at],
        )
        centres[column] = stage["origins"][at] + (lowest + highest) / 2
        spreads[column] = (highest - lowest) / math.sqrt(12)


def adjustment_of(engine: Engine, typical: float) -> Adjustment:
    """Read the stage. `typical` is the steady answer of a typical row."""
    stage = engine.state.parts["time"]
    if not (stage["is_running"] and stage["is_solved"]):
        return Adjustment()
    trust, weights = float(stage["trust"]), stage["weights"]
    constant = stage["intercept"] - weights[STEADY] * typical
    constant += weights[VECTOR_WIDTH:] @ stage["recent"][VECTOR_WIDTH:]
    slopes = {}
    for at in range(CLOCK, VECTOR_WIDTH):
        if at == CLOCK and stage["has_time"]:
            constant += weights[at] * stage["tick_last"]
        elif stage["sources"][at] != NO_COLUMN and weights[at]:
            slopes[int(stage["sources"][at])] = float(trust * weights[at])
            constant -= weights[at] * stage["origins"][at]
    return Adjustment(float(1 + trust * (weights[STEADY] - 1)), float(trust * constant), slopes)
