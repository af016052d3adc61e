"""The linear model of least mean loss on a table, for any convex loss, from its values alone.

Differences over a width `h` are the derivatives of the loss smoothed over that width, which has no
kinks. Newton's method follows the smoothed minimum as `h` shrinks.
"""

from __future__ import annotations

import numpy as np

from streamlearn_plugins.sources.synthetic.distributions import Floats
from streamlearn_plugins.sources.synthetic.risk import LossOnArrays

_WIDTHS = 0.25 ** np.arange(12)
_STEPS_PER_WIDTH = 25
_SEARCH_ROUNDS = 60
# Of the largest: the least curvature, and the least singular value, that count.
_LEAST_CURVATURE = 1e-9
_LEAST_SPREAD = 1e-10


def least_loss(inputs: Floats, targets: Floats, loss: LossOnArrays) -> tuple[Floats, float]:
    """Find the weights and the intercept of least mean loss."""
    centres = inputs.mean(axis=0)
    scales = abs(inputs - centres).max(axis=0)
    scales[np.ptp(inputs, axis=0) == 0] = np.inf
    design = np.column_stack([(inputs - centres) / scales, np.ones(len(inputs))])
    basis, spreads, rotation = np.linalg.svd(design, full_matrices=False)
    used = spreads > _LEAST_SPREAD * spreads[0]
    coordinates = _descend(np.ascontiguousarray(basis[:, used]), targets, loss)
    solution = (coordinates / spreads[used]) @ rotation[used]
    weights = solution[:-1] / scales
    return weights, float(solution[-1] - weights @ centres)


def _descend(basis: Floats, targets: Floats, loss: LossOnArrays) -> Floats:
    """Give the best coordinates in an orthonormal basis, starting from least squares."""
    point = best = basis.T @ targets
    residuals = abs(targets - basis @ point)
    least = loss(targets, basis @ point).mean()
    # Outliers inflate the mean residual, and exact fits can leave the median at zero.
    start = float(residuals.mean()) or 1.0
    for width in start * _WIDTHS:
        for _ in range(_STEPS_PER_WIDTH):
            step = _newton_step(basis, targets, loss, basis @ point, width)
            point = point + step
            if (risk := loss(targets, basis @ point).mean()) < least:
                best, least = point, risk
            if abs(basis @ step).mean() < width / 20:
                break
    return best


def _newton_step(
    basis: Floats, targets: Floats, loss: LossOnArrays, predictions: Floats, width: float
) -> Floats:
    above, below = loss(targets, predictions + width), loss(targets, predictions - width)
    gradient = basis.T @ (above - below) / (2 * width)
    curvature = np.maximum(above + below - 2 * loss(targets, predictions), 0.0) / width**2
    bent = np.flatnonzero(curvature > _LEAST_CURVATURE * curvature.max())
    hessian = (basis[bent].T * curvature[bent]) @ basis[bent]
    ridge = _LEAST_CURVATURE * np.trace(hessian) or 1.0
    direction = -np.linalg.solve(hessian + ridge * np.eye(len(hessian)), gradient)
    change = basis @ direction

    def slope(length: float) -> float:
        moved = predictions + length * change
        return float((loss(targets, moved + width) - loss(targets, moved - width)) @ change)

    steepest, low, high, length = float((above - below) @ change), 0.0, np.inf, 1.0
    for _ in range(_SEARCH_ROUNDS):
        if abs(found := slope(length)) <= abs(steepest) / 10:
            return length * direction
        low, high = (length, high) if found < 0 else (low, length)
        length = 2 * length if high == np.inf else (low + high) / 2
    return low * direction
