"""The contract of a solver: a linear fit to rows that are all in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts.signatures import require_arguments


def _say_nothing(stage: str) -> None:
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """Rows to fit. The host has checked them, and a solver must not change them.

    Parameters
    ----------
    X
        Shape `(n, d)` with `n >= 1`, finite float64, in any memory order and perhaps read-only.
        Categories are already one-hot and gaps are filled, so columns may be constant or
        collinear, with each other or with the intercept. `d` may be 0, or more than `n`.
    y
        Shape `(n,)`, finite float64.
    sample_weight
        Shape `(n,)`, finite, non-negative and not all 0: how many times each row counts.
        `None` counts each once.
    fit_intercept
        Whether to fit an intercept. `X` has no column for it.
    seed
        For every random choice, so that the same problem gets the same fit.
    progress
        `progress(stage)`: a solver may call it with a few words on what it is starting.
    names
        What the user calls each column of `X`, for messages. `None` if they have no names.
    """

    X: NDArray[np.float64]
    y: NDArray[np.float64]
    sample_weight: NDArray[np.float64] | None = None
    fit_intercept: bool = True
    seed: int = 0
    progress: Callable[[str], None] = _say_nothing
    names: Sequence[str] | None = None


class FitGuarantee(TypedDict):
    """Under `assumptions`, a fit's excess risk is at most `bound` with chance `1 - delta`."""

    bound: float
    delta: float
    assumptions: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """What a solver found: the prediction `X @ weights + intercept`. Only `weights` is required.

    Parameters
    ----------
    weights
        Shape `(d,)`, in the data's own units.
    intercept
        0 unless the problem asks for one.
    stderr, intercept_stderr
        The standard errors of `weights`, with the same shape, and of `intercept`. NaN where the
        rows do not tell.
    objective
        The value of what the solver minimises, at this fit.
    alpha
        The truncation level: a residual of `1 / alpha` or more has no pull.
    rounds
        How many outer iterations it took.
    converged
        Whether the solver met its stopping rule. This does not claim a global optimum.
    ignored
        Shape `(n,)`: true for each row that the fit treats as an outlier.
    guarantee
        A dict with the keys `bound`, `delta` and `assumptions` (a list of phrases).
    cautions
        Sentences for the user, which the host shows as warnings.
    """

    weights: NDArray[np.float64]
    intercept: float = 0.0
    stderr: NDArray[np.float64] | None = None
    intercept_stderr: float | None = None
    objective: float | None = None
    alpha: float | None = None
    rounds: int | None = None
    converged: bool = True
    ignored: NDArray[np.bool_] | None = None
    guarantee: FitGuarantee | None = None
    cautions: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Solver:
    """Fits data that is all in memory. Its options are the arguments of its factory.

    Parameters
    ----------
    solve
        `solve(problem)` returns a `Fit`, or raises `ValueError` to refuse the problem.

    Examples
    --------
    >>> zero = Solver(solve=lambda problem: Fit(weights=np.zeros(problem.X.shape[1])))
    >>> zero.solve(Problem(X=np.ones((3, 2)), y=np.ones(3))).weights
    array([0., 0.])
    """

    solve: Callable[[Problem], Fit]

    def __post_init__(self) -> None:
        require_arguments("Solver.solve", self.solve, "problem")
