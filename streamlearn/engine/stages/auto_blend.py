"""A blend under the tuning-free rule. Its forecasts are neither centred nor scaled.

A step is along each forecast's distance from the blend, so the target's level does not matter.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, total
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.basics import HUGE, NAN, TINY, clip, out_of_line
from streamlearn.engine.stages.blend import awake_sums, follow_blend, is_awake, renormalised
from streamlearn.engine.stages.entries import close_entries
from streamlearn.engine.stages.error_scale import step_unit
from streamlearn.engine.stages.link import answer_at
from streamlearn.engine.stages.mix import steady_blend

# Squares must stay in range.
_GREATEST_FORECAST = 1e100
# In step units: a forecast or a lane that lies farther from the blend teaches no more.
_FARTHEST = 20.0


@out_of_line
def predict_blend(model: AutoModel, numbers: Column[float]) -> None:
    """Set each lane's predictions. The forecasts are kept in `scaled`, with NaN for a sleeper."""
    dense, current, averaged = model.dense, model.current, model.averaged
    for column in range(dense.count):
        raw = numbers[column]
        dense.scaled[column] = clip(raw, _GREATEST_FORECAST) if is_awake(raw) else NAN
        if not is_awake(raw):
            cell = model.odd_cells[model.odd_count]
            cell.column, cell.raw = column, raw
            model.odd_count += 1
    close_entries(model.entries)
    mass, product, averaged_mass, averaged_product = awake_sums(model, dense.scaled)
    own = renormalised(model, mass, product)
    own_averaged = renormalised(model, averaged_mass, averaged_product)
    current.prediction = model.base + current.intercept + own
    averaged.prediction = model.base + averaged.intercept + own_averaged
    model.blend = total(current.share * own + averaged.share * own_averaged)
    if model.odd_count < dense.count:
        # The answer renormalises the mixed weights, which users see, and not each lane's own.
        mixed = steady_blend(model, product, averaged_product)
        mixed /= steady_blend(model, mass, averaged_mass)
        model.extension = mixed - steady_blend(model, own, own_averaged)


def are_all_asleep(model: AutoModel) -> bool:
    return 0 < model.dense.count == model.odd_count


@out_of_line
def seed_errors(model: AutoModel, target: float, gradient: float) -> None:
    """Take the error scale from the first error, so that the weights move at once.

    The intercept stays at 0. It would otherwise make up for a poor forecaster, and so hide it.
    """
    errors = model.errors
    size = abs(target - answer_at(model.prediction, model.log_link))
    if size > 0.0:
        errors.seeded, errors.mass, errors.large_mass = 1, 1.0, 1.0
        errors.typical = errors.large = size
        errors.gradient = minimum(maximum(abs(gradient), TINY), HUGE)


@out_of_line
def measure_distances(model: AutoModel) -> None:
    """Set each forecast's distance from the blend, clipped so that no wild one dominates."""
    dense, farthest, mix = model.dense, _FARTHEST * step_unit(model), model.tracking_mix
    for column in range(dense.count):
        distance = dense.scaled[column] - model.blend
        dense.value[column] = clip(distance, farthest) if is_awake(distance) else 0.0
    model.current.prediction = mix + clip(model.current.prediction - mix, farthest)
    model.averaged.prediction = mix + clip(model.averaged.prediction - mix, farthest)
    model.averaged_mix = total(model.steady.share * model.averaged.prediction)


def remember_blend(model: AutoModel) -> None:
    if not model.outliers.run:
        follow_blend(model, model.blend, model.age)
