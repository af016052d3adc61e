"""The tuning-free loop: a steady model, at times a rival, and the stages that follow them."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import (
    FRESH,
    NO_RIVAL,
    RESCALED,
    STANDING_IN,
    AutoLoop,
    AutoModel,
)
from streamlearn.engine.loops import auto_model, series, timing
from streamlearn.engine.loops.actions import with_actions
from streamlearn.engine.loops.entry_points import entry_points
from streamlearn.engine.stages import plugin, rival
from streamlearn.engine.stages.auto_blend import are_all_asleep
from streamlearn.engine.stages.basics import INFINITY, NAN, TINY, clip, out_of_line
from streamlearn.engine.stages.blend import is_blend
from streamlearn.engine.stages.bursts import share_of_burst
from streamlearn.engine.stages.error_scale import step_unit
from streamlearn.engine.stages.gaps import count_sparse_gaps
from streamlearn.engine.stages.id_checks import tally_values
from streamlearn.engine.stages.importance import weigh_row, weight_of_evidence
from streamlearn.engine.stages.level import current_level, followed_excess, gather_inputs
from streamlearn.engine.stages.mix import assign_shares
from streamlearn.engine.stages.normalise import rebase
from streamlearn.engine.stages.ordered import hold_columns, mark_held
from streamlearn.engine.stages.rarity import count_class
from streamlearn.engine.stages.series_columns import scale_columns
from streamlearn.engine.stages.terms import add_terms, learn_terms, terms_lead
from streamlearn.engine.stages.trial import (
    consider_trial,
    front_and_other,
    front_of,
    judge_trial,
    keep_only_front,
    watch_losses,
)
from streamlearn.engine.stages.typical import sum_typical, typical_answer
from streamlearn.engine.state import LOSS_UNDEFINED

# A squared error must stay in range.
_GREATEST_TARGET = 1e150


@out_of_line
def _process_row(
    loop: AutoLoop,
    numbers: Column[float],
    count: int,
    features: Column[int],
    values: Column[float],
    target: float,
    weight: float,
) -> float:
    """Predict a row and then, if it has a target and a weight, learn it."""
    stage, rows = loop.series, loop.rows
    own, shared = numbers, _limited(target)
    target = shared
    if stage.is_on:
        shared = _limited(series.begin_row(loop, timing.time_of(loop, numbers), target))
        own = scale_columns(stage.columns, numbers, loop.home.dense.count, stage.row.scale)
    answer = _process_shared(loop, own, count, features, values, shared, weight)
    if stage.is_on and not loop.fault:
        answer = series.answer_row(loop, answer)
        if loop.rows > rows and not loop.is_repeating:
            series.learn_row(loop, numbers, target, weight / loop.mean_weight)
    if answer < 0.0 and not (loop.has_negatives or loop.log_link):
        answer = 0.0
    loop.has_negatives |= loop.rows > rows and target < 0.0
    return answer


def _limited(target: float) -> float:
    return float(clip(target, _GREATEST_TARGET)) if abs(target) < INFINITY else NAN


def _process_shared(
    loop: AutoLoop,
    given: Column[float],
    count: int,
    features: Column[int],
    values: Column[float],
    target: float,
    weight: float,
) -> float:
    """Run a row through all but the series stage. A panel's target is in shared units."""
    learning, trial = weight > 0.0 and abs(target) < INFINITY, loop.trial
    numbers = given
    if loop.ordered.held_count:
        numbers = loop.held.numbers
        hold_columns(loop.ordered, given, loop.home.dense.count, numbers)
    front, other = front_and_other(loop)
    own = others = features
    if trial.rival == STANDING_IN:
        own = rival.find_slots(loop, count, features, learning)
    elif trial.is_running and learning:
        others = rival.find_slots(loop, count, features, learning)
    front.base = loop.base
    loop.linear = auto_model.predict(front, numbers, count, own, values, learning) - loop.base
    _find_steady(loop, front, numbers, count, features, learning)
    answer = timing.answer_row(loop, front, given, count, features, learning)
    if not learning:
        return answer

    gradient = plugin.loss_gradient(target, front.prediction)
    if gradient != gradient:
        loop.fault = LOSS_UNDEFINED
        loop.refused_target, loop.refused_prediction = target, front.prediction
        return NAN
    loop.repeats += loop.is_repeating
    if not loop.is_repeating:
        _count_gaps(loop.home, front, count, features, values)
    if loop.log_link:
        loop.lowest_target = minimum(loop.lowest_target, target)
        loop.highest_target = maximum(loop.highest_target, target)

    importance, usual = weigh_row(loop, weight), front.errors.usual_loss
    if is_blend(front) and are_all_asleep(front):
        return answer
    if front.binary and not loop.is_repeating:
        is_expected = (loop.steady + loop.base > 0.0) == (target > 0.0)
        importance *= share_of_burst(loop.runs, target > 0.0, is_expected)
    trust = 0.0 if loop.is_repeating else weight_of_evidence(loop, importance)
    front.is_repeating = loop.terms.is_repeating = loop.is_repeating
    front_loss = _loss_on_trial(loop, front, target) if trial.is_running else 0.0
    mark_held(loop.ordered, front)
    loss = auto_model.learn(front, target, gradient, importance)
    if loop.terms.is_on:
        base, loop.terms.time_trust = loop.structure_base, loop.time.earned_trust
        learn_terms(loop.terms, front, loop.linear, base, numbers, count, features, trust)
        if loop.terms.ids.count and trust > 0.0:
            tally_values(loop.terms, given, target)
    elif front.l1 or front.l2:
        auto_model.learn_penalty_offset(front, loop.steady - loop.rarity.logit + loop.base)
    loop.is_in_stream = 1
    if loop.is_repeating:
        return answer

    if loop.rarity.older_before:
        count_class(loop.rarity, front, loop.rows, target > 0.0, loop.is_older_class)
    timing.learn_row(loop, front, given, count, features, target, importance)
    watch_losses(loop, loss, usual, trust)
    if trial.is_running:
        other.base, takeovers = loop.base, trial.takeovers
        auto_model.predict(other, numbers, count, others, values, learning)
        gradient = plugin.loss_gradient(target, other.prediction)
        if gradient == gradient:
            other_loss = _loss_on_trial(loop, other, target)
            mark_held(loop.ordered, other)
            auto_model.learn(other, target, gradient, importance)
            judge_trial(loop, front_loss, other_loss, usual, trust)
        else:  # The loss is undefined at the other's answer, which is no fault of the row.
            keep_only_front(loop)
        if trial.takeovers != takeovers:
            timing.start_afresh(loop)
    consider_trial(loop, front_of(loop))
    persist = loop.level.is_awake & front.average
    loop.home.errors_persist = loop.rival.errors_persist = loop.terms.errors_persist = persist
    return answer


