"""Features with their keys and names, as plain arrays: for saving, merging and evicting them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.contracts import Texts
from streamlearn.features.loops.state import COMMON_ROWS, INDEX_MARK, LONGEST_NAME, ROW_BITS

# A group with no more names than this is taken to hold nothing private, so all its names are saved.
FEW_NAMES = 32


class Listing(NamedTuple):
    """Some features, with the fields of `Features` in `loops/state.py`. An unknown name is ""."""

    id: Integers
    key: Integers
    fold: Integers
    group: Integers
    use: Integers
    name: Texts

    @property
    def rows(self) -> Integers:
        """How many learnt rows have held each feature, up to `COMMON_ROWS`."""
        return self.use & (1 << ROW_BITS) - 1

    @classmethod
    def concat(cls, parts: Sequence[Listing]) -> Listing:
        """Join some listings, one after another."""
        *numbers, names = zip(*parts, strict=True)
        return cls._make([*map(np.concatenate, numbers), Texts.concat(names)])

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Listing:
        """Rebuild a listing from the result of `export`. Raise ValueError if that is invalid."""
        numbers, sizes = [state[field] for field in cls._fields[:-1]], state["name_size"]
        if any(part.shape != (len(sizes),) or part.dtype != np.int64 for part in (*numbers, sizes)):
            raise ValueError("the features' keys and names do not fit")
        if ((sizes < 0) | (sizes > LONGEST_NAME)).any() or sizes.sum() > state["text"].nbytes:
            raise ValueError("the names do not fit their text")
        ends = np.cumsum(sizes)
        return cls._make([*numbers, Texts(state["text"].astype("<i8"), ends - sizes, ends)])

    def export(self) -> dict[str, Any]:
        """Return the fields as integer arrays, sorted by key to hide the order of the rows."""
        *numbers, names = self.take(np.argsort(self.key))
        text = names.data[: len(names.data) // 8 * 8].view("<i8").astype(np.int64, copy=False)
        state = dict(zip(self._fields, numbers, strict=False))
        return state | {"name_size": names.ends - names.starts, "text": text}

    def take(self, positions: Any) -> Listing:
        """Copy some of the features."""
        *numbers, names = self
        return Listing._make([*(part[positions] for part in numbers), names.take(positions)])

    def without_rare_names(self, met: Integers) -> Listing:
        """Blank each name that could identify a row. `met` counts the names of each group."""
        data, starts, ends = self.name.data, self.name.starts, self.name.ends
        is_safe: NDArray[np.bool_] = (self.rows >= COMMON_ROWS) | (met[self.group] <= FEW_NAMES)
        is_safe |= data[starts] == INDEX_MARK
        return self._replace(name=Texts(data, starts, np.where(is_safe, ends, starts)))
