"""Exact fits to many rows: solve for those near the fit, and verify that the rest keep their side.

After Portnoy and Koenker, "The Gaussian hare and the Laplacian tortoise" (1997).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamlearn_plugins.solvers.arrays import Floats, Indices, mapped
from streamlearn_plugins.solvers.interior import Solution, solve_in_full
from streamlearn_plugins.solvers.newton import approach
from streamlearn_plugins.solvers.weighted_rows import GAP, WeightedRows

_TRIES_PER_SIZE = 4
_TIED = 1e-9
_FARTHEST = float(np.finfo(np.float32).max)

Mask = NDArray[np.bool_]


def is_large(rows: WeightedRows) -> bool:
    return rows.width > 0 and len(rows) > max(100 * rows.width, 2000)


def working_size(rows: WeightedRows) -> int:
    return max(20 * rows.width, math.isqrt(len(rows) * rows.width))


def solve_afresh(rows: WeightedRows, random: np.random.Generator) -> Solution:
    """Minimise the rows' objective without a starting point."""
    w = np.zeros(rows.width)
    if is_large(rows):
        size = working_size(rows)
        return solve_from(
            rows, *approach(rows, solve_in_full(rows.sample(size, random), w).w, 2 * size)
        )
    return solve_from(rows, w)


def solve_from(rows: WeightedRows, w: Floats, r: Floats | None = None) -> Solution:
    """Minimise the rows' objective from a nearby `w`, whose residuals `r` it may overwrite."""
    if not is_large(rows):
        return solve_in_full(rows, w)
    r = rows.residuals(w) if r is None else r
    size = working_size(rows)
    while 2 * size < np.count_nonzero(rows.weight):
        if (near := _nearest(rows, r, size)) is None:
            break
        for _ in range(_TRIES_PER_SIZE):
            found = solve_in_full(_merged(rows, near, w, r), w)
            moved = rows.residuals(found.w)
            crossed, is_exact = _crossings(rows, near, r, moved)
            if found.converged and is_exact:
                return found._replace(residuals=moved)
            del moved
            if len(crossed) > size or not found.converged:
                break
            near[crossed] = True
        if rows.gain(w, r, found.w, rows.residuals(found.w)) > 0:
            w, r = found.w, rows.residuals(found.w, out=r)
        size *= 2
    return solve_in_full(rows, w)


def _nearest(rows: WeightedRows, r: Floats, size: int) -> Mask | None:
    """Mark the `size` rows nearest to the fit, and those on it; or return None if that is most."""

    def measure(r: Floats, leverage: Floats, weight: Floats) -> Floats:
        sizes = abs(r)
        distance = np.minimum(sizes / leverage, _FARTHEST)
        # A row on the fit has no side, so all ties are kept, however many there are.
        distance[sizes < _TIED] = -1
        distance[weight == 0] = np.inf
        return distance

    distance = mapped(measure, r, rows.leverage, rows.weight, dtype=np.float32)
    last = size + np.count_nonzero(distance < 0)
    if 3 * last > 2 * len(rows):
        return None
    return np.asarray(distance <= min(np.partition(distance, last)[last], _FARTHEST))


def _crossings(rows: WeightedRows, near: Mask, r: Floats, moved: Floats) -> tuple[Indices, bool]:
    """Find the merged rows whose residual changed sign, and whether the fit is still optimal."""
    crossed = np.flatnonzero(((moved > 0) != (r > 0)) & ~near)
    crossed = crossed[rows.weight[crossed] > 0]
    # The merged objective is a lower bound, short of the true one by at most twice this.
    gap = rows.weight[crossed] @ abs(moved[crossed])
    return crossed, bool(gap == 0 or gap <= GAP * rows.bulk(moved))


def _merged(rows: WeightedRows, near: Mask, w: Floats, r: Floats) -> WeightedRows:
    """Keep the near rows, and replace the others on each side of the fit by their weighted mean."""

    def sums(side: Mask) -> Floats:
        weight = rows.weight * (side & ~near)
        return np.append([weight.sum(), weight @ r], rows.columns @ weight)

    kept = rows.take(np.flatnonzero(near))
    sides = np.column_stack([sums(r > 0), sums(r <= 0)])
    sides = sides[:, sides[0] > 0]
    totals, means = sides[0], sides[2:] / sides[0]
    targets = w @ means + sides[1] / totals
    return replace(
        kept,
        columns=np.hstack([kept.columns, means]),
        y=np.append(kept.y, targets),
        weight=np.append(kept.weight, totals),
        leverage=np.append(kept.leverage, np.ones(len(totals))),
        rarity=np.append(kept.rarity, np.zeros(len(totals), np.float32)),
    )
