"""Carries blocks from streams to a learner, and keeps the books."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.engine.state import PASSED_OVER_AS_CODE
from streamlearn.errors import DataError, PluginError
from streamlearn.model import (
    BinaryLearner,
    LabelError,
    Learner,
    Model,
    Settings,
    learner_of,
    new_model,
)
from streamlearn.scoring.baselines import Floats
from streamlearn.scoring.codes import CodedRows
from streamlearn.scoring.ledger import Ledger
from streamlearn.scoring.scores import BinaryScores, RegressionScores, Scores


@dataclass(frozen=True)
class Answers:
    """What was predicted for some rows before they were learnt. A skipped row has NaN.

    Under a binary loss, the `predictions` are margins and the `targets` are -1 and +1.
    """

    block: Block
    predictions: Floats
    targets: Floats

    @classmethod
    def of(cls, block: Block, predictions: Floats, targets: Floats) -> Answers:
        predictions[[fault.row for fault in block.faults if fault.skipped]] = np.nan
        return cls(block, predictions, targets)

    @property
    def scored(self) -> tuple[Floats, Floats]:
        """The targets and the predictions of the rows that have a target."""
        return _with_target(self.targets, self.predictions)


def _with_target(targets: Floats, predictions: Floats) -> tuple[Floats, Floats]:
    has_target = np.isfinite(targets)
    if has_target.all():
        return targets, predictions
    return targets[has_target], predictions[has_target]


class Run:
    """One model's pass over its input. Under `strict`, the first fault ends it."""

    def __init__(self, settings: Settings, positive: Any = None, strict: bool = False):
        self._start(new_model(settings, positive), strict)

    @classmethod
    def of(cls, model: Model) -> Run:
        """A run of `model` whose books are empty."""
        run = cls.__new__(cls)
        run._start(model, strict=False)
        return run

    def _start(self, model: Model, strict: bool) -> None:
        self.model = model
        self.binary = self.model if isinstance(self.model, BinaryLearner) else None
        self._scores, self.codes = self._new_scores(), CodedRows()
        self.ledger = Ledger(strict)
        # What was read, and learnt without being scored, before this run was resumed.
        self._earlier = Ledger()
        self._unscored = 0
        self.earlier_rows = 0
        self.seconds_learning = 0.0

    def _new_scores(self) -> Scores:
        loss = self.learner.loss
        has_probability = self.learner.settings.loss.probability is not None
        return BinaryScores(loss, has_probability) if self.binary else RegressionScores(loss)

    @property
    def scores(self) -> Scores:
        """Of every row with a target, except those that hold a code."""
        if self.codes.held is None:
            return self._scores
        scores = self._new_scores()
        scores.restore(self._scores.export())
        scores.add(*np.array(self.codes.held)[:, None])
        return scores

    @property
    def learner(self) -> Learner:
        return learner_of(self.model)

    @property
    def totals(self) -> Ledger:
        """The books over the model's whole life."""
        return self._earlier + self.ledger

    @property
    def unlabelled(self) -> int:
        totals = self.totals
        return totals.rows_read - totals.skipped.total() - self.scores.rows - self.codes.rows

    @property
    def weightless(self) -> int:
        return self.scores.rows + self._unscored - self.learner.rows

    def take(self, block: Block, deliver: Callable[[Answers], None]) -> None:
        """Predict, score and learn a block. Rows before an error are still delivered."""
        block, refusal = self.ledger.screen(block)
        try:
            targets = self.binary.signs(block) if self.binary else block.target
        except LabelError as error:
            self.take(block[: error.row], deliver)
            raise
        if not isinstance(targets, np.ndarray):
            raise PluginError("The source gave labels, but this loss needs numbers.")
        predictions, started = np.full(len(block), np.nan), time.perf_counter()
        statuses = np.zeros(len(block), np.int64)
        try:
            self.model.run_block(replace(block, target=targets), predictions, statuses)
        finally:
            self.seconds_learning += time.perf_counter() - started
            done = int(np.flatnonzero(~np.isnan(predictions)).max(initial=-1)) + 1
            answers = Answers.of(block[:done], predictions[:done], targets[:done])
            self.ledger.record(answers.block)
            deliver(self._score(answers, statuses[:done]))
        if refusal:
            raise refusal

    def _score(self, answers: Answers, statuses: NDArray[np.int64]) -> Answers:
        """Return the answers without the targets that were codes."""
        is_code, coded_before = statuses == PASSED_OVER_AS_CODE, self.codes.rows
        sifted = self.codes.sift(answers.targets, answers.predictions, statuses)
        self._scores.add(*_with_target(*sifted))
        if not is_code.any():
            return answers
        # A code's first row was learnt.
        self._unscored += self.codes.rows - coded_before - int(is_code.sum())
        return replace(answers, targets=np.where(is_code, np.nan, answers.targets))

    def check_usable(self, target: str, is_continued: bool = False) -> None:
        """Raise if the input, with what came before if it `is_continued`, taught too little."""
        (self.totals if is_continued else self.ledger).check_usable(target)
        if not self.scores.rows:
            raise DataError(f"No row has a value for the target {target!r}. See --target.")
        if not self.learner.rows:
            raise DataError("No row was learnt, because every sample weight is 0. See --weight.")

    def absorb(self, other: Run) -> None:
        """Add the books of a run whose model has been merged into this one's."""
        self.ledger += other.ledger
        self._earlier += other._earlier
        self._unscored += other._unscored
        self.earlier_rows += other.earlier_rows
        self.codes.rows += other.codes.rows
        self._scores.absorb(other.scores)

    def summary(self) -> dict[str, Any]:
        """The counts and the metrics, under the keys of `--json`."""
        metrics = self.scores.metrics()
        return {
            "rows": self.learner.rows,
            "skipped": self.totals.skipped.total(),
            "metrics": {name: model for name, (model, _) in metrics.items()},
            "baseline": {name: baseline for name, (_, baseline) in metrics.items()},
        }

    def export(self) -> dict[str, Any]:
        """All but the model."""
        books = {"ledger": self.totals.export(), "unscored": self._unscored}
        return {**books, "scores": self._scores.export(), "codes": self.codes.export()}

    def restore(self, state: Mapping[str, Any] | None, is_earlier: bool = True) -> None:
        """Take on what `export` gave, or None for a model with no books, after the model."""
        self.earlier_rows = self.learner.rows if is_earlier else 0
        self._unscored = self.learner.rows if state is None else state["unscored"]
        if state is not None:
            (self._earlier if is_earlier else self.ledger).restore(state["ledger"])
            self._scores.restore(state["scores"])
            self.codes.restore(state["codes"])
