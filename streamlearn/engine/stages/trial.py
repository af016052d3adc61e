"""Trials: a rival learns beside the model, and takes over only by winning on later rows."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, sqrt
from streamlearn.engine.auto_state import (
    FRESH,
    NEW_DOUBT,
    NO_DOUBT,
    NO_RIVAL,
    RESCALED,
    STANDING_IN,
    TAKEOVERS_KEPT,
    AutoLoop,
    AutoModel,
)
from streamlearn.engine.stages.basics import TINY, out_of_line
from streamlearn.engine.stages.rival import drop_rival, move_rival_home, start_rival

# The alarm counts rows whose loss is over this many usual ones, less the other rows. Most rows
# are below that, so it rises only if losses stay high.
_HIGH_LOSS = 2.0
_ALARM = 16.0
# A model that has been stood in for is tried again at the first signs, and let go if it is no
# help although the signs are clear.
_RECALL, _LET_GO = _ALARM / 4, _ALARM / 2
# A bad start raises no alarm, so a fresh rival also starts at the ages 100, 400, 1,600 and so on.
_FIRST_CHECK = 100
# A row adds between -1 and 1 to the lead, less this margin: a rival that only ties is dropped.
_MARGIN = 0.05
_GIVE_UP = 10.0
# The lead that wins. A younger model has less to stand on, and needs the second plus √age.
_SHORT_LEAD, _LONG_LEAD = 5.0, 100.0


def front_and_other(loop: AutoLoop) -> tuple[AutoModel, AutoModel]:
    """Give the model that answers, and then the other one."""
    if loop.trial.rival == STANDING_IN:
        return loop.rival, loop.home
    return loop.home, loop.rival


def front_of(loop: AutoLoop) -> AutoModel:
    """Give the model that answers."""
    return front_and_other(loop)[0]


def watch_losses(loop: AutoLoop, loss: float, usual: float, trust: float) -> None:
    """Raise the alarm for a high loss, and lower it for any other."""
    change = trust if loss > _HIGH_LOSS * usual else -trust
    loop.trial.alarm = minimum(maximum(loop.trial.alarm + change, 0.0), _ALARM)


def judge_trial(loop: AutoLoop, loss: float, other_loss: float, usual: float, trust: float) -> None:
    """Compare both models' losses on a new row, and end the trial if that decides it."""
    trial = loop.trial
    front, other = front_and_other(loop)
    if trial.rival == STANDING_IN:
        usual = minimum(usual, other.errors.usual_loss)
    gain = (loss - other_loss) / (loss + other_loss + usual + TINY)
    trial.lead += trust * (gain - _MARGIN)
    needed = _SHORT_LEAD
    if other.age < front.age:
        # Late targets may come in batches that are sorted, so a lead within one proves nothing.
        batch = loop.level.questions.wait if loop.level.is_out_of_order else 0.0
        needed = _LONG_LEAD + sqrt(front.age) + batch
    if trial.lead > needed:
        _take_over(loop)
    elif not trial.lead > -_GIVE_UP:
        trial.is_running, trial.lead = 0, 0.0
        if trial.rival != STANDING_IN or trial.alarm >= _LET_GO:
            keep_only_front(loop)


def consider_trial(loop: AutoLoop, front: AutoModel) -> None:
    """Start or resume a trial if a doubted scale, the alarm or the model's age calls for it."""
    trial = loop.trial
    if trial.rival == STANDING_IN and trial.is_running:
        return
    # A doubt that keeps coming must not keep ending other trials.
    if front.doubt == NEW_DOUBT or (front.doubt != NO_DOUBT and trial.rival == NO_RIVAL):
        _begin_trial(loop, RESCALED)
    elif trial.rival == NO_RIVAL:
        if trial.alarm >= _ALARM or _is_due(front.age):
            _begin_trial(loop, FRESH)
    elif trial.rival == STANDING_IN:
        if trial.alarm >= _RECALL:
            trial.is_running = 1
        elif front.age >= loop.home.age:
            keep_only_front(loop)


@out_of_line
def keep_only_front(loop: AutoLoop) -> None:
    """End any trial, and keep only the model that answers, as the home model."""
    if loop.trial.rival == STANDING_IN:
        move_rival_home(loop)
    drop_rival(loop)


def _is_due(age: int) -> bool:
    checks = age // _FIRST_CHECK
    is_power_of_four = checks & (checks - 1) == 0 and checks % 3 == 1
    return age % _FIRST_CHECK == 0 and is_power_of_four


def _begin_trial(loop: AutoLoop, rival: int) -> None:
    keep_only_front(loop)
    start_rival(loop, rival)
    loop.trial.is_running = 1


@out_of_line
def _take_over(loop: AutoLoop) -> None:
    trial = loop.trial
    for place in range(TAKEOVERS_KEPT - 1, 0, -1):
        trial.takeover_rows[place] = trial.takeover_rows[place - 1]
        trial.takeover_rivals[place] = trial.takeover_rivals[place - 1]
    trial.takeover_rows[0], trial.takeover_rivals[0] = float(loop.rows), float(trial.rival)
    trial.takeovers += 1
    trial.is_running, trial.lead, trial.alarm = 0, 0.0, 0.0
    if trial.rival == FRESH:
        # The home model is kept, to come back at once if it fits again.
        trial.rival = STANDING_IN
        return
    if trial.rival == RESCALED:
        move_rival_home(loop)
    drop_rival(loop)
