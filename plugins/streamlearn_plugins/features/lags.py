"""Earlier values of a column or of the target, and their rolling means.

The state has the `histories` of the groups, from the stalest on, each under a hash of its group,
and the `week` of the stream. One from format 2 `is_plain`: it knows neither time nor series.
Under `--id`, a lag of the target has the groups' `labels` instead.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn import Deriver, Table, UsageError
from streamlearn.schema import Numbers
from streamlearn_plugins.features.digests import digest
from streamlearn_plugins.features.lag_history import ENTRY, LagInputs, ManyRows, OneRow, Reach
from streamlearn_plugins.features.lag_labels import KnownLabels
from streamlearn_plugins.features.lag_spans import Span
from streamlearn_plugins.features.lag_steps import Week
from streamlearn_plugins.features.ranges import Integers

State = dict[str, Any]

_LABELS = Numbers("point", booleans=True)
_MOST_ROWS, _MOST_GROUPS, _MOST_ENTRIES = 100_000, 100_000, 2_000_000
# Finding the stalest group is slow, so this many are forgotten at once.
_SPARE_GROUPS = 1000
# The rows that have no value to group by are in the group of this text.
_GAP = "None"
_ONLY_GROUP = np.zeros(1, np.int64)
# Beyond this, a number is no time.
_FARTHEST = 2.0**63


def lag(
    column: str,
    rows: int | None = None,
    mean: int = 0,
    by: str | None = None,
    back: str | None = None,
    sums: bool = False,
) -> Deriver:
    """A column's value `rows` earlier or a time `back`, and the `mean` of so many that end there.

    It looks back within each value of the column `by`, or else within each series. A target that
    is delayed gives way to the latest one that is known, and one that is absent to its own lag.
    With `sums`, it also gives the sum and the count of the values in the mean.
    """
    if rows is not None and back is not None:
        raise ValueError("give rows or back, but not both.")
    rows = 1 if rows is None else rows
    if not (1 <= rows <= _MOST_ROWS and 0 <= mean <= _MOST_ROWS):
        raise ValueError(f"rows must be from 1, and mean from 0, up to {_MOST_ROWS:,}.")
    if sums and not mean:
        raise ValueError("sums needs mean, which says how many values to add up.")
    span = None if back is None else Span.read(back)
    reach = Reach(rows, mean, is_by_time=False, repeats=True)
    if span:
        reach = Reach(span.length, mean, is_by_time=True, repeats=not span.is_in_months)
    name = f"{column}.back{span}" if span else f"{column}.lag{rows}"
    own = _Lag(f"{name}.by.{by}" if by else name, column, by, span, reach, sums)
    return Deriver(
        derive=own.derive, update=own.update, reveal=own.reveal, migrate=_migrate, needs_order=True
    )


@dataclass(frozen=True)
class _Lag:
    """One lag. Rows that are in order are taken at once, and any others one by one."""

    name: str
    column: str
    by: str | None
    span: Span | None
    reach: Reach
    has_sums: bool

    def derive(self, table: Table, state: State) -> dict[Hashable, Any]:
        if not table.seen:
            self._check(table)
        look_back = self._known_labels if self._awaits_labels(table) else self._look_back
        lags, totals, counts = look_back(table, state)
        found: dict[Hashable, Any] = {self.name: lags}
        if size := self.reach.mean:
            found[f"{self.name}.mean{size}"] = np.divide(totals, counts)
        if self.has_sums:
            found |= {f"{self.name}.sum{size}": totals, f"{self.name}.count{size}": counts}
        return found

    def reveal(self, table: Table, state: State) -> None:
        if self._awaits_labels(table):
            keys, groups = self._groups(table, state)
            kept = state.setdefault("labels", {})
            histories = list(map(kept.get, keys, itertools.repeat(b"")))
            known = KnownLabels(self.reach, histories, groups, _numbers(table, self.column))
            _keep(kept, keys, known.histories())

    def _awaits_labels(self, table: Table) -> bool:
        return table.is_joined and self.column == table.target

    def _known_labels(self, table: Table, state: State) -> Any:
        """Look back on the labels that were taught before each row was asked."""
        if self.span:
            raise UsageError(
                "Under --id, a lag of the target counts the labels that have come, so give it "
                "rows or mean, and not back."
            )
        keys, groups = self._groups(table, state)
        taught_groups, values, known = groups[:0], np.zeros(0), np.zeros(len(table), np.int64)
        if table.revealed:
            taught, first_users = table.revealed
            taught_keys, taught_groups = self._groups(taught, state)
            places = {key: at for at, key in enumerate(dict.fromkeys([*keys, *taught_keys]))}
            groups = np.array(list(map(places.get, keys)))[groups]
            taught_groups = np.array(list(map(places.get, taught_keys)))[taught_groups]
            keys, values = list(places), _numbers(taught, self.column)
            known = first_users.searchsorted(np.arange(len(table)), "right")
        histories = list(map(state.get("labels", {}).get, keys, itertools.repeat(b"")))
        return KnownLabels(self.reach, histories, taught_groups, values).look_back(groups, known)

    def _look_back(self, table: Table, state: State) -> Any:
        keys, groups, rows = *self._groups(table, state), self._rows(table, state)
        week, fills = Week(*state.get("week", ())), self.column == table.target
        histories = list(map(state.get("histories", {}).get, keys, itertools.repeat(b"")))
        if len(table) == 1:
            return [[cell] for cell in OneRow(self.reach, histories[0], rows, week).look_back()]
        if (many := ManyRows(self.reach, histories, groups, rows, week)).is_in_order:
            return many.look_back(fills)
        each = self._one_by_one(histories, groups, rows, week, fills)
        return np.array([row.look_back() for row in each]).T

    def update(self, table: Table, state: State) -> None:
        if self._awaits_labels(table):
            return
        keys, groups, rows = *self._groups(table, state), self._rows(table, state)
        week, fills = Week(*state.get("week", ())), self.column == table.target
        kept = state.setdefault("histories", {})
        histories = list(map(kept.get, keys, itertools.repeat(b"")))
        if len(table) == 1:
            changed = [(0, OneRow(self.reach, histories[0], rows, week).history(fills))]
            week.add_one(rows.local)
        elif (many := ManyRows(self.reach, histories, groups, rows, week)).is_in_order:
            changed = many.histories(fills)
            week.add(rows.local)
        else:
            list(self._one_by_one(histories, groups, rows, week, fills))
            by_age = list(dict.fromkeys(groups[::-1].tolist()))[::-1]
            changed = [(group, histories[group]) for group in by_age]
        if week.start < math.inf:
            state["week"] = [week.minutes, week.start]
        for _, history in changed:
            if self.span and len(history) > _MOST_ENTRIES * ENTRY.size:
                raise UsageError(
                    f"The lag {self.name} would keep over {_MOST_ENTRIES:,} values of one series. "
                    "Give a shorter back."
                )
        _keep(kept, keys, changed)

    def _one_by_one(
        self, histories: list[bytes], groups: Integers, rows: LagInputs, week: Week, fills: bool
    ) -> Iterator[OneRow]:
        """Give each row in turn, and add it to the `histories` and to the `week`."""
        for group, cells in zip(groups.tolist(), np.column_stack(rows).tolist(), strict=True):
            row = LagInputs(*cells)
            yield (one := OneRow(self.reach, histories[group], row, week))
            histories[group] = one.history(fills)
            week.add_one(row.local)

    def _check(self, table: Table) -> None:
        """Refuse a spec that does not fit the first rows."""
        if self.by and self.by == table.target:
            raise UsageError(f"--derive lag cannot group by {self.by!r}, which is the target.")
        if not self.span:
            return
        spec, is_date = f"--derive lag:{self.column},back={self.span}", table.time in table.dates()
        if table.time is None:
            raise UsageError(f"{spec} needs a column of dates, or --time to name the time.")
        if is_date and not self.span.unit:
            raise UsageError(f"{spec} needs a unit, as in {self.span}d: {table.time!r} has dates.")
        if self.span.is_in_months and not is_date:
            raise UsageError(f"{spec} needs dates. For {table.time!r}, give a number with no unit.")

    def _rows(self, table: Table, state: State) -> LagInputs:
        time = None if state.get("is_plain") else table.time
        if not (self.span or time in table):
            # The time was dropped from the features.
            time = None
        values = _numbers(table, self.column)
        hidden: Any = table.hidden
        times: Any = np.full(len(table), np.nan) if time is None else table[time]
        if times.dtype == object:
            times = np.full(len(table), np.nan)
        zones: Any = None if time is None else table.dates().get(time)
        if len(table) == 1:
            numbers: Any = table.seen
            values, hidden = values.item(), hidden.item()
            zones = None if zones is None else zones.item()
            times = own if abs(own := times.item()) < _FARTHEST else math.nan
        else:
            numbers = table.seen + np.arange(len(table))
            times = np.where(abs(times) < _FARTHEST, times, np.nan)
        limits = numbers - hidden if self.column == table.target else numbers
        nothing = times * math.nan
        if self.span:
            times, wanted = self.span.lay_out(times, 0.0 if zones is None else zones)
            return LagInputs(numbers, limits, times, nothing, values, wanted)
        local = nothing if zones is None else times + zones
        return LagInputs(numbers, limits, times, local, values, nothing)

    def _groups(self, table: Table, state: State) -> tuple[list[str], Any]:
        """Give the keys of a table's groups, and each row's position among them."""
        if not self.by and state.get("is_plain"):
            return [_key_of("")], np.zeros(len(table), np.int64)
        spell: Any = _key_of if self.by else hex
        if len(table) == 1:
            return [spell((table[self.by] if self.by else table.series()).item())], _ONLY_GROUP
        if self.by and self.by in table.texts():
            column = table.categories(self.by).distinct()
            values, groups = list(column.levels), column.codes
            if groups.min() < 0:
                values = list(dict.fromkeys([*values, _GAP]))
                groups = np.where(groups < 0, values.index(_GAP), groups)
        else:
            cells = table[self.by] if self.by else table.series()
            distinct, groups = np.unique(cells, return_inverse=True)
            values = distinct.tolist()
        return list(map(spell, values)), groups


def _keep(kept: dict[str, bytes], keys: list[str], changed: list[tuple[int, bytes]]) -> None:
    """Store some groups' histories as the freshest, and forget the stalest of too many."""
    for group, history in changed:
        kept.pop(keys[group], None)
        kept[keys[group]] = history
    if len(kept) > _MOST_GROUPS + _SPARE_GROUPS:
        for key in list(itertools.islice(kept, len(kept) - _MOST_GROUPS)):
            del kept[key]


