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
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.stages.look_ahead import expect_row, finish_looking_ahead
from streamlearn.engine.state import LOSS_UNDEFINED, AnyLoop, Model

# The others' share of the total is lost in rounding below this.
_LEAST_REST = 1e-15


@out_of_line
def _set_handicaps(logits: Column[float], count: int, handicaps: Column[float]) -> None:
    """Give each class the offset minus log-sum-exp of the other classes' logits."""
    top, whole = -INFINITY, 0.0
    for at in range(count):
        top = maximum(logits[at], top)
    for at in range(count):
        whole += exp(logits[at] - top)
    for at in range(count):
        handicaps[at] = -top - log(maximum(whole - exp(logits[at] - top), _LEAST_REST))


def _sign(target: float, at: int) -> float:
    return 1.0 if target == at else -1.0


def _refuse_if_undefined(first: AnyLoop, target: float) -> None:
    """Try the loss for every class before any of them learns."""
    classes = first.classes
    for at in range(classes.count):
        margin = classes.logit[at] + classes.base[at]
        gradient = plugin.loss_gradient(_sign(target, at), margin)
        if gradient != gradient and abs(margin) < INFINITY:
            first.fault = LOSS_UNDEFINED
            first.refused_target, first.refused_prediction = _sign(target, at), margin
            return


def class_process(
    process: Callable[..., float], model_in: Callable[[Any], Model]
) -> Callable[..., None]:
    """Turn the function that runs a row through one loop into one for all the classes."""

    @out_of_line
    def process_classes(
        first: Any,
        numbers: Column[float],
        count: int,
        features: Column[int],
        values: Column[float],
        target: float,
        weight: float,
    ) -> None:
        """Run a row whose target is a class's number. The first loop records any fault."""
        classes = first.classes
        is_learnt = weight > 0.0 and 0.0 <= target < classes.count
        for at in range(classes.count):
            if at + 1 < classes.count:
                following = model_in(record_at(first, classes.loop[at + 1]))
                expect_row(following, numbers, features, count)
                finish_looking_ahead(following)
            loop = record_at(first, classes.loop[at])
            loop.ticket = first.ticket
            loop.is_in_stream |= is_learnt
            classes.answer[at] = process(loop, numbers, count, features, values, 0.0, 0.0)
            classes.logit[at], classes.structure[at] = loop.logit, loop.structure
        if not is_learnt:
            return
        is_established = not record_at(first, classes.loop[int(target)]).is_new_class
        _set_handicaps(classes.logit, classes.count, classes.base)
        _set_handicaps(classes.structure, classes.count, classes.structure_base)
        _set_handicaps(classes.answer, classes.count, classes.answer_base)
        _refuse_if_undefined(first, target)
        for at in range(classes.count):
            if first.fault:
                return
            loop = record_at(first, classes.loop[at])
            loop.base, loop.structure_base = classes.base[at], classes.structure_base[at]
            loop.answer_base = classes.answer_base[at]
            loop.is_older_class = target < at and is_established
            process(loop, numbers, count, features, values, _sign(target, at), weight)
            loop.base = loop.structure_base = loop.answer_base = 0.0
            if loop.fault:
                first.fault, first.refused_target = loop.fault, loop.refused_target
                first.refused_prediction = loop.refused_prediction

    return process_classes
