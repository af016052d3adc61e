"""The level: what the latest errors say about a row, by how far ahead that row is.

It rests, and adds nothing, while the errors are independent.
"""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.intrinsics import largest, maximum, minimum, total, where, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.level_state import (
    CONSTANT,
    FIRST_LATER,
    HORIZONS,
    LATE_ROW,
    LEAD,
    NEXT_ROW,
    SAME_TIME,
    Horizon,
    Level,
    Watch,
)
from streamlearn.engine.stages.basics import INFINITY, TINY, clip, out_of_line
from streamlearn.engine.stages.error_scale import has_units, step_unit
from streamlearn.engine.stages.working import dispersion

# In standard errors.
_WAKING_SCORE = 4.0
# A running mean of independent pulls has half its rate as its variance. This is six deviations.
_SPELL_VARIANCES = 18.0
# In typical pulls, all together. A few large errors are no spell.
_LEAST_SPELL = 30.0
_GREATEST_PULL = 5.0
# Under a link, a running mean is shrunk as if it held this much more information, of no error.
_PRIOR_INFORMATION = 0.1
# A row this many times as far off as most is still the next one.
NEAR_MARGIN = 1.25
# A later horizon is scored on a copy that is between one and two of its periods old.
_MEAN_AGE = 1.5
# In a horizon's usual levels.
_GREATEST_LEVEL = 4.0
_QUICK_MEANS = 3
# No level: the row has no time, and is not the stream's next.
OUT_OF_REACH = -1.0


def watch_gradient(watch: Watch, rates: Column[float], pull: float, usual: float) -> None:
    """Add a row to the persistence tests. `pull` is -gradient, of mean square `usual`."""
    # Clipping the pull itself would bias it, where rare large ones balance many small ones.
    means = wide(watch.means)[0]
    wide(watch.sums)[0] += pull * means
    # Between two rare events the pulls are small and alike, which must not pass for evidence.
    wide(watch.squares)[0] += 0.5 * (pull * pull + usual) * means * means
    wide(watch.means)[0] = means + wide(rates)[0] * (clip(pull, _GREATEST_PULL) - means)


def errors_persist(watch: Watch, rates: Column[float]) -> bool:
    """Say whether the errors are autocorrelated, at any of the rates."""
    sums, least = wide(watch.sums)[0], _WAKING_SCORE * _WAKING_SCORE
    if largest(sums * abs(sums) - least * wide(watch.squares)[0]) > 0.0:
        return True
    # A spell at the very end is too short to show in the sums.
    means, rate = wide(watch.means)[0], wide(rates)[0]
    limit = _SPELL_VARIANCES * rate + (_LEAST_SPELL * rate) * (_LEAST_SPELL * rate)
    return bool(largest(means * means - limit) > 0.0)


def slack(level: Level, model: AutoModel) -> float:
    """Give the prior weight that shrinks each mean error towards 0."""
    return TINY if has_units(model) else _PRIOR_INFORMATION * dispersion(level.structure_fit)


def read_means(level: Level, model: AutoModel, into: Column[float]) -> None:
    """Write the mean errors, and after them the mean structures."""
    mass = wide(level.mass)[0] + TINY
    wide(into)[0] = wide(level.errors)[0] / (mass + slack(level, model))
    wide(into)[VECTOR_WIDTH] = wide(level.structures)[0] / mass


def inputs_from_means(
    level: Level, means: Column[float], structure: float, unit: float, into: Column[float]
) -> None:
    is_mean = wide(level.rates)[0] * wide(level.mass)[0] > 0.0
    wide(into)[0] = where(is_mean, wide(means)[0], 0.0)
    wide(into)[VECTOR_WIDTH] = where(is_mean, wide(means)[VECTOR_WIDTH] - structure, 0.0)
    into[CONSTANT] = level.skew * unit


def gather_inputs(level: Level, model: AutoModel, structure: float, lead: float) -> None:
    inputs = level.inputs
    read_means(level, model, inputs)
    inputs_from_means(level, inputs, structure, step_unit(model), inputs)
    inputs[LEAD] = lead


