"""Rows that are predicted now and learnt later: after a delay, or when their label arrives.

Either way a block becomes a block of *events*, in which each row comes once without its target, to
be predicted, and once with it, to be learnt. The engine then runs all of them in one call.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.inputs import blocks
from streamlearn.scoring.baselines import widened

# Smaller chunks are joined, as each takes some kilobytes, and some time in every search.
_ROWS_IN_A_CHUNK = 4096


@dataclass(frozen=True)
class Held:
    """Rows that wait, with `notes` on each: its outputs, its ticket and the baselines' guesses."""

    block: Block
    notes: list[Floats]

    def pick(self, rows: Integers) -> Held:
        return Held(self.block.take(rows), [note[rows] for note in self.notes])

    @classmethod
    def concat(cls, parts: Sequence[Held]) -> Held:
        """Join some rows, one part after another."""
        return cls(Block.concat([p.block for p in parts]), stacked([p.notes for p in parts]))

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
    """Rows to ask and to teach, in order. Those `asked` in `block` are the input's `rows`.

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
    """Join the notes of some parts. A label that was not yet known had no logit and no share."""
    columns = []
    for number, notes in enumerate(zip(*filter(None, parts), strict=True)):
        width, fill = max(note.shape[-1] for note in notes), 0.0 if number else -np.inf
        columns.append(
            np.concatenate([widened(n, width, fill) if n.ndim > 1 else n for n in notes])
        )
    return columns


class _Chunk(NamedTuple):
    """Some rows, with their rising serial numbers, and whether each still waits."""

    held: Held
    serials: Integers
    waits: NDArray[np.bool_]

    def tidied(self) -> _Chunk:
        """Copy the rows that still wait."""
        rows = np.flatnonzero(self.waits)
        return _Chunk(self.held.pick(rows), self.serials[rows], self.waits[rows])


class WaitingRows:
    """Holds rows by serial number, in chunks, so that a call's cost does not grow with them.

    `count` is the serial number of the next row to be asked. It starts with the rows `held`.
    """

    def __init__(self, held: Held | None = None):
        self.count, self._chunks = 0, list[_Chunk]()
        # The rows that the latest events ask, and the serial numbers of those that they teach.
        self._pending: tuple[Block, Integers] | None = None
        if held:
            self._add(held)

    def pick(self, serials: Integers) -> Held | None:
        """Copy some rows, in the order given."""
        if not len(serials):
            return None
        order = np.argsort(serials)
        held = Held.concat([chunk.held.pick(rows) for chunk, rows in self._find(serials[order])])
        return held if (np.diff(order) > 0).all() else held.pick(np.argsort(order))

    def labels(self) -> list[Any]:
        """List the labels of the rows that wait, some perhaps more than once."""
        targets = (
            chunk.held.block.target.take(np.flatnonzero(chunk.waits)) for chunk in self._chunks
        )
        return [y for own in targets if isinstance(own, Categories) for y in own.distinct().levels]

    def events(self, new: Block, rows: Integers, serials: Integers, asked: Integers) -> Events:
        """Make an event of each serial number. Those `asked` are `new`, the input's `rows`."""
        is_old = serials < self.count
        old = self.pick(serials[is_old])
        origins = np.where(is_old, np.cumsum(is_old) - 1, is_old.sum() + serials - self.count)
        pool = Block.concat([old.block, new]) if old else new
        self._pending = new, np.delete(serials, asked)
        block = blocks.without_targets(pool.take(origins), asked)
        return Events(block, asked, rows, np.delete(origins, asked), old.notes if old else [])

    def keep(self, notes: list[Floats], dropped: Sequence[int] = ()) -> None:
        """Hold the rows that the latest events asked, and free those taught or `dropped`.

        `notes` are the earlier ones, and then the asked rows'.
        """
        assert self._pending is not None
        (new, taught), self._pending = self._pending, None
        self._add(Held(new, [note[len(note) - len(new) :] for note in notes]))
        chunks = []
        for chunk, rows in self._find(np.sort(np.append(taught, np.array(dropped, int)))):
            chunk.waits[rows] = False
        for chunk in self._chunks:
            if not (waiting := np.count_nonzero(chunk.waits)):
                continue
            # The new rows share memory with their source's block, and a few must not keep many.
            is_loose = chunk.held.block is new or 4 * waiting < len(chunk.waits)
            chunks.append(chunk.tidied() if is_loose else chunk)
            while len(chunks) > 1 and _are_small(*chunks[-2:]):
                helds, *arrays = zip(*chunks[-2:], strict=True)
                chunks[-2:] = [_Chunk(Held.concat(helds), *map(np.concatenate, arrays))]
        self._chunks = chunks

    def _add(self, held: Held) -> None:
        if rows := len(held.block):
            self._chunks.append(_Chunk(held, self.count + np.arange(rows), np.ones(rows, bool)))
            self.count += rows

    def _find(self, serials: Integers) -> list[tuple[_Chunk, Integers]]:
        """List the chunks that have some of these rising serial numbers, each with its rows."""
        starts = serials.searchsorted([chunk.serials[0] for chunk in self._chunks[1:]])
        parts = zip(self._chunks, np.split(serials, starts), strict=False)
        return [(chunk, chunk.serials.searchsorted(own)) for chunk, own in parts if len(own)]


def _are_small(older: _Chunk, newer: _Chunk) -> bool:
    """Say whether to join two chunks. Only those of like size are, so a row is seldom copied."""
    return len(older.serials) < min(_ROWS_IN_A_CHUNK, 2 * len(newer.serials))
