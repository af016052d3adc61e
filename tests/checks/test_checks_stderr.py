"""The check of a solver's standard errors."""

from dataclasses import replace

import pytest

from streamlearn import Solver
from streamlearn.checks import check_solver
from streamlearn_plugins.solvers import lad


def changed(change):
    def solve(problem):
        fit = lad().solve(problem)
        return fit if fit.stderr is None else replace(fit, stderr=change(fit.stderr))

    return Solver(solve=solve)


def test_standard_errors_are_optional_but_must_be_true():
    for solver, status in (lad(), "passed"), (changed(lambda _: None), "skipped"):
        assert {r.check: r.status for r in check_solver(solver)}["standard errors"] == status
    with pytest.raises(AssertionError, match=r"Fit\.stderr averages"):
        check_solver(changed(lambda stderr: stderr**2))
