"""Our mirror maps as river's optimizers."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np
from river import optim

from streamlearn.adapters.holder import PluginHolder
from streamlearn.contracts import Mirror, links
from streamlearn.errors import DataError, DivergenceError, UsageError
from streamlearn.schema.values import in_order


def as_river_optimizer(
    mirror: str | Mirror, lr: float | optim.base.Scheduler = 0.01
) -> optim.base.Optimizer:
    """Wrap a mirror map for the `optimizer` argument of river's linear and `reco` models.

    It is the textbook algorithm, without averaging, in plain Python: `theta -= lr * gradient`,
    and the weights are the map's image of `theta`. river keeps the intercept to itself.

    river shows an optimizer only the weights of the row in hand. A map that couples the weights
    (`simplex`, `pnorm`, one with a radius, or a whole-vector one) therefore refuses a row that
    lacks a known feature. A user's or an item's latent vector is mapped by itself.

    Parameters
    ----------
    mirror
        A spec such as `"entropy"` or `"euclidean:radius=2"`, or a `Mirror`.
    lr
        The step: a positive number, or one of river's `optim.schedulers`.

    Examples
    --------
    >>> optimizer = as_river_optimizer("euclidean:radius=1", lr=1.0)
    >>> weights = optimizer.step({"a": 0.0, "b": 0.0}, {"a": -3.0, "b": 4.0})
    >>> round(weights["a"], 9), round(weights["b"], 9)
    (0.6, -0.8)
    """
    return MirrorDescent(mirror, lr)


class MirrorDescent(PluginHolder, optim.base.Optimizer):
    """Mirror descent with one of streamlearn's maps."""

    _kind = "mirror"

    def __init__(self, mirror: str | Mirror, lr: float | optim.base.Scheduler = 0.01):
        super().__init__(lr)
        self.mirror = mirror
        self._is_coupled = links.couples_features(self._plugin)
        self._theta: dict[Hashable, float] = {}
        # The weights as this optimizer left them, to notice when something else has moved one.
        self._written: dict[Hashable, float] = {}
        self._gradient_norms: dict[Hashable, float] = {}

    @functools.cached_property
    def _by_vector(self) -> dict[Hashable, MirrorDescent]:
        """An optimizer for each weight that is itself a vector."""
        return {}

    def __setattr__(self, name: str, value: Any) -> None:
        # `mutate` sets the rate as it is given, though river can only read a scheduler.
        if name == "lr" and not isinstance(value, optim.base.Scheduler):
            if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
                raise UsageError(f"lr is a positive number or a river scheduler, not {value!r}.")
            value = optim.schedulers.Constant(float(value))
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"as_river_optimizer({self.mirror!r}, lr={self.lr!r})"

    def look_ahead(self, w: Any) -> Any:
        # Refusing here, rather than in the step, comes before river moves its intercept.
        self._require_whole(w)
        return w

    def _step_with_dict(self, w: Any, g: Any) -> Any:
        given = dict(g.items() if hasattr(g, "items") else enumerate(g))
        if any(np.ndim(value) for value in itertools.islice(given.values(), 1)):
            for name, vector in given.items():
                w[name] = self._step_vector(name, np.array(w[name], dtype=float), vector)
            return w
        self._require_whole(w)
        gradient = {name: float(value) for name, value in given.items()}
        for name, value in gradient.items():
            if not math.isfinite(value):
                raise DataError(f"The gradient for {name!r} is {value}. Impute or drop the row.")
        norms: dict[Hashable, float] = {}
        if self._plugin.norm == "each":
            past = self._gradient_norms
            norms = {name: math.hypot(past.get(name, 0.0), v) for name, v in gradient.items()}
            gradient = {name: value / (norms[name] or 1.0) for name, value in gradient.items()}

        rate = self.learning_rate
        names = list(gradient)
        if self._is_coupled:
            names = [*self._theta, *in_order(gradient.keys() - self._theta.keys())]
        moved = self._moved(w, names, [gradient.get(name, 0.0) for name in names], rate)
        weights, theta = moved.weights.tolist(), moved.theta.tolist()
        if not all(map(math.isfinite, weights + theta)):
            raise DivergenceError(
                f"The learning rate {rate:g} diverged at step {self.n_iterations + 1:,}. The "
                "weights are as they were. Use a smaller one, or scale the features."
            )

        self._gradient_norms.update(norms)
        if self._is_coupled or self._plugin.to_primal is not None:
            self._theta.update(zip(names, theta, strict=True))
            self._written.update(zip(names, weights, strict=True))
        for name, weight in zip(names, weights, strict=True):
            w[name] = weight
        return w

    def _step_vector(self, name: Hashable, weights: Any, gradient: Any) -> Any:
        if (own := self._by_vector.get(name)) is None:
            own = self._by_vector[name] = MirrorDescent(self.mirror)
            if self._is_coupled:
                # Factors that all began at the centre would lose their random start.
                own._theta = dict(enumerate(weights.tolist()))
        own.lr, own.n_iterations = self.lr, self.n_iterations
        return own._step_with_dict(weights, gradient)

    def _moved(self, w: Any, names: list[Any], gradient: list[float], rate: float) -> links.Point:
        mirror = self._plugin
        if mirror.step is None or not names:
            moves = zip(names, gradient, strict=True)
            return links.project(mirror, [self._dual(w, name) - rate * g for name, g in moves])
        weights: Any = list(self._theta.values())
        if len(weights) < len(names):
            weights = links.widened(mirror, weights, len(names))
        weights = links.whole_step(mirror, weights, gradient, rate)
        return links.Point(weights, weights)

    def _dual(self, w: Any, name: Hashable) -> float:
        if self._is_coupled:
            return self._theta.get(name, 0.0)
        weight = float(w[name])
        if self._plugin.to_primal is None:
            return weight
        if weight == self._written.get(name, 0.0):
            return self._theta.get(name, 0.0)
        # river's initializer or its `l1` has put the weight here.
        return float(self._plugin.to_dual(weight))

    def _require_whole(self, w: Any) -> None:
        """Raise if a map that couples the weights cannot see them all, or another has moved one."""
        if not self._is_coupled:
            return
        visible = dict(w.items() if hasattr(w, "items") else enumerate(w))
        for name, weight in self._written.items():
            if name not in visible:
                raise DataError(
                    f"This row lacks the feature {name!r}, so river hides its weight, and "
                    f"{self._title} must move all weights together. Give absent features the "
                    "value 0, or use SMDRegressor or SMDClassifier, which take sparse rows."
                )
            if visible[name] != weight:
                raise UsageError(
                    f"The weight of {name!r} changed between steps, which {self._title} cannot "
                    "follow. Set l1=0, and give each vector of weights an optimizer of its own."
                )

    @property
    def _title(self) -> str:
        return f"the map {self.mirror!r}" if isinstance(self.mirror, str) else "this map"
