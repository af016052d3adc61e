"""The contract of a loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from streamlearn.contracts.signatures import note_origin, require_arguments
from streamlearn.errors import PluginError

Task = Literal["regression", "binary"]
Link = Literal["identity", "log"]


@dataclass(frozen=True, kw_only=True)
class Loss:
    """A convex, non-negative loss, written as plain scalar Python that the host compiles.

    The nearer its minimum is to 0, the better the `auto` step can tell how far to move.

    Parameters
    ----------
    value
        `value(y, p)`: the cost of predicting `p` when the target is `y`.
    gradient
        `gradient(y, p)`: the derivative of `value` in `p`; at a kink, any subgradient.
    task
        For `"regression"`, `p` is in the units of `y`. For `"binary"`, `y` is -1 or +1 and `p`
        is a margin, which is positive for +1. A binary loss serves any number of labels.
    link
        With `"log"`, a regression's `p` is the logarithm of the answer, which is `exp(p)`. That
        suits counts and other targets that are never negative.
    c1, c2
        Optional constants for which `|gradient(y, p)| <= c1 + c2 (|y| + |p|)` everywhere. The
        guarantees need them.
    rho
        An optional constant for which `gradient(y, p)² <= 2 rho value(y, p)` everywhere. The
        realizable regime needs it.
    probability
        `probability(p)`: the chance of the positive label at margin `p`, if the loss has one.

    Examples
    --------
    >>> half_square = Loss(value=lambda y, p: (p - y) ** 2 / 2, gradient=lambda y, p: p - y)
    >>> half_square.value(1.0, 4.0)
    4.5
    """

    value: Callable[[float, float], float]
    gradient: Callable[[float, float], float]
    task: Task = "regression"
    link: Link = "identity"
    c1: float | None = None
    c2: float | None = None
    rho: float | None = None
    probability: Callable[[float], float] | None = None

    def __post_init__(self) -> None:
        note_origin(self)
        if self.task not in get_args(Task):
            raise PluginError(f"A loss's task is 'regression' or 'binary', not {self.task!r}.")
        if self.link not in get_args(Link):
            raise PluginError(f"A loss's link is 'identity' or 'log', not {self.link!r}.")
        if self.link == "log" and self.task == "binary":
            raise PluginError("A binary loss takes a margin, so it cannot have link='log'.")
        require_arguments("Loss.value", self.value, "y", "p")
        require_arguments("Loss.gradient", self.gradient, "y", "p")
        if self.probability is not None:
            require_arguments("Loss.probability", self.probability, "p")
