"""Turns Python's values, by column or by row, into the parts of a block."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts.parts import RawLevels, RawTexts, SparseRows
from streamlearn.contracts.texts import Texts
from streamlearn.schema import Category, Dates
from streamlearn.schema.values import PLAIN_NUMBERS, TIMES, is_named, number_in, require_mapping

# A key counts as a column only if this many dictionaries all have it. In fewer, a word might.
_ROWS_TO_SHOW_A_COLUMN = 32
_NUMBERS_AND_NONE = PLAIN_NUMBERS | {NoneType}


class SplitColumn(NamedTuple):
    """A column's numbers and its text, each missing in the rows that hold the other.

    `time` is the kind of its first date or time, and `zones` is as in a `Block`.
    """

    numbers: Floats | None = None
    texts: RawLevels | None = None
    time: Dates | None = None
    zones: Floats | None = None


def split_column(name: Hashable, cells: Sequence[Any]) -> SplitColumn:
    """Split a column of Python values into its numbers and its text, where a gap is ""."""
    kinds = set(map(type, cells))
    if named := set(filter(is_named, kinds)):
        cells = [Category(cell) if type(cell) in named else cell for cell in cells]
        kinds = set(map(type, cells))
    text_kinds = {kind for kind in kinds if issubclass(kind, str)}
    if not text_kinds:
        return _without_text(name, cells, kinds)
    split, codes = SplitColumn(), np.arange(len(cells))
    if kinds != text_kinds:
        others = [None if isinstance(cell, str) else cell for cell in cells]
        cells = [cell if isinstance(cell, str) else "" for cell in cells]
        found = _without_text(name, others, kinds - text_kinds)
        if (is_number := np.isfinite(np.asarray(found.numbers))).any():
            split, codes = found, np.where(is_number, -1, codes)
    column = RawLevels if Category in kinds else RawTexts
    return split._replace(texts=column(codes, Texts.of(cells)))


def table_of(columns: Mapping[Hashable, SplitColumn], rows: int) -> dict[str, Any]:
    """Make the arguments of a `Block` from columns. A name may have both numbers and text."""
    numeric = {name: c.numbers for name, c in columns.items() if c.numbers is not None}
    return {
        "numbers": np.column_stack([np.empty((rows, 0)), *numeric.values()]),
        "names": list(numeric),
        "categories": {name: c.texts for name, c in columns.items() if c.texts is not None},
        "times": {name: c.time for name, c in columns.items() if c.time is not None},
        "zones": {name: c.zones for name, c in columns.items() if c.zones is not None},
    }


def parts_of(records: Sequence[Mapping[Any, Any]]) -> dict[str, Any]:
    """Make the arguments of a `Block` from one dictionary for each row.

    Many that have the same keys in the same order are a table. Otherwise all numbers are sparse
    entries, in each one's own order, so that a row's sums do not depend on the rows around it.
    """
    for record in records:
        require_mapping(record)
    keys = list(itertools.chain.from_iterable(records))
    cells = list(itertools.chain.from_iterable(record.values() for record in records))
    if len(records) < _ROWS_TO_SHOW_A_COLUMN or keys != list(records[0]) * len(records):
        return _uneven_parts(keys, cells, list(map(len, records)))
    width = len(records[0])
    columns = {name: split_column(name, cells[at::width]) for at, name in enumerate(records[0])}
    return table_of(columns, len(records))


def _without_text(name: Hashable, cells: Sequence[Any], kinds: set[type]) -> SplitColumn:
    if kinds <= _NUMBERS_AND_NONE:
        with contextlib.suppress(OverflowError):
            return SplitColumn(np.array(cells, float))
    numbers = np.array([number_in(name, cell) for cell in cells])
    if not any(issubclass(kind, TIMES) for kind in kinds):
        return SplitColumn(numbers)
    time = next(filter(None, map(Dates._of_value, cells)), None)
    return SplitColumn(numbers, None, time, np.array(list(map(Dates.zone, cells))))


def _uneven_parts(keys: list[Hashable], cells: list[Any], sizes: list[int]) -> dict[str, Any]:
    """Make an entry of each number, and a column of each key that holds text."""
    codes = dict(zip(dict.fromkeys(keys), itertools.count()))
    columns = np.fromiter(map(codes.__getitem__, keys), np.int64, len(keys))
    rows = np.repeat(np.arange(len(sizes)), sizes)
    odd_keys = {
        key for key, cell in zip(keys, cells, strict=True) if type(cell) not in _NUMBERS_AND_NONE
    }
    places = defaultdict(list)
    for at in itertools.compress(itertools.count(), map(odd_keys.__contains__, keys)):
        places[keys[at]].append(at)

    values, is_plain = np.empty(len(cells)), np.ones(len(cells), bool)
    is_entry, spread = is_plain.copy(), {}
    for key, listed in places.items():
        own, column = np.array(listed), split_column(key, [cells[at] for at in listed])
        values[own], is_plain[own] = np.nan if column.numbers is None else column.numbers, False
        if column.texts is not None:
            is_entry[own] = column.texts.codes < 0
        spread[key] = _spread(column, rows[own], len(sizes))
    plain_cells = list(itertools.compress(cells, is_plain.tolist()))
    values[is_plain] = _without_text(None, plain_cells, set()).numbers

    sparse = SparseRows(np.cumsum([0, *sizes]), columns, values, len(codes), list(codes))
    return table_of(spread, len(sizes)) | {"sparse": sparse.where(is_entry)}


def _spread(column: SplitColumn, rows: NDArray[np.int64], count: int) -> SplitColumn:
    """Put a column's text and zones in some of `count` rows, and leave out its numbers."""

    def spread(cells: NDArray[Any], nothing: float) -> NDArray[Any]:
        whole = np.full(count, nothing)
        whole[rows] = cells
        return whole

    _, texts, time, zones = column
    if texts is not None and len(rows) < count:
        texts = type(texts)(spread(texts.codes, -1), texts.levels)
    return SplitColumn(None, texts, time, None if zones is None else spread(zones, np.nan))
