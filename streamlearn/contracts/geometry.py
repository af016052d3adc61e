"""What the theory needs to know of a mirror map."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from streamlearn.array_types import Floats
from streamlearn.contracts.signatures import require_arguments


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """A map's divergence. Giving one claims that the map is 1-strongly convex on its domain.

    Weights are measured in the norm dual to `Mirror.norm`: ℓ2 for 2, ℓ1 for `math.inf`. The domain
    is the ball of `Mirror.radius` in that norm, or all of space. These functions are not compiled,
    and take NumPy vectors in which an intercept is one more weight.

    Parameters
    ----------
    divergence
        `divergence(u, theta)`: `D(u; w)`, for weights `u` in the domain, where `w` is the weights
        of the dual state `theta` once it has been projected. It is at least `|u - w|² / 2`. A map
        that works in a larger space may give the divergence there, which need not be 0 at `u = w`.
        For a whole-vector map, `theta` is `w` itself.
    initial
        `initial(size, features)`: a bound on the divergence from the start, for every `u` in the
        domain that has that many weights and a norm of at most `size`. The theorems call it D0.
    project
        `project(u)`: `u` if it is in the domain, or else a point of the domain near it. Needed
        only if the domain is a part of the ball.

    Examples
    --------
    >>> import numpy as np
    >>> euclidean = Geometry(
    ...     divergence=lambda u, theta: float((u - theta) @ (u - theta)) / 2,
    ...     initial=lambda size, features: size**2 / 2,
    ... )
    >>> euclidean.divergence(np.array([3.0, 4.0]), np.zeros(2))
    12.5
    """

    divergence: Callable[[Floats, Floats], float]
    initial: Callable[[float, int], float]
    project: Callable[[Floats], Floats] | None = None

    def __post_init__(self) -> None:
        require_arguments("Geometry.divergence", self.divergence, "u", "theta")
        require_arguments("Geometry.initial", self.initial, "size", "features")
        if self.project is not None:
            require_arguments("Geometry.project", self.project, "u")
