"""Rows that wait for a later row with their id and a target."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories
from streamlearn.contracts.parts import TypedLabels, categories_of
from streamlearn.errors import warn
from streamlearn.inputs import blocks
from streamlearn.model.heads.labels import typed
from streamlearn.model.late import matching
from streamlearn.model.late.arrivals import has_features, moments_of
from streamlearn.model.late.delay_clock import DelayClock
from streamlearn.model.late.id_keys import ClosedIds, keys_of, released_key
from streamlearn.model.late.matching import ASKED, TIMED_OUT, Label, Matcher, Script
from streamlearn.model.late.waiting import Events, Held, WaitingRows
from streamlearn.schema import Schema

_COUNTS = ("expired", "unmatched", "repeated", "replaced", "without_id", "late")
_COUNTS_IN_ORDER = ("timed_out", "turned_away")


class Joined:
    """Holds rows under `--id`. Call `match`, run the `events`, and then `keep` their notes."""

    def __init__(self, schema: Schema):
        self._schema, self.clock = schema, DelayClock()
        self._rows, self._matcher = WaitingRows(), Matcher()
        self._has_released_keys = self._is_warned = False
        # Whether every row of an evaluation has so far brought its own label.
        self._is_prompt = False

    def __len__(self) -> int:
        return len(self._matcher.serials)

    def labels(self) -> list[Any]:
        """List the labels that it is yet to teach."""
        noted = {label: None for label, _ in self._matcher.noted.values()}
        return [*filter(None, [self._schema.otherwise]), *noted]

    def has_only_ones(self, rows: int) -> bool:
        """Say whether at least so many numeric targets have come, and all of them were 1."""
        return self._matcher.counts["ones"] == self._matcher.counts["numbers"] >= rows

    def start_evaluation(self) -> None:
        """Reset the counts. If all rows bring labels, they are no log and end no waits."""
        self._matcher.counts.clear()
        self._is_prompt = True

    def match(self, block: Block) -> Block:
        """Decide what to ask and to teach for some rows of the log. Give those that are asked."""
        matcher, keys = self._new_script(), self._keys(block)
        is_label, is_used = blocks.has_target(block), np.ones(len(block), bool)
        is_used[[fault.row for fault in block.faults if fault.skipped]] = False
        if isinstance(block.target, np.ndarray):
            matcher.counts.update(numbers=int(is_label.sum()), ones=int((block.target == 1).sum()))
        # Under a wait, a row with nothing but a time only tells the time.
        may_be_bare = is_label | ((np.array(keys) == 0) & (self._schema.wait is not None))
        is_question = is_used.copy()
        is_question[may_be_bare] &= has_features(block, np.flatnonzero(may_be_bare), self._schema)
        starts, limits, is_overdue, self.clock = moments_of(
            block, self._schema, is_question, self.clock
        )
        matcher.start_waits(float(starts[0]))
        columns = is_question.tolist(), _labels_in(block), starts.tolist(), limits.tolist()
        rows = itertools.compress(zip(itertools.count(), keys, *columns), is_used.tolist())
        for row, key, asks, label, start, limit in rows:
            if self._is_prompt:
                if asks and label and key not in matcher.serials:
                    matcher.teach_whole(row, key, label)
                    continue
                self._is_prompt = False
            matcher.end_waits(limit)
            if not label:
                if asks:
                    matcher.hold(row, key, start)
            elif is_overdue[row] and key in matcher.serials:
                matcher.counts["late"] += 1
            else:
                matcher.label(row, key, start, label, asks)
        asked = replace(block, carried={}, faults=()).take(np.array(matcher.script.rows, int))
        return blocks.without_targets(asked, slice(None))

    def pass_time(self, now: float) -> None:
        """End the waits that are over by `now`, as `match` would for a block with no rows."""
        matcher = self._new_script()
        self.clock = self.clock._replace(now=max(now, self.clock.now))
        matcher.end_waits(self.clock.now - (self._schema.wait or 0.0))

    def events(self, asked: Block) -> Events:
        """Make the events of the latest match, whose `asked` rows may have gained columns."""
        script = self._matcher.script
        rows, serials, labels = (
            np.array(numbers, int) for numbers in (script.rows, script.serials, script.labels)
        )
        events = self._rows.events(asked, rows, serials, np.flatnonzero(labels == ASKED))
        target = self._targets(asked.target, [label for label, _ in script.given]).take(labels)
        weight = np.array([np.nan, *(weight for _, weight in script.given), np.nan])[labels]
        own = events.block.weight
        if own is not None or not np.isnan(weight).all():
            own = np.where(np.isnan(weight), 1.0 if own is None else own, weight)
        return replace(events, block=replace(events.block, target=target, weight=own))

    def keep(self, notes: list[Floats]) -> None:
        """Move on, after the latest events were run. For `notes`, see `WaitingRows.keep`."""
        matcher = self._matcher
        self._rows.keep(notes, matcher.script.dropped)
        matcher.counts["timed_out"] += matcher.script.labels.count(TIMED_OUT)
        matcher.tidy()
        if len(self) >= matching.MOST_HELD and not self._is_warned:
            fate = "new rows are not learnt" if matcher.is_in_order else "the oldest are dropped"
            warn(
                f"{len(self):,} rows wait for their labels, which is the limit, so {fate} while "
                "there is no room. A shorter --wait holds fewer."
            )
            self._is_warned = True

    def counts(self) -> dict[str, int]:
        names = [*_COUNTS, *(_COUNTS_IN_ORDER if self._schema.otherwise else ())]
        return {"held": len(self), **{name: self._matcher.counts[name] for name in names}}

    def merge(self, parts: Sequence[Joined], notes_on: Callable[[Block], list[Floats]]) -> None:
        """Take on the rows of some others, with new notes. Of those with one id, one stays."""
        matcher, waits, held = self._matcher, list[tuple[float, int, int]](), list[Block]()
        self.clock = clock = max((part.clock for part in parts), key=lambda c: c.now - c.ahead)
        for part in parts:
            matcher.counts += part._matcher.counts
            matcher.noted |= part._matcher.noted
            if own := part._matcher.waits():
                # Rows are counted by each part alone, while times are the same for all.
                shift = clock.ahead - part.clock.ahead
                if not self._schema.time and math.isfinite(part.clock.now):
                    shift = clock.now - part.clock.now
                places = zip(own, itertools.count(len(waits)))
                waits += [(start + shift, key, place) for (start, key, _), place in places]
                held.append(part._held(own).block)  # type: ignore[union-attr]
        matcher.closed = ClosedIds(item for p in parts for item in p._matcher.closed.items())
        matcher.take_over(sorted(waits, key=lambda wait: wait[0]))
        matcher.counts["replaced"] += len(waits) - len(self)
        if held:
            block = Block.concat(held)
            self._rows = WaitingRows(Held(block, notes_on(block)))
        # This frees the rows that were replaced.
        self.restore(self.export())

    def export(self) -> dict[str, Any]:
        matcher = self._matcher
        waits, closed, noted = matcher.waits(), matcher.closed.items(), matcher.noted
        held = self._held(waits)
        return {
            **self.clock._asdict(),
            "times": np.array([start for start, _, _ in waits], float),
            "ids": np.array([key for _, key, _ in waits], np.int64),
            "held": held and held.export(),
            "noted": {
                "ids": np.fromiter(noted, np.int64),
                "labels": [label for label, _ in noted.values()],
                "weights": np.array([weight for _, weight in noted.values()], float),
            },
            "closed": np.array([key for key, _ in closed], np.int64),
            "had_label": np.array([had_label for _, had_label in closed], np.int64),
            "counts": dict(sorted((+matcher.counts).items())),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        matcher, noted, ids, closed = self._matcher, state["noted"], state["ids"], state["closed"]
        self.clock = DelayClock.restored(state)
        matcher.take_over(zip(state["times"].tolist(), ids.tolist(), range(len(ids)), strict=True))
        labels = zip(noted["labels"], noted["weights"].tolist(), strict=True)
        matcher.noted = dict(zip(noted["ids"].tolist(), labels, strict=True))
        had_label = map(bool, state["had_label"].tolist())
        matcher.closed = ClosedIds(zip(closed.tolist(), had_label, strict=True))
        matcher.counts = Counter({name: int(count) for name, count in state["counts"].items()})
        self._has_released_keys = bool((ids > 0).any() or (closed > 0).any())
        self._rows = WaitingRows(state["held"] and Held.restored(state["held"]))
        if not len(self) == len(ids) == self._rows.count:
            raise ValueError("the held rows do not fit their ids")

    def _new_script(self) -> Matcher:
        self._matcher.script = Script(self._rows.count)
        self._matcher.is_in_order = self._schema.otherwise is not None
        return self._matcher

    def _held(self, waits: list[tuple[float, int, int]]) -> Held | None:
        return self._rows.pick(np.array([serial for _, _, serial in waits], np.int64))

    def _keys(self, block: Block) -> list[int]:
        """Give each row's key. An id that is known from format 2 keeps the key that it had."""
        cells, matcher = block.carried[str(self._schema.id)], self._matcher
        keys = keys_of(cells)
        if self._has_released_keys:
            for row, key in enumerate(map(released_key, cells)):
                if key in matcher.serials or matcher.closed.had_label(key) is not None:
                    keys[row] = key
        return keys

    def _targets(self, like: Floats | Categories, given: list[Any]) -> Floats | Categories:
        """List the targets that a script's labels number. The last is none, for a question."""
        otherwise: Any = self._schema.otherwise
        if not isinstance(like, Categories):
            return np.array([otherwise, *given, None], float)
        if isinstance(like, TypedLabels) and not any(isinstance(y, str) for y in like.levels):
            otherwise = typed(otherwise)
        column = categories_of([otherwise, *given, None])
        return type(like)(column.codes, column.levels)


def _labels_in(block: Block) -> list[Label | None]:
    """Give each row's label with its weight, or None."""
    target, rows = block.target, np.flatnonzero(blocks.has_target(block))
    if isinstance(target, Categories):
        given = target.take(rows).distinct()
        values = list(map(given.levels.__getitem__, given.codes.tolist()))
    else:
        values = target[rows].tolist()
    weights = np.full(len(rows), np.nan) if block.weight is None else block.weight[rows]
    labels: list[Label | None] = [None] * len(block)
    for row, value, weight in zip(rows.tolist(), values, weights.tolist(), strict=True):
        labels[row] = value, weight
    return labels
