"""A loss, compiled, for use on arrays."""

from __future__ import annotations

from ctypes import c_int64, c_void_p

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn.contracts import Loss
from streamlearn.engine.compiler import units
from streamlearn.engine.plugin_units import loss_unit


class CompiledLoss:
    def __init__(self, loss: Loss):
        self.library = units.load(loss_unit(loss))
        self._score = self.library.function("score_rows", None, c_int64, *[c_void_p] * 3)
        self._probabilities = self.library.function("probabilities", None, c_int64, *[c_void_p] * 2)

    def __call__(self, targets: ArrayLike, predictions: ArrayLike) -> NDArray[np.float64]:
        """The loss of each prediction. The arguments broadcast."""
        y, p = (np.ascontiguousarray(a, float) for a in np.broadcast_arrays(targets, predictions))
        losses = np.empty_like(y)
        self._score(y.size, y.ctypes.data, p.ctypes.data, losses.ctypes.data)
        return losses

    def probabilities(self, margins: ArrayLike) -> NDArray[np.float64]:
        """The chance of the positive label at each margin; NaN if the loss gives none."""
        p = np.ascontiguousarray(margins, float)
        chances = np.empty_like(p)
        self._probabilities(p.size, p.ctypes.data, chances.ctypes.data)
        return chances
