"""The truncated objective, and the descent to one of its local minima."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats
from streamlearn_plugins.solvers.newton import approach
from streamlearn_plugins.solvers.rows import Rows
from streamlearn_plugins.solvers.working_set import is_large, solve_from, working_size

MOST_ROUNDS = 50
_LEAST_FALL = 1e-9


class Minimum(NamedTuple):
    w: Floats
    objective: float
    rounds: int
    converged: bool


def truncate(sizes: Floats, alpha: float) -> Floats:
    """`ψ(α |r|) / α`: about `|r|` when that is small, and flat from `1/α` on."""
    x = np.minimum(alpha * sizes, 1.0)
    x *= x / 2 - 1
    return np.divide(np.log1p(x, out=x), -alpha, out=x)


def influence(sizes: Floats, alpha: float) -> Floats:
    """`ψ'(α |r|)`: a row's pull, relative to its pull on least absolute deviations."""
    # In place, since on many rows fresh arrays cost more than the arithmetic.
    u = sizes * -alpha
    u += 1
    np.maximum(u, 0.0, out=u)
    below = u * u
    below += 1
    u /= below
    u *= 2
    return u


def objective(rows: Rows, alpha: float, w: Floats, r: Floats | None = None) -> float:
    r = rows.residuals(w) if r is None else r
    return float(rows.weight @ truncate(abs(r), alpha)) + rows.penalty.value(w)


def descend(
    rows: Rows, alpha: float, w: Floats, most_rounds: int = MOST_ROUNDS, *, warm: bool = False
) -> Minimum:
    """Majorise and minimise. ψ lies under its tangents, so no round raises the objective.

    `warm` says that `w` is a minimum of the same rows at another α.
    """
    if is_large(rows):
        w = approach(rows, w, 2 * working_size(rows), lambda sizes: influence(sizes, alpha), warm)
    r = rows.residuals(w)
    value = objective(rows, alpha, w, r)
    for rounds in range(1, most_rounds + 1):
        found = solve_from(rows.weighted(influence(abs(r), alpha)), w, r)
        r = rows.residuals(found.w)
        before, value = value, objective(rows, alpha, found.w, r)
        if not value < before:
            return Minimum(w, before, rounds, found.converged)
        w = found.w
        if before - value <= _LEAST_FALL * value:
            return Minimum(w, value, rounds, found.converged)
    return Minimum(w, value, most_rounds, False)
