"""Earlier values of a column or of the target, and their rolling means.

The state has a list for each group, from the stalest on, under a hash of the group's value. In it,
each row that is still needed has its number in the stream, and then its value.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn import Deriver, Table, UsageError
from streamlearn.schema import Numbers
from streamlearn_plugins.features.digests import digest
from streamlearn_plugins.features.ranges import Integers, bounds_of, ranges, stable_order

State = dict[str, list[float]]

_LABELS = Numbers("point", booleans=True)
_MOST_ROWS, _MOST_GROUPS = 100_000, 100_000
# Finding the stalest group is slow, so this many are forgotten at once.
_SPARE_GROUPS = 1000
# The rows that have no value to group by are in the group of this text.
_GAP = "None"


def lag(column: str, rows: int = 1, mean: int = 0, by: str | None = None) -> Deriver:
    """A column's value `rows` earlier, and if asked the `mean` of that many that end there.

    With `by`, rows are counted within each value of that column. A target that is delayed gives
    way to the latest one that is known, and one that is absent to its own lag.
    """
    if not (1 <= rows <= _MOST_ROWS and 0 <= mean <= _MOST_ROWS):
        raise ValueError(f"rows must be from 1, and mean from 0, up to {_MOST_ROWS:,}.")
    own = _Lag(column, rows, mean, by)
    return Deriver(derive=own.derive, update=own.update, migrate=_migrate, needs_order=True)


@dataclass(frozen=True)
class _Series:
    """A table's rows and the earlier ones of their groups, sorted by group and then by number."""

    keys: list[str]
    # Group g lies from `bounds[g]` to `bounds[g + 1]`.
    bounds: Integers
    numbers: Any
    values: Any
    # For each of the table's rows: its group, its place, and the last place whose value it may use.
    groups: Integers
    places: Integers
    known: Integers


