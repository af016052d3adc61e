"""Penalties act on the weights as they are read out, so the lanes learn as they always do.

Each weight takes the proximal step of the elastic net, with the loss's curvature along its own
feature. That is the exact solution if the features are uncorrelated.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, sqrt
from streamlearn.engine.auto_state import AutoModel, ScaledSparse
from streamlearn.engine.stages.basics import TINY
from streamlearn.engine.stages.error_scale import step_unit


def penalised(model: AutoModel, weight: float, spread: float) -> float:
    """Shrink a weight by the elastic net. `spread` is its feature's root mean square."""
    curvature = model.curvature
    if model.binary:
        curvature = minimum((model.intercept_squares + 0.25) / (model.iterations + 1), 0.25)
    kept = curvature - model.l1 * step_unit(model) / maximum(abs(weight) * spread, TINY)
    return float(weight * maximum(kept, 0.0) / (curvature + model.l2))


def sparse_spread(model: AutoModel, table: ScaledSparse, feature: int) -> float:
    """Give a scaled sparse feature's root mean square, from the share of rows that hold it."""
    rows = table.seen[feature] + table.block_count[feature]
    return float(sqrt(rows / maximum(float(model.age), 1.0)))
