"""Learns a feature whose rows are always far off, such as one very dear product, or "closed".

Each such row is an outlier, and teaches little. But if all the rows of a sparse feature's block, or
the first that raise a flag, lack something on the same side, the least of it is no accident, and is
added to the weight.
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
    """This row's lack or that `known` of earlier `rows`, whichever is nearer to zero.

    It is zero if they differ in sign.
    """
    lack = clip((residual - clip(residual, model.errors.large)) / value, _GREATEST_LACK)
    known = known if rows else lack
    return float(maximum(minimum(known, lack), 0.0) + minimum(maximum(known, lack), 0.0))
