"""How far each lane moves: its own step size, but never past the point where the loss is zero."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import (
    features_per_vector,
    filled,
    lane_totals,
    maximum,
    minimum,
    spread,
    sqrt,
    where,
    wide,
)
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.experts import LaneScores
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import INFINITY, clip
from streamlearn.engine.stages.blend import is_blend
from streamlearn.engine.stages.direction import largest_direction
from streamlearn.engine.stages.link import GREATEST_LOGARITHM
from streamlearn.engine.stages.mirror_step import mirror_step
from streamlearn.engine.stages.tails import find_tail_directions, step_tails

# However small a lane's step, its intercept moves at least as a running mean's would, twice over.
LEAST_INTERCEPT_STEP = 2.0


def step_lanes(
    model: AutoModel,
    target: float,
    importance: float,
    gradient_square: float,
    unit: float,
    product: float,
) -> None:
    """Step each lane's weights. `product` is that of the row and its direction."""
    scores = model.scores
    scores.prediction = model.current.prediction
    if model.log_link:
        scores.prediction = clip(scores.prediction, GREATEST_LOGARITHM)
    plugin.score_lanes(target, scores)

    dual_unit = _dual_unit(model, unit)
    intercept_direction = unit * _intercept_direction(model)
    response = _linked_response(model) if plugin.has_link() else product
    # How far a step of length 1 moves the lane's prediction.
    reach = intercept_direction + model.weight_unit * model.factor * dual_unit * response
    reach += unit * find_tail_directions(model, gradient_square)
    # A link's slope is only local.
    longest = 1.0 / largest_direction(model) if plugin.has_link() else INFINITY
    rates = model.steps * (importance / model.errors.gradient)
    length = capped_length(scores, rates, reach, longest)

    model.current.intercept += length * intercept_direction
    step_tails(model, length * unit)
    mirror_step(model, length * dual_unit, model.dense.direction, model.entries.direction)


def capped_length(scores: LaneScores, rates: Lanes, reach: Lanes, longest: float) -> Lanes:
    """Give each lane's step, capped at Polyak's, where the loss's tangent reaches zero."""
    cap = minimum(maximum(scores.value / (abs(scores.gradient) * reach), 0.0), longest)
    wanted = -rates * scores.gradient
    return clip(where(abs(wanted) < INFINITY, wanted, 0.0), cap)


def _dual_unit(model: AutoModel, unit: float) -> float:
    if plugin.has_radius():
        return model.radius
    return 1.0 if plugin.has_unit() else unit


def _intercept_direction(model: AutoModel) -> Lanes:
    """Give the intercept's direction, which is slowed in fast lanes to suit the sparse steps.

    A new level then gets its own effect, and the levels that came before it keep theirs. Beside
    many words it must keep up, or their weights would stand in for it.
    """
    root, slowness = 1.0 / sqrt(1.0 + model.intercept_squares), 1.0 / model.steps
    least = LEAST_INTERCEPT_STEP * slowness * (root * root)
    if is_blend(model):
        # A quick intercept would make up for a biased forecaster, which would then keep its weight.
        return model.fit_intercept * slowness * (root * root)
    held = slowness * slowness * float(model.entries.count) if model.entries.count else slowness
    return model.fit_intercept * maximum(least, minimum(held, 1.0) * root)


def _linked_response(model: AutoModel) -> Lanes:
    """Give how far a unit step in the dual moves the prediction, by the link's slopes."""
    dense, sparse, entries = model.dense, model.sparse, model.entries
    reference = model.normaliser.reference * model.normaliser.shrink
    products = filled(0.0)
    for column in range(0, dense.count, features_per_vector(dense)):
        slopes = plugin.slope(wide(dense.primal)[column], wide(dense.term)[column], reference)
        product = spread(dense, dense.value, column) * spread(dense, dense.direction, column)
        # The padding after the last column has no slope to speak of.
        products += where(product > 0.0, slopes * product, 0.0)
    response = lane_totals(dense, products)
    for entry in range(entries.count):
        feature = entries.feature[entry]
        slope = plugin.slope(sparse.primal[feature], sparse.term[feature], reference)
        response += slope * (entries.value[entry] * entries.direction[entry])
    return response
