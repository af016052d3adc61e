"""Forgets sparse features, so that their numbers can be given to other names."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.engine.loop import Loop, features_in_use, use_features
from streamlearn.engine.state import INTERCEPT_FEATURE


def pinned_in(loop: Loop) -> Integers:
    """List the features that must stay: the intercept, the columns' flags and the terms' levels."""
    if not loop.is_auto:
        return np.array([INTERCEPT_FEATURE])
    flags = loop.home.parts["dense"]["flag"]
    levels = np.flatnonzero(loop.parts["terms"].parts["levels"]["role"])
    return np.concatenate([[INTERCEPT_FEATURE], flags, levels])


def forget_in(loop: Loop, is_forgotten: NDArray[np.bool_]) -> None:
    """Erase the features that are marked. A normaliser must then sum its terms afresh."""
    in_use = features_in_use(loop.home).copy()
    loop.home.parts["sparse"].clear(np.flatnonzero(is_forgotten))
    use_features(loop.home, in_use[~is_forgotten[in_use]])
    if loop.is_auto:
        _free_slots(loop, is_forgotten)
        keys = loop.parts["level"].parts["keys"]["key"]
        keys[is_forgotten[keys["feature"]]] = 0


def _free_slots(loop: Loop, is_forgotten: NDArray[np.bool_]) -> None:
    """Take the features out of the rival, whose later slots move up."""
    slots, rival = loop.parts["slots"], loop.parts["rival"]
    features = slots["feature"][: slots["count"] + 1].copy()
    is_freed = is_forgotten[features]
    if not is_freed.any():
        return
    in_use, moved = features_in_use(rival).copy(), np.cumsum(~is_freed) - 1
    rival.parts["sparse"].close_up(np.flatnonzero(is_freed), len(features))
    use_features(rival, moved[in_use[~is_freed[in_use]]])
    rival.parts["dense"]["flag"] = moved[rival.parts["dense"]["flag"]]

    kept = features[~is_freed]
    slots["slot"][features] = np.where(is_freed, 0, moved)
    slots["feature"][: len(features)] = np.pad(kept, (0, len(features) - len(kept)))
    slots["count"] = len(kept) - 1
