"""The head for a number with an interval around it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Loss, Mirror
from streamlearn.engine.auto_memory import skew_of
from streamlearn.engine.state import ASIDE
from streamlearn.model.heads.head import Head, Merge, NewLearner
from streamlearn.model.heads.log_head import LogHead
from streamlearn.model.late.waiting import Events
from streamlearn.model.learner import Learner
from streamlearn.model.row_values import checked_target, checked_weight
from streamlearn.scoring import NumberScores, Scores

# How fast the logarithm of each side's factor follows its misses, and how far it may go.
_RATE, _GREATEST_STRETCH = 0.02, 3.0
# In a panel the rate falls as this over the rows, since one bad day is a long run of misses.
_PANEL_GAIN = 16.0
# The columns of the outputs.
_POINT, _LOWER, _UPPER, _BELOW, _ABOVE, _WIDTH = range(6)


class IntervalHead(Head):
    """A number's head, with two more learners for how far below and above the target may lie.

    They measure in the row's *width*, which follows its horizon and its series. Each distance is
    then stretched by a factor that rises with every miss on its side and falls with every hit,
    which is adaptive conformal inference (Gibbs and Candès, 2021). The outputs are the prediction,
    the two ends, the two distances before stretching, and the width.
    """

    def __init__(self, new_learner: NewLearner):
        super().__init__(new_learner)
        settings = self.learner.settings
        self._miss = (1 - float(settings.interval or 0.0)) / 2
        plain = {
            "mirror": Mirror(norm="each"),
            "step": None,
            "fit_intercept": True,
            "l1": 0.0,
            "l2": 0.0,
        }
        side = replace(settings, loss=_quantile_loss(1 - self._miss), **plain)  # type: ignore[arg-type]
        self.sides = [new_learner(side), new_learner(side)]
        self._stretches = [0.0, 0.0]
        # A quantile's own answer may lie outside its interval, whose ends then cannot start there.
        self.is_centred = bool(skew_of(settings.loss, self.learner.loss))

    @property
    def width(self) -> int:
        return _WIDTH + 1

    def learners(self) -> list[Learner]:
        return [self.learner, *self.sides]

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        learn_point, predict_point = super().row_learner(), super().row_predictor()

        def learn(x: Mapping[Any, Any], y: Any, weight: Any) -> None:
            with self.learner.lock:
                error = checked_target(y) - predict_point(x)
                learn_point(x, y, weight)
                error /= self.learner.width or math.nan
                if checked_weight(weight) and math.isfinite(error):
                    below, above = (side.predict_row(x) for side in self.sides)
                    middle, *reaches = reaches_of(below, above, self.is_centred, max)
                    for side, sign in enumerate((-1.0, 1.0)):
                        rows = self.sides[side].rows
                        self._stretch(side, rows, [reaches[side]], [sign * (error - middle)])
                        self.sides[side].learn_row(x, sign * error, weight)

        return learn

    def learn_block(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None = None
    ) -> None:
        floor = self.learner.floor
        try:
            super().learn_block(block, out, tickets)
        finally:
            # If a row is refused, those before it have predictions, and so are still learnt.
            self._learn_sides(block, out, tickets, events, floor)

    @np.errstate(all="ignore")
    def _learn_sides(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None, floor: float
    ) -> None:
        is_learnt = True if block.weight is None else block.weight > 0
        errors = (block.target - _as_given(out, _POINT, events)) / _as_given(out, _WIDTH, events)  # type: ignore[operator]
        errors = np.where(is_learnt & np.isfinite(errors), errors, np.nan)
        rows = self.sides[0].rows
        for learner, column, beyond in zip(
            self.sides, (_BELOW, _ABOVE), (-errors, errors), strict=True
        ):
            learner.run_block(replace(block, target=beyond), out[:, column], tickets)
        below, above = (_as_given(out, column, events) for column in (_BELOW, _ABOVE))
        middle, *reaches = reaches_of(below, above, self.is_centred, np.maximum)
        factors = [
            np.array(self._stretch(side, rows, reaches[side].tolist(), beyond.tolist()))
            for side, beyond in enumerate((middle - errors, errors - middle))
        ]
        # The floor goes after the first negative target.
        is_negative = np.asarray(is_learnt & (block.target < 0))  # type: ignore[operator]
        self._set_ends(out, factors, np.where(is_negative.cumsum() > is_negative, -np.inf, floor))

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        out = super().predict_block(block, tickets)
        for learner, column in zip(self.sides, (_BELOW, _ABOVE), strict=True):
            learner.run_block(block, out[:, column], tickets)
        self._set_ends(out, self.factors, self.learner.floor)
        return out

    def widened(self, outputs: Floats, errors: Floats) -> Floats:
        ends, wider = outputs[:, [_LOWER, _UPPER]].T, outputs.copy()
        middle = ends.mean(axis=0) if self.is_centred else outputs[:, _POINT]
        moved = middle + np.hypot(ends - middle, errors) * [[-1.0], [1.0]]
        wider[:, [_LOWER, _UPPER]] = np.where(errors == 0, ends, moved.clip(self.learner.floor)).T
        return wider

    def answer_row(self, x: Mapping[Any, Any], predicted: Any) -> list[Any]:
        below, above = (side.predict_row(x) for side in self.sides)
        reaches = reaches_of(below, above, self.is_centred, max)
        ends = interval_ends(predicted, self.learner.width, reaches, self.factors)
        return [predicted, *(max(end, self.learner.floor) for end in ends)]

    @property
    def factors(self) -> list[float]:
        """What now stretches each side."""
        return list(map(math.exp, self._stretches))

    def timeless_width(self) -> float:
        """Give the width of a row that has no time and is not the stream's next."""
        self.learner.run_block(Block(target=np.full(1, np.nan)), None, np.full(1, ASIDE))
        return self.learner.width

    def answer_names(self) -> list[str]:
        return ["prediction", "lower", "upper"]

    def new_scores(self) -> Scores:
        return NumberScores(self.learner.loss, self.learner.settings.loss, has_interval=True)

    def merge(self, heads: Sequence[Self], merge: Merge) -> None:
        super().merge(heads, merge)
        self.sides = [merge([head.sides[side] for head in heads]) for side in (0, 1)]

    def state(self, is_stored: bool = False) -> dict[str, Any]:
        sides = {
            "sides": [side.state(is_stored) for side in self.sides],
            "stretches": list(self._stretches),
            "is_centred": self.is_centred,
        }
        return {**super().state(is_stored), **sides}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.is_centred = state["is_centred"]
        for side, learner in enumerate(self.sides):
            learner.restore(state["sides"][side])
            self._stretches[side] = float(state["stretches"][side])

    def _widths_in(self, out: Floats) -> Floats:
        return out[:, _WIDTH]

    def _stretch(
        self, side: int, rows: int, reaches: list[float], beyond: list[float]
    ) -> list[float]:
        """Give the factor before each row, for a side that had learnt so many `rows` before them.

        A late target is judged by the factor of now.
        """
        stretch, factors, is_panel = self._stretches[side], [], self.learner.is_panel
        for reach, error in zip(reaches, beyond, strict=True):
            factors.append(factor := math.exp(stretch))
            if error == error:
                rows += 1
                rate = min(_RATE, _PANEL_GAIN / rows) if is_panel else _RATE
                stretch += rate * ((error > factor * reach) - self._miss)
                stretch = min(max(stretch, -_GREATEST_STRETCH), _GREATEST_STRETCH)
        self._stretches[side] = stretch
        return factors

    @np.errstate(over="ignore")
    def _set_ends(self, out: Floats, factors: Any, floor: Any) -> None:
        reaches = reaches_of(out[:, _BELOW], out[:, _ABOVE], self.is_centred, np.maximum)
        ends = interval_ends(out[:, _POINT], out[:, _WIDTH], reaches, factors)
        out[:, _LOWER], out[:, _UPPER] = np.maximum(ends, floor)


