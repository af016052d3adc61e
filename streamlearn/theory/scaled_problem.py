"""What every regime needs of a problem, and how it is brought into a theorem's units.

Dividing `x` by `a`, `y` by `b` and the loss by `k` gives the same algorithm with the weights times
`a / b`, the divergence times `(a / b)²` and the step times `k (a / b)²`. So the theorems for rows
within the unit bounds apply to any bounded rows, and the data need never be touched.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from streamlearn.contracts import Loss, Mirror
from streamlearn.errors import PluginError, UsageError
from streamlearn.theory import domain
from streamlearn.theory.assumptions import Assumptions, Rescaled
from streamlearn.theory.formulas import Constants, Curve

# Rows contradict the stated moments if, under those, a whole run has only this chance of them.
IMPLAUSIBLE = 1e-4
INDEPENDENT = "the rows are independent and identically distributed"


class Unmet(UsageError):
    """An assumption of one regime fails. The message is a clause that says which."""


@dataclass(frozen=True)
class Limits:
    """What `|x|` and `|y|` stay within if the assumptions hold: in each row, and in all summed."""

    feature: float
    target: float
    feature_total: float = math.inf
    target_total: float = math.inf


@dataclass(frozen=True)
class Claim:
    """A theorem, applied in the data's own units.

    `size` bounds the typical `|x|` and `|y|`: their root mean squares, or if `c2 = 0` their means.
    """

    curve: Curve
    assumptions: list[str]
    size: tuple[float, float]
    limits: Limits


class ScaledProblem:
    """A loss, a map and what is known of the data, checked for what every regime needs."""

    def __init__(self, loss: Loss, mirror: Mirror, known: Assumptions, rows: int, delta: float):
        geometry = domain.geometry_of(mirror)
        self.c1, self.c2 = constants_of(loss)
        self.loss, self.mirror, self.known, self.rows, self.delta = loss, mirror, known, rows, delta
        sizes = [size for size in (mirror.radius, known.weight_bound) if size is not None]
        if not sizes:
            raise UsageError(
                "The bounds depend on how large the best weights are. Give the map a radius, as "
                "in euclidean:radius=1, or promise their norm with --weight-bound."
            )
        if known.features is None and domain.counts_features(mirror):
            raise UsageError("This map's bounds depend on the number of features: give --features.")
        self.comparator_size = min(sizes)
        # On a ball, the radius in c4 is what makes the proofs for c2 > 0 complete.
        self.reach = sizes[0]
        self.d0 = float(geometry.initial(self.comparator_size, known.features or 1))
        if not 0 < self.d0 < math.inf:
            raise UsageError(
                f"The map's divergence from its start is {self.d0:g}, so there is no step to "
                "choose. A simplex needs at least two features."
            )
        self.row_norm = domain.norm_name(domain.feature_exponent(mirror))
        self.moment_units = known.units if isinstance(known, Rescaled) else (1.0, 1.0)

    def require_independence(self) -> None:
        if self.known.tau is not None and (self.known.tau, self.known.eps) != (1, 0):
            raise Unmet("the rows are not independent")

    def bounds(self, needs_target: bool) -> tuple[float, float]:
        """Return the stated bounds on `|x|` and `|y|`. The second is infinite if not needed."""
        features, target = self.known.feature_bound, self.known.target_bound
        if features is None:
            raise Unmet("the features are not known to be bounded (--feature-bound)")
        if self.loss.task == "binary":
            return features, 1.0
        if not needs_target:
            return features, math.inf
        if target is None:
            raise Unmet("the target is not known to be bounded (--target-bound)")
        return features, target

    def within(self, bounds: tuple[float, float], curve: Curve, *assumed: str) -> Claim:
        """Make the claim of a theorem that assumes bounded rows."""
        limits = [f"every row's {self.row_norm} norm is at most {bounds[0]:.4g}"]
        if bounds[1] < math.inf and self.loss.task != "binary":
            limits.append(f"every target is within ±{bounds[1]:.4g}")
        return Claim(curve, [assumed[0], *limits, *assumed[1:]], bounds, Limits(*bounds))

    def with_moments(self, curve: Curve, assumed: str, largest_q: float) -> Claim:
        """Make the claim of a theorem that assumes moments of Q."""
        mu1, mu2, (per_x, per_y) = self.known.mu1, self.known.mu2, self.units(self.moment_units)
        assert mu1 is not None
        assert mu2 is not None
        q = "|x|" if per_x == 1 else f"|x / {per_x:.4g}|"
        if self.c2:
            if min(mu1, mu2) < 1:
                raise Unmet(
                    "for this loss Q is max(1, |x|², y²), so --mu1 and --mu2 cannot be under 1"
                )
            q = f"max(1, {q}², {'y' if per_y == 1 else f'(y / {per_y:.4g})'}²)"
            mean, mean_square, largest = math.sqrt(mu1), mu1, math.sqrt(largest_q)
        else:
            mean, mean_square, largest, per_y = mu1, mu2, largest_q, math.inf
        # By Chebyshev's inequality.
        total = self.rows * mean + math.sqrt(self.rows * mean_square / IMPLAUSIBLE)
        limits = Limits(largest * per_x, largest * per_y, total * per_x, total * per_y)
        means = f"Q = {q} in {self.row_norm} has a mean of at most {mu1:.4g}, and Q² of {mu2:.4g}"
        return Claim(curve, [INDEPENDENT, means, assumed], (mean * per_x, mean * per_y), limits)

    def units(self, sizes: tuple[float, float]) -> tuple[float, float]:
        return sizes[0], 1.0 if self.loss.task == "binary" or sizes[1] == math.inf else sizes[1]

    def in_units(
        self, sizes: tuple[float, float], theorem: Callable[[Constants, float], Curve]
    ) -> Curve:
        """Apply `theorem(constants, unit of loss)` to the rows divided by `sizes`."""
        per_x, per_y = self.units(sizes)
        per_loss, stretch = per_y**2 if self.c2 else per_y, per_x / per_y
        c1, c2 = self.c1 * per_y / per_loss, self.c2 * per_y**2 / per_loss
        constants = Constants(
            rows=self.rows,
            delta=self.delta,
            d0=self.d0 * stretch**2,
            c2=c2,
            c4=c1 + c2 * (1 + self.reach * stretch),
        )
        curve, faster = theorem(constants, per_loss), per_loss * stretch**2
        return Curve(
            curve.ceiling / faster,
            curve.valley / faster,
            lambda step: per_loss * curve.bound(step * faster),
        )


def constants_of(loss: Loss) -> tuple[float, float]:
    if loss.link == "log":
        raise UsageError("Under a log link the gradient has no bound, so no theorem covers it.")
    if loss.c1 is None or loss.c2 is None:
        raise UsageError("This loss does not declare c1 and c2, so no theorem covers it.")
    if not (min(loss.c1, loss.c2) >= 0 and 0 < loss.c1 + loss.c2 < math.inf):
        raise PluginError("A loss's c1 and c2 are finite, at least 0, and not both 0.")
    if loss.rho is not None and not 0 < loss.rho < math.inf:
        raise PluginError(f"A loss's rho is positive and finite, not {loss.rho}.")
    return loss.c1, loss.c2
