"""Keeps each numeric column's centre and scale. A row only adds to sums; blocks refresh them.

Every row weighs the same, so that an idle spell cannot shrink the scale. A scale that seems to
have changed for good is only *doubted*, which starts a rival.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, sqrt, wide
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.auto_state import (
    FLAG_REACH,
    NEW_DOUBT,
    REPEATED_DOUBT,
    SEED_VALUES,
    TAIL_START,
    AutoModel,
    ScaledDense,
)
from streamlearn.engine.level_state import YOUTH
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import averaged_weight, current_weight
from streamlearn.engine.stages.basics import HUGE, NAN, TINY, clip, out_of_line
from streamlearn.engine.stages.lack import least_lack
from streamlearn.engine.stages.rescale import add_to_weight, rescale
from streamlearn.engine.stages.scale_features import (
    in_map_units,
    is_missing,
    scales_out,
    set_scale,
)
from streamlearn.engine.stages.seeding import feed_seed, reset_seed

_ROWS_PER_BLOCK_ROW = 8
_LONGEST_BLOCK = 256
# A column whose first values tie this often is taken for a flag, and keeps a least scale.
_FLAG_TIES = 3
# A scale is doubted after this many far values running, each unlike the last; a code repeats.
DOUBT_RUN = 32
# In rows: long enough for another rival's trial to end between two doubts that count as new.
_DOUBT_MEMORY = 1000


def update_dense_scaler(model: AutoModel, residual: float) -> None:
    """Add the current row to the columns' sums, and refresh the scales if a block is full."""
    dense = model.dense
    scaled, sums, squares = wide(dense.scaled), wide(dense.block_sum), wide(dense.block_squares)
    for column in range(0, dense.count, VECTOR_WIDTH):
        value = scaled[column]
        sums[column] += value
        squares[column] += value * value
    dense.block_rows += 1
    for position in range(model.odd_count):
        cell = model.odd_cells[position]
        residual = _learn_odd_cell(model, cell.column, cell.raw, residual)
    if dense.block_rows >= dense.block_length:
        _end_block(model)


@out_of_line
def begin_seeding(dense: ScaledDense, column: int) -> None:
    """Reset a column's scale, so that its values take the slow path until it is seeded."""
    reset_seed(dense.seed[column])
    dense.centre[column] = NAN
    dense.scale[column] = dense.limit[column] = 0.0
    dense.inverse_scale[column] = HUGE
    dense.far_run[column] = 0
    _empty_block(dense, column)


def _empty_block(dense: ScaledDense, column: int) -> None:
    dense.block_sum[column] = dense.block_squares[column] = 0.0
    dense.block_gaps[column] = dense.block_rows


@out_of_line
def _learn_odd_cell(model: AutoModel, column: int, raw: float, residual: float) -> float:
    """Learn a missing, seeding or far value. Return the `residual` that is left."""
    dense = model.dense
    is_running = dense.last_far_row[column] == model.age - 1
    if is_missing(dense, column, raw):
        dense.block_gaps[column] += 1
        dense.last_far_row[column] += is_running
    elif dense.scale[column] == 0.0:
        return _seed_column(model, column, clip(raw, HUGE), residual)
    elif abs(scales_out(dense, column, raw)) > TAIL_START:
        dense.far_run[column] *= is_running
        dense.last_far_row[column] = model.age
        if raw != dense.last_far_value[column]:
            dense.last_far_value[column] = raw
            dense.far_run[column] += 1
            if dense.far_run[column] == DOUBT_RUN:
                _doubt(model, column)
    return residual


def _seed_column(model: AutoModel, column: int, raw: float, residual: float) -> float:
    dense, seed = model.dense, model.dense.seed[column]
    # Values equal to the centre took the fast path, uncounted.
    seed.count += dense.block_rows - 1 - dense.block_gaps[column]
    deviation, lack = raw - seed.centre, 0.0
    # A flag repeats one other value. So few rows must be outliers to be telling.
    is_repeat = seed.deviations == 0 or abs(deviation) == seed.largest
    if is_repeat and seed.count >= SEED_VALUES and model.outliers.run and not plugin.has_radius():
        lack = least_lack(model, dense.seed_lack[column], seed.deviations, residual, deviation)
    dense.seed_lack[column] = lack
    is_seeded = feed_seed(seed, raw, model.fit_intercept)
    _empty_block(dense, column)
    if seed.count >= SEED_VALUES:
        dense.centre[column] = seed.centre
    if is_seeded:
        _end_seeding(model, column)
        if lack != 0.0:
            add_to_weight(model, dense, column, clip(lack * dense.scale[column], HUGE), 0.0, 1)
            residual -= lack * deviation
    return residual


