"""A cheap approach to the optimum of a large problem: Newton steps on a smoothed objective.

Within a band around the fit, `|r|` is replaced by a parabola. The band narrows as the steps
shrink. Nothing here affects the answer, only how few rows the exact solver then needs.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats, gram, inverse_of
from streamlearn_plugins.solvers.rows import Rows

_MOST_STEPS = 12
_MOST_BACKTRACKS = 5


def approach(
    rows: Rows,
    w: Floats,
    narrowest: int,
    reweigh: Callable[[Floats], Floats] | None = None,
    warm: bool = False,
) -> Floats:
    """Step until the band holds `narrowest` rows.

    `reweigh(|r|)` scales the weights at each step. From a `warm` start the band begins narrower.
    """
    current = rows
    in_band = max(len(rows) // (72 if warm else 8), narrowest)
    r = rows.residuals(w)
    for _ in range(_MOST_STEPS):
        if reweigh is not None:
            current = rows.weighted(reweigh(abs(r)))
        weight = current.weight
        distance = r / rows.leverage
        nearness = abs(distance)
        # Every few rows are enough to place the band's edge.
        stride = max(in_band // 2000, 1)
        edge = np.partition(nearness[::stride], in_band // stride)[in_band // stride]
        if not edge > 1e-12:
            break
        band = np.flatnonzero(nearness <= edge)
        hessian = gram(rows.columns.take(band, axis=1), weight[band] / rows.leverage[band]) / edge
        slope = distance.clip(-edge, edge, out=distance)
        slope += rows.tilt * edge
        slope *= weight
        dw = _step(rows, w, hessian, rows.columns @ slope / edge)

        shift = dw @ rows.columns
        for _ in range(_MOST_BACKTRACKS):
            moved = r - shift
            if current.gain(w, r, w + dw, moved) > 0:
                w, r = w + dw, moved
                move = np.sqrt(np.mean((shift[band] / rows.leverage[band]) ** 2))
                break
            dw, shift = dw / 3, shift / 3
        else:
            move = 0.0

        if in_band == narrowest and move < edge / 10:
            break
        if move < edge / 2:
            in_band = max(in_band // 3, narrowest)
    return w


def _step(rows: Rows, w: Floats, hessian: Floats, descent: Floats) -> Floats:
    def solve(ridge: Floats) -> Floats:
        return w + inverse_of(hessian + ridge)[0](descent - ridge @ w)

    return rows.penalty.minimise(solve, rows.pull) - w
