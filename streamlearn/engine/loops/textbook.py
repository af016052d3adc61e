"""Stochastic mirror descent as it is printed: one constant step, on the features as given."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import filled, largest, load_until, maximum, total, where, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Lanes
from streamlearn.engine.loops.entry_points import entry_points
from streamlearn.engine.stages import blend, plugin
from streamlearn.engine.stages.average import add_iterate, averaged_weight, current_weight
from streamlearn.engine.stages.basics import INFINITY, NAN, TINY, out_of_line
from streamlearn.engine.stages.direction import (
    divide_each_by_its_past,
    gather_pasts,
    scale_values,
)
from streamlearn.engine.stages.divergence import refuse_row, would_diverge
from streamlearn.engine.stages.entries import add_entry, close_entries
from streamlearn.engine.stages.gaps import count_sparse_gaps
from streamlearn.engine.stages.look_ahead import finish_looking_ahead
from streamlearn.engine.stages.mirror_step import mirror_step
from streamlearn.engine.stages.normalise import admit, rebase
from streamlearn.engine.stages.predict import predict_lanes
from streamlearn.engine.state import INTERCEPT_FEATURE, TextbookModel, Weights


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
    """Predict a row and then, if it has a target and a weight, learn it."""
    learning = weight > 0.0 and abs(target) < INFINITY
    finish_looking_ahead(model)
    has_gaps, greatest = read_dense(model, numbers)
    has_sleepers = blend.is_blend(model) and has_gaps
    has_new = read_sparse(model, count, features, values)
    for entry in range(model.entries.count):
        greatest = maximum(greatest, model.entries.size[entry])

    while True:
        current, averaged = predict_lanes(model)
        if has_sleepers:
            current, averaged = _stand_in(model, numbers, current, averaged)
        if not learning:
            model.logit = current
            return float(averaged if model.average else current)
        gradient = weight * plugin.loss_gradient(target, model.base + current)
        if not abs(current) < INFINITY or would_diverge(model, gradient, greatest):
            refuse_row(model, target, current, gradient)
            return NAN
        if not has_new:
            break
        # Only a row that will be learnt brings features in, and they may change its prediction.
        _admit_entries(model)
        has_new = False

    count_row(model)
    add_iterate(model, 1.0)
    odds = model.factor
    if has_sleepers:
        odds = blend.sleepers_odds(model.dense, numbers)
    if plugin.norm_is_per_feature():
        gather_pasts(model)
        scale_values(model, gradient)
        divide_each_by_its_past(model, 1.0, TINY)
        mirror_step(model, -model.step, model.dense.direction, model.entries.direction)
    else:
        mirror_step(model, -model.step * gradient, model.dense.value, model.entries.value)
    if has_sleepers:
        blend.restore_sleepers(model, numbers, odds)
    if blend.is_blend(model):
        blend.follow_blend(model, float(current), model.rows)
    if has_gaps or model.entries.count < count + model.fit_intercept:
        count_gaps(model, numbers, count, features, values)
    return float(averaged if model.average else current)


def _stand_in(
    model: TextbookModel, numbers: Column[float], current: Lanes, averaged: Lanes
) -> tuple[Lanes, Lanes]:
    """Correct both predictions as if each absent forecaster had given the others' blend."""
    dense = model.dense
    mass, product, averaged_mass, averaged_product = blend.awake_sums(model, numbers)
    own = blend.renormalised(model, mass, product)
    own_averaged = blend.renormalised(model, averaged_mass, averaged_product)
    for column in range(dense.count):
        if not blend.is_awake(numbers[column]):
            primal, settled = dense.primal[column], dense.settled[column]
            counted = dense.value[column]
            current += current_weight(model, primal) * (own - counted)
            averaged += averaged_weight(model, dense, primal, settled) * (own_averaged - counted)
            dense.value[column] = float(own)
    return current, averaged


def read_dense(model: TextbookModel, numbers: Column[float]) -> tuple[bool, float]:
    """Read the numbers, with 0 for a gap. Return whether there was one, and the largest size."""
    values, count = wide(model.dense.value), model.dense.count
    greatest = gaps = filled(0.0)
    for column in range(0, count, VECTOR_WIDTH):
        given = load_until(numbers, column, count)
        value = where(abs(given) < INFINITY, given, 0.0)
        values[column], greatest = value, maximum(greatest, abs(value))
        gaps += given - value
    return total(gaps) != 0.0, float(largest(greatest))


def read_sparse(
    model: TextbookModel, count: int, features: Column[int], values: Column[float]
) -> bool:
    """Read the intercept and the sparse values. Return whether any feature is new."""
    entries, seen, known = model.entries, model.sparse.seen, 0
    entries.count = 0
    if model.fit_intercept:
        add_entry(entries, INTERCEPT_FEATURE, 1.0, 1.0)
        known += seen[INTERCEPT_FEATURE] != 0
    for position in range(count):
        feature, value = features[position], values[position]
        if abs(value) < INFINITY:
            add_entry(entries, feature, value, abs(value))
            known += seen[feature] != 0
    close_entries(entries)
    return known < entries.count


def count_row(model: TextbookModel) -> None:
    """Count the current row, and add it to the means that give a typical one."""
    model.rows += 1
    model.repeats += model.is_repeating
    means, values, share = wide(model.dense.mean_value), wide(model.dense.value), 1.0 / model.rows
    for column in range(0, model.dense.count, VECTOR_WIDTH):
        means[column] = (1.0 - share) * means[column] + share * values[column]
    for entry in range(model.entries.count):
        model.sparse.seen[model.entries.feature[entry]] += 1


@out_of_line
def _admit_entries(model: TextbookModel) -> None:
    for entry in range(model.entries.count):
        feature = model.entries.feature[entry]
        if not model.sparse.seen[feature]:
            model.sparse.seen[feature] = 1
            admit(model, feature)


@out_of_line
def count_gaps(
    model: TextbookModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    values: Column[float],
) -> None:
    if model.is_repeating:
        return
    for column in range(model.dense.count):
        model.dense.missing[column] += not abs(numbers[column]) < INFINITY
    count_sparse_gaps(model.sparse, count, features, values)


run_block, run_row = entry_points(_process_row, TextbookModel)


def use_columns(model: TextbookModel, count: int) -> None:
    """Take `count` dense columns into use. Call it also after cutting a feature."""
    if blend.is_blend(model):
        blend.welcome_forecasters(model, count)
    model.dense.count = count
    for column in range(count):
        model.dense.order[column] = column
    if plugin.has_normaliser() and not model.fault:
        rebase(model)


def intercept(model: TextbookModel) -> float:
    is_used = model.sparse.seen[INTERCEPT_FEATURE]
    return _weight(model, model.sparse, INTERCEPT_FEATURE) if is_used else 0.0


def report(model: TextbookModel, weights: Column[float], spreads: Column[float]) -> None:
    """Write the weights of the columns and then the sparse features. Every spread is 1."""
    at = model.dense.count
    for column in range(at):
        weights[column], spreads[column] = _weight(model, model.dense, column), 1.0
    for position in range(model.sparse.count):
        feature = model.sparse.order[position]
        if feature != INTERCEPT_FEATURE:
            weights[at], spreads[at] = _weight(model, model.sparse, feature), 1.0
            at += 1


def _weight(model: TextbookModel, table: Weights, feature: int) -> float:
    primal = table.primal[feature]
    averaged = averaged_weight(model, table, primal, table.settled[feature])
    return float(averaged if model.average else current_weight(model, primal))