@dataclass(frozen=True)
class _Lag:
    """A single row goes through plain Python, which is ten times as fast for it as NumPy."""

    column: str
    rows: int
    mean: int
    by: str | None

    def derive(self, table: Table, state: State) -> dict[Hashable, Any]:
        if self.by and self.by == table.target:
            raise UsageError(f"--derive lag cannot group by {self.by!r}, which is the target.")
        look_back = self._look_back_once if _is_single(table) else self._look_back
        lagged, means = look_back(table, state)
        name = f"{self.column}.lag{self.rows}" + (f".by.{self.by}" if self.by else "")
        return {name: lagged, f"{name}.mean{self.mean}": means} if self.mean else {name: lagged}

    def update(self, table: Table, state: State) -> None:
        (self._remember_one if _is_single(table) else self._remember)(table, state)
        if len(state) > _MOST_GROUPS + _SPARE_GROUPS:
            for key in list(itertools.islice(state, len(state) - _MOST_GROUPS)):
                del state[key]

    def _look_back(self, table: Table, state: State) -> tuple[Any, Any]:
        series = self._series(table, state)
        ends, firsts = (
            np.minimum(series.places - self.rows, series.known),
            series.bounds[series.groups],
        )
        values = np.append(series.values, np.nan)

        def before(back: int) -> Any:
            return values[np.where(ends - back < firsts, -1, ends - back)]

        # Summed afresh and in one order, so that neither batching nor a wild value lingers.
        total, count = np.zeros((2, len(table)))
        for terms in map(before, range(min(self.mean, (ends - firsts).max() + 1))):
            total += np.where(np.isfinite(terms), terms, 0.0)
            count += np.isfinite(terms)
        return before(0), total / count

    def _look_back_once(self, table: Table, state: State) -> tuple[Any, Any]:
        if not table.seen:
            # A column that is misspelt, or holds text, is reported before anything is learnt.
            _numbers(table, self.column)
        past = state.get(self._key_of_one(table), [])
        earlier = past[1 - 2 * self.rows :: -2]
        total = count = 0.0
        for term in filter(math.isfinite, earlier[: self.mean]):
            total, count = total + term, count + 1
        return earlier[:1] or [math.nan], [total / count if count else math.nan]

    def _remember(self, table: Table, state: State) -> None:
        series = self._series(table, state)
        ends = series.bounds[1:]
        last_rows = (series.numbers[ends - 1] - table.seen).astype(np.int64)
        oldest = np.minimum(ends - self.rows, series.known[last_rows]) - self.mean
        oldest = np.maximum(oldest, series.bounds[:-1])
        by_age = np.argsort(last_rows)
        sizes = (ends - oldest)[by_age]
        kept = ranges(oldest[by_age], sizes)
        pairs = np.column_stack([series.numbers[kept], series.values[kept]]).ravel().tolist()
        cuts = itertools.pairwise((2 * bounds_of(sizes)).tolist())
        for group, (start, end) in zip(by_age.tolist(), cuts, strict=True):
            state.pop(key := series.keys[group], None)
            state[key] = pairs[start:end]

    def _remember_one(self, table: Table, state: State) -> None:
        key, value = self._key_of_one(table), _numbers(table, self.column).item()
        past = state.pop(key, [])
        if value != value and self.column == table.target and len(past) >= 2 * self.rows:
            value = past[1 - 2 * self.rows]
        past += float(table.seen), value
        del past[: -2 * (max(self.rows, 2) + self.mean)]
        state[key] = past

    def _key_of_one(self, table: Table) -> str:
        return _key_of(table[self.by].item() if self.by else "")

    def _series(self, table: Table, state: State) -> _Series:
        keys, groups = self._groups(table)
        pasts = list(map(state.get, keys, itertools.repeat(())))
        sizes = np.fromiter(map(len, pasts), np.int64, len(keys)) // 2
        past = np.fromiter(itertools.chain.from_iterable(pasts), float).reshape(-1, 2)
        owners = np.concatenate([np.repeat(np.arange(len(keys)), sizes), groups])
        order, places = stable_order(owners), np.empty(len(owners), np.int64)
        places[order] = np.arange(len(order))
        places, bounds = places[len(past) :], bounds_of(np.bincount(owners))
        own_numbers = table.seen + np.arange(len(table))
        numbers = np.concatenate([past[:, 0], own_numbers])[order]
        values = np.concatenate([past[:, 1], _numbers(table, self.column)])[order]
        known = places - 1
        if self.column == table.target:
            gaps = places[np.isnan(values[places]) & (places - self.rows >= bounds[groups])]
            values = _filled(values, gaps, self.rows)
            if table.hidden.any():
                span = table.seen + len(table)
                wanted = groups * span + np.maximum(own_numbers - table.hidden, 0)
                known = (owners[order] * span + numbers.astype(np.int64)).searchsorted(wanted) - 1
        return _Series(keys, bounds, numbers, values, groups, places, known)

    def _groups(self, table: Table) -> tuple[list[str], Integers]:
        """Give the keys of a table's groups, and each row's position among them."""
        if not self.by:
            return [_key_of("")], np.zeros(len(table), np.int64)
        if self.by in table.texts():
            column = table.categories(self.by).distinct()
            values, groups = list(column.levels), column.codes
            if groups.min() < 0:
                values = list(dict.fromkeys([*values, _GAP]))
                groups = np.where(groups < 0, values.index(_GAP), groups)
        else:
            distinct, groups = np.unique(table[self.by], return_inverse=True)
            values = distinct.tolist()
        return list(map(_key_of, values)), groups


def _is_single(table: Table) -> bool:
    return len(table) == 1 and not table.hidden[0]


@functools.lru_cache(maxsize=_MOST_GROUPS)
def _key_of(value: float | str | None) -> str:
    """Give the key of the group that has some value."""
    if value is None or value != value:
        value = _GAP
    # -0.0 is 0.0.
    return digest(f"={0.0 if value == 0 else value}")


def _migrate(state: dict[str, Any]) -> None:
    """Hash the keys of a state from format 2, which spelt the values out after an `=`."""
    for key in [key for key in state if key.startswith("=")]:
        state[digest(key)] = np.column_stack(state.pop(key)).astype(float).ravel().tolist()


def _filled(values: Any, gaps: Integers, rows: int) -> Any:
    """Give each gap the value `rows` places before it, which may itself have been filled."""
    sources = np.arange(len(values))
    sources[gaps] -= rows
    while (sources[gaps] != (further := sources[sources[gaps]])).any():
        sources[gaps] = further
    return values[sources]


def _numbers(table: Table, column: str) -> Any:
    """Give a column as numbers. Labels count as numbers if they spell them."""
    values = table[column]
    if values.dtype != object:
        return values
    read = {cell: _LABELS.read("" if cell is None else str(cell)) for cell in set(values)}
    for cell in (cell for cell, number in read.items() if number is None):
        raise UsageError(
            f"--derive lag needs numbers, or true and false, and {column!r} holds {cell!r}."
        )
    return np.fromiter(map(read.__getitem__, values), float, len(values))
