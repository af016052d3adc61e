"""What can be predicted without any feature. Each row's guess uses only the rows before it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SAMPLE_SIZE = 2**14
# The median is found again whenever the rows have grown by this share.
_REFRESH_SHARE = 1 / 128


class RunningMean:
    """The mean so far, counting `prior_rows` imagined rows that hold `prior`."""

    def __init__(self, prior: float = 0.0, prior_rows: int = 0):
        self._mean, self._rows = prior, prior_rows

    def predict_then_learn(self, targets: Floats) -> Floats:
        rows = self._rows + np.arange(1, len(targets) + 1)
        # Dividing first keeps the sum in range.
        sums = np.cumsum(targets / rows[-1] - self._mean / rows[-1])
        means = np.concatenate([[self._mean], self._mean + sums * (rows[-1] / rows)])
        self._mean, self._rows = means[-1], rows[-1]
        return means[:-1]


class RunningMedian:
    """The median so far: exact at first, and later of a bounded random sample."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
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
                middle = [(len(sample) - 1) // 2, len(sample) // 2]
                lower, upper = np.partition(sample, middle)[middle]
                self._median = lower / 2 + upper / 2
                self._next_refresh += max(1, int(self._rows * _REFRESH_SHARE))
        return medians

    def _keep_some(self, targets: Floats) -> None:
        """Reservoir sampling."""
        first, self._rows = self._rows, self._rows + len(targets)
        if self._rows <= _SAMPLE_SIZE:
            self._sample[first : self._rows] = targets
            return
        rows = np.arange(first, self._rows)
        drawn = (self._random.random(len(rows)) * (rows + 1)).astype(int)
        slots = np.where(rows < _SAMPLE_SIZE, rows, drawn)
        self._sample[slots[slots < _SAMPLE_SIZE]] = targets[slots < _SAMPLE_SIZE]
