"""Lowers the logit of a class that came late, to match its share of the whole stream.

Its loop has met only the rows since its first one. If the older classes have been scarce among
those, it has learnt odds that are too high for the stream as a whole, by the ratio of their rows.
"""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import AutoModel, Rarity
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.stages.mix import steady_blend, steady_offset

# The averaged iterates remember about this share of the rows, since row t weighs t³.
_MEMORY = 0.25
# Its first rows raise its odds little, since it starts as rare as one row.
_FREE_ROWS = 4.0
_CAUGHT_UP = 0.9


@out_of_line
def count_class(rarity: Rarity, model: AutoModel, rows: int, is_own: bool, is_older: int) -> None:
    """Count a row for a class that came late, and set how far its logit is lowered."""
    rarity.own += is_own
    rarity.older_since += is_older
    earlier, met = rarity.older_before / rows, rarity.older_since + 1.0
    share = met / (met + _MEMORY * rarity.older_before * earlier * earlier * earlier)
    rarity.logit = log(maximum(share, _FREE_ROWS / maximum(rarity.own, _FREE_ROWS)))
    # Whatever its features may add, a typical row has no better odds than the class's rows give.
    intercept = steady_blend(model, model.current.intercept, model.averaged.intercept)
    ceiling = rarity.first_intercept + log(maximum(rarity.own, 1.0))
    rarity.logit = minimum(rarity.logit, ceiling - intercept - steady_offset(model))
    if share > _CAUGHT_UP:
        rarity.older_before, rarity.logit = 0, 0.0
