"""The theorems' formulas, for data in the units that each theorem assumes.

The first four are from Nguyen, Ene and Nguyen, "On the Generalization Error of Stochastic Mirror
Descent for Quadratically-Bounded Losses: an Improved Analysis" (NeurIPS 2023), with the corrections
that docs/theory.md lists. Each bounds the mean over the iterates `w_0 .. w_(T-1)`, and fails with
a total chance of at most `delta`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log, sqrt


@dataclass(frozen=True, kw_only=True)
class Constants:
    """The theorems' constants: `d0` is the initial divergence, and `c4 = c1 + c2 (1 + |w_ref|)`."""

    rows: int
    delta: float
    d0: float
    c2: float
    c4: float


@dataclass(frozen=True)
class Curve:
    """A bound as a function of the step, valid up to `ceiling` and least at `valley`."""

    ceiling: float
    valley: float
    bound: Callable[[float], float]


def realizable(c: Constants, rho: float, risk: float, largest_loss: float) -> Curve:
    """Bound the risk itself, given the comparator's (Theorem 3)."""
    confidence = log(2 / c.delta)
    gamma = max(1.0, confidence)

    def bound(step: float) -> float:
        radius = sqrt(15 * c.d0 / 4 + 4 * step * gamma * largest_loss)
        total = 16 / 5 * c.c4 * confidence * radius + 6 * c.d0 / step
        return (total + 32 / 5 * gamma * largest_loss) / c.rows + 11 * sqrt(2) / 5 * risk

    return Curve(1 / (2 * rho), inf, bound)


def subgaussian(c: Constants, mu1: float, mu2: float, sigma: float) -> Curve:
    """Bound the excess risk under sub-Gaussian tails (Theorem 7)."""
    rows, confidence = c.rows, log(2 / c.delta)
    total = rows * mu2 + 2 * sigma * sqrt(rows * confidence)
    a = c.c4**2 * (16 * (sigma**2 + 4 * mu1**2) * confidence * rows + 4 * total)
    return Curve(
        _reciprocal(4 * c.c2 * sqrt(total)),
        sqrt(4 * c.d0 / a),
        lambda step: (a * step + 4 * c.d0 / step) / rows + 4 * c.d0 / sqrt(rows),
    )


def polynomial(c: Constants, mu1: float, mu2: float, moment: float, p: float) -> Curve:
    """Bound the excess risk under polynomial tails (Theorem 10)."""
    rows, share = c.rows, c.delta / 3
    confidence = log(2 / share)
    gamma = max(1.0, confidence)
    largest = (moment * rows / share) ** (1 / (2 * p))
    total = rows * mu2 + 2 * moment * sqrt(rows) * (2 / share) ** (1 / p)
    if c.c2:
        k = 4 / 3 * gamma * (largest + 2 * mu1) + 4 * largest + sqrt(2 * gamma * rows * mu2)
    else:
        k = 2 / 3 * gamma * (7 * largest + 2 * mu1) + sqrt(rows * mu2 * confidence)
    ceiling = _reciprocal(c.c2 * sqrt(6 * total))
    return _larger_branch(rows, ceiling, u=c.d0, a=c.c4**2 * total, b=c.c4 * k)


def markov(c: Constants, tau: int, eps: float) -> Curve:
    """Bound the excess risk for dependent rows that mix in `tau` steps (Theorem 13)."""
    rows = c.rows
    ceiling = _reciprocal(c.c2 * sqrt(12 * rows * (1 + 2 * tau)))
    a = c.c4**2 * rows * (16 * tau * log(tau / c.delta) + 2 + 4 * tau)
    return _larger_branch(rows, ceiling, u=2 * c.d0, a=a, b=c.c4 * (6 * tau + 4 * eps * rows))


def bounded(c: Constants, gradient: float, diameter: float) -> Curve:
    """Bound the excess risk by regret and Azuma's inequality, given a bound on every gradient."""
    deviation = gradient * diameter * sqrt(2 * log(1 / c.delta) / c.rows)
    return Curve(
        inf,
        sqrt(2 * c.d0 / c.rows) / gradient,
        lambda step: c.d0 / (step * c.rows) + step * gradient**2 / 2 + deviation,
    )


def _larger_branch(rows: int, ceiling: float, *, u: float, a: float, b: float) -> Curve:
    """Make the curve `R² / (2 η T)`, with `R² = max(6 (u + u sqrt(T) η + a η²), 36 b² η²)`."""
    v, gain = u * sqrt(rows), 6 * b**2 - a
    crossing = (v + sqrt(v**2 + 4 * u * gain)) / (2 * gain) if gain > 0 else inf
    return Curve(
        ceiling,
        min(sqrt(u / a), crossing),
        lambda step: max(3 * (u / step + v + a * step), 18 * b**2 * step) / rows,
    )


def _reciprocal(number: float) -> float:
    return 1 / number if number else inf
