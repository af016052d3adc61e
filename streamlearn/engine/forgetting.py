"""Forgets sparse features, so that their numbers can be given to other names."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine.memory import Memory
from streamlearn.engine.state import INTERCEPT_FEATURE

Integers = NDArray[np.int64]


def pinned_in(loop: Memory) -> Integers:
    """List the features that must stay: the intercept, the columns' flags and the terms' levels."""
    if "home" not in loop.parts:
        return np.array([INTERCEPT_FEATURE])
    flags = loop.parts["home"].parts["dense"]["flag"]
    levels = np.flatnonzero(loop.parts["terms"].parts["levels"]["role"])
    return np.concatenate([[INTERCEPT_FEATURE], flags, levels])


def forget_in(loop: Memory, is_forgotten: NDArray[np.bool_]) -> None:
    """Erase the features that are marked. A normaliser must then sum its terms afresh."""
    _erase(loop.parts.get("home", loop).parts["sparse"], is_forgotten)
    if "home" in loop.parts:
        _free_slots(loop, is_forgotten)
        keys = loop.parts["level"].parts["keys"]["key"]
        keys[is_forgotten[keys["feature"]]] = 0


def _erase(sparse: Memory, is_forgotten: NDArray[np.bool_]) -> None:
    in_use = sparse["order"][: sparse["count"]].copy()
    sparse.clear(np.flatnonzero(is_forgotten))
    _set_order(sparse, in_use[~is_forgotten[in_use]])


def _free_slots(loop: Memory, is_forgotten: NDArray[np.bool_]) -> None:
    """Take the features out of the guest, whose later slots move up."""
    slots, guest = loop.parts["slots"], loop.parts["guest"]
    features = slots["feature"][: slots["count"] + 1].copy()
    is_freed = is_forgotten[features]
    if not is_freed.any():
        return
    sparse, moved = guest.parts["sparse"], np.cumsum(~is_freed) - 1
    in_use, size = sparse["order"][: sparse["count"]].copy(), sparse.size
    sparse.remove(np.flatnonzero(is_freed).tolist())
    sparse.reserve(size)
    _set_order(sparse, moved[in_use[~is_freed[in_use]]])
    guest.parts["dense"]["flag"] = moved[guest.parts["dense"]["flag"]]

    kept = features[~is_freed]
    slots["slot"][features] = np.where(is_freed, 0, moved)
    slots["feature"][: len(features)] = np.pad(kept, (0, len(features) - len(kept)))
    slots["count"] = len(kept) - 1


def _set_order(sparse: Memory, in_use: Integers) -> None:
    sparse["order"][: sparse["count"]] = 0
    sparse["order"][: len(in_use)], sparse["count"] = in_use, len(in_use)
