"""What a mirror map's functions add up to, in plain Python, for use outside the compiled loops."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn.contracts.mirror import Mirror

Floats = NDArray[np.float64]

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

    >>> project(Mirror(norm=2), [3.0, -4.0]).weights.tolist()
    [3.0, -4.0]
    """
    dual = np.array(theta, float)
    if mirror.to_primal is None or not len(dual):
        return Point(dual.copy(), dual)
    if mirror.normalise is None:
        return Point(np.array([_linked(mirror.to_primal, t) for t in dual.tolist()], float), dual)
    ref = reference_of(mirror, dual) if reference is None else reference
    primals, terms = zip(*(mirror.to_primal(t, ref) for t in dual.tolist()), strict=True)
    factor, keep = mirror.normalise(math.fsum(terms), ref)
    return Point(factor * np.array(primals, float), dual * min(keep, 1.0))


def reference_of(mirror: Mirror, theta: Floats) -> float:
    """The `ref` that a normalised map's functions are given at `theta`."""
    return max(float(abs(theta).max()), LEAST_REFERENCE) if mirror.signed else float(theta.max())


def couples_features(mirror: Mirror) -> bool:
    """Whether a step on one feature can change another's weight."""
    return mirror.normalise is not None


def _linked(to_primal: Callable[[float], float], theta: float) -> float:
    try:
        return to_primal(theta)
    except OverflowError:
        return math.copysign(math.inf, theta)
