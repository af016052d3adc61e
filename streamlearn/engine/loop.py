"""Python's handle on one loop: allocates its memory, and reads its weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.auto_memory import Readout, Takeover, auto_readout, takeovers_in
from streamlearn.engine.auto_state import AutoLoop
from streamlearn.engine.code import Code
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import renumber_columns, start_watching
from streamlearn.engine.state import AUTO_LANES, INTERCEPT_FEATURE, TextbookModel
from streamlearn.engine.term_state import GONE


class Loop(Memory):
    """A tuning-free loop, or else a textbook one. Change it only under `Engine.changing`."""

    def __init__(self, code: Code, is_auto: bool):
        super().__init__(*((AutoLoop, AUTO_LANES) if is_auto else (TextbookModel, 1)))
        self.is_auto, self._code = is_auto, code
        self._rows, self._repeats = self.cell("rows"), self.cell("repeats")

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return self._rows[0]

    @property
    def distinct_rows(self) -> int:
        """How many rows it has learnt, counting each once. Gaps are counted in these."""
        return self._rows[0] - self._repeats[0]

    @property
    def home(self) -> Memory:
        """The model that has every feature under its own number."""
        return self.parts.get("home", self)

    @property
    def models(self) -> list[Memory]:
        """The models that learn."""
        return [self.home, self.parts["rival"]] if self.is_auto else [self]

    def call(self, entry: str, *arguments: Any) -> Any:
        return self._code.entries[entry](self.address, *arguments)

    def make_room(self, columns: int, features: int, entries: int, leap: int = 0) -> None:
        """Make room for so many dense columns, sparse features, and sparse values in a row.

        A table of features that has to move gets room for at least `leap`.
        """
        # A row may also flag every dense column as missing, and have an intercept.
        entries += columns + 1
        self.reserve(entries)
        for model in self.models:
            model.reserve(entries)
            model.parts["dense"].reserve(columns)
            # The rival's slots start from 1. Room that is never written takes no memory.
            model.parts["sparse"].reserve(features + 1, leap)
            model.parts["entries"].reserve(entries + VECTOR_WIDTH)
            if self.is_auto:
                model.parts["tails"].reserve(2 * columns)
                model.parts["tail_entries"].reserve(entries + VECTOR_WIDTH)
        if self.is_auto:
            self.parts["held"].reserve(columns)
            self.parts["clues"].reserve(columns)
            self.parts["series"].parts["columns"].reserve(columns)
            self.parts["slots"].reserve(features + 1, leap)
        else:
            self.parts["vector"].reserve(columns + features)

    def add_columns(self, first: int, flags: Sequence[int]) -> None:
        """Start the dense columns from `first` on, for which there must be room."""
        if self.is_auto:
            self.home.parts["dense"]["flag"][first:] = flags
            start_watching(self, range(first, first + len(flags)))

    def cut_columns(self, columns: list[int]) -> None:
        for model in self.models:
            model.parts["dense"].remove(columns)
        if self.is_auto:
            for model in self.models:
                model.parts["tails"].remove([2 * at + side for at in columns for side in (0, 1)])
            sources = self.parts["terms"].parts["axes"]["axis"]["source"]
            moved = sources - np.searchsorted(sorted(columns), sources)
            sources[:] = np.where(np.isin(sources, columns), GONE, moved)
            renumber_columns(self, columns)
            self.parts["clues"].remove(columns)
            self.parts["series"].parts["columns"].remove(columns)

    def intercept(self) -> float:
        return float(self.call("intercept"))

    def read_out(self) -> Readout:
        """Give the weights. No row may be learnt meanwhile, or it would write past the arrays."""
        if self.is_auto:
            found = auto_readout(self)
        else:
            in_use, columns = features_in_use(self), self.parts["dense"]["count"]
            found = Readout.blank(columns, in_use[in_use != INTERCEPT_FEATURE], in_use[:0])
        self.call("report", found.weights.ctypes.data, found.spreads.ctypes.data)
        return found

    def takeovers(self) -> tuple[int, list[Takeover]]:
        """Give how often a rival has taken over, and the latest few times, in order."""
        return takeovers_in(self) if self.is_auto else (0, [])

    # The methods below are only for a tuning-free loop.

    def typical(self, refreshes: bool = False) -> float:
        """Give a typical row's steady answer. If it `refreshes`, sum the features first."""
        return float(self.call("typical", refreshes))

    def slope(self, column: int) -> float:
        """Give the steady weight of a dense column, in the data's own units."""
        return float(self.call("slope", column))

    def level_at(self, distance: float) -> float:
        """Give the level `distance` seconds ahead, with the lead of the last row predicted."""
        return float(self.call("level_at", distance))

    def rows_with(self, features: NDArray[np.integer[Any]]) -> Integers:
        """Count the learnt rows that held each of some sparse features."""
        slots = self.parts["slots"]["slot"][features]
        home, rival = (model.parts["sparse"] for model in self.models)
        own = home["seen"][features] + home["block_count"][features]
        theirs = np.where(slots, rival["seen"][slots] + rival["block_count"][slots], 0)
        counts: Integers = np.maximum(own, theirs)
        return counts


def features_in_use(model: Memory) -> Integers:
    """List a model's sparse features, in the order that they came."""
    sparse = model.parts["sparse"]
    in_use: Integers = sparse["order"][: sparse["count"]]
    return in_use


def touched_features(model: Memory) -> Integers:
    """List the sparse features that are in use or have had a gap. The others are all zeros."""
    is_touched = model.parts["sparse"]["missing"] != 0
    is_touched[features_in_use(model)] = True
    return np.flatnonzero(is_touched)


def use_features(model: Memory, in_use: Integers) -> None:
    """Make `in_use` the list of a model's sparse features."""
    sparse = model.parts["sparse"]
    sparse["order"][len(in_use) : sparse["count"]] = 0
    sparse["order"][: len(in_use)], sparse["count"] = in_use, len(in_use)
