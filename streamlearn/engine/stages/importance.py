"""Turns a row's sample weight into its importance: a bounded ratio to the mean weight."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import SEED_VALUES, AutoLoop
from streamlearn.engine.stages.seeding import feed_seed

# In mean weights.
_GREATEST_WEIGHT = 1000.0
# A row of importance k is forgotten after about this many times k rows.
_HEAVY_ROWS_REMEMBERED = 50.0


def weigh_row(loop: AutoLoop, weight: float) -> float:
    """Count a row, and return its importance."""
    loop.rows += 1
    if loop.rows > SEED_VALUES:
        weight = minimum(weight, loop.mean_weight * minimum(loop.rows, _GREATEST_WEIGHT))
    loop.mean_weight += (weight - loop.mean_weight) / loop.rows
    importance = minimum(weight / loop.mean_weight, loop.rows)
    if loop.rows <= SEED_VALUES:
        feed_seed(loop.first_weights, weight, 0)
        if loop.rows == SEED_VALUES:
            loop.mean_weight = minimum(loop.mean_weight, loop.first_weights.size)
    return float(importance)


def weight_of_evidence(loop: AutoLoop, importance: float) -> float:
    """Give a row's vote in a trial, up to 1, so that light rows cannot outvote a heavy one."""
    loop.heaviest = maximum(maximum(loop.heaviest - 1.0 / _HEAVY_ROWS_REMEMBERED, importance), 1.0)
    return float(importance / loop.heaviest)
