"""Learns a feature whose rows are always far off, such as one very dear product, or "closed".

Each such row is an outlier, and teaches little. Its *lack* is its residual beyond a large error,
per unit of the feature. If all the rows of a sparse feature's block, or the first rows in which a
0/1 column is set, have lacks of one sign, the smallest is added to the weight.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.basics import clip, out_of_line

# Fewer rows could all be far off by chance.
LEAST_TELLING_BLOCK = 4
_GREATEST_LACK = 1e160


@out_of_line
def least_lack(model: AutoModel, known: float, rows: int, residual: float, value: float) -> float:
    """Give the smaller of this row's lack and that `known` so far, or 0 if the signs differ."""
    lack = clip((residual - clip(residual, model.errors.large)) / value, _GREATEST_LACK)
    known = known if rows else lack
    return float(maximum(minimum(known, lack), 0.0) + minimum(maximum(known, lack), 0.0))
