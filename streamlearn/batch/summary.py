"""What is reported and saved of a fit, beside its weights."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.batch.dataset import Dataset
from streamlearn.contracts import Fit
from streamlearn.registry import installed_registry, specs


def predictions_of(fit: Fit, data: Dataset) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return data.X @ fit.weights + fit.intercept


def stderr_of(fit: Fit, data: Dataset) -> dict[Hashable, float]:
    """Give each term's standard error by name, or NaN. That of a reference level is 0."""
    errors = np.full(len(fit.weights), np.nan) if fit.stderr is None else fit.stderr
    terms = data.design.terms(errors)
    return {term.name: np.nan if fit.stderr is None else term.weight for term in terms}


def scores_of(predictions: Floats | float, data: Dataset) -> dict[str, Any]:
    """Score the fitted rows, ignored or not. As in a run, each counts once whatever its weight."""
    with np.errstate(over="ignore", invalid="ignore"):
        errors = abs(data.y - predictions)
        metrics = {"mae": float(errors.mean()), "rmse": float(np.sqrt(np.mean(errors**2)))}
        return {"metrics": metrics, "median_error": float(np.median(errors, overwrite_input=True))}


def summary_of(fit: Fit, data: Dataset, solver: object) -> dict[str, Any]:
    """Sum a fit up for `--json`. The baseline predicts the median, or for RMSE the mean."""
    with np.errstate(over="ignore", invalid="ignore"):
        median, mean = float(np.median(data.y)), float(data.y.mean())
    by_median, by_mean = (scores_of(guess, data)["metrics"] for guess in (median, mean))
    return {
        "rows": len(data.y),
        **scores_of(predictions_of(fit, data), data),
        "baseline": {"mae": by_median["mae"], "rmse": by_mean["rmse"]},
        "solver": solver if isinstance(solver, str) else None,
        "objective": fit.objective,
        "alpha": fit.alpha,
        "rounds": fit.rounds,
        "converged": fit.converged,
        **({} if fit.guarantee is None else {"guarantee": dict(fit.guarantee)}),
    }


def loss_to_resume(solver: object) -> str:
    """Choose the online loss that matches a solver: `abs`, or `pinball` at its `quantile`."""
    if isinstance(solver, str):
        for offer in installed_registry().offers["solver"]:
            if offer.name == specs.name_in(solver):
                quantile = specs.arguments_in(solver, offer.factory).get("quantile", 0.5)
                return "abs" if quantile == 0.5 else f"pinball:{quantile}"
    return "abs"
