"""Merges whole models, with their labels and their books."""

from __future__ import annotations

from collections.abc import Sequence

from streamlearn.engine import Loop
from streamlearn.errors import UsageError
from streamlearn.merging.alignment import Alignment, JointNames
from streamlearn.merging.fields import merge_fields
from streamlearn.merging.rules import merge_fixed_step, merge_tuning_free
from streamlearn.model import Learner, Model
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.merging import adopt_terms
from streamlearn.model.series.merging import adopt_series
from streamlearn.model.timing.merging import TimedPart, adopt_timing

NOT_ONE_PASS = (
    "A merged model is not one sequential pass: the order of rows across its parts is lost, and no "
    "theorem covers it."
)


def merge_models(models: Sequence[Model]) -> Model:
    """Merge models that have the same settings. They must not be used afterwards."""
    merged = Model(models[0].settings)
    merged.merge(models, merge_learners)
    return merged


def merge_learners(
    learners: Sequence[Learner], classes: Sequence[Sequence[NamedLoop]] = ()
) -> Learner:
    """Merge learners. With many labels, `classes` lists the loops of each label."""
    taught = [learner for learner in learners if learner.rows]
    if len(taught) < 2:
        return (taught or learners)[0]
    for learner in taught:
        learner.end_trial()
    joint, merged = JointNames(taught), Learner(taught[0].settings)
    merged.set_classes(max(len(classes), 2))
    engine = merged.engine
    if len({learner.engine.blends for learner in taught}) > 1:
        raise UsageError(
            "Absent forecasters sleep in only some of these models, so they cannot be merged. "
            "The others come from an earlier release or from sparse rows: learn them again."
        )
    if not taught[0].engine.blends:
        engine.stop_blending()
    with engine.changing():
        engine.reserve(joint.names.size)
        engine.add_columns(joint.flags.tolist())
        merged.space.restore(joint.features())
        loops = list(zip(engine.loops, classes or [taught], strict=True))
        rule = merge_tuning_free if engine.scales_features else merge_fixed_step
        for loop, parts in loops:
            aligned = Alignment(joint, parts)
            merge_fields(loop, aligned)
            rule(loop.home, aligned, merged.settings)
        engine.use_columns()
        for loop, parts in loops:
            _merge_stages(merged, loop, parts)
            for name in ("rows", "repeats"):
                loop[name] = sum(learner.loop[name] for learner in taught)
        if merged.loop.is_auto:
            adopt_series(merged, taught)
        merged.schedule()
    return merged


def _merge_stages(merged: Learner, loop: Loop, parts: Sequence[NamedLoop]) -> None:
    if merged.settings.has_terms:
        tables = [(part.rows / loop.rows, part.steady_tables()) for part in parts]
        adopt_terms(loop, merged.space, tables, merged.settings.average)
    if loop.is_auto:
        timed = [TimedPart(part.loop, list(part.space.columns)) for part in parts]
        adopt_timing(loop, merged.space.columns, timed)