def _end_seeding(model: AutoModel, column: int) -> None:
    dense, seed = model.dense, model.dense.seed[column]
    if plugin.has_radius() and dense.seen[column] > 0.0:
        # These are in the data's units, and those of a scale that is gone would stall every step.
        model.gradient_squares = dense.gradient_squares[column] = 0.0
    is_flag = seed.count - seed.deviations >= _FLAG_TIES
    dense.least_scale[column] = seed.size / FLAG_REACH if is_flag else TINY
    scale = seed.size * sqrt(seed.deviations / seed.count)
    _set_scale(dense, column, maximum(scale, dense.least_scale[column]))
    _set_seen(dense, column, float(seed.count))
    model.seeded_columns += 1


def _set_scale(dense: ScaledDense, column: int, scale: float) -> None:
    set_scale(dense, column, scale)
    dense.inverse_scale[column] = 1.0 / dense.scale[column]


def _set_seen(dense: ScaledDense, column: int, seen: float) -> None:
    """Set a column's count n and its clipping limit, as no z-score of n values exceeds √n."""
    dense.seen[column] = seen
    dense.limit[column] = minimum(sqrt(seen + 1.0), TAIL_START)


@out_of_line
def _end_block(model: AutoModel) -> None:
    dense = model.dense
    rows = dense.block_rows
    dense.block_rows = 0
    dense.block_length = int(minimum(model.age // _ROWS_PER_BLOCK_ROW, _LONGEST_BLOCK))
    for column in range(dense.count):
        count = rows - dense.block_gaps[column]
        if dense.scale[column] == 0.0:
            dense.seed[column].count += count
        elif count > 0:
            mean = dense.block_sum[column] / count * model.fit_intercept
            variance = maximum(dense.block_squares[column] / count - mean * mean, 0.0)
            _refresh(model, column, float(count), mean, variance)
        _empty_block(dense, column)


def _refresh(model: AutoModel, column: int, count: float, mean: float, variance: float) -> None:
    """Merge a block's mean and variance into a column's scaler, keeping the predictions."""
    dense, old_scale = model.dense, model.dense.scale[column]
    _set_seen(dense, column, dense.seen[column] + count)
    share = count / dense.seen[column]
    shift = old_scale * share * mean
    dense.centre[column] = clip(dense.centre[column] + shift, HUGE)
    growth = sqrt((1.0 - share) * (1.0 + share * mean * mean) + share * variance)
    _set_scale(dense, column, maximum(old_scale * growth, dense.least_scale[column]))
    scale = dense.scale[column]
    # A slope that was learnt on a narrow range is not trusted over one that grows fast. If the
    # column is in order, the intercept would hide a false slope, which would then only grow.
    is_held = dense.held_at[column] == model.age and model.age > YOUTH
    trusted = 1.0 if is_held else 1.0 + share
    # A flag's lack holds for the whole of its range, though.
    known_range = dense.seed[column].size if dense.seed_lack[column] != 0.0 else 0.0
    trusted = maximum(trusted, known_range / old_scale)
    rescale(model, dense, column, minimum(scale / old_scale, trusted), 1)
    primal, moved = dense.primal[column], in_map_units(shift / scale, scale)
    model.current.intercept += moved * current_weight(model, primal)
    model.averaged.intercept += moved * averaged_weight(model, dense, primal, dense.settled[column])


def _doubt(model: AutoModel, column: int) -> None:
    """Note that a column's scale seems to have changed, which may start a rival."""
    is_repeated = 0 < model.dense.doubted_at[column] > model.age - _DOUBT_MEMORY
    if model.doubt != NEW_DOUBT:
        model.doubt = REPEATED_DOUBT if is_repeated else NEW_DOUBT
    model.dense.doubted_at[column] = model.age
