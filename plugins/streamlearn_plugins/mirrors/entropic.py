"""Mirror maps from entropy, whose steps multiply the weights."""

from __future__ import annotations

import math

from streamlearn import Mirror
from streamlearn_plugins.mirrors import geometries

# Without a radius, the weights are expected to add up to about this many typical errors.
_TYPICAL_TOTAL = 10.0


def entropy(radius: float | None = None) -> Mirror:
    """Signed exponentiated gradient, for many features of which few matter.

    With a radius it is EG± on that ℓ1 ball. On sparse rows in which every feature matters a
    little, such as text, it learns slowly: use `adaptive`.
    """
    if radius is None:
        # Far from zero this map is not strongly convex, so it has no geometry to declare.
        return Mirror(
            norm=math.inf,
            to_primal=math.sinh,
            slope=lambda weight: 1.0 + abs(weight),
            to_dual=math.asinh,
            unit=lambda features: _TYPICAL_TOTAL / features,
        )

    def to_primal(theta: float, ref: float) -> tuple[float, float]:
        # The two sides' product is the same for every feature, which saves an exponential each.
        middle = math.exp(-ref * (1.0 / radius))
        larger = math.exp((abs(theta) - ref) * (1.0 / radius))
        smaller = middle * (middle / (larger if larger > 0.0 else 1.0))
        return math.copysign(larger - smaller, theta), larger + smaller

    return Mirror(
        norm=math.inf,
        to_primal=to_primal,
        slope=lambda u, term, ref: term * (1.0 / radius),
        normalise=lambda total, ref: (radius / total, 1.0),
        radius=radius,
        geometry=geometries.of_signed_entropy(radius),
    )


def simplex() -> Mirror:
    """Non-negative weights that sum to 1, for blending forecasts. An absent one sleeps."""

    def to_primal(theta: float, ref: float) -> tuple[float, float]:
        u = math.exp(theta - ref)
        return u, u

    return Mirror(
        norm=math.inf,
        to_primal=to_primal,
        slope=lambda u, term, ref: term,
        to_dual=lambda u, ref: ref + math.log(u),
        normalise=lambda total, ref: (1.0 / total, 1.0),
        radius=1.0,
        signed=False,
        blends=True,
        geometry=geometries.of_simplex(),
    )
