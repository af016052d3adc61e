"""Records the baseline along a clock that is a plain number, for rows within its range.

Such a number may be a feature by which the rows were sorted, and then later rows come back to it.
"""

from __future__ import annotations

from streamlearn.engine.stages.basics import NAN, TINY
from streamlearn.engine.time_state import STRETCHES, History

FIRST_LENGTH = 8
# Before the first stretch, the line runs through it and this one. No line is followed for more
# than so many times its own length.
LEVER, REACH = 3, 3.0


def add_to_history(history: History, clock: float, baseline: float, weight: float) -> None:
    if history.count == 0 or history.filled >= FIRST_LENGTH << history.doublings:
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


def baseline_at(history: History, clock: float) -> float:
    """Interpolate the baseline at a value of the clock. Give NaN far outside the history."""
    # The last stretch may hold a single row.
    last = history.count - 1 - (2 * history.filled < FIRST_LENGTH << history.doublings)
    if last < LEVER:
        return NAN
    direction, before = _mean_clock(history, last) - _mean_clock(history, 0), 0
    while before + 1 < last and (clock - _mean_clock(history, before + 1)) * direction > 0.0:
        before += 1
    is_earlier = (clock - _mean_clock(history, 0)) * direction < 0.0
    after = LEVER if is_earlier else before + 1
    start, end = _mean_clock(history, before), _mean_clock(history, after)
    share = (clock - start) / (end - start) if end != start else 0.5
    first = history.baseline[before] / history.mass[before]
    line = first + share * (history.baseline[after] / history.mass[after] - first)
    return line if abs(share - 0.5) < REACH else NAN


def _mean_clock(history: History, at: int) -> float:
    return history.clock[at] / history.mass[at]


def _join_in_pairs(history: History) -> None:
    for at in range(STRETCHES // 2):
        history.mass[at] = history.mass[2 * at] + history.mass[2 * at + 1]
        history.clock[at] = history.clock[2 * at] + history.clock[2 * at + 1]
        history.baseline[at] = history.baseline[2 * at] + history.baseline[2 * at + 1]
    history.count = STRETCHES // 2
    history.doublings += 1
