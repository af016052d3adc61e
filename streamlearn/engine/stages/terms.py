"""The second stage: terms that learn what the linear model leaves, and a vote on their use."""

from __future__ import annotations

from streamlearn.compiler.elementary import exp, inverse_sqrt
from streamlearn.compiler.intrinsics import (
    count_failures,
    filled,
    in_each_lane,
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
from streamlearn.engine.stages.basics import INFINITY, TINY, clip, out_of_line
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
from streamlearn.engine.stages.term_axes import GREATEST_VALUE, place_levels, value_on
from streamlearn.engine.stages.term_tests import gather_evidence
from streamlearn.engine.term_state import (
    DISTRUST,
    GREATEST_VOTE,
    TermStage,
    Touched,
)

# Its multiples spread evenly, and fall in step with no period that the rows may have.
_GOLDEN = 0.6180339887498949
_FIRST_SQUARES = 0.25
# No one row decides the vote.
_GREATEST_GAIN = 4.0
_ERROR_RATE = 1 / 8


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
        gather_evidence(stage, model, linear, numbers, count, features, gradient, trust)
    stage.phase += _GOLDEN - (stage.phase + _GOLDEN >= 1.0)


def set_vote(stage: TermStage, vote: float) -> None:
    """Set the vote on the terms, and the trust that follows from it."""
    vote = clip(vote, GREATEST_VOTE)
    if vote != stage.vote:
        stage.vote, stage.trust = vote, 1.0 / (1.0 + exp(-vote)) if vote > DISTRUST else 0.0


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
    place_levels(stage, count, features)
    for position in range(axes.used_count):
        at = axes.used[position]
        axis = axes.axis[at]
        x = value_on(axis, linear - stage.linear_drift, numbers)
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
    if stage.errors_persist:
        steady_gradient = plugin.loss_gradient(target, steady) / model.errors.gradient
    if not abs(gradient) + abs(steady_gradient) < GREATEST_VALUE:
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
