"""Where a model is linear."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.engine.auto_state import MATURE_COLUMN, SPARSE_LIMIT, STANDING_IN
from streamlearn.model.learner import Floats
from streamlearn.model.terms import Terms


def linear_ranges(state: Mapping[str, Any], terms: Terms) -> Floats:
    """For each term, the least and the greatest value between which its weight is the slope."""
    if "trial" not in state:
        return np.tile([-np.inf, np.inf], (len(terms), 1))
    model = state["guest"] if state["trial"]["guest"] == STANDING_IN else state
    columns, sparse, reach = model["columns"], model["sparse"], model["model"]["reach"]

    def extent(table: Mapping[str, Any]) -> Any:
        return table["scale"] * np.where(table["was_clipped"], SPARSE_LIMIT, reach)

    untried = np.where(columns["seen"] >= MATURE_COLUMN, reach, np.sqrt(columns["seen"] + 1))
    has_tail = model["tails"]["scale"].reshape(-1, 2) > 0
    of_columns = np.where(has_tail, columns["limit"][:, None], untried[:, None])
    of_ids = np.zeros(terms.names.size)
    of_ids[model["slots"][sparse["id"]] if "slots" in model else sparse["id"]] = extent(sparse)
    is_high = terms.tails[:, None] % 2 == [0, 1]
    extents = [
        of_columns * columns["scale"][:, None],
        np.repeat(of_ids[terms.ids, None], 2, axis=1),
        extent(model["tails"])[terms.tails, None] * is_high,
    ]
    ranges: Floats = terms.centres[:, None] + np.concatenate(extents) * [-1, 1]
    for column, ends in _held_ranges(state).items():
        ranges[column] = sorted(ends)
    return ranges


def _held_ranges(state: Mapping[str, Any]) -> dict[int, tuple[float, float]]:
    """Give the range that each column in order was learnt over. Beyond it, its slope changes."""
    if not (ordered := state.get("ordered")):
        return {}
    fields = (ordered[name].tolist() for name in ("column", "hold", "first", "last"))
    return {
        column: (first, last)
        for column, is_held, first, last in zip(*fields, strict=True)
        if is_held and np.isfinite(last - first)
    }
