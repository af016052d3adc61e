"""A row's sample weight against the mean one, which no single weight can run away with."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import minimum
from streamlearn.engine.stages.seeding import feed_seed
from streamlearn.engine.state import SEED_VALUES, AutoModel

# In mean weights.
_GREATEST_WEIGHT = 1000.0


def weigh_row(model: AutoModel, weight: float) -> float:
    """Count a row, and return its importance."""
    model.rows += 1
    if model.rows > SEED_VALUES:
        weight = minimum(weight, model.mean_weight * minimum(model.rows, _GREATEST_WEIGHT))
    model.mean_weight += (weight - model.mean_weight) / model.rows
    importance = minimum(weight / model.mean_weight, model.rows)
    if model.rows <= SEED_VALUES:
        feed_seed(model.first_weights, weight, 0)
        if model.rows == SEED_VALUES:
            model.mean_weight = minimum(model.mean_weight, model.first_weights.size)
    return float(importance)
