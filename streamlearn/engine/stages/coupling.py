"""Makes each lane of many classes a softmax of its own, and gives all classes one mix.

Logits mean something only beside those of the same lane: adding to them all changes nothing, so
each lane's drift from the others' is free.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import exp_each, in_each_lane, maximum, record_at
from streamlearn.engine.auto_state import AutoLoop
from streamlearn.engine.experts import Experts
from streamlearn.engine.loops.classes import Classes, handicap
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.stages.rival import contenders
from streamlearn.engine.stages.terms import set_vote


def couple_lanes(first: AutoLoop, classes: Classes) -> None:
    for group in range(4 if first.terms.is_on else 2):
        top, whole = in_each_lane(first, -INFINITY), in_each_lane(first, 0.0)
        for at in range(classes.count):
            top = maximum(_experts(first, classes, at, group).prediction, top)
        for at in range(classes.count):
            whole += exp_each(_experts(first, classes, at, group).prediction - top)
        for at in range(classes.count):
            experts = _experts(first, classes, at, group)
            experts.base = handicap(experts.prediction, top, whole)


def share_mix(first: AutoLoop, classes: Classes) -> None:
    share, vote = 1.0 / classes.count, 0.0
    for group in range(4 if first.terms.is_on else 2):
        regret = squares = in_each_lane(first, 0.0)
        for at in range(classes.count):
            experts = _experts(first, classes, at, group)
            regret, squares = regret + experts.regret, squares + experts.regret_squares
        for at in range(classes.count):
            experts = _experts(first, classes, at, group)
            experts.regret, experts.regret_squares = share * regret, share * squares
            experts.base = in_each_lane(first, 0.0)
    for at in range(classes.count):
        loop = record_at(first, classes.loop[at])
        rival = contenders(loop)[1]
        rival.current.base = rival.averaged.base = in_each_lane(first, 0.0)
        vote += share * loop.terms.vote
    for at in range(classes.count if first.terms.is_on else 0):
        set_vote(record_at(first, classes.loop[at]).terms, vote)


@out_of_line
def _experts(first: AutoLoop, classes: Classes, at: int, group: int) -> Experts:
    loop = record_at(first, classes.loop[at])
    if group > 1:
        return loop.terms.averaged if group & 1 else loop.terms.current  # type: ignore[no-any-return]
    front = contenders(loop)[0]
    return front.averaged if group & 1 else front.current
