"""Merges whole models, with their labels and their books."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from streamlearn.errors import DataError
from streamlearn.merging.alignment import Alignment
from streamlearn.merging.rules import merge_fixed_step, merge_tuning_free
from streamlearn.model import BinaryLearner, Learner, Model
from streamlearn.model.labels import Labels
from streamlearn.scoring import Run

NOT_ONE_PASS = (
    "A merged model is not one sequential pass: the order of rows across its parts is lost, and no "
    "theorem covers it."
)


def merge_runs(runs: Sequence[Run]) -> Run:
    """One run that has read the rows of all. Each row's score is that of its own run's model."""
    merged = Run.of(merge_models([run.model for run in runs]))
    for run in runs:
        merged.absorb(run)
    return merged


def merge_models(models: Sequence[Model]) -> Model:
    """The models must have the same settings. One that has seen a single label learns the other."""
    binaries = [model for model in models if isinstance(model, BinaryLearner)]
    if not binaries:
        return _merge([model for model in models if isinstance(model, Learner)])
    labels = _joint_labels([binary.labels for binary in binaries])
    for binary in binaries:
        binary.adopt(labels)
    twins = [binary.twin for binary in binaries if binary.twin is not None]
    learner = _merge([binary.learner for binary in binaries])
    return BinaryLearner.of(learner, labels, _merge(twins) if twins else None)


def _joint_labels(each: Sequence[Labels]) -> Labels:
    requested = next((labels.requested for labels in each if labels.requested is not None), None)
    seen = [label for labels in each for label in labels.seen]
    joint = functools.reduce(Labels.including, seen, Labels(requested))
    for labels in each:
        if labels.is_certain and any(labels.sign(y) != joint.sign(y) for y in labels.seen):
            raise DataError("These models cannot be merged: their positive labels differ.")
    return joint


def _merge(learners: Sequence[Learner]) -> Learner:
    settings = learners[0].settings
    taught = [learner for learner in learners if learner.rows]
    if len(taught) < 2:
        return (taught or learners)[0]
    for learner in taught:
        learner.end_trial()
    rule = merge_tuning_free if settings.step is None else merge_fixed_step
    return Learner.assembled(settings, rule(Alignment(taught), settings))
