"""Attach a theorem's bound to a fit, or else say which of its assumptions fails."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from streamlearn import Fit, Problem
from streamlearn_plugins.solvers.theory import lad_bound, theory_alpha, truncated_bound


@dataclass(frozen=True)
class Moments:
    """The constants that the user states for the truncated solver's bound (Theorem 1)."""

    radius: float
    noise: float
    eigenvalue: float
    delta: float

    def alpha(self, problem: Problem) -> float:
        return theory_alpha(
            _count(problem),
            radius=self.radius,
            noise=self.noise,
            eigenvalues=self._eigenvalues(problem),
            delta=self.delta,
        )

    def attach(self, problem: Problem, fit: Fit, fixed_alpha: bool) -> Fit:
        if not fixed_alpha:
            return _withheld(fit, "alpha was chosen from the data. Give a number, or alpha=theory")
        if failure := _common_failure(problem, fit) or self._contradiction(problem):
            return _withheld(fit, failure)
        bound = truncated_bound(
            _count(problem),
            radius=self.radius,
            noise=self.noise,
            eigenvalues=self._eigenvalues(problem),
            alpha=fit.alpha,
            delta=self.delta,
        )
        assumptions = [
            *_common_assumptions(problem, self.radius),
            f"the best weights have a mean squared error of at most {self.noise:g}",
            f"no eigenvalue of E[x x'] exceeds {self.eigenvalue:g}",
            "the objective found is at most that of the best weights, which is not certified",
        ]
        return replace(
            fit, guarantee={"bound": bound, "delta": self.delta, "assumptions": assumptions}
        )

    def _eigenvalues(self, problem: Problem) -> list[float]:
        return [self.eigenvalue] * max(problem.X.shape[1], 1)

    def _contradiction(self, problem: Problem) -> str | None:
        """Say which stated constant the rows refute by Markov's inequality, if any."""
        weight = problem.sample_weight
        square = np.average(_squared_norms(problem), weights=weight)
        if square * self.delta > sum(self._eigenvalues(problem)):
            return (
                f"the rows' mean squared length is {square:.3g}, "
                f"far more than eigenvalue={self.eigenvalue:g} allows"
            )
        with np.errstate(over="ignore"):
            size = math.sqrt(np.average(problem.y**2, weights=weight))
        allowed = math.sqrt(self.noise) + self.radius * math.sqrt(self.eigenvalue)
        if size * math.sqrt(self.delta) > allowed:
            return (
                f"the target's root mean square is {size:.3g}, "
                f"far more than noise={self.noise:g} and radius={self.radius:g} allow"
            )
        return None


def attach_lad_bound(
    problem: Problem, fit: Fit, radius: float, row_norm: float, delta: float
) -> Fit:
    if failure := _common_failure(problem, fit):
        return _withheld(fit, failure)
    counted = True if problem.sample_weight is None else problem.sample_weight > 0
    longest = math.sqrt(_squared_norms(problem).max(where=counted, initial=0.0))
    if longest > row_norm * (1 + 1e-12):
        return _withheld(fit, f"a row has length {longest:.6g}, over row_norm={row_norm:g}")
    bound = lad_bound(_count(problem), radius=radius, row_norm=row_norm, delta=delta)
    assumptions = [
        *_common_assumptions(problem, radius),
        f"no row, seen or not, is longer than {row_norm:g}",
    ]
    return replace(fit, guarantee={"bound": bound, "delta": delta, "assumptions": assumptions})


def _count(problem: Problem) -> float:
    weight = problem.sample_weight
    return len(problem.y) if weight is None else float(max(weight.sum(), (weight > 0).sum()))


def _squared_norms(problem: Problem) -> np.typing.NDArray[np.float64]:
    return np.asarray(np.einsum("ij,ij->i", problem.X, problem.X))


def _common_failure(problem: Problem, fit: Fit) -> str | None:
    if problem.fit_intercept:
        return "the intercept lies outside the ball. Fit without one, on a column of ones if needed"
    if problem.sample_weight is not None and (problem.sample_weight % 1).any():
        return "the sample weights are not whole counts of rows"
    return None if fit.converged else "the solver did not converge"


def _common_assumptions(problem: Problem, radius: float) -> list[str]:
    counts = "" if problem.sample_weight is None else ", and a weight of k counts k such draws"
    return [
        f"the rows are independent draws from one law{counts}",
        f"the risk is compared with that of the best weights of norm at most {radius:g}",
    ]


def _withheld(fit: Fit, reason: str) -> Fit:
    return replace(fit, cautions=[*fit.cautions, f"No guarantee applies: {reason}."])
