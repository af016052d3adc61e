"""Changes weights other than by a step, as when their unit changes."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import in_each_lane, maximum, where
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import current_weight
from streamlearn.engine.stages.basics import HUGE, INFINITY, TINY, clip, out_of_line
from streamlearn.engine.stages.normalise import has_drifted, rebase, refresh_term, update_factor
from streamlearn.engine.state import Weights

# A change of unit visits every feature, so it waits until the old one is this far out.
_UNIT_TOLERANCE = 1.3
_GREATEST_PRIMAL = 1e200


@out_of_line
def rescale(model: AutoModel, table: Weights, feature: int, ratio: float, is_mapped: int) -> None:
    """Multiply a feature's weights and their averages by `ratio`."""
    if plugin.has_radius() and is_mapped:
        return
    table.settled[feature] = clip(table.settled[feature] * ratio, HUGE)
    _set_primal(model, table, feature, table.primal[feature] * ratio, is_mapped)


@out_of_line
def add_to_weight(
    model: AutoModel, table: Weights, feature: int, amount: float, born: float, is_mapped: int
) -> None:
    """Add `amount` to a feature's weights and their averages. The map must have no radius."""
    unit = model.weight_unit if is_mapped else 1.0
    factor = model.factor if is_mapped else in_each_lane(model, 1.0)
    wanted = current_weight(model, table.primal[feature]) + amount
    change = clip(where(factor > 0.0, amount / (unit * factor), 0.0), _GREATEST_PRIMAL)
    past = amount / unit * (model.iterate_mass - born)
    table.settled[feature] = clip(table.settled[feature] + past - table.pending * change, HUGE)
    _set_primal(model, table, feature, table.primal[feature] + change, is_mapped)
    if plugin.has_normaliser() and is_mapped:
        # The common factor has moved, and every weight with it. A longer dual state undoes that.
        stretch = wanted / current_weight(model, table.primal[feature])
        model.normaliser.shrink *= where(abs(stretch) < INFINITY, maximum(stretch, TINY), 1.0)
        update_factor(model)


def _set_primal(
    model: AutoModel, table: Weights, feature: int, primal: Lanes, is_mapped: int
) -> None:
    size = abs(table.primal[feature]) + abs(primal)
    table.primal[feature] = clip(primal, _GREATEST_PRIMAL)
    if plugin.has_link() and is_mapped:
        dual = plugin.to_dual(table.primal[feature], model.normaliser.reference)
        # A link may be flat at 0, and then only the dual knows what the gradients add up to.
        table.dual[feature] = where(size > 0.0, dual, table.dual[feature])
        if plugin.has_normaliser():
            refresh_term(model, table, feature)
            if has_drifted(model):
                rebase(model)
            else:
                update_factor(model)


def follow_unit(model: AutoModel, step_unit: float) -> None:
    """Keep the unit of a map that is not scale-free near the typical weight."""
    features = maximum(model.seeded_columns + model.sparse.count, 1.0)
    wanted = maximum(step_unit * plugin.unit(features), TINY)
    ratio = model.weight_unit / wanted
    if model.iterations == 1:
        model.weight_unit = wanted
    elif model.values_since_unit >= features and not 1 / _UNIT_TOLERANCE < ratio < _UNIT_TOLERANCE:
        change_unit(model, wanted)
    model.values_since_unit += model.dense.count + model.entries.count


@out_of_line
def change_unit(model: AutoModel, unit: float) -> None:
    _rescale_all(model, model.dense, model.weight_unit / unit)
    _rescale_all(model, model.sparse, model.weight_unit / unit)
    model.weight_unit = unit
    model.values_since_unit = 0


def _rescale_all(model: AutoModel, table: Weights, ratio: float) -> None:
    for position in range(table.count):
        rescale(model, table, table.order[position], ratio, 1)
