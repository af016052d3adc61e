"""Evaluates a mirror map in plain Python, for use outside the compiled loops."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.array_types import Floats
from streamlearn.contracts.mirror import Mirror
from streamlearn.errors import PluginError

# A signed map may divide by its reference, so that is never 0.
LEAST_REFERENCE = 1e-150


class Point(NamedTuple):
    """Feasible weights, and the dual state that gives them."""

    weights: Floats
    theta: Floats


def project(mirror: Mirror, theta: ArrayLike, reference: float | None = None) -> Point:
    """Map the dual state `theta` to weights, and project both onto the map's domain.

    A separable link that overflows gives an infinite weight, as it does when compiled.
    `reference` stands in for `reference_of(mirror, theta)`, and should make no difference.
    A whole-vector map has no dual state but its weights, which a step of zero makes feasible.

    >>> project(Mirror(norm=2), [3.0, -4.0]).weights.tolist()
    [3.0, -4.0]
    """
    dual = np.array(theta, float)
    if mirror.step is not None and len(dual):
        weights = whole_step(mirror, dual, np.zeros_like(dual), 0.0)
        return Point(weights, weights.copy())
    if mirror.to_primal is None or not len(dual):
        return Point(dual.copy(), dual)
    if mirror.normalise is None:
        return Point(np.array([_linked(mirror.to_primal, t) for t in dual.tolist()], float), dual)
    ref = reference_of(mirror, dual) if reference is None else reference
    primals, terms = zip(*(mirror.to_primal(t, ref) for t in dual.tolist()), strict=True)
    factor, keep = mirror.normalise(math.fsum(terms), ref)
    return Point(factor * np.array(primals, float), dual * min(keep, 1.0))


def whole_step(mirror: Mirror, weights: ArrayLike, gradient: ArrayLike, rate: float) -> Floats:
    """Take one step of a whole-vector map, without changing the arguments."""
    assert mirror.step is not None
    before = np.array(weights, float)
    return _vector("step", mirror.step(before, np.array(gradient, float), rate), len(before))


def widened(mirror: Mirror, weights: ArrayLike, features: int) -> Floats:
    """Extend a whole-vector map's weights to `features` of them, and make them feasible."""
    old = np.asarray(weights, float)
    start = np.zeros(features) if mirror.start is None else mirror.start(features)
    return project(mirror, [*old, *_vector("start", start, features)[len(old) :]]).weights


def reference_of(mirror: Mirror, theta: Floats) -> float:
    """Compute the `ref` that a normalised map's functions are given at `theta`."""
    return max(float(abs(theta).max()), LEAST_REFERENCE) if mirror.signed else float(theta.max())


def couples_features(mirror: Mirror) -> bool:
    """Say whether a step on one feature can change another's weight."""
    return mirror.normalise is not None or mirror.step is not None


def _linked(to_primal: Callable[[float], float], theta: float) -> float:
    try:
        return to_primal(theta)
    except OverflowError:
        return math.copysign(math.inf, theta)


def _vector(role: str, result: ArrayLike, size: int) -> Floats:
    vector = np.array(result, float)
    if vector.shape != (size,):
        raise PluginError(
            f"Mirror.{role} must return {size} weights, not the shape {vector.shape}."
        )
    return vector
