"""A model: all that a file or a pickle holds."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.features.tables import no_targets
from streamlearn.inputs import History
from streamlearn.model.exact import FitHead
from streamlearn.model.head import Head, TargetError
from streamlearn.model.learner import Floats, Learner
from streamlearn.model.locks import new_lock
from streamlearn.model.privacy import without_rows
from streamlearn.model.settings import Settings
from streamlearn.model.two_labels import TwoLabelHead
from streamlearn.schema import Schema
from streamlearn.scoring import Answers, Books

_HEADS: dict[str, type[Head]] = {"regression": Head, "binary": TwoLabelHead}


class Model:
    """Whoever holds its `lock` sees it whole, as of some row."""

    def __init__(self, settings: Settings, schema: Schema | None = None):
        self.settings, self.schema, self.lock = settings, schema or Schema(), new_lock()
        self.history = History()
        # The state of a `theory.Plan`, if a theorem chose the step.
        self.guarantee: dict[str, Any] | None = None
        self.seconds_learning = 0.0
        self.set_head(_HEADS[settings.loss.task](self._learner_maker()))
        self.books = Books(self.head.new_scores)

    @property
    def learner(self) -> Learner:
        return self.head.learner

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return self.head.learner.rows

    def set_head(self, head: Head) -> None:
        self.head = head
        self.learn_row, self.predict_row = head.row_learner(), head.row_predictor()

    def hold_fit(self, fit: Mapping[str, Any]) -> None:
        """Answer with the coefficients of a batch fit, until another row is learnt."""
        self.set_head(FitHead(self.learner, fit))

    def note_kinds(self) -> None:
        """Bring the schema up to date with the columns that were learnt."""
        self.schema._note(*self.learner.space.kinds())

    def predict(self, block: Block) -> Floats:
        return self.head.predict_block(replace(block, target=no_targets(len(block))))

    def learn(self, block: Block) -> None:
        """Learn rows without scoring them."""
        with self.lock:
            self.head.learn_block(replace(block, target=self.head.targets(block)))

    def take(self, block: Block, deliver: Callable[[Answers], None]) -> None:
        """Predict, score and learn a source's block. Rows before an error are still delivered."""
        with self.lock:
            try:
                targets = self.head.targets(block, from_source=True)
            except TargetError as error:
                self.take(block[: error.row], deliver)
                raise
            predictions, started = np.full(len(block), np.nan), time.perf_counter()
            statuses = np.zeros(len(block), np.int64)
            try:
                self.head.learn_block(replace(block, target=targets), predictions, statuses)
            finally:
                self.seconds_learning += time.perf_counter() - started
                done = int(np.flatnonzero(~np.isnan(predictions)).max(initial=-1)) + 1
                answers = Answers.of(block[:done], predictions[:done], targets[:done])
                deliver(self.books.record(answers, statuses[:done]))

    def merge(self, models: Sequence[Model], merge: Callable[[Sequence[Learner]], Learner]) -> None:
        """Become what `models` are together. Each row keeps the score that its own model got."""
        for model in models:
            model.note_kinds()
            self.schema._absorb(model.schema)
            self.history.absorb(model.history)
            self.books.absorb(model.books)
        self.head.merge([model.head for model in models], merge)
        merged = self.head.export()
        # Its learners are to share this model's schema and lock.
        self.settings = replace(self.settings, positive=self.head.positive)
        self.set_head(type(self.head)(self._learner_maker()))
        self.head.restore(merged)

    def summary(self) -> dict[str, Any]:
        """The counts and the metrics, under the keys of `--json`."""
        if fit := self.head.fit:
            return dict(fit["summary"])
        return {"rows": self.rows, **self.books.summary()}

    def export(self, is_stored: bool = True) -> dict[str, Any]:
        """All but the settings, as plain containers. What `is_stored` gives away no row."""
        with self.lock:
            state = self.head.export()
            self.note_kinds()
            return {
                "schema": self.schema._export(),
                "learner": without_rows(state, self.settings) if is_stored else state,
                "books": self.books.export(),
                "history": self.history.export(),
                "guarantee": self.guarantee,
                "fit": self.head.fit,
            }

    def restore(self, tree: Mapping[str, Any]) -> None:
        """Take on what `export` gave. This model must be new."""
        self.schema._restore(tree["schema"])
        self.head.restore(tree["learner"])
        self.history, self.guarantee = History.restored(tree["history"]), tree["guarantee"]
        if tree["books"] is not None:
            self.books.restore(tree["books"])
        if tree["fit"] is not None:
            self.hold_fit(tree["fit"])

    def _learner_maker(self) -> Callable[[], Learner]:
        # With no reference back to the model, its memory is freed as soon as it is dropped.
        settings, schema, lock = self.settings, self.schema, self.lock
        return lambda: Learner(settings, schema, lock)
