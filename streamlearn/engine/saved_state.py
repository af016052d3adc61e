"""Converts a loop to and from its saved state, which leaves out unused room."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.engine.auto_state import NO_RIVAL, STANDING_IN
from streamlearn.engine.loop import Loop, features_in_use, touched_features, use_features
from streamlearn.engine.memory import Memory, State

# These start anew in a state that has None for them.
STAGES = ("terms", "ordered", "clues", "time", "level", "series")
# A sparse table with fewer than this share of its features touched is saved as just those.
_LEAST_TOUCHED = 1 / 8
# While a column is seeding, this makes every value but its centre look far out.
_SEEDING_INVERSE = 1e300


def saved_state(loop: Loop, is_stored: bool = False) -> State:
    """Give the loop's state, whose arrays are views. For `is_stored`, see `Memory.state`."""
    state = loop.state(is_stored=is_stored)
    _trim(state.get("home", state)["sparse"], loop.home)
    if not loop.is_auto:
        return state
    slots = loop.parts["slots"]
    state["slots"] = {"features": slots["feature"][1 : slots["count"] + 1]}
    if state["trial"]["rival"] == NO_RIVAL:
        state["rival"] = None
    else:
        _trim(state["rival"]["sparse"], loop.parts["rival"])
    if not state["terms"]["is_on"]:
        state["terms"] = None
    if not state["series"]["is_on"]:
        state["series"] = None
    if not (state["clues"]["rows"] or state["clues"]["column"]["merit"].any()):
        state["clues"] = None
    return state


def restore_loop(loop: Loop, state: Mapping[str, Any], columns: int, features: int) -> None:
    """Load a saved state into a new loop that has room for `columns` and `features`."""
    _require_no_negative({name: part for name, part in state.items() if name not in STAGES})
    if not loop.is_auto:
        _restore_model(loop, state, columns, features)
        return
    loop.restore({**state, "home": None, "rival": None})
    _restore_model(loop.home, state["home"], columns, features)
    if state["terms"] is None:
        loop.parts["terms"]["is_on"] = 0
    if (state["rival"] is None) != (loop.parts["trial"]["rival"] == NO_RIVAL):
        raise ValueError("the trial does not fit its rival")
    if state["rival"] is not None:
        slots, held = loop.parts["slots"], _distinct(state["slots"]["features"], features)
        slots["count"], slots["feature"][1 : len(held) + 1] = len(held), held
        slots["slot"][held] = np.arange(1, len(held) + 1)
        _restore_model(loop.parts["rival"], state["rival"], columns, len(held) + 1)


def check_loop(loop: Loop, columns: int, features: int) -> None:
    """Raise ValueError if a restored loop would make compiled code read out of bounds."""
    models = [(loop.home, features)]
    if loop.is_auto:
        trial = loop.parts["trial"]
        if trial["rival"] > STANDING_IN or (trial["is_running"] and trial["rival"] == NO_RIVAL):
            raise ValueError("the trial does not fit its rival")
        if trial["rival"] != NO_RIVAL:
            models.append((loop.parts["rival"], loop.parts["slots"]["count"] + 1))
    for model, size in models:
        dense, in_use = model.parts["dense"], _distinct(features_in_use(model), size)
        if dense["count"] != columns or dense.size != columns:
            raise ValueError("the columns do not fit their names")
        if not (model.parts["sparse"]["scale" if loop.is_auto else "seen"] != 0)[in_use].all():
            raise ValueError("a feature in use has never been seen")
        if loop.is_auto:
            _distinct(dense["flag"], size)


def derive_columns(model: Memory, columns: int) -> None:
    """Set the fields that follow from the dense columns' number and scales."""
    dense = model.parts["dense"]
    dense["count"], dense["order"] = columns, np.arange(columns)
    if "scale" in dense.fields:
        dense["inverse_scale"], is_seeded = _SEEDING_INVERSE, dense["scale"] != 0
        dense["inverse_scale"][is_seeded] = 1.0 / dense["scale"][is_seeded]
        model["seeded_columns"] = np.count_nonzero(is_seeded)


def _trim(sparse: State, model: Memory) -> None:
    """Cut a saved sparse table to its last touched row, or to just the touched rows."""
    touched = touched_features(model)
    end = int(touched.max(initial=-1)) + 1
    is_scattered = len(touched) < _LEAST_TOUCHED * end
    for name in _columns_in(sparse, model):
        sparse[name] = sparse[name][touched if is_scattered else slice(end)]
    sparse["ids"], sparse["in_use"] = touched if is_scattered else None, features_in_use(model)


def _restore_model(model: Memory, state: Mapping[str, Any], columns: int, features: int) -> None:
    sparse, saved = model.parts["sparse"], state["sparse"]
    sizes = {"dense": columns, "tails": 2 * columns}
    for table in sizes.keys() & state.keys():
        if len(state[table]["primal"]) != sizes[table]:
            raise ValueError("the columns do not fit their names")
    if len(saved["primal"]) > features:
        raise ValueError("the sparse features do not fit their names")
    if saved["ids"] is None:
        model.restore(state)
    else:
        ids, names = _distinct(saved["ids"], features), _columns_in(saved, model)
        model.restore({**state, "sparse": saved | {name: saved[name][:0] for name in names}})
        for name in names:
            sparse[name][ids] = saved[name]
    use_features(model, _distinct(saved["in_use"], features))
    derive_columns(model, columns)


def _columns_in(sparse: Mapping[str, Any], model: Memory) -> list[str]:
    fields = model.parts["sparse"].fields
    return [name for name, field in fields.items() if name in sparse and not field.in_place]


def _distinct(values: Any, limit: int) -> Integers:
    ids = np.asarray(values, np.int64)
    is_listed = np.zeros(limit, bool)
    if ids.min(initial=0) >= 0 and ids.max(initial=0) < limit:
        is_listed[ids] = True
    if np.count_nonzero(is_listed) != len(ids):
        raise ValueError("a feature's id is repeated or out of range")
    return ids


def _require_no_negative(state: Mapping[str, Any]) -> None:
    for name, value in state.items():
        if isinstance(value, dict):
            _require_no_negative(value)
        elif isinstance(value, np.ndarray) and value.dtype.kind == "i" and value.size:
            _require_no_negative({name: int(value.min())})
        elif isinstance(value, int) and value < 0:
            raise ValueError(f"{name} is negative")
