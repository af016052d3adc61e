"""Small array routines that the solvers share."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import lapack

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_CELLS_IN_CACHE = 2**15
_ROWS_IN_CACHE = 8000
# From this width, BLAS gains by computing only half of a symmetric product.
_SYMMETRY_PAYS = 48
_DEPENDENT_PIVOT = 1e-14
_ROWS_FOR_MOMENTS = 8000


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slice rows into chunks whose temporaries fit the cache, yet are long enough for BLAS."""
    step = max(_CELLS_IN_CACHE // max(width, 1), 4 * width, 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def mapped(function: Callable[..., Floats], *vectors: Floats, dtype: DTypeLike = float) -> Floats:
    """Apply an elementwise function in chunks, so that its temporaries stay small."""
    result = np.empty(len(vectors[0]), dtype)
    for start in range(0, len(result), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        result[part] = function(*(vector[part] for vector in vectors))
    return result


def weighted_sum(weight: Floats, function: Callable[..., Floats], *vectors: Floats) -> float:
    """Compute `weight @ mapped(function, *vectors)` without storing that vector."""
    total = 0.0
    for start in range(0, len(weight), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        total += float(weight[part] @ function(*(vector[part] for vector in vectors)))
    return total


def gram(columns: Floats, weight: Floats) -> Floats:
    """Compute `Σ weight_i x_i x_iᵀ`, where `x_i` is `columns[:, i]` and no weight is negative."""
    width, rows = columns.shape
    total = np.zeros((width, width))
    for part in chunks(rows, width):
        if width < _SYMMETRY_PAYS:
            total += (columns[:, part] * weight[part]) @ columns[:, part].T
        else:
            scaled = columns[:, part] * np.sqrt(weight[part])
            total += scaled @ scaled.T
    return total


def moment_sample(rows: int, width: int) -> tuple[Indices, float] | None:
    """Draw a fixed sample of rows that is large enough to estimate second moments.

    Returns the rows and how many each stands for, or None if sampling would save little.
    """
    size = max(_ROWS_FOR_MOMENTS, 200 * width)
    if rows < 4 * size:
        return None
    # One from each run of rows, so that no period in the data can hide a level.
    run = rows // size
    starts = np.arange(0, rows - run + 1, run)
    return starts + np.random.default_rng(0).integers(run, size=len(starts)), rows / len(starts)


def inverse_of(matrix: Floats) -> tuple[Callable[[Floats], Floats], float]:
    """Factor a positive semi-definite matrix. Return its solver, and the least relative pivot.

    The unknowns of dependent columns are set to 0.
    """
    diagonal = matrix.diagonal()
    factor, failed = lapack.dpotrf(matrix)
    least = 0.0 if failed else float((factor.diagonal() ** 2 / diagonal).min())
    if least > _DEPENDENT_PIVOT:
        return lambda right: lapack.dpotrs(factor, right)[0], least

    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    factor, order, rank, _ = lapack.dpstrf(matrix * scale * scale[:, None], tol=_DEPENDENT_PIVOT)
    kept, factor = order[:rank] - 1, np.asfortranarray(factor[:rank, :rank])

    def solve(right: Floats) -> Floats:
        solution = np.zeros(len(right))
        if rank:
            solution[kept] = lapack.dpotrs(factor, (right * scale)[kept])[0]
        return solution * scale

    return solve, 0.0


def weighted_quantile(values: Floats, weight: Floats, share: float = 0.5) -> float:
    """Find the least value with more than `share` of the weight at or below it.

    Without weights this is `sorted(values)[int(share * n)]`: by default, the upper median.
    """
    # The nudge keeps a share of exactly k / n from rounding to just below it.
    share += 1e-12
    last = len(values) - 1
    if weight.min() == weight.max():
        position = min(int(share * len(values)), last)
        return float(np.partition(values, position)[position])
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return float(values[order[min(int(below.searchsorted(share * below[-1], "right")), last)]])
