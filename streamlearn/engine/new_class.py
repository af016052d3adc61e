"""Starts the tuning-free loop of one more class from those of the others."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from streamlearn.engine.auto_memory import front_of
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import copy_columns

_SCALER = ("centre", "scale", "inverse_scale", "least_scale", "limit", "seen", "seed")


def share_scales(first: Memory, loop: Memory) -> None:
    """Give a new `loop` the columns' scales, so that it sees how its rows differ."""
    copy_columns(first, loop)
    known, model = front_of(first), loop.parts["home"]
    for name in _SCALER:
        model.parts["dense"][name] = known.parts["dense"][name]
    model["seeded_columns"] = known["seeded_columns"]


def start_class(loop: Memory, others: Sequence[Memory]) -> None:
    """Give `loop` no weights, but the scales and the experience of the other classes."""
    first, model = others[0], loop.parts["home"]
    known = front_of(first)
    for name in ("mean_weight", "heaviest"):
        loop[name] = first[name]
    loop.parts["first_weights"].restore(first.parts["first_weights"].state())
    loop.parts["terms"]["next_checkpoint"] += first["rows"]
    share_scales(first, loop)
    if len(others) == 1:
        _share_experience(known, model)
    elif model["fit_intercept"] and first["rows"]:
        lanes = [front_of(other).parts["averaged"]["intercept"] for other in others]
        logits = np.mean(lanes, axis=1)
        rare = np.logaddexp.reduce(logits) - math.log(first["rows"] + 1)
        model.parts["current"]["intercept"] = model.parts["averaged"]["intercept"] = rare
        loop.parts["rarity"]["older_before"] = first["rows"]
        loop.parts["rarity"]["first_intercept"] = rare


def _share_experience(known: Memory, model: Memory) -> None:
    """Make the second of two classes as settled as the first. Its logit has been 0 all along."""
    for name in ("age", "iterations", "iterate_mass", "intercept_squares", "gradient_squares"):
        model[name] = known[name]
    model["weight_unit"] = known["weight_unit"]
    model.parts["dense"]["gradient_squares"] = known.parts["dense"]["gradient_squares"]
    for standing in ("current", "averaged", "steady"):
        for name in ("regret", "regret_squares"):
            model.parts[standing][name] = known.parts[standing][name]
    for name in ("usual_loss", "losses"):
        model.parts["errors"][name] = known.parts["errors"][name]
