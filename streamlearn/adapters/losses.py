"""Our losses as river's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from river import optim

from streamlearn.adapters.holder import PluginHolder
from streamlearn.contracts import Loss
from streamlearn.errors import DataError, PluginError
from streamlearn.estimators.classifier import uncalibrated_score
from streamlearn.model.row_values import checked_target
from streamlearn.registry import installed_registry

# True and False are equal to 1 and 0.
_SIGNS = {1: 1.0, 0: -1.0, -1: -1.0}


def as_river_loss(loss: str | Loss) -> Any:
    """Wrap a loss for the `loss` argument of river's models. It takes scalars and arrays.

    Parameters
    ----------
    loss
        A spec such as `"pinball:0.9"`, or a `Loss`. A binary one takes the labels True and False,
        1 and 0, or 1 and -1.

    Returns
    -------
    river.optim.losses.Loss
        A `RegressionLoss` or a `BinaryLoss`, according to its task.

    Examples
    --------
    >>> loss = as_river_loss("pinball:0.75")
    >>> loss(y_true=5, y_pred=1), loss.gradient(y_true=5, y_pred=1)
    (3.0, -0.75)
    """
    is_binary = installed_registry().create("loss", loss).task == "binary"
    return (BinaryLoss if is_binary else RegressionLoss)(loss)


class _AdaptedLoss(PluginHolder):
    _kind = "loss"
    _target: Callable[[Any], float]

    def __init__(self, loss: str | Loss):
        self.loss = loss

    def __call__(self, y_true: Any, y_pred: Any) -> Any:
        return _each(self._value, y_true, y_pred)

    def gradient(self, y_true: Any, y_pred: Any) -> Any:
        return _each(self._gradient, y_true, y_pred)

    def __repr__(self) -> str:
        return f"as_river_loss({self.loss!r})"

    def _value(self, y: Any, p: float) -> float:
        return float(self._plugin.value(self._target(y), float(p)))

    def _gradient(self, y: Any, p: float) -> float:
        # river asks for this before it changes anything, so a refusal leaves its model whole.
        if not math.isfinite(p):
            raise DataError(
                f"river's model predicted {p}: a feature is not finite, or the steps have "
                "diverged. Impute the feature, or use a smaller learning rate."
            )
        gradient = float(self._plugin.gradient(self._target(y), float(p)))
        if math.isnan(gradient):
            raise PluginError(f"The loss gave a gradient of NaN at y = {y}, p = {p}.")
        return gradient


class RegressionLoss(_AdaptedLoss, optim.losses.RegressionLoss):
    """One of streamlearn's regression losses."""

    _target = staticmethod(checked_target)


class BinaryLoss(_AdaptedLoss, optim.losses.BinaryLoss):
    """One of streamlearn's binary losses."""

    def mean_func(self, y_pred: Any) -> Any:
        probability = self._plugin.probability or uncalibrated_score
        return _each(lambda margin: float(probability(float(margin))), y_pred)

    @staticmethod
    def _target(y: Any) -> float:
        try:
            return _SIGNS[y]
        except (KeyError, TypeError):
            raise DataError(
                f"river's binary models take the labels True and False, not {y!r}. "
                "Pass `y == positive`, or use SMDClassifier, which takes any two."
            ) from None


def _each(function: Callable[..., float], *arguments: Any) -> Any:
    """Apply a function of scalars to scalars, or to arrays that broadcast."""
    if not any(hasattr(a, "__len__") and np.ndim(a) for a in arguments):
        return function(*arguments)
    arrays = np.broadcast_arrays(*arguments)
    results = map(function, *(array.ravel().tolist() for array in arrays))
    return np.fromiter(results, float, arrays[0].size).reshape(arrays[0].shape)
