"""The second stage: terms that learn what the linear model leaves, and a vote on their use."""

from __future__ import annotations

from streamlearn.compiler.elementary import exp, inverse_sqrt
from streamlearn.compiler.intrinsics import (
    count_failures,
    filled,
    in_each_lane,
    largest,
    maximum,
    minimum,
    prefetch,
    sqrt,
    total,
    wide,
)
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import average_intercepts, iterate_mass
from streamlearn.engine.stages.basics import INFINITY, NAN, TINY, clip, out_of_line
from streamlearn.engine.stages.error_scale import has_units, step_unit
from streamlearn.engine.stages.link import GREATEST_LOGARITHM
from streamlearn.engine.stages.mix import (
    assign_shares,
    mix_predictions,
    steady_answer,
    update_mixes,
)
from streamlearn.engine.stages.offset import learn_offset
from streamlearn.engine.stages.step import LEAST_INTERCEPT_STEP, capped_length
from streamlearn.engine.term_state import (
    CATEGORY,
    DISTRUST,
    GREATEST_VOTE,
    LEVEL_SLOTS,
    LINEAR,
    SKETCH_SIZE,
    TEST_BINS,
    Axis,
    TermStage,
    Touched,
)

# Its multiples spread evenly, and fall in step with no period that the rows may have.
_GOLDEN = 0.6180339887498949
_FIRST_SQUARES = 0.25
# No one row decides the vote, or a test.
_GREATEST_GAIN, _GREATEST_TESTED = 4.0, 10.0
_PULL_FORGETTING, _SPELL_RATE = 1 / 256, 1 / 16
_ERROR_RATE = 1 / 8
# Of the rows that a stretch tests, those that go to the sketches.
_SKETCHED_SHARE = 0.5
# Differences between knots must stay in range.
_GREATEST_VALUE = 1e150


def add_terms(
    stage: TermStage,
    linear: float,
    base: float,
    numbers: Column[float],
    count: int,
    features: Column[int],
    is_wanted: bool,
) -> float:
    """Add the terms to a prediction, as far as trusted. Distrusted ones run if `is_wanted`."""
    stage.has_run = (stage.trust > 0.0 or is_wanted) and stage.terms.count > 0
    if not stage.has_run:
        return linear
    _predict(stage, linear, base, numbers, count, features)
    return linear + stage.trust * (steady_answer(stage) - linear - base)


def terms_lead(stage: TermStage) -> float:
    """Give what the current iterates would add to the row just predicted."""
    if not stage.has_run:
        return 0.0
    return stage.trust * (stage.tracking_mix + stage.offset - steady_answer(stage))


def learn_terms(
    stage: TermStage,
    model: AutoModel,
    linear: float,
    base: float,
    numbers: Column[float],
    count: int,
    features: Column[int],
    trust: float,
) -> None:
    """Learn the row whose target and importance `model` has limited.

    `linear` was its prediction, without the other classes' handicap, which is `base`. A row whose
    `trust` is 0 has no say in the vote or the tests.
    """
    gradient = model.steady_gradient if model.iterations else 0.0
    if stage.has_run and model.iterations:
        gradient = _step(stage, model, linear + base, trust)
    if trust > 0.0:
        _gather_evidence(stage, model, linear, numbers, count, features, gradient, trust)
    stage.phase += _GOLDEN - (stage.phase + _GOLDEN >= 1.0)


def _gather_evidence(
    stage: TermStage,
    model: AutoModel,
    linear: float,
    numbers: Column[float],
    count: int,
    features: Column[int],
    gradient: float,
    trust: float,
) -> None:
    if stage.is_ordered:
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


def set_vote(stage: TermStage, vote: float) -> None:
    """Set the vote on the terms, and the trust that follows from it."""
    vote = clip(vote, GREATEST_VOTE)
    if vote != stage.vote:
        stage.vote, stage.trust = vote, 1.0 / (1.0 + exp(-vote)) if vote > DISTRUST else 0.0


def _value(axis: Axis, linear: float, numbers: Column[float]) -> float:
    if axis.source >= 0:
        return numbers[axis.source]
    return linear if axis.source == LINEAR else NAN


