"""A linear model whose targets are two labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Categories
from streamlearn.contracts.block import located
from streamlearn.errors import DataError, PluginError
from streamlearn.model.labels import Labels
from streamlearn.model.learner import Floats, Integers, Learner, checked_weight
from streamlearn.model.settings import Settings


class LabelError(DataError):
    """A label that cannot be used, in the row `row` of a block."""

    def __init__(self, message: str, row: int = 0):
        super().__init__(message)
        self.row = row


class BinaryLearner:
    """Learns from labels in any spelling.

    A first label such as 1 may turn out to be the positive one (0/1) or the negative one (1/2).
    Until the second label shows, a twin learns the opposite guess, and takes over if it was right.
    """

    def __init__(self, settings: Settings, positive: Any = None):
        self.learner = Learner(settings)
        self.labels = Labels(positive)
        self.twin: Learner | None = None
        self._signs: dict[Any, float] = {}

    @classmethod
    def of(cls, learner: Learner, labels: Labels, twin: Learner | None) -> BinaryLearner:
        model = cls(learner.settings, labels.requested)
        model.adopt(labels)
        model.learner, model.twin = learner, twin
        return model

    def learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        try:
            sign = self._signs[y]
        except (KeyError, TypeError):
            self._learn_new_label(x, y, weight)
            return
        self.learner.learn_row(x, sign, weight)
        if self.twin is not None:
            self.twin.learn_row(x, -sign, weight)

    def signs(self, block: Block) -> Floats:
        """Note the labels of a block, and give each row's as -1, +1, or NaN if it has none."""
        if not isinstance(block.target, Categories):
            raise PluginError("The source gave numbers, but this loss needs labels.")
        codes, levels, labels = block.target.codes, block.target.levels, self.labels
        used, first_rows = np.unique(codes, return_index=True)
        for row in np.sort(first_rows[used >= 0]):
            try:
                labels = labels.including(levels[codes[row]])
            except DataError as error:
                raise LabelError(located(block, row, error), int(row)) from None
        self.adopt(labels)
        signs = np.full(len(levels) + 1, np.nan)
        for code in used[used >= 0]:
            signs[code] = labels.sign(levels[code])
        return signs.take(codes)

    def run_block(
        self, block: Block, out: Floats | None = None, statuses: Integers | None = None
    ) -> Floats:
        """As `Learner.run_block`, for labels or what `signs` made of them. It predicts margins."""
        signs = block.target if isinstance(block.target, np.ndarray) else self.signs(block)
        margins = self.learner.run_block(replace(block, target=signs), out, statuses)
        if self.twin is not None:
            self.twin.run_block(replace(block, target=-signs))
        return margins

    def label_at(self, margin: float) -> Any:
        negative, positive = self.labels.pair
        if len(self.labels.seen) == 1 and not self.labels.is_certain:
            return self.labels.seen[0]
        return positive if negative is None or margin > 0 else negative

    def request(self, positive: Any) -> None:
        """Make `positive` the positive label, if that is still open."""
        if not self.labels.is_certain:
            self.adopt(replace(self.labels, requested=positive))

    def export(self) -> dict[str, Any]:
        twin = None if self.twin is None else self.twin.export()
        return {**self.learner.export(), "labels": list(self.labels.seen), "twin": twin}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.adopt(replace(self.labels, seen=tuple(state["labels"])))
        self.learner.restore(state)
        if self.twin is not None:
            self.twin.restore(state["twin"])

    def _learn_new_label(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        before = self.learner, self.twin, self.labels, self._signs
        labels = self.labels.including(y)
        if checked_weight(weight) == 0:
            return
        self.adopt(labels)
        self._signs = {**self._signs, y: labels.sign(y)}
        try:
            self.learn_row(x, y, weight)
        except ValueError:
            self.learner, self.twin, self.labels, self._signs = before
            raise

    def adopt(self, labels: Labels) -> None:
        """Take on `labels`, which include those seen so far."""
        if labels == self.labels:
            return
        if self.twin is not None:
            first = self.labels.seen[0]
            if labels.sign(first) != self.labels.sign(first):
                self.learner = self.twin
        self.twin = None if labels.is_certain else Learner(self.learner.settings)
        self.labels = labels
        self._signs = {label: labels.sign(label) for label in labels.seen}


Model = Learner | BinaryLearner


def new_model(settings: Settings, positive: Any = None) -> Model:
    is_binary = settings.loss.task == "binary"
    return BinaryLearner(settings, positive) if is_binary else Learner(settings)


def learner_of(model: Model) -> Learner:
    return model.learner if isinstance(model, BinaryLearner) else model
