"""The five regimes. Each checks its assumptions, and applies its theorem."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable

from streamlearn.theory import formulas
from streamlearn.theory.assumptions import flag, has_moments, usual_eps
from streamlearn.theory.formulas import Constants, Curve
from streamlearn.theory.scaled_problem import IMPLAUSIBLE, INDEPENDENT, Claim, ScaledProblem, Unmet


def _realizable(s: ScaledProblem) -> Claim:
    if (rho := s.loss.rho) is None:
        raise Unmet("the loss is not self-bounding (it has no rho)")
    s.require_independence()
    bounds = s.bounds(needs_target=True)
    most = rho * s.d0 * bounds[0] ** 2 / s.rows
    reason = "no model in the map's domain is known to fit every row almost exactly"
    risk, largest = _stated(s, reason, "reference_risk", "reference_loss")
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
    return s.within(bounds, s.in_units(bounds, theorem), INDEPENDENT, fit)


def _subgaussian(s: ScaledProblem) -> Claim:
    s.require_independence()
    if s.known.sigma is None and (s.known.feature_bound or not has_moments(s.known)):
        bounds = s.bounds(needs_target=s.c2 > 0)
        curve = s.in_units(bounds, lambda c, _: formulas.subgaussian(c, 1.0, 1.0, 0.0))
        return s.within(bounds, curve, INDEPENDENT)
    mu1, mu2, sigma = _stated(
        s, "the features are not known to be bounded or sub-Gaussian", "mu1", "mu2", "sigma"
    )
    curve = s.in_units(s.moment_units, lambda c, _: formulas.subgaussian(c, mu1, mu2, sigma))
    spread = 2 * sigma * math.sqrt(math.log(s.rows / IMPLAUSIBLE))
    largest = min(mu1 + spread, math.sqrt(mu2 + spread))
    return s.with_moments(curve, f"Q and Q² are sub-Gaussian with sigma {sigma:.4g}", largest)


def _polynomial(s: ScaledProblem) -> Claim:
    s.require_independence()
    p = s.known.p
    if s.known.moment_bound is None:
        # Bounded rows have every moment: in their own units, 1 serves for Q.
        with contextlib.suppress(Unmet):
            bounds = s.bounds(needs_target=s.c2 > 0)
            curve = s.in_units(bounds, lambda c, _: formulas.polynomial(c, 1.0, 1.0, p / math.e, p))
            return s.within(bounds, curve, INDEPENDENT)
    lacking = "the features and the target are" if s.c2 else "the features are"
    reason = f"{lacking} not known to have {8 if s.c2 else 4} finite moments"
    mu1, mu2, moment = _stated(s, reason, "mu1", "mu2", "moment_bound")
    # The theorem wants this much, and a larger bound on the moments is still one.
    moment = max(moment, p / math.e)
    curve = s.in_units(s.moment_units, lambda c, _: formulas.polynomial(c, mu1, mu2, moment, p))
    assumed = f"the central moments of Q to order {2 * p:g}, and of Q² to {p:g}, are at most "
    largest = mu1 + (moment * s.rows / IMPLAUSIBLE) ** (1 / (2 * p))
    return s.with_moments(curve, f"{assumed}{moment:.4g}", largest)


def _markov(s: ScaledProblem) -> Claim:
    tau, eps = s.known.tau, usual_eps(s.rows) if s.known.eps is None else s.known.eps
    if tau is None:
        raise Unmet("no mixing time is known (--tau)")
    if tau > s.rows:
        raise Unmet(f"the chain takes {tau:,} rows to mix, and there are only {s.rows:,}")
    bounds = s.bounds(needs_target=s.c2 > 0)
    curve = s.in_units(bounds, lambda c, _: formulas.markov(c, tau, eps))
    mixing = f"the rows come within {eps:.3g} of their stationary law after tau = {tau:,} steps"
    return s.within(bounds, curve, mixing)


def _bounded(s: ScaledProblem) -> Claim:
    s.require_independence()
    if s.mirror.radius is None:
        raise Unmet("the map has no radius")
    radius, bounds = s.mirror.radius, s.bounds(needs_target=s.c2 > 0)

    def theorem(constants: Constants, _: float) -> Curve:
        # Within the unit bounds, c4 bounds every gradient on the ball.
        per_x, per_y = s.units(bounds)
        return formulas.bounded(constants, constants.c4, 2 * radius * per_x / per_y)

    return s.within(bounds, s.in_units(bounds, theorem), INDEPENDENT)


def _stated(s: ScaledProblem, reason: str, *names: str) -> list[float]:
    if missing := [flag(name) for name in names if getattr(s.known, name) is None]:
        raise Unmet(f"{reason} ({', '.join(missing)})")
    return [getattr(s.known, name) for name in names]


THEOREMS: dict[str, Callable[[ScaledProblem], Claim]] = {
    "realizable": _realizable,
    "subgaussian": _subgaussian,
    "polynomial": _polynomial,
    "markov": _markov,
    "bounded": _bounded,
}
REGIMES = tuple(THEOREMS)
