"""An interval on the progressive risk that holds at every row at once."""

from __future__ import annotations

import bisect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.engine.tallies import totals_after
from streamlearn.errors import UsageError

DEFAULT_DELTA = 0.05

# Losses are tallied by the leading bits of their floats, which rounds them down by under 0.4%.
_DROPPED_BITS = 44
_LEAST_LOSS, _GREATEST_LOSS = 2.0**-64, 2.0**128
_FIRST_BIN, _LAST_BIN = (
    np.array([_LEAST_LOSS, _GREATEST_LOSS]).view(np.int64) >> _DROPPED_BITS
).tolist()


class RiskInterval:
    """Bounds the mean expected loss of a learner, from its losses before each update.

    With probability `1 - delta` the bounds hold after every row, for any learner and any step.
    With `λ_j = 2^-j / scale` and `c = log(2 levels / delta)`, after `t` losses `L`:

        lower = max_j (Σ log1p(λ_j L) - c) / (λ_j t)
        upper = mean(L) + min_j (λ_j V / 2 + c / λ_j) / t

    The lower end assumes nothing. The upper end needs `V = t v` for a known bound `v` on the
    second moment; without one it takes `V = Σ L²`, which is a heuristic. The method follows Wang
    and Ramdas, *Catoni-style confidence sequences for heavy-tailed mean estimation*.

    Parameters
    ----------
    scale, levels
        The grid of λ, which must not be chosen from the losses. The default serves losses from
        about 1e-10 to 1e24, and is about 15% wider than 16 levels at the right scale.

    Examples
    --------
    >>> interval = RiskInterval(scale=1, levels=16)
    >>> interval.add([0.5, 1.5] * 500)
    >>> [round(end, 3) for end in interval.ends(second_moment=2)]
    [0.878, 1.166]
    """

    def __init__(self, scale: float = 2.0**-32, levels: int = 128):
        self._rates = 0.5 ** np.arange(levels) / scale
        self._counts = np.zeros(_LAST_BIN - _FIRST_BIN + 2, np.int64)
        self._sums = np.zeros(2)
        self._is_valid = True

    def add(self, losses: ArrayLike) -> None:
        """Add the next losses, in order."""
        values = np.ascontiguousarray(losses, float)
        self._is_valid &= bool(values.min(initial=0.0) >= 0.0)
        bins = (values.view(np.int64) >> _DROPPED_BITS).clip(_FIRST_BIN - 1, _LAST_BIN)
        np.add.at(self._counts, bins - (_FIRST_BIN - 1), 1)
        with np.errstate(over="ignore", invalid="ignore"):
            parts = values, np.square(values)
            self._sums[:] = totals_after(np.array([len(values)]), self._sums, parts)[:, 0]

    def ends(
        self, delta: float = DEFAULT_DELTA, second_moment: float | None = None
    ) -> tuple[float, float]:
        """Compute the lower and the upper end, which hold with chance `1 - delta`.

        `second_moment` is a known bound on the mean squared loss, which makes the upper end
        rigorous. Both ends are NaN if a loss was negative or undefined.
        """
        if not 0 < delta < 1 or not (second_moment is None or second_moment >= 0):
            raise UsageError("delta lies between 0 and 1, and a second moment is not negative.")
        if not self._is_valid:
            return math.nan, math.nan
        if not (rows := int(self._counts.sum())):
            return 0.0, math.inf
        rates, price = self._rates, self._price(delta)
        bins = np.flatnonzero(self._counts[1:])
        floors = ((bins + _FIRST_BIN) << _DROPPED_BITS).view(np.float64)
        counts = self._counts[1:][bins]

        def lower_at(level: int) -> float:
            gain = (np.log1p(rates[level] * floors) * counts).sum()
            return float((gain - price) / (rates[level] * rows))

        # A concave function over a linear one has a single peak.
        levels = range(len(rates) - 1)
        peak = bisect.bisect(levels, False, key=lambda at: lower_at(at) >= lower_at(at + 1))
        squares = self._sums[1] if second_moment is None else rows * second_moment
        return max(lower_at(peak), 0.0), float(self._sums[0] + self._margin(squares, delta)) / rows

    def _margin(self, squares: float, delta: float) -> float:
        """Give how far a sum may lie from its expectation, going by its terms' summed squares."""
        with np.errstate(over="ignore"):
            return float(np.min(self._rates * squares / 2 + self._price(delta) / self._rates))

    def _price(self, delta: float) -> float:
        return math.log(2 * len(self._rates) / delta)

    def _absorb(self, other: RiskInterval) -> None:
        self._counts += other._counts
        self._sums += other._sums
        self._is_valid &= other._is_valid

    def _export(self) -> dict[str, Any]:
        bins = np.flatnonzero(self._counts)
        tally = {"bins": bins, "counts": self._counts[bins]}
        return {**tally, "sums": self._sums.copy(), "is_valid": self._is_valid}

    def _restore(self, state: Mapping[str, Any]) -> None:
        self._counts[state["bins"]] = state["counts"]
        self._sums[:], self._is_valid = state["sums"], state["is_valid"]
