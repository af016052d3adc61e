"""What a model has predicted and read over its whole life."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.engine.state import PASSED_OVER_AS_CODE
from streamlearn.scoring.baselines import Floats
from streamlearn.scoring.codes import CodedRows
from streamlearn.scoring.ledger import Ledger
from streamlearn.scoring.scores import Scores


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


class Books:
    """The scores and the counts of the rows that came through sessions."""

    def __init__(self, new_scores: Callable[[], Scores]):
        self._new_scores = new_scores
        self._scores, self.codes, self.ledger = new_scores(), CodedRows(), Ledger()
        self.weightless = 0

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
    def unlabelled(self) -> int:
        ledger = self.ledger
        return ledger.rows_read - ledger.skipped.total() - self.scores.rows - self.codes.rows

    def record(self, answers: Answers, statuses: NDArray[np.int64]) -> Answers:
        """Score some rows. Return their answers without the targets that were codes."""
        self.ledger.record(answers.block)
        if answers.block.weight is not None:
            self.weightless += int((answers.block.weight[np.isfinite(answers.targets)] == 0).sum())
        sifted = self.codes.sift(answers.targets, answers.predictions, statuses)
        self._scores.add(*_with_target(*sifted))
        if not (is_code := statuses == PASSED_OVER_AS_CODE).any():
            return answers
        return replace(answers, targets=np.where(is_code, np.nan, answers.targets))

    def absorb(self, other: Books) -> None:
        """Add the books of a model that has been merged into this one."""
        self.ledger += other.ledger
        self.weightless += other.weightless
        self.codes.rows += other.codes.rows
        self._scores.absorb(other.scores)

    def summary(self) -> dict[str, Any]:
        """Under the keys of `--json`. Empty if nothing was scored."""
        if not (scores := self.scores).rows:
            return {}
        metrics = scores.metrics()
        return {
            "skipped": self.ledger.skipped.total(),
            "metrics": {name: model for name, (model, _) in metrics.items()},
            "baseline": {name: baseline for name, (_, baseline) in metrics.items()},
        }

    def export(self) -> dict[str, Any]:
        counts = {"ledger": self.ledger.export(), "weightless": self.weightless}
        return {**counts, "scores": self._scores.export(), "codes": self.codes.export()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.weightless = state["weightless"]
        self.ledger.restore(state["ledger"])
        self._scores.restore(state["scores"])
        self.codes.restore(state["codes"])
