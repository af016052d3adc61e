"""Tracks how large the errors are. Steps are measured in that unit."""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.intrinsics import in_each_lane, maximum, minimum, sqrt, where
from streamlearn.engine.auto_state import SEED_VALUES, AutoModel, Errors
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import HUGE, TINY, out_of_line
from streamlearn.engine.stages.seeding import feed_seed

# In typical errors.
_FELT = 5.0
# The scales forget over about 100 rows; sigma and gamma over a sixteenth of all, if that is more,
# so that they still hold the last of some rare claims when the next one comes.
_LEAST_FORGETTING = 0.01
_MEMORIES_PER_LIFE = 16.0
_LEAST_TYPICAL_TO_LARGE = 1e-6
_GREATEST_GRADIENT_RATIO = 1e100


def has_units(model: AutoModel) -> bool:
    """Say whether predictions are in the target's units, unlike a margin or a logarithm."""
    return not (model.binary or model.log_link)


def step_unit(model: AutoModel) -> float:
    """Give the unit of the steps: the typical error, or 1 under a link."""
    return model.errors.typical if has_units(model) else 1.0


@out_of_line
def seed_target(model: AutoModel, target: float) -> None:
    """Predict the median of the first targets, until enough differ from it to give a scale.

    Under a log link it is their mean, since the median of counts is often 0. While all are 0, one
    more row is imagined, with the target 1.
    """
    errors, seed = model.errors, model.errors.seed
    errors.seeded = feed_seed(seed, target, model.fit_intercept)
    errors.seed_mean += (target - errors.seed_mean) / seed.count
    start, low, high = seed.centre, seed.centre - seed.size, seed.centre + seed.size
    if model.log_link:
        mean = errors.seed_mean if errors.seed_mean > 0.0 else 1.0 / (seed.count + 1)
        start, low, high = log(mean) * model.fit_intercept, 0.5 * mean, mean + seed.size
    model.current.intercept = model.averaged.intercept = in_each_lane(model, start)
    if errors.seeded:
        errors.mass = errors.large_mass = float(SEED_VALUES)
        errors.typical = errors.large = maximum(seed.size, TINY)
        below, above = plugin.loss_gradient(low, start), plugin.loss_gradient(high, start)
        errors.gradient = minimum(maximum(abs(below), maximum(abs(above), TINY)), HUGE)


def track_error_scale(errors: Errors, error: float, gradient: float, trust: float) -> None:
    """Update the typical error, the large error and the gradient's scale with one row."""
    # With no branch, which the processor would guess wrongly half the time.
    is_large = error >= errors.typical
    errors.large_mass += where(is_large, trust, 0.0)
    forgetting = maximum(1.0 / errors.large_mass, _LEAST_FORGETTING)
    errors.large = where(
        is_large, errors.large + trust * forgetting * (error - errors.large), errors.large
    )
    errors.mass += trust
    least = 1.0 / errors.mass
    rate = trust * maximum(least, minimum(_MEMORIES_PER_LIFE * least, _LEAST_FORGETTING))
    if abs(gradient) == errors.gradient:
        # As with any loss of one slope. The rest of the row then need not wait for a root.
        _track_typical(errors, error, rate, 1.0, 1.0)
        return
    # `gradient` is a root mean square, kept by ratios so that no raw value is ever squared.
    ratio = minimum(abs(gradient) / errors.gradient, _GREATEST_GRADIENT_RATIO)
    growth = sqrt(1.0 + rate * (ratio * ratio - 1.0))
    _track_typical(errors, error, rate, ratio, growth)
    errors.gradient = maximum(minimum(errors.gradient * growth, HUGE), TINY)


def _track_typical(errors: Errors, error: float, rate: float, ratio: float, growth: float) -> None:
    # A loss whose gradient ignores how far out a target lies keeps its step when many are far out.
    felt = minimum(error, _FELT * errors.typical * maximum(ratio, 1.0))
    typical = (errors.typical + rate * (felt * ratio - errors.typical)) / growth
    errors.typical = maximum(typical, maximum(_LEAST_TYPICAL_TO_LARGE * errors.large, TINY))