def _place_levels(stage: TermStage, count: int, features: Column[int]) -> None:
    axes, levels = stage.axes, stage.levels
    if axes.category_count:
        for position in range(axes.category_count):
            axes.low[axes.category[position]] = 0
        for position in range(count):
            if features[position] < levels.count:
                role = levels.role[features[position]]
                # The role 0 is written to the linear prediction's axis, which is placed later.
                axes.low[role // LEVEL_SLOTS] = role % LEVEL_SLOTS


def _touch(touched: Touched, at: int, cell: int, value: float) -> int:
    """List a cell at `at`, and give the next place. A cell with no share is overwritten."""
    touched.cell[at], touched.value[at] = cell, value
    return at + (value > 0.0)


@out_of_line
def _predict(
    stage: TermStage,
    linear: float,
    base: float,
    numbers: Column[float],
    count: int,
    features: Column[int],
) -> None:
    axes, terms, touched, cells = stage.axes, stage.terms, stage.touched, stage.cells
    _place_levels(stage, count, features)
    for position in range(axes.used_count):
        at = axes.used[position]
        axis = axes.axis[at]
        x = _value(axis, linear - stage.linear_drift, numbers)
        knots, low, share = axis.knots, axis.slots - 1, 0.0
        if abs(x) < INFINITY:
            low = count_failures(wide(knots)[0] > x) + count_failures(wide(knots)[VECTOR_WIDTH] > x)
            low += count_failures(wide(knots)[2 * VECTOR_WIDTH] > x) - 1
            low = low if low > 0 else 0
            if low < axis.slots - 2:
                share = maximum((x - knots[low]) / (knots[low + 1] - knots[low]), 0.0)
        axes.low[at], axes.share[at] = low, share

    used = 0
    for term in range(terms.count):
        second, stride = terms.second[term], terms.stride[term]
        cell, right = terms.start[term] + axes.low[second], axes.share[second]
        down = axes.share[terms.first[term]] if stride else 0.0
        cell += stride * axes.low[terms.first[term]]
        prefetch(cells.squares, cell)
        prefetch(cells.squares, cell + stride)
        used = _touch(touched, used, cell, (1.0 - down) * (1.0 - right))
        used = _touch(touched, used, cell + 1, (1.0 - down) * right)
        used = _touch(touched, used, cell + stride, down * (1.0 - right))
        used = _touch(touched, used, cell + stride + 1, down * right)
    touched.count = used

    # Each sum is kept in two halves that take turns, so that no addition waits for the last.
    current = current_turn = settled = settled_turn = in_each_lane(stage, 0.0)
    for entry in range(used):
        cell, value = touched.cell[entry], touched.value[entry]
        current, current_turn = current_turn, current + cells.primal[cell] * value
        settled, settled_turn = settled_turn, settled + cells.settled[cell] * value
    current, settled = current + current_turn + (linear + base), settled + settled_turn
    stage.current.prediction = stage.current.intercept + current
    averaged = current + settled / stage.iterate_mass
    stage.averaged.prediction = stage.averaged.intercept + averaged
    assign_shares(stage)
    mix_predictions(stage)


def _gain(stage: TermStage, model: AutoModel, linear: float, full: float) -> float:
    """Give the loss that the terms saved. Chasing a trend that the time stage has is no gain."""
    target = model.learnt_target
    if stage.time_trust > 0.0 and has_units(model):
        linear_error, full_error = stage.linear_error, stage.full_error
        stage.linear_error += _ERROR_RATE * (target - linear - linear_error)
        stage.full_error += _ERROR_RATE * (target - full - full_error)
        linear += stage.time_trust * linear_error
        full += stage.time_trust * full_error
    return float(plugin.loss_value(target, linear) - plugin.loss_value(target, full))


@out_of_line
def _step(stage: TermStage, model: AutoModel, linear: float, trust: float) -> float:
    """Vote, and step by the rule of the adaptive map. Return the steady answer's gradient."""
    target, importance, unit = model.learnt_target, model.learnt_importance, step_unit(model)
    full, steady = stage.tracking_mix + stage.offset, steady_answer(stage)
    scores = stage.scores
    scores.prediction = stage.current.prediction
    if model.log_link:
        full, steady = clip(full, GREATEST_LOGARITHM), clip(steady, GREATEST_LOGARITHM)
        scores.prediction = clip(scores.prediction, GREATEST_LOGARITHM)
    gradient = plugin.loss_gradient(target, full) / model.errors.gradient
    steady_gradient = gradient
    if stage.is_ordered:
        steady_gradient = plugin.loss_gradient(target, steady) / model.errors.gradient
    if not abs(gradient) + abs(steady_gradient) < _GREATEST_VALUE:
        set_vote(stage, -GREATEST_VOTE)
        return 0.0
    gain = _gain(stage, model, linear, full)
    gain = clip(gain / maximum(unit * model.errors.gradient, TINY), _GREATEST_GAIN)
    set_vote(stage, stage.vote + minimum(trust, importance) * gain)

    square, touched, cells = importance * gradient * gradient, stage.touched, stage.cells
    update_mixes(stage, importance * gradient / unit, importance * steady_gradient / unit)
    stage.intercept_squares += square
    for entry in range(touched.count):
        cell, value = touched.cell[entry], touched.value[entry]
        cells.squares[cell] += square * value * value
        touched.direction[entry] = cells.squares[cell]
    wide(touched.value)[touched.count] = wide(touched.direction)[touched.count] = 0.0
    products = filled(0.0)
    for entry in range(0, touched.count, VECTOR_WIDTH):
        values = wide(touched.value)[entry]
        directions = values * inverse_sqrt(_FIRST_SQUARES + wide(touched.direction)[entry])
        wide(touched.direction)[entry] = directions
        products += directions * values
    response = total(products)

    root = 1.0 / sqrt(1.0 + stage.intercept_squares)
    own = maximum(LEAST_INTERCEPT_STEP * root * root / stage.steps, root)
    plugin.score_lanes(target, scores)
    rates = stage.steps * (importance / model.errors.gradient)
    length = unit * capped_length(scores, rates, unit * (own + response), INFINITY)
    owed = length * stage.iterate_mass
    for entry in range(touched.count):
        cell, direction = touched.cell[entry], touched.direction[entry]
        cells.primal[cell] += length * direction
        cells.settled[cell] -= owed * direction
    stage.current.intercept += length * own
    learn_offset(stage, importance * gradient, unit)

    stage.iterations += 1
    mass = iterate_mass(stage, minimum(importance, 1.0))
    stage.iterate_mass += mass
    average_intercepts(stage, mass)
    return float(steady_gradient)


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
    _place_levels(stage, count, features)
    for at in range(axes.count):
        axis = axes.axis[at]
        x = _value(axis, linear - stage.linear_drift, numbers)
        if axis.source == CATEGORY:
            axes.bin[at] = axes.low[at] % axis.bins
        elif abs(x) < INFINITY:
            axes.bin[at] = count_failures(wide(axis.edges)[0] >= x)
            if stage.phase < stage.tested_share * _SKETCHED_SHARE:
                _sketch(axis, clip(x, _GREATEST_VALUE))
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
