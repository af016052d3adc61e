"""The contract of a mirror map."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from streamlearn.contracts.geometry import Geometry
from streamlearn.contracts.signatures import note_origin, require_arguments
from streamlearn.errors import PluginError

_SEPARABLE = {"to_primal": ("theta",), "slope": ("weight",), "to_dual": ("weight",)}
_NORMALISED = {
    "to_primal": ("theta", "ref"),
    "slope": ("u", "term", "ref"),
    "to_dual": ("u", "ref"),
    "normalise": ("total", "ref"),
}
_OTHERS = {"unit": ("features",), "step": ("weights", "gradient", "rate"), "start": ("features",)}


@dataclass(frozen=True, kw_only=True)
class Mirror:
    """A mirror map: how the dual state `theta`, which gradients move, becomes the weights.

    Only `norm` is required; alone it gives `weight = theta`. A *separable* map adds a link that
    acts on each coordinate. A *normalised* map also couples the coordinates through one sum.
    Any other map is written as a *whole-vector* `step`, which needs a fixed step size.

    Parameters
    ----------
    norm
        The exponent of the dual norm, in which features are measured: 2, `math.inf` or any
        number from 1. `"each"` gives every feature its own step, as AdaGrad does.
    to_primal
        Separable: `to_primal(theta) -> weight`, with `to_primal(0) == 0`.
        Normalised: `to_primal(theta, ref) -> (u, term)`. `ref` is a recent largest `theta`, there
        to keep powers and exponentials in range; the weights must not depend on it.
    slope
        The derivative of the link, or a little more: `slope(weight)`, or `slope(u, term, ref)`.
        Needed with `to_primal`. A loose bound slows learning.
    to_dual
        The inverse of the link: `to_dual(weight)`, or `to_dual(u, ref)`. Needed with `to_primal`,
        unless there is a `radius`.
    normalise
        `normalise(total, ref) -> (factor, keep)`, where `total` is the sum of the terms. The
        weights are `factor * u`, and the projection is `theta *= keep`. A map whose `keep` can
        be under 1 must have `to_primal` depend on `theta / ref` alone, which lets the host
        project without visiting every feature.
    radius
        Set it if the map confines the weights. They are then in the data's own units.
    unit
        `unit(features)`: the typical weight among that many features, as a multiple of the
        typical error. For a separable map whose link is not scale-free.
    signed
        Whether `ref` is the largest `abs(theta)`, or else the largest `theta`.
    blends
        Set it if the weights are shares that sum to 1. Numeric columns are then forecasters, and
        one that a row lacks sleeps: the others' weights are renormalised, and it keeps its share.
        It needs `normalise`, `to_dual` and a `radius` of 1.
    step
        `step(weights, gradient, rate) -> weights`: one whole mirror step, on NumPy vectors that it
        may overwrite. They hold the numeric columns, then the other features in the order that
        they came, and last the intercept. It takes the place of all the functions above.
    start
        `start(features) -> weights`: where a whole-vector map starts, if not at zero. A new
        feature takes its weight from here, and then `step`, with a gradient and a rate of zero,
        makes the whole vector feasible.
    geometry
        Its divergence and constants. Without them there is no guarantee to print.

    Examples
    --------
    >>> hyperbolic = Mirror(
    ...     norm=math.inf, to_primal=math.sinh, to_dual=math.asinh, slope=lambda w: 1 + abs(w)
    ... )
    >>> hyperbolic.to_primal(0.0)
    0.0
    """

    norm: float | Literal["each"]
    to_primal: Callable[..., Any] | None = None
    slope: Callable[..., float] | None = None
    to_dual: Callable[..., float] | None = None
    normalise: Callable[[float, float], tuple[float, float]] | None = None
    radius: float | None = None
    unit: Callable[[float], float] | None = None
    signed: bool = True
    blends: bool = False
    step: Callable[[Any, Any, float], Any] | None = None
    start: Callable[[int], Any] | None = None
    geometry: Geometry | None = None

    def __post_init__(self) -> None:
        note_origin(self)
        if self.norm != "each" and (isinstance(self.norm, str) or not self.norm >= 1):
            raise PluginError(f"Mirror.norm is 'each' or a number from 1, not {self.norm!r}.")
        if self.radius is not None and not 0 < self.radius < math.inf:
            raise PluginError(f"radius must be positive and finite, not {self.radius}.")
        if self.blends and (self.radius != 1 or self.normalise is None or self.to_dual is None):
            raise PluginError("A Mirror that `blends` needs `normalise`, `to_dual` and `radius=1`.")
        self._require_companions()
        signatures = _SEPARABLE if self.normalise is None else _NORMALISED
        for role, names in {**signatures, **_OTHERS}.items():
            if (function := getattr(self, role)) is not None:
                require_arguments(f"Mirror.{role}", function, *names)

    def _require_companions(self) -> None:
        if self.step is not None:
            for role in (*_NORMALISED, "unit"):
                if getattr(self, role) is not None:
                    raise PluginError(f"A Mirror takes `step` or `{role}`, not both.")
            if self.norm == "each":
                raise PluginError("A Mirror with `step` needs a number as its `norm`.")
            return
        needs = [("to_primal", "slope"), ("normalise", "to_primal"), ("radius", "normalise")]
        needs.append(("start", "step"))
        if self.radius is None:
            needs.append(("to_primal", "to_dual"))
        for given, needed in needs:
            if getattr(self, given) is not None and getattr(self, needed) is None:
                raise PluginError(f"A Mirror with `{given}` also needs `{needed}`.")
        if self.unit is not None and self.normalise is not None:
            raise PluginError("A Mirror takes `unit` or `normalise`, not both.")
