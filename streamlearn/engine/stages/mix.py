"""Blends the lanes and their averages into one prediction, by how well each has done."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, total, where
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.auto_state import AutoModel, ScaledSparse
from streamlearn.engine.experts import LEAST_SHARE, LEAST_SQUARES, Experts
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import averaged_weight, current_weight, lane_weights
from streamlearn.engine.stages.basics import clip, out_of_line
from streamlearn.engine.stages.penalty import penalised, sparse_spread
from streamlearn.engine.term_state import TermStage

Mixed = AutoModel | TermStage

_GREATEST_REGRET = 1e100
# While the experts agree, their rounding errors must not decide the shares.
_ROUNDING = 1e-9


def assign_shares(model: Mixed) -> None:
    current = _merit(model.current)
    averaged = _merit(model.averaged) * model.average
    whole = 1.0 / total(current + averaged)
    model.current.share = current * whole
    model.averaged.share = averaged * whole


def blend(model: Mixed, current: Lanes, averaged: Lanes) -> float:
    return float(total(model.current.share * current + model.averaged.share * averaged))


def update_mix(model: Mixed, rate: float) -> None:
    """Credit each expert with how much better than the mix it would have done."""
    _add_regret(model, model.current, rate)
    _add_regret(model, model.averaged, rate)


@out_of_line
def column_weight(model: AutoModel, column: int) -> float:
    primal = model.dense.primal[column]
    averaged = averaged_weight(model, model.dense, primal, model.dense.settled[column])
    weight = blend(model, current_weight(model, primal), averaged)
    if model.l1 or model.l2:
        return penalised(model, weight, model.dense.scale[column] if plugin.has_radius() else 1.0)
    return weight


@out_of_line
def sparse_weight(model: AutoModel, table: ScaledSparse, feature: int) -> float:
    current, averaged = lane_weights(model, table, feature)
    weight = blend(model, current, averaged)
    if model.l1 or model.l2:
        unit = table.scale[feature] if plugin.has_radius() and table.is_mapped else 1.0
        return penalised(model, weight, unit * sparse_spread(model, table, feature))
    return weight


def _merit(experts: Experts) -> Lanes:
    return experts.regret / (experts.regret_squares + LEAST_SQUARES) + LEAST_SHARE


def _add_regret(model: Mixed, experts: Experts, rate: float) -> None:
    # Each is judged with its own carry-over, or the fastest would win by chasing the level.
    carried = model.carry_over.share * (model.last_error - experts.last_error)
    regret = clip(rate * (model.mixed - experts.prediction + carried), _GREATEST_REGRET)
    regret = where(abs(regret) < _ROUNDING, 0.0, regret)
    experts.regret = maximum(experts.regret + regret, 0.0)
    experts.regret_squares += regret * regret
