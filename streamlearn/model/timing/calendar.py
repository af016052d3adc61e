"""Finds the calendar columns derived from the clock, and the effects learnt for them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories
from streamlearn.engine.time_state import DAY
from streamlearn.errors import StreamlearnError
from streamlearn.features import Level
from streamlearn.model.coefficients import Coefficients
from streamlearn.model.model import Model
from streamlearn.model.nonlinear.reading import TermTable
from streamlearn.model.timing.clock import Clock

Cells = Mapping[Hashable, Categories | Floats]

# In days since 1970: the starts of 2001 and 2002, which are no leap years. The first is a Monday.
FIRST_DAY, _SECOND_YEAR, DAYS_IN_YEAR = 11_323, 11_688, 365


class Calendar:
    """The derived columns that repeat every week, and those that repeat every year."""

    def __init__(self, model: Model, clock: Clock):
        self._model, self._clock = model, clock
        self.weekly: list[Hashable] = []
        self.yearly: list[Hashable] = []
        days = np.arange(FIRST_DAY, _SECOND_YEAR + DAYS_IN_YEAR)
        for name, column in self.at(days * DAY - clock.zone).items():
            cells = column.codes if isinstance(column, Categories) else column
            if np.all(cells < 0 if isinstance(column, Categories) else np.isnan(cells)):
                continue
            if _repeats(cells, 7):
                self.weekly.append(name)
            elif _repeats(cells, DAYS_IN_YEAR):
                self.yearly.append(name)

    def at(self, times: Floats) -> Cells:
        """Derive the clock's columns at some times."""
        block = Block(numbers=times[:, None], names=[self._clock.name], target=times * np.nan)
        reader = self._model.learner.space.reader
        try:
            return self._model.derivation.parts_of(self._clock.name, block, reader)
        except StreamlearnError:
            # A plugin that needs the other columns too has no season of the clock alone.
            return {}


def effect_of(
    cells: Cells, rows: int, coefficients: Coefficients, tables: Sequence[TermTable]
) -> tuple[Floats, np.ndarray]:
    """Give what some columns add to each row, and whether all its levels have been learnt."""
    weights = {own.name: own.weight for own in coefficients.at(coefficients.positions_of(cells))}
    total, is_known = np.zeros(rows), np.ones(rows, bool)
    values: dict[Hashable, Sequence[object]] = {}
    for name, column in cells.items():
        if isinstance(column, Categories):
            own = [weights.get(Level(name, text), np.nan) for text in column.levels]
            added = np.array([*own, 0.0]).take(column.codes)
            is_known &= ~np.isnan(added)
            values[name] = np.array([*column.levels, None], object).take(column.codes).tolist()
        else:
            added, values[name] = weights.get(name, 0.0) * column, column.tolist()
        total += np.nan_to_num(added)
    for table in tables:
        if is_over(table, list(cells)):
            total += table.at([scale.shares(values[scale.name]) for scale in table.scales])
    return total, is_known


def is_over(table: TermTable, columns: Sequence[Hashable]) -> bool:
    """Say whether a term has no columns but these."""
    return bool(table.scales) and all(scale.name in columns for scale in table.scales)


def _repeats(cells: np.ndarray, period: int) -> bool:
    return bool(np.allclose(cells[period:], cells[:-period], atol=1e-6, equal_nan=True))
