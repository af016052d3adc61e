"""Teaches the level. Each row tests the horizon at which it was answered, and one later one.

A later horizon answers the row from an old copy of the running means. So the model runs its own
rolling-origin test, and learns how fast the level fades.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, tail, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.level_state import (
    FIRST_LATER,
    HORIZONS,
    INPUTS,
    LATE_ROW,
    Horizon,
    Lesson,
    Level,
    Questions,
)
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import INFINITY, SCATTER, clip, out_of_line
from streamlearn.engine.stages.error_scale import step_unit
from streamlearn.engine.stages.level import (
    inputs_from_means,
    level_by,
    nearest_horizon,
    read_means,
)
from streamlearn.engine.stages.offset import next_offset
from streamlearn.engine.stages.working import dispersion, track_fit, working_error
from streamlearn.engine.state import FIRST_LATE

_LATER = HORIZONS - FIRST_LATER
# In units of steps.
_GREATEST_INPUT = 1e6
# `near` rises and falls by these factors, and so settles where a twentieth of the rows lie beyond.
_NEAR_RISE, _NEAR_FALL = 1.2, 0.99
# In mean gaps: no longer one, such as a wild time's, counts for more.
_LONGEST_GAP = 10.0
_GAPS_REMEMBERED = 1000.0
# Open questions are thinned until a wait spans this share of their places.
_ROOM_FOR_A_WAIT = 0.25
_WAIT_FORGETTING = 0.9999
# In a horizon's mean errors.
_OFFSET_UNIT = 3.0


@out_of_line
def keep_question(level: Level, ticket: int, structure: float) -> None:
    """Store the inputs with which a row was answered, to learn from when its target comes."""
    questions = level.questions
    if questions.count and ticket % _thinning(questions) == 0:
        question = questions.question[ticket % questions.count]
        question.ticket, question.structure = ticket, structure
        wide(question.inputs)[0] = wide(level.inputs)[0]
        wide(question.inputs)[VECTOR_WIDTH] = wide(level.inputs)[VECTOR_WIDTH]


@out_of_line
def teach_question(level: Level, model: AutoModel, ticket: int, base: float) -> None:
    """Teach a late target at the horizon, and from the inputs, with which its row was answered."""
    questions = level.questions
    if questions.count and questions.question[ticket % questions.count].ticket == ticket:
        question = questions.question[ticket % questions.count]
        horizon = level.horizons.horizon[LATE_ROW]
        _teach(horizon, model, level.lesson, question.inputs, question.structure + base, 1.0)


def note_ticket(questions: Questions, ticket: int, is_learnt: bool) -> None:
    """Track how many rows are answered between a row and its target."""
    if ticket >= FIRST_LATE:
        questions.latest = ticket
    elif is_learnt and -questions.latest <= ticket <= -FIRST_LATE:
        questions.wait = maximum(questions.wait * _WAIT_FORGETTING, questions.latest + ticket)


def teach_prompt(level: Level, model: AutoModel, structure: float) -> None:
    """Teach the horizon at which the current row was answered, unless it is a later one."""
    at = nearest_horizon(level)
    if at < FIRST_LATER:
        _teach(level.horizons.horizon[at], model, level.lesson, level.inputs, structure, 1.0)


def learn_level_offset(level: Level, model: AutoModel, answer: float) -> None:
    """Cancel the bias that least squares leaves in a quantile."""
    lesson, at = level.lesson, nearest_horizon(level)
    gradient = plugin.loss_gradient(lesson.target, answer) / model.errors.gradient
    if level.is_awake and at < LATE_ROW and abs(gradient) < _GREATEST_INPUT:
        unit = _OFFSET_UNIT * level.horizons.horizon[at].fit.size * step_unit(model)
        pull = lesson.importance * gradient
        level.offset_pull, level.offset = next_offset(model, level.offset_pull, pull, unit)


def teach_later(level: Level, model: AutoModel, structure: float, base: float, row: int) -> None:
    """Teach one later horizon, chosen by the row's number, which then counts for all."""
    horizon = level.horizons.horizon[FIRST_LATER + (row * SCATTER >> 12) % _LATER]
    turn = level.times // horizon.period
    if turn >= 2:
        older = (turn + 1) % 2
        # Since then the structure has taken in some of the level, which it could not have known.
        then = structure - (level.drift - horizon.drifts[older])
        means = tail(horizon.copies, older * INPUTS)
        inputs_from_means(level, means, then, step_unit(model), level.old_inputs)
        _teach(horizon, model, level.lesson, level.old_inputs, then + base, float(_LATER))


