"""One row through one tuning-free model: four lanes, their averages, and two mixes of them."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import copy_item, maximum, minimum, sqrt
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import (
    NO_DOUBT,
    SPARSE_LIMIT,
    TAIL_START,
    AutoModel,
    ScaledSparse,
)
from streamlearn.engine.stages import auto_blend, plugin
from streamlearn.engine.stages.average import add_auto_iterate, average_lanes, lane_weights
from streamlearn.engine.stages.basics import HUGE, INFINITY, clip, out_of_line
from streamlearn.engine.stages.blend import is_blend, restore_sleepers, sleepers_odds
from streamlearn.engine.stages.dense_scaler import update_dense_scaler
from streamlearn.engine.stages.direction import find_direction, gather_pasts
from streamlearn.engine.stages.error_scale import (
    has_units,
    seed_target,
    step_unit,
    track_error_scale,
)
from streamlearn.engine.stages.link import GREATEST_LOGARITHM, answer_at
from streamlearn.engine.stages.look_ahead import look_ahead
from streamlearn.engine.stages.mix import (
    assign_shares,
    column_weight,
    mix_predictions,
    sparse_weight,
    steady_answer,
    steady_blend,
    steady_offset,
    update_mixes,
)
from streamlearn.engine.stages.offset import learn_offset
from streamlearn.engine.stages.outliers import OUTLIER, greatest_counted_error, limit_outlier
from streamlearn.engine.stages.penalty import sparse_spread
from streamlearn.engine.stages.predict import predict_experts
from streamlearn.engine.stages.rescale import follow_unit
from streamlearn.engine.stages.scale_features import (
    in_map_units,
    is_confined,
    scale_dense,
    scale_sparse,
)
from streamlearn.engine.stages.sparse_scaler import update_sparse_scaler
from streamlearn.engine.stages.step import step_lanes
from streamlearn.engine.stages.tails import add_tails_to_prediction
from streamlearn.engine.state import Entries

_GREATEST_GRADIENT = 1e50
# The usual loss weighs row t by t³, as the averages do, so that the poor first rows fade.
_RECENCY = 4.0
_PENALTY_STEP = 0.25
_RECENT_RATE = 1 / 16


def predict(
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    values: Column[float],
    learning: bool,
) -> float:
    """Predict a row by the steady mix, including the `extension` that learning leaves out."""
    model.entries.count = model.tail_entries.count = model.odd_count = model.has_sparse_gap = 0
    model.extension = 0.0
    look_ahead(model)
    assign_shares(model)
    if is_blend(model):
        auto_blend.predict_blend(model, numbers)
    else:
        scale_dense(model, numbers, learning)
        scale_sparse(model, count, features, values, learning)
        if learning:
            gather_pasts(model)
        look_ahead(model)
        predict_experts(model)
        add_tails_to_prediction(model)
    look_ahead(model)
    mix_predictions(model)
    model.prediction = model.tracking_mix + model.offset
    model.steady_prediction = steady_answer(model)
    if model.log_link:
        model.prediction = clip(model.prediction, GREATEST_LOGARITHM)
        model.steady_prediction = clip(model.steady_prediction, GREATEST_LOGARITHM)
    extended = model.steady_prediction + model.extension
    return extended if abs(extended) < INFINITY else model.steady_prediction


def learn(model: AutoModel, target: float, gradient: float, importance: float) -> float:
    """Learn the row just predicted, given the loss's gradient there. Return the loss."""
    loss, residual = plugin.loss_value(target, model.prediction), 0.0
    model.age, model.doubt = model.age + 1, NO_DOUBT
    if is_blend(model) and not model.errors.seeded:
        auto_blend.seed_errors(model, target, gradient)
    if model.errors.seeded:
        _step(model, target, loss, gradient, importance)
        if has_units(model):
            residual = (target - model.prediction) * minimum(importance, 1.0)
    elif not is_blend(model):
        seed_target(model, target)
    if is_blend(model):
        auto_blend.remember_blend(model)
        return float(loss)
    if model.tail_entries.count:
        residual = update_sparse_scaler(model, model.tails, model.tail_entries, residual)
    if model.entries.count:
        residual = update_sparse_scaler(model, model.sparse, model.entries, residual)
    update_dense_scaler(model, residual)
    return float(loss)


