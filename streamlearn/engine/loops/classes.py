"""One row through several loops, one for each class, which learn together.

Each learns its class against the rest, with the others' logits as a handicap. Under the logistic
loss that is the gradient of the softmax.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.compiler.intrinsics import exp_each, log_each, maximum, record_at
from streamlearn.compiler.layout import Column, Lanes
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.state import Classes

# The others' share of the total is lost in rounding below this.
_LEAST_REST = 1e-15


def handicap(own: Lanes, top: Lanes, whole: Lanes) -> Lanes:
    """Less the others' logits together. `whole` is the sum of all `exp(logit - top)`."""
    return -top - log_each(maximum(whole - exp_each(own - top), _LEAST_REST))


def nothing(first: Any, classes: Classes) -> None:
    """For a loop that has no lanes."""


def class_process(
    process: Callable[..., float], before: Callable[..., None], after: Callable[..., None]
) -> Callable[..., int]:
    """`before` and `after` are called around the learning of a row."""

    @out_of_line
    def process_classes(
        first: Any,
        classes: Classes,
        numbers: Column[float],
        count: int,
        features: Column[int],
        values: Column[float],
        target: float,
        weight: float,
        logits: Column[float],
    ) -> int:
        """The target is the number of a class. Return 0 after a fault."""
        top, whole, learning = -INFINITY, 0.0, weight > 0.0 and target >= 0.0
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            loop.is_coupled = learning
            logits[at] = process(loop, numbers, count, features, values, 0.0, 0.0)
            top = maximum(loop.logit, top)
        if not learning:
            return 1
        for at in range(classes.count):
            whole += exp_each(record_at(first, classes.loop[at]).logit - top)
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            loop.base = handicap(loop.logit, top, whole)
        before(first, classes)
        fault = 0
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            if not fault:
                sign = 1.0 if target == at else -1.0
                process(loop, numbers, count, features, values, sign, weight)
            loop.base, loop.is_coupled, fault = 0.0, 0, fault | loop.fault | first.fault
        after(first, classes)
        return int(fault == 0)

    return process_classes
