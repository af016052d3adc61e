"""The two ways in which rows reach a loop: as the arrays of a block, or one packed in bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.compiler.intrinsics import as_integers, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.loops.classes import class_process
from streamlearn.engine.stages.basics import NAN
from streamlearn.engine.stages.link import answer_at
from streamlearn.engine.stages.look_ahead import expect_row, finish_looking_ahead
from streamlearn.engine.state import HEADER, Classes, Loop, Model

# process(loop, numbers, count, features, values, target, weight) -> prediction
Process = Callable[[Any, Column[float], int, Column[int], Column[float], float, float], float]


def _itself(loop: Any) -> Any:
    return loop


def entry_points(
    process: Process,
    record: type[Loop],
    model_in: Callable[[Any], Model] = _itself,
) -> tuple[Any, ...]:
    """Make the entry points of the loop that does `process` on a `record`."""

    def run_block(
        loop: Loop,
        rows: int,
        numbers: Column[float],
        starts: Column[int],
        features: Column[int],
        values: Column[float],
        targets: Column[float],
        weights: Column[float],
        tickets: Column[int],
        predictions: Column[float],
    ) -> int:
        """Return the number of rows done, which is less than `rows` only after a fault."""
        model = model_in(loop)
        for row in range(rows):
            start, end = starts[row], starts[row + 1]
            if row + 1 < rows:
                following = tail(numbers, (row + 1) * model.dense.count)
                expect_row(model, following, tail(features, end), starts[row + 2] - end)
            loop.ticket = tickets[row]
            prediction = process(
                loop,
                tail(numbers, row * model.dense.count),
                end - start,
                tail(features, start),
                tail(values, start),
                targets[row],
                weights[row],
            )
            predictions[row] = answer_at(prediction, loop.log_link)
            finish_looking_ahead(model)
            if loop.fault:
                return row
        return rows

    def run_row(loop: Loop, packed: Column[float]) -> float:
        """`packed` is laid out as `Engine.packer` says."""
        columns, count = as_integers(packed)[0], as_integers(packed)[1]
        # Another thread may have changed the columns since the row was packed.
        if columns != model_in(loop).dense.count:
            return NAN
        numbers = tail(packed, HEADER)
        features, values = as_integers(tail(numbers, columns)), tail(numbers, columns + count)
        loop.ticket = as_integers(packed)[4]
        prediction = process(loop, numbers, count, features, values, packed[2], packed[3])
        return answer_at(prediction, loop.log_link)

    process_classes = class_process(process)

    def run_classes(
        loop: Loop,
        classes: Classes,
        rows: int,
        numbers: Column[float],
        starts: Column[int],
        features: Column[int],
        values: Column[float],
        targets: Column[float],
        weights: Column[float],
        tickets: Column[int],
        logits: Column[float],
    ) -> int:
        for row in range(rows):
            start, cells = starts[row], tail(numbers, row * model_in(loop).dense.count)
            count, named, sizes = (
                starts[row + 1] - start,
                tail(features, start),
                tail(values, start),
            )
            own = tail(logits, row * classes.count)
            if not process_classes(
                loop,
                classes,
                cells,
                count,
                named,
                sizes,
                targets[row],
                weights[row],
                tickets[row],
                own,
            ):
                return row
        return rows

    def run_classes_on_row(
        loop: Loop, classes: Classes, packed: Column[float], logits: Column[float]
    ) -> int:
        columns, count = as_integers(packed)[0], as_integers(packed)[1]
        if columns != model_in(loop).dense.count:
            return 0
        numbers = tail(packed, HEADER)
        features, values = as_integers(tail(numbers, columns)), tail(numbers, columns + count)
        target, weight, ticket = packed[2], packed[3], as_integers(packed)[4]
        return process_classes(
            loop, classes, numbers, count, features, values, target, weight, ticket, logits
        )

    entries = run_block, run_row, run_classes, run_classes_on_row
    for entry in entries:
        entry.__annotations__["loop"] = record
    return entries