def level_by(horizon: Horizon, inputs: Column[float]) -> float:
    """Give the level that one horizon's regression predicts from some inputs."""
    coefficients, values = wide(horizon.coefficients), wide(inputs)
    products = coefficients[0] * values[0] + coefficients[VECTOR_WIDTH] * values[VECTOR_WIDTH]
    return float(total(products))


def distance_to(level: Level, time: float, is_next: bool) -> float:
    """Give the seconds from the latest time learnt. The next row, if it has no time, is `near`."""
    distance = abs(time - level.latest)
    if distance < INFINITY:
        return distance
    return maximum(level.near, TINY) if is_next else OUT_OF_REACH


def nearest_horizon(level: Level) -> int:
    """Give the current row's horizon, or `FIRST_LATER` if it lies beyond the first ones."""
    if level.is_answered_late:
        return LATE_ROW
    if level.distance == 0.0:
        return SAME_TIME
    is_near = level.distance <= NEAR_MARGIN * level.near or level.near == 0.0
    return NEXT_ROW if is_near else FIRST_LATER


def current_level(level: Level, unit: float) -> float:
    """Give the level of the row whose inputs and distance have been set."""
    if level.distance == OUT_OF_REACH:
        return 0.0
    horizons, at = level.horizons.horizon, nearest_horizon(level)
    if at < FIRST_LATER:
        return level_by(horizons[at], level.inputs) + level.offset * (at != LATE_ROW)
    below, above, share = _horizons_around(level)
    nearer = _limited_level(level, horizons[below], unit)
    return nearer + share * (_limited_level(level, horizons[above], unit) - nearer)


def followed_excess(level: Level) -> float:
    """Give the part of a lasting outlying error that carries over to the next row."""
    if (
        level.excess == 0.0
        or level.distance == OUT_OF_REACH
        or nearest_horizon(level) == FIRST_LATER
    ):
        return 0.0
    coefficients, share = level.horizons.horizon[nearest_horizon(level)].coefficients, 0.0
    for at in range(_QUICK_MEANS):
        share += coefficients[at]
    return level.excess * minimum(share, 1.0) if share > 0.5 else 0.0


@out_of_line
def widening(level: Level) -> float:
    """Give the current row's typical error over that of the stream's next row."""
    horizons, size = level.horizons.horizon, level.structure_fit.size
    if level.distance != OUT_OF_REACH:
        if nearest_horizon(level) < FIRST_LATER:
            return 1.0
        below, above, share = _horizons_around(level)
        size = (1.0 - share) * horizons[below].fit.size + share * horizons[above].fit.size
    same, following = horizons[SAME_TIME].fit, horizons[NEXT_ROW].fit
    usual = (same if same.rows > following.rows else following).size
    if level.questions.wait > 0.0:
        usual = horizons[LATE_ROW].fit.size
    return float(maximum(size / usual, 1.0))


def shift_structure(level: Level, change: float) -> None:
    """Restate the means after learning has moved the structure by `change` for every row."""
    moved = change * wide(level.mass)[0]
    wide(level.errors)[0] -= moved
    wide(level.structures)[0] += moved
    level.drift += change


def forget_means(level: Level) -> None:
    wide(level.mass)[0] = wide(level.errors)[0] = wide(level.structures)[0] = 0.0
    level.excess = 0.0
    level.times = 0


def _limited_level(level: Level, horizon: Horizon, unit: float) -> float:
    """Keep a horizon near the levels that it was tested on, unless it explains most of the error.

    Otherwise small coefficients that are only noise would carry a holiday far ahead.
    """
    merit = level.structure_fit.size / horizon.fit.size
    limit = _GREATEST_LEVEL * horizon.usual_level * maximum(merit * merit, 1.0) * unit
    return float(clip(level_by(horizon, level.inputs), limit))


def _horizons_around(level: Level) -> tuple[int, int, float]:
    """Give the horizons on either side of the row, and the farther one's share, in logs."""
    below, start = NEXT_ROW, level.near
    for at in range(FIRST_LATER, HORIZONS):
        end = _MEAN_AGE * level.horizons.horizon[at].period * level.step
        if end > level.distance:
            return below, at, log(level.distance / start) / log(end / start)
        if end > start:
            below, start = at, end
    return HORIZONS - 1, HORIZONS - 1, 0.0
