"""Decides when a run freezes a copy of its model, and gathers the later rows to score it on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.inputs import blocks
from streamlearn.model import Model, Settings
from streamlearn.scoring import Answers
from streamlearn.session.final import LEAST_ROWS, Evidence, Final, Frozen, ask_copies
from streamlearn.session.sample import MOST_ROWS, Sample

# A copy is frozen after one of these numbers of rows, times a power of ten. So neither the blocks
# nor a small error in the estimated length moves it. No step of the first series is over a fifth.
_FINE = (10, 12, 14, 16, 18, 20, 24, 28, 32, 36, 40, 45, 50, 60, 70, 80, 90)
_COARSE = (10, 14, 20, 28, 40, 60, 80)
_FIRST_MARK = 50
# The copy has learnt at most this share of the run.
_GREATEST_SHARE = 0.85
# A copy of more weights than this would add too much to a run's memory and time.
MOST_WEIGHTS_COPIED = 2**15


@dataclass
class Copy:
    """A model's `state` after `mark` of the run's rows, and a `sample` of the later ones.

    Only the copy that is scored in the end is made into a model again, which takes far longer.
    """

    mark: int
    state: dict[str, Any]
    sample: Sample = field(default_factory=Sample)

    def restored(self, settings: Settings) -> Model:
        model = Model(settings)
        model.restore(self.state)
        model.freeze()
        return model


@dataclass
class _Rehearsal:
    """A large model's answers to rows it had yet to learn, kept in place of a `Copy`."""

    mark: int
    frozen: Frozen
    sample: Sample = field(default_factory=Sample)


class Holdout:
    """Watches one model learn. Rows are counted only if they have a target."""

    def __init__(self, model: Model):
        self._model = model
        self.rows = self._latest_mark = 0
        self._copies: list[Copy | _Rehearsal] = []
        # Whether the latest rehearsal had too few rows at hand, and is to be held again.
        self._is_short = False

    def pieces(self, block: Block, share: float | None) -> Iterator[slice]:
        """Cut `block` where a copy is due. The model must take each piece before the next is cut.

        `share` is how much of the run will have been read with this block, if that is known.
        """
        rows, first, done = np.flatnonzero(blocks.has_target(block)), self.rows, 0
        self.rows += len(rows)
        for mark in self._marks_due(first, share):
            if (cut := int(rows[mark - first])) > done:
                yield slice(done, cut)
            done = cut
            self._freeze(mark, block[cut:])
        yield slice(done, len(block))

    def hear(self, answers: Answers) -> None:
        """Take the rows that the model has just scored."""
        for copy in self._copies:
            if isinstance(copy, Copy):
                copy.sample.add(answers)
            elif (wanted := len(copy.frozen.targets) - copy.sample.seen) > 0:
                rows = np.flatnonzero(np.isfinite(answers.targets))[:wanted]
                copy.sample.add(_without_features(answers, rows))

    def result(self) -> Copy | Evidence | None:
        """Give the copy that stands for the run, or the answers of a model too large to copy."""
        chosen = self._chosen()
        if not isinstance(chosen, _Rehearsal):
            return chosen
        # A run that stopped may not have come to all the rows.
        rows = chosen.sample.seen
        frozen = chosen.frozen.pick(np.arange(rows))
        return Evidence(frozen, chosen.sample.answers(), rows)

    def final(self) -> Final | None:
        """Score the model as it was frozen. None if the run had too few rows."""
        return final_of(self._model, [self.result()])

    def _chosen(self) -> Copy | _Rehearsal | None:
        usable = [copy for copy in self._copies if len(copy.sample) >= LEAST_ROWS]
        timely = [copy for copy in usable if copy.mark <= _GREATEST_SHARE * self.rows]
        return timely[-1] if timely else next(iter(usable), None)

    def _marks_due(self, first: int, share: float | None) -> list[int]:
        """List the marks among the latest block's rows, which follow the `first` ones."""
        if first == self.rows:
            return []
        if self._is_short:
            return [first]
        if not share:
            # The run may end at any row. One of the last two marks then leaves enough rows.
            return [mark for mark in _marks(_COARSE, self.rows - 1)[-2:] if mark >= first]
        total = self.rows / min(share, 1.0)
        marks = _marks(_FINE, min(_GREATEST_SHARE * total, total - LEAST_ROWS))
        if not marks or not self._latest_mark < marks[-1] < self.rows:
            return []
        if marks[-1] >= first:
            return marks[-1:]
        # The estimate of the length has changed, and the mark has been missed.
        return [first] if self._latest_mark < marks[-1] / 2 else []

    def _freeze(self, mark: int, rest: Block) -> None:
        model, was_short = self._model, self._is_short
        self._latest_mark, self._is_short = mark, False
        if not model.rows:
            return
        del self._copies[:-1]
        space = model.learner.space
        # Rows whose targets come late are not at hand to be answered in advance.
        has_late_targets = model.schema.delay or model.schema.id or model.held().get("held")
        weights = (space.vocabulary.size + len(space.columns)) * max(model.learner.classes - 1, 1)
        if weights <= MOST_WEIGHTS_COPIED or has_late_targets:
            self._copies.append(Copy(mark, model.export_frozen()))
            return
        rows = np.flatnonzero(blocks.has_target(rest))[:MOST_ROWS]
        self._is_short = len(rows) < MOST_ROWS // 10 and not was_short
        if len(rows) >= LEAST_ROWS:
            # Unlike a slice, this drops the other rows' levels. A lag needs every row between.
            rest = rest.take(np.arange(rows[-1] + 1))
            frozen = Frozen.of(model, rest, model.predict(rest)).pick(rows)
            self._copies.append(_Rehearsal(mark, frozen))


def final_of(model: Model, results: Sequence[Copy | Evidence | None]) -> Final | None:
    """Score the results of the shards of `model`, merging their copies if all have one."""
    copies = [result for result in results if isinstance(result, Copy)]
    parts = [result for result in results if isinstance(result, Evidence)]
    models = [copy.restored(model.settings) for copy in copies]
    if parts or not copies:
        parts += [ask_copies([own], copy.sample) for own, copy in zip(models, copies, strict=True)]
        return Final.of(model, parts)
    for copy in copies[1:]:
        copies[0].sample.absorb(copy.sample)
    return Final.of(model, [ask_copies(models, copies[0].sample)])


def _marks(series: tuple[int, ...], most: float) -> list[int]:
    marks = (step * 10**power for power in itertools.count() for step in series)
    return [m for m in itertools.takewhile(lambda m: m <= most, marks) if m >= _FIRST_MARK]


def _without_features(answers: Answers, rows: Integers) -> Answers:
    block, targets = Block(target=answers.targets[rows]), answers.targets[rows]
    if answers.block.weight is not None:
        block = replace(block, weight=answers.block.weight[rows])
    return Answers(block, answers.outputs[rows], targets)
