"""When a unit changes, the weights change with it, so that the model still predicts the same."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import maximum
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.average import averaged_weight, current_weight
from streamlearn.engine.stages.basics import HUGE, TINY, clip, out_of_line
from streamlearn.engine.stages.normalise import has_drifted, rebase, refresh_term, update_factor
from streamlearn.engine.state import AutoModel, Weights

# A change of unit visits every feature, so it waits until the old one is this far out.
_UNIT_TOLERANCE = 1.3
_GREATEST_PRIMAL = 1e200


@out_of_line
def carry(model: AutoModel, table: Weights, feature: int, ratio: float) -> None:
    """Multiply a feature's weights and their averages by `ratio`."""
    if plugin.has_radius():
        return
    primal = clip(table.primal[feature] * ratio, _GREATEST_PRIMAL)
    table.primal[feature] = primal
    table.settled[feature] = clip(table.settled[feature] * ratio, HUGE)
    if plugin.has_link():
        table.dual[feature] = plugin.to_dual(primal, model.normaliser.reference)
    if plugin.has_normaliser():
        refresh_term(model, table, feature)
        if has_drifted(model):
            rebase(model)
        else:
            update_factor(model)


def fold_into_intercept(model: AutoModel, table: Weights, feature: int, value: float) -> None:
    """Add to the intercepts what the feature gives at `value`."""
    primal, settled = table.primal[feature], table.settled[feature]
    model.current.intercept += value * current_weight(model, primal)
    model.averaged.intercept += value * averaged_weight(model, table, primal, settled)


def follow_unit(model: AutoModel) -> None:
    """Keep the unit of a map that is not scale-free near the typical weight."""
    features = maximum(model.seeded_columns + model.sparse.count, 1.0)
    wanted = maximum(model.errors.typical * plugin.unit(features), TINY)
    ratio = model.weight_unit / wanted
    if model.iterations == 1:
        model.weight_unit = wanted
    elif model.values_since_unit >= features and not 1 / _UNIT_TOLERANCE < ratio < _UNIT_TOLERANCE:
        _carry_all(model, model.dense, ratio)
        _carry_all(model, model.sparse, ratio)
        model.weight_unit = wanted
        model.values_since_unit = 0
    model.values_since_unit += model.dense.count + model.entries.count


def _carry_all(model: AutoModel, table: Weights, ratio: float) -> None:
    for position in range(table.count):
        carry(model, table, table.order[position], ratio)
