"""Numbers the series of a panel, for the engine."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.contracts.parts import categories_of
from streamlearn.engine import Engine
from streamlearn.engine.series_state import UNNAMED_SERIES
from streamlearn.features.series_keys import SeriesName, series_keys, series_names
from streamlearn.model.series.rings import fit_rings, keep_series, make_room, start_stage

# With more, the quarter that have been idle the longest are forgotten.
MOST_SERIES = 2**17
# As with levels: of more than so many names, a saved model has only those of so many rows.
_FEW_NAMES, _COMMON_ROWS = 32, 5


class SeriesIndex:
    """Numbers the series from 1 as they are learnt, by their values in the key `columns`.

    `names` has one for each number, which is None if it is not known.
    """

    names: list[SeriesName | None]
    _keys: Integers
    # The keys in ascending order, and where each lies among `_keys`.
    _sorted: Integers
    _order: Integers
    _by_name: dict[SeriesName, int]

    def __init__(self, engine: Engine, columns: Sequence[Hashable]):
        self.columns, self._engine = list(columns), engine
        self.stage = engine.loops[0].parts["series"]
        self._set(np.zeros(0, np.int64), [])

    def start(self) -> None:
        """Have the engine follow each series from now on."""
        with self._engine.changing():
            start_stage(self.stage, is_panel=True)

    def numbers(self, block: Block, is_learnt: NDArray[np.bool_]) -> Integers:
        """Number the series of a block's first rows, or of all.

        The rings may shorten each time that the series have doubled. So that batching changes
        nothing, the row that brings such a series must be the first.
        """
        keys = series_keys(block, self.columns)
        found = self._find(keys)
        rows = np.flatnonzero(is_learnt & (found == UNNAMED_SERIES))
        if len(rows):
            firsts = np.sort(rows[np.unique(keys[rows], return_index=True)[1]])
            if firsts[0] == 0 and not self._room():
                self._tidy()
            room = self._room() or (len(self.names) if firsts[0] == 0 else 0)
            keys = keys[: firsts[room]] if len(firsts) > room else keys
            self._add(keys[firsts[:room]], series_names(block.take(firsts[:room]), self.columns))
            found = self._find(keys)
        if self._nameless:
            self._name(block, found)
        return found

    def number(self, name: SeriesName, is_learnt: bool) -> int:
        """Number the series of one row."""
        if (found := self._by_name.get(name)) is None:
            found = int(self.numbers(_block_of([name], self.columns), np.array([is_learnt]))[0])
        return found

    def export(self, is_stored: bool) -> dict[str, Any]:
        """Give the keys and the names. Rare names are left out if the state `is_stored`."""
        rows = self.stage.parts["table"]["series"]["rows"]
        is_shown = (rows >= _COMMON_ROWS) | (not is_stored or len(self._keys) <= _FEW_NAMES)
        names = zip(self.names[1:], is_shown[1:].tolist(), strict=True)
        return {
            "columns": list(self.columns),
            "keys": self._keys,
            "names": [list(n) if n and shown else None for n, shown in names],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Load the state that `export` gave, or raise ValueError."""
        keys, names = np.array(state["keys"], np.int64), state["names"]
        if len(keys) != len(names):
            raise ValueError("the series do not fit their names")
        self._set(keys, [name and tuple(name) for name in names])

    def _room(self) -> int:
        """Count the series that may come before their number next doubles."""
        return (1 << (len(self.names) - 1).bit_length()) - len(self.names)

    def _find(self, keys: Integers) -> Integers:
        if not len(self._keys):
            return np.full(len(keys), UNNAMED_SERIES)
        places = self._sorted.searchsorted(keys).clip(max=len(self._keys) - 1)
        return np.where(self._sorted[places] == keys, self._order[places] + 1, UNNAMED_SERIES)

    def _add(self, keys: Integers, names: list[SeriesName]) -> None:
        with self._engine.changing():
            first = len(self.names)
            make_room(self.stage, first + len(keys))
            self._by_name.update(zip(names, range(first, first + len(keys)), strict=True))
            self.names += names
            order = keys.argsort()
            places = self._sorted.searchsorted(keys[order])
            self._sorted = np.insert(self._sorted, places, keys[order])
            self._order = np.insert(self._order, places, first - 1 + order)
            self._keys = np.append(self._keys, keys)

    def _name(self, block: Block, numbers: Integers) -> None:
        """Recall the names that a saved model left out."""
        rows = np.flatnonzero(np.isin(numbers, list(self._nameless)))
        names = series_names(block.take(rows), self.columns)
        for number, name in zip(numbers[rows].tolist(), names, strict=True):
            self.names[number], self._by_name[name] = name, number
            self._nameless.discard(number)

    def _tidy(self) -> None:
        """Make room for twice as many series, or at the limit forget the stalest."""
        with self._engine.changing():
            if len(self.names) >= MOST_SERIES:
                stalest = self.stage.parts["table"]["series"]["last_row"][1:].argsort(kind="stable")
                kept = np.sort(stalest[MOST_SERIES // 4 :])
                keep_series(self.stage, np.append(0, kept + 1), self.stage.parts["rings"]["length"])
                self._set(self._keys[kept], [self.names[at + 1] for at in kept.tolist()])
            fit_rings(self.stage, len(self.names) + 1)

    def _set(self, keys: Integers, names: Sequence[SeriesName | None]) -> None:
        self._keys, self._order, self.names = keys, keys.argsort(), [None, *names]
        self._sorted = keys[self._order]
        self._by_name = {name: at for at, name in enumerate(names, 1) if name}
        self._nameless = {at for at, name in enumerate(names, 1) if not name}


def _block_of(names: Sequence[SeriesName], columns: Sequence[Hashable]) -> Block:
    texts = {c: categories_of(n[at] or None for n in names) for at, c in enumerate(columns)}
    return Block(target=np.zeros(len(names)), categories=texts)
