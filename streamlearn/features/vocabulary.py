"""From the names of sparse features to their numbers, and back."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Texts
from streamlearn.features.compiled import keys_of, seed_of
from streamlearn.features.key_table import KeyTable
from streamlearn.features.listing import FEW_NAMES, Listing
from streamlearn.features.loops.state import (
    COMMON_ROWS,
    COUNTS,
    FREE_START,
    LONGEST_NAME,
    ROW_BITS,
    UNKNOWN,
)
from streamlearn.features.names import (
    INDEX_PREFIX,
    OTHER_PREFIX,
    Level,
    Missing,
    disguise,
    is_disguise,
    key_in,
    spelling_of,
)

DEFAULT_MAX_FEATURES = 1_000_000

# Keys of mappings may be endless, so the text columns too are bounded: by the limit, and this many.
_SPARE_COLUMNS = 1000
_NAMED_AT_ONCE = 2**16
_START_SHOWN = 40
_COUNTERS = ("size", "limit", "born", "next_eviction", "is_full", "first_position", "positions")


class Vocabulary(KeyTable):
    """The names that users know a key table's features by: of counts, of levels and of flags."""

    def __init__(self, first: int, limit: int):
        super().__init__(first, limit)
        # Each text column's group, and each numeric column's flag for a gap.
        self.groups: dict[Hashable, int] = {}
        self.flags: dict[Hashable, int] = {}
        # The keys that are neither text nor an index, by their spellings.
        self.other_keys: dict[str, Hashable] = {}

    def flag_of(self, key: Hashable) -> int:
        """Give the feature that marks a gap in a numeric column, which is new if need be."""
        return self.flags.get(key) or self.flags.setdefault(key, self._take(1))

    def group_of(self, column: Hashable) -> int | None:
        """Give a text column's group, which is new if need be; or None if there are too many."""
        if column not in self.groups and len(self.groups) < self.table["limit"] + _SPARE_COLUMNS:
            self._groups.reserve((group := len(self.groups) + 1) + 1)
            self._groups["seed"][group], self.groups[column] = seed_of(column), group
        return self.groups.get(column)

    def spellings(self, keys: Any) -> list[str]:
        """Spell some numeric keys, and remember those that could not be read back."""
        spelt = list(map(spelling_of, keys))
        if len(self.other_keys) > 2 * (self.size + len(spelt)):
            self.other_keys = self._other_keys_in(self.listing())
        pairs = zip(spelt, keys, strict=True)
        self.other_keys.update(pair for pair in pairs if pair[0].startswith(OTHER_PREFIX))
        return spelt

    def number_feature(self, key: Hashable) -> int:
        """Find the feature of a numeric key, which is `UNKNOWN` if it has none."""
        if isinstance(key, int | np.integer) and 0 <= key < self.positions:
            return int(self.table["first_position"] + key)
        return self._find(spelling_of(key), COUNTS, False) if self.has_counts else UNKNOWN

    def level_feature(self, column: Hashable, text: str, respells: bool = False) -> int:
        """Find a level's feature. If it `respells`, another spelling of the level will do."""
        return self._find(text, self.groups[column], respells) if column in self.groups else UNKNOWN

    def features_by_column(self, most: float = np.inf) -> dict[Hashable, Integers]:
        """List the features of each text column that has met no more than `most` levels."""
        is_listed = self._groups["met"] <= most
        is_listed[COUNTS], groups = False, self._features["group"][: self.size]
        ids = np.flatnonzero(is_listed[groups])
        ids = ids[np.argsort(groups[ids], kind="stable")]
        parts = np.split(ids, np.searchsorted(groups[ids], np.arange(1, len(is_listed))))
        return {name: parts[group] for name, group in self.groups.items() if is_listed[group]}

    def counted(self, field: str) -> dict[Hashable, int]:
        """Count, for each text column, the levels that it has `met` or its learnt `rows`."""
        return dict(zip(self.groups, self._groups[field][1:].tolist(), strict=True))

    def named(self, features: Any, reveals: bool = False) -> Iterator[Hashable]:
        """Yield the names of some features. Unless `reveals`, rare ones are shown as hashes."""
        columns, flags = [None, *self.groups], {at: Missing(key) for key, at in self.flags.items()}
        first_position = int(self.table["first_position"])
        for start in range(0, len(features), _NAMED_AT_ONCE):
            part = self._listing(np.asarray(features[start : start + _NAMED_AT_ONCE], np.int64))
            part = part if reveals else part.without_rare_names(self._groups["met"])
            numbers = (field.tolist() for field in (part.id, part.key, part.group))
            for feature, key, group, text in zip(*numbers, _shown(part), strict=True):
                if not key:
                    yield flags.get(feature, feature - first_position)
                else:
                    yield Level(columns[group], text) if group else self._key_spelt(text)

    def feature_for(self, name: Hashable) -> int:
        """Give the feature for a name as `named` gives it, which is new if need be."""
        if isinstance(name, Missing):
            return self.flag_of(name.column)
        if (
            feature := self.level_feature(*name)
            if isinstance(name, Level)
            else self.number_feature(name)
        ):
            return feature
        if is_disguise(text := name.text if isinstance(name, Level) else name):
            found = np.zeros(1, np.int64)
            self.run("find_keys", 1, np.array([key_in(str(text))]), found)
            if found[0] > UNKNOWN:
                return int(found[0])
        if isinstance(name, Level):
            listing = self._listing_of(self.group_of(name.column) or COUNTS, [name.text])
        else:
            listing = self._listing_of(COUNTS, self.spellings([name]))
        return int(self._join(listing)[0])

    def note_crowded(self, rows: Mapping[Hashable, int]) -> None:
        """Record how many `rows` held each name, and make its group hide its rare names."""
        features = np.array(list(map(self.feature_for, rows)), np.int64)
        uses = self._features["use"][features] >> ROW_BITS << ROW_BITS
        self._features["use"][features] = uses | np.minimum(list(rows.values()), COMMON_ROWS)
        np.maximum.at(self._groups["met"], self.groups_of(features), FEW_NAMES + 1)

    def hide_rare(self, columns: Sequence[Hashable]) -> None:
        """Treat some text columns as if they had many levels, of which the rare are not saved."""
        groups = [self.groups[column] for column in columns if column in self.groups]
        self._groups["met"][groups] = np.maximum(self._groups["met"][groups], FEW_NAMES + 1)

    def adopt(self, column: Hashable, names: list[Any], ids: Integers, rows: Integers) -> int:
        """Give some unused ids to a column's levels, or with None to counts. Return the group."""
        if len(ids) != len(names) or ((ids <= UNKNOWN) | (ids >= self.size)).any():
            raise ValueError("a name's id is out of range")
        group = COUNTS if column is None else self.group_of(column) or COUNTS
        listing = self._listing_of(group, names if group else self.spellings(names))
        self._write(listing._replace(id=ids, use=np.minimum(rows, COMMON_ROWS)))
        self._count_new(listing.group)
        return group

    def take_all(self, other: Vocabulary, but: Container[Hashable]) -> Integers:
        """Add the features of `other`, except the keys in `but`. Map its ids to ours, or to -1."""
        ids = np.full(other.size, -1)
        ids[UNKNOWN] = UNKNOWN
        for at in range(self.positions, other.positions):
            ids[other.number_feature(at)] = -1 if at in but else self.feature_for(at)
        shared = np.arange(min(self.positions, other.positions))
        ids[other.table["first_position"] + shared] = self.table["first_position"] + shared
        ids[list(other.flags.values())] = list(map(self.flag_of, other.flags))
        groups = np.array([COUNTS, *(self.group_of(column) or COUNTS for column in other.groups)])
        np.add.at(self._groups["rows"], groups, other._groups["rows"])
        self.other_keys |= other.other_keys
        listing = other.listing()
        listing = listing.take(~np.isin(listing.id, list(map(other.number_feature, but))))  # type: ignore[call-overload]
        ids[listing.id] = self._join(listing._replace(group=groups[listing.group]))
        np.maximum.at(self._groups["met"], groups, other._groups["met"])
        return ids

    def export(self, is_stored: bool = False) -> dict[str, Any]:
        """Give the state as plain containers. If it `is_stored`, it lacks the rare names."""
        listing = self.listing()
        listing = listing.without_rare_names(self._groups["met"]) if is_stored else listing
        table, waiting = self.table, self.table.parts["waiting"]["word"]
        waiting = waiting[waiting != 0] if table["born"] >= min(FREE_START, table["limit"]) else ()
        return {
            **{name: int(table[name]) for name in _COUNTERS},
            "features": listing.export(),
            "free": self._features["free"][: table["free_count"]].copy(),
            "waiting": np.array(waiting, np.int64),
            "waiting_places": int(table.parts["waiting"]["size"]),
            "text_columns": list(self.groups),
            "met": self._groups["met"].copy(),
            "rows": self._groups["rows"].copy(),
            "flags": [list(item) for item in self.flags.items()],
            "other_keys": list(self._other_keys_in(listing).values()),
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Vocabulary:
        """Rebuild a vocabulary from the result of `export`. Raise ValueError if that is invalid."""
        self, listing = cls(0, state["limit"]), Listing.restored(state["features"])
        self.flags, free = dict(state["flags"]), state["free"]
        positions = state["first_position"] + np.arange(state["positions"])
        # Compiled code trusts these numbers with its memory.
        ids = np.concatenate([listing.id, free, positions, list(self.flags.values())]).astype(int)
        is_within = ids.min(initial=1) > UNKNOWN and ids.max(initial=0) < state["size"]
        if not is_within or np.bincount(ids).max(initial=0) > 1 or not listing.key.all():
            raise ValueError("a name's id is repeated or out of range")
        if not np.isin(listing.group, np.arange(len(set(state["text_columns"])) + 1)).all():
            raise ValueError("a level has no column")
        for name in _COUNTERS:
            self.table[name] = state[name]
        self.make_room(0)
        self._groups.reserve(len(state["text_columns"]) + 1)
        self.groups = {column: at for at, column in enumerate(state["text_columns"], 1)}
        self._groups["seed"][1:] = list(map(seed_of, self.groups))
        self._groups["met"], self._groups["rows"] = state["met"], state["rows"]
        self._features["free"][: len(free)], self.table["free_count"] = free, len(free)
        waiting = self._size_waiting(state["waiting_places"])
        waiting[state["waiting"] & state["waiting_places"] - 1] = state["waiting"]
        self.other_keys = {spelling_of(key): key for key in state["other_keys"]}
        self._hold(listing)
        return self

    def _key_spelt(self, text: str) -> Hashable:
        if text.startswith(INDEX_PREFIX):
            return int(text[1:], 16)
        return self.other_keys.get(text, text)

    def _other_keys_in(self, listing: Listing) -> dict[str, Hashable]:
        keys = self.other_keys
        return {text: keys[text] for text in _shown(listing) if text in keys} if keys else {}


def disguised(name: Hashable) -> Hashable:
    """Return the hash placeholder under which a rare level or count is shown."""
    if not isinstance(name, Level):
        return disguise(int(keys_of(Texts.of([spelling_of(name)]), 0)[0][0]))
    key = keys_of(Texts.of([name.text]), seed_of(name.column))[0][0]
    return Level(name.column, disguise(int(key)))


def _shown(listing: Listing) -> list[str]:
    """Give the names as text. One that is not known, or was too long to keep, shows its hash."""
    data, starts, ends = listing.name.data, listing.name.starts, listing.name.ends
    is_cut = ends - starts == LONGEST_NAME
    texts = Texts(data, starts, np.where(is_cut, starts, ends)).take(slice(None)).tolist()
    for at in np.flatnonzero(is_cut | (starts == ends)).tolist():
        start = data[starts[at] : ends[at]].tobytes().decode(errors="ignore")[:_START_SHOWN]
        texts[at] = (f"{start}..." if start else "") + disguise(int(listing.key[at]))
    return texts
