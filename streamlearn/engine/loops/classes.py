"""One row through several loops, one for each class, which learn together.

Each learns its class against the rest, with the others' logits as a handicap. Under the logistic
loss that is the gradient of the softmax.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.compiler.elementary import exp, log
from streamlearn.compiler.intrinsics import maximum, record_at
from streamlearn.compiler.layout import Column, Record
from streamlearn.engine.stages.basics import INFINITY, TINY, out_of_line


class Classes(Record):
    count: int
    loop: Column[int]  # the addresses
    power: Column[float]
    after: Column[float]


def class_process(process: Callable[..., float]) -> Callable[..., int]:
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
        top = -INFINITY
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            logits[at] = process(loop, numbers, count, features, values, 0.0, 0.0)
            top = maximum(logits[at], top)
        if not (weight > 0.0 and target >= 0.0):
            return 1
        others = 0.0
        for at in range(classes.count - 1, -1, -1):
            classes.power[at], classes.after[at] = exp(logits[at] - top), others
            others += classes.power[at]
        others = 0.0
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            loop.base = -top - log(maximum(others + classes.after[at], TINY))
            process(loop, numbers, count, features, values, 1.0 if target == at else -1.0, weight)
            loop.base, others = 0.0, others + classes.power[at]
            if loop.fault or first.fault:
                return 0
        return 1

    return process_classes
