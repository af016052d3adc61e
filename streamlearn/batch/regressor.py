"""The batch fit as a scikit-learn estimator."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.batch import arrays
from streamlearn.batch.conventions import Conventions, require_fitted
from streamlearn.batch.dataset import Dataset, Gatherer, TooLargeError
from streamlearn.batch.solving import solve
from streamlearn.batch.summary import loss_to_resume, stderr_of, summary_of
from streamlearn.contracts import Block, Fit, Solver
from streamlearn.errors import DataError, DataWarning, UsageError
from streamlearn.features import Level, Missing
from streamlearn.features.tables import renamed
from streamlearn.model import Coefficient
from streamlearn.registry import installed_registry
from streamlearn.schema import Schema
from streamlearn.store import model_of_fit, save_model


class BatchRegressor(Conventions):
    """Robust linear regression on rows that are all in memory, with scikit-learn's interface.

    The default solver minimises a truncated absolute error, so that rows far from the fit, even at
    extreme feature values, have no pull on it. That problem is not convex, and the fit may be a
    local minimum. For data that does not fit in memory, use `SMDRegressor`.

    `X` is an array, a SciPy sparse matrix or a data frame. Text is a category, and a gap counts as
    its column's median, with a flag.

    Parameters
    ----------
    solver
        A spec such as `"truncated"`, `"lad"` or `"lad:quantile=0.9"`, or a `Solver`.
    fit_intercept
        Whether to fit an intercept.
    random_state
        The seed of the solver's random starts. None draws a new one for each fit.

    Attributes
    ----------
    coef_, coef_names_
        The weights, in the data's own units, and what each belongs to: the numeric columns in
        order, then each `column=level`, then each `column=<missing>`.
    intercept_
        The prediction where every feature is 0. It is 0 without `fit_intercept`.
    stderr_, intercept_stderr_
        The standard errors of `coef_` and `intercept_`. NaN where the solver gave none.
    ignored_
        For each row given to `fit`, whether the solver treated it as an outlier.
    objective_, alpha_, n_iter_, converged_, guarantee_
        As the solver reported them, or None. `n_iter_` counts its rounds.
    n_features_in_, feature_names_in_
        The columns of `X`. The names are there only for a frame whose names are all text.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [5], [6], [40]]
    >>> y = [0.1, 0.9, 2.2, 2.8, 4.1, 5.3, 5.8, -40]
    >>> model = BatchRegressor().fit(X, y)
    >>> model.coef_.round(1), model.ignored_.nonzero()
    (array([1.]), (array([7]),))
    """

    def __init__(
        self, solver: str | Solver = "truncated", fit_intercept: bool = True, random_state: Any = 0
    ):
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget any earlier fit, and fit the rows of `X` to the targets `y`.

        `sample_weight` says how many times each row counts.
        """
        solver, seed = installed_registry().create("solver", self.solver), self._seed()
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise UsageError(f"fit_intercept is True or False, not {self.fit_intercept!r}.")
        block, columns = arrays.features_of(X)
        block = arrays.read_block(block, schema := Schema(), learning=True)
        target = arrays.targets_of(y, len(block))
        block = replace(block, target=target, weight=arrays.weights_of(sample_weight, len(block)))
        gatherer = Gatherer()
        kept = gatherer.add(block)
        del block
        try:
            data = gatherer.finish(bool(self.fit_intercept))
            fit = solve(solver, data, seed)
        except TooLargeError as error:
            raise DataError(f"{error} SMDRegressor learns any amount, in one pass.") from None
        for caution in (*data.cautions, *fit.cautions):
            warnings.warn(caution, DataWarning, stacklevel=2)
        self._adopt(fit, data, columns)
        schema.identifiers = list(data.design.identifiers)
        self._schema = schema._export()
        self.ignored_ = np.zeros(len(kept), bool)
        self.ignored_[kept] = fit.ignored
        return self

    def predict(self, X: Any) -> Floats:
        """Predict each row of `X`. A frame must have the columns that `fit` had, in order."""
        require_fitted(self)
        weights = self.coef_[self._places]
        return self._design.predict(self._aligned(X), weights, self.intercept_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute R², as in scikit-learn. Outliers dominate it, so prefer a robust score."""
        return arrays.r_squared(self.predict(X), y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `streamlearn predict`, `inspect`, `run --resume` and `load`."""
        require_fitted(self)
        design, weights, summary = self._design, self.coef_[self._places], self._summary
        rows = design.stand_ins(weights, self.intercept_, summary["median_error"], summary["rows"])
        intercept = self.intercept_ if self._has_intercept else None
        schema, online = self._new_schema(), {"loss": self._loss}
        fitted = design.terms(weights), intercept, rows, summary
        save_model(path, model_of_fit(*fitted, schema, online, design.crowded))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 kept a sample of the rows.
        if sample := state.pop("_sample", None):
            state |= {"_has_intercept": sample.fit_intercept, "_schema": Schema()._export()}
        if "coef_" in state and "stderr_" not in state:
            state |= {"stderr_": np.full(len(state["coef_"]), np.nan), "intercept_stderr_": np.nan}
        vars(self).update(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _adopt(self, fit: Fit, data: Dataset, columns: Sequence[Hashable]) -> None:
        design = data.design
        found = {term.name: term for term in design.terms(fit.weights)}
        # A column that held nothing keeps its place, so that `coef_` lines up with an array's.
        terms = [
            found.get(n, Coefficient(n, 0.0, 0.0, 0.0)) for n in columns if n not in design.levels
        ]
        terms += [term for name, term in found.items() if isinstance(name, Level | Missing)]
        places = {term.name: at for at, term in enumerate(terms)}
        self._places = np.array([places[name] for name in design.names], int)
        self.coef_ = np.array([term.weight for term in terms])
        self.coef_names_ = [term.key for term in terms]
        self.intercept_ = fit.intercept
        errors = stderr_of(fit, data)
        self.stderr_ = np.array([errors.get(term.name, np.nan) for term in terms])
        self.intercept_stderr_ = np.nan if fit.intercept_stderr is None else fit.intercept_stderr
        self.objective_, self.alpha_, self.guarantee_ = fit.objective, fit.alpha, fit.guarantee
        self.n_iter_, self.converged_ = fit.rounds, fit.converged
        self.n_features_in_ = len(columns)
        vars(self).pop("feature_names_in_", None)
        if arrays.are_text(columns):
            self.feature_names_in_ = np.array(columns, object)
        self._design, self._columns = design, columns
        self._summary, self._loss = summary_of(fit, data, self.solver), loss_to_resume(self.solver)
        self._has_intercept = data.fit_intercept

    def _aligned(self, X: Any) -> Block:
        block, columns = arrays.features_of(X)
        arrays.require_alike(columns, self._columns, type(self).__name__)
        if columns != self._columns:
            block = renamed(block, dict(zip(columns, self._columns, strict=True)))
        block = arrays.read_block(block, self._new_schema(), learning=False)
        for name in block.categories.keys() & set(self._design.numeric):
            message = f"The numeric column {name!r} holds text, which counts as missing."
            warnings.warn(message, DataWarning, stacklevel=3)
        return block

    def _new_schema(self) -> Schema:
        schema = Schema()
        schema._restore(self._schema)
        schema._note(self._design.numeric, self._design.levels)
        return schema

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, Integral) and int(state) >= 0:
            return int(state)
        if state is None or isinstance(state, np.random.RandomState | np.random.Generator):
            return int.from_bytes((state or np.random.default_rng()).bytes(4))
        raise UsageError(f"random_state is a whole number from 0, a generator or None: {state!r}.")
