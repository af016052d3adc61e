"""What can be predicted without any feature. Each row's guess uses only the rows before it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SAMPLE_SIZE = 2**14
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
    """The median so far: exact at first, and later of a bounded random sample."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64(0)
        self._random = np.random.Generator(self._bits)
        self._sample = np.empty(_SAMPLE_SIZE)
        self._median = 0.0
        self._rows = 0
        self._next_refresh = 1

    def predict_then_learn(self, targets: Floats) -> Floats:
        medians = np.empty(len(targets))
        done = 0
        while done < len(targets):
            part = targets[done : done + self._next_refresh - self._rows]
            medians[done : done + len(part)] = self._median
            done += len(part)
            self._keep_some(part)
            if self._rows == self._next_refresh:
                sample = self._sample[: self._rows]
                # Asking for one place, rather than two, is many times faster.
                ordered = np.partition(sample, len(sample) // 2)
                lower, upper = ordered[: (len(sample) + 1) // 2].max(), ordered[len(sample) // 2]
                self._median = lower / 2 + upper / 2
                self._next_refresh += max(1, int(self._rows * _REFRESH_SHARE))
        return medians

    def export(self) -> dict[str, Any]:
        counts = {"rows": self._rows, "next_refresh": self._next_refresh}
        return {**counts, "median": float(self._median), "sample": self._sample[: self._rows]}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rows, self._next_refresh = state["rows"], state["next_refresh"]
        if self._next_refresh <= self._rows:
            raise ValueError("the median is out of date")
        self._median, self._sample[: self._rows] = state["median"], state["sample"]
        self._bits.advance(max(self._rows - _SAMPLE_SIZE, 0))

    def _keep_some(self, targets: Floats) -> None:
        """Reservoir sampling."""
        filling = targets[: max(_SAMPLE_SIZE - self._rows, 0)]
        self._sample[self._rows : self._rows + len(filling)] = filling
        rows = np.arange(self._rows + len(filling), self._rows + len(targets))
        self._rows += len(targets)
        slots = (self._random.random(len(rows)) * (rows + 1)).astype(int)
        self._sample[slots[slots < _SAMPLE_SIZE]] = targets[len(filling) :][slots < _SAMPLE_SIZE]
