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
from streamlearn.engine.state import HEADER, AnyLoop, Model

# process(loop, numbers, count, features, values, target, weight) -> prediction
Process = Callable[[Any, Column[float], int, Column[int], Column[float], float, float], float]


def _itself(loop: Any) -> Any:
    return loop


def entry_points(
    process: Process,
    record: type[AnyLoop],
    model_in: Callable[[Any], Model] = _itself,
) -> tuple[Any, ...]:
    """Make the entry points of the loop that does `process` on a `record`."""
    process_classes = class_process(process, model_in)

    def run_block(
        loop: AnyLoop,
        rows: int,
        numbers: Column[float],
        starts: Column[int],
        features: Column[int],
        values: Column[float],
        targets: Column[float],
        weights: Column[float],
        tickets: Column[int],
        series: Column[int],
        widths: Column[float],
        predictions: Column[float],
    ) -> int:
        """Run a block of rows. Return how many were done, which is all but after a fault.

        With many classes, `predictions` has a logit for each class in each row.
        """
        model, classes = model_in(loop), loop.classes
        for row in range(rows):
            start, end = starts[row], starts[row + 1]
            cells, count = tail(numbers, row * model.dense.count), end - start
            held, sizes = tail(features, start), tail(values, start)
            loop.ticket, loop.series_number = tickets[row], series[row]
            if classes.count:
                process_classes(loop, cells, count, held, sizes, targets[row], weights[row])
                for at in range(classes.count):
                    predictions[row * classes.count + at] = classes.answer[at]
            else:
                if row + 1 < rows:
                    following = tail(cells, model.dense.count)
                    expect_row(model, following, tail(features, end), starts[row + 2] - end)
                prediction = process(loop, cells, count, held, sizes, targets[row], weights[row])
                predictions[row] = answer_at(prediction, loop.log_link)
                widths[row] = loop.width
                finish_looking_ahead(model)
            if loop.fault:
                return row
        return rows

    def run_row(loop: AnyLoop, packed: Column[float]) -> float:
        """Run one row from `Engine.packer`. With many classes, a good row gives 0."""
        columns, count = as_integers(packed)[0], as_integers(packed)[1]
        # Another thread may have changed the columns since the row was packed.
        if columns != model_in(loop).dense.count:
            return NAN
        numbers = tail(packed, HEADER)
        features, values = as_integers(tail(numbers, columns)), tail(numbers, columns + count)
        loop.ticket, loop.series_number = as_integers(packed)[4], as_integers(packed)[5]
        if loop.classes.count:
            process_classes(loop, numbers, count, features, values, packed[2], packed[3])
            return NAN if loop.fault else 0.0
        prediction = process(loop, numbers, count, features, values, packed[2], packed[3])
        return answer_at(prediction, loop.log_link)

    entries = run_block, run_row
    for entry in entries:
        entry.__annotations__["loop"] = record
    return entries
