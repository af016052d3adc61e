"""From flat rows, each with keys of its own, to columns and extras."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.schema import Kind, Numbers, Text, level_of

from .batch import MOST_CELLS_IN_A_BATCH
from .blocks import BlockMaker
from .extras import Extras
from .nesting import Flat, Tag, writable

# Every row pays for every column, so keys such as words or identifiers must not all become one.
MOST_LATER_COLUMNS = 1000
# Those columns may all come in one batch.
_MOST_ROWS = 10_000
_FEWEST_COUNTS = 100
_KEYS_PER_VALUE = 10
_NUMERIC = {float, int, bool, type(None)}


class KeyColumns:
    """Remembers which keys are columns: those of the first row, and the next thousand."""

    def __init__(self, maker: BlockMaker, always: Sequence[str], known: Mapping[Any, Kind]) -> None:
        self._maker, self._is_feature = maker, maker.roles.is_feature
        # A feature whose first value is true or false is false where it is absent.
        self.flags: dict[str, Kind] = {
            name: kind for name, kind in known.items() if getattr(kind, "is_flag", False)
        }
        self._judged = set(known)
        self._known_texts = {name for name, kind in known.items() if isinstance(kind, Text)}
        self.names = dict.fromkeys([*always, *filter(self._is_feature, self.flags)])
        self._room: int | None = None
        # Set if the first rows each have a few of many keys. Then a rare number is a count, which
        # is 0 where it is absent, rather than a column with gaps.
        self._usual: set[str] | None = None

    def most_rows(self, other_columns: int = 0) -> int:
        """Say how many rows a batch may have."""
        width = len(self.names) + other_columns + 1
        return min(4 * MOST_CELLS_IN_A_BATCH // width + 1, _MOST_ROWS)

    def is_used(self, name: str) -> bool:
        """Say whether the values of a key matter."""
        return name in self.names or self._is_feature(name)

    def is_taken(self, name: str) -> bool:
        """Say whether a name is that of a column, or is left out."""
        return name in self.names or not self._is_feature(name)

    def is_count(self, name: str) -> bool:
        """Say whether the numbers under a feature's new key are extras, and not a column."""
        return not self._room or (self._usual is not None and name not in self._usual)

    def accepts(self, name: str, cells: pl.Series) -> bool:
        """Say whether some floats or texts can be a column's cells as they are."""
        is_column = name in self.names and name in self._judged
        return is_column and (cells.dtype == pl.String or self._maker.takes_numbers(name))

    def gather(
        self, rows: Sequence[Flat], is_given: NDArray[np.bool_], others: Mapping[str, pl.Series]
    ) -> tuple[dict[str, pl.Series], Extras]:
        """Give a batch's columns, and the extras of `rows`.

        `is_given` marks the places of `rows` in the batch. The rest have their cells in `others`.
        """
        places = np.flatnonzero(is_given)
        extras = self._admit(rows, places)
        by_name, columns = _by_name(rows, places.tolist(), self.names), {}
        for name in self.names:
            owners, values = by_name.get(name, ((), ()))
            self._judge(name, values)
            rest = others.get(name)
            as_floats = self._maker.takes_numbers(name) if rest is None else rest.dtype.is_float()
            if len(owners) == len(is_given):
                columns[name] = _cells(values, as_floats)
                continue
            if rest is None:
                rest = _cells([None], as_floats).new_from_index(0, len(is_given))
                rest = self.false_where_absent(name, rest)
            if owners:
                cells = _cells(values, as_floats)
                rest = rest.cast(cells.dtype).clone().scatter(np.array(owners), cells)
            columns[name] = rest
        return columns, extras

    def false_where_absent(self, name: str, cells: pl.Series) -> pl.Series:
        """Fill the gaps of a column, if it is a flag."""
        if name not in self.flags:
            return cells
        return cells.fill_null("false" if cells.dtype == pl.String else 0.0)

    def _judge(self, name: str, values: Iterable[Any]) -> None:
        if name in self._judged:
            return
        first = next((value for value in values if value is not None), None)
        if first is not None:
            self._judged.add(name)
        if type(first) is bool and self._is_feature(name):
            self.flags[name] = Numbers("point", booleans=True, is_flag=True)

    def _admit(self, rows: Sequence[Flat], places: NDArray[np.intp]) -> Extras:
        """Make a column of each new key that may have one, and give the values of the others."""
        is_opening = self._room is None
        if is_opening:
            self._size_up(rows)
        known = self.names.keys()
        owners: list[int] = []
        names: list[str] = []
        values: list[float] = []
        for place, row in zip(places.tolist(), rows, strict=True):
            if not row.keys() <= known:
                extras = dict(self._extras_of(row, is_opening))
                owners += [place] * len(extras)
                names += extras
                values += extras.values()
        # A key in a later row may have taken a tag's name.
        kept = np.flatnonzero([name not in known for name in names])
        return Extras(np.array(owners, np.intp)[kept], kept, names, np.array(values)[kept])

    def _size_up(self, rows: Sequence[Flat]) -> None:
        self._room = len(next(filter(None, rows), {})) + MOST_LATER_COLUMNS
        uses = Counter(itertools.chain.from_iterable(rows))
        if len(uses) > max(_FEWEST_COUNTS, _KEYS_PER_VALUE * uses.total() / max(len(rows), 1)):
            self._usual = {name for name, count in uses.items() if 2 * count > len(rows)}

    def _extras_of(self, row: Flat, is_opening: bool) -> Iterator[tuple[str, float]]:
        for name, value in row.items():
            if name in self.names or not self._is_feature(name):
                continue
            if value is Tag:
                yield name, 1.0
            elif type(value) is str:
                if self._room or name in self._known_texts:
                    self._add_column(name)
                elif level := level_of(writable(value)):
                    yield f"{name}={level}", 1.0
            elif not self.is_count(name):
                if is_opening or value is not None:
                    self._add_column(name)
            elif value is not None:
                yield name, _count(value)

    def _add_column(self, name: str) -> None:
        self.names[name] = None
        self._room = max((self._room or 0) - 1, 0)


def _by_name(
    rows: Sequence[Flat], places: list[int], names: Container[str]
) -> Mapping[str, tuple[Sequence[int], Sequence[Any]]]:
    """Give the places of the rows that have each name, and their values."""
    order = list(rows[0]) if rows else []
    if all(list(row) == order for row in rows):
        columns = zip(order, zip(*map(dict.values, rows), strict=True), strict=True)
        return {name: (places, values) for name, values in columns}
    found: defaultdict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for place, row in zip(places, rows, strict=True):
        for name in filter(names.__contains__, row):
            found[name][0].append(place)
            found[name][1].append(row[name])
    return found


def _cells(values: Sequence[Any], as_floats: bool) -> pl.Series:
    types = set(map(type, values))
    if as_floats and types <= _NUMERIC:
        with contextlib.suppress(OverflowError):
            if not types <= {float, type(None)}:
                values = [None if value is None else float(value) for value in values]
            return pl.Series(values, dtype=pl.Float64)
    if not (types <= {str, type(None)} and all(map(str.isascii, filter(None, values)))):
        values = [None if value is None else _text(value) for value in values]
    return pl.Series(values, dtype=pl.String)


def _text(value: Any) -> str:
    if type(value) is str:
        return writable(value)
    return "true" if value is True or value is Tag else "false" if value is False else str(value)


def _count(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.nan
