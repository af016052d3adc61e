"""Predicts rows in turn, so that the model's own forecasts stand in for the targets they lack."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.contracts.parts import categories_of
from streamlearn.model.deriving import BlockTable, Derivation
from streamlearn.model.heads.head import Head

# So many rows are predicted together. More would repeat work, and fewer would pay for more calls.
_ROWS_AT_ONCE = 512

# From the outputs for some rows, it gives what stands in for their targets.
StandIns = Callable[[Floats], Any]


class Forecaster:
    """Answers blocks that follow a model's rows, and each other. The model does not change.

    A feature plugin does not say which rows it reads. So some rows are predicted again and again,
    each time with the last answers as their targets, until no answer changes. Each such wave
    settles one more time of a panel, in whatever order its rows come.
    """

    def __init__(self, derivation: Derivation, head: Head, predict: Callable[[Block], Floats]):
        self._head, self._predict, self._reader = head, predict, head.learner.space.reader
        self._derivation = derivation.fork()
        # For an interval: the same rows, with each forecast moved by its own half-width.
        self._moved = derivation.fork() if head.learner.settings.interval else None
        # The times of the latest rows whose forecasts the delay still hides.
        self._hidden_times = np.zeros(0)

    def answer(self, block: Block, is_last: bool = False) -> tuple[Block, Floats]:
        """Give the rows with their derived columns, and the head's outputs for them."""
        if not (len(block) and self._derivation.is_awake):
            return block, self._predict(block)
        # Under `--id`, a lag reads only the labels that have come.
        is_unknown = lacks_target(block) & (
            self._derivation.needs_order and not self._reader.schema.id
        )
        hidden, parts = self._hidden(block, is_unknown), []
        size = _ROWS_AT_ONCE if is_unknown.any() else len(block)
        for first in range(0, len(block), size):
            rows = slice(first, first + size)
            moves_on = not is_last or rows.stop < len(block)
            parts.append(self._answer(block[rows], is_unknown[rows], hidden[rows], moves_on))
        derived, outputs = zip(*parts, strict=True)
        return Block.concat(derived), np.concatenate(outputs)

    def _answer(
        self, block: Block, is_unknown: Any, hidden: Integers, moves_on: bool
    ) -> tuple[Block, Floats]:
        def settle(derivation: Derivation, stand_ins: StandIns) -> tuple[Block, Floats]:
            guessed, earlier = block, None
            for _ in range(len(block) + 1):
                derived, table = derivation.apply(guessed, self._reader, hidden)
                outputs = self._predict(derived)
                if not is_unknown.any() or outputs.tobytes() == earlier:
                    break
                earlier = outputs.tobytes()
                guessed = _with_stand_ins(block, is_unknown, stand_ins(outputs))
            if moves_on:
                derivation.update(table, is_learnt=False)
            return replace(derived, target=block.target), outputs

        derived, outputs = settle(self._derivation, self._predictions)
        if self._moved is None:
            return derived, outputs

        def widened(moved: Floats) -> Floats:
            return self._head.widened(outputs, moved[:, 0] - outputs[:, 0])

        def moved_forecasts(moved: Floats) -> Floats:
            point, lower, upper = widened(moved).T[:3]
            return point + (upper - lower) / 2  # type: ignore[no-any-return]

        return derived, widened(settle(self._moved, moved_forecasts)[1])

    def _predictions(self, outputs: Floats) -> Any:
        return self._head.answers(outputs)["prediction"] if self._head.has_labels else outputs[:, 0]

    def _hidden(self, block: Block, is_unknown: Any) -> Integers:
        """Count the forecasts just before each row that are younger than the delay.

        The model has learnt from no lag that was so young.
        """
        schema, earlier = self._reader.schema, self._hidden_times
        if not (schema.delay and self._derivation.needs_order):
            return np.zeros(len(block), np.int64)
        times = np.arange(1.0, len(block) + 1) + earlier.max(initial=0.0)
        if schema.time:
            times = BlockTable(block, self._reader)[schema.time]
            times = np.full(len(block), np.nan) if times.dtype == object else times
        times = np.append(earlier, np.where(np.isfinite(times), times, -np.inf))
        times, rows = np.maximum.accumulate(times), len(earlier) + np.arange(len(block))
        due = np.minimum((times + schema.delay).searchsorted(times[rows], "right"), rows)
        after_known = np.maximum.accumulate(np.where(is_unknown, 0, rows + 1))
        self._hidden_times = times[max(due[-1], after_known[-1]) :]
        hidden: Integers = rows - np.maximum(due, np.append(0, after_known[:-1]))
        return hidden


def lacks_target(block: Block) -> Any:
    """Say of each row whether it has no target."""
    target = block.target
    return target.codes < 0 if isinstance(target, Categories) else np.isnan(target)


def _with_stand_ins(block: Block, is_unknown: Any, stand_ins: Any) -> Block:
    target = block.target
    if isinstance(target, np.ndarray) and isinstance(stand_ins, np.ndarray):
        return replace(block, target=np.where(is_unknown, stand_ins, target))
    if isinstance(target, Categories):
        target = np.array([*target.levels, None], object)[target.codes]
    labels = np.where(is_unknown, np.fromiter(stand_ins, object), target)
    return replace(block, target=categories_of(labels.tolist()))
