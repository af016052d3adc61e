"""Cancels the bias of the capped steps, so that quantiles cover and totals add up."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import sqrt
from streamlearn.engine.experts import Mixed
from streamlearn.engine.stages.basics import clip

# In step units, for each standard error by which the summed gradients are past the first.
_GAIN = 0.3
# The offset is at most one step unit, so that it can unwind after a shock.
_GREATEST_PULL = 1.0 + 1.0 / _GAIN


def learn_offset(model: Mixed, gradient: float, unit: float) -> None:
    model.offset_pull, model.offset = next_offset(model, model.offset_pull, gradient, unit)


def next_offset(model: Mixed, pull: float, gradient: float, unit: float) -> tuple[float, float]:
    """Add a gradient to the summed `pull`. Give the new sum and the new offset."""
    root = sqrt(1.0 + model.intercept_squares)
    pull = clip(pull - gradient, _GREATEST_PULL * root)
    score = pull / root
    return pull, _GAIN * unit * (score - clip(score, 1.0))
