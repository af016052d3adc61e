"""Turns any loss into weighted least squares near a prediction, for the time stage and the level.

A row gets a working error e and a curvature h, such that h e is minus the loss's gradient.
"""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.level_state import Fit
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import TINY, clip
from streamlearn.engine.stages.error_scale import step_unit
from streamlearn.engine.stages.link import GREATEST_LOGARITHM

# In mean errors. A loss is rounded off within the first of its target, so that a corner has a
# bounded curvature. No row adds more than the second to the mean.
_ROUNDING = 0.5
_GREATEST_ERROR = 10.0
_LEAST_SIZE, _GREATEST_CURVATURE = 1e-9, 1e12
# In units of steps, which may be tiny. The square of h e must stay in range.
_FARTHEST_ERROR = 1e100
# A margin is drawn to this, and one that is over half-way there by half of it.
_SAFE_MARGIN = 2.0
# The means weigh row t by t³, as the averaged iterates do. The size also follows spells.
_RECENCY, _SIZE_MEMORIES, _SIZE_RATE = 4.0, 16.0, 0.01


def working_error(
    model: AutoModel, fit: Fit, target: float, prediction: float
) -> tuple[float, float]:
    """Give a row's curvature and working error, in the units of the gradients and the steps."""
    unit = step_unit(model)
    if model.binary:
        error = target * maximum(_SAFE_MARGIN - target * prediction, 0.5 * _SAFE_MARGIN)
    elif model.log_link:
        prediction = clip(prediction, GREATEST_LOGARITHM)
        error = log(target) - prediction if target > 0.0 else -1.0
    else:
        error, reach = (target - prediction) / unit, _ROUNDING * fit.size
        if abs(error) < reach:
            return _near_target(model, target, error, reach)
    error = clip(error, _FARTHEST_ERROR)
    curvature = -plugin.loss_gradient(target, prediction) / (model.errors.gradient * error)
    return _bounded(curvature), error


def track_fit(fit: Fit, curvature: float, error: float, trust: float) -> float:
    """Add a row to the running means of `fit`. Give the rate at which its size has moved."""
    fit.rows += trust
    rate = trust * _RECENCY / (fit.rows + _RECENCY)
    pull = curvature * error
    fit.curvature += rate * (curvature - fit.curvature)
    fit.squares += rate * (pull * pull - fit.squares)
    rate = maximum(rate, trust * minimum(_SIZE_MEMORIES / fit.rows, _SIZE_RATE))
    size = minimum(abs(error), _GREATEST_ERROR * fit.size)
    fit.size = maximum(fit.size + rate * (size - fit.size), _LEAST_SIZE)
    return float(rate)


def dispersion(fit: Fit) -> float:
    """Give the variance of the gradient over its curvature. h over this is a row's information."""
    return (fit.squares + TINY) / (fit.curvature + TINY)


def _near_target(
    model: AutoModel, target: float, error: float, reach: float
) -> tuple[float, float]:
    """Draw the gradient straight across the target. Its zero lies to one side for a quantile."""
    span = reach * step_unit(model)
    below = plugin.loss_gradient(target, target - span)
    above = plugin.loss_gradient(target, target + span)
    if not above > below:
        return 0.0, error
    curvature = (above - below) / (2.0 * reach * model.errors.gradient)
    return _bounded(curvature), error - reach * clip((above + below) / (above - below), 1.0)


def _bounded(curvature: float) -> float:
    """A row whose curvature is negative or NaN teaches nothing."""
    return minimum(curvature, _GREATEST_CURVATURE) if curvature > 0.0 else 0.0
