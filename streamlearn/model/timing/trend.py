"""The trend along the clock, which is 0 at the latest value learnt."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Loop
from streamlearn.engine.time_state import CLOCK, DAY, STRETCHES
from streamlearn.model.timing.clock import Clock
from streamlearn.model.timing.reading import timing_of
from streamlearn.model.timing.regression import latest_baseline, trust_of

# The trend is continued for this share of the span that was learnt.
_AHEAD = 0.25


def trend_zero(loop: Loop, clock: Clock) -> float:
    """Give the value of the clock at which the trend is 0."""
    stage = loop.parts["time"]
    return float(stage["origins"][CLOCK] + stage["tick_last"]) if trust_of(stage) else clock.latest


def trend_curve(loop: Loop, clocks: Floats) -> Floats:
    """Give the trend where the history of a plain number answers for it, and NaN elsewhere."""
    if not (timing := timing_of(loop)):
        return clocks * np.nan
    return timing.on_curve(clocks) + loop.typical() - latest_baseline(loop.parts["time"])


def describe_trend(loop: Loop, clock: Clock, slope: float, least: float) -> dict[str, Any] | None:
    """Describe the trend over the rows learnt and beyond. None if it stays within `least`.

    It is a straight line that bends where the learnt range ends. A plain number has a curve inside.
    """
    end, timing = clock.latest + _AHEAD * (clock.latest - clock.first), timing_of(loop)
    points = np.append(np.linspace(clock.first, clock.latest, STRETCHES + 1), end)
    zero, curve = trend_zero(loop, clock), trend_curve(loop, points)
    # The steady model's share of the slope ends where its column is held.
    own_slope = slope - timing.slopes[clock.column] if timing else slope
    line: Floats = own_slope * (points.clip(*clock.reach) - zero)
    if timing:
        numbers = np.full((len(points) + 1, len(timing.slopes)), np.nan)
        numbers[:, clock.column] = np.append(points, zero)
        added = timing.ramps.at(numbers).sum(axis=1)
        line += added[:-1] - added[-1]
    values, ahead = np.where(np.isnan(curve), line, curve)[:-1], line[-2:].tolist()
    if end == clock.latest or not np.ptp([*values, *ahead]) > least:
        return None
    # The curve begins only where the stage did, and the line before it is no guide.
    on_curve = np.flatnonzero(~np.isnan(curve[:-2]))
    kept = np.append(on_curve, STRETCHES) if len(on_curve) else np.arange(STRETCHES + 1)
    unit = DAY if clock.is_date else 1.0
    return {
        "per": "day" if clock.is_date else "unit",
        "slope": unit * slope,
        "slope_ahead": unit * (ahead[1] - ahead[0]) / (end - clock.latest),
        "points": list(map(clock.written, points[kept].tolist())),
        "values": values[kept].tolist(),
        "points_ahead": list(map(clock.written, (clock.latest, end))),
        "values_ahead": ahead,
    }
