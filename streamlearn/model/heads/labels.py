"""A user's labels, and the number of each one's class."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.contracts import is_missing
from streamlearn.errors import DataError

# Until the second label shows, the one that usually goes with the first stands in for it.
_PARTNERS = {0: 1, 1: 0, -1: 1, 2: 1, "0": "1", "1": "0", "-1": "1", "2": "1"}
_PARTNERS |= {"no": "yes", "yes": "no", "false": "true", "true": "false"}
_TRUTHS = {"false": 0, "true": 1}
MOST_LABELS = 1000


@dataclass(frozen=True)
class Labels:
    """The labels `seen` so far. Of the first two, the greater is the positive one.

    If one was `requested`, that is, and all the others are one class.
    """

    requested: Any = None
    seen: tuple[Any, ...] = ()

    @classmethod
    def joined(cls, each: Sequence[Labels]) -> Labels:
        """Join the labels of several models, or refuse if their positive labels differ."""
        requested = next((one.requested for one in each if one.requested is not None), None)
        joint = cls(requested).including_all(label for one in each for label in one.seen)
        for one in each:
            is_pair = len(one.classes) == len(joint.classes) == 2
            if (
                (is_pair or requested is not None)
                and one.is_certain
                and any(one.sign(y) != joint.sign(y) for y in one.seen)
            ):
                raise DataError("These models cannot be merged: their positive labels differ.")
        return joint

    def including_all(self, labels: Iterable[Any]) -> Labels:
        return functools.reduce(Labels.including, labels, self)

    def has_seen(self, label: Any) -> bool:
        """Say whether a label is one of those `seen`, however it is spelt."""
        return _rank(label) in self._ranks

    def has(self, label: Any) -> bool:
        """Say whether a label needs no new class."""
        return self.has_seen(label) or (self._has_rest and self.sign(label) < 0)

    def including(self, label: Any) -> Labels:
        """Give these labels and one more, which is refused if it is missing or one too many."""
        if isinstance(label, np.generic):
            label = label.item()
        if self.has(label):
            return self
        if len(self.seen) == MOST_LABELS:
            raise DataError(
                f"The target has over {MOST_LABELS:,} labels, such as {label!r}. "
                "Name the right column with --target; for numbers, use a regression loss such as "
                "--loss abs; or set one label against the rest with --positive."
            )
        labels = replace(self, seen=(*self.seen, label))
        # Ranking the others again for each new label would take quadratic time.
        vars(labels)["_ranks"] = self._ranks | {_rank(label): len(self.seen)}
        return labels

    @functools.cached_property
    def is_certain(self) -> bool:
        """Whether no later label can change which one is positive."""
        if self.requested is not None or len(self.seen) >= 2:
            return True
        return bool(self.seen) and isinstance(self.seen[0], bool)

    @functools.cached_property
    def pair(self) -> tuple[Any, Any]:
        """The negative and the positive label. One that cannot even be guessed is None."""
        if self._has_rest:
            positive = next((y for y in self.seen if self.sign(y) > 0), self.requested)
            return f"not {positive}", positive
        labels = list(self.seen[:2] or [True if self.requested is None else self.requested])
        if len(labels) == 1 and self.requested is not None and self.sign(labels[0]) < 0:
            labels.append(self.requested)
        if len(labels) == 1:
            first = labels[0]
            partner = not first if isinstance(first, bool) else _PARTNERS.get(first)
            if partner is None or self.requested is not None:
                return (first, None) if self.requested is None else (partner, first)
            labels.append(partner)
        negative, positive = sorted(labels, key=_rank if self.requested is None else self.sign)
        return negative, positive

    @functools.cached_property
    def classes(self) -> tuple[Any, ...]:
        """The positive label, the negative one, and any later ones."""
        return *self.pair[::-1], *(self.seen[2:] if self.requested is None else ())

    @functools.cached_property
    def answers(self) -> tuple[Any, ...]:
        """What to predict for each class. While only one label is known, it is that."""
        if not self.seen:
            return None, None
        if (len(self.seen) == 1 and not self.is_certain) or self.pair[0] is None:
            return (self.seen[0] if self.seen and not self.is_certain else self.pair[1],) * 2
        return self.classes

    def class_of(self, label: Any) -> int:
        """Give a label's class. One that is new to two or more others gets the next number."""
        if self.requested is not None or len(self.seen) < 2:
            return int(self.sign(label) < 0)
        place = self._ranks.get(_rank(label), len(self.seen))
        return place if place > 1 else int(self.sign(label) < 0)

    @functools.cached_property
    def _ranks(self) -> dict[tuple[int, Any], int]:
        return {_rank(label): place for place, label in enumerate(self.seen)}

    @functools.cached_property
    def _has_rest(self) -> bool:
        return self.requested is not None and sum(self.sign(y) < 0 for y in self.seen) > 1

    def sign(self, label: Any) -> float:
        """Give 1 for the positive label, and -1 for any other."""
        positive = self.pair[1] if self.requested is None else self.requested
        return 1.0 if positive is not None and _rank(label) == _rank(positive) else -1.0


@functools.lru_cache(4 * MOST_LABELS, typed=True)
def typed(label: Any) -> Any:
    """Give the number or the truth value that a file's cell spells, or else the cell."""
    if not isinstance(label, str):
        return label
    if label.casefold() in _TRUTHS:
        return label.casefold() == "true"
    for number in (int, float):
        with contextlib.suppress(ValueError):
            if str(number(label)) == label:
                return number(label)
    return label


def _rank(label: Any) -> tuple[int, Any]:
    """Give a label's sort key: numbers by value, even as text, and others alphabetically."""
    with contextlib.suppress(ValueError):
        if isinstance(label, int | str):
            return 0, int(label)
    with contextlib.suppress(TypeError, ValueError):
        if math.isfinite(float(label)):
            return 0, float(label)
    # Whether text such as NA is a label is for the schema to say.
    is_absent = not label.strip() if isinstance(label, str) else is_missing(str(label))
    if is_absent or isinstance(label, float):
        raise DataError(f"The target must be a label, not {label!r}.")
    text = str(label).strip().casefold()
    return (0, _TRUTHS[text]) if text in _TRUTHS else (1, text)
