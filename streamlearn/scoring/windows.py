"""Errors over the latest rows, and the rows at which they began to rise."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.engine.tallies import running_sums
from streamlearn.scoring.baselines import Floats

_CHUNK_ROWS, _RECENT_CHUNKS = 100, 10
# A chunk's level is its mean loss, with the few largest capped so that no lone row is drift.
_CAPPED = 3
_MOST_LEVELS = 1024
# Page-Hinkley's test, in units of the levels' noise, which is taken to be at least a tenth.
_LEAST_NOISE, _ALLOWANCE, _THRESHOLD = 0.1, 2.5, 6.0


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


class Drift:
    """The level of the loss in each chunk of this run's rows, after a few from earlier runs."""

    def __init__(self) -> None:
        self._levels: list[float] = []
        self._starts: list[int] = []
        self._latest: list[float] = []
        self._unfinished = np.zeros(0)
        self._chunks_in_level, self._chunks_in_last = 1, 1
        self._first_row = 0

    def add(self, losses: Floats, rows_before: int) -> None:
        first = rows_before - len(self._unfinished)
        losses = np.concatenate([self._unfinished, losses])
        whole = len(losses) // _CHUNK_ROWS * _CHUNK_ROWS
        chunks, self._unfinished = losses[:whole].reshape(-1, _CHUNK_ROWS), losses[whole:].copy()
        chunks.sort(axis=1)
        capped = np.minimum(chunks, chunks[:, -_CAPPED - 1, None]).mean(axis=1)
        levels = np.log(np.nan_to_num(capped).clip(1e-300)).tolist()
        self._latest = (self._latest + levels)[-_RECENT_CHUNKS:]
        for number, level in enumerate(levels):
            self._append(level, first + number * _CHUNK_ROWS)

    def onsets(self) -> list[int]:
        """The rows at which the loss began a lasting rise, by river's Page-Hinkley detector."""
        if len(self._levels) < 5:
            return []
        levels = np.array(self._levels)
        levels /= max(float(np.median(abs(np.diff(levels)))) * 1.05, _LEAST_NOISE)
        # river takes a second to import, which most runs can be spared.
        means = running_sums(0.0, levels)[1:] / np.arange(1, len(levels) + 1)
        if (levels - means - _ALLOWANCE).clip(0).sum() < _THRESHOLD:
            return []
        from river.drift import PageHinkley

        detector, found, since = PageHinkley(4, _ALLOWANCE, _THRESHOLD, mode="up"), [], 0
        for at, level in enumerate(levels.tolist()):
            detector.update(level)
            if detector.drift_detected:
                excess = levels[since : at + 1] - levels[since:at].mean() - _ALLOWANCE
                found.append(self._starts[at - int(np.cumsum(excess[::-1]).argmax())] + 1)
                since = at + 1
        return [row for row in found if row > self._first_row]

    def export(self) -> dict[str, Any]:
        return {"levels": list(self._latest)}

    def restore(self, state: Mapping[str, Any], rows: int) -> None:
        self._latest, self._first_row = list(state["levels"]), rows - _CHUNK_ROWS
        for back, level in enumerate(self._latest, -len(self._latest)):
            self._append(level, rows + back * _CHUNK_ROWS)

    def _append(self, level: float, row: int) -> None:
        if self._chunks_in_last < self._chunks_in_level:
            self._chunks_in_last += 1
            self._levels[-1] += (level - self._levels[-1]) / self._chunks_in_last
            return
        if len(self._levels) == _MOST_LEVELS:
            self._levels = np.reshape(self._levels, (-1, 2)).mean(axis=1).tolist()
            self._starts, self._chunks_in_level = self._starts[::2], 2 * self._chunks_in_level
        self._levels.append(level)
        self._starts.append(row)
        self._chunks_in_last = 1
