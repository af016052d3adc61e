"""Describes a loss or a mirror map to the compiler, in the form that the stages call."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.compiler.units import Unit
from streamlearn.engine.state import AUTO_LANES

_Functions = dict[str, Callable[..., Any]]


def loss_unit(loss: Loss) -> Unit:
    """A loss runs only a few times a row, so it is a unit of its own that any loop can call."""
    value, gradient, probability = loss.value, loss.gradient, loss.probability or _undefined

    def loss_value(y: float, p: float) -> float:
        return value(y, p)

    def loss_gradient(y: float, p: float) -> float:
        return gradient(y, p)

    def loss_probability(p: float) -> float:
        return probability(p)

    return Unit(
        title="the loss",
        module="streamlearn.engine.loops.scoring",
        entries=("score_lanes", "score_rows", "probabilities"),
        lanes=AUTO_LANES,
        functions=_by_name(loss_value, loss_gradient, loss_probability),
        shared=("loss_value", "loss_gradient"),
    )


def loop_unit(mirror: Mirror, loop: str, entries: tuple[str, ...], lanes: int) -> Unit:
    """A mirror map runs for every feature, so it is inlined into the loop."""
    unit = mirror.unit or _undefined

    def mirror_unit(features: float) -> float:
        return unit(features)

    link = _separable(mirror) if mirror.normalise is None else _normalised(mirror)
    return Unit(
        title="the learning loop",
        module=f"streamlearn.engine.loops.{loop}",
        entries=entries,
        lanes=lanes,
        functions={**link, **_by_name(mirror_unit)},
        conditions={
            "mirror_has_link": mirror.to_primal is not None,
            "mirror_has_normaliser": mirror.normalise is not None,
            "mirror_has_radius": mirror.radius is not None,
            "mirror_has_unit": mirror.unit is not None,
            "mirror_is_signed": mirror.signed,
            "norm_is_per_feature": mirror.norm == "each",
            "norm_is_euclidean": mirror.norm == 2,
            "norm_is_maximum": mirror.norm == math.inf,
        },
        vectorise=True,
    )


def _separable(mirror: Mirror) -> _Functions:
    to_primal, to_dual = mirror.to_primal or _identity, mirror.to_dual or _identity
    slope = mirror.slope or _undefined

    def mirror_to_primal(theta: float, ref: float) -> tuple[float, float]:
        return to_primal(theta), 0.0

    def mirror_slope(u: float, term: float, ref: float) -> float:
        return slope(u)

    def mirror_to_dual(u: float, ref: float) -> float:
        return to_dual(u)

    def mirror_normalise(total: float, ref: float) -> tuple[float, float]:
        return 1.0, 1.0

    return _by_name(mirror_to_primal, mirror_slope, mirror_to_dual, mirror_normalise)


def _normalised(mirror: Mirror) -> _Functions:
    to_primal, slope, normalise = mirror.to_primal, mirror.slope, mirror.normalise
    assert to_primal
    assert slope
    assert normalise
    to_dual = mirror.to_dual or (lambda u, ref: math.nan)

    def mirror_to_primal(theta: float, ref: float) -> tuple[float, float]:
        u, term = to_primal(theta, ref)
        return u, term

    def mirror_slope(u: float, term: float, ref: float) -> float:
        return slope(u, term, ref)

    def mirror_to_dual(u: float, ref: float) -> float:
        return to_dual(u, ref)

    def mirror_normalise(total: float, ref: float) -> tuple[float, float]:
        return normalise(total, ref)

    return _by_name(mirror_to_primal, mirror_slope, mirror_to_dual, mirror_normalise)


def _by_name(*functions: Callable[..., Any]) -> _Functions:
    return {function.__name__: function for function in functions}


def _identity(x: float) -> float:
    return x


def _undefined(x: float) -> float:
    return math.nan
