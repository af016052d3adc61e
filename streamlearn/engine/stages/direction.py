"""The direction of the step, which the lanes share: the row over the root of past gradients."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import filled, largest, maximum, sqrt, total, wide
from streamlearn.engine.layout import VECTOR_WIDTH, Lanes
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import TINY
from streamlearn.engine.stages.elementary import power
from streamlearn.engine.state import AutoModel, Model


def find_direction(model: AutoModel, gradient_square: float) -> None:
    model.intercept_squares += gradient_square
    if plugin.norm_is_per_feature():
        divide_each_by_its_past(model, gradient_square, _head_start())
        return
    model.gradient_squares += gradient_square * _squared_norm(model)
    scale_direction(model, 1.0 / sqrt(_head_start() + model.gradient_squares))


def divide_each_by_its_past(model: Model, gradient_square: float, head_start: float) -> None:
    """AdaGrad's direction."""
    dense, sparse = model.dense, model.sparse
    values, directions, past = wide(dense.value), wide(dense.direction), dense.gradient_squares
    for column in range(0, dense.count, VECTOR_WIDTH):
        value = values[column]
        squares = wide(past)[column] + gradient_square * value * value
        wide(past)[column] = squares
        directions[column] = value / sqrt(head_start + squares)
    for position in range(model.entry_count):
        entry = model.entries[position]
        sparse.gradient_squares[entry.feature] += gradient_square * entry.value * entry.value
        entry.direction = entry.value / sqrt(head_start + sparse.gradient_squares[entry.feature])


def scale_direction(model: Model, factor: float) -> None:
    values, directions = wide(model.dense.value), wide(model.dense.direction)
    for column in range(0, model.dense.count, VECTOR_WIDTH):
        directions[column] = factor * values[column]
    for position in range(model.entry_count):
        entry = model.entries[position]
        entry.direction = factor * entry.value


def largest_value(model: Model) -> float:
    values, greatest = wide(model.dense.value), filled(0.0)
    for column in range(0, model.dense.count, VECTOR_WIDTH):
        greatest = maximum(greatest, abs(values[column]))
    result = largest(greatest)
    for position in range(model.entry_count):
        result = maximum(result, abs(model.entries[position].value))
    return float(result)


def _head_start() -> float:
    """One typical gradient, where features have unit size; under a radius their size is unknown."""
    return TINY if plugin.has_radius() else 1.0


def _squared_norm(model: AutoModel) -> float:
    if plugin.norm_is_euclidean():
        return _sum_of_powers(model, 1.0)
    greatest = largest_value(model)
    if plugin.norm_is_maximum() or greatest < TINY:
        return greatest * greatest
    return greatest * greatest * float(power(_sum_of_powers(model, 1.0 / greatest), 2 / model.norm))


def _sum_of_powers(model: AutoModel, factor: float) -> float:
    values, powers = wide(model.dense.value), filled(0.0)
    for column in range(0, model.dense.count, VECTOR_WIDTH):
        powers += _raised(model, factor * values[column])
    result = total(powers)
    for position in range(model.entry_count):
        result += _raised(model, factor * model.entries[position].value)
    return float(result)


def _raised(model: AutoModel, value: Lanes) -> Lanes:
    return value * value if plugin.norm_is_euclidean() else power(abs(value), model.norm)
