"""What is known, or promised, of the data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from streamlearn.errors import UsageError

_POSITIVE = ("weight_bound", "feature_bound", "target_bound", "mu1", "mu2", "moment_bound")
_AT_LEAST = {"features": 1, "sigma": 0, "p": 2, "tau": 1, "eps": 0}
_AT_LEAST |= {"reference_risk": 0, "reference_loss": 0}


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What is known of the rows before any is seen. None means unknown, and upper bounds will do.

    `|x|` is a row's size in the map's `norm`, and `|w|` is in the dual of that. An intercept counts
    as a feature that is always 1. `Q` is `|x|` for a loss with `c2 = 0`, and otherwise
    `max(1, |x|², y²)`.

    Parameters
    ----------
    features
        How many there are. Only the entropic maps need it.
    weight_bound
        A bound on `|w|` of the best model. A map with a radius needs none.
    feature_bound, target_bound
        Bounds on `|x|` and `|y|` of every row.
    mu1, mu2
        The means of `Q` and `Q²`.
    sigma
        For sub-Gaussian tails: `E exp(λ (Z - E Z)) <= exp(λ² sigma²)`, for `Z = Q` and `Z = Q²`.
    moment_bound, p
        For polynomial tails: a bound on the central moments of `Q` of orders 2 to `2 p`, and of
        `Q²` of orders 2 to `p`.
    tau, eps
        For dependent rows: the row `tau` later is within a total variation of `eps` of the
        stationary law. `eps` defaults to `1 / (2 sqrt(rows))`. Without `tau`, rows are independent.
    reference_risk, reference_loss
        For the realizable regime: some model in the domain has at most this risk, and never more
        than this loss.
    """

    features: int | None = None
    weight_bound: float | None = None
    feature_bound: float | None = None
    target_bound: float | None = None
    mu1: float | None = None
    mu2: float | None = None
    sigma: float | None = None
    moment_bound: float | None = None
    p: float = 2.0
    tau: int | None = None
    eps: float | None = None
    reference_risk: float | None = None
    reference_loss: float | None = None

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{flag(name)} must be positive and finite, not {value}.")
        for name, least in _AT_LEAST.items():
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise UsageError(f"{flag(name)} must be finite and at least {least}, not {value}.")
        if self.eps is not None and (self.tau is None or self.eps > 1):
            raise UsageError("--eps is a total variation, from 0 to 1, and goes with --tau.")


@dataclass(frozen=True, kw_only=True)
class Rescaled(Assumptions):
    """Assumptions whose `Q` is formed after dividing `x` and `y` by `units`."""

    units: tuple[float, float]


def has_moments(known: Assumptions) -> bool:
    return any(v is not None for v in (known.mu1, known.mu2, known.sigma, known.moment_bound))


def with_intercept(columns: Assumptions, norm: float) -> Assumptions:
    """Count a constant feature in `features` and `feature_bound`, which describe the columns."""
    bound = columns.feature_bound
    return replace(
        columns,
        features=columns.features and columns.features + 1,
        feature_bound=bound and beside_one(bound, norm),
    )


def beside_one(size: float, exponent: float) -> float:
    """Compute the norm of the vector `(size, 1)`."""
    if size == math.inf:
        return size
    small, large = sorted([size, 1.0])
    return large * math.pow(1 + (small / large) ** exponent, 1 / exponent)


def usual_eps(rows: int) -> float:
    """Return the distance from stationarity at which the Markov bound has its published form."""
    return 1 / (2 * math.sqrt(rows))


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
