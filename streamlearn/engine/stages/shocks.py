"""Lasting changes in the target: a new level, a jump in the errors, or a collapse of its scale."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import in_each_lane, maximum, minimum
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.stages.error_scale import OUTLIER, raise_error_scale
from streamlearn.engine.stages.normalise import rebase
from streamlearn.engine.stages.seeding import reset_seed
from streamlearn.engine.stages.sentinels import is_sentinel_target
from streamlearn.engine.state import AutoModel, Experts, Shocks, Weights

# How many outliers running make a change lasting. An older model has more to lose by a burst.
_SHORTEST_RUN, _LONGEST_RUN, _RUN_PER_ITERATION = 8.0, 32.0, 0.01
# Past this many, they are not learnt until it is clear which they are.
_BURST = 3.0
# Two bursts, with their ends, are this many episodes. They fade over this many calm rows.
_RECURRING, _EPISODE_MEMORY = 4.0, 10_000.0
# A run of errors spans about this many typical ones.
_SPAN_OF_RUN = 4.0
# A target is quiet if it differs from the last one by less than this share of the error.
_QUIET = 0.01
_QUIET_RUN = 16
_RARELY = 0.1
_QUIET_FORGETTING = 0.01


def absorb_shock(model: AutoModel, prediction: float, target: float, trust: float) -> bool:
    """Say whether the row has been dealt with, and is to take no step."""
    model.shocks.calm_rows += 1
    if _has_collapsed(model, target, target - prediction):
        _restart(model)
        return True
    if abs(target - prediction) > OUTLIER * model.errors.large:
        return _absorb_outlier(model, prediction, target, trust)
    model.shocks.run = 0.0
    return False


@out_of_line
def _absorb_outlier(model: AutoModel, prediction: float, target: float, trust: float) -> bool:
    shocks = model.shocks
    is_sentinel = is_sentinel_target(model, target, prediction)
    _extend_run(shocks, target - prediction, trust)
    if shocks.episodes <= _RECURRING or is_sentinel:
        return _wait_or_follow(model, prediction) or is_sentinel
    # What keeps happening is no damage, and the features may explain it: take larger steps.
    if shocks.run >= _SHORTEST_RUN:
        raise_error_scale(model.errors, prediction, shocks.least)
        shocks.run = 0.0
    return False


def _extend_run(shocks: Shocks, residual: float, trust: float) -> None:
    if shocks.run == 0.0:
        shocks.lowest = shocks.highest = residual
        shocks.least = abs(residual)
    if shocks.run <= _BURST < shocks.run + trust:
        shocks.episodes = 1.0 + shocks.episodes / (1.0 + shocks.calm_rows / _EPISODE_MEMORY)
        shocks.calm_rows = 0
    shocks.run += trust
    shocks.lowest = minimum(shocks.lowest, residual)
    shocks.highest = maximum(shocks.highest, residual)
    shocks.least = minimum(shocks.least, abs(residual))


def _wait_or_follow(model: AutoModel, prediction: float) -> bool:
    shocks = model.shocks
    middle, span = 0.5 * (shocks.lowest + shocks.highest), shocks.highest - shocks.lowest
    is_level = model.fit_intercept != 0 and span < shocks.least
    is_return = is_level and abs(middle + shocks.last_shift) < OUTLIER * model.errors.large
    needed = minimum(maximum(_RUN_PER_ITERATION * model.iterations, _SHORTEST_RUN), _LONGEST_RUN)
    if shocks.run <= _BURST or not (is_return or shocks.run >= needed):
        return shocks.run > _BURST

    shocks.run = 0.0
    if is_level:
        model.current.intercept += middle
        model.averaged.intercept += middle
        shocks.last_shift = middle
    raise_error_scale(model.errors, prediction, span / _SPAN_OF_RUN if is_level else shocks.least)
    return True


def _has_collapsed(model: AutoModel, target: float, residual: float) -> bool:
    """Whether the targets now vary far less than the errors, as they rarely did before."""
    shocks = model.shocks
    change = abs(target - shocks.last_target)
    shocks.last_target = target
    if change == 0.0:
        return False
    is_quiet = change < _QUIET * minimum(model.errors.typical, abs(residual))
    if not is_quiet:
        shocks.quiet_run = 0
    elif shocks.quiet_run > 0 or shocks.lively_share > 1.0 - _RARELY:
        shocks.quiet_run += 1
    shocks.lively_share += _QUIET_FORGETTING * ((0.0 if is_quiet else 1.0) - shocks.lively_share)
    # Each restart doubles the wait, so that regimes which recur are learnt rather than fled.
    return shocks.quiet_run >= _QUIET_RUN << shocks.restarts


@out_of_line
def _restart(model: AutoModel) -> None:
    """The weights are on a scale that is gone. Learning afresh is far quicker than unlearning."""
    model.shocks.restarts += 1
    model.shocks.quiet_run = 0
    model.shocks.run = model.shocks.last_shift = 0.0
    model.errors.seeded = model.iterations = 0
    reset_seed(model.errors.seed)
    model.iterate_mass = model.intercept_squares = model.gradient_squares = 0.0
    model.offset = model.vote = 0.0
    _clear_table(model.dense)
    _clear_table(model.sparse)
    _clear_experts(model.current, model.shocks.last_target * model.fit_intercept)
    _clear_experts(model.averaged, model.shocks.last_target * model.fit_intercept)
    if plugin.has_normaliser():
        rebase(model)


def _clear_table(table: Weights) -> None:
    table.pending = in_each_lane(table, 0.0)
    for position in range(table.count):
        feature = table.order[position]
        table.primal[feature] = table.settled[feature] = table.gradient_squares[feature] = 0.0
        if plugin.has_link():
            table.dual[feature] = 0.0


def _clear_experts(experts: Experts, intercept: float) -> None:
    experts.regret = experts.regret_squares = in_each_lane(experts, 0.0)
    experts.intercept = in_each_lane(experts, intercept)
