"""Robust distances of rows' features from the centre, which outliers cannot distort.

It is the Mahalanobis distance under the minimum covariance determinant, found as in Rousseeuw and
Van Driessen (1999).
"""

from __future__ import annotations

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.batch.dataset import Dataset
from streamlearn.batch.design import some_rows

_ROWS_SAMPLED, _MOST_COLUMNS = 1500, 100
_STARTS, _FINALISTS, _FIRST_STEPS, _MOST_STEPS = 300, 5, 2, 30
_PRODUCTS_FOR_STARTS = 1e8
_USUAL_SHARE = 0.975
# In spreads. The floor keeps collinear columns invertible, and the ceiling keeps squares finite.
_LEAST_VARIANCE, _FARTHEST = 1e-9, 1e50


def robust_distances(data: Dataset, rows: Integers) -> tuple[Floats, float] | None:
    """Compute the distances of `rows`, and the 97.5% quantile of a Gaussian row's distance.

    Levels, and columns that are mostly one value, have no distance and are left out. None if that
    leaves no column, or too many.
    """
    from scipy.special import chdtr, chdtri

    design, sample = data.design, some_rows(len(data.y), _ROWS_SAMPLED)
    columns = [at for at in range(len(design.numeric)) if _is_spread(data.X[sample, at])]
    if not 0 < len(columns) <= min(_MOST_COLUMNS, len(sample) // 2 - 1):
        return None

    def scaled(rows: Integers) -> Floats:
        with np.errstate(over="ignore"):
            gaps = data.X[rows[:, None], columns] - design.centres[columns]
            return np.clip(gaps / design.spreads[columns], -_FARTHEST, _FARTHEST)

    Z, (median, usual) = scaled(sample), chdtri(len(columns), [0.5, 1 - _USUAL_SHARE])
    squares = _Ellipse(Z[_tightest_half(Z)]).squares(Z)
    # A half is a noisy guide, so every row that it finds usual is used in the end.
    ellipse = _Ellipse(Z[squares * median <= usual * np.median(squares)])
    # Trimming the farthest Gaussian rows shrinks the covariance by this much.
    shrinkage = chdtr(len(columns) + 2, usual) / _USUAL_SHARE
    return np.sqrt(ellipse.squares(scaled(rows)) * shrinkage), float(np.sqrt(usual))


class _Ellipse:
    """The mean and the covariance of some rows."""

    def __init__(self, Z: Floats):
        self._centre = Z.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(Z.T)))
        variances = np.maximum(variances, _LEAST_VARIANCE)
        self._whiten = axes / np.sqrt(variances)
        self.log_volume = float(np.log(variances).sum())

    def squares(self, Z: Floats) -> Floats:
        return np.asarray(np.square((Z - self._centre) @ self._whiten).sum(axis=1))


def _tightest_half(Z: Floats) -> Integers:
    (rows, width), random = Z.shape, np.random.default_rng(0)
    half = (rows + width + 1) // 2

    def tightened(chosen: Integers, steps: int) -> tuple[float, Integers]:
        ellipse = _Ellipse(Z[chosen])
        for _ in range(steps):
            chosen, before = np.argpartition(ellipse.squares(Z), half - 1)[:half], ellipse
            ellipse = _Ellipse(Z[chosen])
            if ellipse.log_volume == before.log_volume:
                break
        return ellipse.log_volume, chosen

    count = min(_STARTS, int(_PRODUCTS_FOR_STARTS / (rows * width * width)))
    starts = [random.choice(rows, width + 1, replace=False) for _ in range(count)]
    starts.append(np.argsort(np.square(Z).sum(axis=1))[:half])
    tried = sorted((tightened(start, _FIRST_STEPS) for start in starts), key=lambda pair: pair[0])
    finished = (tightened(chosen, _MOST_STEPS) for _, chosen in tried[:_FINALISTS])
    return min(finished, key=lambda pair: pair[0])[1]


def _is_spread(values: Floats) -> bool:
    counts = np.unique(values, return_counts=True)[1]
    return len(counts) > 2 and 2 * counts.max() < len(values)
