"""Splits a frozen margin among the input columns."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.engine import Rows
from streamlearn.model.effects.margin import Margin, Parts
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import LINEAR_NAME, TermTable
from streamlearn.model.reasons.inputs import NO_COLUMN, InputColumns
from streamlearn.model.reasons.typical import MarginMeans, timing_means

# Beside the range of the knots: a linear prediction so near one has no secant to it.
_ROUNDING = 1e-9


class Reasons(NamedTuple):
    """Each row's `effects`, which with `typical` add up to its margin.

    `codes` give each effect's place among the `names`. The columns come first, and are the same in
    every row. Then come the row's own sparse features, padded with effects of 0.
    """

    names: list[Hashable]
    codes: Integers
    effects: Floats
    typical: float

    def beside(self, name: Hashable, effects: Floats) -> Reasons:
        """Give these reasons with one more effect for each row."""
        codes = np.column_stack([self.codes, np.full(len(effects), len(self.names))])
        effects = np.column_stack([self.effects, effects])
        return Reasons([*self.names, name], codes, effects, self.typical)


class Splitter:
    """Splits a margin: a column gets its weights, its shape, and half of each of its pairs.

    With its share of the bend, which is the shape over the linear prediction, that is its Shapley
    value against the learnt rows, as far as the model remembers those.
    """

    def __init__(
        self, named: NamedLoop, margin: Margin, typical: MarginMeans, inputs: InputColumns
    ):
        self._inputs, self._timing = inputs, margin.timing
        self._steady = replace(margin, tables=typical.tables, timing=None)
        # Neither the linear prediction nor a column that has been cut is among these.
        self._columns = {name: inputs.number(name) for name in [*margin.names, *margin.slots]}
        self._means = self._by_column(typical.columns, typical.features)
        level_means = self._by_column(0 * typical.columns, typical.features)
        variances = self._by_column(typical.column_variances, typical.feature_variances)
        self._variances = (variances - level_means**2).clip(min=0.0)
        self.typical = margin.constant + float(self._means.sum())
        self.typical += sum(float(table.values) for table in typical.tables[-1:])
        if self._timing:
            self._timed_means, self.typical = timing_means(named.loop, self._timing, self.typical)

    @np.errstate(over="ignore", invalid="ignore")
    def split(self, rows: Rows, name: Callable[[Integers], Sequence[Hashable]]) -> Reasons:
        """Split the margins of some rows. `name` names any sparse features that are asked of it."""
        parts = self._steady.parts(rows)
        reasons = self._linear(rows, parts, name)
        effects = reasons.effects
        for shape in (table for table in self._steady.tables if table.name == LINEAR_NAME):
            effects += self._bend(parts, effects, shape)
        for table, added in zip(self._steady.tables, parts.tables.T, strict=True):
            for scale in table.scales:
                if scale.name in self._columns:
                    effects[:, self._columns[scale.name]] += added / len(table.scales)
        if self._timing:
            self._add_timing(rows, parts, effects)
        return reasons

    def _by_column(self, dense: Floats, sparse: Floats) -> Floats:
        inputs, width = self._inputs, len(self._inputs.columns)
        sums = np.bincount(inputs.sparse - NO_COLUMN, sparse, width - NO_COLUMN)[-NO_COLUMN:]
        return np.asarray(sums + np.bincount(inputs.dense, dense, width), float)

    def _linear(
        self, rows: Rows, parts: Parts, name: Callable[[Integers], Sequence[Hashable]]
    ) -> Reasons:
        """Give each column's linear effect less its mean. A lone count is measured from 0."""
        inputs, count, width = self._inputs, len(rows.numbers), len(self._means)
        counted = np.flatnonzero(parts.entries)
        owners = np.repeat(np.arange(count), np.diff(rows.starts))[counted]
        features, added = rows.features[counted], parts.entries[counted]
        codes, names = inputs.sparse[features], dict(inputs.columns)
        distinct, places = np.unique(features[codes == NO_COLUMN], return_inverse=True)
        found = [names.setdefault(inputs.source_of(own), len(names)) for own in name(distinct)]
        codes[codes == NO_COLUMN] = np.array(found, int)[places]

        # A row's lone counts go after the columns, each name once.
        is_lone, places = codes >= width, codes.copy()
        pairs, pair = np.unique(owners[is_lone] * len(names) + codes[is_lone], return_inverse=True)
        lone_rows, lone_codes = np.divmod(pairs, len(names) or 1)
        lone_places = width + np.arange(len(pairs)) - lone_rows.searchsorted(lone_rows)
        places[is_lone], length = lone_places[pair], lone_places.max(initial=width - 1) + 1
        all_codes = np.tile(np.arange(length).clip(max=len(names) - 1), (count, 1))
        all_codes[lone_rows, lone_places] = lone_codes

        effects = _sums(owners, places, added, (count, length))
        effects += self._spread(inputs.dense, parts.columns + parts.gaps, length)
        if tails := self._steady.tails:
            effects += self._spread(inputs.dense[tails.columns], parts.tails, length)
        effects[:, :width] -= self._means
        return Reasons(list(names), all_codes, effects, self.typical)

    @staticmethod
    def _spread(columns: Integers, added: Floats, length: int) -> Floats:
        """Add up the columns of `added` under the input columns that they belong to."""
        return _sums(np.arange(len(added))[:, None], columns, added, (len(added), length))

    def _bend(self, parts: Parts, linear: Floats, shape: TermTable) -> Floats:
        """Share out the `shape` over the linear prediction, and its half of each pair with it.

        Each column gets its linear effect times the mean secant from the learnt rows to this one.
        What that leaves is due to those rows' own spread, and so goes by the columns' variances.
        """
        curves = np.tile(shape.values, (len(linear), 1))
        for table in (table for table in self._steady.tables if len(table.scales) == 2):
            first, second = (scale.name for scale in table.scales)
            if LINEAR_NAME in (first, second):
                is_turned = first == LINEAR_NAME
                values, other = (table.values.T, second) if is_turned else (table.values, first)
                for slots, shares in parts.places[other]:
                    curves += values[slots] * (shares[:, None] / 2)
        rows, knots = np.arange(len(linear)), np.array(shape.scales[0].points[:-1])
        bend = np.sum([curves[rows, at] * share for at, share in parts.places[LINEAR_NAME]], axis=0)
        runs = (parts.total - parts.tables.sum(axis=1) - self._steady.offset)[:, None] - knots
        runs[abs(runs) <= _ROUNDING * np.ptp(knots)] = np.inf
        slopes = ((bend[:, None] - curves[:, :-1]) / runs) @ shape.mass[:-1] / shape.mass.sum()
        variances = linear**2
        variances[:, : len(self._variances)] = self._variances
        shares = variances / variances.sum(axis=1, keepdims=True)
        shares[~np.isfinite(shares).all(axis=1)] = 1 / max(shares.shape[1], 1)
        left = bend - slopes * linear.sum(axis=1)
        return np.asarray(slopes[:, None] * linear + left[:, None] * shares)

    def _add_timing(self, rows: Rows, parts: Parts, effects: Floats) -> None:
        """Scale the effects as the time stage does, and add its trend, seasons and slopes."""
        timing, dense = self._timing, self._inputs.dense
        assert timing is not None
        numbers = np.where(np.isinf(rows.numbers), np.nan, rows.numbers)
        factor, held_factor, constant, own = timing.at(numbers)
        own += (held_factor - factor)[:, None] * timing.is_held * parts.columns
        total = factor * parts.total + constant + own.sum(axis=1)
        effects *= factor[:, None]
        means = timing.applies(numbers)[:, None] * self._timed_means
        effects += self._spread(dense, own - means, effects.shape[1])
        # The rest comes of a gap that turns the stage off, or else of the clock's own curve.
        if len(needed := timing.ramps.columns):
            causes = dense[needed[timing.lacks(numbers)[:, needed].argmax(axis=1)]]
            effects[np.arange(len(causes)), causes] += total - self.typical - effects.sum(axis=1)


def _sums(rows: Integers, columns: Integers, added: Floats, shape: tuple[int, int]) -> Floats:
    cells = (rows * shape[1] + columns).ravel()
    return np.bincount(cells, added.ravel(), shape[0] * shape[1]).reshape(shape).astype(float)
