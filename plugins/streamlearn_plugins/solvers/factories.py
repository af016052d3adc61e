"""The solvers' options. The numerical modules need SciPy, so they load on the first fit."""

from __future__ import annotations

import math
from typing import Literal

from streamlearn import Fit, Problem, Solver
from streamlearn_plugins.solvers.guarantees import Moments, attach_lad_bound
from streamlearn_plugins.solvers.ranges import require_positive, require_probability


def truncated(
    alpha: float | Literal["auto", "cv", "theory"] = "auto",
    ridge: float = 0.0,
    radius: float | None = None,
    noise: float | None = None,
    eigenvalue: float | None = None,
    delta: float = 0.05,
) -> Solver:
    """Truncated absolute error. Ignores gross outliers, even at extreme feature values.

    Zhang and Zhou's estimator minimises the mean of `ψ(α |r|) / α` plus `ridge/2 |w|²`, where
    `ψ(x) = -log(1 - x + x²/2)` up to 1 and is flat beyond. This is not convex: the fit is a local
    minimum. Where only the noise is heavy-tailed, `lad` is as good and faster.

    Parameters
    ----------
    alpha
        Residuals of `1 / alpha` or more, in the target's units, have no pull. `"auto"` takes it
        from an S-estimate, and descends from there. `"cv"` sets it by cross-validation, and
        `"theory"` minimises the bound; these and a number seek the global minimum.
    ridge, radius
        A penalty on the weights' Euclidean norm, and a limit to it. Both are in the data's own
        units, and leave out the intercept.
    noise, eigenvalue
        With `radius`, the constants of the guarantee: upper bounds on the mean squared error of
        the best weights, and on the largest eigenvalue of `E[x xᵀ]`.
    delta
        The chance that the guarantee fails.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.array([[0.0], [1], [2], [3], [4], [5], [6], [40]])
    >>> y = np.array([0.1, 0.9, 2.2, 2.8, 4.1, 5.3, 5.8, -40])
    >>> fit = truncated(alpha=0.5).solve(Problem(X=x, y=y))
    >>> fit.weights.round(6), np.flatnonzero(fit.ignored)
    (array([1.]), array([7]))
    """
    if not isinstance(alpha, str):
        require_positive(alpha=alpha)
    elif alpha not in ("auto", "cv", "theory"):
        raise ValueError(f"alpha must be a number, 'auto', 'cv' or 'theory', not {alpha!r}.")
    ball = _checked_ball(ridge, radius)
    require_positive(noise=noise, eigenvalue=eigenvalue)
    require_probability(delta=delta)
    moments = None
    if noise and eigenvalue and ball < math.inf:
        moments = Moments(ball, noise, eigenvalue, delta)
    elif alpha == "theory" or noise or eigenvalue:
        raise ValueError(
            f"{'alpha=theory' if alpha == 'theory' else 'The guarantee'} needs radius, noise and "
            "eigenvalue, as in truncated:alpha=theory,radius=2,noise=1,eigenvalue=1."
        )

    def solve(problem: Problem) -> Fit:
        from streamlearn_plugins.solvers.fitting import fit_truncated

        level = moments.alpha(problem) if moments and alpha == "theory" else alpha
        fit = fit_truncated(problem, level, ridge, ball)
        return moments.attach(problem, fit, not isinstance(level, str)) if moments else fit

    return Solver(solve=solve)


def lad(
    quantile: float = 0.5,
    ridge: float = 0.0,
    radius: float | None = None,
    row_norm: float | None = None,
    delta: float = 0.05,
) -> Solver:
    """Least absolute deviations, solved exactly. Estimates the median, or another quantile.

    Minimises the mean of `|r| + (2 quantile - 1) r`, which is twice the pinball loss, plus
    `ridge/2 |w|²`. One row with extreme features can capture the fit; `truncated` resists that.

    Parameters
    ----------
    quantile
        The share of targets to lie under the fit.
    ridge, radius
        As for `truncated`.
    row_norm
        With `radius`, the constant of the guarantee: a limit on every row's Euclidean length.
    delta
        The chance that the guarantee fails.

    Examples
    --------
    >>> import numpy as np
    >>> x, y = np.arange(5.0)[:, None], np.array([0.0, 2, 40, 6, 8])
    >>> lad().solve(Problem(X=x, y=y)).weights.round(6)
    array([2.])
    """
    ball = _checked_ball(ridge, radius)
    require_positive(row_norm=row_norm)
    require_probability(quantile=quantile, delta=delta)
    if row_norm and ball == math.inf:
        raise ValueError("The guarantee needs radius too, as in lad:radius=2,row_norm=1.")
    if row_norm and quantile != 0.5:
        raise ValueError("The guarantee covers only the median. Leave out row_norm or quantile.")

    def solve(problem: Problem) -> Fit:
        from streamlearn_plugins.solvers.fitting import fit_lad

        fit = fit_lad(problem, quantile, ridge, ball)
        return attach_lad_bound(problem, fit, ball, row_norm, delta) if row_norm else fit

    return Solver(solve=solve)


def _checked_ball(ridge: float, radius: float | None) -> float:
    if not 0 <= ridge < math.inf:
        raise ValueError(f"ridge must be finite and at least 0, not {ridge}.")
    if radius is None or radius == math.inf:
        return math.inf
    require_positive(radius=radius)
    return radius
