"""Makes each lane of many classes a softmax of its own, and gives all classes one mix.

Logits mean something only beside those of the same lane: adding to them all changes nothing, so
each lane's drift from the others' is free, and must neither earn it a share nor cost it one.
"""

from __future__ import annotations

from collections.abc import Callable

from streamlearn.compiler.intrinsics import exp_each, in_each_lane, maximum, record_at
from streamlearn.engine.auto_state import AutoLoop, AutoModel
from streamlearn.engine.experts import Coupling, Experts
from streamlearn.engine.loops.classes import handicap
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.stages.mix import Mixed, add_regret
from streamlearn.engine.stages.rival import contenders
from streamlearn.engine.stages.terms import set_vote
from streamlearn.engine.state import Classes
from streamlearn.engine.term_state import TermStage

Step = Callable[[AutoLoop, Classes], None]


def couple_lanes(first: AutoLoop, classes: Classes) -> None:
    """Before the classes learn a row that all have predicted."""
    _couple_models(first, classes)
    if first.terms.is_on:
        _couple_terms(first, classes)
    for at in range(classes.count):
        front, rival = contenders(record_at(first, classes.loop[at]))
        rival.coupling.base = front.coupling.base
        rival.coupling.lane_bases = front.coupling.lane_bases


def share_mix(first: AutoLoop, classes: Classes) -> None:
    """After they have learnt it."""
    _credit_models(first, classes)
    if first.terms.is_on:
        _credit_terms(first, classes)
    vote = 0.0
    for at in range(classes.count):
        loop = record_at(first, classes.loop[at])
        _uncouple(loop.home.coupling)
        _uncouple(loop.guest.coupling)
        _uncouple(loop.terms.coupling)
        vote += loop.terms.vote / classes.count
    for at in range(classes.count if first.terms.is_on else 0):
        set_vote(_terms(first, classes, at), vote)


def _steps(part: Callable[[AutoLoop, Classes, int], Mixed]) -> tuple[Step, Step]:
    """The two steps for one `part` of each class."""

    @out_of_line
    def couple(first: AutoLoop, classes: Classes) -> None:
        tops, wholes = in_each_lane(first, -INFINITY), in_each_lane(first, 0.0)
        top, whole = -INFINITY, 0.0
        for at in range(classes.count):
            own = part(first, classes, at)
            tops, top = maximum(own.current.prediction, tops), maximum(own.mixed + own.offset, top)
        for at in range(classes.count):
            own = part(first, classes, at)
            wholes += exp_each(own.current.prediction - tops)
            whole += exp_each(own.mixed + own.offset - top)
        for at in range(classes.count):
            own = part(first, classes, at)
            own.coupling.lane_bases = handicap(own.current.prediction, tops, wholes)
            own.coupling.base = handicap(own.mixed + own.offset, top, whole)
            own.coupling.shares_mix = 1

    @out_of_line
    def credit(first: AutoLoop, classes: Classes) -> None:
        mean, leader = 0.0, part(first, classes, 0)
        for at in range(classes.count):
            mean += part(first, classes, at).coupling.rate / classes.count
        current = averaged = in_each_lane(first, 0.0)
        for at in range(classes.count):
            own = part(first, classes, at)
            current += (own.coupling.rate - mean) * (own.mixed - own.current.prediction)
            averaged += (own.coupling.rate - mean) * (own.mixed - own.averaged.prediction)
        add_regret(leader.current, current)
        add_regret(leader.averaged, averaged)
        for at in range(1, classes.count):
            _copy_record(leader.current, part(first, classes, at).current)
            _copy_record(leader.averaged, part(first, classes, at).averaged)

    return couple, credit


def _model(first: AutoLoop, classes: Classes, at: int) -> AutoModel:
    return contenders(record_at(first, classes.loop[at]))[0]


def _terms(first: AutoLoop, classes: Classes, at: int) -> TermStage:
    return record_at(first, classes.loop[at]).terms  # type: ignore[no-any-return]


def _copy_record(source: Experts, into: Experts) -> None:
    into.regret, into.regret_squares = source.regret, source.regret_squares


def _uncouple(coupling: Coupling) -> None:
    coupling.base, coupling.shares_mix, coupling.rate = 0.0, 0, 0.0
    coupling.lane_bases = in_each_lane(coupling, 0.0)


_couple_models, _credit_models = _steps(_model)
_couple_terms, _credit_terms = _steps(_terms)
