"""Rows that are learnt once a delay has passed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.features.times import times_in, with_dates
from streamlearn.model.late.delay_clock import DelayClock
from streamlearn.model.late.waiting import Events, Held, WaitingRows
from streamlearn.schema import Schema


class Delayed:
    """The rows whose delay has yet to pass, oldest first."""

    def __init__(self, schema: Schema):
        self._schema, self.clock = schema, DelayClock()
        self._rows = WaitingRows()
        # The times of the rows that wait, and of those that will once the latest events are run.
        self._times = self._next_times = np.zeros(0)
        self._next_clock = self.clock

    def __len__(self) -> int:
        return len(self._times)

    def hidden(self, block: Block) -> Integers:
        """Count, for each row, those just before it whose targets are not yet known."""
        return len(self) + np.arange(len(block)) - self._schedule(block)[0]

    def events(self, block: Block | None) -> Events:
        """Ask a block's rows, each after those that are due. With no block, teach all that wait."""
        new, known, times = Block(target=np.zeros(0)), np.zeros(0, int), self._times
        if block is not None:
            new = replace(block, carried={}, faults=())
            known, times, self._next_clock = self._schedule(block)
        rows, total = np.arange(len(new)), int(known[-1]) if len(new) else len(self)
        oldest = self._rows.count - len(self)
        serials = np.insert(oldest + np.arange(total), known, self._rows.count + rows)
        self._next_times = times[total:]
        return self._rows.events(new, rows, serials, rows + known)

    def keep(self, notes: list[Floats]) -> None:
        """Move on, after the latest events were run. For `notes`, see `WaitingRows.keep`."""
        self._rows.keep(notes)
        self._times, self.clock = self._next_times, self._next_clock

    def labels(self) -> list[Any]:
        """List the labels that it is yet to teach."""
        return self._rows.labels()

    def counts(self) -> dict[str, int]:
        return {"held": len(self)}

    def export(self) -> dict[str, Any]:
        held = self._rows.pick(self._rows.count + np.arange(-len(self), 0))
        return {**self.clock._asdict(), "times": self._times, "held": held and held.export()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.clock = self._next_clock = DelayClock.restored(state)
        self._times = np.array(state["times"], float)
        self._rows = WaitingRows(state["held"] and Held.restored(state["held"]))
        if len(self) != self._rows.count:
            raise ValueError("the held rows do not fit their times")

    def _schedule(self, block: Block) -> tuple[Integers, Floats, DelayClock]:
        """Count the rows that are due before each of a block's, from the oldest that waits.

        Give also the time from which each one's delay runs, and the clock after the block.
        """
        schema, delay = self._schema, self._schema.delay or 0.0
        if schema.time is None:
            answered = started = np.arange(1.0, len(block) + 1) + max(self.clock.now, 0.0)
            clock = DelayClock(float(answered.max(initial=self.clock.now)))
        else:
            given = times_in(with_dates(block, schema), schema.time)
            answered, started, clock = self.clock.read(given, delay)
        started = np.minimum.accumulate(np.append(self._times, started)[::-1])[::-1].copy()
        due = (started + delay).searchsorted(answered, "right")
        return np.minimum(due, len(self) + np.arange(len(block))), started, clock
