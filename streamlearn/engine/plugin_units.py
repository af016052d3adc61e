"""Describes a loss or a mirror map to the compiler, in the form that the stages call."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlearn.compiler.roles import Role
from streamlearn.compiler.units import Unit
from streamlearn.contracts import Loss, Mirror
from streamlearn.contracts.signatures import origin_of
from streamlearn.engine.state import AUTO_LANES

_Functions = dict[str, Callable[..., Any]]

# Ordinary values of the functions' arguments.
_POSITIVE = (0.3, 1.0, 40.0)
_ANY = (-40.0, -1.0, -0.3, 0.0, *_POSITIVE)
_LABELS = (-1.0, 1.0)


def loss_unit(loss: Loss) -> Unit:
    """Describe a loss as a unit that any loop can call, as it runs only a few times a row."""
    value, gradient, probability = loss.value, loss.gradient, loss.probability or _undefined

    def loss_value(y: float, p: float) -> float:
        return value(y, p)

    def loss_gradient(y: float, p: float) -> float:
        return gradient(y, p)

    def loss_probability(p: float) -> float:
        return probability(p)

    pairs = _LABELS if loss.task == "binary" else _ANY, _ANY
    return Unit(
        title="the loss",
        module="streamlearn.engine.loops.scoring",
        entries=("score_lanes", "score_rows", "probabilities"),
        lanes=AUTO_LANES,
        functions=_by_name(loss_value, loss_gradient, loss_probability),
        roles=_roles(
            loss,
            value={"samples": pairs, "strict": True, "overflow": lambda y, p: math.inf},
            gradient={"samples": pairs, "strict": True},
            probability={"samples": (_ANY,), "strict": True},
        ),
        shared=("loss_value", "loss_gradient"),
    )


def loop_unit(mirror: Mirror, loop: str, entries: tuple[str, ...], lanes: int) -> Unit:
    """Describe a loop with its mirror map inlined, as the map runs for every feature."""
    if mirror.step is not None:
        return Unit(
            title="the learning loop",
            module="streamlearn.engine.loops.whole",
            entries=entries,
            lanes=lanes,
            functions=_whole_vector(mirror),
            conditions={"mirror_has_link": False},
            roles=_roles(mirror, step={}, start={}),
        )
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
            "mirror_blends": mirror.blends,
            "norm_is_per_feature": mirror.norm == "each",
            "norm_is_euclidean": mirror.norm == 2,
            "norm_is_maximum": mirror.norm == math.inf,
        },
        roles=_link_roles(mirror),
        vectorise=True,
    )


def _link_roles(mirror: Mirror) -> dict[str, Role]:
    def overflow(theta: float, ref: float) -> tuple[float, float]:
        return math.copysign(math.inf, theta), math.inf

    if mirror.normalise is None:
        strict = {"samples": (_ANY,), "strict": True}
        return _roles(
            mirror,
            to_primal={**strict, "overflow": overflow},
            slope=strict,
            to_dual=strict,
            unit={**strict, "samples": ((1.0, 40.0),)},
        )
    signed = _ANY if mirror.signed else _POSITIVE
    return _roles(
        mirror,
        to_primal={"samples": (_ANY, _POSITIVE), "overflow": overflow},
        slope={"samples": (signed, _POSITIVE, _POSITIVE)},
        to_dual={"samples": (signed, _POSITIVE)},
        normalise={"samples": (_POSITIVE, _POSITIVE)},
    )


def _roles(plugin: Loss | Mirror, **traits: dict[str, Any]) -> dict[str, Role]:
    kind, origin = "Loss" if isinstance(plugin, Loss) else "Mirror", origin_of(plugin)
    return {
        f"{kind.lower()}_{name}": Role(
            name=f"{kind}.{name}", function=function, origin=origin, **own
        )
        for name, own in traits.items()
        if (function := getattr(plugin, name)) is not None
    }


def _whole_vector(mirror: Mirror) -> _Functions:
    step, start = mirror.step, mirror.start or _zeros
    assert step

    # If compiled code fails, Python must find the vectors as they were.
    def mirror_step(weights: Any, gradient: Any, rate: float) -> Any:
        return step(weights.copy(), gradient.copy(), rate)

    def mirror_start(weights: Any, gradient: Any, rate: float) -> Any:
        return start(len(weights))

    return _by_name(mirror_step, mirror_start)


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


def _zeros(count: int) -> Any:
    return np.zeros(count)


def _undefined(x: float) -> float:
    return math.nan
