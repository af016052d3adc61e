"""Keeps a bounded random sample of scored rows, with the answers that they got."""

from __future__ import annotations

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.inputs import blocks
from streamlearn.model.late.waiting import Held, stacked
from streamlearn.scoring import Answers
from streamlearn.session.shuffling import random_keys

MOST_ROWS, _MOST_BYTES = 10_000, 2**24


class Sample:
    """Keeps the rows whose random key is under a limit, which halves as needed.

    `seen` counts the rows that it was drawn from. It is never saved.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[Held, Integers]] = []
        self.seen = self._rows = self._size = 0
        self._limit = 2**62

    def __len__(self) -> int:
        return self._rows

    def add(self, answers: Answers) -> None:
        """Draw from the rows that have a target."""
        rows = np.flatnonzero(np.isfinite(answers.targets))
        keys = random_keys(self.seen + np.arange(len(rows)), 0)
        self.seen += len(rows)
        while (keys < self._limit).sum() > MOST_ROWS:
            self._halve()
        self._keep(Held(answers.block, [answers.outputs, answers.targets]), rows, keys)
        while self._rows > MOST_ROWS or (self._size > _MOST_BYTES and self._rows > 100):
            self._halve()

    def absorb(self, other: Sample) -> None:
        """Take in another's rows, and thin both to the same share."""
        self._limit = min(self._limit, other._limit) * 2
        self._parts += other._parts
        self.seen += other.seen
        self._halve()
        while self._rows > MOST_ROWS:
            self._halve()

    def answers(self) -> Answers:
        """Join the rows that were kept, of which there must be some."""
        block = Block.concat([held.block for held, _ in self._parts])
        outputs, targets = stacked([held.notes for held, _ in self._parts])
        return Answers(block, outputs, targets)

    def _keep(self, held: Held, rows: Integers, keys: Integers) -> None:
        if (is_kept := keys < self._limit).any():
            held = held.pick(rows[is_kept])
            self._parts.append((held, keys[is_kept]))
            self._rows += len(held.block)
            self._size += blocks.size_of(held.block)

    def _halve(self) -> None:
        parts, self._parts, self._rows, self._size = self._parts, [], 0, 0
        self._limit //= 2
        for held, keys in parts:
            self._keep(held, np.arange(len(keys)), keys)
