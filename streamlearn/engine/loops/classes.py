"""One row through several loops, one for each class, which learn together.

Each learns its class against the rest, with the others' logits as a handicap. Under the logistic
loss that is the gradient of the softmax.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.compiler.elementary import exp, log
from streamlearn.compiler.intrinsics import maximum, record_at
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.state import Classes

# The others' share of the total is lost in rounding below this.
_LEAST_REST = 1e-15


@out_of_line
def _set_handicaps(logits: Column[float], count: int, handicaps: Column[float]) -> None:
    """For each class, less the others' logits together."""
    top, whole = -INFINITY, 0.0
    for at in range(count):
        top = maximum(logits[at], top)
    for at in range(count):
        whole += exp(logits[at] - top)
    for at in range(count):
        handicaps[at] = -top - log(maximum(whole - exp(logits[at] - top), _LEAST_REST))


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
        ticket: int,
        logits: Column[float],
    ) -> int:
        """The target is the number of a class. Return 0 after a fault."""
        is_learnt = weight > 0.0 and 0.0 <= target < classes.count
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            loop.ticket = ticket
            loop.is_in_stream |= is_learnt
            logits[at] = process(loop, numbers, count, features, values, 0.0, 0.0)
            classes.logit[at], classes.structure[at] = loop.logit, loop.structure
        if not is_learnt:
            return 1
        is_established = not record_at(first, classes.loop[int(target)]).is_new_class
        _set_handicaps(classes.logit, classes.count, classes.base)
        _set_handicaps(classes.structure, classes.count, classes.structure_base)
        _set_handicaps(logits, classes.count, classes.answer_base)
        for at in range(classes.count):
            loop = record_at(first, classes.loop[at])
            loop.base, loop.structure_base = classes.base[at], classes.structure_base[at]
            loop.answer_base = classes.answer_base[at]
            loop.is_older_class = target < at and is_established
            process(loop, numbers, count, features, values, 1.0 if target == at else -1.0, weight)
            loop.base = loop.structure_base = loop.answer_base = 0.0
            if loop.fault or first.fault:
                return 0
        return 1

    return process_classes
