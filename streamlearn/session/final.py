"""Scores a frozen model on later rows, beside the answers that those rows got in one pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.features.tables import no_targets
from streamlearn.merging import merge_models
from streamlearn.model import LabelHead, Model
from streamlearn.model.late.waiting import stacked
from streamlearn.scoring import Answers, Scores
from streamlearn.session.sample import Sample

# Fewer later rows say too little.
LEAST_ROWS = 30
# Two mean losses differ materially by this share of the smaller, and this share of the baseline's.
_OF_SMALLER, _OF_BASELINE = 0.2, 0.001
_STANDARD_ERRORS = 3.0


class Frozen(NamedTuple):
    """What a model that had learnt `after` rows made of some later ones.

    `targets` number the labels as it does, and `guesses` are its baselines'.
    """

    after: int
    targets: Floats
    outputs: Floats
    guesses: list[Floats]

    @classmethod
    def of(
        cls, model: Model, block: Block, outputs: Floats, guesses: list[Floats] | None = None
    ) -> Frozen:
        """Note `model` as it stands, beside its `outputs` for `block`."""
        guesses = guesses or frozen_guesses(model.books.scores, model, block)
        return cls(model.rows, _targets(model, block), outputs, guesses)

    def pick(self, rows: Integers) -> Frozen:
        guesses = [guess[rows] for guess in self.guesses]
        return Frozen(self.after, self.targets[rows], self.outputs[rows], guesses)


class Evidence(NamedTuple):
    """The `frozen` and the `one_pass` answers to the same rows, some or all of `later` ones."""

    frozen: Frozen
    one_pass: Answers
    later: int


@dataclass(frozen=True)
class Final:
    """The `scores` of a model frozen `after` so many rows, on some or all of `later` rows.

    `one_pass` scores the answers that the same rows got from the model that went on learning.
    """

    after: int
    later: int
    scores: Scores
    one_pass: Scores

    @classmethod
    def of(cls, model: Model, parts: Sequence[Evidence]) -> Final | None:
        """Score the rows of all `parts` by the metrics of `model`. None if they are too few."""
        if sum(len(part.frozen.targets) for part in parts) < LEAST_ROWS:
            return None
        frozen = [part.frozen for part in parts]
        outputs, targets, *guesses = stacked([[f.outputs, f.targets, *f.guesses] for f in frozen])
        earlier = [part.one_pass for part in parts]
        given, own_targets, weights = stacked(
            [[a.outputs, a.targets, _weights(a)] for a in earlier]
        )
        scores, one_pass = model.head.new_scores(), model.head.new_scores()
        scores.add(targets, outputs, weights, guesses)
        one_pass.add(own_targets, given, weights)
        return cls(sum(f.after for f in frozen), sum(p.later for p in parts), scores, one_pass)

    @property
    def is_worse(self) -> bool:
        return not self.scores.mean_loss <= self.one_pass.mean_loss

    @property
    def differs(self) -> bool:
        """Whether the two mean losses differ materially, and by more than chance."""
        (own, baseline), other = self.scores.metrics()["loss"], self.one_pass.mean_loss
        if math.isfinite(own) != math.isfinite(other):
            return True
        least = max(_OF_SMALLER * min(abs(own), abs(other)), _OF_BASELINE * abs(baseline))
        with np.errstate(all="ignore"):
            gaps = self.scores.latest_losses - self.one_pass.latest_losses
            gaps /= abs(gaps).max()
            is_sure = abs(gaps.mean()) > _STANDARD_ERRORS * gaps.std() / math.sqrt(len(gaps))
        return bool(is_sure and abs(own - other) > least)


def ask_copies(copies: Sequence[Model], sample: Sample) -> Evidence:
    """Have a frozen copy answer `sample`. Several, one from each shard, are merged first."""
    answers = sample.answers()
    model, guesses = (copies[0], None) if len(copies) == 1 else _merged(copies, answers.block)
    frozen = Frozen.of(model, answers.block, model.predict_derived(answers.block), guesses)
    return Evidence(frozen, answers, sample.seen)


def frozen_guesses(scores: Scores, model: Model, block: Block) -> list[Floats]:
    """Give what the baselines of `scores` guess for some rows, of which they learn nothing."""
    return scores.guess(no_targets(len(block)), None, model.series_of(block))


def _weights(answers: Answers) -> Floats:
    return np.ones(len(answers.block)) if answers.block.weight is None else answers.block.weight


def _targets(model: Model, block: Block) -> Floats:
    """Give the targets as `model` knows them. If it has met one label, any other is the second."""
    head, target = model.head, block.target
    if not (isinstance(head, LabelHead) and not head.labels.is_certain):
        return head.known_targets(block)
    assert isinstance(target, Categories)
    own = head.labels.class_of(head.labels.seen[0])
    is_new = (head.labels.including(level) != head.labels for level in target.levels)
    return np.array([*(1 - own if new else own for new in is_new), np.nan]).take(target.codes)


def _merged(copies: Sequence[Model], block: Block) -> tuple[Model, list[Floats]]:
    """Merge the copies, and average their baselines' guesses by their rows."""
    rows = [copy.rows for copy in copies]
    each = [frozen_guesses(copy.books.scores, copy, block) for copy in copies]
    names = [list(copy.head.class_names()) for copy in copies]
    merged = merge_models(copies)
    if merged.head.has_labels:
        for guesses, labels in zip(each, names, strict=True):
            guesses[0] = _shares_by_class(merged, labels, guesses[0][0]).repeat(len(block), axis=0)
    averages = [np.average(parts, axis=0, weights=rows) for parts in zip(*each, strict=True)]
    # A last value is not averaged, since most series are known to one shard alone.
    last = merged.books.scores.last_place
    averages[last] = frozen_guesses(merged.books.scores, merged, block)[last]
    return merged, averages


def _shares_by_class(merged: Model, labels: list[object], shares: Floats) -> Floats:
    """Renumber one shard's shares of its `labels`, as each shard meets them in its own order."""
    known = [(label, s) for label, s in zip(labels, shares, strict=False) if label is not None]
    levels, weights = zip(*known, strict=True)
    classes = merged.head.known_targets(Block(target=Categories(np.arange(len(levels)), levels)))
    width = merged.head.width
    totals = np.bincount(classes.astype(int), weights, width)[:width].clip(1 / (merged.rows + 2))
    renumbered: Floats = totals[None] / totals.sum()
    return renumbered
