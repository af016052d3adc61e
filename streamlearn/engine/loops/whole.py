"""The textbook loop for a map that steps the whole vector, and so visits every feature."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.loops.entry_points import entry_points
from streamlearn.engine.loops.textbook import (
    count_gaps,
    count_row,
    intercept,
    read_dense,
    read_sparse,
    report,
)
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import add_iterate
from streamlearn.engine.stages.basics import INFINITY, NAN, out_of_line
from streamlearn.engine.stages.divergence import GREATEST_WEIGHT, refuse_row
from streamlearn.engine.stages.predict import predict_lanes
from streamlearn.engine.state import DIVERGED, INTERCEPT_FEATURE, TextbookModel, Weights

__all__ = ["intercept", "report", "run_block", "run_row", "use_columns"]


@out_of_line
def _process_row(
    model: TextbookModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    values: Column[float],
    target: float,
    weight: float,
) -> float:
    """Predict a row and then learn it. If it is refused, the journal takes back what was done."""
    learning = weight > 0.0 and abs(target) < INFINITY
    read_dense(model, numbers)
    read_sparse(model, count, features, values)
    if learning:
        _admit_entries(model)
        _start_newcomers(model)
    current, averaged = predict_lanes(model)
    model.logit = current
    if learning and not model.fault:
        gradient = weight * plugin.loss_gradient(target, model.base + current)
        if abs(current) < INFINITY and abs(gradient) < INFINITY:
            count_row(model)
            add_iterate(model, 1.0)
            _step(model, _gather(model, gradient), model.step)
            count_gaps(model, numbers, count, features, values)
        else:
            refuse_row(model, target, current, gradient)
    return NAN if model.fault else float(averaged if model.average else current)


def _admit_entries(model: TextbookModel) -> None:
    sparse = model.sparse
    for entry in range(model.entries.count):
        feature = model.entries.feature[entry]
        if not sparse.seen[feature]:
            sparse.seen[feature] = 1
            sparse.order[sparse.count] = feature
            sparse.count += 1


def _start_newcomers(model: TextbookModel) -> None:
    """Give new features the map's starting weights. A `term` of 1 marks a started one."""
    if _newcomers(model.dense) + _newcomers(model.sparse) == 0:
        return
    vector, count = model.vector, _gather(model, 0.0)
    plugin.start(count, vector.gradient, vector.weights, 0.0)
    for at in range(count):
        if not vector.started[at]:
            vector.weights[at] = vector.gradient[at]
        vector.gradient[at] = 0.0
    _step(model, count, 0.0)


def _newcomers(table: Weights) -> int:
    count = 0
    for position in range(table.count):
        count += table.term[table.order[position]] == 0.0
    return count


@out_of_line
def _gather(model: TextbookModel, gradient: float) -> int:
    """Lay the weights and their gradients end to end, the intercept last. Return their number."""
    dense, sparse, entries, vector = model.dense, model.sparse, model.entries, model.vector
    count, at = dense.count + sparse.count, dense.count
    for column in range(dense.count):
        _place(model, dense, column, column, gradient * dense.value[column])
    for position in range(sparse.count):
        feature = sparse.order[position]
        vector.position[feature] = count - 1 if feature == INTERCEPT_FEATURE else at
        at += feature != INTERCEPT_FEATURE
        _place(model, sparse, feature, vector.position[feature], 0.0)
    for entry in range(entries.count):
        vector.gradient[vector.position[entries.feature[entry]]] += gradient * entries.value[entry]
    return count


def _place(model: TextbookModel, table: Weights, feature: int, at: int, gradient: float) -> None:
    model.vector.weights[at] = table.primal[feature]
    model.vector.gradient[at] = gradient
    model.vector.started[at] = table.term[feature]


@out_of_line
def _step(model: TextbookModel, count: int, rate: float) -> None:
    dense, sparse, vector = model.dense, model.sparse, model.vector
    if count:
        plugin.step(count, vector.weights, vector.gradient, rate)
    for at in range(count):
        if not abs(vector.weights[at]) < GREATEST_WEIGHT:
            model.fault = DIVERGED
    for column in range(dense.count):
        _move(dense, column, vector.weights[column])
    for position in range(sparse.count):
        feature = sparse.order[position]
        _move(sparse, feature, vector.weights[vector.position[feature]])
    dense.pending = sparse.pending = 0.0


def _move(table: Weights, feature: int, weight: float) -> None:
    table.settled[feature] += table.pending * table.primal[feature]
    table.primal[feature] = weight
    table.term[feature] = 1.0


run_block, run_row = entry_points(_process_row, TextbookModel)


def use_columns(model: TextbookModel, count: int) -> None:
    """Take dense columns into use, up to `count`. The next row to be learnt will start them."""
    model.dense.count = count
    for column in range(count):
        model.dense.order[column] = column
