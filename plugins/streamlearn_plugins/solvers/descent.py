"""The truncated objective, and the descent to one of its local minima."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats, mapped, weighted_sum
from streamlearn_plugins.solvers.newton import approach
from streamlearn_plugins.solvers.weighted_rows import WeightedRows
from streamlearn_plugins.solvers.working_set import is_large, solve_from, working_size

MOST_ROUNDS = 50
_LEAST_FALL = 1e-9


class Minimum(NamedTuple):
    w: Floats
    objective: float
    rounds: int
    converged: bool


def truncate(sizes: Floats, alpha: float) -> Floats:
    """Compute `ψ(α |r|) / α`, which is about `|r|` when that is small, and flat from `1/α` on."""
    x = np.minimum(alpha * sizes, 1.0)
    x *= x / 2 - 1
    return np.divide(np.log1p(x, out=x), -alpha, out=x)


def influence(sizes: Floats, alpha: float) -> Floats:
    """Compute `ψ'(α |r|)`: a row's influence, relative to that under absolute error."""
    u: Floats = np.maximum(1 - alpha * sizes, 0.0)
    return 2 * u / (1 + u * u)


def _majorant(rows: WeightedRows, alpha: float, r: Floats) -> WeightedRows:
    """Reweight the rows so that their absolute error majorises the truncated one at `r`."""
    weight = mapped(lambda weight, r: weight * influence(abs(r), alpha), rows.weight, r)
    return replace(rows, weight=weight)


def objective(rows: WeightedRows, alpha: float, w: Floats, r: Floats | None = None) -> float:
    r = rows.residuals(w) if r is None else r
    return weighted_sum(rows.weight, lambda r: truncate(abs(r), alpha), r) + rows.penalty.value(w)


def descend(
    rows: WeightedRows,
    alpha: float,
    w: Floats,
    most_rounds: int = MOST_ROUNDS,
    *,
    warm: bool = False,
) -> Minimum:
    """Find a local minimum by majorisation-minimisation, which never raises the objective.

    `warm` says that `w` is a minimum of the same rows at another α.
    """
    if is_large(rows):
        w, r = approach(rows, w, 2 * working_size(rows), lambda r: _majorant(rows, alpha, r), warm)
    else:
        r = rows.residuals(w)
    value = objective(rows, alpha, w, r)
    for rounds in range(1, most_rounds + 1):
        found = solve_from(_majorant(rows, alpha, r), w, r)
        r = rows.residuals(found.w) if found.residuals is None else found.residuals
        before, value = value, objective(rows, alpha, found.w, r)
        if not value < before:
            return Minimum(w, before, rounds, found.converged)
        w = found.w
        if before - value <= _LEAST_FALL * value:
            return Minimum(w, value, rounds, found.converged)
    return Minimum(w, value, most_rounds, False)


def continued(rows: WeightedRows, alpha: float, last: Minimum) -> Minimum:
    """Descend from a minimum at another α, and count on from its rounds."""
    found = descend(rows, alpha, last.w, warm=True)
    return found._replace(rounds=last.rounds + found.rounds)