def _find_steady(
    loop: AutoLoop,
    model: AutoModel,
    numbers: Column[float],
    count: int,
    features: Column[int],
    learning: bool,
) -> None:
    """Set the steady answer from the linear one, and the current iterates' lead over it."""
    terms, steady, lead = loop.terms, loop.linear, model.prediction - model.steady_prediction
    loop.logit = loop.linear + lead
    if terms.is_on:
        is_wanted = learning and terms.phase < terms.run_share
        steady = add_terms(terms, steady, loop.structure_base, numbers, count, features, is_wanted)
        # The terms track what the steady linear answer leaves, so the two leads must not add up.
        lead = (1.0 - terms.trust * terms.has_run) * lead + terms_lead(terms)
    elif model.l1 or model.l2:
        steady = auto_model.penalised_prediction(model) + model.extension
    loop.steady, loop.lead = steady + loop.rarity.logit, lead - loop.rarity.logit
    loop.is_new_class = loop.rarity.older_before != 0


def _loss_on_trial(loop: AutoLoop, model: AutoModel, target: float) -> float:
    """Give a model's loss in a trial, corrected for its recent errors if those persist.

    A young model then gains nothing by being nearer the level.
    """
    if loop.trial.rival == RESCALED or not model.errors_persist:
        return float(plugin.loss_value(target, model.prediction))
    return float(plugin.loss_value(target, model.steady_prediction + model.recent_error))


def _count_gaps(
    home: AutoModel, front: AutoModel, count: int, features: Column[int], values: Column[float]
) -> None:
    """Count the row's missing values in the home model, whichever model answers."""
    for position in range(front.odd_count):
        cell = front.odd_cells[position]
        home.dense.missing[cell.column] += not abs(cell.raw) < INFINITY
    if front.has_sparse_gap:
        count_sparse_gaps(home.sparse, count, features, values)


def _home(loop: AutoLoop) -> AutoModel:
    return loop.home


run_block, run_row = entry_points(with_actions(_process_row), AutoLoop, _home)


def use_columns(loop: AutoLoop, count: int) -> None:
    """Take `count` dense columns into use. Call it also after cutting a feature."""
    rival.use_columns(loop.home, count)
    if loop.trial.rival != NO_RIVAL:
        rival.share_columns(loop)
    if plugin.has_normaliser() and not loop.fault:
        rebase(loop.home)
        if loop.trial.rival != NO_RIVAL:
            rebase(loop.rival)


def cut_feature(loop: AutoLoop, feature: int, typical: float) -> None:
    if loop.trial.rival != NO_RIVAL:
        slot = rival.slot_of(loop, feature)
        auto_model.cut_feature(loop.rival, slot, typical, loop.blank.sparse)
    auto_model.cut_feature(loop.home, feature, typical, loop.blank.sparse)


def end_trial(loop: AutoLoop) -> None:
    keep_only_front(loop)


def forget_weights(loop: AutoLoop) -> None:
    """Put a blank model in the place of the one that answers."""
    keep_only_front(loop)
    rival.start_rival(loop, FRESH)
    loop.trial.rival = STANDING_IN
    keep_only_front(loop)


def typical(loop: AutoLoop, refreshes: int) -> float:
    """Give the steady answer of a typical row, but for the held columns."""
    front = front_of(loop)
    assign_shares(front)
    assign_shares(loop.terms)
    if refreshes:
        sum_typical(loop.time.typical, front, loop.terms)
    return typical_answer(loop.time.typical, front, loop.terms)


def slope(loop: AutoLoop, column: int) -> float:
    return auto_model.slope(front_of(loop), column)


def level_at(loop: AutoLoop, distance: float) -> float:
    """Give the level of a row with no key, and with the structure of the last row learnt."""
    level, front = loop.level, front_of(loop)
    level.distance = distance
    gather_inputs(level, front, level.structures[0] / (level.mass[0] + TINY), loop.lead)
    return current_level(level, step_unit(front)) + followed_excess(level)


def intercept(loop: AutoLoop) -> float:
    return auto_model.intercept(front_of(loop)) + loop.rarity.logit


def report(loop: AutoLoop, weights: Column[float], spreads: Column[float]) -> None:
    auto_model.report(front_of(loop), weights, spreads)
