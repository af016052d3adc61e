"""Excess-risk bounds for the batch solvers, and Catoni's mean.

The bounds are those of Zhang and Zhou for ℓ1 regression with heavy tails. They concern independent
rows from one law, and weights in the ball `|w|₂ <= radius`, with no intercept outside it. The risk
is `E |y - <w, x>|` plus any penalty, and `w*` minimises it over the ball.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamlearn_plugins.solvers.ranges import require_positive, require_probability

__all__ = ["catoni_bound", "catoni_mean", "lad_bound", "theory_alpha", "truncated_bound"]


class _Terms(NamedTuple):
    """The parts of Theorem 1's bound, which is `α slope + complexity / α + rest`."""

    slope: float
    complexity: float
    rest: float


def truncated_bound(
    rows: float,
    *,
    radius: float,
    noise: float,
    eigenvalues: Sequence[float],
    alpha: float | None = None,
    delta: float = 0.05,
    beta: float | None = None,
    lam: float = 1.0,
    epsilon: float | None = None,
) -> float:
    """Bound the excess risk of the truncated objective's global minimiser (Theorem 1).

    Any other `w` in the ball obeys the bound plus the amount, if any, by which its objective
    exceeds that of `w*`. The bound is loose: do not read it as an estimate.

    Parameters
    ----------
    rows
        The number of rows.
    radius
        The radius of the ball.
    noise
        At least `E (y - <w*, x>)²`.
    eigenvalues
        Those of `E[x xᵀ]`, one for each column, or upper bounds on them.
    alpha
        The truncation level, fixed before seeing the data. By default, the one that minimises
        the bound, which gives Corollary 2.
    delta
        The chance that the bound fails.
    beta, lam, epsilon
        The theorem's free parameters β, λ and ε. By default those of Corollary 2: `β = rows r`
        and `ε = 1 / (rows r)`, where `r = Σ q / (q + λ)` over the eigenvalues.

    Examples
    --------
    >>> round(truncated_bound(10_000, radius=1, noise=1, eigenvalues=[1] * 5), 7)
    1.6508284
    """
    require_positive(alpha=alpha)
    terms = _terms(rows, radius, noise, eigenvalues, delta, beta, lam, epsilon)
    alpha = alpha or math.sqrt(terms.complexity / terms.slope)
    return alpha * terms.slope + terms.complexity / alpha + terms.rest


def theory_alpha(
    rows: float, *, radius: float, noise: float, eigenvalues: Sequence[float], delta: float = 0.05
) -> float:
    """Compute the α that minimises `truncated_bound` for the same arguments (Corollary 2).

    >>> round(theory_alpha(10_000, radius=1, noise=1, eigenvalues=[1] * 5), 8)
    0.00816292
    """
    terms = _terms(rows, radius, noise, eigenvalues, delta, None, 1.0, None)
    return math.sqrt(terms.complexity / terms.slope)


def lad_bound(rows: float, *, radius: float, row_norm: float, delta: float = 0.05) -> float:
    """Bound the excess risk of least absolute deviations, if always `|x|₂ <= row_norm` (Theorem 3).

    It assumes nothing of the target, and fails with probability at most `delta`.

    >>> round(lad_bound(10_000, radius=1, row_norm=1), 8)
    0.08895494
    """
    require_positive(rows=rows, radius=radius, row_norm=row_norm)
    require_probability(delta=delta)
    return 4 * radius * row_norm / math.sqrt(rows) * (1 + math.sqrt(-math.log(delta) / 2))


def catoni_mean(
    values: ArrayLike,
    *,
    alpha: float | None = None,
    variance: float | None = None,
    delta: float = 0.05,
) -> float:
    """Compute Catoni's estimate of a mean, which is sub-Gaussian given only a finite variance.

    It is the root `θ` of `Σ φ(α (x - θ))`, where `φ(x) = sign(x) log(1 + |x| + x²/2)`.

    Parameters
    ----------
    values
        Shape `(n,)`, finite.
    alpha
        The smaller it is, the nearer the result is to the plain mean.
    variance
        In place of `alpha`, an upper bound on the variance, for which `catoni_bound` holds. With
        neither, the sample's variance is used, and nothing is guaranteed.
    delta
        The chance that the bound fails.

    Examples
    --------
    >>> round(catoni_mean([1, 2, 3, 4, 100], alpha=0.5), 8)
    7.08675677
    """
    from scipy.optimize import brentq

    require_positive(alpha=alpha, variance=variance)
    if alpha is not None and variance is not None:
        raise ValueError("Give alpha or variance, not both.")
    x = np.asarray(values, dtype=float)
    if x.ndim != 1 or not len(x) or not np.isfinite(x).all():
        raise ValueError("values must be a non-empty list of finite numbers.")
    if x.min() == x.max():
        return float(x[0])
    if alpha is None:
        size = float(abs(x).max())
        deviation = math.sqrt(variance) if variance else size * float((x / size).std(ddof=1))
        # Catoni's α, rearranged around the bound for a unit variance.
        unit = catoni_bound(len(x), variance=1.0, delta=delta)
        alpha = unit * (1 - 2 * math.log(2 / delta) / len(x)) / deviation

    def pull(theta: float) -> float:
        gaps = alpha * (x - theta)
        sizes = abs(gaps)
        # 1 + s + s²/2 = (1 + s) (1 + s²/(2 + 2s)), which squares nothing large.
        logs = np.log1p(sizes) + np.log1p(sizes * (sizes / (1 + sizes)) / 2)
        return float(np.sign(gaps) @ logs)

    tolerance = 1e-15 * min(1 / alpha, x.max() - x.min())
    return float(brentq(pull, x.min(), x.max(), xtol=tolerance, maxiter=5000))


def catoni_bound(rows: float, *, variance: float, delta: float = 0.05) -> float:
    """Bound the error of `catoni_mean(values, variance=variance)`, with chance `1 - delta`.

    >>> round(catoni_bound(1000, variance=1), 4)
    0.0862
    """
    require_positive(rows=rows, variance=variance)
    require_probability(delta=delta)
    needed = 2 * math.log(2 / delta)
    if rows <= needed:
        raise ValueError(
            f"delta={delta} needs at least {math.floor(needed) + 1} values, not {rows}. "
            "Give a larger delta, or alpha."
        )
    return math.sqrt(variance * needed / (rows - needed))


def _terms(
    rows: float,
    radius: float,
    noise: float,
    eigenvalues: Sequence[float],
    delta: float,
    beta: float | None,
    lam: float,
    epsilon: float | None,
) -> _Terms:
    require_positive(rows=rows, radius=radius, noise=noise, beta=beta, lam=lam, epsilon=epsilon)
    require_probability(delta=delta)
    if not (all(0 <= q < math.inf for q in eigenvalues) and any(eigenvalues)):
        raise ValueError("eigenvalues must be finite and non-negative, and not all 0.")
    largest = float(max(eigenvalues))
    rank = float(sum(q / (q + lam) for q in eigenvalues))
    beta, epsilon = beta or rows * rank, epsilon or 1 / (rows * rank)
    log_cover = len(eigenvalues) * math.log(max(6 * radius / epsilon, 3))
    complexity = log_cover + 2 * math.log(2 / delta) + beta * (largest + lam) * epsilon**2 / 2
    return _Terms(
        slope=20.5 * noise + 80 * largest * radius * radius + 50 * rank / beta,
        complexity=complexity / rows,
        rest=math.sqrt(rank / beta),
    )
