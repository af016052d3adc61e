"""Symmetric distributions for features and noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Family = Literal["bounded", "gaussian", "student", "pareto"]
NoiseName = Literal[Family, "none"]

_NODES = 2048
# The nodes are evenly spaced this close to zero, and geometrically beyond.
_FINE_RANGE = 0.05
_REACH = {"bounded": 1.0, "gaussian": 9.0, "student": 1e5, "pareto": 1e5}


@dataclass(frozen=True)
class Distribution:
    """`scale` times a standard variable. `pareto` has `P(|x| > t) = (1 + t) ** -tail`."""

    shape: Family
    scale: float
    tail: float

    def __post_init__(self) -> None:
        if not 0 <= self.scale < math.inf:
            raise ValueError(f"scale must be finite and at least 0, not {self.scale}.")
        if not 1 < self.tail < math.inf:
            raise ValueError(f"tail must be above 1, so that the mean exists, not {self.tail}.")

    def sample(self, random: np.random.Generator, size: int | tuple[int, int]) -> Floats:
        match self.shape:
            case "bounded":
                return random.uniform(-self.scale, self.scale, size)
            case "gaussian":
                return random.normal(0.0, self.scale, size)
            case "student":
                return self.scale * random.standard_t(self.tail, size)
            case "pareto":
                return self.scale * self._pareto(random.uniform(-1.0, 1.0, size))

    def quantile(self, chances: Floats) -> Floats:
        """Give the values that a draw falls below with those chances."""
        from scipy import special

        chances = np.clip(chances, 2**-53, 1 - 2**-53)
        match self.shape:
            case "bounded":
                standard = 2 * chances - 1
            case "gaussian":
                standard = special.ndtri(chances)
            case "student":
                standard = special.stdtrit(self.tail, chances)
            case "pareto":
                standard = self._pareto(2 * chances - 1)
        return self.scale * standard

    def size(self, order: float) -> float:
        """Give `(E |x| ** order) ** (1 / order)`; for an infinite order, the largest `|x|`."""
        if not self.scale or (self.shape == "bounded" and order == math.inf):
            return self.scale
        if order >= (self.tail if self.shape in ("student", "pareto") else math.inf):
            return math.inf
        return self.scale * math.exp(self._log_moment(order) / order)

    def quadrature(self) -> tuple[Floats, Floats]:
        """Give ascending nodes and their chances, for expectations with no sampling noise."""
        reach = math.asinh(_REACH[self.shape] / _FINE_RANGE)
        edges = _FINE_RANGE * np.sinh(np.linspace(-reach, reach, _NODES + 1))
        nodes = (edges[:-1] + edges[1:]) / 2
        chances = self._density(abs(nodes)) * np.diff(edges)
        return self.scale * nodes, chances / chances.sum()

    def _pareto(self, signed: Floats) -> Floats:
        sizes = (1.0 - np.minimum(abs(signed), 1 - 2**-53)) ** (-1 / self.tail) - 1.0
        return np.copysign(sizes, signed)

    def _log_moment(self, order: float) -> float:
        lgamma, tail = math.lgamma, self.tail
        half_normal = lgamma((order + 1) / 2) - lgamma(0.5)
        match self.shape:
            case "bounded":
                return -math.log(order + 1)
            case "gaussian":
                return half_normal + order / 2 * math.log(2)
            case "student":
                spread = lgamma((tail - order) / 2) - lgamma(tail / 2)
                return half_normal + order / 2 * math.log(tail) + spread
            case "pareto":
                return lgamma(order + 1) + lgamma(tail - order) - lgamma(tail)

    def _density(self, size: Floats) -> Floats:
        """Give the density of the standard variable, up to a constant factor."""
        match self.shape:
            case "bounded":
                return np.ones_like(size)
            case "gaussian":
                return np.exp(-size * size / 2)
            case "student":
                return (1 + size * size / self.tail) ** (-(self.tail + 1) / 2)
            case "pareto":
                return (1 + size) ** (-self.tail - 1)
