"""Gives each sparse feature a number, in bounded memory."""

from __future__ import annotations

import bisect
import functools
import itertools
import zlib
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import warn
from streamlearn.features.identifiers import disguise, names_in
from streamlearn.features.levels import Levels
from streamlearn.features.spellings import LONGEST_LEVEL, Spellings, shortened

DEFAULT_MAX_FEATURES = 1_000_000
HASHED_FEATURES = 2**18
UNKNOWN = 0
# A column whose every level is hashed is still known to be text, unless there are very many.
_TEXT_COLUMNS_NOTED = 1000
# Fewer levels are named sooner one by one.
_FEWEST_AT_ONCE = 16


class Level(NamedTuple):
    """The feature that is 1 where a text column holds `text`."""

    column: Hashable
    text: str

    def __str__(self) -> str:
        return f"{self.column}={self.text}"


class Missing(NamedTuple):
    """The feature that is 1 where a numeric column has no value."""

    column: Hashable

    def __str__(self) -> str:
        return f"{self.column}=<missing>"


class SparseNames:
    """Numbers names from `first` on. Past `limit` of them, new ones share a table of hashes."""

    def __init__(self, first: int, limit: int):
        self.numeric: dict[Hashable, int] = {}
        self.levels: dict[Hashable, Levels] = {}
        self.flags: dict[Hashable, int] = {}
        # The text columns some of whose levels are known only by their hashes.
        self.disguised: set[Hashable] = set()
        self._spellings: dict[Hashable, Spellings] = {}
        self.size = first
        self.room = limit
        self.first_hashed = UNKNOWN
        # The columns of a sparse matrix have consecutive features, and need no table.
        self.first_position = UNKNOWN
        self.positions = 0
        # How often keys that have levels were given numbers too.
        self._mixed = 0

    @property
    def outline(self) -> tuple[int, int, int]:
        """It changes when a key starts to hold text, one of text a number, or hashing begins."""
        return len(self.levels), self._mixed, self.first_hashed

    @property
    def is_hashing(self) -> bool:
        return self.first_hashed != UNKNOWN

    def known_number(self, key: Hashable) -> int:
        if self.positions and isinstance(key, int | np.integer) and 0 <= key < self.positions:
            return self.first_position + int(key)
        return self.numeric.get(key, UNKNOWN)

    def take_positions(self, width: int) -> range:
        """Give features to the keys from 0 to `width`, if they fit and none has one yet."""
        if self.positions or self.numeric or width > self.room:
            return range(0)
        self.first_position, self.positions = self._take(width), width
        self.room -= width
        return range(self.first_position, self.size)

    def of_number(self, key: Hashable, learning: bool) -> int:
        if feature := self.known_number(key):
            return feature
        if not (learning and self.room):
            return self._hashed(repr(key.item() if isinstance(key, np.generic) else key), learning)
        return self.of_new_numbers([key])[0]

    def respelt(self, key: Hashable, text: str) -> str:
        """The level that was learnt, if `text` is just another spelling of it; or else `text`."""
        levels = self.levels.get(key)
        if not levels or text in levels or self.is_hashing or key in self.disguised:
            return text
        return self._spellings.setdefault(key, Spellings()).find(text, levels) or text

    def of_level(self, key: Hashable, text: str, learning: bool) -> int:
        whole, text, levels = text, shortened(text), self.levels.get(key)
        if levels is not None:
            # Format 1 kept long levels whole.
            if feature := levels.quick.get(whole) or levels.feature_of(text):
                return feature
            if key in self.disguised and (feature := levels.feature_of(disguise(text))):
                if learning:
                    levels.rename(feature, text)
                return feature
        elif learning and (self.room or len(self.levels) < _TEXT_COLUMNS_NOTED):
            levels = self.levels[key] = Levels()
        if levels is None or not (learning and self.room):
            return self._hashed(f"{key}={whole}", learning)
        self.room -= 1
        levels.add(text, feature := self._take(1))
        return feature

    def learn_levels(self, key: Hashable, texts: list[str]) -> Sequence[int] | NDArray[np.int64]:
        """`of_level` for each, while learning."""
        are_plain = key not in self.disguised and max(map(len, texts), default=0) <= LONGEST_LEVEL
        if not (are_plain and _FEWEST_AT_ONCE <= len(set(texts)) == len(texts) <= self.room):
            return [self.of_level(key, text, True) for text in texts]
        levels = self.levels.setdefault(key, Levels())
        features = levels.features_of(texts)
        new = list(itertools.compress(texts, (features == UNKNOWN).tolist()))
        self.room -= len(new)
        levels.extend(new, first := self._take(len(new)))
        features[features == UNKNOWN] = np.arange(first, self.size)
        return features

    def of_numbers(self, keys: list[Any], learning: bool) -> list[int]:
        """`of_number` for each of some distinct keys."""
        numeric = self.numeric
        if self.positions or self.is_hashing or len(keys) > self.room:
            return [self.of_number(key, learning) for key in keys]
        if numeric.keys().isdisjoint(keys):
            return list(self.of_new_numbers(keys)) if learning else [UNKNOWN] * len(keys)
        if learning:
            self.of_new_numbers([key for key in keys if key not in numeric])
        return [numeric.get(key, UNKNOWN) for key in keys]

    def of_new_numbers(self, keys: list[Any]) -> range:
        """There must be room."""
        features = range(self._take(len(keys)), self.size)
        self.numeric.update(zip(keys, features, strict=True))
        self.room -= len(keys)
        self._mixed += bool(self.levels) and not self.levels.keys().isdisjoint(keys)
        return features

    def of_flag(self, key: Hashable) -> int:
        return self.flags.get(key) or self.flags.setdefault(key, self._take(1))

    def of_name(self, name: Hashable) -> int:
        """The feature for a name as `named` gives it, which is new if need be."""
        if isinstance(name, Level):
            return self.of_level(name.column, name.text, learning=True)
        if isinstance(name, Missing):
            return self.of_flag(name.column)
        return self.of_number(name, learning=True)

    def take_all(self, other: SparseNames, but: Container[Hashable]) -> NDArray[np.int64]:
        """Name all that `other` does, `but` some numbers. Give our id for each of its, or -1."""
        ids = np.full(other.size, -1)
        ids[UNKNOWN] = UNKNOWN
        numbers = dict(other.numeric)
        if other.positions <= self.positions:
            ids[other.first_position :][: other.positions] = self.first_position + np.arange(
                other.positions
            )
        else:
            numbers |= {at: other.first_position + at for at in range(other.positions)}
        for key, feature in numbers.items():
            ids[feature] = -1 if key in but else self.of_number(key, learning=True)
        for key, feature in other.flags.items():
            ids[feature] = self.of_flag(key)
        self.disguised |= other.disguised
        for key, levels in other.levels.items():
            self.levels.setdefault(key, Levels())
            ids[levels.features()] = self.learn_levels(key, list(levels))
        if other.is_hashing:
            self.first_hashed = self.first_hashed or self._take(HASHED_FEATURES)
            ids[other.first_hashed :][:HASHED_FEATURES] = self.first_hashed + np.arange(
                HASHED_FEATURES
            )
        return ids

    def named(self, features: NDArray[np.integer[Any]], as_keys: bool = False) -> Iterator[Any]:
        """The names, or the keys that users see, made one at a time, as there may be millions."""
        tables: list[Sequence[Any]] = [list(self.numeric), list(self.flags), *self.levels.values()]
        makers: list[Callable[[Any], Hashable]] = [lambda key: key]
        if as_keys:
            makers += [lambda key: str(Missing(key))]
            makers += [str(Level(column, "")).__add__ for column in self.levels]
        else:
            makers += [Missing, *(functools.partial(Level, column) for column in self.levels)]
        ids: list[Any] = [_ids(self.numeric), _ids(self.flags)]
        ids += map(Levels.features, self.levels.values())
        # Each feature's place, were the tables laid end to end.
        places, starts = np.full(self.size, -1, np.int32), [0]
        for own in ids:
            places[own] = np.arange(starts[-1], starts[-1] + len(own), dtype=np.int32)
            starts.append(starts[-1] + len(own))
        for feature, place in zip(features.data, places[features].data, strict=True):
            if place < 0:
                yield self._implicit_name(feature)
            else:
                table = bisect.bisect_right(starts, place) - 1
                yield makers[table](tables[table][place - starts[table]])

    def export(self, borrows: bool = False) -> dict[str, Any]:
        """If it `borrows`, a column's names are its very `Levels`, and its ids have 32 bits."""
        levels: list[dict[str, Any]] = [
            {"column": key, "names": own, "ids": own.features()} for key, own in self.levels.items()
        ]
        if not borrows:
            for own in levels:
                own["names"], own["ids"] = list(own["names"]), own["ids"].astype(np.int64)
        return {
            "ids": self.size,
            "room": self.room,
            "numbers": _listed(self.numeric),
            "levels": levels,
            "disguised": [key for key in self.levels if key in self.disguised],
            "flags": _listed(self.flags),
            "first_hashed": self.first_hashed,
            "first_position": self.first_position,
            "positions": self.positions,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> SparseNames:
        """Raises ValueError, as compiled code trusts the ids with its memory."""
        names = cls(state["ids"], state["room"])
        names.numeric, names.flags = (
            dict(zip(*names._read(state[part]), strict=True)) for part in ("numbers", "flags")
        )
        names.levels = {own["column"]: Levels(*names._read(own)) for own in state["levels"]}
        names.disguised = names.levels.keys() & state["disguised"]
        names.first_hashed = state["first_hashed"]
        names.first_position, names.positions = state["first_position"], state["positions"]
        if names.is_hashing:
            names._require_ids(names.first_hashed, names.first_hashed + HASHED_FEATURES - 1)
        if names.positions:
            names._require_ids(names.first_position, names.first_position + names.positions - 1)
        return names

    def _read(self, listed: Mapping[str, Any]) -> tuple[list[Any], list[int]]:
        if (ids := listed["ids"]).ndim != 1:
            raise ValueError("the ids are no list")
        if len(ids):
            self._require_ids(ids.min(), ids.max())
        return names_in(listed["names"]), ids.tolist()

    def _require_ids(self, least: int, greatest: int) -> None:
        if not UNKNOWN < least <= greatest < self.size:
            raise ValueError("a name's id is out of range")

    def _implicit_name(self, feature: int) -> Hashable:
        if 0 <= feature - self.first_position < self.positions:
            return feature - self.first_position
        return f"<hashed {feature - self.first_hashed}>"

    def _take(self, count: int) -> int:
        self.size += count
        return self.size - count

    def _hashed(self, name: str, learning: bool) -> int:
        if not self.is_hashing:
            if not learning:
                return UNKNOWN
            warn(
                f"The limit on feature names was reached at {name[:60]!r}. New names now share "
                f"{HASHED_FEATURES:,} hashed weights. Drop any column of identifiers, or raise "
                "max_features (--max-features)."
            )
            self.first_hashed = self._take(HASHED_FEATURES)
        return self.first_hashed + zlib.crc32(name.encode(errors="replace")) % HASHED_FEATURES


def _listed(ids: Mapping[Any, int]) -> dict[str, Any]:
    return {"names": list(ids), "ids": _ids(ids)}


def _ids(table: Mapping[Any, int]) -> NDArray[np.int64]:
    return np.fromiter(table.values(), np.int64, len(table))
