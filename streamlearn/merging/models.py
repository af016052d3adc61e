"""Merges whole models, with their labels and their books."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from streamlearn.merging.alignment import Alignment
from streamlearn.merging.rules import merge_fixed_step, merge_tuning_free
from streamlearn.model import Learner, Model
from streamlearn.model.snapshot import STAGES

NOT_ONE_PASS = (
    "A merged model is not one sequential pass: the order of rows across its parts is lost, and no "
    "theorem covers it."
)


def merge_models(models: Sequence[Model]) -> Model:
    """The models must have the same settings, and are spent."""
    merged = Model(models[0].settings)
    merged.merge(models, merge_learners)
    return merged


def merge_learners(learners: Sequence[Learner], left_out: Collection[Learner] = ()) -> Learner:
    """The result has the features of all, and nothing else of those that are `left_out`."""
    settings = learners[0].settings
    taught = [learner for learner in learners if learner.rows]
    if len(taught) < 2:
        return (taught or learners)[0]
    for learner in taught:
        learner.end_trial()
    rule = merge_tuning_free if settings.step is None else merge_fixed_step
    alignment = Alignment(taught, left_out)
    taught = [learner for learner in taught if learner not in left_out]
    state = rule(alignment, settings)
    merged = Learner.assembled(settings, {**state, **dict.fromkeys(STAGES), "classes": []})
    if settings.has_terms:
        merged.adopt_tables([(one.rows / alignment.rows, one.steady_tables()) for one in taught])
    if settings.step is None:
        merged.adopt_timing(taught)
    return merged
