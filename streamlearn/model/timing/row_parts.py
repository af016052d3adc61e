"""What the clock and the level add to one row, and the weights that go with them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.ordered_columns import held_columns
from streamlearn.engine.time_state import CLOCK, NO_COLUMN
from streamlearn.model.model import Model
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import purified
from streamlearn.model.timing.clock import Clock, as_date, clock_of
from streamlearn.model.timing.parts import TimeParts
from streamlearn.model.timing.reading import held_times
from streamlearn.model.timing.regression import latest_baseline, trust_of
from streamlearn.model.timing.trend import Trend, bend
from streamlearn.phrases import roughly
from streamlearn.schema import Dates

_ROUNDING = 1e-12


class Line(NamedTuple):
    """One part of an answer. A part that is no product has text for its value, and no weight."""

    name: str
    value: float | str
    weight: float | str
    contribution: float

    @classmethod
    def weighted(cls, name: str, value: float, weight: float) -> Line:
        return cls(name, value, weight, value * weight)


class RowParts:
    """The answer for a row is the sum of `intercept`, `terms`, `tables` and `lines`.

    The lines stand for the weights of `columns`. The tables see the columns that are in order at
    their `held` values. With many labels, `learner` must be that of the likeliest.
    """

    def __init__(
        self,
        model: Model,
        learner: NamedLoop,
        given: Mapping[Any, Any],
        numbers: Mapping[Hashable, float],
    ):
        self.lines: list[Line] = []
        self.columns: list[Hashable] = []
        self.held: dict[Hashable, float] = {}
        # If there is a clock, the row's dates as they are shown.
        self.dates: dict[Hashable, str | float] = {}
        self._learner, self._names = learner, list(learner.space.columns)
        if model.head.fit or not learner.loop.is_auto:
            self._read_weights(is_staged=True)
            return
        # The engine keeps the parts of the row that it answered last.
        answer = model.predict_row(given)
        if isinstance(answer, list):
            answer = max(answer)
        self._loop, self._stage = learner.loop, learner.loop.parts["time"]
        clock = clock_of(learner)
        time = numbers.get(clock.name, math.nan) if clock else math.nan
        self._is_usable = bool(self._stage["is_running"] and self._stage["is_usable"])
        self._is_on_curve = bool(
            clock and self._is_usable and Trend(self._stage, clock).is_on_curve(time)
        )
        self._is_staged = self._is_usable and not self._is_on_curve
        self._read_weights(self._is_staged)
        for name, kind in model.schema.kinds.items() if clock else ():
            if isinstance(kind, Dates) and kind.dated and name in numbers:
                self.dates[name] = as_date(numbers[name], kind.offset)
        self._add_level(answer, clock)
        moves = self._read_held(numbers)
        if clock and math.isfinite(time):
            self._add_clock(model, clock, time, given.get(clock.name), moves.pop(clock.name, 0.0))
        elif clock and clock.has_time:
            self.columns.append(clock.name)
        for name, move in moves.items():
            self._add(f"{name}, beyond its weight", "", move)

    def _read_weights(self, is_staged: bool) -> None:
        learner = self._learner
        self.terms = learner.terms() if is_staged else learner.steady_terms()
        self.tables = purified(learner.tables() if is_staged else learner.steady_tables())
        self.intercept = learner.intercept if is_staged else learner.steady_intercept()

    def _add(self, name: str, value: str, contribution: float) -> None:
        if abs(contribution) > _ROUNDING * abs(self.intercept):
            self.lines.append(Line(name, value, "", contribution))

    def _add_level(self, answer: float, clock: Clock | None) -> None:
        level = self._loop.parts["level"]
        if not level["is_awake"]:
            return
        distance = float(level["distance"])
        if distance < 0:
            where = "not the next row"
        elif clock and clock.is_date:
            where = f"{roughly(distance)} away"
        else:
            where = ""
        # A log link limits the answer, and that is no part of the level.
        loop = self._loop
        added = loop["level_part"] if loop["log_link"] else answer - loop["structure"]
        self.lines.append(Line("Level", where, "", float(added)))

    def _read_held(self, numbers: Mapping[Hashable, float]) -> dict[Hashable, float]:
        """Give what each held column adds that its weight does not tell."""
        loop, stage = self._learner.loop, self._stage
        if not (columns := held_columns(self._loop)):
            return {}
        centres, times, moves = loop.read_out().centres, held_times(loop), {}
        share = 1.0 - trust_of(stage) if self._is_staged else 1.0
        for column in columns:
            name = self._names[column]
            value = self.held[name] = float(self._loop.parts["held"]["numbers"][column])
            if math.isfinite(value):
                # On the curve, the history stands for all that the held columns add.
                seen = centres[column] if self._is_on_curve else value
                told = times.get(column, numbers[name])
                moves[name] = float(share * loop.slope(column) * (seen - told))
        for at in range(CLOCK + 1, VECTOR_WIDTH):
            if self._is_staged and stage["sources"][at] != NO_COLUMN:
                name = self._names[int(stage["sources"][at])]
                moves[name] = moves.get(name, 0.0) + bend(stage, at, numbers.get(name, 0.0))
        return moves

    def _add_clock(self, model: Model, clock: Clock, time: float, cell: Any, move: float) -> None:
        parts = TimeParts(model, self._learner, clock, self.terms, self.tables, self._is_staged)
        self.columns += parts.columns
        self.intercept += parts.constant
        folded = [table.name for table in parts.tables]
        self.tables = [table for table in self.tables if table.name not in folded]
        if self._is_on_curve:
            self.intercept += move + parts.trend.slope * (time - parts.trend.zero)
            self.intercept += latest_baseline(self._stage) - self._learner.loop.typical()
        trend = parts.trend.on_curve(time) if self._is_on_curve else parts.trend.on_line(time)
        trend += parts.shape_at(self.held.get(clock.name, time))
        written = clock.written(time)
        when = written if isinstance(written, str) else f"{written:,.15g}"
        self.lines.append(Line(f"Trend along {clock.name}", when, "", trend))
        if parts.seasons:
            zone = Dates.zone(cell)
            seasons = parts.seasons.at(time, clock.zone if math.isnan(zone) else zone)
            for name, added in seasons.items():
                self._add(f"{name.capitalize()} season" if name else "Faint seasons", "", added)
