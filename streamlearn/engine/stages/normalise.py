"""Maps that couple the coordinates: the common factor, the projection, and staying in range."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    failures,
    in_each_lane,
    maximum,
    minimum,
    where,
)
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import replace_primal
from streamlearn.engine.stages.basics import HUGE, INFINITY, out_of_line
from streamlearn.engine.state import Model, Weights

# The averages and the total are differences, and lose about this factor in precision.
_GREATEST_DRIFT = 1e4
# A running total gathers rounding errors, so it is summed afresh after this many passes' work.
_PASSES_PER_REBASE = 10_000
_LEAST_REFERENCE = 1e-150


def has_drifted(model: Model) -> bool:
    """Say whether the terms have moved so far that the features need a new reference."""
    normaliser = model.normaliser
    total = model.dense.term_total + model.sparse.term_total
    risen = failures(total <= _GREATEST_DRIFT * normaliser.least_total)
    fallen = failures(normaliser.greatest_total <= _GREATEST_DRIFT * total)
    worn = normaliser.values_stepped > _PASSES_PER_REBASE * (model.dense.count + model.sparse.count)
    return bool((risen | fallen) != 0 or worn)


def update_factor(model: Model) -> None:
    """Find the factor that makes the weights feasible, and note the projection for later."""
    normaliser = model.normaliser
    total = model.dense.term_total + model.sparse.term_total
    normaliser.least_total = minimum(normaliser.least_total, total)
    normaliser.greatest_total = maximum(normaliser.greatest_total, total)
    factor, keep = plugin.normalise(total, normaliser.reference * normaliser.shrink)
    model.factor = where(abs(factor) < INFINITY, factor, 0.0)
    normaliser.shrink *= minimum(keep, 1.0)


def refresh_term(model: Model, table: Weights, feature: int) -> Lanes:
    """Bring one feature's term up to date with its dual state, and return its primal."""
    primal, term = plugin.to_primal(table.dual[feature], model.normaliser.reference)
    if plugin.has_normaliser():
        table.term_total += term - table.term[feature]
        table.term[feature] = term
    return primal


@out_of_line
def admit(model: Model, feature: int) -> None:
    """Take a sparse feature into use. Under a normaliser, even a new one has a share."""
    sparse = model.sparse
    sparse.order[sparse.count] = feature
    sparse.count += 1
    if plugin.has_normaliser():
        primal = refresh_term(model, sparse, feature)
        if has_drifted(model):
            rebase(model)
        else:
            replace_primal(sparse, feature, primal)
            update_factor(model)


@out_of_line
def rebase(model: Model) -> None:
    """Visit every feature: apply the projections, choose a new reference, and sum afresh."""
    normaliser = model.normaliser
    reference = maximum(
        _settle_and_project(model.dense, normaliser.shrink),
        _settle_and_project(model.sparse, normaliser.shrink),
    )
    normaliser.reference = maximum(reference, _LEAST_REFERENCE) if plugin.is_signed() else reference
    normaliser.shrink = in_each_lane(model, 1.0)
    normaliser.values_stepped = 0
    total = _recompute(model.dense, normaliser.reference)
    total += _recompute(model.sparse, normaliser.reference)
    normaliser.least_total = normaliser.greatest_total = total
    update_factor(model)


def _settle_and_project(table: Weights, shrink: Lanes) -> Lanes:
    greatest = in_each_lane(table, -HUGE)
    for position in range(table.count):
        feature = table.order[position]
        # With nothing pending, the primal may be the very overflow that called for this.
        owed = table.pending * table.primal[feature]
        table.settled[feature] += where(table.pending == 0.0, 0.0, owed)
        dual = table.dual[feature] * shrink
        table.dual[feature] = dual
        greatest = maximum(abs(dual) if plugin.is_signed() else dual, greatest)
    table.pending = in_each_lane(table, 0.0)
    return greatest


def _recompute(table: Weights, reference: Lanes) -> Lanes:
    total = in_each_lane(table, 0.0)
    for position in range(table.count):
        feature = table.order[position]
        primal, term = plugin.to_primal(table.dual[feature], reference)
        table.primal[feature] = primal
        table.term[feature] = term
        total += term
    table.term_total = total
    return total
