"""The design matrix: one column for each number, level and missing flag."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.batch.column_counts import ColumnCounts
from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.features import Level, Missing
from streamlearn.model import Coefficient
from streamlearn.model.heads.fit_head import shown_name

_CELLS_AT_ONCE = 2**18
_ROWS_SAMPLED = 2**14
# How many rows are made up to give an online model its scales, and how many of them hold a count.
_STAND_INS, _COUNT_SHARE = 2048, 0.1
# The median absolute deviation of a normal law, in standard deviations.
_NORMAL_MAD = 0.6745


def in_parts(rows: int, width: int) -> Iterator[slice]:
    """Slice a matrix's rows into parts that are small enough to copy freely."""
    size = max(_CELLS_AT_ONCE // (width + 1), 4 * width, 1)
    return (slice(first, first + size) for first in range(0, rows, size))


def some_rows(rows: int, most: int) -> Any:
    """Sample at most `most` row numbers, in order, and the same each time."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


class Design:
    """Turns rows into a matrix, and its weights into terms.

    A full set of levels adds up to the intercept, so each category has a reference level with no
    column. A level that was never seen then counts as the reference, and a gap as the median.
    """

    # For a pickle of an earlier release.
    crowded: Mapping[Hashable, int] = MappingProxyType({})

    def __init__(self, counts: ColumnCounts, fit_intercept: bool):
        self.numeric, self.identifiers = counts.numeric, counts.identifiers
        self.crowded = counts.crowded()
        self.names: list[Hashable] = list(self.numeric)
        self.references: dict[Hashable, str] = {}
        self.levels: dict[Hashable, dict[str, int]] = {}
        has_constant = fit_intercept
        for column in counts.categorical:
            reference = counts.reference(column)
            if reference is not None and has_constant:
                self.references[column] = reference
            has_constant |= reference is not None
            texts = [t for t in counts.common_levels(column) if t != self.references.get(column)]
            self.levels[column] = {text: at for at, text in enumerate(texts, len(self.names))}
            self.names += [Level(column, text) for text in texts]
        self._flagged = [at for at, name in enumerate(self.numeric) if counts.has_flag(name)]
        self._flags = slice(len(self.names), None)
        self.names += [Missing(self.numeric[at]) for at in self._flagged]
        self._positions = {name: at for at, name in enumerate(self.numeric)}
        self._is_count = np.array([counts.is_count(name) for name in self.numeric], bool)
        self._has_gaps = [counts.gaps(name) > 0 for name in self.numeric]
        self.centres, self.spreads = np.zeros(len(self.names)), np.zeros(len(self.names))

    def build(self, pieces: list[Block]) -> Floats:
        """Build the matrix of the counted rows, and measure its centres and spreads.

        It empties `pieces` as it goes, so that the rows are never held twice.
        """
        is_ready = len(pieces) == 1 and list(pieces[0].names) == self.names
        if is_ready and not any(self._has_gaps):
            X = pieces.pop().numbers.astype(float, copy=False)
        else:
            end = sum(map(len, pieces))
            X = np.zeros((end, len(self.names)))
            while pieces:
                cells = pieces.pop()
                self._write(cells, X[end - len(cells) : end])
                end -= len(cells)
        sample = some_rows(len(X), _ROWS_SAMPLED)
        for at in range(len(self.numeric)):
            self._measure(at, X[:, at] if self._has_gaps[at] else X[sample, at])
        if any(self._has_gaps):
            for rows in in_parts(*X.shape):
                self._fill_gaps(X[rows])
        self.spreads[len(self.numeric) :] = np.sqrt(X[:, len(self.numeric) :].mean(axis=0))
        return X

    def predict(self, block: Block, weights: Floats, intercept: float) -> Floats:
        """Predict a block whose text has been read."""
        predictions = np.empty(len(block))
        for rows in in_parts(len(block), len(self.names)):
            cells = block[rows]
            X = np.zeros((len(cells), len(self.names)))
            self._write(cells, X)
            self._fill_gaps(X)
            predictions[rows] = X @ weights + intercept
        return predictions

    def terms(self, weights: Floats) -> list[Coefficient]:
        """Name the weights: numbers, then each category's levels (reference first), then flags."""
        numbers = (part.tolist() for part in (weights + 0.0, self.centres, self.spreads))
        fitted = list(map(Coefficient, self.names, *numbers))
        terms = fitted[: len(self.numeric)]
        for column, levels in self.levels.items():
            if column in self.references:
                terms.append(Coefficient(Level(column, self.references[column]), 0.0, 0.0, 0.0))
            terms += [fitted[at] for at in levels.values()]
        return terms + fitted[self._flags]

    def shown(self, name: Hashable) -> Hashable:
        """Give a term's name as summaries and reports show it, which is a hash if it is rare."""
        return shown_name(name, self.crowded)

    def blocks(self, X: Floats, y: Floats, weights: Floats | None) -> Iterator[Block]:
        """Turn a matrix back into blocks, for an online model to learn from."""
        for rows in in_parts(*X.shape):
            part = X[rows]
            numbers = part[:, : len(self.numeric)].copy()
            is_gap = part[:, self._flags] > 0
            numbers[:, self._flagged] = np.where(is_gap, np.nan, numbers[:, self._flagged])
            categories = {column: self._category(column, part) for column in self.levels}
            weight, is_count = None if weights is None else weights[rows], self._is_count
            held, columns = np.nonzero(counts := numbers[:, is_count])
            starts = held.searchsorted(np.arange(len(part) + 1))
            words = list(itertools.compress(self.numeric, is_count))
            yield Block(
                target=y[rows],
                weight=weight,
                numbers=numbers[:, ~is_count],
                names=list(itertools.compress(self.numeric, ~is_count)),
                categories=categories,
                sparse=SparseRows(starts, columns, counts[held, columns], len(words), words),
            )

    def stand_ins(
        self, weights: Floats, intercept: float, error: float, rows: int
    ) -> Iterator[Block]:
        """Make up rows with the fitted rows' centres, spreads and median `error`."""
        rows = min(rows, _STAND_INS, _CELLS_AT_ONCE // (len(self.names) + 1))
        count = len(self.numeric)
        random, X = np.random.default_rng(0), np.zeros((rows, len(self.names)))
        is_present = random.random((rows, count)) < _COUNT_SHARE
        noise = np.where(
            self._is_count, is_present / _COUNT_SHARE**0.5, random.normal(size=(rows, count))
        )
        X[:, :count] = self.centres[:count] + self.spreads[:count] * noise
        # A level's or a flag's spread is the root of its share.
        shares = self.spreads[count:] ** 2
        for places in map(list, map(dict.values, self.levels.values())):
            picks = np.cumsum(shares[np.array(places, int) - count]).searchsorted(
                random.random(rows)
            )
            X[:, places] = picks[:, None] == np.arange(len(places))
        gaps = random.random((rows, len(self._flagged))) < self.spreads[self._flags] ** 2
        X[:, self._flagged] = np.where(gaps, self.centres[self._flagged], X[:, self._flagged])
        X[:, self._flags] = gaps
        y = X @ weights + intercept + random.normal(0, error / _NORMAL_MAD, rows)
        return self.blocks(X, y, None)

    def _write(self, cells: Block, X: Floats) -> None:
        """Write a block into the zeroed matrix `X`, with NaN for each gap."""
        if not cells.is_sparse:
            X[:, : len(self.numeric)] = np.where(self._is_count, 0.0, np.nan)
        places = np.array([self._positions.get(name, -1) for name in cells.names], int)
        if np.array_equal(places, np.arange(len(places))):
            X[:, : len(places)] = cells.numbers
        else:
            X[:, places[places >= 0]] = cells.numbers[:, places >= 0]
        if len(cells.sparse.values):
            sparse = cells.sparse.distinct()
            places = np.array([self._positions.get(name, -1) for name in sparse.names], int)
            sparse = sparse.where(places[sparse.columns] >= 0)
            X[sparse.rows, places[sparse.columns]] = 0.0
            np.add.at(X, (sparse.rows, places[sparse.columns]), sparse.values)
        for name, column in cells.categories.items():
            if levels := self.levels.get(name):
                column = column.distinct()
                places = np.array([*(levels.get(text, -1) for text in column.levels), -1])
                places = places[column.codes]
                X[np.flatnonzero(places >= 0), places[places >= 0]] = 1.0

    def _fill_gaps(self, X: Floats) -> None:
        numbers = X[:, : len(self.numeric)]
        is_gap = ~np.isfinite(numbers)
        X[:, self._flags] = is_gap[:, self._flagged]
        np.copyto(numbers, self.centres[: len(self.numeric)], where=is_gap)

    def _measure(self, at: int, values: Floats) -> None:
        # Halves keep the differences in range.
        halves = values[np.isfinite(values)] / 2
        centre = 0.0 if self._is_count[at] else float(np.median(halves))
        distances = abs(halves - centre)
        spread = float(np.median(distances)) / _NORMAL_MAD
        if not spread and distances.any():
            # Most rows share one value, so the others count as a level's rows do.
            others = distances[distances > 0]
            spread = float(np.median(others)) * (len(others) / len(distances)) ** 0.5
        self.centres[at], self.spreads[at] = 2 * centre, min(2 * spread, np.finfo(float).max)

    def _category(self, column: Hashable, X: Floats) -> Categories:
        texts, places = list(self.levels[column]), list(self.levels[column].values())
        codes = (X[:, places] @ np.arange(1, len(places) + 1)).astype(int)
        if column in self.references:
            return Categories(codes, [self.references[column], *texts])
        return Categories(codes - 1, texts)
