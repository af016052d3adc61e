"""Matches labels to the rows that wait for them, and ends each wait. It knows rows by number."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from streamlearn.model.late.id_keys import ClosedIds

MOST_HELD = 1_000_000
# A label and its sample weight, which is NaN for that of the row itself.
Label = tuple[Any, float]
# In `Script.labels`: a row is only asked, or its time ran out.
ASKED, TIMED_OUT = -1, 0


@dataclass
class Script:
    """What to do for a block, whose `rows` get serial numbers from `first` on.

    Each event has one of `serials`, and one of `labels`. A positive label counts from 1 in `given`.
    """

    first: int
    rows: list[int] = field(default_factory=list)
    serials: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    given: list[Label] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)

    def ask(self, row: int) -> int:
        """Have a row answered, and give its serial number."""
        self.serials.append(serial := self.first + len(self.rows))
        self.labels.append(ASKED)
        self.rows.append(row)
        return serial

    def teach(self, serial: int, label: Label | None) -> None:
        """Have a row learnt, with its label or as having timed out."""
        if label:
            self.given.append(label)
        self.serials.append(serial)
        self.labels.append(len(self.given) if label else TIMED_OUT)


class Matcher:
    """Knows which rows wait, by the keys of their ids. Each call adds to its `script`.

    If it `is_in_order`, a label is only `noted`, and every row is taught when its wait is over.
    Otherwise the rows whose labels come soonest would be learnt first, and would seem commoner.
    """

    def __init__(self) -> None:
        self.is_in_order = False
        self.script = Script(0)
        self.serials: dict[int, int] = {}
        self.noted: dict[int, Label] = {}
        self.closed = ClosedIds()
        self.counts: Counter[str] = Counter()
        # The start, the key and the serial number of each wait, oldest first. Some have ended.
        self._queue: deque[tuple[float, int, int]] = deque()

    def waits(self) -> list[tuple[float, int, int]]:
        """List the start, the key and the serial number of each open wait, oldest first."""
        return [wait for wait in self._queue if self.serials.get(wait[1]) == wait[2]]

    def take_over(self, waits: Iterable[tuple[float, int, int]]) -> None:
        """Take on what `waits` gave, in place of its own."""
        self._queue = deque(waits)
        self.serials = {key: serial for _, key, serial in self._queue}

    def start_waits(self, start: float) -> None:
        """Start the waits of the latest rows, whose times were unknown or in doubt."""
        unstarted = []
        while start < math.inf and self._queue and self._queue[-1][0] == math.inf:
            unstarted.append(self._queue.pop())
        self._queue.extend((start, key, serial) for _, key, serial in reversed(unstarted))

    def end_waits(self, limit: float) -> None:
        """End the waits that started before `limit`."""
        queue = self._queue
        while queue and queue[0][0] < limit:
            _, key, serial = queue.popleft()
            if self.serials.get(key) != serial:
                continue
            del self.serials[key]
            label = self.noted.pop(key, None)
            self.closed.add(key, label is not None)
            if self.is_in_order:
                self.script.teach(serial, label)
            else:
                self._drop(serial, "expired")

    def hold(self, row: int, key: int, start: float) -> bool:
        """Ask a row, and have it wait. Say whether it does."""
        serial, serials = self.script.ask(row), self.serials
        if not key:
            self._drop(serial, "without_id")
            return False
        if key in serials:
            self._drop(serials[key], "replaced")
        elif len(serials) >= MOST_HELD and self.is_in_order:
            # To end the oldest wait early would be to guess its label.
            self._drop(serial, "turned_away")
            return False
        serials[key] = serial
        self._queue.append((start, key, serial))
        while len(serials) > MOST_HELD and not self.is_in_order:
            _, oldest, serial = self._queue.popleft()
            if serials.get(oldest) == serial:
                self._drop(serials.pop(oldest), "expired")
        return True

    def label(self, row: int, key: int, start: float, label: Label, has_features: bool) -> None:
        """Give a label to the row that it is for. One with features may be a whole row."""
        if key not in self.serials:
            had_label = self.closed.had_label(key)
            # Unless it was learnt, a row whose wait is over may come again with its label.
            is_new = had_label is None or not (had_label or self.is_in_order)
            if not (is_new and has_features):
                self.counts[{True: "repeated", False: "late", None: "unmatched"}[had_label]] += 1
            elif not (self.is_in_order and key):
                self.teach_whole(row, key, label)
            elif self.hold(row, key, start):
                self.noted[key] = label
        elif key in self.noted:
            self.counts["repeated"] += 1
        elif self.is_in_order:
            self.noted[key] = label
        else:
            self.script.teach(self.serials.pop(key), label)
            self.closed.add(key, True)

    def teach_whole(self, row: int, key: int, label: Label) -> None:
        """Ask a row that brings its own label, and teach it at once."""
        self.script.teach(self.script.ask(row), label)
        if key:
            self.closed.add(key, True)

    def tidy(self) -> None:
        """Free the waits that have ended, once they are most of the queue."""
        if len(self._queue) > 2 * len(self.serials):
            self._queue = deque(self.waits())

    def _drop(self, serial: int, reason: str) -> None:
        self.script.dropped.append(serial)
        self.counts[reason] += 1
