"""One output of a frozen model before its link, as a sum of parts."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.engine import Rows
from streamlearn.model.effects.timing import Ramps, Timing
from streamlearn.model.nonlinear.reading import LINEAR_NAME, Scale, Table


class Parts(NamedTuple):
    """What each part adds to each row. `entries` has one item for each of the sparse values."""

    constant: Floats
    columns: Floats
    gaps: Floats
    tails: Floats
    entries: Floats
    tables: Floats
    total: Floats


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
    tables: Sequence[Table] = ()
    slots: Mapping[Hashable, Mapping[int, int]] = field(default_factory=dict)
    offset: float = 0.0
    timing: Timing | None = None

    @np.errstate(over="ignore", invalid="ignore")
    def parts(self, rows: Rows) -> Parts:
        count, given = len(rows.numbers), np.where(np.isinf(rows.numbers), np.nan, rows.numbers)
        held, owners = given.copy(), np.repeat(np.arange(count), np.diff(rows.starts))
        for column, (low, high) in self.holds.items():
            held[:, column] = held[:, column].clip(low, high)
        numbers = np.where(held == self.codes, np.nan, held)
        columns, gaps = self.columns.at(numbers), np.isnan(numbers) * self.gaps
        tails = self.tails.at(numbers) if self.tails else numbers[:, :0]
        entries = self._entries(rows)
        linear = self.constant + (columns + gaps).sum(axis=1) + tails.sum(axis=1)
        linear += np.bincount(owners, entries, count)

        constant, tables = np.full(count, self.constant), np.ones((count, len(self.tables)))
        if not (self.tables or self.timing):
            return Parts(constant, columns, gaps, tails, entries, tables, linear)
        values = dict(zip(self.names, held.T, strict=True)) | {LINEAR_NAME: linear - self.offset}
        for at, table in enumerate(self.tables):
            shares = [self._shares(scale, values, rows, owners) for scale in table.scales]
            tables[:, at] = table.at(shares)
        if self.timing:
            factor, held_factor, added, own = self.timing.at(given)
            factors = np.where(self.timing.is_held, held_factor[:, None], factor[:, None])
            constant, columns = factor * constant + added, factors * columns + own
            gaps, tails, tables = (factor[:, None] * part for part in (gaps, tails, tables))
            entries = factor[owners] * entries
        total = constant + np.hstack([columns, gaps, tails, tables]).sum(axis=1)
        total += np.bincount(owners, entries, count)
        return Parts(constant, columns, gaps, tails, entries, tables, total)

    def _entries(self, rows: Rows) -> Floats:
        # A feature that came after the model was frozen adds nothing.
        is_known = (rows.features < len(self.weights)) & np.isfinite(rows.values)
        limits = self.limits.take(rows.features, mode="clip")
        weights = self.weights.take(rows.features, mode="clip")
        return np.where(is_known, weights * rows.values.clip(-limits, limits), 0.0)

    def _shares(
        self, scale: Scale, values: Mapping[Hashable, Floats], rows: Rows, owners: Integers
    ) -> Floats:
        slots = np.zeros(len(rows.numbers), int)
        if scale.is_numeric:
            return scale.shares(values.get(scale.name, slots * np.nan))
        for feature, slot in self.slots[scale.name].items():
            slots[owners[rows.features == feature]] = slot
        return np.eye(len(scale.points))[slots]