@out_of_line
def penalised_prediction(model: AutoModel) -> float:
    """Predict the current row again, with the weights as the penalties leave them."""
    prediction = _intercept(model)
    for column in range(model.dense.count):
        prediction += model.dense.value[column] * column_weight(model, column)
    prediction = _add_weighted(model, model.sparse, model.entries, prediction)
    return _add_weighted(model, model.tails, model.tail_entries, prediction)


def _add_weighted(model: AutoModel, table: ScaledSparse, entries: Entries, start: float) -> float:
    for entry in range(entries.count):
        start += entries.value[entry] * sparse_weight(model, table, entries.feature[entry])
    return start


@out_of_line
def learn_penalty_offset(model: AutoModel, prediction: float) -> None:
    """Step the offset that makes up for the mean effect of the penalised weights."""
    gradient = plugin.loss_gradient(model.learnt_target, prediction) / model.errors.gradient
    if model.iterations and model.fit_intercept and abs(gradient) < INFINITY:
        pull = clip(model.learnt_importance * gradient / sqrt(1.0 + model.intercept_squares), 1.0)
        model.penalty_offset -= _PENALTY_STEP * step_unit(model) * pull


def _intercept(model: AutoModel) -> float:
    mixed = steady_blend(model, model.current.intercept, model.averaged.intercept)
    return mixed + steady_offset(model) + model.penalty_offset


def _step(model: AutoModel, target: float, loss: float, gradient: float, importance: float) -> None:
    errors, learnt = model.errors, target
    model.iterations += 1
    if not model.binary:
        learnt, importance = _track_errors(model, target, gradient, importance)
    if learnt != target:
        loss = plugin.loss_value(learnt, model.prediction)
        gradient = plugin.loss_gradient(learnt, model.prediction)
    trust, unit = minimum(importance, 1.0), step_unit(model)
    if is_blend(model):
        auto_blend.measure_distances(model)
    errors.losses += 1.0
    rate = trust * _RECENCY / (errors.losses + _RECENCY - 1.0)
    errors.usual_loss += rate * (minimum(maximum(loss, 0.0), HUGE) - errors.usual_loss)

    gradient = clip(gradient / errors.gradient, _GREATEST_GRADIENT)
    model.learnt_target, model.learnt_importance = learnt, importance
    averaged = model.averaged_mix + model.averaged_offset
    if model.log_link:
        averaged = clip(averaged, GREATEST_LOGARITHM)
    averaged = plugin.loss_gradient(learnt, averaged) / errors.gradient
    model.averaged_gradient = clip(averaged, _GREATEST_GRADIENT) if averaged == averaged else 0.0
    model.steady_gradient = model.averaged_gradient if model.errors_persist else gradient
    pull, square = importance * gradient, importance * gradient * gradient
    product = find_direction(model, square)
    look_ahead(model)
    update_mixes(model, pull / unit, importance * model.averaged_gradient / unit)
    if has_units(model):
        error = learnt - model.steady_prediction
        model.recent_error += trust * _RECENT_RATE * (error - model.recent_error)
    look_ahead(model)
    if plugin.has_unit():
        follow_unit(model, unit)
    if model.iterations == 1:
        add_auto_iterate(model, 1.0)
    has_sleepers, odds = is_blend(model) and model.odd_count > 0, model.factor
    if has_sleepers:
        odds = sleepers_odds(model.dense, model.dense.scaled)
    step_lanes(model, learnt, importance, square, unit, product)
    if has_sleepers:
        restore_sleepers(model, model.dense.scaled, odds)
    look_ahead(model)
    learn_offset(model, pull * model.fit_intercept, unit)
    average_lanes(model, trust)


