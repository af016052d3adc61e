"""A linear truth and the laws around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streamlearn_plugins.sources.synthetic.laws import Floats, Law

_MOST_FEATURES = 100_000


@dataclass(frozen=True, kw_only=True)
class Problem:
    features: int
    nonzero: int
    inputs: Law
    noise: Law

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

    def describe(self) -> str:
        size, last = f"{1 / self.nonzero:.3g}", self.names[self.nonzero - 1]
        if self.nonzero == 1:
            return f"true weight {size} on x0"
        return f"true weights ±{size} on x0 to {last}"
