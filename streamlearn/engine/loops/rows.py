"""The two ways in which rows reach a loop: as the arrays of a block, or one packed in bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.engine.compiler.intrinsics import as_integers, tail
from streamlearn.engine.layout import Column
from streamlearn.engine.stages.look_ahead import expect_row, finish_looking_ahead
from streamlearn.engine.state import Model

# process(model, numbers, count, features, values, target, weight) -> prediction
Process = Callable[[Any, Column[float], int, Column[int], Column[float], float, float], float]


def entry_points(process: Process, record: type[Model]) -> tuple[Any, Any]:
    """Make `run_block` and `run_row` for the loop that does `process` on a `record`."""

    def run_block(
        model: Model,
        rows: int,
        numbers: Column[float],
        starts: Column[int],
        features: Column[int],
        values: Column[float],
        targets: Column[float],
        weights: Column[float],
        predictions: Column[float],
    ) -> int:
        """Return the number of rows done, which is less than `rows` only after a fault."""
        for row in range(rows):
            start, end = starts[row], starts[row + 1]
            if row + 1 < rows:
                following = tail(numbers, (row + 1) * model.dense.count)
                expect_row(model, following, tail(features, end), starts[row + 2] - end)
            predictions[row] = process(
                model,
                tail(numbers, row * model.dense.count),
                end - start,
                tail(features, start),
                tail(values, start),
                targets[row],
                weights[row],
            )
            finish_looking_ahead(model)
            if model.fault:
                return row
        return rows

    def run_row(model: Model, packed: Column[float]) -> float:
        """`packed` holds the numbers, the target, the weight, a count, the features and values."""
        rest = tail(packed, model.dense.count)
        count = as_integers(rest)[2]
        features, values = as_integers(tail(rest, 3)), tail(rest, 3 + count)
        return process(model, packed, count, features, values, rest[0], rest[1])

    for entry in (run_block, run_row):
        entry.__annotations__["model"] = record
    return run_block, run_row
