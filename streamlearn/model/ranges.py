"""Finds the range of each feature in which a model is linear."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine.auto_memory import Readout
from streamlearn.engine.auto_state import MATURE_COLUMN, SPARSE_LIMIT, STANDING_IN
from streamlearn.model.coefficients import Coefficients


def linear_ranges(state: Mapping[str, Any], coefficients: Coefficients) -> Floats:
    """For each coefficient of a saved loop, give the range of values in which it is the slope."""
    ranges = clipping_ranges(state, coefficients, coefficients.names.size)
    if ordered := state.get("ordered"):
        # Beyond the range that a column in order was learnt over, its slope changes.
        ends = np.sort([ordered["first"], ordered["last"]], axis=0).T
        is_held = (ordered["hold"] > 0) & np.isfinite(ends).all(axis=1)
        ranges[ordered["column"][is_held]] = ends[is_held]
    return ranges


def clipping_ranges(
    state: Mapping[str, Any], coefficients: Coefficients | Readout, features: int
) -> Floats:
    """For each coefficient of a saved loop, give the range that its values are clipped to."""
    if "trial" not in state:
        return np.tile([-np.inf, np.inf], (len(coefficients.weights), 1))
    model = state["rival"] if state["trial"]["rival"] == STANDING_IN else state["home"]
    columns, sparse, reach = model["dense"], model["sparse"], model["reach"]

    def extent(table: Mapping[str, Any]) -> Any:
        return table["scale"] * np.where(table["was_clipped"], SPARSE_LIMIT, reach)

    untried = np.where(columns["seen"] >= MATURE_COLUMN, reach, np.sqrt(columns["seen"] + 1))
    has_tail = model["tails"]["scale"].reshape(-1, 2) > 0
    of_columns = np.where(has_tail, columns["limit"][:, None], untried[:, None])
    of_ids = np.zeros(features)
    ids = np.arange(len(sparse["scale"])) if sparse["ids"] is None else sparse["ids"]
    if model is state["rival"]:
        ids = np.append(0, state["slots"]["features"])[ids]
    of_ids[ids] = extent(sparse)
    is_high = coefficients.tails[:, None] % 2 == [0, 1]
    extents = [
        of_columns * columns["scale"][:, None],
        np.repeat(of_ids[coefficients.ids, None], 2, axis=1),
        extent(model["tails"])[coefficients.tails, None] * is_high,
    ]
    ranges: Floats = coefficients.centres[:, None] + np.concatenate(extents) * [-1, 1]
    return ranges
