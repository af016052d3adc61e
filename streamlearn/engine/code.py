"""The machine code that an engine's loops share: one kind of loop, linked to a loss and a map."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from ctypes import c_double, c_int64, c_void_p
from typing import Any

from streamlearn.array_types import Floats
from streamlearn.compiler import units
from streamlearn.compiler.interpreter import Interpreter, PluginFailure, describe, evaluate
from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.memory import Memory
from streamlearn.engine.plugin_units import loop_unit
from streamlearn.engine.rows import StoppedError
from streamlearn.engine.slow_path import warn_if_slow
from streamlearn.engine.state import AUTO_LANES, DIVERGED, PLUGIN_FAILED

# The result of each entry point, and its arguments after the loop.
_ENTRIES: dict[str, tuple[Any, ...]] = {
    "run_block": (c_int64, c_int64, *[c_void_p] * 10),
    "run_row": (c_double,),
    "use_columns": (None, c_int64),
    "intercept": (c_double,),
    "report": (None, c_void_p, c_void_p),
}
_AUTO_ENTRIES = _ENTRIES | {
    "cut_feature": (None, c_int64, c_double),
    "end_trial": (None,),
    "forget_weights": (None,),
    "typical": (c_double, c_int64),
    "slope": (c_double, c_int64),
    "level_at": (c_double, c_double),
}


class Code:
    """The compiled entry points of one kind of loop. Each takes a loop's address first."""

    def __init__(self, loss: Loss, mirror: Mirror, is_auto: bool):
        self.loss = CompiledLoss(loss)
        # The `fault` of each loop that runs this code. A plugin that fails stops them all.
        self.faults: list[memoryview] = []
        self.python = Interpreter(functools.partial(_set_all, self.faults, PLUGIN_FAILED))
        entries = _AUTO_ENTRIES if is_auto else _ENTRIES
        kind, lanes = ("auto", AUTO_LANES) if is_auto else ("textbook", 1)
        unit, using = loop_unit(mirror, kind, tuple(entries), lanes), self.loss.library
        if using.calls_python:
            using = units.load(self.loss.unit, python=self.python)
        self.library = units.load(unit, using, self.python)
        warn_if_slow(unit, self.library.obstacles)
        self.calls_python = using.calls_python or self.library.calls_python
        self.is_slow = bool(using.obstacles or self.library.obstacles)
        self.entries: dict[str, Any] = {
            symbol: self.library.function(symbol, result, c_void_p, *arguments)
            for symbol, (result, *arguments) in entries.items()
        }
        # ctypes passes bytes as a pointer by itself, and faster than when it is told to.
        self.entries["run_row"].argtypes = None

    def row_entries(self, first: Memory) -> tuple[Callable[[bytes], float], Callable[..., int]]:
        """Give the functions that run a packed row, and a block, from the `first` loop on."""
        address = c_void_p(first.address)
        run_row, run_block = self.entries["run_row"], self.entries["run_block"]
        return functools.partial(run_row, address), functools.partial(run_block, address)

    def set_fault(self, fault: int) -> None:
        _set_all(self.faults, fault)

    def refusal(
        self, first: Memory, failure: PluginFailure | None, predictions: Floats
    ) -> BaseException:
        """Make the exception for the `first` loop's fault, and clear the fault."""
        diverged = first["fault"] == DIVERGED
        refused = float(first["refused_target"]), float(first["refused_prediction"])
        self.set_fault(0)
        first["refused_prediction"], unit = math.nan, self.loss.unit
        # Machine code gives NaN or infinity where Python would have said why.
        if not failure and "loss_gradient" not in self.loss.library.obstacles:
            role = unit.roles["loss_gradient"]
            try:
                evaluate(unit.functions["loss_gradient"], role, refused)
            except OverflowError:
                pass
            except Exception as error:
                failure = describe(role, error)
        if failure and isinstance(failure.cause, KeyboardInterrupt):
            return failure.cause
        return StoppedError(bool(diverged and not failure), predictions, failure)


def _set_all(cells: list[memoryview], value: int) -> None:
    for cell in cells:
        cell[0] = value
