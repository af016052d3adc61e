"""The checks of a solver."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.checks import learning
from streamlearn.checks.results import (
    Check,
    CheckOptions,
    Inapplicable,
    Refuted,
    agree,
    described,
    shown,
)
from streamlearn.contracts import Block, Fit, Problem, Solver
from streamlearn.model import Coefficient
from streamlearn.registry import installed_registry
from streamlearn.store import ModelFile, model_of_fit, save_model

# Small positive weights on large features, which a usual penalty or constraint hardly moves.
_WEIGHTS = np.array([0.5, 0.3, 0.2])
_INTERCEPT = 40.0
_CENTRES, _SPREADS = np.array([50.0, -200.0, 0.0]), np.array([100.0, 300.0, 200.0])
_ROWS, _NOISE = 400, 0.5
_WEIGHT_TOLERANCE, _INTERCEPT_TOLERANCE = 0.01, 2.0
_REPEATS, _STDERR_FACTOR = 16, 2.5
_ARRAYS = ("X", "y", "sample_weight")


class _Refused(Inapplicable):
    """The solver refused a problem by raising `ValueError`, as it may."""


class SolverProbe:
    def __init__(self, solver: Solver, given: object, options: CheckOptions):
        self.solver, self.given = solver, given

    def fit(self, problem: Problem, solver: Solver | None = None, as_is: bool = False) -> Fit:
        try:
            fit = (solver or self.solver).solve(problem if as_is else copy.deepcopy(problem))
        except np.linalg.LinAlgError as error:
            raise Refuted(f"It raised {described(error)}") from error
        except ValueError as error:
            raise _Refused(f"It refused the problem: {described(error)}") from error
        except Exception as error:
            raise Refuted(f"It raised {described(error)}") from error
        if not isinstance(fit, Fit):
            raise Refuted(f"solve must return a Fit, not {type(fit).__name__}.")
        rows, columns = problem.X.shape
        for name, size in ("weights", columns), ("stderr", columns), ("ignored", rows):
            if (value := getattr(fit, name)) is not None and np.shape(value) != (size,):
                raise Refuted(f"Fit.{name} has the shape {np.shape(value)}, not ({size},).")
        if not np.isfinite([*fit.weights, fit.intercept]).all():
            raise Refuted(f"It gave {_model(fit.weights, fit.intercept)}.")
        return fit


def _problem(intercept: float = _INTERCEPT, noise: float = _NOISE) -> Problem:
    random = np.random.default_rng(0)
    X = random.normal(_CENTRES, _SPREADS, (_ROWS, len(_WEIGHTS)))
    y = X @ _WEIGHTS + intercept + noise * random.normal(size=_ROWS)
    return Problem(X=X, y=y, fit_intercept=bool(intercept))


def _model(weights: Floats, intercept: float) -> str:
    return f"the weights {shown(weights)} and the intercept {shown(intercept, 5)}"


def _require_truth(fit: Fit, intercept: float, rows: str) -> None:
    is_near = abs(fit.weights - _WEIGHTS).max() <= _WEIGHT_TOLERANCE
    tolerance = _INTERCEPT_TOLERANCE if intercept else 0.0
    if not (is_near and abs(fit.intercept - intercept) <= tolerance):
        raise Refuted(
            f"On {rows} from {_model(_WEIGHTS, intercept)}, with a noise of {_NOISE}, it gave "
            f"{_model(fit.weights, fit.intercept)}."
        )


def known_fit(probe: SolverProbe) -> str:
    try:
        fit = probe.fit(_problem())
    except _Refused as refusal:
        raise Refuted(str(refusal)) from None
    _require_truth(fit, _INTERCEPT, f"{_ROWS} rows")
    return f"It recovers {_model(_WEIGHTS, _INTERCEPT)}."


def no_intercept(probe: SolverProbe) -> str:
    _require_truth(probe.fit(_problem(0.0)), 0.0, f"{_ROWS} rows, with fit_intercept false,")
    return "Asked for none, it fits none."


def sample_weights(probe: SolverProbe) -> str:
    problem, is_kept = _problem(), np.arange(_ROWS) % 5 < 2
    spoilt = replace(
        problem, y=np.where(is_kept, problem.y, -problem.y), sample_weight=is_kept.astype(float)
    )
    _require_truth(probe.fit(spoilt), _INTERCEPT, "rows of weight 1, among others of weight 0,")
    # Every other row lies higher and counts more, so the height of the fit shows by how much.
    problem, is_heavy = _problem(noise=10.0), np.arange(_ROWS) % 2
    X, y, counts = problem.X, problem.y + 10.0 * is_heavy, 1 + 3 * is_heavy
    weighted = probe.fit(Problem(X=X, y=y, sample_weight=counts.astype(float)))
    repeated = probe.fit(Problem(X=X.repeat(counts, axis=0), y=y.repeat(counts)))
    heights = [float(np.mean(X @ fit.weights) + fit.intercept) for fit in (weighted, repeated)]
    if abs(heights[0] - heights[1]) > 0.8:
        raise Refuted(
            f"With half of the rows at weight 4, the mean prediction is {heights[0]:.4g}. With "
            f"those rows there 4 times instead, it is {heights[1]:.4g}."
        )
    return "A row counts as many times as its weight."


def standard_errors(probe: SolverProbe) -> str:
    problem, random, fits = _problem(noise=0.0), np.random.default_rng(1), []
    for _ in range(_REPEATS):
        noise = _NOISE * random.normal(size=_ROWS)
        fits.append(probe.fit(replace(problem, y=problem.y + noise)))
        if fits[-1].stderr is None:
            raise Inapplicable("It gives none.")
    stated = np.mean([np.asarray(fit.stderr, float) for fit in fits], axis=0)
    seen = np.std([fit.weights for fit in fits], axis=0, ddof=1)
    if not ((stated <= _STDERR_FACTOR * seen) & (seen <= _STDERR_FACTOR * stated)).all():
        raise Refuted(
            f"Fit.stderr averages {shown(stated)}, but over {_REPEATS} draws of the noise the "
            f"weights have the standard deviations {shown(seen)}."
        )
    return "They match how much the weights vary with the noise."


def _awkward_problems() -> Iterator[tuple[str, Problem, bool]]:
    """Yield named edge cases, and for each whether the rows determine the predictions."""
    plain = _problem()
    X, y, groups = plain.X, plain.y, np.eye(3)[np.arange(_ROWS) % 3]
    constants = np.column_stack([X, np.zeros(_ROWS), np.full(_ROWS, 7.0)])
    yield "constant columns", replace(plain, X=constants), True
    yield "a repeated column", replace(plain, X=np.column_stack([X, X[:, 0]])), True
    yield "one-hot columns", replace(plain, X=np.column_stack([X, groups])), True
    yield "Fortran order", replace(plain, X=np.asfortranarray(X)), True
    yield "a target of zeros", replace(plain, y=0 * y), False
    yield "no columns", replace(plain, X=X[:, :0]), False
    yield "more columns than rows", Problem(X=X[:2], y=y[:2]), False
    yield "one row", Problem(X=X[:1], y=y[:1]), False


def awkward_problems(probe: SolverProbe) -> str:
    refused, problems = [], list(_awkward_problems())
    for name, problem, is_settled in problems:
        try:
            fit = probe.fit(problem)
        except _Refused:
            refused.append(name)
            continue
        except Refuted as refuted:
            raise Refuted(f"Given {name}: {refuted}") from None
        error = np.mean(abs(problem.X @ fit.weights + fit.intercept - problem.y))
        if is_settled and error > 10 * _NOISE:
            raise Refuted(f"Given {name}, its mean error is {error:.4g}, for a noise of {_NOISE}.")
    if len(refused) == len(problems):
        raise Inapplicable("It refuses them all.")
    if refused:
        return (
            f"It refuses {', '.join(refused)}, and fits the other {len(problems) - len(refused)}."
        )
    return "It fits collinear columns, no columns and too few rows."


def leaves_rows_alone(probe: SolverProbe) -> str:
    for weights in (None, np.linspace(1, 2, _ROWS)):
        original = replace(_problem(), sample_weight=weights)
        given = copy.deepcopy(original)
        try:
            probe.fit(given, as_is=True)
        except _Refused:
            continue
        for name in _ARRAYS:
            if not np.array_equal(before := getattr(original, name), after := getattr(given, name)):
                row = np.argwhere(before != after)[0][0]
                raise Refuted(
                    f"It changed problem.{name}[{row}] from {shown(before[row])} to "
                    f"{shown(after[row])}."
                )
            if after is not None:
                after.flags.writeable = False
        try:
            probe.fit(given, as_is=True)
        except _Refused as refusal:
            raise Refuted(f"The arrays may be read-only. {refusal}") from None
    return "It does not write to the problem's arrays."


def repeatable(probe: SolverProbe) -> str:
    problem = replace(_problem(noise=10.0), seed=7)
    first = probe.fit(problem)
    for solver in (probe.solver, installed_registry().create("solver", probe.given)):
        again = probe.fit(problem, solver)
        vectors = [np.append(fit.weights, fit.intercept) for fit in (first, again)]
        if not agree(vectors[0], vectors[1], 1e-10):
            raise Refuted(
                f"With the seed 7 it gave {_model(first.weights, first.intercept)}, and then a fit "
                f"that differs by {shown(vectors[1] - vectors[0])}."
            )
    return "The same problem and seed give the same fit."


def saves_and_resumes(probe: SolverProbe) -> str:
    problem, names = _problem(), ["a", "b", "c"]
    fit, rows = probe.fit(problem), Block(numbers=problem.X, names=names, target=problem.y)
    parts = (np.asarray(part, float).tolist() for part in (fit.weights, _CENTRES, _SPREADS))
    summary = {key: getattr(fit, key) for key in ("objective", "alpha", "rounds", "guarantee")}
    if fit.guarantee is not None and {"bound", "delta", "assumptions"} - set(fit.guarantee):
        raise Refuted(f"A guarantee has bound, delta and assumptions, not {fit.guarantee!r}.")
    with learning.scratch_file() as path:
        terms = list(map(Coefficient, names, *parts))
        save_model(path, model_of_fit(terms, float(fit.intercept), [rows], summary))
        file = ModelFile(path)
        found = learning.predictions(file.model(file.settings(installed_registry())), [rows])
    expected = problem.X[0] @ fit.weights + fit.intercept
    if not (agree(found[0], expected) and np.isfinite(found).all()):
        raise Refuted(f"The fit predicts {shown(expected)}, and its saved model {shown(found[0])}.")
    return "Its saved fit predicts the same, and goes on learning."


CHECKS: dict[str, Check] = {
    "known fit": known_fit,
    "no intercept": no_intercept,
    "sample weights": sample_weights,
    "standard errors": standard_errors,
    "awkward problems": awkward_problems,
    "rows unchanged": leaves_rows_alone,
    "repeatable": repeatable,
    "compiles": learning.nothing_to_compile,
    "saves and resumes": saves_and_resumes,
}
