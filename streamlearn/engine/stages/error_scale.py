"""Tracks how large the errors are. Steps are measured in that unit, and targets clipped to it."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import in_each_lane, maximum, minimum, sqrt
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import HUGE, TINY, clip, out_of_line
from streamlearn.engine.stages.seeding import feed_seed
from streamlearn.engine.stages.sentinels import has_repeated_outlier
from streamlearn.engine.state import SEED_VALUES, AutoModel, Errors

# In large errors: an outlier lies beyond the first; targets are clipped at the second, times t^¼.
OUTLIER = 5.0
_TARGET_LIMIT = 3.0
_FELT = 5.0
_LEAST_FORGETTING = 0.01
_LEAST_TYPICAL_TO_LARGE = 1e-6
_GREATEST_GRADIENT_RATIO = 1e100


@out_of_line
def seed_target(model: AutoModel, target: float) -> None:
    """Predict the median of the first targets, until enough differ from it to give a scale."""
    errors, seed = model.errors, model.errors.seed
    errors.seeded = feed_seed(seed, target, model.fit_intercept)
    if seed.count <= SEED_VALUES:
        model.current.intercept = model.averaged.intercept = in_each_lane(model, seed.centre)
    if errors.seeded:
        errors.mass = errors.large_mass = float(SEED_VALUES)
        errors.gradient, errors.large = TINY, 0.0
        is_spoilt = has_repeated_outlier(seed)
        size = seed.smallest if is_spoilt else seed.size
        raise_error_scale(errors, seed.centre, maximum(size, TINY))


def track_error_scale(model: AutoModel, prediction: float, target: float, trust: float) -> float:
    """Update the scales with this row's error, and return the target to learn from."""
    errors = model.errors
    residual = target - prediction
    side = 1.0 if residual >= 0.0 else -1.0
    limit = _TARGET_LIMIT * errors.large * sqrt(sqrt(float(model.iterations)))

    error = minimum(abs(residual), OUTLIER * errors.large)
    gradient = abs(plugin.loss_gradient(prediction + side * error, prediction))
    ratio = minimum(gradient / errors.gradient, _GREATEST_GRADIENT_RATIO)
    if error >= errors.typical:
        errors.large_mass += trust
        errors.large += trust * _forgetting(errors.large_mass) * (error - errors.large)
    errors.mass += trust
    rate = trust * _forgetting(errors.mass)
    # `gradient` is a root mean square, kept by ratios so that no raw value is ever squared.
    growth = sqrt(1.0 + rate * (ratio * ratio - 1.0))
    # A loss whose gradient ignores how far out a target lies keeps its step when many are far out.
    felt = minimum(error, _FELT * errors.typical * maximum(ratio, 1.0))
    typical = (errors.typical + rate * (felt * ratio - errors.typical)) / growth
    errors.typical = maximum(maximum(typical, _LEAST_TYPICAL_TO_LARGE * errors.large), TINY)
    errors.gradient = maximum(minimum(errors.gradient * growth, HUGE), TINY)
    return target if abs(residual) <= limit else prediction + float(clip(residual, limit))


def _forgetting(mass: float) -> float:
    return float(maximum(1.0 / mass, _LEAST_FORGETTING))


def raise_error_scale(errors: Errors, prediction: float, error: float) -> None:
    """Take `error` as typical from now on, if it is larger than the large ones so far."""
    if error > errors.large:
        errors.typical = errors.large = error
        _cover_gradient(errors, prediction, error)
        _cover_gradient(errors, prediction, -error)


def _cover_gradient(errors: Errors, prediction: float, residual: float) -> None:
    gradient = abs(plugin.loss_gradient(prediction + residual, prediction))
    errors.gradient = minimum(maximum(gradient, errors.gradient), HUGE)
