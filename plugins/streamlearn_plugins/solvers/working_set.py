"""Exact fits to many rows: solve for those near the fit, and verify that the rest keep their side.

After Portnoy and Koenker, "The Gaussian hare and the Laplacian tortoise" (1997).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamlearn_plugins.solvers.arrays import Floats
from streamlearn_plugins.solvers.interior import Solution, solve_in_full
from streamlearn_plugins.solvers.newton import approach
from streamlearn_plugins.solvers.rows import Rows

_TRIES_PER_SIZE = 4
_TIED = 1e-9
_GAP = 1e-11


def is_large(rows: Rows) -> bool:
    return rows.width > 0 and len(rows) > max(100 * rows.width, 2000)


def working_size(rows: Rows) -> int:
    return max(20 * rows.width, math.isqrt(len(rows) * rows.width))


def solve_afresh(rows: Rows, random: np.random.Generator) -> Solution:
    """Minimise the rows' objective with no start to go by."""
    w = np.zeros(rows.width)
    if is_large(rows):
        size = working_size(rows)
        w = approach(rows, solve_in_full(rows.sample(size, random), w).w, 2 * size)
    return solve_from(rows, w)


def solve_from(rows: Rows, w: Floats, r: Floats | None = None) -> Solution:
    """Minimise the rows' objective from a nearby `w`, whose residuals `r` may be known."""
    if not is_large(rows):
        return solve_in_full(rows, w)
    r = rows.residuals(w) if r is None else r
    active = rows.weight > 0
    size = working_size(rows)
    while 2 * size < np.count_nonzero(active):
        sizes = abs(r)
        distance = np.where(active, sizes / rows.leverage, np.inf)
        # A row on the fit has no side, so all ties are kept, however many there are.
        tied = active & (sizes < _TIED)
        distance[tied] = 0
        last = size + int(tied.sum())
        if 3 * last > 2 * len(rows):
            break
        near = active & (distance <= np.partition(distance, last)[last])
        above = r > 0
        for _ in range(_TRIES_PER_SIZE):
            found = solve_in_full(_merged(rows, near, above, w, r), w)
            moved = rows.residuals(found.w)
            crossed = np.flatnonzero(((moved > 0) != above) & active & ~near)
            # The merged objective is a lower bound, short of the true one by at most twice this.
            gap = rows.weight[crossed] @ abs(moved[crossed])
            if found.converged and (gap == 0 or gap <= _GAP * rows.bulk(moved)):
                return found
            if len(crossed) > size or not found.converged:
                break
            near[crossed] = True
        if rows.gain(w, r, found.w, moved) > 0:
            w, r = found.w, moved
        size *= 2
    return solve_in_full(rows, w)


def _merged(
    rows: Rows, near: NDArray[np.bool_], above: NDArray[np.bool_], w: Floats, r: Floats
) -> Rows:
    """The near rows, then the weighted mean of the others on each side."""
    kept = rows.take(np.flatnonzero(near))
    sides = [rows.weight * (side & ~near) for side in (above, ~above)]
    sides = [side for side in sides if side.any()]
    if not sides:
        return kept
    totals = np.array([side.sum() for side in sides])
    means = np.column_stack([rows.columns @ side for side in sides]) / totals
    targets = w @ means + np.array([side @ r for side in sides]) / totals
    return replace(
        kept,
        columns=np.hstack([kept.columns, means]),
        y=np.append(kept.y, targets),
        weight=np.append(kept.weight, totals),
        leverage=np.append(kept.leverage, np.ones(len(sides))),
        rarity=np.append(kept.rarity, np.zeros(len(sides))),
    )
