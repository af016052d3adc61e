"""A shortcut from one exact fit to the next, where the rows' weights have changed only a little.

A fit through `d` rows is optimal if they can balance the pull of all the others. If not, a pivot
frees one of them and follows that edge downhill to another row. It takes one pass over the data,
where an interior point's iteration takes the arithmetic of `d`, and cannot use a good start.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, lapack

from streamlearn_plugins.solvers.arrays import Floats, Indices
from streamlearn_plugins.solvers.rank import squared_lengths
from streamlearn_plugins.solvers.weighted_rows import GAP, WeightedRows

# Within this share of balance, the optimum may not be unique. The interior point then centres it.
_MARGIN = 1e-6
_LEAST_PIVOT = 1e-9
# With a greater share of the fit's rows out of balance, the interior point is quicker.
_MOST_UNBALANCED = 0.7


def optimum_near(rows: WeightedRows, w: Floats) -> Floats | None:
    """Find the optimum if `w` is a vertex within a few pivots of it, or else return None."""
    if len(rows) <= rows.width or rows.penalty.ridge:
        return None
    if _is_optimal(rows, w):
        return w
    found = _pivoted(rows, w) if rows.is_wide else None
    return found if found is not None and _is_optimal(rows, found) else None


def _vertex(rows: WeightedRows, w: Floats) -> tuple[Floats, Indices, Floats, Floats] | None:
    """Return a vertex's residuals, exact rows, residual signs and gradient; None if `w` is none."""
    r = rows.residuals(w)
    on_fit = abs(r).argpartition(rows.width)[: rows.width]
    if not rows.weight[on_fit] @ abs(r[on_fit]) <= GAP * rows.bulk(r):
        return None
    sides = np.where(r > 0, 1.0, -1.0)
    sides[on_fit] = 0
    return r, on_fit, sides, rows.columns @ (rows.weight * (sides + rows.tilt))


def _is_optimal(rows: WeightedRows, w: Floats) -> bool:
    if rows.penalty.norm(w) > rows.penalty.radius or (vertex := _vertex(rows, w)) is None:
        return False
    _, on_fit, _, pull = vertex
    *_, balance, singular = lapack.dgesv(rows.columns[:, on_fit], pull)
    return not singular and bool((abs(balance) < rows.weight[on_fit] * (1 - _MARGIN)).all())


def _pivoted(rows: WeightedRows, w: Floats) -> Floats | None:
    """Pivot from `w` to the optimum. Return None once that costs as much as an interior point."""
    if (vertex := _vertex(rows, w)) is None:
        return None
    r, on_fit, sides, pull = vertex
    try:
        # Moving along `edges[:, k]` changes the prediction of `on_fit[k]`, and of no other on it.
        edges = np.asfortranarray(np.linalg.inv(rows.columns[:, on_fit]).T, float)
    except np.linalg.LinAlgError:
        return None
    if np.mean(abs(pull @ edges) > rows.weight[on_fit]) > _MOST_UNBALANCED:
        return None
    for _ in range(rows.width):
        balance = pull @ edges
        falls = abs(balance) - rows.weight[on_fit]
        if not falls.max() > 0:
            return np.asarray(w + edges @ rows.residuals(w)[on_fit])
        k = int(np.argmax(falls / np.sqrt(squared_lengths(edges))))
        way = np.sign(balance[k])
        shift = (way * edges[:, k]) @ rows.columns
        met = _rows_met(rows, r, sides * shift, falls[k])
        if not len(met) or not abs(shift[met[-1]]) > _LEAST_PIVOT:
            return None
        entering, step = met[-1], r[met[-1]] / shift[met[-1]]
        w, r = w + step * way * edges[:, k], r - step * shift

        changed = np.append(met, on_fit[k])
        new_sides = np.append(-sides[met[:-1]], [0, -way])
        pull += rows.columns[:, changed] @ (rows.weight[changed] * (new_sides - sides[changed]))
        sides[changed], on_fit[k] = new_sides, entering
        along = rows.columns[:, entering] @ edges
        edge = edges[:, k] / along[k]
        edges = blas.dger(-1.0, edge, along, a=edges, overwrite_a=True)
        edges[:, k] = edge
    return None


def _rows_met(rows: WeightedRows, r: Floats, closing: Floats, fall: float) -> Indices:
    """List the rows that an edge crosses, in order, until the objective stops falling."""
    ahead = np.flatnonzero(closing > 0)
    ahead = ahead[np.argsort(abs(r[ahead]) / closing[ahead])]
    rises = np.cumsum(2 * rows.weight[ahead] * closing[ahead])
    return ahead[: rises.searchsorted(fall) + 1]
