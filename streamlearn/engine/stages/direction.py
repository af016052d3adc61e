"""The direction of the step, which the lanes share: the row over the root of past gradients."""

from __future__ import annotations

from streamlearn.compiler.elementary import inverse_sqrt, power
from streamlearn.compiler.intrinsics import filled, largest, maximum, sqrt, total, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Lanes
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import TINY
from streamlearn.engine.stages.blend import is_blend
from streamlearn.engine.state import Model, Row


def find_direction(model: AutoModel, gradient_square: float) -> float:
    """Set the direction of the step, and return its product with the row."""
    model.intercept_squares += gradient_square
    # One poor forecaster must not slow the steps of the others.
    if plugin.norm_is_per_feature() or is_blend(model):
        return divide_each_by_its_past(model, gradient_square, _head_start())
    model.gradient_squares += gradient_square * _squared_norm(model)
    factor = 1.0 / sqrt(_head_start() + model.gradient_squares)
    products = _scale(model.dense, factor, model.dense.direction)
    return float(total(products + _scale(model.entries, factor, model.entries.direction)))


def gather_pasts(model: Model) -> None:
    """Copy the entries' squared gradients into `direction`, well before they are needed.

    A vector cannot be read while the stores of its items are still in flight.
    """
    entries, past = model.entries, model.sparse.gradient_squares
    if plugin.norm_is_per_feature():
        for entry in range(entries.count):
            entries.direction[entry] = past[entries.feature[entry]]
        wide(entries.direction)[entries.count] = 1.0


def divide_each_by_its_past(model: Model, gradient_square: float, head_start: float) -> float:
    """Set AdaGrad's direction, after `gather_pasts`. Return its product with the row."""
    dense, entries, past = model.dense, model.entries, model.sparse.gradient_squares
    products = _divide_by_root(dense, dense.gradient_squares, gradient_square, head_start)
    for entry in range(entries.count):
        feature, value = entries.feature[entry], entries.value[entry]
        # Two hashed names in a row may share a feature.
        if past[feature] != entries.direction[entry]:
            entries.direction[entry] = past[feature]
        past[feature] += gradient_square * value * value
    products += _divide_by_root(entries, entries.direction, gradient_square, head_start)
    return float(total(products))


def scale_values(model: Model, factor: float) -> None:
    _scale(model.dense, factor, model.dense.value)
    _scale(model.entries, factor, model.entries.value)


def _largest_value(model: Model) -> float:
    dense, entries = model.dense, model.entries
    return _largest_of(dense.value, dense.count, entries.value, entries.count)


def largest_direction(model: Model) -> float:
    dense, entries = model.dense, model.entries
    return _largest_of(dense.direction, dense.count, entries.direction, entries.count)


def _divide_by_root(row: Row, past: Column[float], square: float, head_start: float) -> Lanes:
    values, directions, products = wide(row.value), wide(row.direction), filled(0.0)
    for at in range(0, row.count, VECTOR_WIDTH):
        value = values[at]
        squares = wide(past)[at] + square * value * value
        wide(past)[at] = squares
        directions[at] = direction = value * inverse_sqrt(head_start + squares)
        products += value * direction
    return products


def _scale(row: Row, factor: float, into: Column[float]) -> Lanes:
    products = filled(0.0)
    for at in range(0, row.count, VECTOR_WIDTH):
        value = wide(row.value)[at]
        wide(into)[at] = scaled = factor * value
        products += value * scaled
    return products


def _largest_of(first: Column[float], count: int, second: Column[float], more: int) -> float:
    greatest = filled(0.0)
    for at in range(0, count, VECTOR_WIDTH):
        greatest = maximum(greatest, abs(wide(first)[at]))
    for at in range(0, more, VECTOR_WIDTH):
        greatest = maximum(greatest, abs(wide(second)[at]))
    return float(largest(greatest))


def _head_start() -> float:
    """Give AdaGrad's first sum: 1, or about 0 under a radius, where features are unscaled."""
    return TINY if plugin.has_radius() else 1.0


def _squared_norm(model: AutoModel) -> float:
    if plugin.norm_is_euclidean():
        return _sum_of_powers(model, 1.0)
    greatest = _largest_value(model)
    if plugin.norm_is_maximum() or greatest < TINY:
        return greatest * greatest
    return greatest * greatest * float(power(_sum_of_powers(model, 1.0 / greatest), 2 / model.norm))


def _sum_of_powers(model: AutoModel, factor: float) -> float:
    powers = _powers(model.dense, factor, model.norm) + _powers(model.entries, factor, model.norm)
    return float(total(powers))


def _powers(row: Row, factor: float, exponent: float) -> Lanes:
    powers = filled(0.0)
    for at in range(0, row.count, VECTOR_WIDTH):
        value = factor * wide(row.value)[at]
        powers += value * value if plugin.norm_is_euclidean() else power(abs(value), exponent)
    return powers
