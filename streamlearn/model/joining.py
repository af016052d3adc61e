"""Rows that wait for a later row with their id and a target."""

from __future__ import annotations

import functools
import hashlib
import itertools
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawLevels
from streamlearn.inputs import blocks
from streamlearn.model.waiting import Events, Held, WaitingRows
from streamlearn.schema import Dates, Schema, label_of

Flags = NDArray[np.bool_]

MOST_HELD = 1_000_000
# A label is known to be a repeat if it is among this many of the latest.
_LABELS_REMEMBERED = 100_000
_COUNTS = ("expired", "unmatched", "repeated", "replaced", "without_id")
# Stands for the serial number of a row that brings its own features.
_WHOLE = -1


class Joined:
    """Ids are kept as hashes. Past `MOST_HELD` rows, the oldest expires."""

    def __init__(self, schema: Schema):
        self._schema = schema
        self._rows = WaitingRows()
        # The serial number of each id's row, oldest first.
        self._serials: OrderedDict[int, int] = OrderedDict()
        self._labelled: OrderedDict[int, None] = OrderedDict()
        self._counts: Counter[str] = Counter()
        # The rows that the latest events give up on.
        self._dropped: list[int] = []

    def __len__(self) -> int:
        return len(self._serials)

    def events(self, block: Block) -> Events:
        """Ask each row that has features, and teach each that a label is for."""
        ids = list(block.carried[str(self._schema.id)])
        keys = {cell: _key(cell) for cell in set(ids)}
        skipped = {fault.row for fault in block.faults if fault.skipped}
        block = replace(block, carried={}, faults=())
        has_features = functools.cache(lambda: _has_features(block, self._schema))
        first, rows = self._rows.count, list[int]()
        # For each event: the serial number of its features; and the row with its target, or -1.
        serials, labels = list[int](), list[int]()
        for row, is_label in enumerate(blocks.has_target(block).tolist()):
            if row in skipped:
                continue
            key = keys[ids[row]]
            if (serial := self._match(key, row, has_features) if is_label else _WHOLE) is None:
                continue
            if serial == _WHOLE:
                serials.append(serial := first + len(rows))
                labels.append(-1)
                rows.append(row)
            if is_label:
                serials.append(serial)
                labels.append(row)
            else:
                self._hold(key, serial)
        return self._labelled_events(block, *(np.array(a, int) for a in (rows, serials, labels)))

    def keep(self, notes: list[Floats]) -> None:
        """Move on, after the latest events were run. For `notes`, see `WaitingRows.keep`."""
        self._rows.keep(notes, self._dropped)
        self._dropped = []

    def counts(self) -> dict[str, int]:
        return {"held": len(self), **{name: self._counts[name] for name in _COUNTS}}

    def export(self) -> dict[str, Any]:
        held = self._rows.pick(np.fromiter(self._serials.values(), np.int64))
        ids: dict[str, Any] = {"ids": self._serials, "labelled": self._labelled}
        return {
            **{name: np.fromiter(keys, np.int64) for name, keys in ids.items()},
            "held": held and held.export(),
            "counts": {name: self._counts[name] for name in _COUNTS},
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._labelled = OrderedDict.fromkeys(state["labelled"].tolist())
        self._counts = Counter({name: int(state["counts"][name]) for name in _COUNTS})
        self._serials = OrderedDict(zip(state["ids"].tolist(), itertools.count()))
        self._rows = WaitingRows(state["held"] and Held.restored(state["held"]))
        if len(self) != self._rows.count:
            raise ValueError("the held rows do not fit their ids")

    def _hold(self, key: int, serial: int) -> None:
        if not key:
            self._drop(serial, "without_id")
            return
        if key in self._serials:
            self._drop(self._serials.pop(key), "replaced")
        self._labelled.pop(key, None)
        self._serials[key] = serial
        if len(self._serials) > MOST_HELD:
            self._drop(self._serials.popitem(last=False)[1], "expired")

    def _drop(self, serial: int, reason: str) -> None:
        self._dropped.append(serial)
        self._counts[reason] += 1

    def _match(self, key: int, row: int, has_features: Callable[[], Flags]) -> int | None:
        """Find the row that a label is for. A label with features of its own is a whole row."""
        serial = self._serials.pop(key, _WHOLE)
        if serial == _WHOLE and (key in self._labelled or not has_features()[row]):
            self._counts["repeated" if key in self._labelled else "unmatched"] += 1
            return None
        if key:
            self._labelled[key] = None
        if len(self._labelled) > _LABELS_REMEMBERED:
            self._labelled.popitem(last=False)
        return serial

    def _labelled_events(
        self, block: Block, rows: Integers, serials: Integers, labels: Integers
    ) -> Events:
        """Give each event that teaches the target and the weight of its label's row."""
        new, asked = blocks.without_targets(block.take(rows), slice(None)), labels < 0
        events = self._rows.events(new, rows, serials, np.flatnonzero(asked))
        given = Block(target=block.target, weight=block.weight).take(labels.clip(0))
        labelled = replace(events.block, target=given.target, weight=given.weight)
        return replace(events, block=blocks.without_targets(labelled, asked))


def _has_features(block: Block, schema: Schema) -> Flags:
    """Say for each row whether it holds more than gaps, times and flags that are false."""

    def is_feature(name: Hashable) -> bool:
        column = name if name in schema.kinds else str(name).rpartition(".")[0]
        return not (column == schema.time or isinstance(schema.kinds.get(column), Dates))

    sparse, found = block.with_columns([]).sparse.distinct(), np.zeros(len(block), bool)
    is_flag = [getattr(schema.kinds.get(name), "is_flag", False) for name in sparse.names]
    is_held = np.array(list(map(is_feature, sparse.names)), bool)[sparse.columns]
    is_false = np.array(is_flag, bool)[sparse.columns] & (sparse.values == 0)
    found[sparse.rows[is_held & ~is_false & ~np.isnan(sparse.values)]] = True
    for name, column in block.categories.items():
        if is_feature(name):
            levels = column.cleaned(schema.gaps) if isinstance(column, RawLevels) else column
            found |= levels.codes >= 0
    return found


def _key(cell: str) -> int:
    """0 for a row with no id."""
    if (text := label_of(cell)) is None:
        return 0
    return (
        int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest()) + 1
    )