def _track_errors(
    model: AutoModel, target: float, gradient: float, importance: float
) -> tuple[float, float]:
    """Update the error scale. Return the target and the importance, limited for an outlier."""
    answer = answer_at(model.prediction, model.log_link)
    error, side = abs(target - answer), 1.0 if target >= answer else -1.0
    if error > OUTLIER * model.errors.large:
        limited, importance = limit_outlier(model, error, importance)
        if limited < error:
            target = answer + side * limited
        error = minimum(error, greatest_counted_error(model))
        gradient = plugin.loss_gradient(answer + side * error, model.prediction)
    else:
        model.outliers.run = 0
    track_error_scale(model.errors, error, gradient, minimum(importance, 1.0))
    return target, importance


@out_of_line
def cut_feature(model: AutoModel, feature: int, typical: float, blank: ScaledSparse) -> None:
    """Stop using a sparse feature, and leave its effect at `typical` with the intercept."""
    sparse, kept = model.sparse, 0
    scale = sparse.scale[feature]
    scaled = clip(typical / scale, SPARSE_LIMIT) * model.fit_intercept if scale else 0.0
    value = in_map_units(scaled, scale)
    current, averaged = lane_weights(model, sparse, feature)
    model.current.intercept += value * current
    model.averaged.intercept += value * averaged
    copy_item(blank, 0, sparse, feature)
    for position in range(sparse.count):
        other, sparse.order[position] = sparse.order[position], 0
        if other != feature:
            sparse.order[kept] = other
            kept += 1
    sparse.count = kept


def intercept(model: AutoModel) -> float:
    """Give the mixed model's intercept, in the data's own units."""
    assign_shares(model)
    dense, found = model.dense, _intercept(model)
    for column in range(dense.count):
        centre = dense.centre[column] if dense.scale[column] > 0.0 else dense.seed[column].centre
        found -= _slope(model, column) * centre
    return found


def report(model: AutoModel, weights: Column[float], spreads: Column[float]) -> None:
    """Write the weights and spreads of the columns, the sparse features and the tails."""
    assign_shares(model)
    dense, sparse, at = model.dense, model.sparse, model.dense.count
    for column in range(dense.count):
        weights[column] = _slope(model, column)
        spreads[column] = 1.0 if is_blend(model) else dense.scale[column]
    for position in range(sparse.count):
        weights[at], spreads[at] = _effect(model, sparse, sparse.order[position])
        at += 1
    for tail in range(2 * dense.count):
        if model.tails.scale[tail]:
            weights[at], spreads[at] = _effect(model, model.tails, tail)
            if not _is_reached(model, tail):
                spreads[at] = 0.0
            at += 1


def _is_reached(model: AutoModel, tail: int) -> bool:
    """Tell whether rows lie in a tail as it now stands, and not only as a young scale had it."""
    dense, column = model.dense, tail // 2
    latest = (dense.last_far_value[column] - dense.centre[column]) * dense.inverse_scale[column]
    is_own = (latest > 0.0) == (tail % 2 == 1)
    rows = model.tails.seen[tail] + model.tails.block_count[tail]
    # The scale may since have grown a little. The other side has only its count to go by.
    return abs(latest) > TAIL_START - 1.0 and (is_own or rows >= 32)


def slope(model: AutoModel, column: int) -> float:
    """Give a column's weight in the data's own units."""
    assign_shares(model)
    return _slope(model, column)


def _slope(model: AutoModel, column: int) -> float:
    weight, dense = column_weight(model, column), model.dense
    if plugin.has_radius():
        return weight
    return weight * (dense.inverse_scale[column] if dense.scale[column] > 0.0 else 0.0)


def _effect(model: AutoModel, table: ScaledSparse, feature: int) -> tuple[float, float]:
    unit = 1.0 if is_confined(table) else table.scale[feature]
    weight = sparse_weight(model, table, feature) / unit if unit else 0.0
    return weight, sparse_spread(model, table, feature) * table.scale[feature]
