"""Brings what an earlier release stored up to the current format. Each step is one format."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

Tree = dict[str, Any]

# Like every number here, these belong to the two formats, and must not follow later changes.
_TAIL_START = 7.0
_OFFSET_GAIN = 0.3
_HUGE = 1e301


def migrate_file(tree: Tree, version: int) -> Tree:
    if version < 2:
        tree["learner"] = migrate_learner(tree["learner"], version)
        tree["settings"]["link"] = "identity"
        tree["effects"]["tails"] = np.zeros(0, np.int64)
        if tree.get("run") is not None:
            tree["run"]["codes"] = {"rows": 0, "held": None}
    return tree


def migrate_learner(state: Tree, version: int) -> Tree:
    """Of what a model's `export` gave, in a file or a pickle."""
    if version < 2 and "vote" in state["model"]:
        state = _tuning_free_from_1(state)
    return state


def _tuning_free_from_1(old: Tree) -> Tree:
    """Every weight and scale stays. The new stages start as they do in a new model."""
    state = {name: dict(part) if isinstance(part, dict) else part for name, part in old.items()}
    if state.get("twin") is not None:
        state["twin"] = _tuning_free_from_1(state["twin"])
    model, columns, sparse = state["model"], state["columns"], state["sparse"]
    count, lanes = columns["primal"].shape

    model.update(age=model["rows"], offset_pull=_offset_pull(state))
    model["reach"] = 100.0 if model.pop("vote") >= 0 else 10.0
    columns["missing_code"] = columns.pop("sentinel")
    columns["limit"] = np.minimum(columns["limit"], _TAIL_START)
    columns |= _zeros(count, floats="seed_lack", integers="far_run is_lively doubted_at")
    sparse |= _zeros(len(sparse["id"]), floats="born block_lack", integers="was_clipped")
    state["tails"] = {
        **_zeros(2 * count, "gradient_squares scale born block_sum block_least block_lack", ""),
        **_zeros(2 * count, "", "seen was_clipped block_count"),
        **{name: np.zeros((2 * count, lanes)) for name in ("primal", "settled")},
    }
    state["all_tails"] = {"pending": np.zeros(lanes)}
    state["errors"].update(seed_mean=0.0, usual_loss=0.0, losses=0.0)
    state["outliers"] = {"run": 0, "runs": 0, "lone_mass": 0.0, "allowance": 0.0}
    state["carry_over"] = {"share": 0.0, "pull": 0.0, "pull_squares": 0.0}
    for experts in ("current", "averaged"):
        state[experts]["last_error"] = np.zeros(lanes)
    state["code"], state["code_seed"] = _target_code(state)
    state["trial"] = {"guest": 0, "is_running": 0, "lead": 0.0, "alarm": 0.0, "takeovers": 0}
    state["trial"].update(takeover_rows=np.zeros(5), takeover_guests=np.zeros(5))
    state["guest"] = None
    del state["shocks"]
    return state


def _zeros(count: int, floats: str, integers: str) -> Tree:
    types = dict.fromkeys(floats.split(), np.float64) | dict.fromkeys(integers.split(), np.int64)
    return {name: np.zeros(count, dtype) for name, dtype in types.items()}


def _offset_pull(state: Mapping[str, Any]) -> float:
    """The summed gradients that give the stored offset."""
    model = state["model"]
    unit = 1.0 if "labels" in state else state["errors"]["typical"]
    if not (model["offset"] and unit):
        return 0.0
    pull = math.copysign(1.0, model["offset"]) + model["offset"] / (_OFFSET_GAIN * unit)
    return float(pull * math.sqrt(1.0 + model["intercept_squares"]))


def _target_code(state: Mapping[str, Any]) -> tuple[Tree, Tree]:
    """A code that was found stays one. Format 1 kept no range of the other targets."""
    code = {"suspect": math.nan, "sightings": 0, "gap": 0.0, "value": math.nan, "rows": 0}
    code |= {"spread": _HUGE, "mass": 0.0, "lowest": _HUGE, "highest": -_HUGE}
    found = state["shocks"]["sentinel"]
    if found < 0 or found >= 2**31 - 1:
        code.update(suspect=found, sightings=2, gap=_HUGE, spread=state["errors"]["large"])
    seed = {"count": 0, "first": np.zeros(5), "centre": 0.0, "deviations": 0}
    return code, seed | {"largest": 0.0, "size": 0.0}
