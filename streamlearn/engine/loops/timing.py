"""One row through the stages that follow the steady answer: the time stage, and then the level."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import minimum
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import AutoLoop, AutoModel
from streamlearn.engine.level_state import YOUTH
from streamlearn.engine.stages import horizons
from streamlearn.engine.stages.basics import INFINITY, NAN, TINY, out_of_line
from streamlearn.engine.stages.error_scale import has_units, step_unit
from streamlearn.engine.stages.keys import read_key, update_keys
from streamlearn.engine.stages.level import (
    current_level,
    distance_to,
    errors_persist,
    followed_excess,
    forget_means,
    gather_inputs,
    shift_structure,
    slack,
    watch_gradient,
)
from streamlearn.engine.stages.mix import column_weight
from streamlearn.engine.stages.outliers import OUTLIER
from streamlearn.engine.stages.time_stage import break_series, learn_time, propose
from streamlearn.engine.stages.typical import sum_typical, typical_answer
from streamlearn.engine.stages.working import track_fit, working_error
from streamlearn.engine.state import ASIDE, FIRST_LATE
from streamlearn.engine.time_state import CLOCK

_ROWS_BETWEEN_TESTS = 8


def time_of(loop: AutoLoop, numbers: Column[float]) -> float:
    return numbers[int(loop.time.sources[CLOCK])] if loop.time.has_time else NAN


def is_level_learning(loop: AutoLoop) -> bool:
    return loop.level.is_awake != 0 or loop.rows < YOUTH


@out_of_line
def add_time(loop: AutoLoop, model: AutoModel, numbers: Column[float], steady: float) -> float:
    """Give the structure: the steady answer, and what the time stage adds to it."""
    loop.typical = typical_answer(loop.time.typical, model, loop.terms) + _held_effect(loop, model)
    return steady + propose(loop.time, numbers, steady, loop.typical)


@out_of_line
def find_level(
    loop: AutoLoop,
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    is_learnt: bool,
) -> float:
    """Give the level of the row whose structure and leads the loop holds."""
    level, ticket = loop.level, loop.ticket
    is_next = is_learnt or loop.is_in_stream != 0
    if 0 <= ticket < FIRST_LATE and ticket & ASIDE:
        is_next = False
    level.distance = distance_to(level, time_of(loop, numbers), is_next)
    structure = loop.structure
    if loop.time.is_running and not loop.time.has_time:
        # With no time the row may lie far ahead, and the level must not undo the trend up to it.
        structure -= loop.time.extension
    gather_inputs(level, model, structure, loop.lead)
    read_key(level, count, features, structure)
    if ticket >= FIRST_LATE:
        horizons.keep_question(level, ticket, loop.structure)
    if not level.is_awake:
        return 0.0
    loop.level_part = current_level(level, step_unit(model))
    found = loop.level_part + followed_excess(level)
    return found if abs(found) < INFINITY else 0.0


def watch_errors(loop: AutoLoop, model: AutoModel) -> None:
    """Wake the level if the steady answer's errors have come to persist."""
    level, usual = loop.level, model.intercept_squares / model.iterations
    watch_gradient(
        level.watch, level.rates, -model.learnt_importance * model.averaged_gradient, usual
    )
    is_due = not level.is_awake and loop.rows % _ROWS_BETWEEN_TESTS == 0
    if is_due and errors_persist(level.watch, level.rates):
        level.is_awake = 1
        if loop.rows > YOUTH:
            forget_means(level)


@out_of_line
def learn_level(
    loop: AutoLoop,
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    target: float,
    importance: float,
) -> None:
    """Teach the level the row that `model` has just learnt."""
    level, lesson, structure = loop.level, loop.level.lesson, loop.structure
    time, was_far, miss = time_of(loop, numbers), level.far_run, 0.0
    if has_units(model):
        miss = target - structure - loop.level_part
    # What the model takes for an outlier may be an excursion that the level has followed.
    is_far = abs(miss) > OUTLIER * model.errors.large or not has_units(model)
    lesson.target = model.learnt_target if is_far else target
    lesson.importance = model.learnt_importance if is_far else importance
    is_outlier = is_far and model.outliers.run > 0
    level.far_run = (was_far + 1) * is_outlier

    if loop.ticket < 0:
        horizons.teach_question(level, model, -loop.ticket, loop.answer_base)
    else:
        if not (was_far or is_outlier):
            horizons.teach_prompt(level, model, structure + loop.answer_base)
        if abs(time - level.latest) < INFINITY:
            horizons.note_distance(level, level.distance)
    if abs(time) < INFINITY:
        horizons.follow_clock(level, model, time)
        if not level.is_out_of_order:
            horizons.teach_later(level, model, structure, loop.structure_base, loop.rows)

    # A lone outlier says nothing of the next row. One that lasts is kept out of the means.
    level.excess = miss if level.far_run > 1 else 0.0
    if is_outlier:
        return
    curvature, error = 1.0, lesson.target - structure
    if not has_units(model):
        fit = level.structure_fit
        curvature, error = working_error(model, fit, lesson.target, structure + loop.structure_base)
    horizons.update_means(level, structure, curvature, error)
    update_keys(
        level,
        count,
        features,
        loop.rows,
        structure,
        level.errors[0] / (level.mass[0] + slack(level, model)),
    )


@out_of_line
def learn_structure(loop: AutoLoop, model: AutoModel, steady: float) -> None:
    """Score the structure on the row that `model` has just learnt, and teach the time stage."""
    stage, fit, structure = loop.time, loop.level.structure_fit, loop.structure
    target, importance = model.learnt_target, model.learnt_importance
    curvature, error = working_error(model, fit, target, structure + loop.structure_base)
    track_fit(fit, curvature, error, minimum(importance, 1.0))
    if stage.is_running:
        # A far value would outweigh all the other rows.
        if stage.is_usable and not model.tail_entries.count:
            weight = importance * curvature / (fit.curvature + TINY)
            learn_time(stage, steady, structure + error * step_unit(model), weight)
        _follow_typical(loop, model)


def note_time(loop: AutoLoop, numbers: Column[float]) -> None:
    time = time_of(loop, numbers)
    if abs(time) < INFINITY:
        loop.level.latest = time


def start_afresh(loop: AutoLoop) -> None:
    """Tell both stages that another model has taken over, so that the past is no guide."""
    forget_means(loop.level)
    break_series(loop.time)
    loop.time.baseline = NAN


def _held_effect(loop: AutoLoop, model: AutoModel) -> float:
    """Give what the held columns add to this row. They act as more intercepts."""
    ordered, effect = loop.ordered, 0.0
    for at in range(ordered.count):
        value = model.dense.value[ordered.column[at]]
        if ordered.is_held[at] and value != 0.0:
            effect += value * column_weight(model, ordered.column[at])
    return effect


def _follow_typical(loop: AutoLoop, model: AutoModel) -> None:
    stage, typical = loop.time, loop.time.typical
    typical.rows_to_go -= 1
    if typical.rows_to_go < 0:
        sum_typical(typical, model, loop.terms)
    trust = stage.trust * stage.is_solved
    baseline = (1.0 - trust) * loop.typical + trust * stage.intercept
    if stage.baseline == stage.baseline:
        shift_structure(loop.level, baseline - stage.baseline)
    stage.baseline, typical.answer = baseline, loop.typical
