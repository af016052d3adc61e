"""The fit whose residuals have the least bisquare scale. Up to half of the rows may be wrong.

After Salibian-Barrera and Yohai, "A fast algorithm for S-regression estimates" (2006).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from streamlearn_plugins.solvers.arrays import Floats, gram, inverse_of, weighted_quantile
from streamlearn_plugins.solvers.rank import squared_lengths
from streamlearn_plugins.solvers.starts import Search
from streamlearn_plugins.solvers.weighted_rows import WeightedRows

# With this reach, in scales, the scale of Gaussian noise is its standard deviation.
_REACH = 1.547645
_NORMAL_MAD = 0.6745
_SUBSETS, _FINALISTS = 500, 5
# Wide rows get fewer subsets and steps: each costs more, and few subsets are free of outliers.
_PRODUCTS_FOR_SUBSETS, _PRODUCTS_FOR_STEPS = 2e8, 2e9
_FEWEST_STEPS, _MOST_STEPS, _LEAST_FALL = 5, 50, 1e-4
_ROWS_FOR_CENTRE = 20
_MOST_SCALE_STEPS = 60


class Candidate(NamedTuple):
    w: Floats
    scale: float


def s_estimate(search: Search, share: float, floor: float) -> Floats:
    """Find the S-estimate from the search's starts and random subsets, ignoring any penalty.

    `share` and `floor` are as for `m_scale`.
    """
    rows = search.subsample
    products = len(rows) * rows.width**2
    steps = int(np.clip(_PRODUCTS_FOR_STEPS / products, _FEWEST_STEPS, _MOST_STEPS))

    def measured(w: Floats, guess: float = 0.0) -> Candidate:
        return Candidate(w, m_scale(rows.residuals(w), rows.weight, share, floor, guess))

    def refined(found: Candidate) -> Candidate:
        for _ in range(steps):
            if not found.scale:
                break
            before, moved = found, measured(_reweighted(rows, *found), found.scale)
            found = min(before, moved, key=_scale)
            if not moved.scale < before.scale * (1 - _LEAST_FALL):
                break
        return found

    def merit(found: Candidate) -> float:
        # A very tight cluster of remote rows lowers the scale of any fit through it, though such a
        # fit suits the central rows badly. With enough of those, they have an equal say.
        if len(rows) < _ROWS_FOR_CENTRE * rows.width:
            return _scale(found)
        r, weight = rows.residuals(found.w)[search.is_central], rows.weight[search.is_central]
        return _scale(found) * max(m_scale(r, weight, share, floor), floor)

    best: list[Candidate] = []
    middle = min((len(rows) + rows.width) // 2, len(rows) - 1)
    for w in _elemental_fits(
        rows, min(_SUBSETS, int(_PRODUCTS_FOR_SUBSETS / products)), search.random
    ):
        median = np.partition(abs(rows.residuals(w)), middle)[middle]
        w = _reweighted(rows, w, max(median, floor) / _NORMAL_MAD)
        # One pass shows whether the scale is under the worst finalist's, as it seldom is.
        if len(best) < _FINALISTS or (
            best[-1].scale and _mean_loss(rows.residuals(w), rows.weight, best[-1].scale) < share
        ):
            best = sorted([*best, measured(w)], key=_scale)[:_FINALISTS]
    found = min(map(refined, [*map(measured, search.starts), *best]), key=merit)
    recentred = _recentred(rows, found.w, found.scale or floor)
    return found.w if recentred is found.w else refined(measured(recentred)).w


def m_scale(r: Floats, weight: Floats, share: float, floor: float, guess: float = 0.0) -> float:
    """Find the scale at which the mean bisquare loss is `share`. Residuals up to `floor` are 0."""
    is_apart = ~(abs(r) <= floor)
    if weight @ is_apart <= share * weight.sum():
        return 0.0
    scale = guess or weighted_quantile(abs(r), weight, 1 - share)
    # Secant steps on the scale's logarithm, from the fixed-point iteration's step.
    slope, gap = 2.0, math.log(_mean_loss(r, weight, scale) / share)
    for _ in range(_MOST_SCALE_STEPS):
        if not abs(gap) > 1e-6:
            break
        step = min(max(gap / slope, -2.0), 2.0)
        scale *= math.exp(step)
        before, gap = gap, math.log(_mean_loss(r, weight, scale) / share)
        slope = max((before - gap) / step, slope / 4)
    return scale


def _scale(candidate: Candidate) -> float:
    return candidate.scale if candidate.scale >= 0 else math.inf


def _closeness(r: Floats, scale: float) -> Floats:
    """Map residuals to 1 at 0, falling to 0. The square is a row's weight; the cube, 1 - loss."""
    u = r / (_REACH * scale)
    u *= u
    return np.fmax(np.subtract(1, u, out=u), 0.0, out=u)


def _mean_loss(r: Floats, weight: Floats, scale: float) -> float:
    closeness = _closeness(r, scale)
    kept = np.einsum("i,i,i,i", closeness, closeness, closeness, weight)
    return max(1 - float(kept / weight.sum()), 1e-300)


def _reweighted(rows: WeightedRows, w: Floats, scale: float) -> Floats:
    """Take a step of weighted least squares. Undetermined directions do not move."""
    r = rows.residuals(w)
    weight = rows.weight * _closeness(r, scale) ** 2
    pull = rows.columns @ np.where(weight > 0, weight * r, 0.0)
    return w + inverse_of(gram(rows.columns, weight))[0](pull)


def _elemental_fits(rows: WeightedRows, count: int, rng: np.random.Generator) -> list[Floats]:
    """Fit exactly through random sets of `d` independent rows, however rare a level is.

    Elimination takes as its pivot the largest entry left in a column. With the rows scaled by
    widely spread random factors, that is a random row among those that add something new.
    """
    width, fits = rows.width, []
    table = np.vstack([rows.columns, rows.y])
    table /= np.sqrt(np.maximum(squared_lengths(rows.columns), 1e-100))
    for _ in range(count):
        odds = rows.weight / rng.exponential(size=len(rows))
        odds = np.maximum(odds / odds.max(), 1e-3)
        factors = lapack.dgetrf((table * (odds * odds * odds)).T, overwrite_a=True)[0]
        w, is_singular = lapack.dtrtrs(factors[:width, :width], factors[:width, width])
        if not is_singular and np.isfinite(w).all():
            fits.append(w)
    return fits


def _recentred(rows: WeightedRows, w: Floats, scale: float) -> Floats:
    """Move each rare level to its rows' median if that fits better, as it may sit on an outlier."""
    r = rows.residuals(w)
    for at, column in enumerate(rows.columns):
        if 0 < len(held := np.flatnonzero(column)) <= len(rows) / 2:
            weight, shift = (
                rows.weight[held],
                weighted_quantile(r[held] / column[held], rows.weight[held]),
            )
            moved = r[held] - shift * column[held]
            # Judged at thrice the scale, so that rows with ordinary errors count as fitted.
            if _mean_loss(moved, weight, 3 * scale) < 0.9 * _mean_loss(r[held], weight, 3 * scale):
                w, r[held] = w + shift * (np.arange(len(w)) == at), moved
    return w
