"""Converts the linear prediction, which the loss takes, to an answer in the target's units."""

from __future__ import annotations

from streamlearn.compiler.elementary import exp, log
from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.stages.basics import clip, out_of_line

# The answer's square is then still in range.
GREATEST_LOGARITHM = 300.0
# In logarithms: a factor of about 3.
BEYOND_TARGETS = 1.1


@out_of_line
def near_targets(logarithm: float, lowest: float, highest: float) -> float:
    """Clip a log prediction near the targets met, or one far feature could blow it up."""
    if highest > 0.0:
        logarithm = minimum(log(highest) + BEYOND_TARGETS, logarithm)
        if lowest > 0.0:
            logarithm = maximum(log(lowest) - BEYOND_TARGETS, logarithm)
    return logarithm


def answer_at(prediction: float, log_link: int) -> float:
    """Apply the inverse link to a prediction."""
    return _inverse_log(prediction) if log_link else prediction


@out_of_line
def _inverse_log(prediction: float) -> float:
    return exp(clip(prediction, GREATEST_LOGARITHM)) if prediction == prediction else prediction
