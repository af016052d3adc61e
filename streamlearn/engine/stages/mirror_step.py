"""The mirror step itself: move the dual state along the row's direction, and map it back."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    features_per_vector,
    filled,
    first_features,
    in_each_lane,
    lane_totals,
    spread,
    where,
    wide,
)
from streamlearn.compiler.layout import Column, Lanes
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import replace_primal
from streamlearn.engine.stages.normalise import has_drifted, rebase, refresh_term, update_factor
from streamlearn.engine.state import Dense, Model


def mirror_step(model: Model, distance: Lanes, dense: Column[float], sparse: Column[float]) -> None:
    """Add `distance` times the direction, `dense` and `sparse`, to the dual state."""
    normaliser = model.normaliser
    if plugin.has_normaliser():
        distance /= normaliser.shrink
        normaliser.values_stepped += model.dense.count + model.entries.count
    _move_dense(model.dense, distance, dense, normaliser.reference)
    _move_sparse(model, distance, sparse)
    if plugin.has_normaliser():
        # A huge primal must not reach the lazy averages, where it would cancel the rest to noise.
        if has_drifted(model):
            rebase(model)
            return
        for entry in range(model.entries.count):
            replace_primal(model.sparse, model.entries.feature[entry], model.entries.primal[entry])
        update_factor(model)


def _move_dense(dense: Dense, distance: Lanes, directions: Column[float], reference: Lanes) -> None:
    """Step every dense column, and settle its average in the same pass."""
    primals, duals, terms = wide(dense.primal), wide(dense.dual), wide(dense.term)
    settled, count = wide(dense.settled), dense.count
    pending, total = filled(dense.pending), filled(0.0)
    for column in range(0, count, features_per_vector(dense)):
        primal = primals[column]
        settled[column] += pending * primal
        direction = spread(dense, directions, column)
        if plugin.has_link():
            dual = duals[column] + distance * direction
            duals[column] = dual
            primal, term = plugin.to_primal(dual, reference)
            if plugin.has_normaliser():
                in_use = first_features(dense, count - column)
                primal, term = where(in_use, primal, 0.0), where(in_use, term, 0.0)
                terms[column] = term
                total += term
        else:
            primal += distance * direction
        primals[column] = primal
    dense.pending = in_each_lane(dense, 0.0)
    if plugin.has_normaliser():
        dense.term_total = lane_totals(dense, total)


def _move_sparse(model: Model, distance: Lanes, directions: Column[float]) -> None:
    sparse, entries = model.sparse, model.entries
    for entry in range(entries.count):
        feature = entries.feature[entry]
        if plugin.has_link():
            sparse.dual[feature] += distance * directions[entry]
            primal = refresh_term(model, sparse, feature)
        else:
            primal = sparse.primal[feature] + distance * directions[entry]
        if plugin.has_normaliser():
            entries.primal[entry] = primal
        else:
            replace_primal(sparse, feature, primal)
