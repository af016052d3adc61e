"""Takes out of a learner's state whatever would give a row away, and no later row needs."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import numpy as np

from streamlearn.engine.auto_state import SEED_VALUES
from streamlearn.features.identifiers import disguise_identifiers
from streamlearn.model.settings import Settings

_FEATURES_AT_ONCE = 2**16
_SEEDS = ("column_seeds", "target_seed", "weight_seed")


def without_rows(state: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Change what a head's `export` gave."""
    if "features" in state:
        disguise_identifiers(state["features"]["names"], _rows_with_a_level(state, settings))
    for seed in filter(None, map(state.get, _SEEDS)):
        seed["first"] = np.where(
            np.array(seed["count"])[..., None] < SEED_VALUES, seed["first"], 0.0
        )
    for part in filter(
        None,
        [*map(state.get, ("twin", "guest")), *state.get("classes", ()), *state.get("sides", ())],
    ):
        without_rows(part, settings)
    return state


def _rows_with_a_level(state: dict[str, Any], settings: Settings) -> dict[Any, int]:
    names, sparse = state["features"]["names"], state["sparse"]
    if settings.step is None:
        rows = np.zeros(names["ids"], np.int64)
        for part in _parts(sparse["id"]):
            rows[sparse["id"][part]] = sparse["seen"][part] + sparse["block_count"][part]
        return {
            own["column"]: sum(int(rows[own["ids"][part]].sum()) for part in _parts(own["ids"]))
            for own in names["levels"]
        }
    # The textbook loop does not count a level's rows.
    gaps, total = dict(state["features"]["missing_text"]), state["model"]["rows"]
    most = settings.max_features // max(len(names["levels"]), 1) if not names["room"] else total
    return {
        (c := levels["column"]): min(total - gaps.get(c, 0), most) for levels in names["levels"]
    }


def _parts(features: Sized) -> list[slice]:
    """So that a million need little memory."""
    return [slice(at, at + _FEATURES_AT_ONCE) for at in range(0, len(features), _FEATURES_AT_ONCE)]
