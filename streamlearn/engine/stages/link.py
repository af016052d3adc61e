"""Between the linear prediction, which the loss takes, and the answer in the target's units."""

from __future__ import annotations

from streamlearn.compiler.elementary import exp
from streamlearn.engine.stages.basics import clip, out_of_line

# The answer's square is then still in range.
GREATEST_LOGARITHM = 300.0


def answer_at(prediction: float, log_link: int) -> float:
    return _inverse_log(prediction) if log_link else prediction


@out_of_line
def _inverse_log(prediction: float) -> float:
    return exp(clip(prediction, GREATEST_LOGARITHM)) if prediction == prediction else prediction
