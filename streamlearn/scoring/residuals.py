"""How a run's errors were distributed, in fixed memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.scoring.label_scores import margins_of

# A bin is a float's sign, its exponent and 6 more bits: at most 1.6% wide, at any scale.
_DROPPED_BITS = np.uint64(46)
_BINS = 2**18
_GREATEST = np.finfo(float).max / 2


class FarResiduals(NamedTuple):
    """The tail of the errors' distribution: `rows[i]` errors were at least `sizes[i]`."""

    sizes: Floats
    rows: Integers


class Groups(NamedTuple):
    """Rows in order of margin: each group's rows, mean of some score, and positive labels."""

    rows: Integers
    scores: Floats
    positives: Integers


class Residuals:
    """A histogram of every row, not a sample, so that the rarest error is in it.

    It holds target less prediction or, if `binary`, margins and their labels.
    """

    def __init__(self, binary: bool = False):
        self.binary = binary
        self._counts = np.zeros(_BINS, np.int64)
        self._positives = np.zeros(_BINS, np.int64)
        self.largest = 0.0

    @property
    def rows(self) -> int:
        return int(self._counts.sum())

    def add(self, targets: Floats, outputs: Floats) -> None:
        """Count some scored rows. With labels, they are about the class 0 against the others."""
        predictions = outputs if outputs.ndim == 1 else outputs[:, 0]
        if self.binary and outputs.shape[1:] > (2,):
            predictions = margins_of(outputs)[:, 0]
        with np.errstate(over="ignore"):
            values = predictions if self.binary else targets - predictions
        values = np.clip(values, -_GREATEST, _GREATEST, dtype=float)
        bins = (values.view(np.uint64) >> _DROPPED_BITS).view(np.int64)
        np.add.at(self._counts, bins, 1)
        if self.binary:
            np.add.at(self._positives, bins[targets == 0], 1)
        self.largest = max(self.largest, float(abs(values).max(initial=0.0)))

    def __iadd__(self, other: Residuals) -> Residuals:
        self._counts += other._counts
        self._positives += other._positives
        self.largest = max(self.largest, other.largest)
        return self

    def tail(self, sign: int = 0) -> FarResiduals:
        """Count exactly the far errors: the positive ones, the negative ones, or for 0 all."""
        above, below = self._counts.reshape(2, -1)
        counts = above * (sign >= 0) + below * (sign <= 0)
        used = np.flatnonzero(counts)
        return FarResiduals(_edges(used), np.cumsum(counts[used][::-1])[::-1])

    def quantile(self, share: float) -> float:
        """Find the size that `share` of the errors do not exceed, to within a bin's width."""
        sizes, rows = self.tail()
        return float(sizes[rows[0] - rows < share * rows[0]][-1])

    def groups(self, count: int, score: Callable[[Floats], Floats]) -> Groups:
        """Split the rows into up to `count` even groups. `score` is a function of the margin."""
        used = np.flatnonzero(self._counts)
        margins = (_edges(used) + _edges(used + 1)) / 2
        order = np.argsort(margins)
        rows, positives = self._counts[used[order]], self._positives[used[order]]
        group = (np.cumsum(rows) - rows) * count // rows.sum()
        starts = np.flatnonzero(np.diff(group, prepend=-1))
        sizes = np.add.reduceat(rows, starts)
        shares = rows / np.repeat(sizes, np.diff(starts, append=len(rows)))
        scores = np.add.reduceat(shares * score(margins[order]), starts)
        return Groups(sizes, scores, np.add.reduceat(positives, starts))


def _edges(bins: NDArray[np.intp]) -> Floats:
    """Give each bin's end that is nearer to zero."""
    return (bins.astype(np.uint64) << _DROPPED_BITS).view(float)
