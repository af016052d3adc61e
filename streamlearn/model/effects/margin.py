"""One output of a frozen model before its link, as a sum of parts."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.engine import Rows
from streamlearn.engine.stages.blend import LEAST_WEIGHT
from streamlearn.model.effects.timing import Ramps, Timing
from streamlearn.model.nonlinear.reading import LINEAR_NAME, TermTable

# Where some rows lie along a table's scale: one or two slots, each with the rows' shares in it.
Place = list[tuple[Integers, Floats]]
Places = Mapping[Hashable, Place]


class Parts(NamedTuple):
    """What each part adds to each row. `entries` has one item for each of the sparse values."""

    constant: Floats
    columns: Floats
    gaps: Floats
    tails: Floats
    entries: Floats
    tables: Floats
    total: Floats
    places: Places


@dataclass(frozen=True, kw_only=True)
class Margin:
    """A constant, plus a part for each dense column, gap, tail, sparse feature and table.

    Parameters
    ----------
    names, columns, gaps
        For each dense column: its name, its ramp from the centre, and what a gap in it adds.
    holds
        The range, for some columns that came in order, in which the ramps and tables see them.
    codes
        The value, for some columns of a model of format 1, that the ramps take for a gap.
    weights, limits
        By sparse feature's number: its weight, and the greatest size that its value counts as.
    slots
        For each category that a table is over, the slot of each of its features.
    offset
        The part of the `constant` that a table over the linear prediction does not see.
    blends
        Whether the columns are forecasters. Those of a row then share the weight of its gaps.
    timing
        What the time stage makes of all the rest.
    """

    constant: float
    names: Sequence[Hashable]
    columns: Ramps
    gaps: Floats
    weights: Floats
    limits: Floats
    tails: Ramps | None = None
    holds: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    codes: Floats | float = math.nan
    tables: Sequence[TermTable] = ()
    slots: Mapping[Hashable, Mapping[int, int]] = field(default_factory=dict)
    offset: float = 0.0
    blends: bool = False
    timing: Timing | None = None

    @np.errstate(over="ignore", invalid="ignore")
    def parts(self, rows: Rows) -> Parts:
        """Compute what each part adds to each of some rows."""
        count, given = len(rows.numbers), np.where(np.isinf(rows.numbers), np.nan, rows.numbers)
        held, owners = given.copy(), np.repeat(np.arange(count), np.diff(rows.starts))
        for column, (low, high) in self.holds.items():
            held[:, column] = held[:, column].clip(low, high)
        numbers = np.where(held == self.codes, np.nan, held)
        columns, gaps = self.columns.at(numbers), np.isnan(numbers) * self.gaps
        if self.blends:
            distances = np.where(np.isnan(numbers), 0.0, numbers - self.columns.origins)
            columns = self.awake_weights(numbers) * distances
        tails = self.tails.at(numbers) if self.tails else numbers[:, :0]
        entries = self._entries(rows)
        linear = self.constant + (columns + gaps).sum(axis=1) + tails.sum(axis=1)
        linear += np.bincount(owners, entries, count)

        constant, tables = np.full(count, self.constant), np.ones((count, len(self.tables)))
        if not (self.tables or self.timing):
            return Parts(constant, columns, gaps, tails, entries, tables, linear, {})
        values = dict(zip(self.names, held.T, strict=True)) | {LINEAR_NAME: linear - self.offset}
        places = self._places(values, rows, owners)
        for at, table in enumerate(self.tables):
            tables[:, at] = _read_off(table, places)
        if self.timing:
            factor, held_factor, added, own = self.timing.at(given)
            factors = np.where(self.timing.is_held, held_factor[:, None], factor[:, None])
            constant, columns = factor * constant + added, factors * columns + own
            gaps, tails, tables = (factor[:, None] * part for part in (gaps, tails, tables))
            entries = factor[owners] * entries
        total = constant + np.hstack([columns, gaps, tails, tables]).sum(axis=1)
        total += np.bincount(owners, entries, count)
        return Parts(constant, columns, gaps, tails, entries, tables, total, places)

    def awake_weights(self, forecasts: Floats) -> Floats:
        """Give a blend's weights in each of some rows: renormalised, and 0 for a sleeper."""
        weights = self.columns.weights
        awake = np.isfinite(forecasts) * (weights + LEAST_WEIGHT)
        totals = awake.sum(axis=1, keepdims=True).clip(min=LEAST_WEIGHT)
        return np.asarray(weights.sum() * awake / totals)

    def _entries(self, rows: Rows) -> Floats:
        # A feature that came after the model was frozen adds nothing.
        is_known = (rows.features < len(self.weights)) & np.isfinite(rows.values)
        limits = self.limits.take(rows.features, mode="clip")
        weights = self.weights.take(rows.features, mode="clip")
        return np.where(is_known, weights * rows.values.clip(-limits, limits), 0.0)

    def _places(self, values: Mapping[Hashable, Floats], rows: Rows, owners: Integers) -> Places:
        count, places = len(rows.numbers), dict[Hashable, Place]()
        roles = self._roles.take(rows.features, axis=0, mode="clip")
        slots, found = np.zeros((len(self.slots), count), int), np.flatnonzero(roles[:, 1])
        slots[roles[found, 0], owners[found]] = roles[found, 1]
        for name, own in zip(self.slots, slots, strict=True):
            places[name] = [(own, np.ones(count))]
        for scale in (scale for table in self.tables for scale in table.scales):
            if scale.name not in places:
                numbers, gap = values.get(scale.name, np.full(count, np.nan)), len(scale.points) - 1
                between = np.interp(numbers, scale.points[:-1], np.arange(gap))
                share, low = np.modf(np.where(np.isfinite(numbers), between, gap))
                low = low.astype(int)
                places[scale.name] = [(low, 1 - share), (np.minimum(low + 1, gap), share)]
        return places

    @functools.cached_property
    def _roles(self) -> NDArray[np.int16]:
        """Give each feature's category among `slots`, and its slot. A later feature has none."""
        roles = np.zeros((len(self.weights) + 1, 2), np.int16)
        for category, slots in enumerate(self.slots.values()):
            roles[list(slots), 0], roles[list(slots), 1] = category, list(slots.values())
        return roles


def _read_off(table: TermTable, places: Places) -> Floats | float:
    """Interpolate a table at each row's place."""
    cells = itertools.product(*(places[scale.name] for scale in table.scales))
    return sum(
        math.prod(share for _, share in cell) * table.values[tuple(slot for slot, _ in cell)]
        for cell in cells
    )
