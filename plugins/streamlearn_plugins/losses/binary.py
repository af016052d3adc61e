"""Losses of the margin `y * p`, where `y` is -1 or +1."""

from __future__ import annotations

import math

from streamlearn import Loss


def logistic() -> Loss:
    """Log loss, for labels. Gives probabilities.

    >>> logistic().probability(0.0)
    0.5
    """

    def value(y: float, p: float) -> float:
        margin = y * p
        return (-margin if margin < 0.0 else 0.0) + math.log1p(math.exp(-abs(margin)))

    return Loss(
        value=value,
        gradient=lambda y, p: -y * _sigmoid(-y * p),
        task="binary",
        c1=1.0,
        c2=0.0,
        rho=0.25,
        probability=_sigmoid,
    )


def hinge() -> Loss:
    """The support vector machine's loss, for labels. Gives no probabilities.

    >>> hinge().value(-1.0, 0.5)
    1.5
    """
    return Loss(
        value=lambda y, p: 1.0 - y * p if y * p < 1.0 else 0.0,
        gradient=lambda y, p: -y if y * p < 1.0 else 0.0,
        task="binary",
        c1=1.0,
        c2=0.0,
    )


def _sigmoid(margin: float) -> float:
    odds = math.exp(-abs(margin))
    return (1.0 if margin >= 0.0 else odds) / (1.0 + odds)
