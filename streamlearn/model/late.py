"""Rows that are predicted now and learnt later: after a delay, or when their label arrives.

Either way a block becomes a block of *events*, in which each row comes once without its target, to
be predicted, and once with it, to be learnt. The engine then runs all of them in one call.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.contracts.block import located
from streamlearn.errors import UsageError
from streamlearn.inputs import blocks
from streamlearn.inputs.blocks import Floats, Integers
from streamlearn.schema import Schema
from streamlearn.scoring import UnusableError
from streamlearn.scoring.baselines import widened

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DELAY = re.compile(r"([0-9]+\.?[0-9]*) ?([a-z]*)")


def parse_delay(delay: object, has_time: bool) -> float:
    """In seconds, or without a time in rows."""
    if hasattr(delay, "total_seconds"):
        delay = f"{delay.total_seconds():f}s"
    parts = _DELAY.fullmatch(str(delay).strip().lower())
    if parts is None or parts[2] not in ("", *_SECONDS):
        raise UsageError(
            f"--delay is a number of rows, or a time such as 90s, 24h or 7d: not {delay!r}."
        )
    if not has_time and (parts[2] or not float(parts[1]).is_integer()):
        raise UsageError(f"--delay {delay} needs --time, the column that says when each row came.")
    return float(parts[1]) * _SECONDS.get(parts[2], 1)


@dataclass(frozen=True)
class Held:
    """Rows that wait, with `notes` on each: its outputs, its ticket and the baselines' guesses."""

    block: Block
    notes: list[Floats]

    def pick(self, rows: Integers) -> Held:
        return Held(self.block.take(rows), [note[rows] for note in self.notes])

    def export(self) -> dict[str, Any]:
        return {"block": blocks.export_block(self.block), "notes": self.notes}

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Held:
        block = blocks.restored_block(state["block"])
        notes = [np.array(note, float) for note in state["notes"]]
        if {len(note) for note in notes} != {len(block)}:
            raise ValueError("the held rows do not fit their notes")
        return cls(block, notes)


@dataclass(frozen=True)
class Events:
    """`block` holds the events, of which those that are `asked` are the input's `rows`.

    For each of the others, `origins` says which note is its own: one of the `earlier` ones, or past
    those, that of an asked event.
    """

    block: Block
    asked: Integers
    rows: Integers
    origins: Integers
    earlier: list[Floats]

    def tickets(self, first: int) -> Integers:
        """Number the asked events from `first`, and give each other the negative of its row's."""
        asked = first + np.arange(len(self.asked))
        known = np.append(self.earlier[1] if self.earlier else [], asked).astype(np.int64)
        tickets = np.zeros(len(self.block), np.int64)
        tickets[self.asked] = asked
        tickets[tickets == 0] = -known[self.origins]
        return tickets


def stacked(parts: Sequence[Sequence[Floats]]) -> list[Floats]:
    """Notes one after the other. A label that was not yet known had no logit, and no share."""
    columns = []
    for number, notes in enumerate(zip(*filter(None, parts), strict=True)):
        width, fill = max(note.shape[-1] for note in notes), 0.0 if number else -np.inf
        columns.append(
            np.concatenate([widened(n, width, fill) if n.ndim > 1 else n for n in notes])
        )
    return columns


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
        self._held: Held | None = None
        self._times = np.zeros(0)
        self._next: tuple[Block, Floats, Integers] | None = None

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
        """With no block, those that teach all that waits."""
        parts = [self._held.block] if self._held else []
        known, times, total = np.zeros(0, int), self._times, len(self)
        if block is not None:
            known = len(self) + np.arange(len(block)) - self.hidden(block)
            times = np.concatenate([times, self.clock.times(block, self._schema.time)])
            parts, total = [*parts, replace(block, carried={}, faults=())], int(known[-1])
        rows, pool = np.arange(len(known)), Block.concat(parts)
        order, asked = np.zeros(len(rows) + total, int), rows + known
        is_asked = np.zeros(len(order), bool)
        is_asked[asked] = True
        order[asked], order[~is_asked] = len(self) + rows, np.arange(total)
        self._next = pool, times, np.arange(total, len(pool))
        events = blocks.without_targets(pool.take(order), asked)
        return Events(events, asked, rows, np.arange(total), self._held.notes if self._held else [])

    def keep(self, notes: list[Floats]) -> None:
        """The latest events were run. `notes` are the earlier ones, and then the asked rows'."""
        assert self._next is not None
        (pool, times, waiting), self._next = self._next, None
        self.clock.now = float(times[-1])
        self._held, self._times = Held(pool, notes).pick(waiting), times[waiting]

    def counts(self) -> dict[str, int]:
        return {"held": len(self)}

    def export(self) -> dict[str, Any]:
        held = self._held.export() if self._held and len(self) else None
        return {"now": self.clock.now, "times": self._times, "held": held}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.clock.now, self._times = float(state["now"]), np.array(state["times"], float)
        self._held = state["held"] and Held.restored(state["held"])
        if len(self) != (len(self._held.block) if self._held else 0):
            raise ValueError("the held rows do not fit their times")
