"""Rows that are learnt once a delay has passed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.errors import UsageError
from streamlearn.features.times import times_in, with_dates
from streamlearn.model.late.delay_clock import DelayClock
from streamlearn.model.late.waiting import Events, Held, WaitingRows
from streamlearn.schema import Schema

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DELAY = re.compile(r"([0-9]+\.?[0-9]*) ?([a-z]*)")


def is_span(delay: object) -> bool:
    """Say whether a delay has a unit of time."""
    return hasattr(delay, "total_seconds") or str(delay).strip()[-1:].isalpha()


def needs_time(delay: object, flag: str = "--delay") -> UsageError:
    """Make the error for a span of time in rows that have none."""
    return UsageError(f"{flag} {delay} needs --time, the column that says when each row came.")


def parse_delay(delay: object, has_time: bool, flag: str = "--delay") -> float:
    """In seconds, or without a time in rows."""
    if hasattr(delay, "total_seconds"):
        delay = f"{delay.total_seconds():f}s"
    parts = _DELAY.fullmatch(str(delay).strip().lower())
    if parts is None or parts[2] not in ("", *SECONDS):
        raise UsageError(
            f"{flag} is a number of rows, or a time such as 90s, 24h or 7d: not {delay!r}."
        )
    if not has_time and (parts[2] or not float(parts[1]).is_integer()):
        raise needs_time(delay, flag)
    return float(parts[1]) * SECONDS.get(parts[2], 1)


def require_time(block: Block, schema: Schema) -> None:
    """Raise unless a block has the schema's time, if there is one, as dates or numbers."""
    if (column := schema.time) is None or with_dates(block, schema).numbers_of(column) is not None:
        return
    if (text := block.categories.get(column)) is None:
        names = map(str, [*block.names, *block.categories])
        raise UsageError.unknown("column for --time", str(column), names)
    if (text.codes >= 0).any():
        raise UsageError(
            f"The column {column!r} holds neither dates nor numbers, so it cannot be --time."
        )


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
        """For each row, how many of those just before it have targets that are not yet known."""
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
