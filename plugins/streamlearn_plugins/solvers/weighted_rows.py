"""The problem as the numerical routines see it: standardised rows of full rank, and a penalty."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from streamlearn_plugins.solvers.arrays import Floats, Indices, weighted_sum

# A fit is exact if its objective is within this share of the least.
GAP = 1e-11
_WIDEST_NARROW = 30


@dataclass(frozen=True, eq=False)
class Penalty:
    """The penalty `ridge/2 |lift @ w|²` on the ball `|lift @ w| <= radius`, without intercept."""

    lift: Floats
    ridge: float
    radius: float

    @property
    def is_active(self) -> bool:
        return self.ridge > 0 or self.radius < math.inf

    @functools.cached_property
    def metric(self) -> Floats:
        if not self.is_active:
            return np.zeros((self.lift.shape[1],) * 2)
        return self.lift.T @ self.lift

    def norm(self, w: Floats) -> float:
        return math.hypot(*(self.lift @ w))

    def value(self, w: Floats) -> float:
        return self.ridge / 2 * self.norm(w) * self.norm(w) if self.ridge else 0.0

    def into_ball(self, w: Floats) -> Floats:
        if self.radius == math.inf or (norm := self.norm(w)) <= self.radius:
            return w
        return np.where(self.lift.any(axis=0), w * (self.radius / norm), w)

    def minimise(self, solve: Callable[[Floats], Floats], pull: float) -> Floats:
        """Minimise a convex function under this penalty.

        `solve(Λ)` minimises the function plus `wᵀΛw / 2`. The ball acts as extra ridge, whose
        amount is searched for from `pull / radius`; `pull` guesses the function's slope.
        """
        free = solve(self.ridge * self.metric)
        if self.radius == math.inf or self.norm(free) <= self.radius:
            return free

        @functools.cache
        def solution(log_extra: float) -> Floats:
            return solve((self.ridge + math.exp(log_extra)) * self.metric)

        def excess(log_extra: float) -> float:
            ratio = self.norm(solution(log_extra)) / self.radius
            return 0.0 if abs(ratio - 1) < 1e-11 else math.log(max(ratio, 1e-300))

        near = math.log(max(pull, 1e-100) / self.radius)
        stride = math.copysign(1.0, excess(near))
        while excess(near) * excess(near + stride) > 0:
            near, stride = near + stride, 2 * stride
            if abs(stride) > 64:
                # The free minimum is not unique, and some of it lies inside the ball.
                return self.into_ball(solution(near))
        root = brentq(excess, near, near + stride, xtol=1e-12, disp=False)
        return self.into_ball(solution(root))


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """The objective `Σ weight_i (|r_i| + tilt r_i)` plus the penalty, with `r = y - w @ columns`.

    `columns` has shape `(d, n)`. A prediction's error is about `leverage` times a common factor.
    `rarity` is large for a row that few others resemble, such as one of a rare category.
    """

    columns: Floats
    y: Floats
    weight: Floats
    leverage: Floats
    rarity: NDArray[np.float32]
    penalty: Penalty
    tilt: float = 0.0

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def is_wide(self) -> bool:
        """Whether solving costs so much that the search should save on solves."""
        return self.width > _WIDEST_NARROW

    @property
    def pull(self) -> float:
        """A guess at the objective's slope, in the units of the ball."""
        if self.penalty.radius == math.inf:
            return 0.0
        sizes = np.linalg.norm(self.penalty.lift, axis=0)
        return float(0.1 * self.weight.sum() / min(sizes[sizes > 0], default=1.0))

    def __len__(self) -> int:
        return len(self.y)

    def residuals(self, w: Floats, out: Floats | None = None) -> Floats:
        predictions = np.matmul(w, self.columns, out=out)
        return np.subtract(self.y, predictions, out=predictions)

    def bulk(self, r: Floats) -> float:
        """Return a lower bound on the objective that no huge residual inflates."""
        return weighted_sum(self.weight, lambda r: np.minimum(abs(r), 1), r) * (1 - abs(self.tilt))

    def gain(self, w: Floats, r: Floats, new_w: Floats, new_r: Floats) -> float:
        """Sum the objective's decrease row by row, so that one huge residual does not drown it."""

        def fall(old: Floats, new: Floats) -> Floats:
            falls = abs(old) - abs(new)
            return falls + self.tilt * (old - new) if self.tilt else falls

        penalty = self.penalty.value(w) - self.penalty.value(new_w)
        return weighted_sum(self.weight, fall, r, new_r) + penalty

    def weighted(self, factor: Floats) -> WeightedRows:
        return replace(self, weight=self.weight * factor)

    def rebalanced(self, factor: Floats) -> WeightedRows:
        """Multiply the weights by `factor`, but keep their total, and so the penalty's share."""
        return self.weighted(factor * (self.weight.sum() / (self.weight @ factor)))

    def take(self, chosen: Indices) -> WeightedRows:
        return replace(
            self,
            columns=self.columns.take(chosen, axis=1),
            y=self.y[chosen],
            weight=self.weight[chosen],
            leverage=self.leverage[chosen],
            rarity=self.rarity[chosen],
        )

    def sample(self, size: int, random: np.random.Generator) -> WeightedRows:
        """Draw about `size` rows, weighted to stand for all. Rare and remote rows are likelier."""
        chance = _chances(self.weight.copy(), 0.4 * size)
        chance += _chances(self.weight * self.leverage, 0.3 * size)
        chance += _chances(np.multiply(self.rarity, self.weight > 0, dtype=float), 0.3 * size)
        chosen = np.flatnonzero(random.random(len(self)) < chance)
        return self.take(chosen).weighted(1 / np.minimum(chance[chosen], 1))


def _chances(shares: Floats, total: float) -> Floats:
    """Scale `shares` in place, to sum to about `total` once each is capped at 1."""
    shares *= total / (shares.sum() or 1.0)
    for _ in range(8):
        if shares.max() <= 1:
            break
        certain = shares >= 1
        left, rest = total - certain.sum(), shares.sum(where=~certain)
        if not rest or left < 2 * rest:
            break
        shares *= left / rest
    return shares