@functools.lru_cache(maxsize=_MOST_GROUPS)
def _key_of(value: float | str | None) -> str:
    """Give the key of the group that has some value."""
    if value is None or value != value:
        value = _GAP
    # -0.0 is 0.0.
    return digest(f"={0.0 if value == 0 else value}")


def _migrate(state: State) -> None:
    """Convert a state of format 2, which had rows' numbers and values under `=` and each group."""
    histories = {}
    for key in [key for key in state if key.startswith("=")]:
        numbers, values = np.array(state.pop(key), float)
        entries = [numbers, numbers * np.nan, np.arange(len(numbers)), values]
        histories[digest(key)] = np.column_stack(entries).tobytes()
    if histories:
        state.update(histories=histories, is_plain=True)


def _numbers(table: Table, column: str) -> Any:
    """Give a column as numbers. Labels count as numbers if they spell them."""
    values = table[column]
    if values.dtype != object:
        return values
    read = {cell: _LABELS.read("" if cell is None else str(cell)) for cell in set(values)}
    if texts := [cell for cell, number in read.items() if number is None]:
        raise UsageError(
            f"--derive lag needs numbers, or true and false, and {column!r} holds {texts[0]!r}."
        )
    return np.fromiter(map(read.__getitem__, values), float, len(values))
