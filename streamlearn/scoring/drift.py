"""Finds the rows at which the loss began a lasting rise."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.array_types import Floats

_CHUNK_ROWS, _CHUNKS_SAVED = 100, 10
# A chunk's level is the logarithm of its mean loss, with the few largest losses capped.
_CAPPED = 3
_MOST_LEVELS = 1024
# A change has this many levels on each side, and is of at least this size and significance.
_LEAST_LEVELS, _LEAST_CHANGE, _STANDARD_ERRORS = 5, math.log(1.25), 6.0
_UNCAPPED_ERRORS = 4.0
# Large losses are common if capping takes this share off most chunks' means.
_CAPPED_SHARE = 0.1
# A wild row multiplies its chunk's mean by this, and a run has only a few.
_WILD, _MOST_WILD = 3.0, 3
# A rise comes after this many levels, and if it is over by the end, it has lasted for as many.
_LEAST_STRETCH = 10


class Drift:
    """Detects lasting rises in the loss, from its level in each chunk of rows.

    It keeps this run's chunks, after a few from earlier runs. `has_wild_rows` says that one row's
    loss is unbounded, as it is for a numeric target.
    """

    def __init__(self, has_wild_rows: bool = True) -> None:
        self._has_wild_rows = has_wild_rows
        self._levels: list[float] = []
        # The same chunks' mean losses, with nothing capped.
        self._means: list[float] = []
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
        means = np.nan_to_num(chunks.mean(axis=1)).tolist()
        self._latest = (self._latest + levels)[-_CHUNKS_SAVED:]
        for number, (level, mean) in enumerate(zip(levels, means, strict=True)):
            self._append(level, mean, first + number * _CHUNK_ROWS)

    def onsets(self) -> list[int]:
        """List the rows at which the loss rose, beyond chance, to a level that it kept."""
        levels, means = np.array(self._levels), np.array(self._means)
        bounds = [0, *_changes(levels, 0, len(levels)), len(levels)]
        found = []
        for (start, at), (_, end) in itertools.pairwise(itertools.pairwise(bounds)):
            is_lasting = end == len(levels) or levels[end:].mean() > levels[at:end].mean()
            if (
                at >= _LEAST_STRETCH
                and (is_lasting or end - at >= _LEAST_STRETCH)
                and levels[at:end].mean() - levels[start:at].mean() >= _LEAST_CHANGE
                and self._shows_uncapped(levels[start:end], means[start:end], at - start)
                and not _dips(levels[start:at], levels[at:end])
                and not _recurs(levels, start, at, end)
            ):
                found.append(self._starts[at] + 1)
        return [row for row in found if row > self._first_row]

    def export(self) -> dict[str, Any]:
        return {"levels": list(self._latest)}

    def restore(self, state: Mapping[str, Any], rows: int) -> None:
        self._latest, self._first_row = list(state["levels"]), rows - _CHUNK_ROWS
        for back, level in enumerate(self._latest, -len(self._latest)):
            self._append(level, math.exp(min(level, 700.0)), rows + back * _CHUNK_ROWS)

    def _shows_uncapped(self, levels: Floats, means: Floats, at: int) -> bool:
        """Tell whether the rise at `at` stands out from the noise of the uncapped losses too.

        With rare labels or claims, the capped loss is only the model's own answer, which wanders.
        """
        with np.errstate(all="ignore"):
            rising = np.exp(levels)
            noise = means - rising
            if np.median(noise / means.clip(1e-300)) > _CAPPED_SHARE:
                rising = np.log(means.clip(1e-300))
                noise = np.diff(rising) / math.sqrt(2)
            elif self._has_wild_rows and self._count_wild() <= _MOST_WILD + len(self._means) // 100:
                noise[means > _WILD * rising] = 0.0
            error = noise.std() * math.sqrt(1 / at + 1 / (len(means) - at))
            return bool(rising[at:].mean() - rising[:at].mean() > _UNCAPPED_ERRORS * error)

    def _count_wild(self) -> int:
        return int((np.array(self._means) > _WILD * np.exp(self._levels)).sum())

    def _append(self, level: float, mean: float, row: int) -> None:
        if self._chunks_in_last < self._chunks_in_level:
            self._chunks_in_last += 1
            self._levels[-1] += (level - self._levels[-1]) / self._chunks_in_last
            self._means[-1] += (mean - self._means[-1]) / self._chunks_in_last
            return
        if len(self._levels) == _MOST_LEVELS:
            self._levels, self._means = _in_pairs(self._levels), _in_pairs(self._means)
            self._starts, self._chunks_in_level = self._starts[::2], 2 * self._chunks_in_level
        self._levels.append(level)
        self._means.append(mean)
        self._starts.append(row)
        self._chunks_in_last = 1


def _in_pairs(values: list[float]) -> list[float]:
    return [first / 2 + second / 2 for first, second in zip(values[::2], values[1::2], strict=True)]


def _changes(levels: Floats, start: int, end: int) -> list[int]:
    """Find where the mean level changes from `start` to `end`, by binary segmentation."""
    count = end - start
    before = np.arange(_LEAST_LEVELS, count - _LEAST_LEVELS + 1)
    if not len(before):
        return []
    centred = levels[start:end] - levels[start:end].mean()
    sizes = before * (count - before) / count
    steps = abs(np.cumsum(centred)[before - 1]) / sizes
    explained = sizes * steps**2
    # The noise is measured between neighbours, so that other changes do not pass for it.
    variance = np.mean(np.diff(centred) ** 2) / 2
    is_sure = explained > _STANDARD_ERRORS**2 * variance
    if not is_sure.any():
        return []
    is_large = is_sure & (steps >= _LEAST_CHANGE)
    at = start + int(before[(explained * (is_large if is_large.any() else is_sure)).argmax()])
    inner = [*_changes(levels, start, at), *_changes(levels, at, end)]
    # A short episode moves the mean of a long side only a little, so it shows at the next cut.
    return sorted([at, *inner]) if inner or is_large.any() else []


def _moving_means(levels: Floats, width: int) -> Floats:
    return np.convolve(levels, np.full(width, 1 / width), "valid")


def _dips(before: Floats, after: Floats) -> bool:
    """Tell whether the loss goes halfway back for a while, as it does in a cycle."""
    lowest = _moving_means(after, (min(len(before), len(after)) + 1) // 2).min()
    return bool(lowest < before.mean() + (after.mean() - before.mean()) / 2)


def _recurs(levels: Floats, start: int, at: int, end: int) -> bool:
    """Tell whether the loss is as high for long in another stretch, as it is in a cycle."""
    low, high = levels[start:at].mean(), levels[at:end].mean()
    width = (end - at + 1) // 2
    is_high = _moving_means(levels, width) >= (low + high) / 2
    # Only what follows a low stretch counts, which leaves out the first rows' learning.
    is_low = levels <= low
    first_low, last_low = int(is_low.argmax()), at - 1 - int(is_low[:at][::-1].argmax())
    next_low = end + int(np.append(is_low[end:], True).argmax())
    return bool(is_high[first_low : max(last_low - width, 0)].any() or is_high[next_low:].any())
