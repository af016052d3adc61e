"""Running averages of the iterates, at no cost for the features that a row leaves alone."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.auto_state import AutoModel, ScaledSparse
from streamlearn.engine.experts import Mixed
from streamlearn.engine.state import Model, Weights


def add_iterate(model: Model, mass: float) -> None:
    """Add the current weights to the averages."""
    model.iterate_mass += mass
    model.dense.pending += mass * model.factor
    model.sparse.pending += mass * model.factor


def add_auto_iterate(model: AutoModel, mass: float) -> None:
    add_iterate(model, mass)
    model.tails.pending += mass


def average_lanes(model: AutoModel, trust: float) -> None:
    """Add iterate t with mass t (t + 1) (t + 2), so that poor early ones soon count for nothing."""
    mass = iterate_mass(model, trust)
    add_auto_iterate(model, mass)
    average_intercepts(model, mass)


def iterate_mass(model: Mixed, trust: float) -> float:
    t = float(model.iterations)
    return trust * t * (t + 1.0) * (t + 2.0)


def average_intercepts(model: Mixed, mass: float) -> None:
    """Add the intercepts and the offset to their averages. `iterate_mass` includes `mass`."""
    averaged, share = model.averaged, mass / model.iterate_mass
    averaged.intercept += share * (model.current.intercept - averaged.intercept)
    model.averaged_offset += share * (model.offset - model.averaged_offset)


def replace_primal(table: Weights, feature: int, primal: Lanes) -> None:
    """Change one feature's weight, and keep the sum of its past iterates."""
    table.settled[feature] -= table.pending * (primal - table.primal[feature])
    table.primal[feature] = primal


def current_weight(model: Model, primal: Lanes) -> Lanes:
    return model.weight_unit * model.factor * primal


def averaged_weight(model: Model, table: Weights, primal: Lanes, settled: Lanes) -> Lanes:
    """Give a weight's average. It is linear, so it also works on products with a row."""
    if model.iterate_mass == 0.0:
        return current_weight(model, primal)
    return (settled + table.pending * primal) * (model.weight_unit / model.iterate_mass)


def lane_weights(model: AutoModel, table: ScaledSparse, feature: int) -> tuple[Lanes, Lanes]:
    """Give a sparse feature's weights, and their averages since it was first learnt."""
    primal, span = table.primal[feature], model.iterate_mass - table.born[feature]
    current = current_weight(model, primal) if table.is_mapped else primal
    if span <= 0.0:
        return current, current
    unit = model.weight_unit if table.is_mapped else 1.0
    return current, (table.settled[feature] + table.pending * primal) * (unit / maximum(span, 1.0))
