"""Looks back on the labels that have come under `--id`, in the order that they were taught.

A history is the bytes of a group's latest labels, as floats.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn_plugins.features.lag_history import Reach, window_sums
from streamlearn_plugins.features.ranges import Integers, bounds_of, ranges, stable_order

_FLOAT_BYTES = 8


class KnownLabels:
    """The histories of some groups, each followed by its share of some new `values`."""

    def __init__(self, reach: Reach, histories: Sequence[bytes], groups: Integers, values: Any):
        self._reach, self._groups, self._order = reach, groups, stable_order(groups)
        self._sizes = np.fromiter(map(len, histories), np.int64, len(histories)) // _FLOAT_BYTES
        counts = np.bincount(groups, minlength=len(histories))
        self._bounds, self._new_bounds = bounds_of(self._sizes + counts), bounds_of(counts)
        # The last value stands for none.
        self._values = np.full(self._bounds[-1] + 1, np.nan)
        self._values[ranges(self._bounds[:-1], self._sizes)] = np.frombuffer(b"".join(histories))
        self._values[ranges(self._bounds[:-1] + self._sizes, counts)] = values[self._order]

    def look_back(self, groups: Integers, known: Integers) -> tuple[Any, Any, Any]:
        """Give the lags, sums and counts for rows that know only so many of the new values."""
        size = len(self._groups) + 1
        places = self._groups[self._order] * size + self._order
        news = places.searchsorted(groups * size + known) - self._new_bounds[groups]
        firsts = self._bounds[groups]
        ends = firsts + self._sizes[groups] + news - int(self._reach.back)
        lags = self._values[np.where(ends < firsts, -1, ends)]
        return lags, *window_sums(self._values, firsts, ends, self._reach.mean)

    def histories(self) -> list[tuple[int, bytes]]:
        """Give each group's number and its new history, from the stalest group on."""
        ends, data = self._bounds[1:], self._values.tobytes()
        starts = np.maximum(ends - int(self._reach.back) - self._reach.mean, self._bounds[:-1])
        cuts = (_FLOAT_BYTES * np.column_stack([starts, ends])).tolist()
        by_age = np.argsort(self._order[self._new_bounds[1:] - 1]).tolist()
        return [(group, data[slice(*cuts[group])]) for group in by_age]
