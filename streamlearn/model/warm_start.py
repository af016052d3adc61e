"""Makes a tuning-free model hold given weights, and go on learning from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Mirror
from streamlearn.contracts.links import project
from streamlearn.engine.auto_state import FLAG_REACH, REACH, TAIL_START
from streamlearn.engine.loop import features_in_use, use_features
from streamlearn.engine.memory import Memory
from streamlearn.engine.saved_state import derive_columns
from streamlearn.features import Missing
from streamlearn.model.coefficients import Coefficient
from streamlearn.model.learner import Learner

# Enough to put the whole mix on the averages, and too little to keep it there.
_HEAD_START = 1e-3


def adopt(learner: Learner, terms: Sequence[Coefficient], intercept: float) -> Learner:
    """Make a learner with these weights and the scales of `learner`, whose map has no radius."""
    learner.end_trial()
    state, learner = learner.state(), Learner(learner.settings)
    state["loops"][0] |= dict.fromkeys(("ordered", "clues", "time", "level"))
    learner.restore(state)
    with learner.engine.changing():
        _hold_terms(learner, terms, intercept)
        learner.engine.use_columns()
    return learner


def _hold_terms(learner: Learner, terms: Sequence[Coefficient], intercept: float) -> None:
    model, space, names = learner.loop.home, learner.space, learner.space.vocabulary
    columns, sparse, tails = (model.parts[name] for name in ("dense", "sparse", "tails"))
    dense, by_id = np.zeros(len(space.columns)), {}
    flagged = {term.name.column for term in terms if isinstance(term.name, Missing)}
    shifts = {}
    for name, weight, centre, spread in terms:
        if (column := space.columns.get(name)) is None:
            by_id[names.feature_for(name)] = weight, spread
            continue
        dense[column] = weight
        if weight and not columns["scale"][column]:
            reach = columns["seed"]["largest"][column] / FLAG_REACH
            centre_at = centre if learner.settings.fit_intercept else 0.0
            set_scale(columns, column, centre_at, max(spread, reach) or 1.0, learner.rows)
        if weight and name in flagged:
            # Here a gap counts as the running centre.
            shifts[names.flag_of(name)] = weight * (centre - columns["centre"][column])
    learner.engine.reserve(names.size)
    # Some features were never learnt by the online pass.
    new = np.setdiff1d(np.fromiter(by_id, np.int64), features_in_use(model))
    sparse["scale"][new] = [max(by_id[at][1], 1.0) for at in new.tolist()]
    use_features(model, np.append(features_in_use(model), new))
    weights = np.zeros(names.size)
    weights[list(by_id)] = [weight for weight, _ in by_id.values()]
    weights[list(shifts)] += list(shifts.values())
    # These weights were fitted to values as they are, however far out.
    model["reach"], sparse["was_clipped"] = REACH, 0
    tails.erase()
    hold_weights(model, learner.settings.mirror, dense, weights, intercept)


def set_scale(columns: Memory, at: Any, centre: Any, scale: Any, seen: Any) -> None:
    """Set the centre and the scale of some columns, as if from `seen` rows."""
    columns["centre"][at], columns["scale"][at], columns["seen"][at] = centre, scale, seen
    columns["limit"][at] = np.minimum(np.sqrt(seen + 1.0), TAIL_START)


def hold_weights(
    model: Memory, mirror: Mirror, dense: Floats, sparse: Floats, intercept: float
) -> None:
    """Give every lane, and its average, these weights in the data's own units.

    A map with a radius has no inverse, so there only the averages change. The tails keep their
    current weights.
    """
    columns, table, tails = (model.parts[name] for name in ("dense", "sparse", "tails"))
    steps = float(max(model["iterations"], 1))
    mass = steps * (steps + 1) * (steps + 2) * (steps + 3) / 4
    model["iterations"], model["iterate_mass"] = steps, mass
    for name in ("offset", "offset_pull", "errors_persist", "averaged_offset", "recent_error"):
        model[name] = 0
    in_use = features_in_use(model)
    scales = np.concatenate([columns["scale"], table["scale"][in_use]])
    scaled = np.concatenate([dense, sparse[in_use]]) * (1.0 if mirror.radius else scales)
    scaled /= model["weight_unit"]

    fields = {"settled": scaled[:, None] * mass}
    if mirror.radius is None:
        fields |= _iterate_at(mirror, scaled, model["factor"])
    for field, values in fields.items():
        columns[field], table[field][in_use] = np.split(values, [len(dense)])
    tails["settled"] = tails["primal"] * mass
    tails["born"] = table["born"][in_use] = 0.0
    columns["pending"] = table["pending"] = tails["pending"] = 0.0
    derive_columns(model, len(dense))

    centred = intercept + dense[dense != 0] @ columns["centre"][dense != 0]
    model.parts["current"]["intercept"] = model.parts["averaged"]["intercept"] = centred
    for name, regret in (("current", 0.0), ("averaged", _HEAD_START), ("steady", _HEAD_START)):
        model.parts[name]["regret"], model.parts[name]["regret_squares"] = regret, 1.0


def _iterate_at(mirror: Mirror, weights: Floats, factors: Floats) -> dict[str, Floats]:
    if mirror.normalise is None:
        primal = weights[:, None] / factors
        to_dual = np.vectorize(mirror.to_dual, [float]) if mirror.to_dual else np.zeros_like
        return {"primal": primal, "dual": to_dual(primal)}
    # The link gives the dual's direction, and the normaliser its length.
    largest = abs(weights).max(initial=0.0)
    dual = np.zeros(len(weights))
    if largest and mirror.to_dual:
        dual = np.vectorize(mirror.to_dual, [float])(weights / largest, 1.0)
        dual *= largest / abs(project(mirror, dual).weights).max()
    return {"dual": np.outer(dual, np.ones_like(factors))}
