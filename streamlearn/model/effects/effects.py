"""A whole frozen model: its margins, its link and its interval."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Loop, Rows
from streamlearn.engine.stages.link import BEYOND_TARGETS, GREATEST_LOGARITHM
from streamlearn.model.effects.freezing import margin_of
from streamlearn.model.effects.margin import Margin
from streamlearn.model.heads.fit_head import FitHead
from streamlearn.model.heads.interval_head import IntervalHead, interval_ends, reaches_of
from streamlearn.model.model import Model


@dataclass(frozen=True)
class Effects:
    """A frozen model. It answers as a loaded one does, but without the level.

    In a panel it answers in the units that the series share, and so for none of them.

    There is one margin, or one for each of three or more `labels`. Under a log link, `bounds` limit
    the logarithm. No answer is below `floor`. An interval has two `sides`, which are distances that
    `factors` stretch, in units of `width`.
    """

    margins: Sequence[Margin]
    labels: Sequence[Any] = ()
    bounds: tuple[float, float] | None = None
    sides: Sequence[Margin] = ()
    factors: Sequence[float] = ()
    width: float = 1.0
    is_centred: bool = False
    floor: float = -math.inf

    def predict(
        self, rows: Rows, sides: Sequence[Rows] = (), exposures: Floats | float = 1.0
    ) -> Floats:
        """Give the outputs that `Head.answers` takes, for rows from the learner's encoder.

        Each side of an interval numbers its features itself, and so takes rows of its own.
        """
        outputs = [margin.parts(rows).total for margin in self.margins]
        if self.bounds:
            outputs = [np.exp(outputs[0].clip(*self.bounds)) * exposures]
        if self.labels and len(outputs) == 1:
            outputs.append(np.zeros(len(rows.numbers)))
        # A label may be known from a row that taught nothing.
        outputs += [np.full(len(rows.numbers), -np.inf)] * (len(self.labels) - len(outputs))
        if self.sides:
            below, above = (
                side.parts(own).total for side, own in zip(self.sides, sides, strict=True)
            )
            reaches = reaches_of(below, above, self.is_centred, np.maximum)
            point = np.maximum(outputs[0], self.floor)
            outputs += interval_ends(point, self.width, reaches, self.factors)
        return np.column_stack(outputs).clip(min=self.floor)


def effects_of(model: Model) -> Effects:
    """Freeze `model`. Later learning changes nothing in the result."""
    head, learner = model.head, model.learner
    with model.lock:
        if isinstance(head, FitHead) and head.fit:
            return Effects([head.margin])
        effects = Effects(
            margins=list(map(margin_of, learner.named_loops())),
            labels=list(head.class_names()),
            bounds=_bounds_of(learner.loop) if model.settings.loss.link == "log" else None,
            floor=learner.floor,
        )
        if not isinstance(head, IntervalHead):
            return effects
        return replace(
            effects,
            sides=list(map(margin_of, head.sides)),
            factors=head.factors,
            width=head.timeless_width(),
            is_centred=head.is_centred,
        )


def _bounds_of(loop: Loop) -> tuple[float, float]:
    low, high = -GREATEST_LOGARITHM, GREATEST_LOGARITHM
    if loop.is_auto and loop["highest_target"] > 0:
        high = min(math.log(loop["highest_target"]) + BEYOND_TARGETS, high)
        if loop["lowest_target"] > 0:
            low = max(math.log(loop["lowest_target"]) - BEYOND_TARGETS, low)
    return low, high
