"""The steady answer of a typical row, which the time stage takes off that of each row.

The intercept, the levels and the terms all chase a trend. Less this, the steady answer holds only
what the features say, and leaves the trend to the time stage.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import in_each_lane, maximum
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.average import lane_weights
from streamlearn.engine.stages.basics import TINY, out_of_line
from streamlearn.engine.stages.mix import steady_blend, steady_offset
from streamlearn.engine.stages.scale_features import in_map_units
from streamlearn.engine.term_state import TermStage
from streamlearn.engine.time_state import Typical

# The sums are made afresh once they would cost each row this many features.
_FEATURES_PER_ROW = 8


def typical_linear(typical: Typical, model: AutoModel) -> float:
    """Give the linear prediction of a typical row, to which a centred column adds nothing."""
    current, averaged = model.current.intercept, model.averaged.intercept
    answer = steady_blend(model, current + typical.sparse, averaged + typical.sparse)
    return answer + steady_offset(model) + model.penalty_offset


def typical_answer(typical: Typical, model: AutoModel, terms: TermStage) -> float:
    """Give the steady answer of a typical row: its linear prediction, plus the terms."""
    answer = typical_linear(typical, model)
    if terms.trust > 0.0 and terms.terms.count:
        current, averaged = terms.current.intercept, terms.averaged.intercept
        added = steady_blend(terms, current + typical.terms, averaged + typical.terms)
        answer += terms.trust * (added + steady_offset(terms))
    return answer


@out_of_line
def sum_typical(typical: Typical, model: AutoModel, terms: TermStage) -> None:
    """Sum a typical row's sparse features by their rows, and terms by squared gradients."""
    sparse, cells, grids = model.sparse, terms.cells, terms.terms
    added = in_each_lane(model, 0.0)
    for position in range(sparse.count):
        feature = sparse.order[position]
        current, averaged = lane_weights(model, sparse, feature)
        rows = float(sparse.seen[feature] + sparse.block_count[feature])
        weight = averaged if model.errors_persist else current
        added += weight * in_map_units(rows, sparse.scale[feature])
    typical.sparse = added / maximum(model.age, 1.0)

    added, end = in_each_lane(model, 0.0), 0
    for term in range(grids.count):
        size = terms.axes.axis[grids.second[term]].slots
        size *= terms.axes.axis[grids.first[term]].slots if grids.stride[term] else 1
        own, mass, end = in_each_lane(model, 0.0), TINY, grids.start[term] + size
        for cell in range(grids.start[term], end):
            primal = cells.primal[cell]
            averaged = primal + cells.settled[cell] * (1.0 / terms.iterate_mass)
            own += cells.squares[cell] * (averaged if terms.errors_persist else primal)
            mass += cells.squares[cell]
        added += own / mass
    typical.terms = added
    typical.rows_to_go = (sparse.count + end) // _FEATURES_PER_ROW
