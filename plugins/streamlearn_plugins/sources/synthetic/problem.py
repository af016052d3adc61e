"""A linear truth and the laws around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streamlearn_plugins.sources.synthetic.distributions import Distribution, Floats

_MOST_FEATURES = 100_000


@dataclass(frozen=True, kw_only=True)
class LinearProblem:
    features: int
    nonzero: int
    inputs: Distribution
    noise: Distribution

    def __post_init__(self) -> None:
        if not 1 <= self.features <= _MOST_FEATURES:
            raise ValueError(f"features must be from 1 to {_MOST_FEATURES:,}, not {self.features}.")
        if not 1 <= self.nonzero <= self.features:
            raise ValueError(f"nonzero must be from 1 to {self.features}, not {self.nonzero}.")

    @property
    def names(self) -> list[str]:
        return [f"x{column}" for column in range(self.features)]

    @property
    def truth(self) -> Floats:
        """Equal weights of alternating sign on the first features, of ℓ1 norm 1."""
        weights = np.zeros(self.features)
        weights[: self.nonzero] = (-1.0) ** np.arange(self.nonzero) / self.nonzero
        return weights

    def feature_size(self, q: float, r: float) -> float:
        """Bound `(E |x|_q ** r) ** (1 / r)`.

        Minkowski's inequality gives it for r >= q. Otherwise `|x|_q <= |x|_k` for any k from r
        to q, whose k-th moment is a sum over the features.
        """
        orders = {max(r, min(r * 2**doublings, q)) for doublings in range(6)} | {max(q, r)}
        return float(min(self.features ** (1 / min(k, q)) * self.inputs.size(k) for k in orders))

    def target_size(self, r: float) -> float:
        return self.inputs.size(r) + self.noise.size(r)

    def describe(self) -> str:
        size, last = f"{1 / self.nonzero:.3g}", self.names[self.nonzero - 1]
        if self.nonzero == 1:
            return f"true weight {size} on x0"
        return f"true weights ±{size} on x0 to {last}"
