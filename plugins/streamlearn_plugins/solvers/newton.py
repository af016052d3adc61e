"""A cheap approach to the optimum of a large problem: Newton steps on a smoothed objective.

Within a band around the fit, `|r|` is replaced by a parabola. The band narrows as the steps
shrink. Nothing here affects the answer, only how few rows the exact solver then needs.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats, Indices, gram, inverse_of
from streamlearn_plugins.solvers.weighted_rows import WeightedRows

_MOST_STEPS = 12
_MOST_BACKTRACKS = 5


def approach(
    rows: WeightedRows,
    w: Floats,
    narrowest: int,
    reweigh: Callable[[Floats], WeightedRows] | None = None,
    warm: bool = False,
) -> tuple[Floats, Floats]:
    """Step until the band holds `narrowest` rows. Returns the weights and their residuals.

    `reweigh(r)` gives the rows for each step. From a `warm` start the band begins narrower.
    """
    in_band = max(len(rows) // (72 if warm else 8), narrowest)
    r = rows.residuals(w)
    for _ in range(_MOST_STEPS):
        # Every few rows are enough to place the band's edge.
        stride = max(in_band // 2000, 1)
        place = in_band // stride
        edge = np.partition(abs(r[::stride]) / rows.leverage[::stride], place)[place]
        if not edge > 1e-12:
            break
        w, r, move = _step(reweigh(r) if reweigh else rows, w, r, edge)
        if in_band == narrowest and move < edge / 10:
            break
        if move < edge / 2:
            in_band = max(in_band // 3, narrowest)
    return w, r


def _step(rows: WeightedRows, w: Floats, r: Floats, edge: float) -> tuple[Floats, Floats, float]:
    """Take a Newton step. Return the weights, the residuals and how far the band's rows moved."""
    band, descent = _band_and_descent(rows, r, edge)
    leverage = rows.leverage[band]
    hessian = gram(rows.columns.take(band, axis=1), rows.weight[band] / leverage) / edge

    def solve(ridge: Floats) -> Floats:
        return w + inverse_of(hessian + ridge)[0](descent - ridge @ w)

    dw = rows.penalty.minimise(solve, rows.pull) - w
    for _ in range(_MOST_BACKTRACKS):
        moved = rows.residuals(w + dw)
        if rows.gain(w, r, w + dw, moved) > 0:
            return w + dw, moved, np.sqrt(np.mean(((r[band] - moved[band]) / leverage) ** 2))
        dw = dw / 3
        del moved
    return w, r, 0.0


def _band_and_descent(rows: WeightedRows, r: Floats, edge: float) -> tuple[Indices, Floats]:
    distance = r / rows.leverage
    band = np.flatnonzero((distance >= -edge) & (distance <= edge))
    slope = distance.clip(-edge, edge, out=distance)
    if rows.tilt:
        slope += rows.tilt * edge
    slope *= rows.weight
    return band, rows.columns @ slope / edge
