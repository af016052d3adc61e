"""Holds a checkpoint of the terms: it finds the columns that are ids, and chooses the terms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamlearn.engine import Loop
from streamlearn.model.nonlinear import choosing, ids
from streamlearn.schema import Dates

if TYPE_CHECKING:
    from streamlearn.model.learner import Learner

# Of many classes, the first few are enough to tell an id.
_LOOPS_THAT_TRY_IDS = 4


def hold_checkpoint(learner: Learner, loop: Loop) -> None:
    """Hold the checkpoint that is due in one of a learner's loops."""
    stage, space = loop.parts["terms"], learner.space
    if columns := ids.judge_checks(stage, loop.rows):
        space.add_ids([key for key, at in space.columns.items() if at in columns])
    is_first = not stage.parts["axes"].size
    choosing.checkpoint(loop, space, learner.fixed_terms, learner.classes)
    if is_first and loop in learner.engine.loops[:_LOOPS_THAT_TRY_IDS]:
        ids.start_checks(stage, _may_be_ids(learner))


def _may_be_ids(learner: Learner) -> list[int]:
    """List the dense columns that nothing says are quantities."""
    space, schema = learner.space, learner.space.reader.schema
    dates = (name for name, kind in schema.kinds.items() if isinstance(kind, Dates))
    known = {schema.time, *schema.numeric, *dates, *learner.lags, *space.ids}
    return [at for key, at in space.columns.items() if key not in known]
