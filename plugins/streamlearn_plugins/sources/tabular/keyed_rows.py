"""From flat rows, each with keys of its own, to columns."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from streamlearn.schema import Kind, Numbers, level_of

from .nesting import Tag, writable

# Every row pays for every column, so keys such as words or identifiers must not all become one.
MOST_LATER_COLUMNS = 1000
_FEWEST_COUNTS = 100
_KEYS_PER_VALUE = 10

Flat = dict[str, Any]
Extras = dict[int, dict[str, float | str]]
# Floats, or texts.
Cells = pl.Series | list[str | None]

_NUMERIC = {float, int, bool, type(None)}


class KeyColumns:
    """Remembers which keys are columns: those of the first row, and the next thousand."""

    def __init__(
        self, is_feature: Callable[[str], bool], always: Sequence[str], known: Mapping[Any, Kind]
    ) -> None:
        self._is_feature = is_feature
        # A feature whose first value is true or false is false where it is absent.
        self.kinds: dict[str, Kind] = {
            name: kind for name, kind in known.items() if getattr(kind, "is_flag", False)
        }
        self._judged = set(known)
        self.names = dict.fromkeys([*always, *filter(is_feature, self.kinds)])
        self._room: int | None = None
        # Set if the first rows each have a few of many keys. Then a rare number is a count, which
        # is 0 where it is absent, rather than a column with gaps.
        self._usual: set[str] | None = None

    def gather(
        self, rows: Sequence[Flat], takes_numbers: Callable[[str], bool]
    ) -> tuple[dict[str, pl.Series], Extras]:
        """The columns of `rows`, and by row the features that belong to none."""
        is_opening = self._room is None
        if is_opening:
            self._size_up(rows)
        known, extras = self.names.keys(), {}
        for at, row in enumerate(rows):
            if not row.keys() <= known and (others := self._admit(row, is_opening)):
                extras[at] = others
        order = list(rows[0]) if rows else []
        cells: dict[str, Sequence[Any]] = {}
        if all(list(row) == order for row in rows):
            cells.update(zip(order, zip(*map(dict.values, rows), strict=True), strict=True))
        columns = {}
        for name in known:
            self._judge(name, (row.get(name) for row in rows))
            absent = itertools.repeat(False if name in self.kinds else None)
            values = cells.get(name) or list(map(dict.get, rows, itertools.repeat(name), absent))
            found = _cells(values, takes_numbers(name))
            columns[name] = pl.Series(found, dtype=pl.String) if isinstance(found, list) else found
        return columns, extras

    def column(self, name: str, distinct: Sequence[Any], takes_numbers: bool) -> Cells:
        """The cell for each of a column's `distinct` values, and last for a row that lacks it."""
        self._judge(name, distinct)
        return _cells([*distinct, False if name in self.kinds else None], takes_numbers)

    def _judge(self, name: str, values: Iterable[Any]) -> None:
        if name in self._judged:
            return
        first = next((value for value in values if value is not None), None)
        if first is not None:
            self._judged.add(name)
        if type(first) is bool and self._is_feature(name):
            self.kinds[name] = Numbers("point", booleans=True, is_flag=True)

    def _size_up(self, rows: Sequence[Flat]) -> None:
        self._room = len(next(filter(None, rows), {})) + MOST_LATER_COLUMNS
        uses = Counter(itertools.chain.from_iterable(rows))
        if len(uses) > max(_FEWEST_COUNTS, _KEYS_PER_VALUE * uses.total() / max(len(rows), 1)):
            self._usual = {name for name, count in uses.items() if 2 * count > len(rows)}

    def _admit(self, row: Flat, is_opening: bool) -> dict[str, float | str]:
        others: dict[str, float | str] = {}
        for name, value in row.items():
            if name in self.names or not self._is_feature(name):
                continue
            is_count = (
                self._usual is not None and name not in self._usual and type(value) is not str
            )
            if value is Tag:
                others[name] = 1.0
            elif self._room and not is_count and (is_opening or value is not None):
                self.names[name] = None
                self._room -= 1
            elif (feature := _feature(value)) is not None:
                others[name] = feature
        return others


def _cells(values: Sequence[Any], takes_numbers: bool) -> Cells:
    types = set(map(type, values))
    if takes_numbers and types <= _NUMERIC:
        with contextlib.suppress(OverflowError):
            if not types <= {float, type(None)}:
                values = [None if value is None else float(value) for value in values]
            return pl.Series(values, dtype=pl.Float64)
    if types <= {str, type(None)} and all(map(str.isascii, filter(None, values))):
        return list(values)
    return [None if value is None else _text(value) for value in values]


def _text(value: Any) -> str:
    if type(value) is str:
        return writable(value)
    return "true" if value is True or value is Tag else "false" if value is False else str(value)


def _feature(value: Any) -> float | str | None:
    if value is None or type(value) is str:
        return (value and level_of(writable(value))) or None
    try:
        return float(value)
    except OverflowError:
        return math.nan
