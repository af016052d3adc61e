"""Where to start the descent. Least absolute deviations alone is captured by leverage points."""

from __future__ import annotations

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats, ranked
from streamlearn_plugins.solvers.descent import Minimum, descend, objective, truncate
from streamlearn_plugins.solvers.interior import solve_in_full
from streamlearn_plugins.solvers.rank import squared_lengths
from streamlearn_plugins.solvers.rows import Rows

_EXACT_FITS = 200
_EXACT_FITS_FINISHED = 5
# With more columns, a random subset is seldom free of outliers, and costs more to fit.
_WIDEST_EXACT_FIT = 30
_TRIAL_ROUNDS = 2


class Search:
    """Several starts for one set of rows. Many rows are tried out on a sample of them."""

    def __init__(self, rows: Rows, random: np.random.Generator) -> None:
        self.rows, self._random = rows, random
        size = max(1000, 50 * rows.width)
        self._trial = rows.sample(size, random) if len(rows) > 2 * size else rows
        self.starts = _weighted_fits(self._trial)

    def minimise(self, alpha: float) -> Minimum:
        """The least of the local minima that the starts lead to."""
        rows, trial = self.rows, self._trial
        if trial is rows:
            starts = _distinct([*self.starts, *_exact_fits(rows, alpha, self._random)])
            return min((descend(rows, alpha, w) for w in starts), key=lambda m: m.objective)
        tried = (descend(trial, alpha, w, _TRIAL_ROUNDS).w for w in self.starts)
        return descend(rows, alpha, min(tried, key=lambda w: objective(rows, alpha, w)))


def _weighted_fits(rows: Rows) -> list[Floats]:
    """Least absolute deviations, then with remote rows played down, then without them."""
    plain = solve_in_full(rows, np.zeros(rows.width)).w
    remoteness = _remoteness(rows)
    usual = ranked(remoteness, rows.weight)
    central = remoteness <= usual
    if central.all():
        return [plain]
    damped = np.divide(usual, remoteness, out=np.ones(len(rows)), where=~central)
    # Rows with next to no weight would only make the interior point's scales extreme.
    damped[damped < 1e-12] = 0
    factors = (damped, central.astype(float))
    return [plain, *(solve_in_full(rows.rebalanced(factor), plain).w for factor in factors)]


def _remoteness(rows: Rows) -> Floats:
    """Each row's squared distance from the medians, in median deviations."""
    scores = np.zeros(rows.columns.shape)
    for column, score in zip(rows.columns, scores, strict=True):
        deviation = abs(column - ranked(column, rows.weight))
        if (apart := deviation > 0).any():
            score[:] = deviation / -ranked(-deviation[apart], rows.weight[apart])
    return squared_lengths(scores)


def _exact_fits(rows: Rows, alpha: float, random: np.random.Generator) -> list[Floats]:
    """The best few of many fits through `d` random rows. Some global minimum is such a fit."""
    if not 0 < rows.width < min(len(rows), _WIDEST_EXACT_FIT + 1):
        return []
    draws = random.random((_EXACT_FITS, len(rows))).argpartition(rows.width)[:, : rows.width]
    subsets = np.unique(np.sort(draws), axis=0)
    matrices, targets = rows.columns.T[subsets], rows.y[subsets]
    regular = np.linalg.slogdet(matrices).logabsdet > -25
    fits = np.linalg.solve(matrices[regular], targets[regular, :, None])[..., 0]
    candidates = [rows.penalty.into_ball(w) for w in fits if np.isfinite(w).all()]
    if not candidates:
        return []
    values = truncate(abs(rows.y - np.array(candidates) @ rows.columns), alpha) @ rows.weight
    values += [rows.penalty.value(w) for w in candidates]
    return [candidates[i] for i in np.argsort(values, kind="stable")[:_EXACT_FITS_FINISHED]]


def _distinct(starts: list[Floats]) -> list[Floats]:
    return [
        w
        for i, w in enumerate(starts)
        if not any((abs(w - earlier) <= 1e-9 * abs(w).max()).all() for earlier in starts[:i])
    ]
