"""All that depends on the kind of target. This base class is the head for a number."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.errors import DataError, PluginError
from streamlearn.model.late.waiting import Events
from streamlearn.model.learner import Learner
from streamlearn.model.named_loop import NamedLoop
from streamlearn.scoring import NumberScores, Scores

Columns = dict[str, Sequence[Any]]
# It takes other settings than the model's, if it is given any.
NewLearner = Callable[..., Learner]
# It takes learners and, with many classes, the loops of theirs that each class is merged from.
Merge = Callable[..., Learner]


class TargetError(DataError):
    """A target that cannot be used, in the row `row` of a block."""

    def __init__(self, message: str, row: int = 0):
        super().__init__(message)
        self.row = row


class Head:
    """Turns users' targets into the loss's, and the learners' outputs into answers and scores."""

    has_labels = False

    def __init__(self, new_learner: NewLearner):
        self._new_learner = new_learner
        # The one whose weights are shown.
        self.learner = new_learner()

    @property
    def width(self) -> int:
        """How many outputs it gives for a row. The first is the prediction, or the margin."""
        return 1

    def class_names(self) -> Sequence[Any]:
        """Give each class's label as it was written, if the target has labels."""
        return ()

    def learners(self) -> list[Learner]:
        """List all its learners."""
        return [self.learner]

    def parts(self) -> dict[Any, NamedLoop]:
        """Give each label's loop, if there are weights for each of many labels."""
        return {}

    @property
    def fit(self) -> Mapping[str, Any] | None:
        """The batch fit that answers in the learner's place, if there is one."""
        return None

    @property
    def positive(self) -> Any:
        """The label that was asked for as the positive one, if any."""
        return None

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        """Give `learn(x, y, weight)`. The model keeps it, which saves a call for each row."""
        return self.learner.learn_row

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], Any]:
        """Give `predict(x)`, which does for one mapping what `predict_block` does for a block."""
        return self.learner.predict_row

    def targets(self, block: Block, from_source: bool = False) -> Floats:
        """Give the loss's target for each row, or NaN. It may raise `TargetError`."""
        if not isinstance(block.target, np.ndarray):
            raise PluginError("The source gave labels, but this loss needs numbers.")
        return block.target

    def objections(self, block: Block) -> dict[int, tuple[str | None, str]]:
        """Give the column at fault and the reason, for each row that cannot be learnt."""
        return {}

    def weighted(self, block: Block, targets: Floats, is_repeated: bool = False) -> Block:
        """Give their final weights to rows that are about to be learnt, perhaps once more."""
        return block

    def known_targets(self, block: Block) -> Floats:
        """Give the loss's targets as `targets` does, but take on no new label."""
        return self.targets(block)

    def learn_block(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None = None
    ) -> None:
        """Predict each row into `out` and then learn it. The block holds what `targets` gave."""
        self.learner.run_block(block, out[:, 0], tickets, self._widths_in(out))

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        """Give the outputs for a block that has no targets."""
        out = np.empty((len(block), self.width))
        self.learner.run_block(block, out[:, 0], tickets, self._widths_in(out))
        return out

    def widened(self, outputs: Floats, errors: Floats) -> Floats:
        """Widen any intervals for further, independent errors of some half-widths."""
        return outputs

    def answer_row(self, x: Mapping[Any, Any], predicted: Any) -> list[Any]:
        """Give a value for each of `answer_names`, from what `row_predictor` gave for `x`."""
        return [predicted]

    def answer_names(self) -> list[str]:
        return ["prediction"]

    def keep_answer_names(self) -> None:
        """Go on giving these answers, and the scores so far, whatever labels are yet to come."""

    def answers(self, outputs: Floats, blind: int = 0) -> Columns:
        """Give a list under each of `answer_names`, with None for a skipped row.

        The first `blind` rows have no prediction.
        """
        columns = self._answer_columns(outputs)
        columns[0][:blind] = [None] * min(blind, len(outputs))
        for row in np.flatnonzero(np.isnan(outputs[:, 0])).tolist():
            for column in columns:
                column[row] = None
        return dict(zip(self.answer_names(), columns, strict=False))

    def new_scores(self) -> Scores:
        return NumberScores(self.learner.loss, self.learner.settings.loss)

    def facts(self) -> dict[str, Any]:
        """Give what it knows of the target, under the keys of `--json`."""
        return {}

    def remark(self) -> str:
        """Put its `facts` in a phrase, if there is anything to say."""
        return ""

    def cautions(self) -> list[str]:
        return []

    def check(self) -> None:
        """Raise if the rows so far show that it was asked for the wrong thing."""

    def merge(self, heads: Sequence[Self], merge: Merge) -> None:
        """Become what `heads` are together, which spends them."""
        self.learner = merge([head.learner for head in heads])

    def state(self, is_stored: bool = False) -> dict[str, Any]:
        """Give all that learning goes on from. See `Learner.state`."""
        return self.learner.state(is_stored)

    def restore(self, state: Mapping[str, Any]) -> None:
        self.learner.restore(state)

    def _widths_in(self, out: Floats) -> Floats | None:
        """Give the column of some outputs that takes the learner's widths, if there is one."""
        return None

    def _answer_columns(self, outputs: Floats) -> list[list[Any]]:
        return outputs.T.tolist()  # type: ignore[no-any-return]
