"""Least squares, and a way to compare weights where columns are collinear."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.batch.dataset import Dataset
from streamlearn.batch.design import in_parts
from streamlearn.contracts import Fit

# Singular values under this share of the largest are rounding error.
_RANK_TOLERANCE = 1e-11
_LEAST_LOADING = 1e-6
_GREATEST = 1e150


def least_squares(data: Dataset) -> Fit:
    """Fit least squares by QR, a few rows at a time, so that the matrix is never copied."""
    basis, unit = _Basis(data), abs(data.y).max() or 1.0
    roots = None if data.weights is None else np.sqrt(data.weights / data.weights.max())
    parts = (
        np.column_stack([basis.rows(rows), data.y[rows] / unit])
        * (1.0 if roots is None else roots[rows, None])
        for rows in in_parts(*data.X.shape)
    )
    triangle = _triangle(parts)
    sizes = np.linalg.norm(triangle[:, :-1], axis=0)
    sizes[sizes == 0] = 1.0
    found = np.linalg.lstsq(triangle[:, :-1] / sizes, triangle[:, -1], _RANK_TOLERANCE)[0]
    with np.errstate(over="ignore", invalid="ignore"):
        weights, intercept = basis.in_data_units(found / sizes * unit)
    return Fit(weights=weights, intercept=intercept)


class Collinearity:
    """The ways in which weights can change without changing any row's prediction."""

    def __init__(self, data: Dataset):
        self._names, self._basis = data.design.names, _Basis(data)
        # At unit length, no far-out row can make the others' differences look like rounding.
        parts = map(self._basis.rows, in_parts(*data.X.shape))
        triangle = _triangle(
            part / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1.0) for part in parts
        )
        _, values, directions = np.linalg.svd(triangle)
        self._free = directions[
            np.count_nonzero(values > _RANK_TOLERANCE * values.max(initial=0)) :
        ]

    @property
    def columns(self) -> list[Hashable]:
        """The columns whose weights the data does not determine."""
        loadings = np.linalg.norm(self._free[:, : len(self._names)], axis=0)
        return [self._names[at] for at in np.flatnonzero(loadings > _LEAST_LOADING)]

    def nearest(self, fit: Fit, to: Fit) -> Fit:
        """Choose, of the fits that predict as `fit` does, the one nearest in weights to another."""
        if not len(self._free):
            return fit
        width = len(self._names)
        with np.errstate(over="ignore", invalid="ignore"):
            gap = np.nan_to_num((to.weights - fit.weights) * self._basis.spreads)
            free = np.where(abs(self._free) > _RANK_TOLERANCE, self._free, 0.0)
            shift = np.linalg.lstsq(free[:, :width].T, gap)[0] @ free
            weights, intercept = self._basis.in_data_units(shift)
        return replace(fit, weights=fit.weights + weights, intercept=fit.intercept + intercept)


class _Basis:
    """The columns centred and scaled, and then the intercept's if there is one."""

    def __init__(self, data: Dataset):
        self._X, self._has_intercept = data.X, data.fit_intercept
        centres, spreads = data.design.centres, data.design.spreads
        self.centres = centres * data.fit_intercept
        spreads = spreads if data.fit_intercept else np.maximum(spreads, abs(centres))
        self.spreads = np.where(spreads > 0, spreads, np.maximum(abs(centres), 1.0))

    def rows(self, rows: slice) -> Floats:
        with np.errstate(over="ignore"):
            scaled = np.clip((self._X[rows] - self.centres) / self.spreads, -_GREATEST, _GREATEST)
        return np.column_stack([scaled, np.ones((len(scaled), int(self._has_intercept)))])

    def in_data_units(self, coefficients: Floats) -> tuple[Floats, float]:
        weights = coefficients[: len(self.spreads)] / self.spreads
        return weights, float(coefficients[len(weights) :].sum() - weights @ self.centres)


def _triangle(parts: Iterable[Floats]) -> Floats:
    """Compute the R of the QR decomposition of the stacked parts."""
    triangle: Any = None
    for part in parts:
        triangle = np.linalg.qr(part if triangle is None else np.vstack([triangle, part]), "r")
    return np.asarray(triangle)
