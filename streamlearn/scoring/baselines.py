"""What can be predicted without any feature.

Each baseline's `learn` gives its guess before each of some rows, and after the last.
"""

from __future__ import annotations

import bisect
import functools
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


def widened(table: Floats, width: int, fill: float) -> Floats:
    more = width - table.shape[1]
    return np.pad(table, [(0, 0), (0, more)], constant_values=fill) if more > 0 else table


class LastValue:
    def __init__(self) -> None:
        self._value = 0.0

    def learn(self, targets: Floats, weights: Floats | None) -> Floats:
        guesses = np.append(self._value, targets)
        self._value = float(guesses[-1])
        return guesses

    def export(self) -> dict[str, Any]:
        return {"value": self._value}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._value = float(state["value"])


class RunningMean:
    """It counts sample weights."""

    def __init__(self) -> None:
        self._sum = self._rows = 0.0

    def learn(self, targets: Floats, weights: Floats | None) -> Floats:
        sums = running_sums(
            self._sum, targets * (_SHRINK if weights is None else _SHRINK * weights)
        )
        rows = running_sums(self._rows, np.ones(len(targets)) if weights is None else weights)
        self._sum, self._rows = float(sums[-1]), float(rows[-1])
        means: Floats = sums / (rows.clip(1e-200) * _SHRINK)
        return means

    def export(self) -> dict[str, Any]:
        return {"sum": self._sum, "rows": self._rows}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._sum, self._rows = float(state["sum"]), float(state["rows"])


class RunningShares:
    """Each class's share of the rows, after one imagined row of the mean weight for each."""

    def __init__(self) -> None:
        self._counts, self._rows = np.zeros(2), 0

    def learn(self, classes: Floats, weights: Floats | None) -> Floats:
        width = max(len(self._counts), int(classes.max(initial=0)) + 1)
        counts = np.zeros((width, len(classes) + 1))
        counts[: len(self._counts), 0] = self._counts
        counts[classes.astype(int), np.arange(1, len(classes) + 1)] = (
            1 if weights is None else weights
        )
        np.cumsum(counts, axis=1, out=counts)
        # Rows are added in order, so that the number of classes changes no rounding.
        totals, rows = functools.reduce(np.add, counts), self._rows + np.arange(len(classes) + 1)
        self._counts, self._rows = counts[:, -1].copy(), int(rows[-1])
        prior = np.where(totals > 0, totals / rows.clip(1), 1.0)
        is_known = (counts > 0) | (np.arange(width) < 2)[:, None]
        shares: Floats = ((counts + prior * is_known) / (totals + prior * is_known.sum(axis=0))).T
        return shares

    def absorb(self, other: RunningShares) -> None:
        width = max(len(self._counts), len(other._counts))
        self._counts = sum(widened(part._counts[None], width, 0.0)[0] for part in (self, other))  # type: ignore[assignment]
        self._rows += other._rows

    def export(self) -> dict[str, Any]:
        return {"counts": self._counts, "rows": self._rows}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._counts, self._rows = np.array(state["counts"], float).ravel(), int(state["rows"])
        if len(self._counts) < 2:
            raise ValueError("there are too few classes")


class RunningQuantile:
    """A quantile so far, from a sketch that holds no row: how many lay below each of some knots.

    Each refresh takes its next target, rounded, as a new knot, and drops the one least needed.
    """

    def __init__(self, share: float = 0.5):
        self._share = share
        self._knots: list[float] = []
        # For each knot in turn: the rows below it, and the rows up to it.
        self._ranks = np.zeros(0, np.int64)
        self._median = 0.0
        self._rows = 0
        self._last_refresh, self._next_refresh = 0, 1

    def learn(self, targets: Floats, weights: Floats | None) -> Floats:
        medians = np.empty(len(targets) + 1)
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
                middle = self._rows * self._share + np.array([-0.25, 0.25])
                self._median = sum(np.interp(middle, self._ranks, knots.repeat(2) / 2).tolist())
                self._last_refresh = self._rows
                self._next_refresh += max(1, int(self._rows * _REFRESH_SHARE))
        medians[-1] = self._median
        return medians

    def share_at(self, value: float) -> float:
        """About how many of the rows had just that value."""
        at = 2 * self._knots.index(value) if value in self._knots else None
        return 0.0 if at is None else float(self._ranks[at + 1] - self._ranks[at]) / self._rows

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
