"""The trend along the clock, which is 0 at the latest value learnt."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from streamlearn.engine.memory import Memory
from streamlearn.engine.stages.history import baseline_at
from streamlearn.engine.time_state import CLOCK, DAY, STRETCHES
from streamlearn.model.timing.clock import Clock
from streamlearn.model.timing.regression import latest_baseline, trust_of

# The trend is continued for this share of the span that was learnt.
_AHEAD = 0.25


def bend(stage: Memory, at: int, value: float) -> float:
    """Give what an ordered column adds beyond its range, over what its weight alone would."""
    if not (stage["is_running"] and stage["is_solved"] and stage["is_ordered"][at]):
        return 0.0
    own = value - stage["origins"][at]
    beyond = own - np.clip(own, stage["lowest"][at], stage["highest"][at])
    return float(beyond * (stage["far_weights"][at] - trust_of(stage) * stage["weights"][at]))


class Trend:
    """A straight line that bends where the learnt range ends. A plain number has a curve inside."""

    def __init__(self, stage: Memory, clock: Clock, slope: float):
        self._stage, self._clock, self.slope = stage, clock, slope
        self._origin = float(stage["origins"][CLOCK])
        # The engine's own functions read the history by attribute.
        fields = ("count", "doublings", "filled", "mass", "clock", "baseline")
        history = stage.parts["history"]
        self._history: Any = SimpleNamespace(**{name: history[name] for name in fields})

    def is_on_curve(self, value: float) -> bool:
        """Say whether the history answers for this value, in place of the regression."""
        stage, own = self._stage, value - self._origin
        if self._clock.has_time or not (stage["is_running"] and stage["is_solved"]):
            return False
        last, lowest, highest = stage["tick_last"], stage["lowest"][CLOCK], stage["highest"][CLOCK]
        is_behind = (own - last) * last < 0 and lowest <= own <= highest
        return bool(is_behind and np.isfinite(baseline_at(self._history, own)))

    def on_line(self, value: float) -> float:
        """Give the regression's trend at a value of the clock."""
        # The steady model's share of the slope ends where its column is held.
        inside = float(np.clip(value, *self._clock.reach))
        line = self.slope * (inside - self.zero)
        staged = trust_of(self._stage) * float(self._stage["weights"][CLOCK])
        return line + staged * (value - inside) + bend(self._stage, CLOCK, value)

    def on_curve(self, value: float) -> float:
        """Give the history's trend at a value of the clock."""
        return float(baseline_at(self._history, value - self._origin)) - latest_baseline(
            self._stage
        )

    @property
    def zero(self) -> float:
        """Give the value of the clock at which the line is 0."""
        if not trust_of(self._stage):
            return self._clock.latest
        return self._origin + float(self._stage["tick_last"])

    def as_json(self, least: float) -> dict[str, Any] | None:
        """Describe the trend over the rows learnt and beyond. None if it stays within `least`."""
        clock = self._clock
        end = clock.latest + _AHEAD * (clock.latest - clock.first)
        past = np.linspace(clock.first, clock.latest, STRETCHES + 1).tolist()
        values = [self.on_curve(at) if self.is_on_curve(at) else self.on_line(at) for at in past]
        ahead = [self.on_line(clock.latest), self.on_line(end)]
        if end == clock.latest or not np.ptp([*values, *ahead]) > least:
            return None
        if not clock.has_time:
            # The curve begins only where the stage did, and the line before it is no guide.
            kept = [at for at, value in enumerate(past[:-1]) if self.is_on_curve(value)]
            if kept:
                past, values = ([part[at] for at in [*kept, -1]] for part in (past, values))
        unit = DAY if clock.is_date else 1.0
        return {
            "per": "day" if clock.is_date else "unit",
            "slope": unit * self.slope,
            "slope_ahead": unit * (ahead[1] - ahead[0]) / (end - clock.latest),
            "points": list(map(clock.written, past)),
            "values": values,
            "points_ahead": list(map(clock.written, (clock.latest, end))),
            "values_ahead": ahead,
        }
