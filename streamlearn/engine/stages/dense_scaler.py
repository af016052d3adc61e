"""Keeps each numeric column's centre and scale. A row only adds to sums; blocks refresh them."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import maximum, minimum, sqrt, wide
from streamlearn.engine.layout import VECTOR_WIDTH
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import HUGE, INFINITY, NAN, TINY, clip, out_of_line
from streamlearn.engine.stages.carry import carry, fold_into_intercept
from streamlearn.engine.stages.scale_features import LEARNING_LIMIT, in_map_units, set_scale
from streamlearn.engine.stages.seeding import feed_seed, reset_seed
from streamlearn.engine.stages.sentinels import is_missing, sentinel_in, watch_far_value
from streamlearn.engine.state import SEED_VALUES, AutoModel, ScaledDense

_ROWS_PER_BLOCK_ROW = 8
_LONGEST_BLOCK = 256
_GREATEST_GROWTH_PER_VALUE = 0.05
_GREATEST_SEED_COUNT = 32.0
# A column that is mostly one value is a flag, whose other value must never be clipped.
_FLAG_TIES = 3
_FLAG_REACH = 9.0
# The signs that a column's scale has changed for good: upwards, and downwards.
_FAR_RUN = 12
_QUIET_BLOCKS = 2
_LEAST_TELLING_BLOCK = 32
_CONSTANT_VARIANCE = 1e-12
_QUIET_RATIO = 1e-4
# Timestamps and other slow columns vary little within any block.
_SLOW_VARIANCE = 0.05
_USUAL_FORGETTING = 0.25


def update_dense_scaler(model: AutoModel) -> None:
    dense = model.dense
    scaled, sums, squares = wide(dense.scaled), wide(dense.block_sum), wide(dense.block_squares)
    for column in range(0, dense.count, VECTOR_WIDTH):
        value = scaled[column]
        sums[column] += value
        squares[column] += value * value
    dense.block_rows += 1
    for position in range(model.odd_count):
        cell = model.odd_cells[position]
        _learn_odd_cell(model, cell.column, cell.raw)
    if dense.block_rows >= dense.block_length:
        _end_block(model)


@out_of_line
def begin_seeding(dense: ScaledDense, column: int) -> None:
    """From now on every value fails the fast path's comparison."""
    reset_seed(dense.seed[column])
    dense.centre[column] = NAN
    dense.scale[column] = dense.limit[column] = dense.usual_variance[column] = 0.0
    dense.inverse_scale[column] = HUGE
    dense.far_run[column] = dense.quiet_blocks[column] = 0
    _empty_block(dense, column)


def _empty_block(dense: ScaledDense, column: int) -> None:
    dense.block_sum[column] = dense.block_squares[column] = 0.0
    dense.block_gaps[column] = dense.block_rows


@out_of_line
def _learn_odd_cell(model: AutoModel, column: int, raw: float) -> None:
    dense = model.dense
    if is_missing(dense, column, raw):
        dense.block_gaps[column] += 1
        dense.missing[column] += not abs(raw) < INFINITY
    elif dense.scale[column] == 0.0:
        _seed_column(model, column, clip(raw, HUGE))
    elif abs(dense.scaled[column]) == LEARNING_LIMIT:
        watch_far_value(dense, column, raw)
        is_running = dense.last_far_row[column] == model.rows - 1
        dense.far_run[column] = dense.far_run[column] + 1 if is_running else 1
        dense.last_far_row[column] = model.rows
        if dense.far_run[column] >= _FAR_RUN:
            model.seeded_columns -= 1
            begin_seeding(dense, column)


def _seed_column(model: AutoModel, column: int, raw: float) -> None:
    dense, seed = model.dense, model.dense.seed[column]
    # Values equal to the centre took the fast path, uncounted.
    seed.count += dense.block_rows - 1 - dense.block_gaps[column]
    is_seeded = feed_seed(seed, raw, model.fit_intercept)
    _empty_block(dense, column)
    if seed.count >= SEED_VALUES:
        dense.centre[column] = seed.centre
    if not is_seeded:
        return
    sentinel = sentinel_in(seed)
    if sentinel == sentinel:
        dense.sentinel[column] = sentinel
        begin_seeding(dense, column)
    else:
        _end_seeding(model, column)


def _end_seeding(model: AutoModel, column: int) -> None:
    dense, seed = model.dense, model.dense.seed[column]
    if plugin.has_radius() and dense.seen[column] > 0.0:
        # These are in the data's units, and those of a scale that is gone would stall every step.
        model.gradient_squares = dense.gradient_squares[column] = 0.0
    seen = minimum(seed.count, _GREATEST_SEED_COUNT)
    is_flag = seed.count - seed.deviations >= _FLAG_TIES
    dense.least_scale[column] = seed.size / _FLAG_REACH if is_flag else TINY
    set_scale(dense, column, seed.size * sqrt(seed.deviations / seen))
    _set_seen(dense, column, seen)
    model.seeded_columns += 1


def _set_seen(dense: ScaledDense, column: int, seen: float) -> None:
    """Among n values none lies over sqrt(n) deviations out, so a young column is clipped harder."""
    dense.seen[column] = seen
    dense.limit[column] = minimum(sqrt(seen + 1.0), LEARNING_LIMIT)


@out_of_line
def _end_block(model: AutoModel) -> None:
    dense = model.dense
    rows = dense.block_rows
    dense.block_rows = 0
    dense.block_length = int(minimum(model.rows // _ROWS_PER_BLOCK_ROW, _LONGEST_BLOCK))
    for column in range(dense.count):
        count = rows - dense.block_gaps[column]
        if dense.scale[column] == 0.0:
            dense.seed[column].count += count
        elif count > 0:
            mean = dense.block_sum[column] / count * model.fit_intercept
            variance = maximum(dense.block_squares[column] / count - mean * mean, 0.0)
            _refresh(model, column, float(count), mean, variance)
            if count >= _LEAST_TELLING_BLOCK and _has_gone_quiet(dense, column, variance):
                model.seeded_columns -= 1
                begin_seeding(dense, column)
        _empty_block(dense, column)


def _refresh(model: AutoModel, column: int, count: float, mean: float, variance: float) -> None:
    """Blend in the block's mean and variance, which are in scales. Later values weigh more."""
    dense = model.dense
    seen, old_scale = dense.seen[column], dense.scale[column]
    share = 1.0 - _mass(seen) / _mass(seen + count)
    _set_seen(dense, column, seen + count)
    shift = old_scale * share * mean
    dense.centre[column] = clip(dense.centre[column] + shift, HUGE)
    growth = sqrt((1.0 - share) * (1.0 + share * mean * mean) + share * variance)
    set_scale(dense, column, maximum(old_scale * growth, dense.least_scale[column]))
    scale = dense.scale[column]
    carry(model, dense, column, minimum(scale / old_scale, 1 + _GREATEST_GROWTH_PER_VALUE * count))
    fold_into_intercept(model, dense, column, in_map_units(shift / scale, scale))


def _mass(count: float) -> float:
    return count * (count + 1.0) * (count + 2.0) * (count + 3.0)


def _has_gone_quiet(dense: ScaledDense, column: int, variance: float) -> bool:
    usual = dense.usual_variance[column]
    if usual > _SLOW_VARIANCE and _CONSTANT_VARIANCE < variance < _QUIET_RATIO * usual:
        dense.quiet_blocks[column] += 1
    else:
        dense.quiet_blocks[column] = 0
        dense.usual_variance[column] += _USUAL_FORGETTING * (minimum(variance, 1.0) - usual)
    return dense.quiet_blocks[column] >= _QUIET_BLOCKS
