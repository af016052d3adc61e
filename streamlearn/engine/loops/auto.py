"""The tuning-free loop: four learners with different steps, their averages, and a mix of all."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import minimum
from streamlearn.engine.layout import Column
from streamlearn.engine.loops.rows import entry_points
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import add_iterate, average_lanes
from streamlearn.engine.stages.basics import INFINITY, NAN, clip, out_of_line
from streamlearn.engine.stages.carry import fold_into_intercept, follow_unit
from streamlearn.engine.stages.dense_scaler import begin_seeding, update_dense_scaler
from streamlearn.engine.stages.direction import find_direction
from streamlearn.engine.stages.error_scale import seed_target, track_error_scale
from streamlearn.engine.stages.importance import weigh_row
from streamlearn.engine.stages.look_ahead import look_ahead
from streamlearn.engine.stages.mix import (
    assign_shares,
    blend,
    mixed_weight,
    update_mix,
    vote_on_clipping,
)
from streamlearn.engine.stages.normalise import rebase
from streamlearn.engine.stages.predict import predict_lanes
from streamlearn.engine.stages.scale_features import (
    LEARNING_LIMIT,
    in_map_units,
    scale_dense,
    scale_sparse,
)
from streamlearn.engine.stages.shocks import absorb_shock
from streamlearn.engine.stages.sparse_scaler import update_sparse_scaler
from streamlearn.engine.stages.step import step_lanes, step_offset
from streamlearn.engine.state import LOSS_UNDEFINED, AutoModel

# A squared error must stay in range.
_GREATEST_TARGET = 1e150
_GREATEST_GRADIENT = 1e50


@out_of_line
def _process_row(
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    values: Column[float],
    target: float,
    weight: float,
) -> float:
    """Predict a row and then, if it has a target and a weight, learn it."""
    learning = weight > 0.0 and abs(target) < INFINITY
    model.entries.count = model.odd_count = model.far_count = 0
    look_ahead(model)
    scale_dense(model, numbers, learning)
    scale_sparse(model, count, features, values, learning)

    look_ahead(model)
    current, averaged = predict_lanes(model)
    look_ahead(model)
    model.current.prediction = model.current.intercept + current
    model.averaged.prediction = model.averaged.intercept + averaged
    assign_shares(model)
    mixed = blend(model, model.current.prediction, model.averaged.prediction)
    prediction = mixed + model.offset

    if learning:
        target = clip(target, _GREATEST_TARGET)
        gradient = plugin.loss_gradient(target, prediction)
        if gradient != gradient:
            model.fault = LOSS_UNDEFINED
            model.refused_target, model.refused_prediction = target, prediction
            return NAN
    if model.far_count:
        prediction = vote_on_clipping(model, prediction, target, weight if learning else 0.0)
    if learning:
        importance = weigh_row(model, weight)
        if model.errors.seeded:
            _learn(model, mixed, target, importance)
        else:
            seed_target(model, target)
        update_dense_scaler(model)
        update_sparse_scaler(model)
    return prediction


def _learn(model: AutoModel, mixed: float, target: float, importance: float) -> None:
    prediction = mixed + model.offset
    trust = minimum(importance, 1.0)
    if not model.binary and absorb_shock(model, prediction, target, trust):
        return
    model.iterations += 1
    if not model.binary:
        target = track_error_scale(model, prediction, target, trust)
    gradient = plugin.loss_gradient(target, prediction) / model.errors.gradient
    gradient = clip(gradient, _GREATEST_GRADIENT)
    update_mix(model, mixed, importance * gradient)
    look_ahead(model)
    find_direction(model, importance * gradient * gradient)
    look_ahead(model)
    if plugin.has_unit():
        follow_unit(model)
    if model.iterations == 1:
        add_iterate(model, 1.0)
    step_lanes(model, target, importance)
    look_ahead(model)
    step_offset(model, importance * gradient)
    average_lanes(model)


run_block, run_row = entry_points(_process_row, AutoModel)


def use_columns(model: AutoModel, count: int) -> None:
    """Take dense columns into use, up to `count`. Also to be called after any feature is cut."""
    dense = model.dense
    for column in range(dense.count, count):
        begin_seeding(dense, column)
        dense.sentinel[column] = dense.last_far_value[column] = NAN
    dense.count = count
    model.seeded_columns = 0
    for column in range(count):
        dense.order[column] = column
        model.seeded_columns += dense.scale[column] > 0.0
    if plugin.has_normaliser() and not model.fault:
        rebase(model)


def absorb_feature(model: AutoModel, feature: int, typical: float) -> None:
    """Before a sparse feature is cut, leave its typical effect with the intercept."""
    sparse = model.sparse
    scaled = clip(typical * sparse.inverse_scale[feature], LEARNING_LIMIT) * model.fit_intercept
    fold_into_intercept(model, sparse, feature, in_map_units(scaled, sparse.scale[feature]))


def report(model: AutoModel) -> None:
    """Work out the mixed model in the data's own units."""
    dense, sparse = model.dense, model.sparse
    assign_shares(model)
    intercept = blend(model, model.current.intercept, model.averaged.intercept) + model.offset
    for column in range(dense.count):
        weight = mixed_weight(model, dense, column)
        if not plugin.has_radius():
            weight *= dense.inverse_scale[column] if dense.scale[column] > 0.0 else 0.0
        dense.reported[column] = weight
        is_seeded = dense.scale[column] > 0.0
        intercept -= weight * (dense.centre[column] if is_seeded else dense.seed[column].centre)
    for position in range(sparse.count):
        feature = sparse.order[position]
        per_unit = 1.0 if plugin.has_radius() else sparse.inverse_scale[feature]
        sparse.reported[feature] = mixed_weight(model, sparse, feature) * per_unit
    model.reported_intercept = intercept
