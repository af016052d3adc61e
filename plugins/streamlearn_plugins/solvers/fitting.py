"""Both solvers from end to end. What they report is measured on the user's own rows."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from streamlearn import DataError, Fit, Problem
from streamlearn_plugins.solvers import cutoff
from streamlearn_plugins.solvers.arrays import Floats, mapped
from streamlearn_plugins.solvers.basin import around_exact_rows, fit_in_basin
from streamlearn_plugins.solvers.descent import Minimum, truncate
from streamlearn_plugins.solvers.design import ScaledDesign, standardise
from streamlearn_plugins.solvers.interior import Solution
from streamlearn_plugins.solvers.sandwich import standard_errors
from streamlearn_plugins.solvers.starts import Search
from streamlearn_plugins.solvers.threads import one_thread
from streamlearn_plugins.solvers.working_set import solve_afresh

_ROUNDING_SHOWS = 1e9


# Wild cells may overflow on the way. Each routine checks what it keeps.
@np.errstate(all="ignore")
@one_thread()
def fit_lad(problem: Problem, quantile: float, ridge: float, radius: float) -> Fit:
    problem.progress("fitting least absolute deviations")
    tilt = 2 * quantile - 1
    design = standardise(problem, ridge, radius, tilt)
    fit, r = _restored(
        problem, design, solve_afresh(design.rows, np.random.default_rng(problem.seed))
    )
    losses = mapped(lambda r: abs(r) * np.where(r > 0, 1 + tilt, 1 - tilt), r) if tilt else abs(r)
    cautions = list(fit.cautions)
    if (farthest := design.rows.leverage.max()) > _ROUNDING_SHOWS:
        cautions.append(
            f"A row's features lie about {farthest:.0e} usual spreads from the rest. It can "
            "capture the fit, and rounding in it blurs the objective. Try the truncated solver."
        )
    objective = _objective(problem, fit, losses, ridge)
    return replace(fit, objective=objective, rounds=1, cautions=cautions)


@np.errstate(all="ignore")
@one_thread()
def fit_truncated(problem: Problem, alpha: float | str, ridge: float, radius: float) -> Fit:
    problem.progress("fitting the starts")
    design = standardise(problem, ridge, radius)
    search = Search(design.rows, np.random.default_rng(problem.seed))
    problem.progress("descending")
    is_chosen = isinstance(alpha, str)
    if not isinstance(alpha, str):
        level = min(max(alpha * design.y_scale, 1e-200), 1e200)
        found = search.minimise(level)
    elif chosen := (fit_in_basin if alpha == "auto" else _by_cv)(design, search, problem.progress):
        level, found = chosen
        alpha = level / design.y_scale
    else:
        # Every row is fitted exactly, so there is nothing to truncate and no scale for α.
        plain = fit_lad(problem, 0.5, ridge, radius)
        return replace(plain, ignored=np.zeros(len(problem.y), dtype=bool))

    fit, r = _restored(problem, design, Solution(found.w, found.converged), level)
    sizes = np.abs(r, out=r)
    ignored = ~(alpha * sizes < 1)
    if problem.sample_weight is not None:
        ignored &= problem.sample_weight > 0
    cautions = list(fit.cautions)
    if (share := np.average(ignored, weights=problem.sample_weight)) > 0.5:
        cautions.append(
            f"The fit ignores {share:.0%} of the rows: the cutoff 1/alpha = {1 / alpha:.3g} is "
            "under most residuals. Use a smaller alpha, or alpha=auto."
        )
    exact = sizes <= design.negligible * design.y_scale
    share = np.average(exact, weights=problem.sample_weight)
    beyond_chance = share > 0.5 + design.rows.width / design.count
    if is_chosen and beyond_chance and not (exact | ignored).all():
        cautions.append(
            f"The fit passes exactly through {share:.0%} of the rows, so the others set the cutoff "
            f"({1 / alpha:.3g}). To list smaller errors as outliers, give alpha a number."
        )
    return replace(
        fit,
        objective=_objective(problem, fit, mapped(partial(truncate, alpha=alpha), sizes), ridge),
        alpha=alpha,
        rounds=found.rounds,
        ignored=ignored,
        cautions=cautions,
    )


def _by_cv(
    design: ScaledDesign, search: Search, progress: cutoff.Progress
) -> tuple[float, Minimum] | None:
    for w in search.starts:
        if exact := around_exact_rows(design, w):
            return exact
    if not (scale := cutoff.residual_scale(design, search)):
        return None
    if len(design.rows) < cutoff.FOLDS:
        raise DataError(
            f"alpha=cv needs at least {cutoff.FOLDS} different rows, and there are "
            f"{len(design.rows)}. Use alpha=auto, or give a number."
        )
    return cutoff.by_cross_validation(search, scale, search.random, progress)


def _restored(
    problem: Problem, design: ScaledDesign, found: Solution, alpha: float = 0.0
) -> tuple[Fit, Floats]:
    """Convert a solution to a `Fit` in the data's own units, and compute its residuals."""
    weights, intercept = design.restore(found.w)
    if not (np.isfinite(weights).all() and math.isfinite(intercept)):
        raise DataError("The weights are too large for floating point. Rescale the data.")
    cautions = []
    rows = design.rows
    if len(rows) <= rows.width and len(rows) > 1 and not rows.penalty.ridge:
        cautions.append(
            f"The columns can fit any {len(rows)} targets exactly, so this fit says little about "
            "new rows. Add rows, drop columns, or set ridge."
        )
    fit = Fit(
        weights=weights, intercept=intercept, converged=bool(found.converged), cautions=cautions
    )
    r = rows.residuals(found.w) if found.residuals is None else found.residuals
    errors = standard_errors(design, found.w, r, alpha)
    del r, found
    if errors is not None:
        fit = replace(fit, stderr=errors[:-1], intercept_stderr=float(errors[-1]))
    return fit, problem.y - intercept - problem.X @ weights


def _objective(problem: Problem, fit: Fit, losses: Floats, ridge: float) -> float:
    weight = problem.sample_weight
    if weight is not None:
        losses, weight = losses[weight > 0], weight[weight > 0] / weight.max()
    penalty = ridge / 2 * float(fit.weights @ fit.weights) if ridge else 0.0
    return float(np.average(losses, weights=weight)) + penalty
