"""The head for a target of labels."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.contracts.block import located
from streamlearn.contracts.parts import TypedLabels
from streamlearn.engine.interrupts import uninterrupted
from streamlearn.errors import DataError, DivergenceError, PluginError, StreamlearnError, UsageError
from streamlearn.features.gaps import is_gap
from streamlearn.model.free_memory import available_memory
from streamlearn.model.heads.balancing import balanced, row_factor
from streamlearn.model.heads.head import Head, Merge, NewLearner, TargetError
from streamlearn.model.heads.labels import MOST_LABELS, Labels, typed
from streamlearn.model.late.waiting import Events
from streamlearn.model.learner import Learner
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.row_values import checked_weight
from streamlearn.phrases import some_of
from streamlearn.scoring import LabelScores, Scores
from streamlearn.scoring.label_scores import class_chances

_LIST_WIDTH = 60
_MOST_SPELLINGS = 4 * MOST_LABELS
# A new loop must leave as much again, for the features that are yet to come.
_MEMORY_MARGIN = 2
_REFUSALS = (PluginError, DivergenceError)
# With so many labels, mostly of one row, the target is likely to be the wrong column.
_SUSPECT_LABELS = 50


class LabelHead(Head):
    """The head for labels. It outputs a logit for each class, or for two a margin and 0.

    A first label such as 1 may turn out to be the positive one (0/1) or the negative one (1/2).
    Until the second label shows, a twin learns the opposite guess, and takes over if it was right.
    From the third on, the learner has a loop for each class.
    """

    has_labels = True

    def __init__(self, new_learner: NewLearner):
        super().__init__(new_learner)
        self.labels = Labels(self.learner.settings.positive)
        self.twin: Learner | None = None
        self._counts = [0, 0]  # the rows of each class
        self._probability = self.learner.settings.loss.probability
        self._is_balanced = self.learner.settings.balanced
        # Whether the labels were last given as a file's cells, which have no type.
        self._are_cells = False
        self._known: dict[Any, int] = {}
        # How many labels there were before the latest block.
        self._earlier_labels = 0
        self._keeps_pair = False

    @property
    def width(self) -> int:
        return len(self.labels.classes)

    @property
    def classes(self) -> Sequence[Any]:
        """The label of each class, as a Python value even if it came as a file's text."""
        classes = self.labels.classes
        return list(map(typed, classes)) if self._are_cells else classes

    @property
    def positive(self) -> Any:
        return self.labels.requested

    @property
    def has_pair(self) -> bool:
        """Whether answers and scores set the positive label against the others."""
        return self.width == 2 or self._keeps_pair

    def keep_answer_names(self) -> None:
        self._keeps_pair = self.has_pair

    def class_names(self) -> Sequence[Any]:
        return self.labels.classes

    def learners(self) -> list[Learner]:
        return [self.learner] if self.twin is None else [self.learner, self.twin]

    def parts(self) -> dict[Any, NamedLoop]:
        loops = self.learner.named_loops() if self.width > 2 else []
        return dict(zip(self.classes, loops, strict=False))

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        return self._learn_row

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], Any]:
        """Give `predict(x)`, which gives a margin, or from the third label on a list of logits."""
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
                # Too many labels at once are a wrong target, of which no row is worth learning.
                is_wrong = len(labels.seen) - len(self.labels.seen) > MOST_LABELS // 2
                raise TargetError(located(block, row, error), 0 if is_wrong else int(row)) from None
        if not self.labels.seen:
            self._are_cells = from_source and not isinstance(block.target, TypedLabels)
        self._earlier_labels = len(self.labels.seen)
        self._adopt(labels)
        return self.known_targets(block)

    def known_targets(self, block: Block) -> Floats:
        assert isinstance(block.target, Categories)
        codes, levels = block.target.codes, block.target.levels
        classes = np.full(len(levels) + 1, np.nan)
        for code in np.flatnonzero(np.bincount(codes[codes >= 0])).tolist():
            classes[code] = self.labels.class_of(levels[code])
        return classes.take(codes)

    def weighted(self, block: Block, targets: Floats, is_repeated: bool = False) -> Block:
        if not self._is_balanced:
            return block
        return balanced(block, targets, self._counts, is_repeated)

    def learn_block(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None = None
    ) -> None:
        classes, done = block.target, 0
        assert isinstance(classes, np.ndarray)
        out[:, 0], out[:, 1], out[:, 2:] = np.nan, 0.0, -np.inf
        try:
            while done < len(block):
                is_new = np.append(classes[done:] >= self.learner.classes, True)
                rows = slice(done, done + max(int(is_new.argmax()), 1))
                part = block if rows.stop - done == len(block) else block[rows]
                learn = self._learn_new_class if is_new[0] else self._learn_known_classes
                learn(part, out[rows], tickets[rows])
                done = rows.stop
        except StreamlearnError:
            self._keep_labels(max(self._earlier_labels, self.learner.classes))
            raise
        finally:
            self._count(block, is_done=~np.isnan(out[:, 0]))

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        with self.learner.lock:
            logits = np.full((len(block), self.width), -np.inf)
            logits[:, 1], known = 0.0, self.learner.classes
            self.learner.run_block(block, logits[:, :known] if known > 2 else logits[:, 0], tickets)
            return logits

    def answer_row(self, x: Mapping[Any, Any], predicted: Any) -> list[Any]:
        if self.width == 2 and self.labels.is_certain:
            label, probability = self.labels.answers[predicted <= 0], self._probability
            return [label, float(probability(predicted))] if probability else [label]
        logits = predicted if type(predicted) is list else [predicted, 0.0]
        outputs = np.array([logits + [-math.inf] * (self.width - len(logits))])
        return [column[0] for column in self._answer_columns(outputs)]

    def request(self, positive: Any) -> None:
        """Make `positive` the positive label, if that is still open."""
        if not self.labels.is_certain:
            self._adopt(replace(self.labels, requested=positive))

    def label_at(self, output: Any) -> Any:
        """Give the likeliest label, from what `row_predictor` gave."""
        number = output.index(max(output)) if type(output) is list else int(output <= 0)
        return self.as_typed(self.labels.answers[number])

    def as_typed(self, label: Any) -> Any:
        """Turn a label from a file into the number or the truth value that it spells."""
        return typed(label) if self._are_cells else label

    def answer_names(self) -> list[str]:
        if not self.learner.settings.loss.probability:
            return ["prediction"]
        names = ["prediction", "probability"] if self.has_pair else ["prediction"]
        if self.width > 2:
            names += [f"probability={label}" for label in self.labels.classes]
        return names

    def new_scores(self) -> Scores:
        return LabelScores(
            self.learner.loss, self._probability is not None, lambda: self._keeps_pair
        )

    def facts(self) -> dict[str, Any]:
        counts = zip(self.labels.classes, self._counts, strict=True)
        labels = {"labels": {str(label): count for label, count in counts if count}}
        return labels if self.width > 2 else {"positive": self.labels.pair[1], **labels}

    def remark(self) -> str:
        counts = sorted(self.facts()["labels"].items(), key=lambda item: -item[1])
        listed = [f"{label} ({count:,})" for label, count in counts]
        if self.width > 2:
            # The rarest come last, and are the ones that may be typing errors.
            shown = listed if len(listed) <= 12 else [*listed[:6], "...", *listed[-6:]]
            return f"{self.width} labels: {', '.join(shown)}"
        negative, positive = ("unseen" if y is None else repr(y) for y in self.labels.pair)
        return f"positive {positive}, negative {negative}; learnt: {some_of(listed, _LIST_WIDTH)}"

    def cautions(self) -> list[str]:
        seen = self.labels.seen
        if len(seen) >= _SUSPECT_LABELS and 2 * self._counts.count(1) > len(seen):
            return [
                f"Most of the {len(seen):,} labels have one row. If the target is a number, use a "
                "loss such as --loss abs; if it is an id, name another column with --target."
            ]
        return [f"Every row has the label {seen[0]!r}."] if len(seen) == 1 else []

    def check(self) -> None:
        labels = self.labels
        if len(labels.seen) > 1 and not any(labels.sign(label) > 0 for label in labels.seen):
            listed = ", ".join(map(repr, labels.seen))
            raise UsageError(
                f"The positive label {labels.requested!r} is not one of the labels, such as "
                f"{listed}."
            )

    def merge(self, heads: Sequence[Self], merge: Merge) -> None:
        """Become what `heads` are together. Each of many labels averages those that met it."""
        # If only one has learnt, it is taken as it is, and so must keep its labels' order.
        heads = sorted(heads, key=lambda head: not head.learner.rows)
        labels = Labels.joined([head.labels for head in heads])
        self._adopt(labels)
        self._keeps_pair = all(h._keeps_pair and h.labels.pair == labels.pair for h in heads)
        for head in heads:
            for label in labels.seen:
                head._adopt(head.labels.including(label))
            head.request(labels.requested)
            for label, count in zip(head.labels.classes, head._counts, strict=True):
                self._counts[labels.class_of(label) if count else 0] += count
        self._are_cells = any(head._are_cells for head in heads)
        if self.width == 2:
            super().merge(heads, merge)
            twins = [head.twin for head in heads if head.twin is not None]
            self.twin = merge(twins) if twins else None
            return
        for head in heads:
            head.learner.set_classes(self.width)
        taught = [head for head in heads if head.learner.rows]
        loops, classes = [head.learner.named_loops() for head in taught], []
        for label in labels.classes:
            numbers = [head.labels.class_of(label) for head in taught]
            parts = [own[number] for own, number in zip(loops, numbers, strict=True)]
            counts = [head._counts[number] for head, number in zip(taught, numbers, strict=True)]
            classes.append(list(itertools.compress(parts, counts)) or parts)
        self.learner = merge([head.learner for head in heads], classes)

    def state(self, is_stored: bool = False) -> dict[str, Any]:
        self._require_labels()
        twin = None if self.twin is None else self.twin.state(is_stored)
        labels = {"labels": list(self.labels.seen), "labels_are_cells": self._are_cells}
        return {
            **super().state(is_stored),
            **labels,
            "label_rows": list(self._counts),
            "keeps_pair": self._keeps_pair,
            "twin": twin,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._are_cells = bool(state["labels_are_cells"])
        self._keeps_pair = bool(state.get("keeps_pair"))
        self._adopt(self.labels.including_all(state["labels"]))
        self._counts = [
            int(count) for count, _ in zip(state["label_rows"], self._counts, strict=True)
        ]
        self.learner.restore(state)
        self._require_labels()
        if self.twin is not None:
            self.twin.restore(state["twin"])

    def _require_labels(self) -> None:
        if self.learner.classes > self.width or len(self._counts) != self.width:
            raise ValueError("the classes do not fit the labels")

    def _adopt(self, labels: Labels) -> None:
        """Take on `labels`, which include those seen so far."""
        if labels == self.labels:
            return
        with uninterrupted():
            if self.twin is not None:
                first = self.labels.seen[0]
                if labels.sign(first) != self.labels.sign(first):
                    self.twin.fixed_terms = self.learner.fixed_terms
                    self.learner, self._counts = self.twin, self._counts[::-1]
            self.twin = None if labels.is_certain else self._new_learner()
            self._known = self._known if self.labels.is_certain else {}
            self.labels = labels
            self._counts = self._counts + [0] * (self.width - len(self._counts))

    @uninterrupted()
    def _keep_labels(self, count: int) -> None:
        """Take back the third and later labels from `count` on, of which no row was learnt."""
        if count < self.width:
            self.labels = replace(self.labels, seen=self.labels.seen[:count])
            self._counts, self._known = self._counts[:count], {}

    @contextlib.contextmanager
    def _with_class(self, number: int) -> Iterator[None]:
        """Give a class its loop, and take that back if its first row is refused."""
        known = self.learner.classes
        if number >= known:
            needed = (self.width - known) * self.learner.loop.size_in_bytes()
            if _MEMORY_MARGIN * needed > available_memory():
                raise DataError(
                    f"There is not enough memory for {self.width:,} labels, each of which has a "
                    "weight for every feature. Use fewer labels, or a smaller --max-features."
                )
            self.learner.set_classes(number + 1)
        try:
            yield
        except ValueError:
            self.learner.set_classes(known)
            raise

    def _learn_new_class(self, row: Block, out: Floats, tickets: Integers) -> None:
        """Learn a label's first row, which is answered without it."""
        answer = self.predict_block(replace(row, target=np.full(1, np.nan)), tickets)
        with self._with_class(int(np.asarray(row.target)[0])):
            self.learner.run_block(row, None, tickets)
        out[:] = answer

    def _learn_known_classes(self, block: Block, out: Floats, tickets: Integers) -> None:
        if (known := self.learner.classes) > 2:
            self.learner.run_block(block, out[:, :known], tickets)
            return
        signs = 1.0 - 2.0 * np.asarray(block.target)
        try:
            self.learner.run_block(replace(block, target=signs), out[:, 0], tickets)
        finally:
            if self.twin is not None:
                opposite = np.where(np.isnan(out[:, 0]), np.nan, -signs)
                _learn_what_it_can(self.twin, replace(block, target=opposite), tickets)

    def _count(self, block: Block, is_done: NDArray[np.bool_]) -> None:
        if not self.learner.loop["is_repeating"]:
            classes = np.asarray(block.target)
            is_learnt = is_done & np.isfinite(classes)
            is_learnt &= True if block.weight is None else block.weight > 0
            added = np.bincount(classes[is_learnt].astype(int), minlength=len(self._counts))
            self._counts = (added + self._counts).tolist()

    def _predict_row(self, x: Mapping[Any, Any]) -> Any:
        with self.learner.lock:
            learner = self.learner
            return learner.logits(x) if learner.classes > 2 else learner.predict_row(x)

    def _learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        with self.learner.lock:
            learner = self.learner
            try:
                number = self._known[y]
            except (KeyError, TypeError):
                number = -1
            if number < 0:
                self._learn_new_label(x, y, weight)
                return
            counts = self._counts
            if self._is_balanced:
                weight = checked_weight(weight) * row_factor(counts, number)
            learner.learn_row(
                x, float(number) if learner.classes > 2 else 1.0 - 2.0 * number, weight
            )
            if self.twin is not None:
                with contextlib.suppress(*_REFUSALS):
                    self.twin.learn_row(x, 2.0 * number - 1.0, weight)
            counts[number] += weight > 0

    def _learn_new_label(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        gaps = self.learner.space.reader.schema.gaps
        if is_gap(y, gaps):
            if gaps.is_usual:
                raise DataError(f"The target must be a label, not {y!r}.")
            return
        before = self.learner, self.twin, self.labels, list(self._counts), {}  # type: ignore[var-annotated]
        labels = self.labels.including(y)
        if checked_weight(weight) == 0:
            return
        self._adopt(labels)
        if len(self._known) > _MOST_SPELLINGS:
            self._known = {}
        number = labels.class_of(y)
        try:
            with self._with_class(number):
                self._known[y] = number
                self._learn_row(x, y, weight)
        except ValueError:
            with uninterrupted():
                self.learner, self.twin, self.labels, self._counts, self._known = before
            raise
        self._are_cells &= not isinstance(y, str)

    def _answer_columns(self, outputs: Floats) -> list[list[Any]]:
        answers, loss = self.labels.answers, self.learner.loss
        if outputs.shape[1] > 2:
            logits = np.nan_to_num(outputs, neginf=-np.inf)
            chances = class_chances(loss, logits).T.tolist()
            kept = [list(chances[0])] if self._keeps_pair else []
            return [[answers[n] for n in logits.argmax(axis=1)], *kept, *chances]
        labels = [answers[margin <= 0] for margin in outputs[:, 0].tolist()]
        if not self.labels.is_certain:
            # It is not yet known which label the probability would be for.
            return [labels, [None] * len(labels)]
        return [labels, loss.probabilities(outputs[:, 0]).tolist()]


def _learn_what_it_can(twin: Learner, block: Block, tickets: Integers) -> None:
    """Teach a twin, which passes over a row that only its guess makes the loss refuse."""
    out, done = np.full(len(block), np.nan), 0
    while done < len(block):
        with contextlib.suppress(*_REFUSALS):
            twin.run_block(block[done:] if done else block, out[done:], tickets[done:])
            return
        done += int(np.isnan(out[done:]).argmax()) + 1
