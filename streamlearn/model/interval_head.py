"""The head for a number with an interval around it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Loss, Mirror
from streamlearn.engine.state import ASIDE
from streamlearn.model.head import Head, Merge, NewLearner
from streamlearn.model.learner import Learner, checked_target, checked_weight
from streamlearn.model.log_heads import LogHead
from streamlearn.model.waiting import Events
from streamlearn.scoring import NumberScores, Scores

# How fast the logarithm of each side's factor follows its misses, and how far it may go.
_RATE, _GREATEST_STRETCH = 0.02, 3.0


class IntervalHead(Head):
    """Two more learners find how far below and above the prediction the target may lie.

    Each distance is then stretched by a factor that rises with every miss on its side and falls
    with every hit, which is adaptive conformal inference (Gibbs and Candès, 2021). The outputs are
    the prediction, the two ends, and the two distances before stretching.
    """

    def __init__(self, new_learner: NewLearner):
        super().__init__(new_learner)
        settings = self.learner.settings
        self._miss = (1 - float(settings.interval or 0.0)) / 2
        self._least = 0.0 if settings.loss.link == "log" else -math.inf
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

    @property
    def width(self) -> int:
        return 5

    def learners(self) -> list[Learner]:
        return [self.learner, *self.sides]

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        learn_point, predict_point = super().row_learner(), super().row_predictor()

        def learn(x: Mapping[Any, Any], y: Any, weight: Any) -> None:
            with self.learner.lock:
                error = checked_target(y) - predict_point(x)
                learn_point(x, y, weight)
                if checked_weight(weight) and math.isfinite(error):
                    for side, beyond in enumerate((-error, error)):
                        self._stretch(side, [self.sides[side].predict_row(x)], [beyond])
                        self.sides[side].learn_row(x, beyond, weight)

        return learn

    def learn_block(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None = None
    ) -> None:
        try:
            super().learn_block(block, out, tickets)
        finally:
            # If a row is refused, those before it have predictions, and so are still learnt.
            self._learn_sides(block, out, tickets, events)

    def _learn_sides(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None
    ) -> None:
        is_learnt = True if block.weight is None else block.weight > 0
        errors = np.where(is_learnt, block.target - _as_given(out, 0, events), np.nan)  # type: ignore[operator]
        factors = np.empty((2, len(block)))
        for side, beyond in enumerate((-errors, errors)):
            self.sides[side].run_block(replace(block, target=beyond), out[:, 3 + side], tickets)
            distances = _as_given(out, 3 + side, events)
            factors[side] = self._stretch(side, distances.tolist(), beyond.tolist())
        self._set_ends(out, factors)

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        out = np.empty((len(block), self.width))
        out[:, :1] = super().predict_block(block, tickets)
        for side, learner in enumerate(self.sides):
            learner.run_block(block, out[:, 3 + side], tickets)
        widths = self.learner.widths(block, tickets)
        self._set_ends(out, [widths * math.exp(stretch) for stretch in self._stretches])
        return out

    def widened(self, outputs: Floats, errors: Floats) -> Floats:
        point, wider = outputs[:, 0], outputs.copy()
        below, above = np.hypot(outputs[:, 1:3].T - point, errors)
        ends = interval_ends(point, below, above, (1.0, 1.0), self._least, np.maximum)
        wider[:, 1:3].T[:] = np.where(errors == 0, outputs[:, 1:3].T, ends)
        return wider

    def answer_row(self, x: Mapping[Any, Any], predicted: Any) -> list[Any]:
        below, above = self.sides[0].predict_row(x), self.sides[1].predict_row(x)
        width = self.learner.width_of(x)
        factors = [width * math.exp(stretch) for stretch in self._stretches]
        return [predicted, *interval_ends(predicted, below, above, factors, self._least, max)]

    def timeless_factors(self) -> list[float]:
        """Give what stretches each side for a row that has no time and is not the stream's next."""
        width = self.learner.widths(Block(target=np.full(1, np.nan)), np.full(1, ASIDE))[0]
        return [float(width) * math.exp(stretch) for stretch in self._stretches]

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
        }
        return {**super().state(is_stored), **sides}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for side, learner in enumerate(self.sides):
            learner.restore(state["sides"][side])
            self._stretches[side] = float(state["stretches"][side])

    def _stretch(self, side: int, distances: list[float], beyond: list[float]) -> list[float]:
        """The factor before each row. A late target is judged by the factor of now."""
        stretch, factors = self._stretches[side], []
        for distance, error in zip(distances, beyond, strict=True):
            factors.append(factor := math.exp(stretch))
            if error == error:
                stretch += _RATE * ((error > factor * max(distance, 0.0)) - self._miss)
                stretch = min(max(stretch, -_GREATEST_STRETCH), _GREATEST_STRETCH)
        self._stretches[side] = stretch
        return factors

    def _set_ends(self, out: Floats, factors: Any) -> None:
        point, below, above = out[:, 0], out[:, 3], out[:, 4]
        out[:, 1:3].T[:] = interval_ends(point, below, above, factors, self._least, np.maximum)


class LogIntervalHead(IntervalHead, LogHead):
    """Both at once."""


def interval_ends(
    point: Any, below: Any, above: Any, factors: Any, least: float, larger: Any
) -> tuple[Any, Any]:
    """Give the two ends, for numbers or for arrays, with a `larger` to match."""
    lower = larger(point - factors[0] * larger(below, 0.0), least)
    return lower, point + factors[1] * larger(above, 0.0)


def _as_given(out: Floats, column: int, events: Events | None) -> Floats:
    """For each row that is being learnt, the output from when it was asked."""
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
