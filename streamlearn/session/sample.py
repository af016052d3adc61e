"""A bounded random sample of a run's rows, on which the model is scored as it ends up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.inputs import blocks
from streamlearn.inputs.blocks import Integers
from streamlearn.model import Model
from streamlearn.model.late import Held, stacked
from streamlearn.scoring import Answers, Scores
from streamlearn.session.shuffling import random_keys

_MOST_ROWS, _MOST_BYTES = 10_000, 2**24
# The saved model is worse only if it is so by this factor, and by far more than chance.
_MUCH_WORSE, _STANDARD_ERRORS = 1.25, 3.0


@dataclass(frozen=True)
class Final:
    """The scores of the final model on the sample, and of the answers that those rows got."""

    scores: Scores
    progressive: Scores
    is_much_worse: bool


class Sample:
    """The rows whose random key is under a limit, which halves as needed. It is never saved."""

    def __init__(self) -> None:
        self._parts: list[tuple[Held, Integers]] = []
        self._seen = self._rows = self._size = 0
        self._limit = 2**62
        # The source keeps its latest names anyway, so until they change they need no copying.
        self._vocabulary: object = None

    def __getstate__(self) -> dict[str, Any]:
        self._detach()
        return vars(self)

    def add(self, answers: Answers) -> None:
        if (vocabulary := blocks.vocabulary_of(answers.block)) is not self._vocabulary:
            self._detach()
            self._vocabulary = vocabulary
        rows = np.flatnonzero(np.isfinite(answers.targets))
        keys = random_keys(self._seen + np.arange(len(rows)), 0)
        self._seen += len(rows)
        while (keys < self._limit).sum() > _MOST_ROWS:
            self._halve()
        self._keep(Held(answers.block, [answers.outputs, answers.targets]), rows, keys)
        while self._rows > _MOST_ROWS or (self._size > _MOST_BYTES and self._rows > 100):
            self._halve()

    def absorb(self, other: Sample) -> None:
        self._limit = min(self._limit, other._limit) * 2
        self._parts += other._parts
        self._halve()
        while self._rows > _MOST_ROWS:
            self._halve()

    def final(self, model: Model) -> Final | None:
        if not self._parts:
            return None
        block = blocks.join([held.block for held, _ in self._parts], model.schema)
        earlier = stacked([held.notes[:1] for held, _ in self._parts])[0]
        targets, outputs = model.head.known_targets(block), model.predict_derived(block)
        scores, progressive = model.head.new_scores(), model.head.new_scores()
        scores.add(targets, outputs, block.weight)
        progressive.add(targets, earlier, block.weight)
        with np.errstate(all="ignore"):
            gaps = scores.latest_losses - progressive.latest_losses
            is_sure = gaps.mean() > _STANDARD_ERRORS * gaps.std() / math.sqrt(len(gaps))
        is_worse = scores.mean_loss > _MUCH_WORSE * progressive.mean_loss
        return Final(scores, progressive, bool(is_sure and is_worse))

    def _keep(self, held: Held, rows: Integers, keys: Integers) -> None:
        if (is_kept := keys < self._limit).any():
            held = held.pick(rows[is_kept])
            if blocks.vocabulary_of(held.block) is None:
                held = Held(blocks.detached(held.block), held.notes)
            self._parts.append((held, keys[is_kept]))
            self._rows += len(held.block)
            self._size += blocks.size_of(held.block)

    def _detach(self) -> None:
        for at, (held, keys) in enumerate(self._parts):
            if blocks.vocabulary_of(held.block) is not None:
                self._parts[at] = Held(blocks.detached(held.block), held.notes), keys
        self._vocabulary = None

    def _halve(self) -> None:
        parts, self._parts, self._rows, self._size = self._parts, [], 0, 0
        self._limit //= 2
        for held, keys in parts:
            self._keep(held, np.arange(len(keys)), keys)
