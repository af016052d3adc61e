"""Gathers the evidence from which checkpoints choose new terms and place their knots."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    count_failures,
    largest,
    maximum,
    minimum,
    sqrt,
    wide,
)
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.basics import INFINITY, TINY, clip, out_of_line
from streamlearn.engine.stages.term_axes import GREATEST_VALUE, place_levels, value_on
from streamlearn.engine.term_state import (
    CATEGORY,
    SKETCH_SIZE,
    TEST_BINS,
    Axis,
    TermStage,
)

# No one row decides a test.
_GREATEST_TESTED = 10.0
_PULL_FORGETTING, _SPELL_RATE = 1 / 256, 1 / 16
# Of the rows that a stretch tests, those that go to the sketches.
_SKETCHED_SHARE = 0.5


def gather_evidence(
    stage: TermStage,
    model: AutoModel,
    linear: float,
    numbers: Column[float],
    count: int,
    features: Column[int],
    gradient: float,
    trust: float,
) -> None:
    """Sample the row for the tests, with a chance that grows with its gradient."""
    if stage.errors_persist:
        # A spell of errors on one side would pass for an effect of every column that moves slowly.
        stage.mean_gradient += _SPELL_RATE * (gradient - stage.mean_gradient)
        gradient -= stage.mean_gradient
    pull = clip(gradient * model.learnt_importance, _GREATEST_TESTED * sqrt(1.0 / trust))
    stage.pull = pull
    stage.usual_pull += _PULL_FORGETTING * (abs(pull) - stage.usual_pull)
    # Rows are tested in proportion to their gradients, since a few may hold all the evidence.
    usual = stage.usual_pull + TINY
    if model.iterations and stage.phase * usual < stage.tested_share * maximum(abs(pull), usual):
        chance = minimum(stage.tested_share * abs(pull) / usual, 1.0)
        pull = pull * minimum(stage.tested_share, 1.0) / chance if stage.phase < chance else 0.0
        _test(stage, linear, numbers, count, features, pull)


@out_of_line
def _test(
    stage: TermStage,
    linear: float,
    numbers: Column[float],
    count: int,
    features: Column[int],
    gradient: float,
) -> None:
    """Add the row to each column's sketch, and to each test of a possible term."""
    axes, tests, sums = stage.axes, stage.tests, stage.sums
    place_levels(stage, count, features)
    for at in range(axes.count):
        axis = axes.axis[at]
        x = value_on(axis, linear - stage.linear_drift, numbers)
        if axis.source == CATEGORY:
            axes.bin[at] = axes.low[at] % axis.bins
        elif abs(x) < INFINITY:
            axes.bin[at] = count_failures(wide(axis.edges)[0] >= x)
            if stage.phase < stage.tested_share * _SKETCHED_SHARE:
                _sketch(axis, clip(x, GREATEST_VALUE))
        else:
            axes.bin[at] = TEST_BINS
    square = gradient * gradient
    fourth, bins = square * square, axes.bin
    for test in range(tests.count if gradient else 0):
        cell = tests.start[test] + tests.stride[test] * bins[tests.first[test]]
        cell += bins[tests.second[test]]
        sums.plain[cell] += gradient
        sums.squares[cell] += square
        sums.fourths[cell] += fourth


def _sketch(axis: Axis, x: float) -> None:
    """Add a value to an axis's sketch. If that is full, join the two lightest neighbours."""
    values, counts, size, at = axis.values, axis.counts, axis.sketched, 0
    for position in range(size):
        at += values[position] < x
    if at < size and values[at] == x:
        counts[at] += 1.0
        return
    for position in range(size, at, -1):
        values[position], counts[position] = values[position - 1], counts[position - 1]
    values[at], counts[at] = x, 1.0
    if size < SKETCH_SIZE:
        axis.sketched = size + 1
        return
    # The two ends are never joined.
    lightest = (
        wide(counts)[SKETCH_SIZE - VECTOR_WIDTH - 1] + wide(counts)[SKETCH_SIZE - VECTOR_WIDTH]
    )
    for position in range(1, SKETCH_SIZE - VECTOR_WIDTH, VECTOR_WIDTH):
        lightest = minimum(wide(counts)[position] + wide(counts)[position + 1], lightest)
    least, joint = 1, -largest(-lightest)
    while least < SKETCH_SIZE - 2 and counts[least] + counts[least + 1] != joint:
        least += 1
    values[least] += (values[least + 1] - values[least]) * (counts[least + 1] / joint)
    counts[least] = joint
    for position in range(least + 1, SKETCH_SIZE):
        values[position], counts[position] = values[position + 1], counts[position + 1]
    values[SKETCH_SIZE] = counts[SKETCH_SIZE] = 0.0
