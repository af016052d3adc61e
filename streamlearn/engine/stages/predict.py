"""Each lane's prediction, from its current weights and from their averages."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    features_per_vector,
    filled,
    in_each_lane,
    lane_totals,
    maximum,
    spread,
    wide,
)
from streamlearn.compiler.layout import VECTOR_WIDTH, Lanes
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.average import averaged_weight, current_weight
from streamlearn.engine.stages.look_ahead import expect_number
from streamlearn.engine.state import Model


def predict_lanes(model: Model) -> tuple[Lanes, Lanes]:
    """Give the row's product with the current weights, and with the averaged ones."""
    dense_primal, dense_settled = _dense_products(model)
    sparse_primal, sparse_settled = _sparse_products(model)
    averaged = averaged_weight(model, model.dense, dense_primal, dense_settled)
    averaged += averaged_weight(model, model.sparse, sparse_primal, sparse_settled)
    return current_weight(model, dense_primal + sparse_primal), averaged


def predict_experts(model: AutoModel) -> None:
    """Set each lane's current and averaged prediction, including the intercepts."""
    sparse, entries, mass = model.sparse, model.entries, model.iterate_mass
    primals, settled, born = sparse.primal, sparse.settled, sparse.born
    with_primal, with_settled = _dense_products(model)
    averaged = averaged_weight(model, model.dense, with_primal, with_settled)
    pending, with_sums = sparse.pending, in_each_lane(model, 0.0)
    for entry in range(entries.count):
        feature, value = entries.feature[entry], entries.value[entry]
        primal = primals[feature]
        with_primal += primal * value
        # A sparse feature's average starts when it was first learnt.
        per_mass = value / maximum(mass - born[feature], 1.0)
        with_sums += (settled[feature] + pending * primal) * per_mass
    current = current_weight(model, with_primal)
    averaged = averaged + model.weight_unit * with_sums if mass > 0.0 else current
    model.current.prediction = model.base + model.current.intercept + current
    model.averaged.prediction = model.base + model.averaged.intercept + averaged


def _dense_products(model: Model) -> tuple[Lanes, Lanes]:
    dense = model.dense
    primal, settled, values = wide(dense.primal), wide(dense.settled), dense.value
    # Each sum is kept in two halves, so that no addition waits for the last.
    with_primal = more_primal = with_settled = more_settled = filled(0.0)
    column, step = 0, features_per_vector(dense)
    while column + step < dense.count:
        expect_number(model, column)
        if step == VECTOR_WIDTH:  # Each vector is then a whole cache line of numbers.
            expect_number(model, column + step)
        value, following = spread(dense, values, column), spread(dense, values, column + step)
        with_primal += primal[column] * value
        with_settled += settled[column] * value
        more_primal += primal[column + step] * following
        more_settled += settled[column + step] * following
        column += 2 * step
    if column < dense.count:
        with_primal += primal[column] * spread(dense, values, column)
        with_settled += settled[column] * spread(dense, values, column)
    with_primal += more_primal
    with_settled += more_settled
    return lane_totals(dense, with_primal), lane_totals(dense, with_settled)


def _sparse_products(model: Model) -> tuple[Lanes, Lanes]:
    primal, settled, entries = model.sparse.primal, model.sparse.settled, model.entries
    with_primal = with_settled = in_each_lane(model, 0.0)
    for entry in range(entries.count):
        feature, value = entries.feature[entry], entries.value[entry]
        with_primal += primal[feature] * value
        with_settled += settled[feature] * value
    return with_primal, with_settled
