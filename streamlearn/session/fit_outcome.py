"""What a fit found."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.batch.dataset import Dataset
from streamlearn.batch.design import some_rows
from streamlearn.batch.distances import robust_distances
from streamlearn.batch.summary import predictions_of, summary_of
from streamlearn.contracts import Fit, Stream
from streamlearn.model import Coefficient
from streamlearn.scoring import Residuals
from streamlearn.session.loading import Loader, RowPlace
from streamlearn.session.session import Session

# For a solver with no cutoff, in median errors: 4.685 standard deviations of Gaussian noise.
_FAR_ERROR = 6.95


class Outlier(NamedTuple):
    place: RowPlace
    target: float
    prediction: float


class Leverage(NamedTuple):
    """How remote some rows are. Distances over `limit` and residuals over `cutoff` are unusual."""

    distances: Floats
    residuals: Floats
    is_outlier: NDArray[np.bool_]
    limit: float
    cutoff: float


@dataclass(frozen=True, kw_only=True)
class FitOutcome:
    session: Session
    loader: Loader
    data: Dataset
    solver: str
    fit: Fit
    compared: Mapping[str, Fit]
    collinear: Sequence[Hashable]
    seconds: float

    @property
    def stream(self) -> Stream:
        return self.session.first

    @functools.cached_property
    def terms(self) -> list[Coefficient]:
        return self.data.design.terms(self.fit.weights)

    @functools.cached_property
    def predictions(self) -> Floats:
        return predictions_of(self.fit, self.data)

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        skipped = self.loader.ledger.skipped.total()
        return {**summary_of(self.fit, self.data, self.solver), "skipped": skipped}

    @functools.cached_property
    def ignored(self) -> Integers:
        """The matrix's rows that the fit ignored, the farthest from it first."""
        assert self.fit.ignored is not None
        rows = np.flatnonzero(self.fit.ignored)
        distances = abs(self.data.y[rows] / 2 - self.predictions[rows] / 2)
        return rows[np.argsort(-distances, kind="stable")]

    def leverage(self, rows: Integers) -> Leverage | None:
        """Measure how remote some rows are, or give None if the features have no distances."""
        if (measured := robust_distances(self.data, rows)) is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = np.nan_to_num(self.data.y[rows] - self.predictions[rows])
        cutoff = 1 / self.fit.alpha if self.fit.alpha else _FAR_ERROR * self.summary["median_error"]
        # An exact fit leaves rounding errors.
        cutoff = max(cutoff, 1e-12 * float(np.median(abs(self.data.y[rows]))))
        is_outlier = np.isin(rows, self.ignored) if len(self.ignored) else abs(residuals) > cutoff
        return Leverage(measured[0], residuals, is_outlier, measured[1], cutoff)

    def residuals(self, fit: Fit) -> Residuals:
        residuals = Residuals()
        residuals.add(self.data.y, predictions_of(fit, self.data))
        return residuals

    def sample(self, rows: Integers, most: int) -> Integers:
        """Pick at most so many of `rows`, and the same each time."""
        return np.asarray(rows[some_rows(len(rows), most)])

    def outliers(self, rows: Integers) -> list[Outlier]:
        numbers = self.data.y[rows].tolist(), self.predictions[rows].tolist()
        return list(map(Outlier, map(self.loader.place, rows.tolist()), *numbers))
