"""What can be predicted without any feature. Each row's guess uses only the rows before it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_KNOTS = 32
# The median is found again whenever the rows have grown by this share.
_REFRESH_SHARE = 1 / 128
# Exact, and keeps a sum of targets in range.
_SHRINK = 2.0**-64


def running_sums(start: float, values: Floats) -> Floats:
    """`start`, and the total after each value. Adding in order makes batching irrelevant."""
    sums = np.concatenate([[start], values])
    return np.cumsum(sums, out=sums)


class RunningMean:
    """The mean so far, counting `prior_rows` imagined rows that hold `prior`."""

    def __init__(self, prior: float = 0.0, prior_rows: int = 0):
        self._sum, self._rows = prior * prior_rows * _SHRINK, prior_rows

    def predict_then_learn(self, targets: Floats) -> Floats:
        sums = running_sums(self._sum, targets * _SHRINK)
        rows = np.arange(self._rows, self._rows + len(targets), dtype=float).clip(min=1)
        self._sum, self._rows = float(sums[-1]), self._rows + len(targets)
        means: Floats = sums[:-1] / (rows * _SHRINK)
        return means

    def export(self) -> dict[str, Any]:
        return {"sum": self._sum, "rows": self._rows}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._sum, self._rows = state["sum"], state["rows"]


class RunningMedian:
    """The median so far, from a sketch that holds no row: how many lay below each of some knots.

    Each refresh takes its next target, rounded, as a new knot, and drops the one least needed.
    """

    def __init__(self) -> None:
        self._knots: list[float] = []
        # For each knot in turn: the rows below it, and the rows up to it.
        self._ranks = np.zeros(0, np.int64)
        self._median = 0.0
        self._rows = 0
        self._last_refresh, self._next_refresh = 0, 1

    def predict_then_learn(self, targets: Floats) -> Floats:
        medians = np.empty(len(targets))
        done = 0
        while done < len(targets):
            part = targets[done : done + self._next_refresh - self._rows]
            medians[done : done + len(part)] = self._median
            if self._rows == self._last_refresh:
                self._add_knot(float(part[0]))
            done, self._rows = done + len(part), self._rows + len(part)
            part, knots = np.sort(part), np.array(self._knots)
            self._ranks[::2] += part.searchsorted(knots, "left")
            self._ranks[1::2] += part.searchsorted(knots, "right")
            if self._rows == self._next_refresh:
                middle = [self._rows / 2 - 0.25, self._rows / 2 + 0.25]
                self._median = sum(np.interp(middle, self._ranks, knots.repeat(2) / 2).tolist())
                self._last_refresh = self._rows
                self._next_refresh += max(1, int(self._rows * _REFRESH_SHARE))
        return medians

    def export(self) -> dict[str, Any]:
        refreshes = {"last_refresh": self._last_refresh, "next_refresh": self._next_refresh}
        sketch = {"knots": np.array(self._knots), "ranks": self._ranks.copy()}
        return {"rows": self._rows, "median": self._median, **refreshes, **sketch}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rows, self._median = int(state["rows"]), float(state["median"])
        self._last_refresh = int(state["last_refresh"])
        self._next_refresh = int(state["next_refresh"])
        self._knots = list(map(float, state["knots"]))
        self._ranks = np.array(state["ranks"], np.int64).reshape(2 * len(self._knots))
        if self._next_refresh <= self._rows or not (
            self._knots or self._last_refresh == self._rows
        ):
            raise ValueError("the median is out of date")

    def _add_knot(self, target: float) -> None:
        knots, ranks = self._knots, self._ranks.tolist()
        at = bisect.bisect(knots, target)
        distance = min(
            (abs(target - knot) for knot in knots[max(at - 1, 0) : at + 1]), default=target
        )
        if distance and math.isfinite(distance):
            target = round(target, 2 - math.ceil(math.log10(abs(distance))))
        if target in knots:
            return
        at = bisect.bisect(knots, target)
        rank = self._rows if at else 0
        if 0 < at < len(knots):
            share = (target / 2 - knots[at - 1] / 2) / (knots[at] / 2 - knots[at - 1] / 2 or 1.0)
            rank = round(ranks[2 * at - 1] + share * (ranks[2 * at] - ranks[2 * at - 1]))
        knots.insert(at, target)
        ranks[2 * at : 2 * at] = rank, rank
        if len(knots) > _MOST_KNOTS:
            inner = (n for n in range(1, _MOST_KNOTS) if n != at)
            least = min(inner, key=lambda n: ranks[2 * n + 2] - ranks[2 * n - 1])
            del knots[least], ranks[2 * least : 2 * least + 2]
        self._ranks = np.array(ranks, np.int64)
