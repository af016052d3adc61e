"""Looks for a panel's time and key in a model's first rows, as they are learnt."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.errors import DataWarning, UsageError
from streamlearn.features.tables import no_targets
from streamlearn.features.times import date_columns, times_in, with_dates
from streamlearn.inputs.blocks import has_target
from streamlearn.model.series.key_finding import (
    NO_KEY,
    do_repeat,
    find_key,
    hashed_cells,
    hashed_numbers,
    numbered,
    possible_keys,
)
from streamlearn.schema import Schema
from streamlearn.schema.values import TIMES, require_mapping

if TYPE_CHECKING:
    from streamlearn.model.model import Model

# The rows are judged when there are so many, and then each time that they have doubled.
_FIRST_VERDICT = 16
# So many times and rows that show no key are no panel.
_ENOUGH_TIMES, _ENOUGH_ROWS = 4, 256
_MOST_CELLS, _MOST_MAPPINGS = 2**19, 1024


class KeySearch:
    """Holds hashes of the first rows' cells, for as long as it `is_open`."""

    def __init__(self, schema: Schema, is_open: bool):
        self._schema = schema
        self.close()
        self.is_open = is_open

    def close(self) -> None:
        """Stop looking, for good."""
        self.is_open, self._rows = False, 0
        # The first row that has not been through a model's file.
        self._whole_from = 0
        self._dates: list[str] = []
        self._cells: dict[str, list[Integers]] = {}
        self._mappings: list[dict[str, Any]] = []

    @property
    def is_wanted(self) -> bool:
        """Whether it is open, and its rows are neither joined by an id nor delayed by a count."""
        schema = self._schema
        return self.is_open and not (schema.id or (schema.delay and not schema.time))

    def adopt(self, models: Sequence[Model], time: str | None, key: Sequence[str]) -> None:
        """Give the models a panel's time and key, from their next row on."""
        schema = self._schema
        self.close()
        schema.time, schema.series = time, list(key)
        for learner in (learner for model in models for learner in model.head.learners()):
            for name in filter(learner.space.is_numeric, key):
                learner.space.forget_number(name)
            learner.space.on_change()

    def conclude(self, models: Sequence[Model], time: str, key: Sequence[str], times: int) -> None:
        """Take the verdict on a table of so many `times`. If they are too few, go on looking."""
        if self.is_wanted and key:
            self.adopt(models, time, key)
        elif times >= _ENOUGH_TIMES:
            self.close()

    def pieces(self, models: Sequence[Model], block: Block) -> Iterator[slice]:
        """Cut a block where a key may be found. Learn each piece before the next is cut."""
        done, rows = 0, np.flatnonzero(_are_learnt(block) if self.is_open else [])
        if len(rows) and not self._rows:
            self._start(models, block[rows[0] : rows[0] + 1], is_table=len(block) > 1)
        while self.is_open and len(rows):
            seen, rows = np.split(rows, [self._rows_to_go()])
            yield slice(done, done := int(seen[-1]) + 1)
            self._take_mappings()
            self._take(block.take(seen))
            self._count(models, len(seen))
        if done < len(block) or not done:
            yield slice(done, len(block))

    def before_row(self, model: Model, x: Mapping[Any, Any]) -> None:
        """Look at a mapping that is about to be learnt."""
        if self._rows:
            return
        require_mapping(x)
        if self._schema.time or any(isinstance(cell, (str, *TIMES)) for _, cell in x.items()):
            unused = {self._schema.target, self._schema.weight, *self._schema.drop}
            features = {key: cell for key, cell in x.items() if key not in unused}
            self._start([model], Block(target=no_targets(1), records=[features]), is_table=False)
        else:
            self.close()

    def after_row(self, model: Model, x: Mapping[Any, Any]) -> None:
        """Take in a mapping that has been learnt."""
        if self.is_open:
            self._mappings.append({name: x.get(name) for name in self._cells})
            if len(self._mappings) >= _MOST_MAPPINGS:
                self._take_mappings()
            self._count([model], 1)

    def export(self, is_stored: bool) -> dict[str, Any] | None:
        """Give the state, or None if the search is over.

        If it `is_stored`, each column is sorted within each time, so that no row can be told.
        """
        if not self.is_open:
            return None
        cells, dates, whole_from = self._joined(), self._dates, self._whole_from
        if is_stored and self._rows:
            dates, whole_from = [self._time(cells)], self._rows
            moments = numbered(cells[dates[0]])
            kept = (name for name in cells if name in dates or name not in self._dates)
            cells = {name: cells[name][np.lexsort((cells[name], moments))] for name in kept}
        return {"cells": [*map(list, cells.items())], "dates": dates, "whole_from": whole_from}

    def restore(self, state: Mapping[str, Any] | None) -> None:
        """Take on what `export` gave."""
        self.close()
        if state is None:
            return
        self._cells = {name: [np.array(cells)] for name, cells in state["cells"]}
        self.is_open, self._whole_from = True, state["whole_from"]
        self._dates, sizes = list(state["dates"]), {len(cells) for _, cells in state["cells"]}
        self._rows = max(sizes, default=0)
        if len(sizes) > 1 or (
            self._rows and not (self._dates and {*self._dates} <= {*self._cells})
        ):
            raise ValueError("the search for a key does not fit its rows")

    def _start(self, models: Sequence[Model], row: Block, is_table: bool) -> None:
        """Choose the columns to watch. With a key that was named, only the time is wanted."""
        schema = self._schema
        if is_table:
            require_key(row, schema)
        # The learner warns of whatever is doubtful.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            row = with_dates(row, schema)
        dates = [name for name in date_columns(row, schema) if np.isfinite(times_in(row, name)[0])]
        dates = [schema.time] if schema.time else sorted(dates)
        keys = possible_keys(row, schema) if dates else []
        if not self.is_wanted:
            self.close()
        elif schema.series:
            self.adopt(models, next(iter(dates), None), schema.series)
        elif keys:
            self._dates, self._cells = dates, {name: [] for name in (*dates, *keys)}
        else:
            self.close()

    def _rows_to_go(self) -> int:
        return max(_FIRST_VERDICT, 1 << self._rows.bit_length()) - self._rows

    def _take(self, block: Block) -> None:
        for name, cells in self._cells.items():
            if name in self._dates and name not in block.categories:
                cells.append(hashed_numbers(times_in(block, name)))
            else:
                cells.append(hashed_cells(block, name))

    def _take_mappings(self) -> None:
        if mappings := self._mappings:
            self._mappings = []
            self._take(Block(target=no_targets(len(mappings)), records=mappings))

    def _joined(self) -> dict[str, Integers]:
        """Give the cells so far of the columns that may still be the time or a key."""
        self._take_mappings()
        cells = {name: np.concatenate(parts) for name, parts in self._cells.items() if parts}
        return {name: column for name, column in cells.items() if column.min() != NO_KEY}

    def _time(self, cells: Mapping[str, Integers]) -> str:
        """Choose the finest column of dates that repeat, if there is one."""
        moments = {name: numbered(cells[name]) for name in self._dates}
        return max(moments, key=lambda name: (do_repeat(moments[name]), moments[name][-1]))

    def _count(self, models: Sequence[Model], rows: int) -> None:
        """Count some more rows, and judge them all if that is due."""
        is_due = rows == self._rows_to_go()
        self._rows += rows
        if not is_due:
            return
        cells = self._joined()
        self._cells = {name: [column] for name, column in cells.items()}
        time = self._time(cells)
        for first in dict.fromkeys([0, self._whole_from]):
            moments = numbered(cells[time][first:])
            keys = {name: cells[name][first:] for name in cells if name not in self._dates}
            # The last time may be only begun, so it takes three to see two whole.
            if moments[-1] >= 2 and (key := find_key(moments, keys)):
                self.adopt(models, time, key)
                return
        has_enough = moments[-1] >= _ENOUGH_TIMES and len(moments) >= _ENOUGH_ROWS
        is_full = self._rows * len(cells) >= _MOST_CELLS
        if has_enough or is_full or not (keys and do_repeat(numbered(cells[time]))):
            self.close()


def require_key(block: Block, schema: Schema) -> None:
    """Raise if a table lacks a column of the key that was named."""
    known = block.feature_names() if schema.series else []
    for name in schema.series:
        if name not in known:
            raise UsageError.unknown("column for --series", name, map(str, known))


def _are_learnt(block: Block) -> Any:
    return has_target(block) if block.weight is None else has_target(block) & (block.weight > 0)
