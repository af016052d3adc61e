"""The head for a target of two labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from streamlearn.contracts import Block, Categories
from streamlearn.contracts.block import located
from streamlearn.errors import DataError, PluginError
from streamlearn.model.head import Head, TargetError
from streamlearn.model.labels import Labels, typed
from streamlearn.model.late import Events
from streamlearn.model.learner import Floats, Integers, Learner, checked_weight
from streamlearn.scoring import LabelScores, Scores


class TwoLabelHead(Head):
    """Its predictions are margins.

    A first label such as 1 may turn out to be the positive one (0/1) or the negative one (1/2).
    Until the second label shows, a twin learns the opposite guess, and takes over if it was right.
    """

    has_labels = True
    width = 2

    def __init__(self, new_learner: Callable[[], Learner]):
        super().__init__(new_learner)
        self.labels = Labels(self.learner.settings.positive)
        self.twin: Learner | None = None
        # Whether the labels were last given as a file's cells, which have no type.
        self._are_cells = False
        self._signs: dict[Any, float] = {}

    @property
    def pair(self) -> tuple[Any, Any]:
        """The negative and the positive label, as Python should see them."""
        negative, positive = self.labels.pair
        return (typed(negative), typed(positive)) if self._are_cells else (negative, positive)

    @property
    def positive(self) -> Any:
        return self.labels.requested

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        return self._learn_row

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], float]:
        return self._predict_row

    def targets(self, block: Block, from_source: bool = False) -> Floats:
        if not isinstance(block.target, Categories):
            raise PluginError("The source gave numbers, but this loss needs labels.")
        codes, levels, labels = block.target.codes, block.target.levels, self.labels
        used, first_rows = np.unique(codes, return_index=True)
        for row in np.sort(first_rows[used >= 0]):
            try:
                labels = labels.including(levels[codes[row]])
            except DataError as error:
                raise TargetError(located(block, row, error), int(row)) from None
        if not self.labels.seen:
            self._are_cells = from_source and block.records is None
        self.adopt(labels)
        return self.known_targets(block)

    def known_targets(self, block: Block) -> Floats:
        assert isinstance(block.target, Categories)
        codes, levels = block.target.codes, block.target.levels
        classes = np.full(len(levels) + 1, np.nan)
        for code in np.flatnonzero(np.bincount(codes[codes >= 0])).tolist():
            classes[code] = self.labels.class_of(levels[code])
        return classes.take(codes)

    def learn_block(
        self, block: Block, out: Floats, statuses: Integers, events: Events | None = None
    ) -> None:
        assert isinstance(block.target, np.ndarray)
        signs, out[:, 1] = 1.0 - 2.0 * block.target, 0.0
        self.learner.run_block(replace(block, target=signs), out[:, 0], statuses)
        if self.twin is not None:
            self.twin.run_block(replace(block, target=-signs))

    def predict_block(self, block: Block) -> Floats:
        return np.column_stack([self.learner.run_block(block), np.zeros(len(block))])

    def request(self, positive: Any) -> None:
        """Make `positive` the positive label, if that is still open."""
        if not self.labels.is_certain:
            self.adopt(replace(self.labels, requested=positive))

    def label_at(self, margin: float) -> Any:
        label = self._cell_at(margin)
        return typed(label) if self._are_cells else label

    def answer_names(self) -> list[str]:
        return ["prediction", *["probability"] * bool(self.learner.settings.loss.probability)]

    def new_scores(self) -> Scores:
        return LabelScores(self.learner.loss, self.learner.settings.loss.probability is not None)

    def facts(self) -> dict[str, Any]:
        return {"positive": self.labels.pair[1]}

    def remark(self) -> str:
        negative, positive = ("unseen" if y is None else repr(y) for y in self.labels.pair)
        return f"positive {positive}, negative {negative}"

    def cautions(self) -> list[str]:
        seen = self.labels.seen
        return [f"Every row has the label {seen[0]!r}."] if len(seen) == 1 else []

    def merge(self, heads: Sequence[Self], merge: Callable[[Sequence[Learner]], Learner]) -> None:
        """One that has seen a single label learns the other."""
        labels = Labels.joined([head.labels for head in heads])
        for head in (*heads, self):
            head.adopt(labels)
        super().merge(heads, merge)
        twins = [head.twin for head in heads if head.twin is not None]
        self.twin = merge(twins) if twins else None
        self._are_cells = any(head._are_cells for head in heads)

    def export(self) -> dict[str, Any]:
        twin = None if self.twin is None else self.twin.export()
        labels = {"labels": list(self.labels.seen), "labels_are_cells": self._are_cells}
        return {**self.learner.export(), **labels, "twin": twin}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._are_cells = bool(state["labels_are_cells"])
        self.adopt(self.labels.including_all(state["labels"]))
        self.learner.restore(state)
        if self.twin is not None:
            self.twin.restore(state["twin"])

    def adopt(self, labels: Labels) -> None:
        """Take on `labels`, which include those seen so far."""
        if labels == self.labels:
            return
        if self.twin is not None:
            first = self.labels.seen[0]
            if labels.sign(first) != self.labels.sign(first):
                self.learner = self.twin
        self.twin = None if labels.is_certain else self._new_learner()
        self.labels = labels
        self._signs = {} if self._are_cells else {y: labels.sign(y) for y in labels.seen}

    def _predict_row(self, x: Mapping[Any, Any]) -> float:
        return self.learner.predict_row(x)

    def _learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        with self.learner.lock:
            try:
                sign = self._signs[y]
            except (KeyError, TypeError):
                sign = 0.0
            if not sign:
                self._learn_new_label(x, y, weight)
                return
            self.learner.learn_row(x, sign, weight)
            if self.twin is not None:
                self.twin.learn_row(x, -sign, weight)

    def _learn_new_label(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        before = self.learner, self.twin, self.labels, self._signs
        labels = self.labels.including(y)
        if checked_weight(weight) == 0:
            return
        self.adopt(labels)
        self._signs = {**self._signs, y: labels.sign(y)}
        try:
            self._learn_row(x, y, weight)
        except ValueError:
            self.learner, self.twin, self.labels, self._signs = before
            raise
        self._are_cells &= not isinstance(y, str)

    def _cell_at(self, margin: float) -> Any:
        negative, positive = self.labels.pair
        if len(self.labels.seen) == 1 and not self.labels.is_certain:
            return self.labels.seen[0]
        return positive if negative is None or margin > 0 else negative

    def _answer_columns(self, outputs: Floats) -> list[list[Any]]:
        negative, positive, margins = self._cell_at(-1.0), self._cell_at(1.0), outputs[:, 0]
        labels = [positive if margin > 0 else negative for margin in margins.tolist()]
        if not self.labels.is_certain:
            # It is not yet known which label the probability would be for.
            return [labels, [None] * len(labels)]
        return [labels, self.learner.loss.probabilities(margins).tolist()]
