"""Gives a merged model the clock, the time stage and the level of its parts."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Loop
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import count_columns
from streamlearn.engine.time_state import CLOCK, IN_RANGE, NO_COLUMN
from streamlearn.model.timing.checkpoints import set_awake, update_stage
from streamlearn.model.timing.regression import add_contrast, latest_baseline, pooled_means


class TimedPart(NamedTuple):
    """A model's loop, and the names of its dense columns."""

    loop: Memory
    columns: list[Hashable]

    @property
    def stage(self) -> Memory:
        return self.loop.parts["time"]

    @property
    def stage_columns(self) -> list[Hashable]:
        return [None if at == NO_COLUMN else self.columns[int(at)] for at in self.stage["sources"]]

    def first(self, name: Hashable) -> float:
        """Give the first value of a column that it has watched, or NaN."""
        ordered = self.loop.parts["ordered"]
        names = (self.columns[column] for column in ordered["column"].tolist())
        return float(dict(zip(names, ordered["first"], strict=True)).get(name, math.nan))

    @property
    def end(self) -> float:
        """Give the clock of its last row, or minus infinity if it has none."""
        ordered = self.loop.parts["ordered"]
        last = ordered["last"][ordered["column"] == self.stage["sources"][CLOCK]]
        return float(np.nanmax([*last, -math.inf]))


def adopt_timing(loop: Loop, columns: dict[Hashable, int], parts: Sequence[TimedPart]) -> None:
    """Copy the timing of the part that ends last, and pool the others' time stages into it."""
    parts = sorted(parts, key=lambda part: part.end)
    last = parts[-1]
    ordered, stage, level = (loop.parts[name] for name in ("ordered", "time", "level"))
    ordered.truncate(0)
    for name in ("ordered", "time", "level"):
        loop.parts[name].restore(last.loop.parts[name].state())
    renumbered = np.array([*(columns[name] for name in last.columns), NO_COLUMN])
    ordered["column"] = renumbered[ordered["column"]]
    stage["sources"] = renumbered[stage["sources"].astype(int)]
    count_columns(loop)
    merits = loop.parts["clues"]["column"]["merit"]
    merits[renumbered[:-1]] = last.loop.parts["clues"]["column"]["merit"]
    for at in np.flatnonzero(ordered["hold"] == IN_RANGE).tolist():
        name = list(columns)[ordered["column"][at]]
        ends = [ordered["low"][at], ordered["high"][at], *(part.first(name) for part in parts)]
        ordered["low"][at], ordered["high"][at] = np.nanmin(ends), np.nanmax(ends)
    # The keys and the open questions are numbered as only that part knew them.
    level.parts["keys"]["key"] = 0
    level.parts["questions"]["question"] = 0
    stage["next_checkpoint"] = loop.rows + 1
    set_awake(loop, bool(level["is_awake"]))
    if not stage["is_running"]:
        return

    before, errors = latest_baseline(stage), level["errors"].copy()
    alike = (part for part in parts if part.stage_columns == last.stage_columns)
    _pool(stage, [part for part in alike if part.stage["masses"].any()])
    stage.parts["typical"]["answer"] = loop.typical(refreshes=True)
    structures = level["structures"].copy()
    update_stage(loop)
    _catch_up(loop, parts)
    # Each error was of a structure that knew its own rows, and stays as it was.
    level["errors"] = errors
    level["structures"] = structures + (latest_baseline(stage) - before) * level["mass"]


def _catch_up(loop: Loop, parts: Sequence[TimedPart]) -> None:
    """Move the steady intercept along the trend, from where the parts ended to the last end.

    It is the mean of theirs, but the trend is added only to rows that lie beyond the last part.
    """
    stage = loop.parts["time"]
    if not (stage["has_time"] and stage["is_solved"]):
        return
    clock = parts[-1].stage_columns[CLOCK]
    timed = [p for p in parts if p.stage_columns[CLOCK] == clock and math.isfinite(p.end)]
    lag = sum(part.loop["rows"] * (parts[-1].end - part.end) for part in timed) / loop.rows
    for iterate in ("current", "averaged"):
        loop.parts["home"].parts[iterate]["intercept"] += stage["far_weights"][CLOCK] * lag
    stage.parts["typical"]["answer"] = loop.typical(refreshes=True)


def _pool(stage: Memory, parts: list[TimedPart]) -> None:
    """Add the earlier parts' contrasts, and that between each part and the next."""
    if len(parts) < 2:
        return
    size, stages = stage["size"], [part.stage for part in parts]
    shifts = np.zeros((len(parts), size))
    shifts[:, :VECTOR_WIDTH] = np.nan_to_num([own["origins"] - stage["origins"] for own in stages])
    for own, shift in zip(stages[:-1], shifts[:, :VECTOR_WIDTH], strict=False):
        stage.parts["matrices"]["value"] += own.parts["matrices"]["value"]
        stage["counts"] += own["counts"]
        stage["rows"] += own["rows"]
        stage["lowest"] = np.minimum(stage["lowest"], own["lowest"] + shift)
        stage["highest"] = np.maximum(stage["highest"], own["highest"] + shift)
        for gate in ("whole", "shape"):
            for name in ("products", "squares"):
                stage.parts[gate][name] += own.parts[gate][name]
    pooled = [pooled_means(own) for own in stages]
    for at in range(1, len(parts)):
        (earlier, first), (later, second) = pooled[at - 1], pooled[at]
        gap = later + shifts[at] - earlier - shifts[at - 1]
        add_contrast(stage, gap, first * second / (first + second))

    # As in one pass, a part that ended long ago has little say in the intercept.
    ends = np.array([own["highest"][CLOCK] for own in stages]) + shifts[:, CLOCK]
    span = stage["highest"][CLOCK] - stage["lowest"][CLOCK]
    recency = ((ends - stage["lowest"][CLOCK]) / span) ** 3 if span else 1.0
    masses = np.array([own["recent_mass"] for own in stages]) * recency
    if masses.any():
        recents = np.array([own["recent"][:size] for own in stages]) + shifts
        stage["recent"][:size], stage["recent_mass"] = masses @ recents / masses.sum(), masses.sum()
    stage["recent_rows"] = sum(own["recent_rows"] for own in stages)
    stage["solved_rows"] = stage["rows"]
