"""Losses for targets that are never negative. Each is half a deviance, and `p` is a logarithm."""

from __future__ import annotations

import math

from streamlearn import Loss


def poisson() -> Loss:
    """For counts. Estimates the mean, and its weights multiply.

    >>> poisson().value(0.0, 0.0)
    1.0
    """

    def value(y: float, p: float) -> float:
        return math.exp(p) - y + (y * (math.log(y) - p) if y > 0.0 else 0.0)

    return Loss(value=value, gradient=lambda y, p: math.exp(p) - y, link="log")


def gamma() -> Loss:
    """For positive amounts whose errors grow with them. Estimates the mean.

    >>> gamma().value(1.0, 0.0)
    0.0
    """

    def value(y: float, p: float) -> float:
        return y * math.exp(-p) - 1.0 + p - math.log(y) if y > 0.0 else math.inf

    return Loss(value=value, gradient=lambda y, p: 1.0 - y * math.exp(-p), link="log")


def tweedie(power: float = 1.5) -> Loss:
    """For amounts that are often zero, such as claims. `power` runs from poisson's 1 to gamma's 2.

    >>> tweedie().value(0.0, 0.0)
    2.0
    """
    if not 1 < power < 2:
        raise ValueError(f"power must lie between 1 and 2, not {power}. Or use poisson or gamma.")
    up, down = 2.0 - power, power - 1.0

    def value(y: float, p: float) -> float:
        best = math.exp(up * math.log(y)) / (up * down) if y > 0.0 else 0.0
        return math.exp(up * p) / up + y * math.exp(-down * p) / down - best

    return Loss(
        value=value, gradient=lambda y, p: math.exp(up * p) - y * math.exp(-down * p), link="log"
    )
