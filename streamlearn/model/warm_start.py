"""Makes a tuning-free model hold given weights, and go on learning from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.contracts import Mirror
from streamlearn.contracts.links import project
from streamlearn.engine.auto_state import FLAG_REACH, REACH, TAIL_START
from streamlearn.features import Missing, SparseNames
from streamlearn.model.learner import Floats, Learner
from streamlearn.model.terms import Term

State = dict[str, Any]

# Enough to put the whole mix on the averages, and too little to keep it there.
_HEAD_START = 1e-3


def adopt(learner: Learner, terms: Sequence[Term], intercept: float) -> Learner:
    """A model with these weights and the scales of `learner`, whose map has no radius."""
    learner.end_trial()
    state, space = learner.export(), learner.space
    columns, names = state["columns"], SparseNames.restored(state["features"]["names"])
    dense, by_id = np.zeros(len(space.columns)), {}
    flagged = {term.name.column for term in terms if isinstance(term.name, Missing)}
    shifts = {}
    for name, weight, centre, spread in terms:
        if (column := space.columns.get(name)) is None:
            by_id[names.of_name(name)] = weight, spread
            continue
        dense[column] = weight
        if weight and not columns["scale"][column]:
            reach = state["column_seeds"]["largest"][column] / FLAG_REACH
            centre_at = centre * learner.settings.fit_intercept
            set_scale(columns, column, centre_at, max(spread, reach) or 1.0, learner.rows)
        if weight and name in flagged:
            # Here a gap counts as the running centre.
            shifts[names.of_flag(name)] = weight * (centre - columns["centre"][column])
    _take_into_use(state, {at: spread for at, (_, spread) in by_id.items()})
    state["features"]["names"] = names.export()
    ids = state["sparse"]["id"].tolist()
    sparse = np.array([by_id.get(at, (0.0,))[0] + shifts.get(at, 0.0) for at in ids])
    # These weights were fitted to values as they are, however far out.
    state["model"]["reach"] = REACH
    for values in (*state["tails"].values(), state["sparse"]["was_clipped"]):
        values[:] = 0
    hold_weights(state, learner.settings.mirror, dense, sparse, intercept)
    return Learner.assembled(learner.settings, state | dict.fromkeys(("ordered", "time", "level")))


def set_scale(columns: State, at: Any, centre: Any, scale: Any, seen: Any) -> None:
    columns["centre"][at], columns["scale"][at], columns["seen"][at] = centre, scale, seen
    columns["limit"][at] = np.minimum(np.sqrt(seen + 1.0), TAIL_START)


def hold_weights(
    state: State, mirror: Mirror, dense: Floats, sparse: Floats, intercept: float
) -> None:
    """Give every lane, and its average, these weights in the data's own units.

    A map with a radius has no inverse, so there only the averages change. The tails keep their
    current weights.
    """
    model, columns = state["model"], state["columns"]
    steps = float(max(model["iterations"], 1))
    mass = steps * (steps + 1) * (steps + 2) * (steps + 3) / 4
    model.update(iterations=int(steps), iterate_mass=mass, offset=0.0, offset_pull=0.0)
    model.update(is_ordered=0, averaged_offset=0.0, recent_error=0.0)
    lanes = np.ones_like(model["factor"])
    scales = np.concatenate([columns["scale"], state["sparse"]["scale"]])
    scaled = np.concatenate([dense, sparse]) * (1.0 if mirror.radius else scales)
    scaled /= model["weight_unit"]

    fields = {"settled": np.outer(scaled * mass, lanes)}
    if mirror.radius is None:
        fields |= _iterate_at(mirror, scaled, model["factor"])
    for field, values in fields.items():
        columns[field], state["sparse"][field] = np.split(values, [len(dense)])
    state["tails"]["settled"] = state["tails"]["primal"] * mass
    state["tails"]["born"][:] = state["sparse"]["born"][:] = 0.0
    for table in ("all_columns", "all_sparse", "all_tails"):
        state[table]["pending"] = 0 * lanes

    centred = intercept + dense[dense != 0] @ columns["centre"][dense != 0]
    for experts, regret in ((state["current"], 0.0), (state["averaged"], _HEAD_START)):
        experts.update(intercept=centred * lanes, regret=regret * lanes, regret_squares=lanes)
    state["steady"].update(regret=_HEAD_START * lanes, regret_squares=lanes)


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


def _take_into_use(state: State, spreads: dict[int, float]) -> None:
    """Give a row to each sparse feature that the online pass never learnt."""
    sparse, in_use = state["sparse"], state["all_sparse"]["in_use"]
    new = np.setdiff1d(np.fromiter(spreads, np.int64), in_use)
    absent = np.setdiff1d(new, sparse["id"])
    for field, values in sparse.items():
        rows = absent if field == "id" else np.zeros((len(absent), *values.shape[1:]), values.dtype)
        sparse[field] = np.concatenate([values, rows])
    is_new = np.isin(sparse["id"], new)
    sparse["scale"][is_new] = [max(spreads[at], 1.0) for at in sparse["id"][is_new].tolist()]
    state["all_sparse"]["in_use"] = np.concatenate([in_use, new])
