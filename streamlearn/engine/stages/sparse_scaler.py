"""Keeps the scale of each sparse feature and tail: its values' mean size, updated in blocks."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import minimum, where
from streamlearn.engine.auto_state import SPARSE_LIMIT, AutoModel, ScaledSparse
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.stages.lack import LEAST_TELLING_BLOCK, least_lack
from streamlearn.engine.stages.outliers import is_in_long_run
from streamlearn.engine.stages.rescale import add_to_weight, rescale
from streamlearn.engine.stages.scale_features import is_confined, set_scale
from streamlearn.engine.state import Entries

_LONGEST_BLOCK = 256
# A block whose values are this small, in scales, replaces the scale outright.
_COLLAPSE = 0.01
_UNDERFLOW = 1e-100
_GREATEST_RESCALING = 2.0
_NEGLIGIBLE_CHANGE = 1e-9


@out_of_line
def update_sparse_scaler(
    model: AutoModel, table: ScaledSparse, entries: Entries, residual: float
) -> float:
    """Add the row's values to their blocks. Return the `residual` that is left."""
    features, sizes = entries.feature, entries.size
    counts, sums, leasts = table.block_count, table.block_sum, table.block_least
    scales, seen, lacks = table.scale, table.seen, table.block_lack
    is_far_off = abs(residual) > model.errors.large and not is_confined(table)
    for entry in range(entries.count):
        feature, size = features[entry], sizes[entry]
        # An outage is not the fault of a well-known feature that happens to be there.
        if is_far_off and not (seen[feature] >= _LONGEST_BLOCK and is_in_long_run(model)):
            value = entries.value[entry]
            lacks[feature] = least_lack(model, lacks[feature], counts[feature], residual, value)
        else:
            lacks[feature] = 0.0
        count = counts[feature] + 1
        counts[feature] = count
        sums[feature] += minimum(size / scales[feature], SPARSE_LIMIT)
        leasts[feature] = where(count == 1, size, minimum(leasts[feature], size))
        if count >= seen[feature] or count == _LONGEST_BLOCK:
            if lacks[feature] != 0.0 and count >= LEAST_TELLING_BLOCK:
                born = table.born[feature]
                add_to_weight(model, table, feature, lacks[feature], born, table.is_mapped)
                residual -= lacks[feature] * entries.value[entry]
            _end_block(model, table, feature)
    return residual


@out_of_line
def _end_block(model: AutoModel, table: ScaledSparse, feature: int) -> None:
    count, least = table.block_count[feature], table.block_least[feature]
    scale, ratio = table.scale[feature], table.block_sum[feature] / count
    table.seen[feature] += count
    table.block_count[feature] = 0
    table.block_sum[feature] = 0.0
    if least > SPARSE_LIMIT * scale:
        set_scale(table, feature, least)
        return
    if ratio >= _COLLAPSE:
        ratio = 1.0 + count / table.seen[feature] * (ratio - 1.0)
    if abs(ratio - 1.0) > _NEGLIGIBLE_CHANGE:
        set_scale(table, feature, scale * ratio if ratio >= _UNDERFLOW else least)
        rescale(model, table, feature, minimum(ratio, _GREATEST_RESCALING), table.is_mapped)
