"""Blends the lanes into two predictions, by how well each lane has done.

The steady mix takes only the averaged iterates, and is what the model is. The tracking mix takes
the current iterates too. Its lead over the steady one is an input of the level. While the errors
are independent there is nothing to track, and the tracking mix serves as both.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, total, where
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.auto_state import AutoModel, ScaledSparse
from streamlearn.engine.experts import LEAST_SHARE, LEAST_SQUARES, Mixed, Standing
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import averaged_weight, current_weight, lane_weights
from streamlearn.engine.stages.basics import clip, out_of_line
from streamlearn.engine.stages.penalty import penalised, sparse_spread

_GREATEST_REGRET = 1e100
# While the experts agree, their rounding errors must not decide the shares.
_ROUNDING = 1e-9


def assign_shares(model: Mixed) -> None:
    """Set each expert's share of the two mixes from its regret."""
    current = _merit(model.current)
    averaged = _merit(model.averaged) * model.average
    whole = 1.0 / total(current + averaged)
    model.current.share = current * whole
    model.averaged.share = averaged * whole
    merits = _merit(model.steady)
    model.steady.share = merits * (1.0 / total(merits))


def steady_blend(model: Mixed, current: Lanes, averaged: Lanes) -> float:
    """Combine the lanes' current and averaged values by the steady mix."""
    if model.errors_persist:
        return float(total(model.steady.share * averaged))
    return float(total(model.current.share * current + model.averaged.share * averaged))


def steady_offset(model: Mixed) -> float:
    return model.averaged_offset if model.errors_persist else model.offset


def mix_predictions(model: Mixed) -> None:
    current, averaged = model.current, model.averaged
    shared = current.share * current.prediction + averaged.share * averaged.prediction
    model.tracking_mix = total(shared)
    model.averaged_mix = total(model.steady.share * averaged.prediction)


def steady_answer(model: Mixed) -> float:
    if model.errors_persist:
        return model.averaged_mix + model.averaged_offset
    return model.tracking_mix + model.offset


def update_mixes(model: Mixed, tracking_rate: float, averaged_rate: float) -> None:
    """Credit each expert with how much better than each mix it would have done."""
    if model.is_repeating:  # The lane that has best learnt a row by heart would win.
        return
    current, averaged = model.current, model.averaged
    _add_regret(current, tracking_rate * (model.tracking_mix - current.prediction))
    _add_regret(averaged, tracking_rate * (model.tracking_mix - averaged.prediction))
    _add_regret(model.steady, averaged_rate * (model.averaged_mix - averaged.prediction))


@out_of_line
def column_weight(model: AutoModel, column: int) -> float:
    primal = model.dense.primal[column]
    averaged = averaged_weight(model, model.dense, primal, model.dense.settled[column])
    weight = steady_blend(model, current_weight(model, primal), averaged)
    if model.l1 or model.l2:
        return penalised(model, weight, model.dense.scale[column] if plugin.has_radius() else 1.0)
    return weight


@out_of_line
def sparse_weight(model: AutoModel, table: ScaledSparse, feature: int) -> float:
    current, averaged = lane_weights(model, table, feature)
    weight = steady_blend(model, current, averaged)
    if model.l1 or model.l2:
        unit = table.scale[feature] if plugin.has_radius() and table.is_mapped else 1.0
        return penalised(model, weight, unit * sparse_spread(model, table, feature))
    return weight


def _merit(standing: Standing) -> Lanes:
    return standing.regret / (standing.regret_squares + LEAST_SQUARES) + LEAST_SHARE


def _add_regret(standing: Standing, gain: Lanes) -> None:
    regret = clip(gain, _GREATEST_REGRET)
    regret = where(abs(regret) < _ROUNDING, 0.0, regret)
    standing.regret = maximum(standing.regret + regret, 0.0)
    standing.regret_squares += regret * regret
