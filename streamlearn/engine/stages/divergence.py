"""Stops a fixed step before it takes the weights out of range, so that the model stays finite."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.state import DIVERGED, LOSS_UNDEFINED, TextbookModel, Weights

# This leaves room to square a weight, and to sum its iterates.
GREATEST_WEIGHT = 1e150


def refuse_row(model: TextbookModel, target: float, prediction: float, gradient: float) -> None:
    """Record a fault, with the values on which Python will retry the loss to explain it."""
    is_undefined = gradient != gradient and abs(prediction) < INFINITY
    model.fault = LOSS_UNDEFINED if is_undefined else DIVERGED
    model.refused_target, model.refused_prediction = target, prediction


def would_diverge(model: TextbookModel, gradient: float, largest_value: float) -> bool:
    """Say whether a step would take a weight out of range. A running bound clears most rows."""
    largest_move = abs(gradient) * largest_value
    if not (largest_move < GREATEST_WEIGHT and abs(gradient) < GREATEST_WEIGHT):
        return True
    if plugin.norm_is_per_feature():
        largest_move = 1.0
    bound = model.dual_bound + model.step * largest_move
    # No feature need ever reach the bound, so a link that can fail is not tried there.
    if not model.map_can_fail and _is_in_range(bound) and _is_in_range(-bound):
        model.dual_bound = bound
        return False
    return _would_diverge_exactly(model, gradient, model.step * largest_move)


@out_of_line
def _would_diverge_exactly(model: TextbookModel, gradient: float, largest_move: float) -> bool:
    dense, sparse, entries = model.dense, model.sparse, model.entries
    for column in range(dense.count):
        if not _stays_in_range(model, dense, column, gradient * dense.value[column]):
            return True
    for at in range(entries.count):
        if not _stays_in_range(model, sparse, entries.feature[at], gradient * entries.value[at]):
            return True
    if model.map_can_fail:
        model.dual_bound += largest_move
        return False
    greatest = maximum(_greatest_dual(model, dense), _greatest_dual(model, sparse))
    model.dual_bound = greatest + largest_move
    return False


def _stays_in_range(model: TextbookModel, table: Weights, feature: int, gradient: float) -> bool:
    if plugin.norm_is_per_feature():
        gradient = 1.0 if gradient > 0.0 else -1.0
    return _is_in_range(_dual(model, table, feature) - model.step * gradient)


def _greatest_dual(model: TextbookModel, table: Weights) -> float:
    greatest = 0.0
    for position in range(table.count):
        greatest = maximum(greatest, abs(_dual(model, table, table.order[position])))
    return greatest


def _dual(model: TextbookModel, table: Weights, feature: int) -> float:
    if plugin.has_link():
        return float(table.dual[feature] * model.normaliser.shrink)
    return float(table.primal[feature])


def _is_in_range(dual: float) -> bool:
    """Say whether a dual value gives a safe weight. A normaliser's primal may overflow."""
    weight = dual if plugin.has_normaliser() else plugin.to_primal(dual, 0.0)[0]
    return abs(weight) < GREATEST_WEIGHT
