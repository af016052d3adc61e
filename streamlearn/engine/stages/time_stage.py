"""The time stage: a regression on the steady answer, the columns that are in order, and seasons.

Rows are merged into blocks as a binary counter counts. Each merge adds the contrast between two
neighbouring blocks to the matrix of its time scale, so each scale can have a noise of its own.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    filled,
    largest,
    maximum,
    minimum,
    tail,
    total,
    where,
    wide,
)
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.stages.basics import NAN, TINY, clip, out_of_line
from streamlearn.engine.stages.history import add_to_history, baseline_at
from streamlearn.engine.stages.seasons import write_seasons
from streamlearn.engine.time_state import (
    BLOCKS,
    CLOCK,
    MATRICES,
    NO_COLUMN,
    STEADY,
    TARGET,
    WEEKDAYS,
    Gate,
    TimeStage,
    matrix_size,
)

# A tick ends when the clock moves on, once it has lasted this many seconds or rows.
_TICK_SECONDS, _TICK_ROWS = 900.0, 16
_RECENCY = 3.0
_MEAN_RATE = 1 / 64
# In seconds: some millions of years, beyond which a number is no date.
FARTHEST = 1e14
# Sums of squares must stay in range.
_GREATEST_VALUE = 1e100
# A value this many times the range so far outside it is taken for a slip, and teaches nothing.
WILD, _ROWS_TO_TELL = 10.0, 16


@out_of_line
def propose(stage: TimeStage, numbers: Column[float], steady: float, typical: float) -> float:
    """Give what the time stage adds to the steady answer, or 0 if a column is missing or wild."""
    features, stage.proposal, stage.extension = stage.features, 0.0, 0.0
    stage.is_usable = _read_features(stage, numbers, steady - typical)
    stage.is_behind = 0
    if not (stage.is_usable and stage.is_solved) or _has_a_slip(stage):
        return 0.0
    if not stage.has_time and stage.sources[CLOCK] != NO_COLUMN:
        # The clock counts from its first value.
        stage.is_behind = (features[CLOCK] - stage.tick_last) * stage.tick_last < 0.0
        baseline = baseline_at(stage.history, features[CLOCK]) if stage.is_behind else NAN
        if baseline == baseline and stage.lowest[CLOCK] <= features[CLOCK] <= stage.highest[CLOCK]:
            return baseline - typical
    own, products = wide(features)[0], filled(0.0)
    inside = maximum(wide(stage.lowest)[0], minimum(wide(stage.highest)[0], own))
    inside = where(wide(stage.is_ordered)[0] > 0.0, inside, own)
    for at in range(WEEKDAYS, stage.size, VECTOR_WIDTH):
        products += wide(stage.weights)[at] * wide(features)[at]
    fitted = total(products + wide(stage.weights)[0] * inside)
    stage.proposal = stage.intercept + fitted - steady
    stage.extension = total((own - inside) * wide(stage.far_weights)[0])
    return float(stage.trust * stage.proposal + stage.extension)


@out_of_line
def learn_time(
    stage: TimeStage, steady: float, working_target: float, weight: float, may_curve: int
) -> None:
    """Learn the row that `propose` has just answered. If it `may_curve`, add to the history too."""
    features = stage.features
    wide(stage.lowest)[0] = minimum(wide(stage.lowest)[0], wide(features)[0])
    wide(stage.highest)[0] = maximum(wide(stage.highest)[0], wide(features)[0])
    stage.rows += 1
    proposal, error = stage.proposal, working_target - steady
    _add_to_gate(stage.whole, weight * proposal, proposal, error)
    stage.mean_proposal += _MEAN_RATE * (proposal - stage.mean_proposal)
    _add_to_gate(stage.shape, weight * (proposal - stage.mean_proposal), proposal, error)
    features[TARGET] = clip(working_target - stage.origins[TARGET], _GREATEST_VALUE)
    _follow_recent(stage, error - proposal, weight)
    clock, has_clock = features[CLOCK], stage.sources[CLOCK] != NO_COLUMN
    if may_curve and has_clock and not stage.has_time:
        add_to_history(stage.history, clock, working_target - features[STEADY], weight)
    has_moved = clock != stage.tick_last or not has_clock
    is_long = abs(clock - stage.tick_start) >= _TICK_SECONDS or stage.tick_rows >= _TICK_ROWS
    if stage.tick_rows and has_moved and (is_long or not stage.has_time):
        _end_tick(stage)
    if not stage.tick_rows:
        stage.tick_start = clock
    stage.tick_last, stage.tick_rows = clock, stage.tick_rows + 1
    _merge(stage, features, weight + TINY, 0)


@out_of_line
def is_wild(stage: TimeStage) -> bool:
    """Say whether an own column lies very far outside its range, and did not in the row before."""
    own, lowest, highest = wide(stage.features)[0], wide(stage.lowest)[0], wide(stage.highest)[0]
    beyond = maximum(own - highest, lowest - own)
    is_far = largest(where(highest > lowest, beyond - WILD * (highest - lowest), 0.0)) > 0.0
    stage.was_wild = is_far and stage.rows >= _ROWS_TO_TELL and not stage.was_wild
    return stage.was_wild != 0


def break_series(stage: TimeStage) -> None:
    """Restart the blocks and the intercept, so that no contrast spans a takeover."""
    for block in range(BLOCKS):
        stage.masses[block] = 0.0
    stage.tick_rows = stage.typical.rows_to_go = 0
    stage.recent_rows = stage.recent_mass = 0.0
    stage.trust = stage.earned_trust


def _read_features(stage: TimeStage, numbers: Column[float], centred: float) -> bool:
    features = stage.features
    features[TARGET], features[STEADY] = 0.0, centred
    for at in range(CLOCK, VECTOR_WIDTH):
        features[at] = 0.0
        if stage.sources[at] != NO_COLUMN:
            features[at] = numbers[int(stage.sources[at])] - stage.origins[at]
    if not total(abs(wide(features)[0])) < _GREATEST_VALUE:
        return False
    if stage.has_time:
        seconds = numbers[int(stage.sources[CLOCK])] + stage.zone
        if not abs(seconds) < FARTHEST:
            return False
        if seconds != stage.seasons_at:
            write_seasons(seconds, features)
            stage.seasons_at = seconds
    return True


def _has_a_slip(stage: TimeStage) -> bool:
    """Say whether a column lies very far outside its range. One that is in order may go on."""
    for at in range(CLOCK + 1, VECTOR_WIDTH):
        lowest, highest, value = stage.lowest[at], stage.highest[at], stage.features[at]
        room = WILD * (highest - lowest)
        if room > 0.0 and not (stage.is_ordered[at] or lowest - room < value < highest + room):
            return True
    return False


def _add_to_gate(gate: Gate, weight: float, proposal: float, error: float) -> None:
    gate.products += weight * error
    gate.squares += weight * proposal


def _follow_recent(stage: TimeStage, error: float, weight: float) -> None:
    """Move the recent means, and the intercept with them. Row t weighs t³, as an iterate does."""
    stage.recent_rows += 1.0
    kept = stage.recent_rows / (stage.recent_rows + _RECENCY)
    stage.recent_mass = kept * stage.recent_mass + weight
    share = weight / (stage.recent_mass + TINY)
    stage.intercept += share * error * stage.is_solved
    for at in range(0, stage.size, VECTOR_WIDTH):
        wide(stage.recent)[at] += share * (wide(stage.features)[at] - wide(stage.recent)[at])


def _end_tick(stage: TimeStage) -> None:
    """Merge the finished tick into ever larger blocks, until one is empty."""
    stage.tick_rows = 0
    for block in range(1, BLOCKS):
        was_empty, below = stage.masses[block] == 0.0, block - 1
        _merge(stage, tail(stage.means.value, below * stage.size), stage.masses[below], block)
        stage.masses[below] = 0.0
        if was_empty:
            return


@out_of_line
def _merge(stage: TimeStage, row: Column[float], mass: float, block: int) -> None:
    """Merge a row of features into a block, and add the contrast between them to its matrix."""
    means, earlier = tail(stage.means.value, block * stage.size), stage.masses[block]
    contrast, share = stage.contrast, mass / (mass + earlier)
    stage.masses[block] = earlier + mass
    if earlier == 0.0:
        for at in range(0, stage.size, VECTOR_WIDTH):
            wide(means)[at] = wide(row)[at]
        return
    for at in range(0, stage.size, VECTOR_WIDTH):
        difference = wide(row)[at] - wide(means)[at]
        wide(contrast)[at] = difference
        wide(means)[at] += share * difference
    matrix = int(minimum(maximum(block // 2, 1.0), MATRICES - 1)) if block else 0
    stage.counts[matrix] += 1.0
    sums = tail(stage.matrices.value, matrix * matrix_size(stage.size))
    # The seasons hardly move within a tick.
    _add_outer_product(sums, contrast, stage.size if block else VECTOR_WIDTH, earlier * share)


def _add_outer_product(
    sums: Column[float], vector: Column[float], size: int, weight: float
) -> None:
    start = 0
    for row in range(size):
        width, factor = (row | VECTOR_WIDTH - 1) + 1, weight * vector[row]
        if factor != 0.0:
            for at in range(0, width, VECTOR_WIDTH):
                wide(sums)[start + at] += factor * wide(vector)[at]
        start += width
