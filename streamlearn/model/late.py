"""Rows that are learnt once a delay has passed."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.contracts.block import located
from streamlearn.errors import UsageError
from streamlearn.model.waiting import Events, Held, WaitingRows
from streamlearn.schema import Schema
from streamlearn.scoring import UnusableError

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DELAY = re.compile(r"([0-9]+\.?[0-9]*) ?([a-z]*)")


def parse_delay(delay: object, has_time: bool) -> float:
    """In seconds, or without a time in rows."""
    if hasattr(delay, "total_seconds"):
        delay = f"{delay.total_seconds():f}s"
    parts = _DELAY.fullmatch(str(delay).strip().lower())
    if parts is None or parts[2] not in ("", *SECONDS):
        raise UsageError(
            f"--delay is a number of rows, or a time such as 90s, 24h or 7d: not {delay!r}."
        )
    if not has_time and (parts[2] or not float(parts[1]).is_integer()):
        raise UsageError(f"--delay {delay} needs --time, the column that says when each row came.")
    return float(parts[1]) * SECONDS.get(parts[2], 1)


class Clock:
    """The time of each row, which must not run backwards. With no column, it counts rows."""

    def __init__(self) -> None:
        self.now = -np.inf

    def times(self, block: Block, column: Hashable | None) -> Floats:
        """A row with no time has that of the row before it."""
        if column is None:
            return np.arange(1.0, len(block) + 1) + max(self.now, 0.0)
        if (given := block.numbers_of(column)) is None:
            problem = "holds neither dates nor numbers" if column in block.categories else None
            if problem is None:
                names = map(str, [*block.names, *block.categories])
                raise UsageError.unknown("column for --time", str(column), names)
            raise UsageError(f"The column {column!r} {problem}, so it cannot be --time.")
        given = np.where(np.isfinite(given), given, -np.inf)
        given[[fault.row for fault in block.faults if fault.skipped]] = -np.inf
        times: Floats = np.maximum.accumulate(np.maximum(given, self.now))
        for row in np.flatnonzero((given < times) & (given > -np.inf))[:1].tolist():
            back = f"{column!r} goes back by {times[row] - given[row]:,.6g} seconds"
            raise UnusableError(located(block, row, f"{back}. Sort the rows by time first."))
        return times


class Delayed:
    """The rows whose delay has yet to pass, oldest first."""

    def __init__(self, schema: Schema):
        self._schema, self.clock = schema, Clock()
        self._rows = WaitingRows()
        # The times of the rows that wait, and of those that will once the latest events are run.
        self._times = self._next_times = np.zeros(0)
        self._next_now = self.clock.now

    def __len__(self) -> int:
        return len(self._times)

    def hidden(self, block: Block) -> Integers:
        """For each row, how many of those just before it have targets that are not yet known."""
        times = self.clock.times(block, self._schema.time)
        before = len(self) + np.arange(len(block))
        due = np.concatenate([self._times, times]) + (self._schema.delay or 0.0)
        counts: Integers = before - np.minimum(due.searchsorted(times, "right"), before)
        return counts

    def events(self, block: Block | None) -> Events:
        """Ask a block's rows, each after those that are due. With no block, teach all that wait."""
        new, known, times = Block(target=np.zeros(0)), np.zeros(0, int), self._times
        if block is not None:
            new = replace(block, carried={}, faults=())
            known = len(self) + np.arange(len(block)) - self.hidden(block)
            times = np.concatenate([times, self.clock.times(block, self._schema.time)])
        rows, total = np.arange(len(new)), int(known[-1]) if len(new) else len(self)
        oldest = self._rows.count - len(self)
        serials = np.insert(oldest + np.arange(total), known, self._rows.count + rows)
        self._next_times, self._next_now = times[total:], float(times[-1])
        return self._rows.events(new, rows, serials, rows + known)

    def keep(self, notes: list[Floats]) -> None:
        """Move on, after the latest events were run. For `notes`, see `WaitingRows.keep`."""
        self._rows.keep(notes)
        self._times, self.clock.now = self._next_times, self._next_now

    def counts(self) -> dict[str, int]:
        return {"held": len(self)}

    def export(self) -> dict[str, Any]:
        held = self._rows.pick(self._rows.count + np.arange(-len(self), 0))
        return {"now": self.clock.now, "times": self._times, "held": held and held.export()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.clock.now, self._times = float(state["now"]), np.array(state["times"], float)
        self._rows = WaitingRows(state["held"] and Held.restored(state["held"]))
        if len(self) != self._rows.count:
            raise ValueError("the held rows do not fit their times")