class LogIntervalHead(IntervalHead, LogHead):
    """The head for an interval under a log link."""


def reaches_of(below: Any, above: Any, is_centred: bool, larger: Any) -> tuple[Any, Any, Any]:
    """Give the interval's middle, less the prediction, and how far it reaches down and up.

    It takes numbers or arrays, with a `larger` to match.
    """
    middle = (above - below) / 2 if is_centred else 0.0
    return middle, larger(below + middle, 0.0), larger(above - middle, 0.0)


def interval_ends(point: Any, width: Any, reaches: Any, factors: Any) -> tuple[Any, Any]:
    """Give the two ends, from what `reaches_of` gave."""
    middle, down, up = reaches
    return point + width * (middle - factors[0] * down), point + width * (middle + factors[1] * up)


def _as_given(out: Floats, column: int, events: Events | None) -> Floats:
    """Give, for each row that is being learnt, the output from when it was asked."""
    given = out[:, column].copy()
    if events is not None:
        earlier = events.earlier[0][:, column] if events.earlier else given[:0]
        notes = np.concatenate([earlier, given[events.asked]])
        given[np.delete(np.arange(len(given)), events.asked)] = notes[events.origins]
    return given


def _quantile_loss(share: float) -> Loss:
    def gradient(y: float, p: float) -> float:
        return -share if y > p else 1.0 - share

    return Loss(value=lambda y, p: (p - y) * gradient(y, p), gradient=gradient)
