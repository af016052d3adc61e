"""A model's scores and row counts over its whole life."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.scoring.ledger import Ledger
from streamlearn.scoring.number_scores import NumberScores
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
    blind: int = 0  # so many first rows were answered before the model had learnt any label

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
        self.scores, self.ledger, self.weightless = new_scores(), Ledger(), 0
        self._has_blank_baselines = False

    @property
    def unlabelled(self) -> int:
        return self.ledger.rows_read - self.ledger.skipped.total() - self.scores.rows

    def go_on_from(self, earlier: Books) -> None:
        """Start the baselines from those of the model that is evaluated. These books must be new.

        If that model has none, they share its answer for the first number, rather than guess 0.
        """
        self.scores.go_on_from(earlier.scores)
        self._has_blank_baselines = (
            isinstance(self.scores, NumberScores) and not earlier.scores.rows
        )

    def score(
        self, targets: Floats, outputs: Floats, weights: Floats | None, series: Integers | None
    ) -> None:
        """Score rows that were learnt as they came."""
        guesses = self.scores.guess(targets, weights, series)
        if not (has_target := np.isfinite(targets)).all():
            targets, outputs = targets[has_target], outputs[has_target]
            weights = None if weights is None else weights[has_target]
            guesses = [guess[has_target] for guess in guesses]
        if self._has_blank_baselines and not self.scores.rows:
            for guess in guesses:
                guess[:1] = outputs[:1, 0]
        if weights is not None:
            self.weightless += int((weights == 0).sum())
        self.scores.add(targets, outputs, weights, guesses)

    def absorb(self, other: Books) -> None:
        """Add the books of a model that has been merged into this one."""
        self.ledger += other.ledger
        self.weightless += other.weightless
        self.scores.absorb(other.scores)

    def summary(self) -> dict[str, Any]:
        """Give the scores under the keys of `--json`, or nothing if no row was scored."""
        if not (scores := self.scores).rows:
            return {}
        return {"skipped": self.ledger.skipped.total(), **side_by_side(scores.metrics())}

    def recent(self) -> dict[str, Any] | None:
        """Give the `rows`, `metrics` and `baseline` of the latest rows, if any were scored."""
        rows, metrics = self.scores.recent()
        return {"rows": rows, **side_by_side(metrics)} if rows else None

    def export(self) -> dict[str, Any]:
        counts = {"ledger": self.ledger.export(), "weightless": self.weightless}
        return {**counts, "scores": self.scores.export()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.weightless = state["weightless"]
        self.ledger.restore(state["ledger"])
        self.scores.restore(state["scores"])
        if row := state.get("unscored"):
            target, weight, *outputs = row
            self.scores.add(np.array([target]), np.array([outputs]), np.array([weight]))


def side_by_side(metrics: Metrics) -> dict[str, Any]:
    return {
        "metrics": {name: model for name, (model, _) in metrics.items()},
        "baseline": {name: baseline for name, (_, baseline) in metrics.items()},
    }
