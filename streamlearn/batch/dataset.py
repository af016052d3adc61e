"""Gathers blocks into one matrix, and refuses early what would not fit."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.batch.column_counts import ColumnCounts, listed
from streamlearn.batch.design import Design
from streamlearn.contracts import Block
from streamlearn.errors import DataError, PluginError
from streamlearn.inputs.blocks import size_of
from streamlearn.model.free_memory import available_memory

# A solver's time grows as the cube of this.
MOST_TERMS = 2000
# What a fit may hold at its peak: copies of the matrix, and columns and square matrices beside it.
_COPIES, _COLUMNS, _SQUARES = 4, 20, 12
_BYTES_PER_LEVEL = 200


class TooLargeError(DataError):
    """The data is too large for a batch fit. The caller suggests how to learn it online."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that have a target and a positive weight, ready for a solver."""

    design: Design
    X: Floats
    y: Floats
    weights: Floats | None
    fit_intercept: bool
    missing: dict[Hashable, int]
    cautions: list[str]

    def blocks(self) -> Iterator[Block]:
        return self.design.blocks(self.X, self.y, self.weights)


class Gatherer:
    """Collects blocks for a batch fit, and estimates the memory that it will need."""

    def __init__(self) -> None:
        self.rows = 0
        self._counts = ColumnCounts()
        self._pieces: list[Block] = []
        self._targets: list[Floats] = []
        self._weights: list[Floats | None] = []
        self._held = 0
        self._room = available_memory()

    def add(self, block: Block) -> NDArray[np.bool_]:
        """Keep the rows that have a target and a positive weight, and say which they are."""
        if not isinstance(block.target, np.ndarray):
            raise PluginError("The source gave labels, but a fit needs numbers.")
        kept = np.isfinite(block.target)
        if block.weight is not None:
            kept &= block.weight > 0
        if kept.any():
            cells = listed(block if kept.all() else block.take(np.flatnonzero(kept)))
            self.rows += len(cells)
            self._counts.add(cells)
            self._pieces.append(cells)
            self._held += size_of(cells)
            rows = slice(None) if len(cells) == len(block) else kept
            self._targets.append(block.target[rows])
            self._weights.append(None if block.weight is None else block.weight[rows])
        return kept

    def check_size(self, expected_rows: float = 0) -> None:
        """Raise `TooLargeError` if these rows, or as many like them, would be too much."""
        widths = self._counts.widths()
        if (width := widths.total()) > MOST_TERMS:
            name, most = widths.most_common(1)[0]
            cause = (
                f" The column {name!r} alone has {most:,} different values."
                if most > width / 10
                else ""
            )
            raise TooLargeError(
                f"A batch fit takes up to {MOST_TERMS:,} features, and the first {self.rows:,} "
                f"rows have {width:,}.{cause}"
            )
        rows = max(self.rows, expected_rows)
        texts = _BYTES_PER_LEVEL * sum(map(len, self._counts.levels.values()))
        gathering = self._held * rows / max(self.rows, 1) + texts + 8 * rows * width
        solving = 8 * (rows * (_COPIES * width + _COLUMNS) + _SQUARES * width**2)
        if (need := max(gathering, solving)) > self._room:
            count = f"{rows:,}" if rows == self.rows else f"about {float(f'{rows:.2g}'):,.0f}"
            raise TooLargeError(
                f"The data is too large for memory: a batch fit of {count} rows of {width:,} "
                f"features needs about {_size(need)}, and {_size(self._room)} is free."
            )

    def finish(self, fit_intercept: bool) -> Dataset:
        """Build the data set, and empty the gatherer. It must have at least one row."""
        self.check_size()
        counts, weights = self._counts, None
        if any(part is not None for part in self._weights):
            parts = zip(self._targets, self._weights, strict=True)
            weights = _joined([np.ones(len(y)) if w is None else w for y, w in parts])
        y, design = _joined(self._targets), Design(counts, fit_intercept)
        self._counts, self._targets, self._weights = ColumnCounts(), [], []
        X = design.build(self._pieces)
        return Dataset(design, X, y, weights, fit_intercept, counts.missing(), counts.cautions())


def _joined(parts: list[Floats]) -> Floats:
    return np.ascontiguousarray(parts[0], float) if len(parts) == 1 else np.concatenate(parts)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
