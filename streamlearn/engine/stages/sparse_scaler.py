"""Keeps each sparse feature's scale, the mean size of its values, in blocks of its own."""

from __future__ import annotations

from streamlearn.engine.compiler.intrinsics import minimum, where
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.stages.carry import carry
from streamlearn.engine.stages.scale_features import LEARNING_LIMIT, set_scale
from streamlearn.engine.state import AutoModel

_LONGEST_BLOCK = 256
# A block whose values are this small, in scales, replaces the scale outright.
_COLLAPSE = 0.01
_UNDERFLOW = 1e-100
_GREATEST_CARRY = 2.0
_NEGLIGIBLE_CHANGE = 1e-9


def update_sparse_scaler(model: AutoModel) -> None:
    sparse, features, sizes = model.sparse, model.entries.feature, model.entries.size
    counts, sums, leasts = sparse.block_count, sparse.block_sum, sparse.block_least
    inverse_scales, seen = sparse.inverse_scale, sparse.seen
    for entry in range(model.entries.count):
        feature, size = features[entry], sizes[entry]
        count = counts[feature] + 1
        counts[feature] = count
        sums[feature] += minimum(size * inverse_scales[feature], LEARNING_LIMIT)
        leasts[feature] = where(count == 1, size, minimum(leasts[feature], size))
        if count >= seen[feature] or count == _LONGEST_BLOCK:
            _end_block(model, feature)


@out_of_line
def _end_block(model: AutoModel, feature: int) -> None:
    sparse = model.sparse
    count, least = sparse.block_count[feature], sparse.block_least[feature]
    scale, ratio = sparse.scale[feature], sparse.block_sum[feature] / count
    sparse.seen[feature] += count
    sparse.block_count[feature] = 0
    sparse.block_sum[feature] = 0.0
    if least > LEARNING_LIMIT * scale:
        set_scale(sparse, feature, least)
        return
    if ratio >= _COLLAPSE:
        ratio = 1.0 + count / sparse.seen[feature] * (ratio - 1.0)
    if abs(ratio - 1.0) > _NEGLIGIBLE_CHANGE:
        set_scale(sparse, feature, scale * ratio if ratio >= _UNDERFLOW else least)
        carry(model, sparse, feature, minimum(ratio, _GREATEST_CARRY))
