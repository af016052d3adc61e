"""Turns Python's values, by column or by row, into the parts of a block."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts.parts import RawLevels, RawTexts, SparseRows
from streamlearn.schema import Category, Dates
from streamlearn.schema.values import PLAIN_NUMBERS, TIMES, number_in, require_mapping

Floats = NDArray[np.float64]

# In fewer dictionaries than this, even a word may be in all.
_ROWS_TO_SHOW_A_COLUMN = 32


class SplitColumn(NamedTuple):
    """A column's numbers and its text, each missing in the rows that hold the other.

    `time` is the kind of its first date or time, and `zones` is as in a `Block`.
    """

    numbers: Floats
    texts: RawLevels | None = None
    time: Dates | None = None
    zones: Floats | None = None


def split_column(name: Hashable, cells: Sequence[Any]) -> SplitColumn:
    """Read one column. Among text, a gap is an empty text."""
    kinds = set(map(type, cells))
    if kinds <= PLAIN_NUMBERS:
        with contextlib.suppress(OverflowError):
            return SplitColumn(np.array(cells, float))
    if kinds == {str}:
        return SplitColumn(np.full(len(cells), np.nan), RawTexts(np.arange(len(cells)), cells))
    numbers = np.array([np.nan if isinstance(c, str) else number_in(name, c) for c in cells])
    split = SplitColumn(numbers)
    if any(issubclass(kind, TIMES) for kind in kinds):
        time = next(filter(None, map(Dates._of_value, cells)), None)
        split = split._replace(time=time, zones=np.array(list(map(Dates.zone, cells))))
    if any(issubclass(kind, str) for kind in kinds):
        texts = [cell if isinstance(cell, str) else "" for cell in cells]
        codes = np.where(np.isfinite(numbers), -1, np.arange(len(cells)))
        split = split._replace(texts=(RawLevels if Category in kinds else RawTexts)(codes, texts))
    return split


def table_of(columns: Mapping[Hashable, SplitColumn], rows: int) -> dict[str, Any]:
    """Give a block's arguments for some columns. A name may have both numbers and text."""
    numeric = {
        name: column.numbers
        for name, column in columns.items()
        if column.texts is None or np.isfinite(column.numbers).any()
    }
    return {
        "numbers": np.column_stack([np.empty((rows, 0)), *numeric.values()]),
        "names": list(numeric),
        "categories": {name: c.texts for name, c in columns.items() if c.texts is not None},
        "times": {name: c.time for name, c in columns.items() if c.time is not None},
        "zones": {name: c.zones for name, c in columns.items() if c.zones is not None},
    }


def parts_of(records: Sequence[Mapping[Any, Any]]) -> dict[str, Any]:
    """Give a block's arguments for some dictionaries. Numbers that some of them lack are sparse."""
    for record in records:
        require_mapping(record)
    keys = list(itertools.chain.from_iterable(records))
    cells = list(itertools.chain.from_iterable(record.values() for record in records))
    is_plain = np.fromiter(map(PLAIN_NUMBERS.__contains__, map(type, cells)), bool, len(cells))
    uses = Counter(keys)
    names, counts = list(uses), np.array(list(uses.values()), np.int64)
    places = {name: code for code, name in enumerate(names)}
    codes = np.fromiter(map(places.__getitem__, keys), np.int64, len(keys))
    rows = np.repeat(np.arange(len(records)), list(map(len, records)))
    is_column = counts >= max(len(records), _ROWS_TO_SHOW_A_COLUMN)

    values, is_entry = np.empty(len(cells)), ~is_column[codes]
    by_code, firsts = np.argsort(codes, kind="stable"), np.cumsum(counts) - counts
    columns = {}
    for code in np.union1d(np.flatnonzero(is_column), codes[~is_plain]).tolist():
        own = by_code[firsts[code] :][: counts[code]]
        column = split_column(names[code], list(map(cells.__getitem__, own.tolist())))
        values[own], is_plain[own] = column.numbers, False
        if column.texts is not None:
            is_entry[own] &= column.texts.codes < 0
        columns[names[code]] = _spread(column, rows[own], len(records))
    values[is_plain] = split_column(None, list(itertools.compress(cells, is_plain))).numbers

    parts = table_of(columns, len(records))
    is_kept = [is_column[places[name]] for name in parts["names"]]
    starts = np.searchsorted(rows, np.arange(len(records) + 1))
    return parts | {
        "numbers": parts["numbers"].compress(is_kept, axis=1),
        "names": list(itertools.compress(parts["names"], is_kept)),
        "sparse": SparseRows(starts, codes, values, len(names), names).where(is_entry),
    }


def _spread(column: SplitColumn, rows: NDArray[np.int64], count: int) -> SplitColumn:
    """Put a column's cells in some of `count` rows, and nothing in the others."""

    def spread(cells: NDArray[Any], nothing: float) -> NDArray[Any]:
        whole = np.full(count, nothing)
        whole[rows] = cells
        return whole

    numbers, texts, time, zones = column
    if texts is not None:
        texts = type(texts)(spread(texts.codes, -1), texts.levels)
    zones = None if zones is None else spread(zones, np.nan)
    return SplitColumn(spread(numbers, np.nan), texts, time, zones)
