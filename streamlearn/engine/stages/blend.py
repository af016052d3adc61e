"""Blends, whose columns are forecasters. One that is absent from a row sleeps.

The weights of the others are renormalised, and the sleeper keeps its share (Freund, Schapire,
Singer and Warmuth, 1997). Both loops use these stages.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import in_each_lane, maximum, minimum, where
from streamlearn.compiler.layout import Column, Lanes
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import averaged_weight, current_weight
from streamlearn.engine.stages.basics import HUGE, INFINITY, TINY, clip, out_of_line
from streamlearn.engine.stages.normalise import rebase
from streamlearn.engine.state import Dense, Model

# Added to each weight, so that forecasters whose weights have all underflowed count equally.
LEAST_WEIGHT = 1e-100
# The usual blend is a mean over about so many rows.
_ROWS_REMEMBERED = 16.0


def is_blend(model: Model) -> bool:
    return plugin.blends() and model.blends != 0


def is_awake(forecast: float) -> bool:
    return abs(forecast) < INFINITY


def awake_sums(model: Model, forecasts: Column[float]) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Sum the awake weights and their products with the forecasts: current, and then averaged."""
    dense = model.dense
    mass = product = averaged_mass = averaged_product = in_each_lane(model, 0.0)
    for column in range(dense.count):
        if is_awake(forecasts[column]):
            primal, settled = dense.primal[column], dense.settled[column]
            current = current_weight(model, primal) + LEAST_WEIGHT
            averaged = averaged_weight(model, dense, primal, settled) + LEAST_WEIGHT
            mass += current
            product += current * forecasts[column]
            averaged_mass += averaged
            averaged_product += averaged * forecasts[column]
    return mass, product, averaged_mass, averaged_product


def renormalised(model: Model, mass: Lanes, product: Lanes) -> Lanes:
    """Give the blend of the forecasters that are awake, or the usual blend if none is."""
    return where(mass > 0.0, product / mass, model.usual_blend)


def follow_blend(model: Model, blend: float, rows: int) -> None:
    """Add a row's blend to the running mean `usual_blend`. `rows` includes this row."""
    change = clip(blend, HUGE) - model.usual_blend
    model.usual_blend += change / minimum(float(rows), _ROWS_REMEMBERED)


def sleepers_odds(dense: Dense, forecasts: Column[float]) -> Lanes:
    """Give the ratio of the sleeping forecasters' weight to that of the others."""
    asleep = awake = in_each_lane(dense, 0.0)
    for column in range(dense.count):
        if is_awake(forecasts[column]):
            awake += dense.primal[column]
        else:
            asleep += dense.primal[column]
    return asleep / awake


@out_of_line
def restore_sleepers(model: Model, forecasts: Column[float], odds: Lanes) -> None:
    """Give the sleepers back the `odds` that they had before a step."""
    dense, reference = model.dense, model.normaliser.reference
    factor = odds / sleepers_odds(dense, forecasts)
    for column in range(dense.count):
        if not is_awake(forecasts[column]):
            primal = dense.primal[column] * factor
            primal = where(primal < INFINITY, primal, 0.0)
            dual = plugin.to_dual(maximum(primal, TINY), reference)
            # A weight that is out of range has no inverse.
            dense.dual[column] = where(primal > TINY, dual, dense.dual[column])
    rebase(model)


@out_of_line
def welcome_forecasters(model: Model, count: int) -> None:
    """Give each new forecaster, up to `count`, an equal share of the weight.

    The caller must then update the count of columns, and call `rebase`.
    """
    dense, known = model.dense, model.dense.count
    if known == 0 or count <= known:
        return
    rebase(model)
    primal = settled = in_each_lane(model, 0.0)
    for column in range(known):
        primal += dense.primal[column]
        settled += dense.settled[column]
        dense.settled[column] *= known / count
    dual = plugin.to_dual(maximum(primal / float(known), TINY), model.normaliser.reference)
    for column in range(known, count):
        dense.dual[column], dense.settled[column] = dual, settled / float(count)
