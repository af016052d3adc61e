"""Exact weighted least absolute deviations, by Mehrotra's primal-dual interior point method.

A residual is split as `r = u - z` with `u, z > 0`. Its dual `a` lies within ± the row's weight,
with slacks `p = weight - a` and `q = weight + a`. The products `u p` and `z q` fall to 0 together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from streamlearn_plugins.solvers.arrays import Floats, gram, inverse_of
from streamlearn_plugins.solvers.simplex import optimum_near
from streamlearn_plugins.solvers.weighted_rows import GAP, WeightedRows

_MOST_ITERATIONS = 100
# Each try's factor on the first centring, which tied residuals can make far too small, and its
# share of the way to the boundary. Shorter steps stay central when rows differ widely in size.
_TRIES = ((1.0, 0.9995), (1e3, 0.9), (1e6, 0.9), (1e9, 0.9))
_REWEIGHTED_STEPS = 8
_ILL_CONDITIONED = 1e-6
# Adding the dual to `(u, z)`'s or `(p, q)`'s two halves with these signs handles both at once.
_SIGNS = np.array([[1.0], [-1.0]])


class Solution(NamedTuple):
    w: Floats
    converged: bool
    residuals: Floats | None = None  # if they were at hand


def solve_in_full(rows: WeightedRows, start: Floats) -> Solution:
    """Minimise the rows' objective. Directions that they leave undetermined stay at `start`."""
    if not rows.weight.all():
        rows = rows.take(np.flatnonzero(rows.weight))
    if not (rows.y.any() or start.any()) or not len(rows) or not rows.width:
        return Solution(rows.penalty.into_ball(start), True)
    if (vertex := optimum_near(rows, start)) is not None:
        return Solution(vertex, True)
    converged = True

    def solve(ridge: Floats) -> Floats:
        nonlocal converged
        w = start
        for attempt, (boost, reach) in enumerate(_TRIES, start=1):
            centring = boost * _first_centring(rows, w)
            iterations = attempt * _MOST_ITERATIONS
            found, converged, _ = _follow_path(rows, ridge, w, centring, reach, iterations)
            if converged:
                return found
            w = _better(rows, _through_remote_rows(rows, ridge, w), found)
        return w

    return Solution(rows.penalty.minimise(solve, rows.pull), converged)


def _better(rows: WeightedRows, w: Floats, other: Floats) -> Floats:
    return other if rows.gain(w, rows.residuals(w), other, rows.residuals(other)) > 0 else w


def _through_remote_rows(rows: WeightedRows, ridge: Floats, w: Floats) -> Floats:
    """Improve `w` by reweighted least squares, which reaches even very remote rows."""
    for _ in range(_REWEIGHTED_STEPS):
        r = rows.residuals(w)
        theta = rows.weight / np.maximum(abs(r), 1)
        basis, columns = _conditioned(rows.columns, theta, ridge)
        inverse = inverse_of(gram(columns, theta) + basis @ ridge @ basis.T)[0]
        w = _better(rows, w, w + inverse(columns @ (theta * r) - basis @ ridge @ w) @ basis)
    return w


