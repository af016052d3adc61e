"""Finds a value of a numeric target that looks like a code for "missing", such as -9999."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block

# So many distinct values are counted at each end, of which the outermost few may be codes.
_KEPT, _CANDIDATES = 32, 4
_LEAST_ROWS = 3
# A target with fewer other values than this is discrete, and has wide gaps by its nature.
_NEIGHBOURS = 16
# How many times wider a code's gap is than the others' span, for a continuous or discrete target.
_FAR, _FAR_IF_DISCRETE = 2.0, 10.0
_NINES = re.compile(r"99+(\.9+)?")
_GREATEST_INTEGERS = {2.0**bits - 1 for bits in (8, 15, 16, 31, 32, 63, 64)}


class Suspect(NamedTuple):
    """A value of the target that may be a code for "missing", and how many `rows` have it."""

    value: float
    rows: int

    @property
    def spelling(self) -> str:
        """The value as `--missing` takes it, to the last digit."""
        return repr(self.value).removesuffix(".0")


class Extremes:
    """Counts the rows of the least and the greatest distinct targets, exactly."""

    def __init__(self) -> None:
        self._values: Floats = np.zeros(0)
        self._counts: Integers = np.zeros(0, np.int64)

    def add(self, block: Block) -> None:
        """Count the targets of `block`, unless they are labels or have no weight."""
        if not isinstance(targets := block.target, np.ndarray):
            return
        is_counted = np.isfinite(targets)
        if block.weight is not None:
            is_counted &= block.weight > 0
        if len(self._values) == 2 * _KEPT:
            is_counted &= (targets <= self._values[_KEPT - 1]) | (targets >= self._values[_KEPT])
        if is_counted.any():
            self._join(*_ends(*np.unique(targets[is_counted], return_counts=True)))

    def absorb(self, other: Extremes) -> None:
        """Add the counts of another shard."""
        self._join(other._values, other._counts)

    def suspect(self) -> Suspect | None:
        """Name the commonest value that recurs far from all the others, if there is one."""
        values, counts = self._values.tolist(), self._counts.tolist()
        ends = [
            at for at in range(len(values)) if not _CANDIDATES <= at < len(values) - _CANDIDATES
        ]
        found = [
            Suspect(values[at], counts[at])
            for at in ends
            if counts[at] >= _LEAST_ROWS and values[at] != 0 and _is_far(values, at)
        ]
        return max(found, key=lambda suspect: suspect.rows, default=None)

    def _join(self, values: Floats, counts: Integers) -> None:
        joined, places = np.unique(np.append(self._values, values), return_inverse=True)
        totals = np.zeros(len(joined), np.int64)
        np.add.at(totals, places, np.append(self._counts, counts))
        self._values, self._counts = _ends(joined, totals)


def _ends(values: Floats, counts: Integers) -> tuple[Floats, Integers]:
    middle = slice(_KEPT, max(len(values) - _KEPT, _KEPT))
    return np.delete(values, middle), np.delete(counts, middle)


def _is_far(values: list[float], at: int) -> bool:
    """Tell whether one of the ascending `values` stands apart from those towards the middle."""
    value, others = values[at], values[:at] + values[at + 1 :]
    if len(others) < 2:
        return False
    gap = min(abs(value - other) for other in others)
    inward = values[at + 1 :] if 2 * at < len(values) else values[:at][::-1]
    is_only_negative = value < 0 <= others[0]
    if len(others) < _NEIGHBOURS:
        is_usual = _NINES.fullmatch(f"{abs(value):.15g}") or abs(value) in _GREATEST_INTEGERS
        span = abs(inward[-1] - inward[0])
        return bool(is_usual or is_only_negative) and 0 < _FAR_IF_DISCRETE * span < gap
    # A heavy tail thins out by itself, so the gap must be wide beside the nearest values' too.
    nearest = inward[: min(_NEIGHBOURS, len(inward) - _CANDIDATES)]
    if gap <= _FAR * abs(nearest[-1] - nearest[0]):
        return False
    trimmed = len(others) // 4
    return is_only_negative or gap > _FAR * (others[-1 - trimmed] - others[trimmed])
