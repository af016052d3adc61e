"""Takes the names of identifiers out of a learner's state."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.features.identifiers import disguise_identifiers
from streamlearn.model.settings import Settings


def without_rows(state: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Change what a head's `state` gave."""
    disguise_identifiers(state["features"]["names"], _rows_with_a_level(state, settings))
    for part in filter(None, [state.get("twin"), *state.get("sides", ())]):
        without_rows(part, settings)
    return state


def _rows_with_a_level(state: dict[str, Any], settings: Settings) -> dict[Any, int]:
    names, loop = state["features"]["names"], state["loops"][0]
    if settings.step is None:
        rows, sparse = np.zeros(names["ids"], np.int64), loop["home"]["sparse"]
        ids = slice(len(sparse["seen"])) if sparse["ids"] is None else sparse["ids"]
        rows[ids] = sparse["seen"] + sparse["block_count"]
        return {own["column"]: int(rows[own["ids"]].sum()) for own in names["levels"]}
    # The textbook loop does not count a level's rows.
    gaps, total = dict(state["features"]["missing_text"]), loop["rows"]
    most = settings.max_features // max(len(names["levels"]), 1) if not names["room"] else total
    return {
        (c := levels["column"]): min(total - gaps.get(c, 0), most) for levels in names["levels"]
    }
