"""The exact expectile fit."""

import numpy as np
from streamlearn import Fit, Problem, Solver

from streamlearn_expectile.loss import check_level

MOST_ROUNDS = 100


def expectile(level: float = 0.5) -> Solver:
    """Least squares, reweighted until no residual changes its sign."""
    check_level(level)

    def solve(problem: Problem) -> Fit:
        y, (rows, columns) = problem.y, problem.X.shape
        counts = np.ones(rows) if problem.sample_weight is None else problem.sample_weight
        # Standard units keep least squares accurate on raw columns.
        centres = problem.X.mean(axis=0) * problem.fit_intercept
        X = np.column_stack([problem.X - centres, np.full(rows, float(problem.fit_intercept))])
        sizes = np.where(X.any(axis=0), abs(X).max(axis=0), 1.0)
        X, tilts, rounds, converged = X / sizes, np.full(rows, 0.5), 0, False
        while not converged and rounds < MOST_ROUNDS:
            roots = np.sqrt(counts * tilts)
            fitted = np.linalg.lstsq(X * roots[:, None], y * roots)[0]
            residuals = y - X @ fitted
            before, tilts = tilts, np.where(residuals > 0, level, 1 - level)
            # The sign of a residual that is only rounding would never settle.
            converged = bool((abs(residuals[tilts != before]) <= 1e-12 * abs(y).max()).all())
            rounds += 1
        weights = (fitted / sizes)[:columns]
        return Fit(
            weights=weights,
            intercept=float(fitted[-1] - centres @ weights) if problem.fit_intercept else 0.0,
            objective=float(np.average(tilts * residuals**2, weights=counts)),
            rounds=rounds,
            converged=converged,
        )

    return Solver(solve=solve)
