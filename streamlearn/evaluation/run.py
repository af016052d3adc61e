"""Carries blocks from streams to a learner, and keeps the books."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories
from streamlearn.contracts.block import located
from streamlearn.errors import DataError, PluginError
from streamlearn.evaluation.scores import BinaryScores, RegressionScores, Scores
from streamlearn.learner import BinaryLearner, LabelError, Learner, Settings

_FAULTS_SHOWN = 5
_MOST_SKIPPED = 0.1


@dataclass(frozen=True)
class Answers:
    """What was predicted for some rows before they were learnt. A skipped row has NaN."""

    block: Block
    predictions: NDArray[np.float64]


class Run:
    """One model's pass over its input. Under `strict`, the first fault ends it."""

    def __init__(self, settings: Settings, positive: Any = None, strict: bool = False):
        self.binary = BinaryLearner(settings, positive) if settings.loss.task == "binary" else None
        self._model = self.binary or Learner(settings)
        loss = self.learner.loss
        has_probability = settings.loss.probability is not None
        self.scores: Scores = (
            BinaryScores(loss, has_probability) if self.binary else RegressionScores(loss)
        )
        self._strict = strict
        self.rows_read = 0
        self.skipped: Counter[Hashable] = Counter()  # by the column at fault; None if ragged
        self.stray: Counter[Hashable] = Counter()
        self.examples: list[str] = []

    @property
    def learner(self) -> Learner:
        return self._model.learner if isinstance(self._model, BinaryLearner) else self._model

    @property
    def unlabelled(self) -> int:
        return self.rows_read - self.skipped.total() - self.scores.rows

    def take(self, block: Block, deliver: Callable[[Answers], None]) -> None:
        """Predict, score and learn a block. Rows before an error are still delivered."""
        if self._strict and block.faults:
            fault = block.faults[0]
            self.take(block[: fault.row], deliver)
            reason = located(block, fault.row, fault.reason)
            raise DataError(f"{reason}. Without --strict, the run would go on.")
        block = _without_skipped(block)
        try:
            targets = self.binary.signs(block) if self.binary else block.target
        except LabelError as error:
            self.take(block[: error.row], deliver)
            raise
        if not isinstance(targets, np.ndarray):
            raise PluginError("The source gave labels, but this loss needs numbers.")
        predictions = np.full(len(block), np.nan)
        try:
            self._model.run_block(block, predictions)
        finally:
            done = int(np.flatnonzero(~np.isnan(predictions)).max(initial=-1)) + 1
            self._record(block[:done], targets[:done], predictions[:done])
            deliver(Answers(block[:done], predictions[:done]))

    def check_usable(self, target: str) -> None:
        """Raise if so much was skipped that the input was probably misunderstood."""
        skipped = self.skipped.total()
        if skipped > _MOST_SKIPPED * self.rows_read:
            column, _ = self.skipped.most_common(1)[0]
            causes: dict[Hashable, str] = {
                None: "Most do not fit the header: check the separator and the quotes.",
                target: f"Most have a bad target: is {target!r} the right one? Name another with "
                "--target, or for two labels use --loss logistic.",
            }
            cause = causes.get(column, f"Most have a bad value in the column {column!r}.")
            raise DataError(f"{skipped:,} of {self.rows_read:,} rows were skipped. {cause}")
        if not self.rows_read:
            raise DataError("The input has no rows.")
        if not self.scores.rows:
            raise DataError(f"No row has a value for the target {target!r}. See --target.")
        if not self.learner.rows:
            raise DataError("No row was learnt, because every sample weight is 0. See --weight.")

    def _record(self, block: Block, targets: NDArray[Any], predictions: NDArray[Any]) -> None:
        self.rows_read += len(block)
        scored = np.isfinite(targets)
        self.scores.add(targets[scored], predictions[scored])
        for fault in block.faults:
            counts = self.skipped if fault.skipped else self.stray
            counts[fault.column] += 1
            reason = located(block, fault.row, fault.reason)
            if fault.skipped:
                predictions[fault.row] = np.nan
                if self.skipped.total() <= _FAULTS_SHOWN:
                    self.examples.append(f"{reason}; the row was skipped.")
            elif counts[fault.column] == 1:
                self.examples.append(f"{reason}; it counts as missing.")


def _without_skipped(block: Block) -> Block:
    """A skipped row loses its target, so that it is not learnt."""
    rows = [fault.row for fault in block.faults if fault.skipped]
    if not rows:
        return block
    if isinstance(block.target, Categories):
        codes = block.target.codes.astype(int)
        codes[rows] = -1
        return replace(block, target=Categories(codes, block.target.levels))
    target = block.target.copy()
    target[rows] = np.nan
    return replace(block, target=target)
