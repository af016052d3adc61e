"""The tuning-free loop: a model, at times a rival, and what they share."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import NO_GUEST, STANDING_IN, AutoLoop, AutoModel
from streamlearn.engine.loops import auto_model
from streamlearn.engine.loops.rows import entry_points
from streamlearn.engine.stages import guest, plugin
from streamlearn.engine.stages.basics import INFINITY, NAN, clip, out_of_line
from streamlearn.engine.stages.gaps import count_sparse_gaps
from streamlearn.engine.stages.importance import weigh_row, weight_of_evidence
from streamlearn.engine.stages.link import near_targets
from streamlearn.engine.stages.normalise import rebase
from streamlearn.engine.stages.rival import (
    consider_trial,
    contenders,
    judge_trial,
    keep_only_front,
    watch_losses,
)
from streamlearn.engine.stages.target_code import is_remote_suspect, pass_over, watch_target
from streamlearn.engine.stages.terms import add_terms, learn_terms
from streamlearn.engine.state import LOSS_UNDEFINED, PASSED_OVER_AS_CODE, SUSPECTED_CODE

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
    learning, trial = weight > 0.0 and abs(target) < INFINITY, loop.trial
    loop.target_status = 0
    if is_remote_suspect(loop.code, target):
        if learning:
            pass_over(loop.code)
        learning, loop.target_status = False, PASSED_OVER_AS_CODE

    front, rival = contenders(loop)
    own = rivals = features
    if trial.guest == STANDING_IN:
        own = guest.find_slots(loop, count, features, learning)
    elif trial.is_running and learning:
        rivals = guest.find_slots(loop, count, features, learning)
    front.base = loop.base
    prediction = auto_model.predict(front, numbers, count, own, values, learning)
    loop.logit = prediction - loop.base
    if loop.terms.is_on:
        is_wanted = learning and loop.terms.phase < loop.terms.run_share
        prediction = add_terms(
            loop.terms, loop.logit, loop.full_base, numbers, count, features, is_wanted
        )
    elif front.l1 or front.l2:
        prediction = auto_model.penalised_prediction(front) + front.extension + loop.base
    answer = near_targets(prediction, loop.code) if loop.log_link else prediction
    if not learning:
        return answer

    limited = clip(target, _GREATEST_TARGET)
    gradient = plugin.loss_gradient(limited, front.prediction)
    if gradient != gradient:
        loop.fault = LOSS_UNDEFINED
        loop.refused_target, loop.refused_prediction = limited, front.prediction
        return NAN
    _count_gaps(loop.home, front, count, features, values)
    if not front.binary:
        watch_target(loop.code, target)
        loop.target_status = SUSPECTED_CODE if is_remote_suspect(loop.code, target) else 0

    importance, usual = weigh_row(loop, weight), front.errors.usual_loss
    trust = weight_of_evidence(loop, importance)
    loss = auto_model.learn(front, limited, gradient, importance)
    if loop.terms.is_on:
        learn_terms(loop.terms, front, loop.logit, loop.full_base, numbers, count, features, trust)
    elif front.l1 or front.l2:
        auto_model.learn_penalty_offset(front, prediction)
    watch_losses(loop, loss, usual, trust)
    if trial.is_running:
        rival.base = loop.base
        auto_model.predict(rival, numbers, count, rivals, values, learning)
        gradient = plugin.loss_gradient(limited, rival.prediction)
        if gradient == gradient:
            rival_loss = auto_model.learn(rival, limited, gradient, importance)
            judge_trial(loop, loss, rival_loss, usual, trust)
        else:  # The loss is undefined at the rival's answer, which is no fault of the row.
            keep_only_front(loop)
    consider_trial(loop, contenders(loop)[0])
    return answer


def _count_gaps(
    home: AutoModel, front: AutoModel, count: int, features: Column[int], values: Column[float]
) -> None:
    """The counts stay at home, whichever model answers."""
    for position in range(front.odd_count):
        cell = front.odd_cells[position]
        home.dense.missing[cell.column] += not abs(cell.raw) < INFINITY
    if front.has_sparse_gap:
        count_sparse_gaps(home.sparse, count, features, values)


def _home(loop: AutoLoop) -> AutoModel:
    return loop.home


run_block, run_row, run_classes, run_classes_on_row = entry_points(_process_row, AutoLoop, _home)


def use_columns(loop: AutoLoop, count: int) -> None:
    """Take dense columns into use, up to `count`. Also to be called after any feature is cut."""
    guest.use_columns(loop.home, count)
    if loop.trial.guest != NO_GUEST:
        guest.share_columns(loop)
    if plugin.has_normaliser() and not loop.fault:
        rebase(loop.home)
        if loop.trial.guest != NO_GUEST:
            rebase(loop.guest)


def cut_feature(loop: AutoLoop, feature: int, typical: float) -> None:
    if loop.trial.guest != NO_GUEST:
        slot = guest.slot_of(loop, feature)
        auto_model.cut_feature(loop.guest, slot, typical, loop.blank.sparse)
    auto_model.cut_feature(loop.home, feature, typical, loop.blank.sparse)


def end_trial(loop: AutoLoop) -> None:
    keep_only_front(loop)


def intercept(loop: AutoLoop) -> float:
    return auto_model.intercept(contenders(loop)[0])


def report(loop: AutoLoop, weights: Column[float], spreads: Column[float]) -> None:
    auto_model.report(contenders(loop)[0], weights, spreads)
