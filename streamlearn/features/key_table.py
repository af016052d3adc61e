"""Gives each key a feature number, in bounded memory."""

from __future__ import annotations

import random
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn import spans
from streamlearn.array_types import Integers
from streamlearn.contracts import Texts
from streamlearn.contracts.parts import GAP_WORDS
from streamlearn.contracts.texts import UNPAIRED
from streamlearn.engine.interrupts import uninterrupted
from streamlearn.engine.memory import Memory
from streamlearn.features.compiled import keys_of, loops, lower_cases
from streamlearn.features.listing import Listing
from streamlearn.features.loops.state import (
    COMMON_ROWS,
    COUNTS,
    LONGEST_NAME,
    NAMELESS,
    ROW_BITS,
    UNKNOWN,
    KeyMemory,
)
from streamlearn.features.names import spelling_of

_MULTIPLIER = random.SystemRandom().getrandbits(62) | 1
_LEAST_WAITING, _MOST_WAITING = 2**12, 2**20
_LEAST_ROOM, _LARGE, _LARGE_ROOM = 64, 2**16, 2**21
# An eviction frees an eighth of the features, and the next comes at least this many rows later.
_EVICTED_PART, _ROWS_BETWEEN_EVICTIONS = 8, 256


class KeyTable:
    """A table from the hashes of names to features, which are numbered from `first` on.

    At most `limit` names have a feature at a time. After the first `FREE_START` features, a name
    gets one only when it is seen for the second time.
    """

    def __init__(self, first: int, limit: int):
        self.table = table = Memory(KeyMemory, 1)
        table["size"], table["limit"], table["lower"] = first, limit, lower_cases().ctypes.data
        table["gap_words"] = GAP_WORDS.ctypes.data
        self._features, self._groups = table.parts["features"], table.parts["groups"]
        self._groups.reserve(COUNTS + 1)
        self._size, self.address = table.cell("size"), table.address
        self._columns: Sequence[Hashable] = ()
        self._room = 0
        self._size_waiting(min(max(1 << (limit - 1).bit_length(), _LEAST_WAITING), _MOST_WAITING))
        self.make_room(0)

    @property
    def size(self) -> int:
        """One more than the highest feature."""
        return self._size[0]

    @property
    def positions(self) -> int:
        """How many columns of a sparse matrix have consecutive features, and need no keys."""
        return int(self.table["positions"])

    @property
    def has_counts(self) -> bool:
        """Whether any numeric name has had a feature by its key."""
        return bool(self._groups["met"][COUNTS])

    @property
    def has_left_out(self) -> bool:
        """Whether some row was learnt without one of its features."""
        return bool(self._groups["met"].sum() > self.table["born"])

    def set_limit(self, limit: int) -> None:
        """Change the most features that may have keys. Any excess goes after the next row."""
        self.table["limit"], self.table["is_full"] = limit, self.table["live"] > limit

    def run(self, loop: str, *arguments: Any) -> int:
        """Call one of the compiled loops on this table."""
        return loops().call(loop, self.address, *arguments)

    def make_room(self, cells: int) -> int:
        """Make room for `cells` more names to get features. Return how many ids have memory."""
        table, arena = self.table, self.table.parts["arena"]
        if (needed := int(table["arena_used"]) + cells * LONGEST_NAME) >= arena["size"]:
            with uninterrupted():
                arena.reserve((2 * needed + _LEAST_ROOM * LONGEST_NAME + spans.PADDING) // 8)
                arena["size"] = 8 * arena.size - spans.PADDING
                table["arena_address"] = arena["word"].ctypes.data
        if self.size + cells >= self._room:
            with uninterrupted():
                to_come = max(int(table["limit"] - table["live"]), 0)
                spare = min((self.size - self.positions) // 2, to_come) + _LEAST_ROOM
                room = self.size + 2 * cells + spare
                # A large table moves only once more, as unwritten room takes no memory.
                self._features.reserve(room, _LARGE_ROOM if room > _LARGE else 0)
                self._room = room
                if self._slots_needed() > table.parts["slots"]["mask"] + 1:
                    self._lay_out()
        return self._room

    def set_columns(self, keys: Sequence[Hashable]) -> None:
        """Send the numbers under some keys to the dense columns, in that order."""
        self._columns = keys
        self._lay_out()
        self.table["columns"] = len(keys)

    def set_ids(self, groups: Mapping[int, int]) -> None:
        """Make levels of the whole numbers in some dense columns, each with its group."""
        ids = self.table.parts["ids"]
        ids.reserve(count := len(groups))
        ids["count"] = count
        ids["column"][:count], ids["group"][:count] = list(groups), list(groups.values())

    def has_room_for_positions(self, width: int) -> bool:
        """Say whether the keys from 0 to `width` fit, and no numeric key has a feature yet."""
        return 0 < width <= self.table["limit"] and not self.has_counts

    def take_positions(self, width: int) -> range:
        """Give consecutive features to the keys from 0 to `width`."""
        self.table["positions"] = width
        self.table["first_position"] = self._take(width)
        return range(self.size - width, self.size)

    def features_in(self, group: int) -> Integers:
        """List the features of a text column's group, or of `COUNTS`."""
        features = self._features
        return np.flatnonzero((features["group"] == group) & (features["key"] != 0))

    def groups_of(self, features: Any) -> Integers:
        """Give the group of each of some features."""
        return self._features["group"][features]  # type: ignore[no-any-return]

    def retire(self, feature: int) -> None:
        """Take a feature from its name, and never give it again. `set_columns` must follow."""
        self.table["live"] -= bool(self._features["key"][feature])
        self._features["key"][feature] = 0

    def evict(self, pinned: Integers) -> Integers:
        """Free some features, and list them: first those of one row, and then the stalest."""
        table, listing = self.table, self.listing()
        order = np.lexsort((listing.use >> ROW_BITS, listing.rows > 1))
        order = order[~np.isin(listing.id[order], pinned)]
        kept = int(table["limit"]) * (_EVICTED_PART - 1) // _EVICTED_PART
        freed = np.sort(listing.id[order[: max(len(listing.id) - kept, 0)]])
        self._features["key"][freed] = self._features["fold"][freed] = 0
        self._features["group"][freed] = COUNTS
        self._features["free"][table["free_count"] :][: len(freed)] = freed[::-1]
        table["free_count"] += len(freed)
        table["is_full"], table["next_eviction"] = 0, table["rows"] + _ROWS_BETWEEN_EVICTIONS
        self._hold(listing.take(~np.isin(listing.id, freed)))
        return freed

    def listing(self) -> Listing:
        """List the features that have keys."""
        return self._listing(np.flatnonzero(self._features["key"]))

    def _find(self, text: str, group: int, respells: bool) -> int:
        spelt = text.encode(errors=UNPAIRED)
        padded = np.frombuffer(spelt + bytes(spans.PADDING), np.uint8)
        return self.run("find_name", padded, len(spelt), group, respells)

    def _take(self, count: int) -> int:
        self.table["size"] += count
        self.make_room(0)
        return self.size - count

    def _listing(self, ids: Integers) -> Listing:
        features, arena = self._features, self.table.parts["arena"]["word"]
        starts = features["name_start"][ids]
        names = Texts(arena, starts, starts + features["name_size"][ids])
        return Listing._make([ids, *(features[f][ids] for f in Listing._fields[1:-1]), names])

    def _join(self, new: Listing) -> Integers:
        """Add features with distinct keys, merging those already here, and return their ids."""
        ids, features = np.empty(len(new.id), np.int64), self._features
        self.run("find_keys", len(ids), np.ascontiguousarray(new.key), ids)
        is_new = ids == UNKNOWN
        ids[is_new] = self._take(int(is_new.sum())) + np.arange(is_new.sum())
        old = self._listing(ids)
        rows = np.minimum(old.rows + new.rows, COMMON_ROWS)
        use = np.maximum(old.use, new.use) >> ROW_BITS << ROW_BITS | rows
        features["use"][ids] = use
        is_written = is_new | (old.name.starts == old.name.ends)
        self._write(new._replace(id=ids, use=use).take(is_written))
        self._count_new(new.group[is_new])
        return ids

    def _count_new(self, groups: Integers) -> None:
        np.add.at(self._groups["met"], groups, 1)
        self.table["live"] += len(groups)
        self.table["born"] += len(groups)

    def _listing_of(self, group: int, names: list[str]) -> Listing:
        """List some names of one group, which have no ids or rows yet."""
        texts, zeros = Texts.of(names), np.zeros(len(names), np.int64)
        keys, folds = keys_of(texts, int(self._groups["seed"][group]))
        kept = Texts(texts.data, texts.starts, np.minimum(texts.ends, texts.starts + LONGEST_NAME))
        return Listing(zeros, keys, folds, zeros + group, zeros, kept)

    def _hold(self, listing: Listing) -> None:
        """Store all the features afresh, with their names packed together."""
        self._features["key"][listing.id] = 0
        self.table["arena_used"], self.table["live"] = 0, len(listing.id)
        self._lay_out()
        self._write(listing)

    def _write(self, listing: Listing) -> None:
        """Store some features under their ids, which have room, and enter them in the slots."""
        table, ids, names = self.table, listing.id, listing.name
        used, size = int(table["arena_used"]), int(names.ends.max(initial=0))
        table["arena_used"] = used + size
        self.make_room(0)
        table.parts["arena"]["word"].view(np.uint8)[used : used + size] = names.data[:size]
        for field, values in zip(Listing._fields[1:-1], listing[1:-1], strict=True):
            self._features[field][ids] = values
        self._features["name_start"][ids] = used + names.starts
        self._features["name_size"][ids] = names.ends - names.starts
        self._enter(ids)

    def _lay_out(self) -> None:
        """Rebuild the hash table's slots from the features and the dense columns."""
        table, count = self.table, self._slots_needed()
        for name, is_used in (("slots", True), ("folds", table["folded"])):
            slots = table.parts[name]
            if is_used:
                slots["feature"] = UNKNOWN
            slots.reserve(count)
            slots["mask"], slots["multiplier"] = count - 1, _MULTIPLIER
        table["folded"] = 0
        self._enter(np.flatnonzero(self._features["key"]))
        if self._columns:
            keys, _ = keys_of(Texts.of(map(spelling_of, self._columns)), 0)
            self.run("enter_keys", len(keys), keys, ~np.arange(len(keys)))

    def _enter(self, ids: Integers) -> None:
        flagged = np.where(self._features["name_size"][ids], ids, ids + NAMELESS)
        self.run("enter_keys", len(ids), self._features["key"][ids], flagged)

    def _slots_needed(self) -> int:
        return 1 << (3 * (self._room - self.positions + len(self._columns)) // 2).bit_length()

    def _size_waiting(self, places: int) -> Integers:
        if places.bit_count() != 1 or not _LEAST_WAITING <= places <= _MOST_WAITING:
            raise ValueError("the waiting keys do not fit")
        waiting = self.table.parts["waiting"]
        waiting.reserve(places)
        waiting["size"] = places
        return waiting["word"]  # type: ignore[no-any-return]
