"""Losses of the residual `y - p`."""

from __future__ import annotations

import math

from streamlearn import Loss


def absolute() -> Loss:
    """Absolute error. Estimates the median, and shrugs off heavy tails.

    >>> absolute().value(1.0, 4.0)
    3.0
    """
    return Loss(
        value=lambda y, p: abs(y - p),
        gradient=lambda y, p: 1.0 if p > y else -1.0 if p < y else 0.0,
        c1=1.0,
        c2=0.0,
    )


def squared() -> Loss:
    """Half the squared error. Estimates the mean, which totals need.

    >>> squared().value(1.0, 4.0)
    4.5
    """
    return Loss(
        value=lambda y, p: 0.5 * (y - p) * (y - p),
        gradient=lambda y, p: p - y,
        c1=0.0,
        c2=1.0,
        rho=1.0,
    )


def huber(delta: float = 1.0) -> Loss:
    """Squared error up to `delta`, in the target's units, and absolute error beyond.

    >>> huber(2.0).value(1.0, 4.0)
    4.0
    """
    if not 0 < delta < math.inf:
        raise ValueError(f"delta must be positive and finite, not {delta}.")

    def value(y: float, p: float) -> float:
        error = abs(y - p)
        return 0.5 * error * error if error <= delta else delta * (error - 0.5 * delta)

    def gradient(y: float, p: float) -> float:
        return delta if p - y > delta else -delta if y - p > delta else p - y

    return Loss(value=value, gradient=gradient, c1=delta, c2=0.0, rho=1.0)


def pinball(quantile: float = 0.5) -> Loss:
    """Tilted absolute error. Estimates a quantile of the target.

    >>> pinball(0.75).value(5.0, 1.0), pinball(0.75).value(1.0, 5.0)
    (3.0, 1.0)
    """
    if not 0 < quantile < 1:
        raise ValueError(f"quantile must lie between 0 and 1, not {quantile}.")
    return Loss(
        value=lambda y, p: quantile * (y - p) if y > p else (1.0 - quantile) * (p - y),
        gradient=lambda y, p: -quantile if y > p else 1.0 - quantile,
        c1=max(quantile, 1.0 - quantile),
        c2=0.0,
    )
