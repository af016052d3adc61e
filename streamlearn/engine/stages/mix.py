"""Blends the lanes and their averages into one prediction, by how well each has done."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import maximum, total, where
from streamlearn.engine.layout import Lanes
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import averaged_weight, current_weight
from streamlearn.engine.stages.basics import INFINITY, clip, out_of_line
from streamlearn.engine.state import AutoModel, Experts, Weights

_LEAST_SQUARES = 1e-12
_LEAST_SHARE = 1e-15
_GREATEST_REGRET = 1e100
# While the experts agree, their rounding errors must not decide the shares.
_ROUNDING = 1e-9


def assign_shares(model: AutoModel) -> None:
    current = _merit(model.current)
    averaged = _merit(model.averaged) * model.average
    whole = 1.0 / total(current + averaged)
    model.current.share = current * whole
    model.averaged.share = averaged * whole


def blend(model: AutoModel, current: Lanes, averaged: Lanes) -> float:
    return float(total(model.current.share * current + model.averaged.share * averaged))


def update_mix(model: AutoModel, mixed: float, gradient: float) -> None:
    """Credit each expert with how much better than the mix it would have done."""
    rate = gradient / model.errors.typical
    _add_regret(model.current, mixed, rate)
    _add_regret(model.averaged, mixed, rate)


def mixed_weight(model: AutoModel, table: Weights, feature: int) -> float:
    primal = table.primal[feature]
    averaged = averaged_weight(model, table, primal, table.settled[feature])
    return blend(model, current_weight(model, primal), averaged)


@out_of_line
def vote_on_clipping(model: AutoModel, clipped: float, target: float, weight: float) -> float:
    """Predict with far-out values as they are for as long as that has paid, and else clipped."""
    linear = clipped
    for position in range(model.far_count):
        far = model.far_values[position]
        if far.is_dense:
            linear += far.excess * mixed_weight(model, model.dense, far.feature)
        else:
            linear += far.excess * mixed_weight(model, model.sparse, far.feature)
    chosen = linear if model.vote >= 0.0 and abs(linear) < INFINITY else clipped
    if weight > 0.0 and linear != clipped:
        gain = plugin.loss_value(target, clipped) - plugin.loss_value(target, linear)
        vote = model.vote + weight * gain
        if abs(vote) < INFINITY:
            model.vote = vote
    return chosen


def _merit(experts: Experts) -> Lanes:
    return experts.regret / (experts.regret_squares + _LEAST_SQUARES) + _LEAST_SHARE


def _add_regret(experts: Experts, mixed: float, rate: float) -> None:
    regret = clip(rate * (mixed - experts.prediction), _GREATEST_REGRET)
    regret = where(abs(regret) < _ROUNDING, 0.0, regret)
    experts.regret = maximum(experts.regret + regret, 0.0)
    experts.regret_squares += regret * regret
