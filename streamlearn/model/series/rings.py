"""Starts the series stage, and keeps its memory within bounds."""

from __future__ import annotations

import math

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.engine.memory import Memory
from streamlearn.engine.series_state import FORECASTERS, KINDS_OF_DAY
from streamlearn.engine.stages.cadence import LEAST_AGREEMENT
from streamlearn.model.series.solving import set_priors

# In cells. The rings together have the last, unless there are too many even at their shortest.
SHORTEST_RING, _USUAL_RING, _LONGEST_RING, _ALL_RINGS = 32, 256, 8192, 2**20


def start_stage(stage: Memory, is_panel: bool) -> None:
    """Turn the stage on, with no series and nothing learnt."""
    columns = stage.parts["columns"].size
    stage.reset()
    stage.parts["columns"].reserve(columns)
    stage.parts["cadence"]["opens"], stage.parts["cadence"]["closes"] = math.inf, -math.inf
    stage["is_on"], stage["is_panel"], stage["is_wanted"] = 1, is_panel, is_panel
    stage.parts["rings"]["length"] = 2 * SHORTEST_RING
    stage.parts["forecasters"].reserve(FORECASTERS)
    stage.parts["days"].reserve(KINDS_OF_DAY)
    set_priors(stage)
    make_room(stage, 1)


def has_regular_times(stage: Memory) -> bool:
    """Say whether most gaps between a series' times are one step."""
    return bool(stage.parts["cadence"]["agreement"] > LEAST_AGREEMENT)


def make_room(stage: Memory, count: int) -> None:
    """Give a record and a ring to each series that is numbered below `count`."""
    stage.parts["table"].reserve(count)
    stage.parts["rings"].reserve(count * int(stage.parts["rings"]["length"]))


def fit_rings(stage: Memory, count: int) -> None:
    """Make the rings as long as is useful, and as the memory for `count` series allows."""
    cadence, steps = stage.parts["cadence"], stage.parts["table"]["series"]["step"].max()
    season = max(cadence["short_season"], cadence["long_season"])
    useful = min(max(_USUAL_RING, 2 * season), max(2 * steps, 2 * SHORTEST_RING), _LONGEST_RING)
    length = max(min(_power_from(useful), _ALL_RINGS // _power_from(count)), SHORTEST_RING)
    if length != stage.parts["rings"]["length"]:
        keep_series(stage, np.arange(stage.parts["table"].size), length)


def keep_series(stage: Memory, numbers: Integers, length: int) -> None:
    """Keep only some series, numbered afresh in that order, in rings of some length."""
    table, rings = stage.parts["table"], stage.parts["rings"]
    series, cells = table["series"][numbers], rings["cell"].reshape(table.size, -1)
    steps = cells["step"][numbers]
    owners, places = np.nonzero((steps > 0) & (steps > series["step"][:, None] - length))
    kept = cells[numbers[owners], places]
    table.truncate(0)
    rings.truncate(0)
    rings["length"] = length
    make_room(stage, len(numbers))
    table["series"] = series
    rings["cell"][owners * length + kept["step"] % length] = kept


def check_series(stage: Memory, count: int, columns: int) -> None:
    """Raise ValueError unless the stage fits a panel of `count` series, or with 0 a lone one."""
    if not (stage["is_on"] or stage["is_panel"] or count):
        return
    table, rings, cadence = (stage.parts[name] for name in ("table", "rings", "cadence"))
    holds = [
        stage["is_on"] and bool(stage["is_panel"]) == bool(count) and table.size == (count or 1),
        SHORTEST_RING <= rings["length"] == _power_from(rings["length"]),
        stage.parts["columns"].size == columns,
        rings.size == table.size * rings["length"],
        stage.parts["forecasters"].size == FORECASTERS and stage.parts["days"].size == KINDS_OF_DAY,
        min(cadence["short_season"], cadence["long_season"], stage["rows"]) >= 0,
    ]
    if not all(holds):
        raise ValueError("the series do not fit their pasts")


def _power_from(least: int) -> int:
    """Give the first power of two that is at least `least`."""
    return 1 << (int(least) - 1).bit_length()
