"""Calls a solver, and holds it to its contract."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.batch.dataset import Dataset, TooLargeError
from streamlearn.contracts import Fit, Problem, Solver
from streamlearn.errors import DataError, PluginError, StreamlearnError


def solve(
    solver: Solver, data: Dataset, seed: int, progress: Callable[[str], None] = lambda _: None
) -> Fit:
    """Run a solver on a data set, and check and normalise the `Fit` that it returns."""
    problem = Problem(
        X=_read_only(data.X),
        y=_read_only(data.y),
        sample_weight=None if data.weights is None else _read_only(data.weights),
        fit_intercept=data.fit_intercept,
        seed=seed,
        progress=progress,
        names=list(map(str, data.design.names)),
    )
    try:
        fit = solver.solve(problem)
    except StreamlearnError:
        raise
    except MemoryError:
        raise TooLargeError("The solver ran out of memory.") from None
    except ValueError as error:
        raise DataError(f"The solver refused the data: {error}") from error
    except Exception as error:
        raise PluginError(f"The solver failed: {type(error).__name__}: {error}") from error
    return _checked(fit, data)


def _checked(fit: Any, data: Dataset) -> Fit:
    rows, width = data.X.shape
    if not isinstance(fit, Fit):
        raise PluginError(f"A solver returns a Fit, not a {type(fit).__name__}.")
    weights = np.array(fit.weights, float)
    ignored = np.zeros(rows, bool) if fit.ignored is None else np.asarray(fit.ignored, bool)
    if weights.shape != (width,) or ignored.shape != (rows,):
        raise PluginError(
            f"For {rows:,} rows of {width:,} columns, the solver gave weights of the shape "
            f"{weights.shape} and ignored rows of the shape {ignored.shape}."
        )
    if not (np.isfinite(weights).all() and np.isfinite(fit.intercept)):
        raise DataError("The solver found no finite weights. Rescale the most extreme columns.")
    stderr = None if fit.stderr is None else np.array(fit.stderr, float)
    if stderr is not None and (stderr.shape != (width,) or (stderr < 0).any()):
        raise PluginError(
            f"The solver's stderr must hold {width:,} numbers, none negative: {stderr!r:.80}."
        )
    cautions = list(fit.cautions)
    if not fit.converged:
        cautions.append("The solver stopped before it converged, so the fit may be poor.")
    return replace(
        fit,
        weights=weights,
        intercept=float(fit.intercept),
        stderr=stderr,
        intercept_stderr=None if fit.intercept_stderr is None else float(fit.intercept_stderr),
        objective=None if fit.objective is None else float(fit.objective),
        alpha=None if fit.alpha is None else float(fit.alpha),
        rounds=None if fit.rounds is None else int(fit.rounds),
        converged=bool(fit.converged),
        ignored=ignored,
        cautions=cautions,
    )


def _read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view
