"""Finds the key of a panel: the column, or the two, that tell apart the rows of each time."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.features.series_keys import series_keys
from streamlearn.schema import Dates, Schema

# A whole number that counts through just so many values tells the time of day, and names no series.
PARTS_OF_DAY = (24, 48)
NO_KEY = -1

_MOST_COLUMNS, _MOST_PAIRED = 64, 12
# Times repeat if there are no more of them than this share of the rows.
_MOST_TIMES = 0.75
# Of the rows that could carry on a series from the time before, this share and so many more must.
_LEAST_SHARE, _LEAST_ROWS = 0.25, 12
# The duplicates that are forgiven for each such row. Random values have five times as many.
_MOST_DUPLICATES = 0.1
_TIME_OF_DAY = re.compile(r"[0-2]?[0-9]([:.][0-5][0-9]){1,2}( ?[ap]m)?", re.IGNORECASE)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def possible_keys(block: Block, schema: Schema) -> list[str]:
    """List the columns that may be part of a key, going by the first row. Text comes first."""
    first, found = block[:1], []
    roles = {schema.target, schema.weight, schema.time, *schema.drop, *schema.numeric}
    for name in dict.fromkeys([*first.categories, *first.feature_names()]):
        if not isinstance(name, str) or name in roles:
            continue
        if isinstance(first.times.get(name) or schema.kinds.get(name), Dates):
            continue
        text = first.categories.get(name)
        cell = "" if text is None or text.codes[0] < 0 else text.levels[text.codes[0]]
        if not _TIME_OF_DAY.fullmatch(cell.strip()):
            found.append(name)
    return found[:_MOST_COLUMNS]


def hashed_cells(block: Block, name: str) -> Integers:
    """Give a 32-bit hash of each cell. A fraction is a measurement, and gets `NO_KEY`."""
    if name in block.categories:
        return series_keys(block, [name]) & 0xFFFFFFFF
    if (numbers := block.numbers_of(name)) is None:
        return np.zeros(len(block), np.int64)
    is_fraction = np.isfinite(numbers) & (numbers != np.floor(numbers))
    return np.where(is_fraction, NO_KEY, hashed_numbers(numbers))


def hashed_numbers(numbers: Floats) -> Integers:
    """Give a 32-bit hash of each number, which is 0 for a gap."""
    words = np.where(np.isfinite(numbers), numbers + 0.5, 0.0).astype(float).view(np.uint64)
    for _ in range(2):
        words = (words ^ (words >> np.uint64(32))) * _ODD
    return (words >> np.uint64(32)).astype(np.int64)


def counts_through(cells: Integers, sizes: Collection[int]) -> bool:
    """Say whether hashed cells are all the whole numbers up to one of some sizes, from 0 or 1."""
    distinct = np.unique(cells)
    if len(distinct) not in sizes:
        return False
    counts = (hashed_numbers(np.arange(len(distinct), dtype=float) + first) for first in (0, 1))
    return any(np.array_equal(np.sort(count), distinct) for count in counts)


def numbered(times: Integers | Floats) -> Integers:
    """Number the runs of equal times, from 0."""
    return np.append(0, np.cumsum(times[1:] != times[:-1]))


def do_repeat(moments: Integers) -> bool:
    """Say whether times, which were `numbered`, repeat as they do in a panel."""
    return bool(moments[-1] + 1 <= _MOST_TIMES * len(moments))


def find_key(
    moments: Integers, cells: Mapping[str, Integers], parts: Collection[int] = PARTS_OF_DAY
) -> list[str]:
    """Find the columns whose values come once at each time, and again at the next.

    The rows are in time order, and `moments` are their `numbered` times. Of keys that are equally
    good, the shortest and the first is taken. A count of `parts` of the time is none.
    """
    if not do_repeat(moments):
        return []
    sizes = np.bincount(moments)
    least = _LEAST_SHARE * np.minimum(sizes[1:], sizes[:-1]).sum() + _LEAST_ROWS
    tallies: dict[tuple[str, ...], tuple[int, int]] = {
        (name,): _tally(moments, [column])
        for name, column in cells.items()
        if column.min() != NO_KEY and column.min() < column.max()
    }
    if not any(links >= least and not duplicates for links, duplicates in tallies.values()):
        # Each half of a key recurs, and varies within a time.
        most = len(moments) - len(sizes)
        halves = [key[0] for key, (links, twice) in tallies.items() if links and 0 < twice < most]
        for pair in itertools.combinations(halves[:_MOST_PAIRED], 2):
            tallies[pair] = _tally(moments, [cells[name] for name in pair])
    good = {
        key: links
        for key, (links, duplicates) in tallies.items()
        if links >= least and duplicates <= _MOST_DUPLICATES * links
    }
    best = max(good, key=good.__getitem__, default=())
    return [] if all(counts_through(cells[name], parts) for name in best) else list(best)


def _tally(moments: Integers, columns: Sequence[Integers]) -> tuple[int, int]:
    """Count the rows whose series had a row at the time before, and those that are duplicates."""
    series = np.zeros(len(moments), np.uint64)
    for column in columns:
        series = (series + column.astype(np.uint64)) * _ODD
    steps = np.diff(np.sort(series + moments.astype(np.uint64)))
    return int((steps == 1).sum()), int((steps == 0).sum())
