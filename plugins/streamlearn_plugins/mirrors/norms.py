"""Mirror maps that are squared norms."""

from __future__ import annotations

import math

from streamlearn import Mirror
from streamlearn_plugins.mirrors import geometries


def adaptive() -> Mirror:
    """A step of its own for each feature, as in AdaGrad. The best guess for most data."""
    return Mirror(norm="each")


def euclidean(radius: float | None = None) -> Mirror:
    """Plain gradient descent; with a radius, projected onto that ℓ2 ball."""
    if radius is None:
        return Mirror(norm=2, geometry=geometries.of_squared_norm(2.0))

    def to_primal(theta: float, ref: float) -> tuple[float, float]:
        u = theta * (1.0 / ref)
        return u, u * u

    def normalise(total: float, ref: float) -> tuple[float, float]:
        keep = _into_ball(ref * math.sqrt(total), radius)
        return keep * ref, keep

    return Mirror(
        norm=2,
        to_primal=to_primal,
        slope=lambda u, term, ref: 1.0 / ref,
        normalise=normalise,
        radius=radius,
        geometry=geometries.of_squared_norm(2.0),
    )


def pnorm(p: float = 1.5, radius: float | None = None) -> Mirror:
    """Between Euclidean (p = 2) and entropy (p near 1); with a radius, on that ℓp ball.

    The map is `|w|_p² / (2 (p - 1))`. To favour few weights among d features, choose p so that
    `q = p / (p - 1)` is about `2 log d`.
    """
    if not 1 < p <= 2:
        raise ValueError(f"p must be above 1 and at most 2, not {p}.")
    q = p / (p - 1)
    bound = math.inf if radius is None else radius

    def to_primal(theta: float, ref: float) -> tuple[float, float]:
        ratio = abs(theta) * (1.0 / ref)
        size = _power(ratio, q - 1.0)
        return math.copysign(size, theta), size * ratio

    def slope(u: float, term: float, ref: float) -> float:
        return (q - 1.0) * u * u / (term * ref) if term > 0.0 else 0.0

    def normalise(total: float, ref: float) -> tuple[float, float]:
        dual_norm = _power(total, 1.0 / q)
        size = ref * dual_norm / (q - 1.0)
        keep = _into_ball(size, bound)
        return (keep * size * dual_norm / total if total > 0.0 else 0.0), keep

    return Mirror(
        norm=q,
        to_primal=to_primal,
        slope=slope,
        to_dual=lambda u, ref: math.copysign(ref * _power(abs(u), p - 1.0), u),
        normalise=normalise,
        radius=radius,
        geometry=geometries.of_squared_norm(p),
    )


def _into_ball(size: float, radius: float) -> float:
    return radius / size if size > radius else 1.0


def _power(base: float, exponent: float) -> float:
    """Raise to a power by `exp` and `log`, which the compiler vectorises, unlike `**`."""
    return math.exp(exponent * math.log(base)) if base > 0.0 else 0.0
