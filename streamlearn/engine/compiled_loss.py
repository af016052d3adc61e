"""A loss, compiled, for use on arrays."""

from __future__ import annotations

import threading
from collections.abc import Callable
from ctypes import c_int64, c_void_p

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn.compiler import units
from streamlearn.compiler.interpreter import Interpreter
from streamlearn.contracts import Loss
from streamlearn.engine.plugin_units import loss_unit
from streamlearn.engine.slow_path import warn_if_slow
from streamlearn.errors import PluginError


class CompiledLoss:
    """A loss that works on arrays. If it raises, its methods raise `PluginError`."""

    def __init__(self, loss: Loss):
        self.unit, self._python, self._lock = loss_unit(loss), Interpreter(), threading.Lock()
        self._has_log_link = loss.link == "log"
        self.library = units.load(self.unit, python=self._python)
        warn_if_slow(self.unit, self.library.obstacles)
        self._score = self.library.function("score_rows", None, c_int64, *[c_void_p] * 3)
        self._probabilities = self.library.function("probabilities", None, c_int64, *[c_void_p] * 2)

    def __call__(self, targets: ArrayLike, predictions: ArrayLike) -> NDArray[np.float64]:
        """Give the loss of each prediction. The arguments broadcast."""
        y, p = (np.ascontiguousarray(a, float) for a in np.broadcast_arrays(targets, predictions))
        losses = np.empty_like(y)
        self._run(self._score, y, p, losses)
        return losses

    def of_answers(self, targets: ArrayLike, answers: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give the loss of each answer, which is in the target's units."""
        if self._has_log_link:
            # A baseline may answer 0, which has no logarithm. It gets a new model's answer.
            answers = np.log(np.where(answers <= 0, 1.0, answers))
        return self(targets, answers)

    def probabilities(self, margins: ArrayLike) -> NDArray[np.float64]:
        """Give the positive label's probability at each margin, or NaN if there is none."""
        p = np.ascontiguousarray(margins, float)
        chances = np.empty_like(p)
        self._run(self._probabilities, p, chances)
        return chances

    def _run(self, entry: Callable[..., None], *arrays: NDArray[np.float64]) -> None:
        with self._lock:
            try:
                entry(arrays[0].size, *(array.ctypes.data for array in arrays))
            finally:
                failure = self._python.take_failure()
        if failure and isinstance(failure.cause, KeyboardInterrupt):
            raise failure.cause
        if failure:
            raise PluginError(f"{failure.description.rstrip('.')}.") from failure.cause
