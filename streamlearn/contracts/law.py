"""What a source knows of the law of its rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from streamlearn.array_types import Floats
from streamlearn.contracts.signatures import require_arguments

_LossOnArrays = Callable[[Floats, Floats], Floats]

_ARGUMENTS = {
    "feature_size": ("q", "r"),
    "target_size": ("r",),
    "witness": ("eps",),
    "best": ("loss",),
    "best_loss": ("loss",),
}


@dataclass(frozen=True, kw_only=True)
class Law:
    """Facts about a source's rows that are known before any is drawn, and hold for every seed.

    Without a `witness`, the rows are independent and identically distributed. With one, the other
    facts are about the stationary law. Leave the intercept out of `names` and `feature_size`: the
    host counts it as a constant feature. A binary target is -1 or +1.

    Parameters
    ----------
    names
        Every feature, as the model's weights are keyed: `column`, or `column=level`.
    feature_size
        `feature_size(q, r)`: a bound on `(E |x|_q ** r) ** (1 / r)`, or `math.inf` if none is
        known. Both arguments run from 1 to `math.inf`; `r = math.inf` asks for a bound on the ℓq
        norm of every row. A source of bounded rows may give that bound whatever `r` is.
    target_size
        `target_size(r)`: the same for `|y|`.
    witness
        `witness(eps) -> (tau, distance)`, for dependent rows: whatever the past, the row `tau`
        later is within a total variation of `distance <= eps` of the stationary law.
    stationary
        For a finite chain, the long-run chance of each state. It is only reported.
    best
        `best(loss) -> (weights, intercept)`: a linear model of least risk, with the weights in
        the order of `names`. `loss(y, p)` takes arrays. `streamlearn verify` needs it.
    best_loss
        `best_loss(loss) -> (mean, largest)`: that model's risk, and a bound on its loss on any
        row. The realizable regime needs it.

    Examples
    --------
    Two independent features in [-1, 1], and a target in [-3, 3]:

    >>> law = Law(names=["a", "b"], feature_size=lambda q, r: 2 ** (1 / q), target_size=lambda r: 3)
    >>> law.feature_size(1, float("inf"))
    2.0
    """

    names: Sequence[Hashable]
    feature_size: Callable[[float, float], float]
    target_size: Callable[[float], float]
    witness: Callable[[float], tuple[int, float]] | None = None
    stationary: Sequence[float] | None = None
    best: Callable[[_LossOnArrays], tuple[Floats, float]] | None = None
    best_loss: Callable[[_LossOnArrays], tuple[float, float]] | None = None

    def __post_init__(self) -> None:
        for role, names in _ARGUMENTS.items():
            if (function := getattr(self, role)) is not None:
                require_arguments(f"Law.{role}", function, *names)
