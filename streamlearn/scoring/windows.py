"""Sums the errors over the latest rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.array_types import Floats

_CHUNK_ROWS, _RECENT_CHUNKS = 100, 10


class RecentRows:
    """The sums of each error over the last ten whole chunks of rows, and the unfinished one."""

    def __init__(self) -> None:
        self.sums: dict[str, Floats] = {}
        self._seen = 0

    @property
    def rows(self) -> int:
        return min(self._seen, _RECENT_CHUNKS * _CHUNK_ROWS + self._seen % _CHUNK_ROWS)

    def add(self, errors: Mapping[str, list[Floats]], rows: int) -> None:
        filled = self._seen % _CHUNK_ROWS
        # Rows are added in order within each chunk, and the zeros around them change nothing.
        chunks = min((filled + rows) // _CHUNK_ROWS, _RECENT_CHUNKS) + 1
        end = (chunks - 1) * _CHUNK_ROWS + (filled + rows) % _CHUNK_ROWS
        start = max(end - rows, 0)
        for name, columns in errors.items():
            earlier = self.sums.get(name, np.zeros((1, len(columns))))
            terms = np.zeros((len(columns), chunks * _CHUNK_ROWS))
            terms[:, start:end] = [column[rows - (end - start) :] for column in columns]
            if start:
                terms[:, 0] = earlier[-1]
            sums = terms.reshape(len(columns), chunks, -1).cumsum(axis=2)[:, :, -1].T
            self.sums[name] = np.vstack([earlier[:-1], sums])[-_RECENT_CHUNKS - 1 :]
        self._seen += rows

    def export(self) -> dict[str, Any]:
        return {"seen": self._seen, "sums": dict(self.sums)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._seen, self.sums = state["seen"], dict(state["sums"])
