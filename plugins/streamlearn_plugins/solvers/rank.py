"""Dependent columns and leverage. Both are judged on rows of unit length, so no row dominates."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from streamlearn_plugins.solvers.arrays import (
    Floats,
    Indices,
    chunks,
    gram,
    inverse_of,
    moment_sample,
)

# Second moments square the condition number, so below this pivot a QR factorisation decides.
_CLEAR_PIVOT = 1e-7
_DEPENDENT = 1e-11


def squared_lengths(columns: Floats) -> Floats:
    lengths: Floats = np.einsum("ji,ji->i", columns, columns)
    return lengths


def moment_root(columns: Floats, lengths: Floats) -> Floats:
    """Compute a triangle `R` with `RᵀR = Σ x xᵀ / |x|²`. `lengths` are the squared lengths.

    Columns that are independent on a sample are so on all rows, and the sample's `R` will do.
    """
    width, rows = columns.shape
    if sample := moment_sample(rows, width):
        moments = gram(columns.take(sample[0], axis=1), sample[1] / lengths[sample[0]])
        if inverse_of(moments)[1] > _CLEAR_PIVOT:
            return np.asarray(linalg.cholesky(moments))
    if rows >= width:
        moments = gram(columns, 1 / lengths)
        if inverse_of(moments)[1] > _CLEAR_PIVOT:
            return np.asarray(linalg.cholesky(moments))
    root = np.empty((0, width))
    for part in chunks(rows, width):
        stacked = np.hstack([root.T, columns[:, part] / np.sqrt(lengths[part])]).T
        root = linalg.qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
    return root


def independent(root: Floats, rounding: Floats, first: int) -> tuple[Indices, Floats]:
    """Choose a basis among the columns. Return it, and every column's coordinates in it.

    `rounding` is each column's relative error. The `first` columns (0 or 1) are always kept.
    """
    width = root.shape[1]
    sizes = np.linalg.norm(root, axis=0)
    noise = sizes * (_DEPENDENT + rounding)
    kept = np.arange(first)
    if min(root.shape) > first:
        triangle, order = linalg.qr(root[first:, first:] / noise[first:], mode="r", pivoting=True)
        rank = np.count_nonzero(abs(triangle.diagonal()) > 1)
        kept = np.concatenate([kept, np.sort(order[:rank]) + first])
    coordinates = np.zeros((len(kept), width))
    if 0 < len(kept) < width:
        basis, triangle = linalg.qr(root[:, kept], mode="economic")
        coordinates = linalg.solve_triangular(triangle, basis.T @ root)
        coordinates[abs(coordinates) * sizes[kept, None] < 1e-13 * sizes] = 0
    coordinates[:, kept] = np.eye(len(kept))
    return kept, coordinates


def shortest_lift(coordinates: Floats, kept: Indices, cost: Floats, first: int) -> Floats:
    """Make the map from weights on the basis to the equivalent `w` of least `|cost * w|`."""
    lift = np.zeros(coordinates.shape[::-1])
    lift[kept, np.arange(len(kept))] = 1
    shared = np.flatnonzero(np.count_nonzero(coordinates[first:], axis=1) > 1) + first
    if len(shared):
        members = np.flatnonzero(coordinates[shared].any(axis=0))
        # Householder reflections cope with rows of very different sizes if the largest lead.
        members = members[np.argsort(cost[members], kind="stable")]
        costs = cost[members, None]
        basis, triangle = linalg.qr(coordinates[np.ix_(shared, members)].T / costs, mode="economic")
        lift[np.ix_(members, shared)] = linalg.solve_triangular(triangle, basis.T).T / costs
        # This gives the intercept its share, and removes rounding from the predictions.
        lift[kept] += np.eye(len(kept)) - coordinates @ lift
    return lift


def squared_leverage(columns: Floats, root: Floats) -> Floats:
    """Compute each row's `xᵀ C⁻¹ x`, with `C = RᵀR d/n`: about `|x|²` if columns are unrelated."""
    width, rows = columns.shape
    whiten = linalg.solve_triangular(np.linalg.qr(root, mode="r"), np.eye(width)).T.copy()
    whiten *= np.sqrt(rows / width)
    leverage = np.empty(rows)
    for part in chunks(rows, width):
        leverage[part] = squared_lengths(whiten @ columns[:, part])
    return leverage
