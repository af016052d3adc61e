"""The memory of the tuning-free loop as Python sees it: its start, and what it has to tell."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.auto_state import (
    FRESH,
    REACH,
    RESCALED,
    STANDING_IN,
    TAIL_START,
    AutoLoop,
)
from streamlearn.engine.memory import Memory
from streamlearn.engine.state import AUTO_LANES

Floats = NDArray[np.float64]
Rival = Literal["fresh", "rescaled", "earlier"]

_STEPS = (1 / 32, 1 / 4, 2, 16)
# Each row steps many cells of the terms, which only correct the linear model.
_TERM_STEPS = (1 / 64, 1 / 8, 1 / 2, 2)
# A map with a unit tries two of them: a large one for few true weights, a small one for many.
_STEPS_WITH_UNIT = (1 / 128, 1 / 8, 4, 4)
_FACTORS_WITH_UNIT = (8, 8, 8, 1 / 16)
# Farther than any two targets are apart.
_UNBOUNDED = 1e301
# While the guest stands in, the rival is the earlier model.
_WINNERS: dict[float, Rival] = {FRESH: "fresh", RESCALED: "rescaled", STANDING_IN: "earlier"}


@dataclass(frozen=True)
class Readout:
    """One table's share of the model, in the data's own units.

    `spreads` are the features' typical sizes. `centres` are what a missing value counts as, or
    where a tail starts.
    """

    features: NDArray[np.int64]
    weights: Floats
    centres: Floats
    spreads: Floats


class Takeover(NamedTuple):
    """A `rival` began to answer, once `row` rows had been learnt."""

    row: int
    rival: Rival


def new_auto_loop(loss: Loss, mirror: Mirror) -> Memory:
    loop = Memory(AutoLoop, AUTO_LANES)
    settings = {
        "binary": loss.task == "binary",
        "log_link": loss.link == "log",
        "norm": 0.0 if mirror.norm == "each" else mirror.norm,
        "radius": mirror.radius or 0.0,
        "steps": _STEPS if mirror.unit is None else _STEPS_WITH_UNIT,
        "factor": 1.0 if mirror.unit is None else _FACTORS_WITH_UNIT,
        "reach": REACH,
    }
    for model in (loop.parts[name] for name in ("home", "guest", "blank")):
        for name, value in settings.items():
            model[name] = value
        model.parts["sparse"]["is_mapped"] = True
        if loss.task == "binary":
            # A margin has no units.
            errors = model.parts["errors"]
            errors["seeded"] = errors["typical"] = errors["gradient"] = 1
    loop.parts["terms"]["steps"] = _TERM_STEPS
    code = loop.parts["code"]
    code["suspect"] = code["value"] = math.nan
    code["spread"], code["lowest"], code["highest"] = _UNBOUNDED, _UNBOUNDED, -_UNBOUNDED
    return loop


def front_of(loop: Memory) -> Memory:
    """The model that answers."""
    return loop.parts["guest" if loop.parts["trial"]["guest"] == STANDING_IN else "home"]


def read_out_auto(loop: Memory) -> tuple[Readout, Readout, Readout]:
    """What `report` left in the model that answers: columns, sparse features and tails."""
    model = front_of(loop)
    is_guest = model is not loop.parts["home"]
    dense, sparse, tails = (model.parts[name] for name in ("dense", "sparse", "tails"))

    def of_sparse(table: Memory, at: NDArray[np.int64], ids: NDArray[np.int64]) -> Readout:
        spreads = np.sqrt((table["seen"][at] + table["block_count"][at]) / max(model["age"], 1))
        spreads *= table["scale"][at]
        return Readout(ids, table["reported"][at], np.zeros(len(at)), spreads)

    scales = dense["scale"].copy()
    centres = np.where(scales > 0, dense["centre"], dense["seed"]["centre"])
    columns = Readout(np.arange(dense.size), dense["reported"].copy(), centres, scales)
    in_use = sparse["order"][: sparse["count"]].copy()
    ids = loop.parts["slots"]["feature"][in_use] if is_guest else in_use
    learnt = np.flatnonzero(tails["scale"])
    far = of_sparse(tails, learnt, learnt)
    far.centres[:] = tail_edges(centres, scales)[learnt]
    return columns, of_sparse(sparse, in_use, ids), far


def tail_edges(centres: Floats, scales: Floats) -> Floats:
    """Where the tails start: the low one and then the high one of each column."""
    return (centres[:, None] + TAIL_START * scales[:, None] * [-1, 1]).ravel()


def takeovers_in(loop: Memory) -> tuple[int, list[Takeover]]:
    trial = loop.parts["trial"]
    latest = zip(trial["takeover_rows"].tolist(), trial["takeover_guests"].tolist(), strict=True)
    found = [Takeover(int(row), _WINNERS[guest]) for row, guest in latest if guest in _WINNERS]
    return int(trial["takeovers"]), found[::-1]
