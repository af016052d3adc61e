"""Several engines over the same features, one for each class, behind the interface of one."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlearn.engine.handle import Engine, Floats, Integers
from streamlearn.engine.memory import Memory
from streamlearn.engine.rows import Batch, Rows
from streamlearn.engine.state import Classes

_FOR_ALL = (
    "reserve",
    "declare",
    "add_columns",
    "cut_columns",
    "cut_feature",
    "end_trial",
    "forget",
)


class EngineGroup:
    """A target is the number of a class. Where an engine gives a prediction, see `logits`."""

    row_entry = (0, 0)

    def __init__(self, first: Engine):
        self.engines = [first]
        self.logits: Any = np.zeros(0)
        self._classes = Memory(Classes, 1)
        self._run_block, self._run_row = first.class_entries(self._classes)
        self._row_logits: Any = None

    def __getattr__(self, name: str) -> Any:
        if name not in _FOR_ALL:
            return getattr(self.engines[0], name)
        return lambda *arguments: [getattr(engine, name)(*arguments) for engine in self.engines]

    def add(self, engine: Engine) -> None:
        """It must have the same columns, and room for the same features."""
        self.engines.append(engine)
        self._classes.reserve(count := len(self.engines))
        self._classes["count"], self._classes["loop"] = (
            count,
            [e.join_group() for e in self.engines],
        )
        self._row_logits = (ctypes.c_double * count)()

    def pinned_features(self) -> Integers:
        return np.unique(np.concatenate([engine.pinned_features() for engine in self.engines]))

    def packer(self, entries: int = 0, is_reused: bool = False) -> Callable[..., bytes]:
        return [engine.packer(entries, is_reused) for engine in self.engines][0]  # noqa: RUF015

    def run_packed(self, packed: bytes) -> float:
        is_done = self._run_row(packed, self._row_logits)
        self.logits = self._row_logits[:]
        return 0.0 if is_done else np.nan

    def run(self, rows: Rows, targets: Floats, weights: Floats, tickets: Integers) -> Floats:
        for engine in self.engines:
            engine.make_room_for(rows)
        arrays = Batch.of(rows, targets, weights, tickets).arrays[:-1]
        logits = np.empty((len(targets), len(self.engines)))
        addresses = (array.ctypes.data for array in (*arrays, logits))
        self.check(logits[: self._run_block(len(targets), *addresses)])
        return logits

    def check(self, predictions: Floats | None = None) -> None:
        refusals = [engine.take_refusal(predictions) for engine in self.engines]
        for refusal in filter(None, refusals):
            raise refusal
