"""One row through the stages that follow the steady answer: the time stage, and then the level."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import minimum
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import AutoLoop, AutoModel
from streamlearn.engine.level_state import YOUTH
from streamlearn.engine.stages import horizons
from streamlearn.engine.stages.basics import INFINITY, NAN, TINY, out_of_line
from streamlearn.engine.stages.clues import gather_clues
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
    widening,
)
from streamlearn.engine.stages.link import near_targets
from streamlearn.engine.stages.mix import column_weight
from streamlearn.engine.stages.ordered import watch_columns
from streamlearn.engine.stages.outliers import OUTLIER
from streamlearn.engine.stages.time_stage import break_series, is_wild, learn_time, propose
from streamlearn.engine.stages.typical import sum_typical, typical_answer, typical_linear
from streamlearn.engine.stages.working import track_fit, working_error
from streamlearn.engine.state import ASIDE, FIRST_LATE
from streamlearn.engine.time_state import CLOCK

_ROWS_BETWEEN_TESTS = 8
# In rows between two checkpoints. More would only cost time.
_MOST_CLUES = 1024


def answer_row(
    loop: AutoLoop,
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    is_learnt: bool,
) -> float:
    """Add the time stage and the level to the steady answer."""
    loop.structure, loop.level_part, loop.added, loop.width = loop.steady, 0.0, 0.0, 1.0
    if loop.time.is_running:
        _add_time(loop, model, numbers)
    if loop.ticket:
        horizons.note_ticket(loop.level.questions, loop.ticket, is_learnt)
    loop.is_next = (is_learnt or loop.is_in_stream != 0) and loop.ticket != ASIDE
    answer = loop.structure
    if _is_level_learning(loop, loop.rows) and not loop.level.is_unused:
        loop.added = _find_level(loop, model, numbers, count, features, is_learnt)
        answer += loop.added
    if loop.log_link:
        return near_targets(answer, loop.lowest_target, loop.highest_target)
    return answer


def learn_row(
    loop: AutoLoop,
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    target: float,
    importance: float,
) -> None:
    """Teach the time stage and the level the row just learnt, unless its time is wild."""
    if loop.series.is_on and loop.series.row.is_wild:
        return
    time = time_of(loop, numbers)
    watch_columns(loop.ordered, numbers)
    if model.iterations and model.fit_intercept:
        if _is_level_learning(loop, loop.rows - 1) and not _is_slip(loop):
            if not loop.level.is_unused:
                _learn_level(loop, model, time, count, features, target, importance)
                _gather_clues(loop, model, numbers)
            _learn_structure(loop, model)
        _watch_errors(loop, model)
    if abs(time) < INFINITY:
        loop.level.latest = time


def start_afresh(loop: AutoLoop) -> None:
    """Reset the level's means and the time stage's blocks after another model takes over."""
    forget_means(loop.level)
    break_series(loop.time)
    loop.time.baseline = NAN


def time_of(loop: AutoLoop, numbers: Column[float]) -> float:
    return numbers[int(loop.time.sources[CLOCK])] if loop.time.has_time else NAN


def _is_level_learning(loop: AutoLoop, rows_before: int) -> bool:
    return loop.level.is_awake != 0 or rows_before < YOUTH


def _is_slip(loop: AutoLoop) -> bool:
    """Say whether the row has a lone wild value, and so must not teach the time stage or level."""
    return loop.time.is_running != 0 and loop.time.is_usable != 0 and is_wild(loop.time)


@out_of_line
def _add_time(loop: AutoLoop, model: AutoModel, numbers: Column[float]) -> None:
    loop.typical = typical_answer(loop.time.typical, model, loop.terms) + _held_effect(loop, model)
    loop.structure += propose(loop.time, numbers, loop.steady, loop.typical)
    if not loop.time.has_time:
        # Without dates, the tracking mix's lead is measured from the time stage's answer.
        loop.lead -= loop.structure - loop.time.extension - loop.steady


@out_of_line
def _find_level(
    loop: AutoLoop,
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    is_learnt: bool,
) -> float:
    """Give the level of the row whose structure and lead the loop holds."""
    level, ticket, time = loop.level, loop.ticket, time_of(loop, numbers)
    is_next = loop.is_next != 0 and not (loop.time.is_running != 0 and loop.time.is_behind != 0)
    level.distance = distance_to(level, time, is_next)
    will_wait = ticket >= FIRST_LATE or (is_next and not is_learnt and time != time)
    level.is_answered_late = will_wait and level.questions.wait > 0.0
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
    loop.level_part, loop.width = current_level(level, step_unit(model)), widening(level)
    found = loop.level_part + followed_excess(level)
    return found if abs(found) < INFINITY else 0.0


def _watch_errors(loop: AutoLoop, model: AutoModel) -> None:
    """Wake the level if the errors of the averaged iterates have come to persist."""
    level, say = loop.level, 1.0 / loop.heaviest
    pull = -say * model.learnt_importance * model.averaged_gradient
    watch_gradient(level.watch, level.rates, pull, say * model.intercept_squares / model.iterations)
    is_due = not level.is_awake and loop.rows % _ROWS_BETWEEN_TESTS == 0
    if is_due and errors_persist(level.watch, level.rates):
        level.is_awake = 1
        if loop.rows > YOUTH:
            forget_means(level)


@out_of_line
def _learn_level(
    loop: AutoLoop,
    model: AutoModel,
    time: float,
    count: int,
    features: Column[int],
    target: float,
    importance: float,
) -> None:
    level, lesson, structure = loop.level, loop.level.lesson, loop.structure
    was_far, miss = level.far_run, 0.0
    if has_units(model):
        miss = target - structure - loop.level_part
    # What the model takes for an outlier may be an excursion that the level has followed.
    is_far = abs(miss) > OUTLIER * model.errors.large or not has_units(model)
    lesson.target = model.learnt_target if is_far else target
    lesson.importance = model.learnt_importance if is_far else importance
    is_outlier = is_far and model.outliers.run > 0
    level.far_run = was_far + 1 if is_outlier else 0

    is_telling = not (was_far or is_outlier)
    if loop.ticket < 0 and is_telling:
        horizons.teach_question(level, model, -loop.ticket, loop.answer_base)
    # Rows that are learnt as their targets happen to come may be in any order, sorted ones too.
    if not (level.is_out_of_order and level.questions.wait > 0.0):
        if is_telling:
            horizons.teach_prompt(level, model, structure + loop.answer_base)
        if level.skew != 0.0:
            horizons.learn_level_offset(level, model, structure + loop.level_part)
        if abs(time) < INFINITY:
            horizons.follow_clock(level, model, time)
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
    last_error = level.errors[0] / (level.mass[0] + slack(level, model))
    update_keys(level, count, features, loop.rows, structure, last_error)


def _gather_clues(loop: AutoLoop, model: AutoModel, numbers: Column[float]) -> None:
    level = loop.level
    if level.is_awake and has_units(model) and loop.clues.rows < _MOST_CLUES:
        target = level.lesson.target
        gather_clues(loop.clues, model.dense, numbers, target, target - loop.structure)


@out_of_line
def _learn_structure(loop: AutoLoop, model: AutoModel) -> None:
    """Score the structure, and teach the time stage."""
    stage, fit, structure = loop.time, loop.level.structure_fit, loop.structure
    target, importance = model.learnt_target, model.learnt_importance
    curvature, error = working_error(model, fit, target, structure + loop.structure_base)
    track_fit(fit, curvature, error, minimum(importance, 1.0))
    if stage.is_running:
        # A far value would outweigh all the other rows.
        if stage.is_usable and not model.tail_entries.count:
            weight = importance * curvature / (fit.curvature + TINY)
            working_target = structure + error * step_unit(model)
            learn_time(stage, loop.steady, working_target, weight, loop.terms.is_on)
        _follow_typical(loop, model)


def _held_effect(loop: AutoLoop, model: AutoModel) -> float:
    """Give what the held columns add to this row's linear prediction."""
    ordered, effect = loop.ordered, 0.0
    for at in range(ordered.count):
        value = model.dense.value[ordered.column[at]]
        if ordered.hold[at] and value != 0.0:
            effect += value * column_weight(model, ordered.column[at])
    return effect


def _follow_typical(loop: AutoLoop, model: AutoModel) -> None:
    stage, typical = loop.time, loop.time.typical
    typical.rows_to_go -= 1
    if typical.rows_to_go < 0:
        sum_typical(typical, model, loop.terms)
    linear = typical_linear(typical, model) + _held_effect(loop, model)
    trust = stage.trust * stage.is_solved
    baseline = (1.0 - trust) * loop.typical + trust * stage.intercept
    if stage.baseline == stage.baseline:
        shift_structure(loop.level, baseline - stage.baseline)
        loop.terms.linear_drift += linear - typical.linear
    stage.baseline, typical.answer, typical.linear = baseline, loop.typical, linear
