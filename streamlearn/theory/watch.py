"""Looks for the first row that contradicts what a guarantee assumes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import InitVar, dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.contracts.block import place_of
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.inputs.blocks import has_target
from streamlearn.theory.domain import norm_name, norms
from streamlearn.theory.guarantees import Guarantee

# Rows that were scaled to a bound may pass it by rounding.
_SLACK = 1 + 1e-9


@dataclass(kw_only=True)
class Watch:
    """Checks rows against a guarantee's assumptions, and keeps the first `breach`.

    `columns` is the most features allowed, for a map that must know them all from the start. The
    totals are those of `|x|` and `|y|` over the `rows` so far.
    """

    promised: InitVar[Guarantee]
    norm: float
    fit_intercept: bool
    columns: int | None
    rows: int = 0
    feature_total: float = 0.0
    target_total: float = 0.0
    names: list[str] = field(default_factory=list)
    breach: str | None = None

    def __post_init__(self, promised: Guarantee) -> None:
        self._horizon, self._limits = promised.rows, promised._limits
        self._last_lines: dict[str, int] = {}

    def see(self, block: Block) -> None:
        if self.breach is None and len(block):
            found = [
                *self._out_of_turn(block),
                *self._not_learnt_plainly(block),
                *self._large_targets(block),
                *self._large_features(block),
                *self._new_features(block),
            ]
            if found:
                row, problem = min(found, key=lambda pair: pair[0])
                place = place_of(block, row)
                where = f"row {self.rows + row + 1:,}" + (f" ({place})" if place else "")
                self.breach = f"{where} {problem}"
        self.rows += len(block)

    def _out_of_turn(self, block: Block) -> Iterator[tuple[int, str]]:
        if self.rows + len(block) > self._horizon:
            yield self._horizon - self.rows, f"is past the {self._horizon:,} rows planned for"
        if block.lines is not None:
            file = os.path.realpath(block.origin)
            if block.lines[0] < self._last_lines.get(file, 0):
                yield 0, "was read before, and no theorem covers a second pass"
            self._last_lines[file] = int(block.lines[-1])

    def _not_learnt_plainly(self, block: Block) -> Iterator[tuple[int, str]]:
        for fault in block.faults:
            if fault.skipped:
                yield fault.row, "was skipped, and the theorem takes every row"
                break
        for row in _first(~has_target(block)):
            yield row, "has no target, and the theorem takes every row"
        if block.weight is not None:
            for row in _first(block.weight != 1):
                yield row, f"has the sample weight {block.weight[row]:g}, which no theorem covers"

    def _large_targets(self, block: Block) -> Iterator[tuple[int, str]]:
        if isinstance(block.target, Categories):
            return
        sizes, limits = abs(_present(block.target)), self._limits
        for row in _first(sizes > limits.target * _SLACK):
            yield row, f"has the target {block.target[row]:.6g}, beyond ±{limits.target:.6g}"
        totals = _running(self.target_total, sizes)
        self.target_total = float(totals[-1])
        for row in _first(totals > limits.target_total):
            yield row, self._mean_too_large("size of the targets", totals, row)

    def _large_features(self, block: Block) -> Iterator[tuple[int, str]]:
        sizes, limits, norm = self._sizes(block), self._limits, norm_name(self.norm)
        for row in _first(sizes > limits.feature * _SLACK):
            size = f"{sizes[row]:.6g}"
            if self.fit_intercept:
                size += " with the intercept's 1"
            limit = f"the assumptions allow {limits.feature:.6g}"
            yield row, f"has an {norm} norm of {size}, where {limit}"
        totals = _running(self.feature_total, sizes)
        self.feature_total = float(totals[-1])
        for row in _first(totals > limits.feature_total):
            yield row, self._mean_too_large(f"{norm} norm", totals, row)

    def _mean_too_large(self, measure: str, totals: Floats, row: int) -> str:
        mean = totals[row] / (self.rows + row + 1)
        return f"brings the mean {measure} to {mean:.4g}, far more than --mu1 allows"

    def _sizes(self, block: Block) -> Floats:
        """Compute each row's norm as the textbook loop sees it: a level is a 1, and a gap a 0."""
        parts = [np.full(len(block), float(self.fit_intercept))]
        parts += [(column.codes >= 0).astype(float) for column in block.categories.values()]
        parts += [norms(_present(block.numbers), self.norm)] if block.names else []
        parts.append(_sparse_norms(block.sparse, self.norm))
        return norms(np.column_stack(parts), self.norm)

    def _new_features(self, block: Block) -> Iterator[tuple[int, str]]:
        if self.columns is None:
            return
        known = set(self.names)
        for row, name in _arrivals(block):
            if name in known:
                continue
            if self.rows + row:
                yield row, f"brings the feature {name!r}, but this map needs them all from row 1"
                return
            if len(known) == self.columns:
                yield row, f"has more features than the {self.columns:,} stated"
                return
            known.add(name)
            self.names.append(name)


def _arrivals(block: Block) -> Iterator[tuple[int, str]]:
    """Yield each feature's name with the row at which the model first meets it, in row order."""
    sparse, columns = block.sparse, block.names
    if not sparse.names and sparse.width <= DEFAULT_MAX_FEATURES:
        sparse, columns = SparseRows.empty(len(block)), [*columns, *range(sparse.width)]
    yield from ((0, str(name)) for name in columns)
    sparse = sparse.distinct()
    firsts = sparse.rows[np.unique(sparse.columns, return_index=True)[1]].tolist()
    arrivals = list(zip(firsts, map(str, sparse.names), strict=True))
    for name, column in block.categories.items():
        column = column.distinct()
        for code, row in zip(*np.unique(column.codes, return_index=True), strict=True):
            if code >= 0:
                arrivals.append((int(row), f"{name}={column.levels[code]}"))
    yield from sorted(arrivals)


def _sparse_norms(matrix: SparseRows, exponent: float) -> Floats:
    count, values = len(matrix.starts) - 1, abs(_present(matrix.values))
    rows, largest = matrix.rows, np.zeros(count)
    np.maximum.at(largest, rows, values)
    if exponent == math.inf:
        return largest
    powers = (values / np.where(largest > 0, largest, 1.0)[rows]) ** exponent
    sizes: Floats = largest * np.bincount(rows, powers, count) ** (1 / exponent)
    return sizes


def _running(total: float, sizes: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return total + np.cumsum(sizes)


def _present(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def _first(is_at_fault: NDArray[np.bool_]) -> list[int]:
    return [int(is_at_fault.argmax())] if is_at_fault.any() else []
