"""The baseline along a clock that is a plain number, for rows that lie within its range.

Such a number may be a feature by which the rows were sorted, and then later rows come back to it.
"""

from __future__ import annotations

from streamlearn.engine.stages.basics import TINY
from streamlearn.engine.time_state import CLOCK, STRETCHES, History, TimeStage

_FIRST_LENGTH = 8


def add_to_history(history: History, clock: float, baseline: float, weight: float) -> None:
    if history.count == 0 or history.filled >= _FIRST_LENGTH << history.doublings:
        if history.count == STRETCHES:
            _join_in_pairs(history)
        at = history.count
        history.mass[at], history.clock[at], history.baseline[at] = TINY, 0.0, 0.0
        history.count, history.filled = at + 1, 0
    at = history.count - 1
    history.filled += 1
    history.mass[at] += weight
    history.clock[at] += weight * clock
    history.baseline[at] += weight * baseline


def is_in_history(stage: TimeStage, clock: float) -> bool:
    """Say whether the clock has been past this value, and far enough to draw a line through it."""
    return stage.history.count > 2 and stage.lowest[CLOCK] < clock < stage.highest[CLOCK]


def baseline_at(history: History, clock: float) -> float:
    """Interpolate between the stretches on either side, or extend the line of the nearest two."""
    at, last = 0, history.count - 1
    # The last stretch may hold a single row.
    last -= 2 * history.filled < _FIRST_LENGTH << history.doublings
    direction = _mean_clock(history, last) - _mean_clock(history, 0)
    while at + 1 < last and (clock - _mean_clock(history, at + 1)) * direction > 0.0:
        at += 1
    start, end = _mean_clock(history, at), _mean_clock(history, at + 1)
    share = (clock - start) / (end - start) if end != start else 0.5
    before = history.baseline[at] / history.mass[at]
    return before + share * (history.baseline[at + 1] / history.mass[at + 1] - before)


def _mean_clock(history: History, at: int) -> float:
    return history.clock[at] / history.mass[at]


def _join_in_pairs(history: History) -> None:
    for at in range(STRETCHES // 2):
        history.mass[at] = history.mass[2 * at] + history.mass[2 * at + 1]
        history.clock[at] = history.clock[2 * at] + history.clock[2 * at + 1]
        history.baseline[at] = history.baseline[2 * at] + history.baseline[2 * at + 1]
    history.count = STRETCHES // 2
    history.doublings += 1
