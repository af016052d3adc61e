"""Baselines that predict without any feature.

Each baseline's `learn` gives its guess before each of some rows, and after the last.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine.tallies import MOST_KNOTS, new_sketch, running_quantiles, running_sums

_COUNTERS = ("rows", "last_refresh", "next_refresh")
# Targets are scaled by this power of two, which rounds nothing, so that their sum cannot overflow.
_SHRINK = 2.0**-64


def widened(table: Floats, width: int, fill: float) -> Floats:
    """Pad a table with columns of `fill`, up to `width`."""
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
    """The mean of the targets so far, weighted by their sample weights."""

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
        starts = widened(self._counts[None], width, 0.0)[0]
        amounts = 1.0 if weights is None else weights
        counts = np.array(
            [running_sums(n, (classes == at) * amounts) for at, n in enumerate(starts)]
        )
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
        self._sketch = new_sketch(share)

    def learn(self, targets: Floats, weights: Floats | None) -> Floats:
        return running_quantiles(self._sketch, targets)

    def share_at(self, value: float) -> float:
        """Estimate the share of the rows that had just that value."""
        state = self.export()
        ties = np.diff(state["ranks"])[::2][state["knots"] == value]
        return float(ties.sum()) / max(int(state["rows"]), 1)

    def export(self) -> dict[str, Any]:
        """Give the sketch. For each knot in turn, `ranks` has the rows below it and up to it."""
        sketch, count = self._sketch, int(self._sketch["count"])
        ranks = np.column_stack([sketch["below"], sketch["up_to"]])[:count].ravel().astype(np.int64)
        state = {name: int(sketch[name]) for name in _COUNTERS}
        return state | {
            "median": float(sketch["value"]),
            "knots": sketch["knots"][:count].copy(),
            "ranks": ranks,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Restore the sketch. Raise ValueError if it is invalid, as compiled code trusts it."""
        sketch, count = self._sketch, len(state["knots"])
        rows, last_refresh, next_refresh = (int(state[name]) for name in _COUNTERS)
        is_in_step = 0 <= rows < next_refresh < 2**62 and (count or last_refresh == rows)
        if count > MOST_KNOTS or not is_in_step:
            raise ValueError("the median is out of date")
        sketch["rows"], sketch["last_refresh"] = rows, last_refresh
        sketch["next_refresh"], sketch["value"] = next_refresh, float(state["median"])
        sketch["count"], sketch["knots"][:count] = count, state["knots"]
        sketch["below"][:count], sketch["up_to"][:count] = np.reshape(state["ranks"], (count, 2)).T