def follow_clock(level: Level, model: AutoModel, time: float) -> None:
    """Count a new time, and give a fresh copy of the means to each horizon that is due one."""
    gap = abs(time - level.latest)
    if not 0.0 < gap < INFINITY:
        return
    level.times += 1
    _follow_near(level, gap)
    if level.step == 0.0:
        level.step = gap
    gap = minimum(gap, _LONGEST_GAP * level.step)
    level.step += (gap - level.step) / minimum(level.times, _GAPS_REMEMBERED)
    for at in range(FIRST_LATER, HORIZONS):
        horizon = level.horizons.horizon[at]
        if level.times % horizon.period == 0:
            newer = level.times // horizon.period % 2
            read_means(level, model, tail(horizon.copies, newer * INPUTS))
            horizon.drifts[newer] = level.drift


def update_means(level: Level, structure: float, curvature: float, error: float) -> None:
    """Add a row to the level's running means of the error and the structure."""
    trust = minimum(level.lesson.importance, 1.0)
    keep, weight = 1.0 - trust * wide(level.rates)[0], trust * curvature
    wide(level.mass)[0] = keep * wide(level.mass)[0] + weight
    wide(level.errors)[0] = keep * wide(level.errors)[0] + weight * error
    wide(level.structures)[0] = keep * wide(level.structures)[0] + weight * structure


def _follow_near(level: Level, gap: float) -> None:
    if gap > level.near:
        level.near = minimum(gap, _NEAR_RISE * level.near) if level.near else gap
    else:
        level.near = maximum(gap, _NEAR_FALL * level.near)


def _thinning(questions: Questions) -> int:
    """Give k, such that keeping every kth question leaves room for the longest wait."""
    return 1 + int(questions.wait / (_ROOM_FOR_A_WAIT * questions.count))


@out_of_line
def _teach(
    horizon: Horizon,
    model: AutoModel,
    lesson: Lesson,
    inputs: Column[float],
    structure: float,
    rows: float,
) -> None:
    """Add a row to a horizon's normal equations, with the weight of `rows` rows."""
    per_unit, given = 1.0 / step_unit(model), level_by(horizon, inputs)
    curvature, error = working_error(model, horizon.fit, lesson.target, structure + given)
    rate = track_fit(horizon.fit, curvature, error, minimum(lesson.importance, 1.0))
    size = minimum(abs(given) * per_unit, _GREATEST_INPUT)
    horizon.usual_level += rate * (size - horizon.usual_level)
    weight = rows * lesson.importance * curvature / dispersion(horizon.fit)
    first = clip(wide(inputs)[0] * per_unit, _GREATEST_INPUT) * weight
    second = clip(wide(inputs)[VECTOR_WIDTH] * per_unit, _GREATEST_INPUT) * weight
    wanted = clip(given * per_unit + error, _GREATEST_INPUT)
    wide(horizon.moments)[0] += first * wanted
    wide(horizon.moments)[VECTOR_WIDTH] += second * wanted
    gram = wide(horizon.gram)
    for at in range(INPUTS):
        value = clip(inputs[at] * per_unit, _GREATEST_INPUT)
        gram[at * INPUTS] += first * value
        gram[at * INPUTS + VECTOR_WIDTH] += second * value
