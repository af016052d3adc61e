"""Fits that pass through `d` rows. Without a penalty, some global minimum is one of them."""

from __future__ import annotations

import math

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats
from streamlearn_plugins.solvers.descent import truncate
from streamlearn_plugins.solvers.weighted_rows import WeightedRows

_DRAWN = 200
_KEPT = 5
_MOST_EXCHANGES = 10
_RESIDUALS_PER_EXCHANGE = 40_000
_LEAST_LOG_DETERMINANT = -25


def best_random_fits(rows: WeightedRows, alpha: float, random: np.random.Generator) -> list[Floats]:
    """Fit through many random sets of rows, and improve the best few by exchanges."""
    if not _is_narrow(rows):
        return []
    draws = random.random((_DRAWN, len(rows))).argpartition(rows.width)[:, : rows.width]
    subsets = np.unique(np.sort(draws), axis=0)
    matrices, targets = rows.columns.T[subsets], rows.y[subsets]
    regular = np.linalg.slogdet(matrices).logabsdet > _LEAST_LOG_DETERMINANT
    fits = np.linalg.solve(matrices[regular], targets[regular, :, None])[..., 0]
    fits = np.reshape([rows.penalty.into_ball(w) for w in fits], fits.shape)
    values = _objectives(rows, alpha, fits)
    best = np.argsort(values, kind="stable")[:_KEPT]
    return [exchange(rows, alpha, fits[i]) for i in best if values[i] < math.inf]


def exchange(rows: WeightedRows, alpha: float, w: Floats) -> Floats:
    """Swap one row on the fit for another, while that helps. This steps over low ridges.

    Returns `w` itself if no swap helps.
    """
    if not _is_narrow(rows):
        return w
    value = _objectives(rows, alpha, w[None])[0]
    reach = max(_RESIDUALS_PER_EXCHANGE // rows.columns.size, 4)
    for _ in range(_MOST_EXCHANGES):
        r = rows.residuals(w)
        order = np.argsort(abs(r), kind="stable")
        basis, others = rows.columns[:, order[: rows.width]], order[rows.width :]
        if not np.linalg.slogdet(basis).logabsdet > _LEAST_LOG_DETERMINANT:
            break
        # Each edge frees one of the rows, and meets each other row after some step.
        edges = np.linalg.inv(basis)
        steps = r[others] / (edges @ rows.columns[:, others])
        steps = np.take_along_axis(steps, np.argsort(abs(steps))[:, :reach], axis=1)
        fits = (w + steps[..., None] * edges[:, None]).reshape(-1, rows.width)
        values = _objectives(rows, alpha, fits)
        if not values.min() < value * (1 - 1e-9):
            break
        w, value = fits[values.argmin()], values.min()
    return w


def _is_narrow(rows: WeightedRows) -> bool:
    """Say whether random subsets pay. With many columns, few are free of outliers."""
    return 0 < rows.width < len(rows) and not rows.is_wide


def _objectives(rows: WeightedRows, alpha: float, fits: Floats) -> Floats:
    """Compute the truncated objective of each row of `fits`, which is infinite outside the ball."""
    norms = np.linalg.norm(fits @ rows.penalty.lift.T, axis=1)
    values = truncate(abs(rows.y - fits @ rows.columns), alpha) @ rows.weight
    if rows.penalty.ridge:
        values += rows.penalty.ridge / 2 * norms**2
    inside = norms <= rows.penalty.radius * (1 + 1e-12)
    return np.where(inside & np.isfinite(values), values, math.inf)
