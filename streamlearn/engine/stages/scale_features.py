"""Turns a raw row into values of about unit size, so that none can do much harm.

A column's far value is split: the column gets the part up to `TAIL_START`, and its low or high
tail the rest. A tail has a scale and a weight of its own, so that a code such as -9999 gets an
effect, and bulk orders get a slope.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    failures,
    load_until,
    maximum,
    minimum,
    sqrt,
    where,
    wide,
)
from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Lanes
from streamlearn.engine.auto_state import (
    MATURE_COLUMN,
    SPARSE_LIMIT,
    TAIL_START,
    AutoModel,
    ScaledDense,
    ScaledSparse,
)
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import HUGE, INFINITY, TINY, clip, out_of_line
from streamlearn.engine.stages.entries import add_entry, close_entries
from streamlearn.engine.stages.mix import column_weight, sparse_weight
from streamlearn.engine.stages.normalise import admit
from streamlearn.engine.state import Entries

# In scales: what a far value adds to its column's statistics. A burst then cannot swell them.
_FAR_IN_SUMS = 2.0
# Under a radius, values keep their own units, and their squares must stay in range.
_GREATEST_VALUE = 1e100


def scale_dense(model: AutoModel, numbers: Column[float], learning: bool) -> None:
    """Centre and scale a row's numbers. Missing, seeding and far ones take a slower path."""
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
    """Scale a row's sparse values. They are not centred, so that an absent one stays zero."""
    scales = model.sparse.scale
    for position in range(count):
        feature, raw = features[position], values[position]
        scaled = raw / scales[feature]
        if TINY < abs(scaled) <= SPARSE_LIMIT:
            add_entry(model.entries, feature, in_map_units(scaled, scales[feature]), abs(raw))
        else:
            _scale_odd_value(model, model.sparse, model.entries, feature, raw, learning)
    close_entries(model.entries)


def set_scale(table: ScaledDense | ScaledSparse, feature: int, scale: float) -> None:
    table.scale[feature] = maximum(minimum(scale, HUGE), TINY)


def in_map_units(scaled: Lanes, scale: Lanes) -> Lanes:
    """Undo the scaling if the map has a radius, which is in the data's own units."""
    return clip(scaled * scale, _GREATEST_VALUE) if plugin.has_radius() else scaled


def is_missing(dense: ScaledDense, column: int, raw: float) -> bool:
    return not abs(raw) < INFINITY or raw == dense.missing_code[column]


def scales_out(dense: ScaledDense, column: int, raw: float) -> float:
    """Give a raw value's signed distance from its column's centre, in scales."""
    return (raw - dense.centre[column]) * dense.inverse_scale[column]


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
                flag = dense.flag[column]
                _scale_odd_value(model, model.sparse, model.entries, flag, 1.0, learning)
        elif dense.scale[column] > 0.0:
            scaled = scales_out(dense, column, raw)
            dense.scaled[column] = scaled
            limited = clip(scaled, dense.limit[column])
            dense.value[column] = in_map_units(limited, dense.scale[column])
            if abs(scaled) > TAIL_START:
                dense.scaled[column] = clip(scaled, _FAR_IN_SUMS)
                _split_far_value(model, column, raw, scaled, learning)


def _split_far_value(
    model: AutoModel, column: int, raw: float, scaled: float, learning: bool
) -> None:
    dense, tail = model.dense, 2 * column + (scaled > 0.0)
    scale, seen = dense.scale[column], dense.seen[column]
    if model.tails.scale[tail] == 0.0:
        reach = model.reach if seen >= MATURE_COLUMN else sqrt(seen + 1.0)
        beyond = clip(scaled, reach) - clip(scaled, dense.limit[column])
        model.extension += in_map_units(beyond, scale) * column_weight(model, column)
    excess = clip(raw - dense.centre[column] - clip(scaled, TAIL_START) * scale, HUGE)
    _scale_odd_value(model, model.tails, model.tail_entries, tail, excess, learning)


@out_of_line
def _scale_odd_value(
    model: AutoModel,
    table: ScaledSparse,
    entries: Entries,
    feature: int,
    raw: float,
    learning: bool,
) -> None:
    """Scale a sparse value that may be zero, missing, far out, or its feature's first."""
    size = abs(raw)
    if not 0.0 < size < INFINITY:
        model.has_sparse_gap |= size != 0.0
        return
    if table.scale[feature] == 0.0:
        if not learning:
            return
        set_scale(table, feature, size)
        # Averages over different spans could leave the ball.
        table.born[feature] = 0.0 if is_confined(table) else model.iterate_mass
        if table.is_mapped:
            admit(model, feature)
    scaled = raw / table.scale[feature]
    limited, extended = clip(scaled, SPARSE_LIMIT), clip(scaled, model.reach)
    if is_confined(table):
        limited = in_map_units(limited, table.scale[feature])
        extended = in_map_units(extended, table.scale[feature])
    add_entry(entries, feature, limited, size)
    if abs(scaled) > SPARSE_LIMIT and not table.was_clipped[feature]:
        model.extension += (extended - limited) * sparse_weight(model, table, feature)
        table.was_clipped[feature] = learning


def is_confined(table: ScaledSparse) -> bool:
    """Say whether a table's weights must stay within the map's radius."""
    return plugin.has_radius() and table.is_mapped != 0
