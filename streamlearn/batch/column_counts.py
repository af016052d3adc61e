"""Counts what each column holds, and decides from that which terms the model has."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from streamlearn.contracts import Block, SparseRows
from streamlearn.contracts.parts import RawLevels
from streamlearn.features import Level
from streamlearn.features.listing import FEW_NAMES
from streamlearn.features.recurrence import MEASURED_VALUES, is_identifier
from streamlearn.phrases import some_of
from streamlearn.schema import Gaps
from streamlearn.schema.values import in_order

# A weight that only one row bears on would fit that row exactly, however wrong it is.
LEAST_ROWS = 2
# Rows with no level of their own are the reference only if there are this many, and this share.
_REFERENCE_ROWS, _REFERENCE_SHARE = 10, 0.01
_LIST_WIDTH = 80


def listed(block: Block) -> Block:
    """Keep only a block's features, and take any text from Python for levels."""
    categories = {
        name: (c.cleaned(Gaps()) if isinstance(c, RawLevels) else c).distinct()
        for name, c in block.categories.items()
    }
    return replace(block, categories=categories, carried={}, faults=(), lines=None, zones={})


class ColumnCounts:
    """How many numbers, levels and gaps each column has had in the rows so far."""

    def __init__(self) -> None:
        self.rows = 0
        self.levels: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
        self._numbers: Counter[Hashable] = Counter()  # finite ones
        self._texts: Counter[Hashable] = Counter()
        self._stated: Counter[Hashable] = Counter()  # numbers and gaps, among entries
        self._common_levels: Counter[Hashable] = Counter()
        self._tabular: dict[Hashable, None] = {}
        self._sparse_rows = 0
        self._values: defaultdict[Hashable, set[float]] = defaultdict(set)

    def add(self, cells: Block) -> None:
        """Count the rows of a block that `listed` gave."""
        self.rows += len(cells)
        self._sparse_rows += len(cells) * cells.is_sparse
        self._tabular.update(dict.fromkeys(cells.names))
        finite = np.isfinite(cells.numbers)
        counts = [len(cells)] * len(cells.names) if finite.all() else finite.sum(axis=0).tolist()
        self._numbers.update(dict(zip(cells.names, counts, strict=True)))
        self._add_entries(cells.sparse.distinct(), cells.is_sparse)
        for name, column in cells.categories.items():
            codes, levels = column.codes, list(column.levels)
            sizes, known = np.bincount(codes[codes >= 0]), self.levels[name]
            self._texts[name] += int(sizes.sum())
            for code in np.flatnonzero(sizes).tolist():
                before = known[levels[code]]
                known[levels[code]] = after = before + int(sizes[code])
                self._common_levels[name] += before < LEAST_ROWS <= after

    @property
    def numeric(self) -> list[Hashable]:
        """The numeric columns. One with both numbers and text goes by the majority."""
        names = [*self._tabular, *in_order(n for n in self._stated if n not in self._tabular)]
        return [name for name in names if self._numbers[name] >= max(self._texts[name], 1)]

    @property
    def categorical(self) -> list[Hashable]:
        return [name for name in self._textual() if not self._is_identifier(name)]

    @property
    def identifiers(self) -> list[Hashable]:
        return list(filter(self._is_identifier, self._textual()))

    def is_count(self, name: Hashable) -> bool:
        """Say whether a feature is 0, and not missing, in a row that lacks it."""
        if name in self._tabular or self._stated[name] + self._texts[name] == self.rows:
            return False
        return len(self._values.get(name, ())) < MEASURED_VALUES

    def gaps(self, name: Hashable) -> int:
        if self._texts[name] > self._numbers[name]:
            return self.rows - self._texts[name]
        if self.is_count(name):
            return self._stated[name] - self._numbers[name]
        return max(self.rows - self._sparse_rows, self._stated[name]) - self._numbers[name]

    def has_flag(self, name: Hashable) -> bool:
        return self.gaps(name) >= LEAST_ROWS and not self.is_count(name)

    def missing(self) -> dict[Hashable, int]:
        return {
            name: gaps for name in {**self._numbers, **self._texts} if (gaps := self.gaps(name))
        }

    def common_levels(self, name: Hashable) -> list[str]:
        return sorted(text for text, rows in self.levels[name].items() if rows >= LEAST_ROWS)

    def reference(self, name: Hashable) -> str | None:
        """Choose the level whose weight is 0: the commonest, or None if enough rows have none."""
        levels, counts = self.common_levels(name), self.levels[name]
        others = self.rows - sum(counts[text] for text in levels)
        if others >= max(_REFERENCE_ROWS, _REFERENCE_SHARE * self.rows):
            return None
        return max(levels, key=counts.__getitem__, default=None)

    def crowded(self) -> dict[Hashable, int]:
        """Count the rows of each level, and of each word or tag, that is one of many."""
        words = [name for name in self.numeric if isinstance(name, str) and self.is_count(name)]
        rows: dict[Hashable, int] = {}
        if len(words) > FEW_NAMES:
            rows |= {word: self._numbers[word] for word in words}
        for name in self.categorical:
            if len(counts := self.levels[name]) > FEW_NAMES:
                rows |= {Level(name, text): counts[text] for text in self.common_levels(name)}
        return rows

    def widths(self) -> Counter[Hashable]:
        """Count the most matrix columns that each input column can need."""
        numeric = (n for n, count in self._numbers.items() if count >= max(self._texts[n], 1))
        widths = Counter({name: 1 + self.has_flag(name) for name in numeric})
        widths.update({name: self._common_levels[name] for name in self.categorical})
        return widths

    def cautions(self) -> list[str]:
        found, lone = [], []
        for name in self._textual():
            if self._is_identifier(name):
                found.append(
                    f"The column {name!r} has a new value in nearly every row, as an identifier "
                    "would, so it was left out."
                )
            elif rare := len(self.levels[name]) - self._common_levels[name]:
                lone.append(f"{rare:,} in {name!r}")
        if lone:
            where = some_of(lone, _LIST_WIDTH)
            found.append(f"Values that occur in one row only get no weight: {where}.")
        for name in {**self._numbers, **self._texts}:
            numbers, texts = self._numbers[name], self._texts[name]
            if numbers and texts:
                found.append(
                    f"The column {name!r} holds both numbers ({numbers:,}) and text ({texts:,}). "
                    f"The {'text counts' if numbers >= texts else 'numbers count'} as missing."
                )
            elif not numbers and not texts:
                found.append(f"The column {name!r} has no values, so it was left out.")
        return found

    def _textual(self) -> list[Hashable]:
        return [name for name, count in self._texts.items() if count > self._numbers[name]]

    def _is_identifier(self, name: Hashable) -> bool:
        return is_identifier(len(self.levels[name]), self._texts[name])

    def _add_entries(self, entries: SparseRows, is_sparse: bool) -> None:
        columns, values, names = entries.columns, entries.values, entries.names
        finite = np.isfinite(values)
        for counter, counted in ((self._stated, columns), (self._numbers, columns[finite])):
            counts = np.bincount(counted, minlength=len(names)).tolist()
            counter.update(dict(zip(names, counts, strict=True)))
        if not is_sparse:
            unsure = np.array([len(self._values[name]) < MEASURED_VALUES for name in names], bool)
            watched = finite & unsure[columns]
            for column, value in zip(columns[watched].tolist(), values[watched], strict=True):
                if len(seen := self._values[names[column]]) < MEASURED_VALUES:
                    seen.add(value)
