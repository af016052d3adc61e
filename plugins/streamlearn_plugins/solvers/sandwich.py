"""Standard errors from `H⁻¹ J H⁻¹`, which lets each row's noise have a law of its own.

`J` is the variance of the objective's slope, and `H` its curvature. The kink of `|r|` curves it by
twice the noise's density at 0, which a kernel estimates (Powell, 1991).
"""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from streamlearn_plugins.solvers.arrays import (
    Floats,
    gram,
    inverse_of,
    mapped,
    moment_sample,
    weighted_quantile,
)
from streamlearn_plugins.solvers.descent import influence
from streamlearn_plugins.solvers.design import ScaledDesign
from streamlearn_plugins.solvers.weighted_rows import WeightedRows

_NORMAL = NormalDist()
_ROWS_FOR_BANDWIDTH = 20_000
_UNUSUAL = 4
# In standard errors of a row's prediction. Set by the coverage of simulated intervals.
_WIDENING = 1.5


def standard_errors(
    design: ScaledDesign, w: Floats, r: Floats, alpha: float = 0.0
) -> Floats | None:
    """Estimate the standard errors of the weights and the intercept, with NaN if undetermined.

    `r` holds the residuals of the design's rows. None if no row is left over to show the noise, or
    if the fit lies on the edge of its ball.
    """
    rows, penalty = design.rows, design.rows.penalty
    if len(rows) <= rows.width or penalty.norm(w) >= penalty.radius * (1 - 1e-6):
        return None
    lift = np.vstack([penalty.lift, design.intercept_lift])
    if alpha:
        rows = rows.weighted((alpha * abs(r) < 1).astype(float))
    count = design.count * rows.weight.sum() / design.rows.weight.sum()
    if count <= rows.width:
        return None
    if not rows.width or (curvature := _kink(rows, r, count, design.negligible)) is None:
        return np.zeros(len(lift))
    curvature += penalty.ridge * penalty.metric
    total, (rows, r) = rows.weight.sum(), _for_moments(rows, r)
    if alpha:
        bent = curvature - gram(rows.columns, rows.weight * mapped(lambda r: _bend(r, alpha), r))
        # In a small sample, the estimate of the kink can fall short of ψ's own bend.
        curvature = bent if inverse_of(bent - curvature / 4)[1] else curvature / 2
    spread = gram(rows.columns, rows.weight * _squared_slopes(r, rows.tilt, alpha))
    inverse = np.array(list(map(inverse_of(curvature)[0], np.eye(rows.width))))
    sizes = np.maximum(abs(lift).max(axis=1), np.finfo(float).tiny)
    reach = (lift / sizes[:, None]) @ inverse
    variances = ((reach @ spread) * reach).sum(axis=1) * total / (count - rows.width)
    is_unknown = lift[:, inverse.diagonal() == 0].any(axis=1)
    return np.where(is_unknown, np.nan, sizes * np.sqrt(variances))


def _for_moments(rows: WeightedRows, r: Floats) -> tuple[WeightedRows, Floats]:
    """Subsample the ordinary rows of a large problem, and keep all heavy, rare and remote ones."""
    if not (sample := moment_sample(len(rows), rows.width)):
        return rows, r
    importance = rows.weight * rows.leverage
    importance *= rows.leverage
    is_unusual = importance > _UNUSUAL * np.median(importance[sample[0]])
    del importance
    unusual, ordinary = np.flatnonzero(is_unusual), sample[0][~is_unusual[sample[0]]]
    chosen = np.append(unusual, ordinary)
    return rows.take(chosen).weighted(np.where(is_unusual[chosen], 1.0, sample[1])), r[chosen]


def _squared_slopes(r: Floats, tilt: float, alpha: float) -> Floats | float:
    if alpha:
        return mapped(lambda r: influence(abs(r), alpha) ** 2, r)
    # A residual's sign has this variance at any row, so none need be looked at.
    return 1 - tilt * tilt


def _bend(r: Floats, alpha: float) -> Floats:
    """Compute `-α ψ''(α |r|)`, within the cutoff."""
    u: Floats = np.maximum(1 - alpha * abs(r), 0.0) ** 2
    return 2 * alpha * (1 - u) / (1 + u) ** 2


def _kink(rows: WeightedRows, r: Floats, count: float, floor: float) -> Floats | None:
    """Estimate the curvature from the kink of `|r|`, or return None if every residual is 0."""
    sizes = abs(r)
    probe = np.arange(0, len(r), len(r) // _ROWS_FOR_BANDWIDTH + 1)
    probe = probe[(sizes[probe] > floor) & (rows.weight[probe] > 0)]
    if not len(probe) and not len(probe := np.flatnonzero((sizes > floor) & (rows.weight > 0))):
        return None
    quantile = (1 + rows.tilt) / 2
    share = min(2 * _hall_sheather(quantile, count), 0.8)
    band = weighted_quantile(sizes[probe], rows.weight[probe], share)
    # The error of a median of one row. A remote or rare row's band is widened by its share of it.
    error = _WIDENING * math.sqrt(quantile * (1 - quantile)) * 2 * band / share

    def width(leverage: Floats) -> Floats:
        return np.sqrt(band**2 + error**2 * np.minimum(leverage**2 / count, 1))

    widths = mapped(width, rows.leverage)
    near = np.flatnonzero(sizes < widths)
    density = (1 - sizes[near] / widths[near]) / widths[near]
    return gram(rows.columns.take(near, axis=1), 2 * rows.weight[near] * density)


def _hall_sheather(quantile: float, count: float) -> float:
    """Compute the Hall-Sheather bandwidth for a 95% interval, as a share of the rows."""
    z = _NORMAL.inv_cdf(quantile)
    return float((1.96**2 * 1.5 * _NORMAL.pdf(z) ** 2 / (2 * z * z + 1) / count) ** (1 / 3))
