"""The levels of one text column, of which there may be millions."""

from __future__ import annotations

import itertools
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A level takes 130 bytes in a dictionary, and about 16 besides its text when packed.
_MOST_UNPACKED = 2**15
_JOINED = 2**12


class Levels(Sequence[str]):
    """The texts in the order that they came, each with its feature.

    Past the first many, a text is packed until it is met again, as an identifier never is.
    """

    def __init__(self, texts: Sequence[str] = (), features: Sequence[int] = ()):
        # All but the packed texts that have not recurred. Compiled code looks only here.
        self.quick = dict(zip(texts, features, strict=True))
        self._unpacked, self._features = list(self.quick), array("i", self.quick.values())
        self._packed = _PackedTexts()
        self._renamed: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._features)

    def __contains__(self, text: Any) -> bool:
        return self.feature_of(text) != 0

    def __getitem__(self, at: Any) -> Any:
        """By one position, counted from the start."""
        feature, beyond = self._features[at], at - len(self._unpacked)
        if feature in self._renamed:
            return self._renamed[feature]
        return self._unpacked[at] if beyond < 0 else self._packed[beyond]

    def __iter__(self) -> Iterator[str]:
        texts = itertools.chain(self._unpacked, self._packed)
        return map(self._renamed.get, self._features, texts) if self._renamed else texts

    def features(self) -> NDArray[np.int32]:
        # In one step, since an array cannot grow while another thread holds its buffer.
        return np.frombuffer(self._features.tobytes(), np.int32)

    def feature_of(self, text: str) -> int:
        """0 if it has none."""
        feature = self.quick.get(text, 0)
        if not feature and self._packed.slots and (at := self._packed.find(text)) >= 0:
            feature = self.quick[text] = self._features[len(self._unpacked) + at]
        return feature

    def add(self, text: str, feature: int) -> None:
        """It must be new."""
        if len(self._features) < _MOST_UNPACKED:
            self.quick[text] = feature
            self._unpacked.append(text)
        else:
            self._packed.add(text)
        self._features.append(feature)

    def features_of(self, texts: list[str]) -> NDArray[np.int64]:
        """`feature_of` for each."""
        features = np.fromiter(map(self.quick.get, texts, itertools.repeat(0)), np.int64)
        if self._packed.slots:
            for at in np.flatnonzero((features == 0) & self._packed.may_hold(texts)).tolist():
                features[at] = self.feature_of(texts[at])
        return features

    def extend(self, texts: list[str], first: int) -> None:
        """`add` each, with the features from `first` on."""
        unpacked = texts[: max(_MOST_UNPACKED - len(self), 0)]
        self.quick.update(zip(unpacked, itertools.count(first)))
        self._unpacked += unpacked
        self._packed.extend(texts[len(unpacked) :])
        self._features.extend(range(first, first + len(texts)))

    def rename(self, feature: int, text: str) -> None:
        """It is still found by its earlier text too."""
        self.quick[text], self._renamed[feature] = feature, text


class _PackedTexts:
    """Distinct texts, joined into long ones, with a hash table of 1 more than their places."""

    def __init__(self) -> None:
        # Each with the bounds of its parts.
        self._joined: list[tuple[str, array[int]]] = []
        self._latest: list[str] = []
        self.slots = array("i")

    def __iter__(self) -> Iterator[str]:
        for joined, bounds in self._joined:
            yield from (joined[start:end] for start, end in itertools.pairwise(bounds))
        yield from self._latest

    def __getitem__(self, at: int) -> str:
        if (beyond := at - _JOINED * len(self._joined)) >= 0:
            return self._latest[beyond]
        number, at = divmod(at, _JOINED)
        joined, bounds = self._joined[number]
        return joined[bounds[at] : bounds[at + 1]]

    def find(self, text: str) -> int:
        """Its place, or -1."""
        slots, mask = self.slots, len(self.slots) - 1
        slot = hash(text) & mask
        while slots[slot] and self[slots[slot] - 1] != text:
            slot = slot + 1 & mask
        return slots[slot] - 1

    def may_hold(self, texts: list[str]) -> Any:
        """For each, a bool that is false for most of those that it lacks."""
        return np.frombuffer(self.slots, np.int32)[_homes(self.slots, texts)] > 0

    def add(self, text: str) -> None:
        count = self._make_room(1)
        self._latest.append(text)
        _enter(self.slots, text, count + 1)

    def extend(self, texts: list[str]) -> None:
        for start in range(0, len(texts), _JOINED):
            count = self._make_room(len(part := texts[start : start + _JOINED]))
            self._latest += part
            _enter_all(self.slots, part, count + 1)

    def _make_room(self, more: int) -> int:
        """For at most `_JOINED` more. Return how many it holds."""
        if len(self._latest) >= _JOINED:
            part, rest = self._latest[:_JOINED], self._latest[_JOINED:]
            bounds = array("i", itertools.accumulate(map(len, part), initial=0))
            # In one step, so that Ctrl-C loses no text.
            self._joined, self._latest = [*self._joined, ("".join(part), bounds)], rest
        count = _JOINED * len(self._joined) + len(self._latest)
        if 2 * (count + more) > len(self.slots):
            slots, earlier = array("i", [0]) * max(4 * len(self.slots), 2 * _JOINED), iter(self)
            for first in range(1, count + 1, _JOINED):
                _enter_all(slots, list(itertools.islice(earlier, _JOINED)), first)
            self.slots = slots
        return count


def _enter(slots: array[int], text: str, entry: int) -> None:
    mask = len(slots) - 1
    slot = hash(text) & mask
    while slots[slot]:
        slot = slot + 1 & mask
    slots[slot] = entry


def _enter_all(slots: array[int], texts: list[str], first: int) -> None:
    """Most find their slot free, and take it together."""
    table, homes = np.frombuffer(slots, np.int32), _homes(slots, texts)
    entries, is_free = np.arange(first, first + len(texts)), table[homes] == 0
    table[homes[is_free]] = entries[is_free]
    for at in np.flatnonzero(table[homes] != entries).tolist():
        _enter(slots, texts[at], first + at)


def _homes(slots: array[int], texts: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, texts), np.int64, len(texts)) & len(slots) - 1
