"""The parts of an answer that depend on time: the trend, the seasons and the level."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamlearn.engine.auto_memory import step_unit_of
from streamlearn.engine.level_state import PERIODS
from streamlearn.model.coefficients import Coefficients
from streamlearn.model.model import Model
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import TermTable, purified
from streamlearn.model.series.reading import describe_own_past
from streamlearn.model.timing.calendar import Calendar, is_over
from streamlearn.model.timing.clock import Clock, clock_of
from streamlearn.model.timing.reading import held_times, timing_of
from streamlearn.model.timing.seasons import LEAST_SIZE, SEASONS, Seasons
from streamlearn.model.timing.trend import describe_trend, trend_zero

_DISTANCES = 40


class TimeParts:
    """One learner's trend and seasons, which replace `tables` and the weights of `columns`.

    A row that the stage's regression does not answer is read with `is_staged` off.
    """

    def __init__(
        self,
        model: Model,
        learner: NamedLoop,
        clock: Clock,
        coefficients: Coefficients,
        tables: Sequence[TermTable],
        is_staged: bool = True,
    ):
        self.slope = float(coefficients.weights[clock.column])
        self.seasons: Seasons | None = None
        self.columns: list[Hashable] = [clock.name]
        self.tables = [table for table in tables if is_over(table, [clock.name])]
        held = held_times(learner.loop).get(clock.column, clock.latest)
        # What the intercept gains when the parts stand for those columns.
        self.constant = self.slope * trend_zero(learner.loop, clock)
        self.constant += sum(float(t.at([t.scales[0].shares([held])])[0]) for t in self.tables)
        if clock.has_time:
            timing = timing_of(learner.loop) if is_staged else None
            calendar = Calendar(model, clock)
            self.seasons = Seasons(learner.loop, clock, calendar, coefficients, tables, timing)
            for group in self.seasons.groups:
                self.columns += group
                self.tables += [table for table in tables if is_over(table, group)]
            self.constant += self.seasons.constant


def describe_time(
    model: Model, learner: NamedLoop, coefficients: Coefficients | None = None
) -> dict[str, Any] | None:
    """Give the `time` of `--json`, or None if there is no clock and the level rests.

    `coefficients` are the learner's, if they are at hand.
    """
    if model.head.fit or not learner.loop.is_auto:
        return None
    with model.lock, np.errstate(all="ignore"):
        clock = clock_of(learner)
        level = _level(learner, clock)
        own_past = describe_own_past(learner.loop)
        if clock is None and level is None and own_past is None:
            return None
        found: dict[str, Any] = {
            **dict.fromkeys(("clock", "first", "latest", "trend")),
            "seasons": dict.fromkeys(SEASONS),
            "level": level,
            "own_past": own_past,
            "columns": [],
            "term_names": [],
            "intercept": learner.intercept,
        }
        if clock is None:
            return found
        coefficients = learner.coefficients() if coefficients is None else coefficients
        parts = TimeParts(model, learner, clock, coefficients, purified(learner.tables()))
        least = LEAST_SIZE * step_unit_of(learner.loop)
        return found | {
            "clock": str(clock.name),
            "first": clock.written(clock.first),
            "latest": clock.written(clock.latest),
            "trend": describe_trend(learner.loop, clock, parts.slope, least),
            "seasons": parts.seasons.as_json() if parts.seasons else found["seasons"],
            "columns": list(map(str, parts.columns)),
            "term_names": [table.name for table in parts.tables],
            "intercept": learner.intercept + parts.constant,
        }


def _level(learner: NamedLoop, clock: Clock | None) -> dict[str, Any] | None:
    """Describe the level of a row like the last: if it comes next, and by the seconds ahead."""
    loop = learner.loop
    level = loop.parts["level"]
    if not level["is_awake"] or level["is_unused"]:
        return None
    near, step = float(level["near"]), float(level["step"])
    distances = []
    if clock and clock.has_time and near > 0 and step > 0:
        nearest = min(near, step)
        farthest = min(PERIODS[-1] * step, abs(clock.latest - clock.first))
        distances = np.geomspace(nearest, max(farthest, 2 * nearest), _DISTANCES).tolist()
    # The level reads the lead of the row last asked for, so ask for one that is always the same.
    learner.encoder.run_row({}, 0.0, 0.0)
    return {
        "now": loop.level_at(near or 1.0),
        "seconds_ahead": distances,
        "values": list(map(loop.level_at, distances)),
    }
