"""Initialises the tuning-free loop's memory from Python, and reads results out of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.auto_state import (
    FRESH,
    REACH,
    RESCALED,
    STANDING_IN,
    TAIL_START,
)
from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.level_state import FIRST_LATER, HORIZONS, PERIODS, RATES
from streamlearn.engine.memory import Memory, State, zeros
from streamlearn.engine.stages.basics import HUGE
from streamlearn.engine.state import AUTO_LANES
from streamlearn.engine.time_state import NO_COLUMN, TimeStage
from streamlearn.errors import PluginError

Rival = Literal["fresh", "rescaled", "earlier"]

_STEPS = (1 / 32, 1 / 4, 2, 16)
# Each row steps many cells of the terms, which only correct the linear model.
_TERM_STEPS = (1 / 64, 1 / 8, 1 / 2, 2)
# A map with a unit tries two of them: a large one for few true weights, a small one for many.
_STEPS_WITH_UNIT = (1 / 128, 1 / 8, 4, 4)
_FACTORS_WITH_UNIT = (8, 8, 8, 1 / 16)
# A trial that is won while the rival stands in is won by the earlier model.
_WINNERS: dict[float, Rival] = {FRESH: "fresh", RESCALED: "rescaled", STANDING_IN: "earlier"}


@dataclass(frozen=True)
class Readout:
    """The model in the data's own units: its columns, the sparse features `ids`, and `tails`.

    `spreads` are the features' typical sizes. `centres` are what a missing value counts as, or
    where a tail starts.
    """

    ids: NDArray[np.int32]
    tails: NDArray[np.int64]
    weights: Floats
    centres: Floats
    spreads: Floats

    @classmethod
    def blank(cls, columns: int, ids: NDArray[np.int64], tails: NDArray[np.int64]) -> Readout:
        """Make a readout of zeros. The centres of millions of `ids` take no memory."""
        count = columns + len(ids) + len(tails)
        centres = zeros(count * np.float64().itemsize).view(np.float64)
        return cls(ids.astype(np.int32), tails, np.zeros(count), centres, np.zeros(count))


class Takeover(NamedTuple):
    """The moment at which a `rival` began to answer, after `row` learnt rows."""

    row: int
    rival: Rival


def start_auto_loop(loop: Memory, loss: Loss, mirror: Mirror) -> None:
    """Give a new loop the values that it starts with."""
    settings = {
        "binary": loss.task == "binary",
        "log_link": loss.link == "log",
        "norm": 0.0 if mirror.norm == "each" else mirror.norm,
        "radius": mirror.radius or 0.0,
        "steps": _STEPS if mirror.unit is None else _STEPS_WITH_UNIT,
        "factor": 1.0 if mirror.unit is None else _FACTORS_WITH_UNIT,
        "reach": REACH,
    }
    for model in (loop.parts[name] for name in ("home", "rival", "blank")):
        for name, value in settings.items():
            model[name] = value
        model.parts["sparse"]["is_mapped"] = True
        if loss.task == "binary":
            # A margin has no units.
            errors = model.parts["errors"]
            errors["seeded"] = errors["typical"] = errors["gradient"] = 1
    loop.parts["terms"]["steps"] = _TERM_STEPS
    loop["lowest_target"], loop["highest_target"] = HUGE, -HUGE
    loop["has_negatives"] = loss.task == "binary"
    _start_level(loop.parts["level"])
    _start_time_stage(loop.parts["time"])


def skew_of(loss: Loss, compiled: CompiledLoss) -> float:
    """Measure how much more a loss penalises answering low than high, from -1 to 1."""
    if loss.task == "binary" or loss.link == "log":
        return 0.0
    try:
        low, high = compiled(2.0, [1.0, 3.0]).tolist()
    except PluginError:
        return 0.0
    return (low - high) / (low + high) if 0 < low + high < math.inf else 0.0


def blank_time_stage() -> State:
    """Give the state of a time stage that has no clock, and has learnt nothing."""
    stage = Memory(TimeStage, AUTO_LANES)
    _start_time_stage(stage)
    return stage.state()


def step_unit_of(loop: Memory) -> float:
    """Give the unit of the steps: the typical error, or 1 under a link."""
    model = front_of(loop)
    return 1.0 if model["binary"] or model["log_link"] else float(model.parts["errors"]["typical"])


def _start_time_stage(stage: Memory) -> None:
    stage["sources"], stage["origins"], stage["seasons_at"] = NO_COLUMN, math.nan, math.nan


def _start_level(level: Memory) -> None:
    level["rates"][: len(RATES)], level["latest"] = RATES, math.nan
    level.parts["horizons"].reserve(HORIZONS)
    horizons = level.parts["horizons"]["horizon"]
    horizons["period"][FIRST_LATER:] = PERIODS
    for name in ("size", "curvature", "squares"):
        horizons["fit"][name] = level.parts["structure_fit"][name] = 1.0


def front_of(loop: Memory) -> Memory:
    """Give the model that answers: the home model, or a rival that stands in for it."""
    return loop.parts["rival" if loop.parts["trial"]["rival"] == STANDING_IN else "home"]


def auto_readout(loop: Memory) -> Readout:
    """Lay out the answering model's readout. `report` fills in the weights and spreads."""
    model = front_of(loop)
    dense, sparse = model.parts["dense"], model.parts["sparse"]
    in_use, scales = sparse["order"][: sparse["count"]], dense["scale"]
    ids = in_use if model is loop.parts["home"] else loop.parts["slots"]["feature"][in_use]
    tails = np.flatnonzero(model.parts["tails"]["scale"])
    found = Readout.blank(columns := dense["count"], ids, tails)
    found.centres[:columns] = centres = column_centres(loop)
    found.centres[columns + len(ids) :] = tail_edges(centres, scales)[tails]
    return found


def column_centres(loop: Memory) -> Floats:
    """Give the centre of each dense column, in the model that answers."""
    dense = front_of(loop).parts["dense"]
    return np.asarray(np.where(dense["scale"] > 0, dense["centre"], dense["seed"]["centre"]))


def tail_edges(centres: Floats, scales: Floats) -> Floats:
    """Give the values at which each column's low tail and high tail start."""
    return (centres[:, None] + TAIL_START * scales[:, None] * [-1, 1]).ravel()


def takeovers_in(loop: Memory) -> tuple[int, list[Takeover]]:
    """Give the number of takeovers, and the latest few in order."""
    trial = loop.parts["trial"]
    latest = zip(trial["takeover_rows"].tolist(), trial["takeover_rivals"].tolist(), strict=True)
    found = [Takeover(int(row), _WINNERS[rival]) for row, rival in latest if rival in _WINNERS]
    return int(trial["takeovers"]), found[::-1]