def _first_centring(rows: WeightedRows, w: Floats) -> float:
    sizes = abs(rows.residuals(w))
    apart = (sizes * rows.weight)[sizes > 1e-9]
    if len(apart) <= len(sizes) // 10 + 2:
        return float(np.median(rows.weight))
    return float(np.partition(apart, len(apart) // 2)[len(apart) // 2])


def _follow_path(
    rows: WeightedRows, ridge: Floats, w: Floats, centring: float, reach: float, iterations: int
) -> Solution:
    weight, penalised = rows.weight, bool(ridge.any())
    r = rows.residuals(w)
    parts = _centred_parts(r, centring / weight)
    slacks = centring / parts
    basis, columns = _conditioned(rows.columns, 1 / (parts / slacks).sum(axis=0), ridge)
    curvature, ridge = basis @ ridge @ basis.T, basis @ ridge
    tilt = rows.tilt * weight
    infeasible = 1.0

    for _ in range(iterations):
        mu = np.vdot(parts, slacks) / parts.size
        if not mu < 1e6 * centring:
            break
        if mu < GAP * centring:
            # A start far from a close fit overstates the objective, so measure it again.
            typical = np.minimum(weight * abs(r), centring).mean()
            if (mu < GAP * typical and infeasible < 1e-8) or mu < 1e-16 * centring:
                return Solution(w, infeasible < 1e-6)

        ratios = parts / slacks
        theta = 1 / (ratios[0] + ratios[1])
        system = _System(
            columns=columns,
            theta=theta,
            inverse=inverse_of(gram(columns, theta) + curvature)[0],
            dual=(slacks[1] - slacks[0]) / 2 + tilt,
            shrinkage=ridge @ w,
        )

        # The predictor aims at products of 0. How far it gets sets the corrector's aim.
        _, change = system.solve(r)
        slack_rates = change / slacks
        part_rates = slack_rates - 1
        primal, dual = _step_lengths(-part_rates.min(), slack_rates.max(), reach, penalised)
        reached = np.vdot(parts * (1 + primal * part_rates), slacks - dual * change) / parts.size
        aim = mu * (reached / mu) ** 3 / slacks + parts * part_rates * slack_rates

        dw, change = system.solve(r - aim[0] + aim[1])
        slack_rates = change / slacks
        part_rates = aim / parts + slack_rates - 1
        primal, dual = _step_lengths(-part_rates.min(), slack_rates.max(), reach, penalised)
        w = w + primal * (dw @ basis)
        parts *= 1 + primal * part_rates
        slacks -= dual * change
        infeasible *= 1 - dual
        r = rows.residuals(w)
    return Solution(w, False)


class _System(NamedTuple):
    """One iteration's Newton equations, factored once and solved twice."""

    columns: Floats
    theta: Floats
    inverse: Callable[[Floats], Floats]
    dual: Floats
    shrinkage: Floats

    def solve(self, error: Floats) -> tuple[Floats, Floats]:
        """Return the step in the weights, and the decrease of both slacks."""
        dw = self.inverse(self.columns @ (self.theta * error + self.dual) - self.shrinkage)
        return dw, _SIGNS * (self.theta * (error - dw @ self.columns))


def _centred_parts(r: Floats, centring: Floats) -> Floats:
    """Solve `u - z = r` and `centring/u + centring/z = 2`, without cancellation."""
    far = abs(r) + np.hypot(r, centring)
    big, small = (centring + far) / 2, (centring + centring * (centring / far)) / 2
    return np.where(r >= 0, (big, small), (small, big))


def _step_lengths(
    primal_rate: float, dual_rate: float, reach: float, together: bool
) -> tuple[float, float]:
    if together:
        primal_rate = dual_rate = max(primal_rate, dual_rate)
    return reach / max(primal_rate, reach), reach / max(dual_rate, reach)


def _conditioned(columns: Floats, theta: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    """Find a basis in which the normal equations are accurate. Return it and the columns in it."""
    width = len(columns)
    if inverse_of(gram(columns, theta) + ridge)[1] > _ILL_CONDITIONED or ridge.any():
        return np.eye(width), columns
    scaled = columns * np.sqrt(theta)
    sizes = np.maximum(np.maximum(scaled.max(axis=1), -scaled.min(axis=1)), 1e-300)
    scaled /= sizes[:, None]
    _, triangle, order = linalg.qr(
        scaled.T, mode="raw", pivoting=True, overwrite_a=True, check_finite=False
    )
    pivots = abs(triangle.diagonal())
    rank = int(np.count_nonzero(pivots > 1e-13 * pivots[0]))
    if not rank:
        return np.eye(width), columns
    basis = np.zeros((rank, width))
    basis[:, order[:rank]] = linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank)).T
    basis /= sizes
    return basis, np.matmul(basis, columns, out=scaled[:rank])
