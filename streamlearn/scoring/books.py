"""What a model has predicted and read over its whole life."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.engine.state import PASSED_OVER_AS_CODE
from streamlearn.scoring.baselines import Floats
from streamlearn.scoring.codes import CodedRows
from streamlearn.scoring.ledger import Ledger
from streamlearn.scoring.scores import Metrics, Scores


@dataclass(frozen=True)
class Answers:
    """A head's `outputs` for some rows, from before they were learnt. A skipped row has NaN.

    `targets` are as the head gave them, with NaN for a row that was not scored. `revealed` holds
    the earlier rows whose targets became known meanwhile, if targets come late.
    """

    block: Block
    outputs: Floats
    targets: Floats
    revealed: Answers | None = None

    def __post_init__(self) -> None:
        self.outputs[[fault.row for fault in self.block.faults if fault.skipped]] = np.nan

    @property
    def predictions(self) -> Floats:
        """The answers for a number, and for two labels the margins."""
        return self.outputs[:, 0]

    @property
    def scored(self) -> tuple[Floats, Floats]:
        """The targets and the outputs of the rows that were scored."""
        if self.revealed:
            return self.revealed.scored
        has_target = np.isfinite(self.targets)
        return self.targets[has_target], self.outputs[has_target]


class Books:
    """The scores and the counts of the rows that came through sessions."""

    def __init__(self, new_scores: Callable[[], Scores]):
        self.own_scores, self.codes, self.ledger = new_scores(), CodedRows(), Ledger()
        self.weightless = 0

    @property
    def scores(self) -> Scores:
        """Of every row with a target, except those that hold a code."""
        if self.codes.held is None:
            return self.own_scores
        scores, (target, weight, *outputs) = self.own_scores.copy(), self.codes.held
        weights = None if weight == 1 else np.array([weight])
        scores.add(np.array([target]), np.array([outputs]), weights)
        return scores

    @property
    def unlabelled(self) -> int:
        ledger = self.ledger
        return ledger.rows_read - ledger.skipped.total() - self.scores.rows - self.codes.rows

    def score(
        self, targets: Floats, outputs: Floats, weights: Floats | None, statuses: NDArray[np.int64]
    ) -> Floats:
        """Score rows that were learnt as they came. Return the targets that were not codes."""
        if weights is not None:
            self.weightless += int((weights[np.isfinite(targets)] == 0).sum())
        parts = [targets, outputs, weights]
        if statuses.any():
            table = np.column_stack(
                [targets, np.ones(len(targets)) if weights is None else weights, outputs]
            )
            self.codes.sift(table, statuses)
            parts = [table[:, 0], table[:, 2:], None if weights is None else table[:, 1]]
        if not (has_target := np.isfinite(parts[0])).all():  # type: ignore[arg-type]
            parts = [None if part is None else part[has_target] for part in parts]
        self.own_scores.add(*parts)  # type: ignore[arg-type]
        return np.where(statuses == PASSED_OVER_AS_CODE, np.nan, targets)

    def absorb(self, other: Books) -> None:
        """Add the books of a model that has been merged into this one."""
        self.ledger += other.ledger
        self.weightless += other.weightless
        self.codes.rows += other.codes.rows
        self.own_scores.absorb(other.scores)

    def summary(self) -> dict[str, Any]:
        """Under the keys of `--json`. Empty if nothing was scored."""
        if not (scores := self.scores).rows:
            return {}
        return {"skipped": self.ledger.skipped.total(), **side_by_side(scores.metrics())}

    def export(self) -> dict[str, Any]:
        counts = {"ledger": self.ledger.export(), "weightless": self.weightless}
        return {**counts, "scores": self.own_scores.export(), "codes": self.codes.export()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.weightless = state["weightless"]
        self.ledger.restore(state["ledger"])
        self.own_scores.restore(state["scores"])
        self.codes.restore(state["codes"])


def side_by_side(metrics: Metrics) -> dict[str, Any]:
    return {
        "metrics": {name: model for name, (model, _) in metrics.items()},
        "baseline": {name: baseline for name, (_, baseline) in metrics.items()},
    }
