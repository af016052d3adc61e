"""Which of a user's two labels is +1."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.contracts import is_missing
from streamlearn.errors import DataError, UsageError

# Until the second label shows, the one that usually goes with the first stands in for it.
_PARTNERS = {0: 1, 1: 0, -1: 1, 2: 1, "0": "1", "1": "0", "-1": "1", "2": "1"}
_PARTNERS |= {"no": "yes", "yes": "no", "false": "true", "true": "false"}
_TRUTHS = {"false": 0, "true": 1}


@dataclass(frozen=True)
class Labels:
    """The labels `seen` so far. The positive one is the one `requested`, or else the greater."""

    requested: Any = None
    seen: tuple[Any, ...] = ()

    @classmethod
    def joined(cls, each: Sequence[Labels]) -> Labels:
        """The labels of several models together."""
        requested = next((one.requested for one in each if one.requested is not None), None)
        joint = cls(requested).including_all(label for one in each for label in one.seen)
        for one in each:
            if one.is_certain and any(one.sign(y) != joint.sign(y) for y in one.seen):
                raise DataError("These models cannot be merged: their positive labels differ.")
        return joint

    def including_all(self, labels: Iterable[Any]) -> Labels:
        return functools.reduce(Labels.including, labels, self)

    def including(self, label: Any) -> Labels:
        """These labels and one more, which is refused if it is missing or a third."""
        if isinstance(label, np.generic):
            label = label.item()
        if any(_rank(label) == _rank(known) for known in self.seen):
            return self
        seen = (*self.seen, label)
        listed = ", ".join(map(repr, seen))
        if len(seen) > 2:
            raise DataError(
                f"A binary loss takes two labels, but the target has three: {listed}. Correct the "
                "label, choose another target, or for numbers use a regression loss."
            )
        labels = replace(self, seen=seen)
        if len(seen) == 2 and not any(labels.sign(known) > 0 for known in seen):
            raise UsageError(f"The positive label {self.requested!r} is not one of {listed}.")
        return labels

    @functools.cached_property
    def is_certain(self) -> bool:
        """Whether no later label can change which one is positive."""
        if self.requested is not None or len(self.seen) == 2:
            return True
        return bool(self.seen) and isinstance(self.seen[0], bool)

    @functools.cached_property
    def pair(self) -> tuple[Any, Any]:
        """The negative and the positive label. One that cannot even be guessed is None."""
        labels = list(self.seen or [True if self.requested is None else self.requested])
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

    def class_of(self, label: Any) -> int:
        """0 for the positive label, 1 for the negative one, and 2 for one that is new."""
        is_new = len(self.seen) == 2 and all(_rank(label) != _rank(known) for known in self.seen)
        return 2 if is_new else int(self.sign(label) < 0)

    def sign(self, label: Any) -> float:
        positive = self.pair[1] if self.requested is None else self.requested
        return 1.0 if positive is not None and _rank(label) == _rank(positive) else -1.0


def typed(label: Any) -> Any:
    """The number or the truth value that a file's cell spells, or else the cell."""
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
    """Numbers compare by value, even when written as text, and other labels alphabetically."""
    with contextlib.suppress(ValueError):
        if isinstance(label, int | str):
            return 0, int(label)
    with contextlib.suppress(TypeError, ValueError):
        if math.isfinite(float(label)):
            return 0, float(label)
    if label is None or isinstance(label, float) or is_missing(str(label)):
        raise DataError(f"The target must be a label, not {label!r}.")
    text = str(label).strip().casefold()
    return (0, _TRUTHS[text]) if text in _TRUTHS else (1, text)
