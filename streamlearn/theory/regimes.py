"""Each regime checks its assumptions, and brings the problem into its theorem's units.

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
from streamlearn.theory import domain, formulas
from streamlearn.theory.assumptions import Assumptions, flag, usual_eps
from streamlearn.theory.formulas import Constants, Curve

# Stated moments are held to be contradicted by a row that they give this chance in a whole run.
_IMPLAUSIBLE = 1e-4


class Unmet(UsageError):
    """An assumption of one regime fails. The message is a clause that says which."""


@dataclass(frozen=True)
class Claim:
    """A theorem, applied in the data's own units.

    `size` bounds the typical `|x|` and `|y|`: their root mean squares, or if `c2 = 0` their means.
    `limits` are what no row's exceed.
    """

    curve: Curve
    assumptions: list[str]
    size: tuple[float, float]
    limits: tuple[float, float]


class Situation:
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

    def require_independence(self) -> None:
        if not self.known.are_independent:
            raise Unmet("the rows are not independent")

    def bounds(self, needs_target: bool) -> tuple[float, float]:
        """On `|x|` and on `|y|`. The second is infinite if it is not needed."""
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
        """The claim of a theorem that assumes bounded rows."""
        limits = [f"every row's {self.row_norm} norm is at most {bounds[0]:.4g}"]
        if bounds[1] < math.inf and self.loss.task != "binary":
            limits.append(f"every target is within ±{bounds[1]:.4g}")
        return Claim(curve, [assumed[0], *limits, *assumed[1:]], bounds, bounds)

    def with_moments(self, curve: Curve, assumed: str, largest_q: float) -> Claim:
        """The claim of a theorem that assumes moments of Q."""
        known, (per_x, per_y) = self.known, self.units(self.known.units)
        assert known.mu1 is not None
        x = "|x|" if per_x == 1 else f"|x / {per_x:.4g}|"
        y = "y" if per_y == 1 else f"(y / {per_y:.4g})"
        if self.c2:
            if known.mu1 < 1:
                raise Unmet("for this loss Q is max(1, |x|², y²), so --mu1 cannot be under 1")
            q, mean, largest = f"max(1, {x}², {y}²)", math.sqrt(known.mu1), math.sqrt(largest_q)
            size, limits = (mean * per_x, mean * per_y), (largest * per_x, largest * per_y)
        else:
            q, size, limits = x, (known.mu1 * per_x, math.inf), (largest_q * per_x, math.inf)
        means = f"Q = {q} in {self.row_norm} has mean {known.mu1:.4g} and mean square "
        return Claim(curve, [_INDEPENDENT, f"{means}{known.mu2:.4g}", assumed], size, limits)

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
    if loss.c1 is None or loss.c2 is None:
        raise UsageError("This loss does not declare c1 and c2, so no theorem covers it.")
    if not (min(loss.c1, loss.c2) >= 0 and 0 < loss.c1 + loss.c2 < math.inf):
        raise PluginError("A loss's c1 and c2 are finite, at least 0, and not both 0.")
    if loss.rho is not None and not 0 < loss.rho < math.inf:
        raise PluginError(f"A loss's rho is positive and finite, not {loss.rho}.")
    return loss.c1, loss.c2


_INDEPENDENT = "the rows are independent and identically distributed"


def _realizable(s: Situation) -> Claim:
    rho, risk, largest = s.loss.rho, s.known.reference_risk, s.known.reference_loss
    if rho is None:
        raise Unmet("the loss is not self-bounding (it has no rho)")
    s.require_independence()
    bounds = s.bounds(needs_target=True)
    most = rho * s.d0 * bounds[0] ** 2 / s.rows
    if risk is None or largest is None:
        raise Unmet(
            "no model in the map's domain is known to fit the rows almost exactly "
            "(--reference-risk and --reference-loss)"
        )
    if risk > most:
        raise Unmet(
            f"the best model's risk, {risk:.3g}, is above the {most:.3g} that is allowed at "
            f"{s.rows:,} rows"
        )

    def theorem(constants: Constants, unit: float) -> Curve:
        return formulas.realizable(
            constants, rho * bounds[1] ** 2 / unit, risk / unit, largest / unit
        )

    fit = f"some model has a risk of at most {risk:.4g}, and no loss above {largest:.4g}"
    return s.within(bounds, s.in_units(bounds, theorem), _INDEPENDENT, fit)


def _subgaussian(s: Situation) -> Claim:
    s.require_independence()
    if s.known.sigma is None and (s.known.feature_bound or not s.known.have_moments):
        bounds = s.bounds(needs_target=s.c2 > 0)
        curve = s.in_units(bounds, lambda c, _: formulas.subgaussian(c, 1.0, 1.0, 0.0))
        return s.within(bounds, curve, _INDEPENDENT)
    mu1, mu2, sigma = _stated(
        s, "the features are not known to be bounded or sub-Gaussian", "mu1", "mu2", "sigma"
    )
    curve = s.in_units(s.known.units, lambda c, _: formulas.subgaussian(c, mu1, mu2, sigma))
    spread = 2 * sigma * math.sqrt(math.log(s.rows / _IMPLAUSIBLE))
    largest = min(mu1 + spread, math.sqrt(mu2 + spread))
    return s.with_moments(curve, f"Q and Q² are sub-Gaussian with sigma {sigma:.4g}", largest)


def _polynomial(s: Situation) -> Claim:
    s.require_independence()
    lacking = "the features and the target are" if s.c2 else "the features are"
    reason = f"{lacking} not known to have {8 if s.c2 else 4} finite moments"
    mu1, mu2, moment = _stated(s, reason, "mu1", "mu2", "moment_bound")
    p = s.known.p
    # The theorem wants this much, and a larger bound on the moments is still one.
    moment = max(moment, p / math.e)
    curve = s.in_units(s.known.units, lambda c, _: formulas.polynomial(c, mu1, mu2, moment, p))
    assumed = f"the central moments of Q to order {2 * p:g}, and of Q² to {p:g}, are at most "
    largest = mu1 + (moment * s.rows / _IMPLAUSIBLE) ** (1 / (2 * p))
    return s.with_moments(curve, f"{assumed}{moment:.4g}", largest)


def _markov(s: Situation) -> Claim:
    tau, eps = s.known.tau, usual_eps(s.rows) if s.known.eps is None else s.known.eps
    if tau is None:
        raise Unmet("no mixing time is known (--tau)")
    if tau > s.rows:
        raise Unmet(f"the chain takes {tau:,} rows to mix, and there are only {s.rows:,}")
    bounds = s.bounds(needs_target=s.c2 > 0)
    curve = s.in_units(bounds, lambda c, _: formulas.markov(c, tau, eps))
    mixing = f"the rows come within {eps:.3g} of their stationary law after tau = {tau:,} steps"
    return s.within(bounds, curve, mixing)


def _bounded(s: Situation) -> Claim:
    s.require_independence()
    if s.mirror.radius is None:
        raise Unmet("the map has no radius")
    radius, bounds = s.mirror.radius, s.bounds(needs_target=s.c2 > 0)

    def theorem(constants: Constants, _: float) -> Curve:
        # Within the unit bounds, c4 bounds every gradient on the ball.
        per_x, per_y = s.units(bounds)
        return formulas.bounded(constants, constants.c4, 2 * radius * per_x / per_y)

    return s.within(bounds, s.in_units(bounds, theorem), _INDEPENDENT)


def _stated(s: Situation, reason: str, *names: str) -> list[float]:
    if missing := [flag(name) for name in names if getattr(s.known, name) is None]:
        raise Unmet(f"{reason} ({', '.join(missing)})")
    return [getattr(s.known, name) for name in names]


THEOREMS: dict[str, Callable[[Situation], Claim]] = {
    "realizable": _realizable,
    "subgaussian": _subgaussian,
    "polynomial": _polynomial,
    "markov": _markov,
    "bounded": _bounded,
}
REGIMES = tuple(THEOREMS)
