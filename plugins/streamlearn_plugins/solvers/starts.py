"""Where to start the descent. Least absolute deviations alone is captured by leverage points."""

from __future__ import annotations

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats, weighted_quantile
from streamlearn_plugins.solvers.descent import MOST_ROUNDS, Minimum, descend, objective
from streamlearn_plugins.solvers.interior import solve_in_full
from streamlearn_plugins.solvers.rank import squared_lengths
from streamlearn_plugins.solvers.vertices import best_random_fits, exchange
from streamlearn_plugins.solvers.weighted_rows import WeightedRows

_SUBSAMPLE_ROUNDS = 2


class Search:
    """Several starting fits for one set of rows. With many rows, they are fitted to a sample."""

    def __init__(self, rows: WeightedRows, random: np.random.Generator) -> None:
        self.rows, self.random = rows, random
        size = max(1000, 50 * rows.width)
        self.subsample = rows.sample(size, random) if len(rows) > 2 * size else rows
        remoteness = _remoteness(self.subsample)
        usual = weighted_quantile(remoteness, self.subsample.weight)
        # The sampled rows whose features are nearest to the medians: half of them, or more if tied.
        self.is_central = remoteness <= usual
        self.starts = _weighted_fits(self.subsample, remoteness, usual)

    def minimise(self, alpha: float, rough: bool = False) -> Minimum:
        """Descend from each start, and return the best local minimum.

        If `rough`, a descent over many rows stops after a round: near enough to start another.
        """
        rows, subsample = self.rows, self.subsample
        if subsample is rows and not rows.is_wide:
            starts = [*self.starts, *best_random_fits(rows, alpha, self.random)]
            starts = _distinct(rows, starts, 1e-9 * min(1 / alpha, 1))
            found = min((descend(rows, alpha, w) for w in starts), key=lambda m: m.objective)
            swapped = exchange(rows, alpha, found.w)
            return found if swapped is found.w else descend(rows, alpha, swapped)
        # Starts that agree on every row to a quarter of the cutoff ignore much the same rows.
        starts = _distinct(subsample, self.starts, 0.25 / alpha)
        best = starts[0]
        if len(starts) > 1:
            tried = (descend(subsample, alpha, w, _SUBSAMPLE_ROUNDS).w for w in starts)
            best = min(tried, key=lambda w: objective(rows, alpha, w))
        return descend(rows, alpha, best, 1 if rough and subsample is not rows else MOST_ROUNDS)


def _weighted_fits(rows: WeightedRows, remoteness: Floats, usual: float) -> list[Floats]:
    """Fit least absolute deviations to all rows, with remote ones damped, and without them."""
    plain = solve_in_full(rows, np.zeros(rows.width)).w
    central = remoteness <= usual
    if central.all():
        return [plain]
    damped = np.divide(usual, remoteness, out=np.ones(len(rows)), where=~central)
    # Rows with next to no weight would only make the interior point's scales extreme.
    damped[damped < 1e-12] = 0
    factors = (damped, central.astype(float))
    return [plain, *(solve_in_full(rows.rebalanced(factor), plain).w for factor in factors)]


def _remoteness(rows: WeightedRows) -> Floats:
    """Compute each row's squared distance from the medians, in median deviations."""
    scores = np.zeros(rows.columns.shape)
    for column, score in zip(rows.columns, scores, strict=True):
        deviation = abs(column - weighted_quantile(column, rows.weight))
        if (apart := deviation > 0).any():
            score[:] = deviation / -weighted_quantile(-deviation[apart], rows.weight[apart])
    return squared_lengths(scores)


def _distinct(rows: WeightedRows, starts: list[Floats], tolerance: float) -> list[Floats]:
    kept: list[Floats] = []
    for w in starts:
        if not any(abs((w - other) @ rows.columns).max() <= tolerance for other in kept):
            kept.append(w)
    return kept
