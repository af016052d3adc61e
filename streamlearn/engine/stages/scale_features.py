"""Turns a raw row into values of about unit size, clipped so that none can do much harm."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import (
    failures,
    load_until,
    maximum,
    minimum,
    where,
    wide,
)
from streamlearn.engine.layout import VECTOR_WIDTH, Column, Lanes
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import HUGE, INFINITY, TINY, clip, out_of_line
from streamlearn.engine.stages.entries import add_entry, close_entries
from streamlearn.engine.stages.normalise import admit
from streamlearn.engine.stages.sentinels import is_missing
from streamlearn.engine.state import AutoModel, ScaledDense, ScaledSparse

# In scales: how far out a value counts when learning, and at most when predicting.
LEARNING_LIMIT = 10.0
PREDICTING_LIMIT = 100.0
# Under a radius, values keep their own units, and their squares must stay in range.
_GREATEST_VALUE = 1e100


def scale_dense(model: AutoModel, numbers: Column[float], learning: bool) -> None:
    """One comparison sends the missing, seeding and far-out cells to a slower path."""
    dense = model.dense
    for column in range(0, dense.count, VECTOR_WIDTH):
        deviation = load_until(numbers, column, dense.count) - wide(dense.centre)[column]
        scaled = deviation * wide(dense.inverse_scale)[column]
        ordinary = abs(scaled) <= wide(dense.limit)[column]
        scaled = where(ordinary, scaled, 0.0)
        wide(dense.scaled)[column] = scaled
        wide(dense.value)[column] = in_map_units(scaled, wide(dense.scale)[column])
        odd = failures(ordinary)
        if odd:
            _scale_odd_cells(model, numbers, column, odd, learning)


def scale_sparse(
    model: AutoModel, count: int, features: Column[int], values: Column[float], learning: bool
) -> None:
    """Sparse values are scaled but not centred, so that an absent one stays zero."""
    scales, inverse_scales = model.sparse.scale, model.sparse.inverse_scale
    for position in range(count):
        feature, raw = features[position], values[position]
        scaled = raw * inverse_scales[feature]
        if TINY < abs(scaled) <= LEARNING_LIMIT:
            add_entry(model.entries, feature, in_map_units(scaled, scales[feature]), abs(raw))
        else:
            _scale_odd_value(model, feature, raw, learning)
    close_entries(model.entries)


def set_scale(table: ScaledDense | ScaledSparse, feature: int, scale: float) -> None:
    table.scale[feature] = maximum(minimum(scale, HUGE), TINY)
    table.inverse_scale[feature] = 1.0 / table.scale[feature]


def in_map_units(scaled: Lanes, scale: Lanes) -> Lanes:
    """A radius is in the data's own units, so under one the scaling is undone after clipping."""
    return clip(scaled * scale, _GREATEST_VALUE) if plugin.has_radius() else scaled


@out_of_line
def _scale_odd_cells(
    model: AutoModel, numbers: Column[float], first: int, odd: int, learning: bool
) -> None:
    dense = model.dense
    for column in range(first, first + VECTOR_WIDTH):
        if not odd >> (column - first) & 1:
            continue
        raw = numbers[column]
        cell = model.odd_cells[model.odd_count]
        model.odd_count += 1
        cell.column = column
        cell.raw = raw
        if is_missing(dense, column, raw):
            # A column that has never held a number may yet turn out to be text.
            if not plugin.has_radius() and dense.seed[column].count + dense.seen[column] > 0:
                _scale_odd_value(model, dense.flag[column], 1.0, learning)
        elif dense.scale[column] > 0.0:
            scaled = (raw - dense.centre[column]) * dense.inverse_scale[column]
            limit = dense.limit[column]
            dense.scaled[column] = clip(scaled, LEARNING_LIMIT)
            dense.value[column] = in_map_units(clip(scaled, limit), dense.scale[column])
            if limit == LEARNING_LIMIT:
                _note_far_value(model, 1, column, scaled, dense.scale[column])


@out_of_line
def _scale_odd_value(model: AutoModel, feature: int, raw: float, learning: bool) -> None:
    """A sparse value that may be zero, missing, far out, or the first of its feature."""
    sparse, size = model.sparse, abs(raw)
    if not 0.0 < size < INFINITY:
        if learning and size != 0.0:
            sparse.missing[feature] += 1
        return
    if sparse.scale[feature] == 0.0:
        if not learning:
            return
        set_scale(sparse, feature, size)
        admit(model, feature)
    scale, scaled = sparse.scale[feature], raw * sparse.inverse_scale[feature]
    add_entry(model.entries, feature, in_map_units(clip(scaled, LEARNING_LIMIT), scale), size)
    if abs(scaled) > LEARNING_LIMIT:
        _note_far_value(model, 0, feature, scaled, scale)


@out_of_line
def _note_far_value(model: AutoModel, is_dense: int, feature: int, z: float, scale: float) -> None:
    far = model.far_values[model.far_count]
    model.far_count += 1
    far.is_dense = is_dense
    far.feature = feature
    far.excess = in_map_units(clip(z, PREDICTING_LIMIT) - clip(z, LEARNING_LIMIT), scale)
