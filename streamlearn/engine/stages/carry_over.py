"""Adds a learnt share of the last error to the prediction.

Where errors persist from row to row, this follows them, and leaves the weights to mean something.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, sqrt
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.experts import Experts
from streamlearn.engine.stages.basics import clip
from streamlearn.engine.stages.outliers import OUTLIER

# The share stays 0 until the pull is this many standard errors, so chance does not start it.
_DEAD_ZONE = 2.0
# In typical pulls: the first few rows cannot decide the share.
_HEAD_START = 10.0
_GREATEST_PULL = 1e100


def learn_carry_over(model: AutoModel, gradient: float) -> None:
    carry_over = model.carry_over
    pull = clip(-gradient * model.last_error, _GREATEST_PULL)
    carry_over.pull_squares += pull * pull
    root = sqrt(_HEAD_START + carry_over.pull_squares)
    carry_over.pull = minimum(maximum(carry_over.pull + pull, 0.0), (_DEAD_ZONE + 1.0) * root)
    carry_over.share = maximum(carry_over.pull / root - _DEAD_ZONE, 0.0)


def remember_errors(model: AutoModel, target: float, trust: float) -> None:
    near_target = model.mixed + clip(target - model.mixed, OUTLIER * model.errors.large)
    _remember(model.current, near_target, trust)
    _remember(model.averaged, near_target, trust)


def _remember(experts: Experts, target: float, trust: float) -> None:
    experts.last_error += trust * (target - experts.prediction - experts.last_error)
