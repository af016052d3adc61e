"""Rows that wait for a later row with their id and a target."""

from __future__ import annotations

import hashlib
import math
from collections import Counter, OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.inputs import blocks
from streamlearn.inputs.blocks import Floats
from streamlearn.model.late import Events, Held, stacked
from streamlearn.schema import Dates, Schema, label_of

MOST_HELD = 1_000_000
# A label is known to be a repeat if it is among this many of the latest.
_LABELS_REMEMBERED = 100_000
_COUNTS = ("expired", "unmatched", "repeated", "replaced", "without_id")


@dataclass(eq=False)
class _Chunk:
    """Rows that came together, of which `live` still wait."""

    held: Held
    keys: list[int]
    live: int


# A chunk and a row in it; or None, and the complement of the row's number among those being asked.
_Place = tuple[_Chunk | None, int]
# Stands for the place of a row that brings its own features.
_WHOLE: _Place = (None, 0)


class Joined:
    """Ids are kept as hashes. Past `MOST_HELD` rows, the oldest expires."""

    def __init__(self, schema: Schema):
        self._schema = schema
        self._places: OrderedDict[int, _Place] = OrderedDict()
        self._labelled: OrderedDict[int, None] = OrderedDict()
        self._counts: Counter[str] = Counter()
        self._next: tuple[Block, list[int], int] | None = None

    def __len__(self) -> int:
        return len(self._places)

    def events(self, block: Block) -> Events:
        keys = list(map(_key, block.carried[str(self._schema.id)]))
        skipped = {fault.row for fault in block.faults if fault.skipped}
        block = replace(block, carried={}, faults=())
        asked: list[int] = []
        # For each event: the row that has its features; and the row with its target, or -1.
        sources: list[_Place] = []
        labels: list[int] = []
        for row, is_label in enumerate(blocks.has_target(block).tolist()):
            if row in skipped:
                continue
            place = self._match(keys[row], block, row) if is_label else _WHOLE
            if place is _WHOLE:
                sources.append(place := (None, ~len(asked)))
                labels.append(-1)
                asked.append(row)
            if place and is_label:
                sources.append(place)
                labels.append(row)
            elif place:
                self._hold(keys[row], place)
        return self._gathered(block, keys, np.array(asked, int), sources, np.array(labels, int))

    def keep(self, notes: list[Floats]) -> None:
        """The latest events were run. `notes` are the earlier ones, and then the asked rows'."""
        assert self._next is not None
        (block, keys, earlier), self._next = self._next, None
        self._add_chunk(Held(block, [note[earlier:] for note in notes]), keys, None)

    def counts(self) -> dict[str, int]:
        return {"held": len(self), **{name: self._counts[name] for name in _COUNTS}}

    def export(self) -> dict[str, Any]:
        held = self._gather(list(self._places.values())) if self._places else None
        ids: dict[str, Any] = {"ids": self._places, "labelled": self._labelled}
        return {
            **{name: np.fromiter(keys, np.int64) for name, keys in ids.items()},
            "held": held and held.export(),
            "counts": {name: self._counts[name] for name in _COUNTS},
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._labelled = OrderedDict.fromkeys(state["labelled"].tolist())
        self._counts = Counter({name: int(state["counts"][name]) for name in _COUNTS})
        if state["held"]:
            keys = state["ids"].tolist()
            self._places = OrderedDict((key, (None, ~row)) for row, key in enumerate(keys))
            self._add_chunk(Held.restored(state["held"]), keys, None)

    def _hold(self, key: int, place: _Place) -> None:
        if not key:
            self._counts["without_id"] += 1
            return
        self._counts["replaced"] += self._release(key) is not None
        self._labelled.pop(key, None)
        self._places[key] = place
        if len(self._places) > MOST_HELD:
            self._release(next(iter(self._places)))
            self._counts["expired"] += 1

    def _match(self, key: int, block: Block, row: int) -> _Place | None:
        """The held row that a label is for. A label with features of its own is a whole row."""
        place = self._release(key)
        if place is None and key in self._labelled:
            self._counts["repeated"] += 1
            return None
        if place is None and not self._has_features(block, row):
            self._counts["unmatched"] += 1
            return None
        if key:
            self._labelled[key] = None
        if len(self._labelled) > _LABELS_REMEMBERED:
            self._labelled.popitem(last=False)
        return place or _WHOLE

    def _release(self, key: int) -> _Place | None:
        place = self._places.pop(key, None)
        if place and (chunk := place[0]):
            chunk.live -= 1
            # A few rows that never get a label must not keep a whole block in memory.
            if 0 < chunk.live < len(chunk.keys) // 4:
                self._add_chunk(chunk.held, chunk.keys, chunk)
        return place

    def _add_chunk(self, held: Held, keys: list[int], old: _Chunk | None) -> None:
        """Move the rows that are still in `old`, or in no chunk, to a new one."""
        rows = [n for n, key in enumerate(keys) if self._places.get(key) == (old, n if old else ~n)]
        chunk = _Chunk(held.pick(np.array(rows, int)), [keys[row] for row in rows], len(rows))
        self._places.update((key, (chunk, row)) for row, key in enumerate(chunk.keys))

    def _gather(self, places: list[_Place]) -> Held:
        by_chunk: dict[Any, list[int]] = {}
        for at, (chunk, _) in enumerate(places):
            by_chunk.setdefault(chunk, []).append(at)
        parts = [c.held.pick(np.array([places[n][1] for n in at])) for c, at in by_chunk.items()]
        joined = Block.concat([part.block for part in parts])
        order = np.argsort(np.concatenate(list(by_chunk.values())))
        return Held(joined, stacked([part.notes for part in parts])).pick(order)

    def _gathered(
        self,
        block: Block,
        keys: list[int],
        rows: Any,
        sources: list[_Place],
        labels: Any,
    ) -> Events:
        old, new = [place for place in sources if place[0]], block.take(rows)
        held = self._gather(old) if old else None
        numbers = iter(range(len(old)))
        origins = np.array([next(numbers) if c else len(old) + ~n for c, n in sources], int)
        pool = Block.concat([held.block, new] if held else [new])
        given = block.take(labels.clip(0))
        events = replace(pool.take(origins), target=given.target, weight=given.weight)
        asked = np.flatnonzero(labels < 0)
        self._next = blocks.without_targets(new, slice(None)), [keys[n] for n in rows], len(old)
        events = blocks.without_targets(events, asked)
        return Events(events, asked, rows, origins[labels >= 0], held.notes if held else [])

    def _has_features(self, block: Block, row: int) -> bool:
        [x] = block[row : row + 1].to_records()
        schema = self._schema
        for name, value in x.items():
            is_flag = getattr(schema.kinds.get(name), "is_flag", False)
            is_blank = value is None or (isinstance(value, float) and math.isnan(value))
            column = name if name in schema.kinds else str(name).rpartition(".")[0]
            is_time = column == schema.time or isinstance(schema.kinds.get(column), Dates)
            if not (is_blank or is_time or (is_flag and not value)):
                return True
        return False


def _key(cell: str) -> int:
    """0 for a row with no id."""
    if (text := label_of(cell)) is None:
        return 0
    return (
        int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest()) + 1
    )
