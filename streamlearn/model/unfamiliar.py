"""Counts what a model is asked about but has not learnt: new levels, and values far out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories
from streamlearn.contracts.parts import RawTexts
from streamlearn.engine.saved_state import saved_state
from streamlearn.engine.series_state import UNNAMED_SERIES
from streamlearn.features.series_keys import series_names
from streamlearn.features.space import FeatureSpace
from streamlearn.model.learner import Learner
from streamlearn.model.model import Model
from streamlearn.model.ranges import linear_ranges
from streamlearn.phrases import counted
from streamlearn.schema import Category

# A model keeps no least or greatest value, so its range is taken from the spreads.
_SPREADS = 10
_MOST_COLUMNS_TOLD = 10
_LONGEST_EXAMPLE = 40
_OF_NEW_LEVELS = "An unseen level adds nothing to a prediction."
_OF_NEW_SERIES = "A new series is taken to be of the mean size, until it has had a target."


class Unfamiliar:
    """By column, the rows with a level that `model` has not met, or a number out of its range."""

    def __init__(self, model: Model):
        self._space, self._series = model.learner.space, model.learner.series
        self._key = self._series.columns if self._series else []
        self._ranges = _ranges(model.learner)
        self.rows = 0
        self.unseen_levels: Counter[Hashable] = Counter()
        self.out_of_range: Counter[Hashable] = Counter()
        self._examples: dict[Hashable, Any] = {}

    def add(self, block: Block) -> None:
        self.rows += len(block)
        self._add_series(block)
        block = self._space.reader.read_block(block)
        if any(isinstance(column, RawTexts) for column in block.categories.values()):
            block = Block(records=list(map(self._settled, block.to_records())), target=block.target)
        for name in self._ranges:
            if (values := block.numbers_of(name)) is not None:
                self._add_numbers(name, values)
        for name, column in block.categories.items():
            if name not in self._key:
                self._add_levels(name, column.distinct())

    def cautions(self) -> list[str]:
        found = [
            f"{name!r} has a level that the model has not met, such as "
            f"{self._examples[name][:_LONGEST_EXAMPLE]!r}, in {self._share(count)}. "
            + (_OF_NEW_SERIES if name == self._key_name else _OF_NEW_LEVELS)
            for name, count in self.unseen_levels.most_common()
        ]
        found += [
            f"{name!r} is far out of the range that the model learnt from, at values such as "
            f"{self._examples[name]:.10g}, in {self._share(count)}. Check its unit and its codes."
            for name, count in self.out_of_range.most_common()
        ]
        if (more := len(found) - _MOST_COLUMNS_TOLD) > 1:
            found[-more:] = [f"{more:,} more columns have unseen levels or values out of range."]
        return found

    def as_json(self) -> dict[str, dict[str, int]]:
        counts = {"unseen_levels": self.unseen_levels, "out_of_range": self.out_of_range}
        return {key: {str(name): n for name, n in rows.items()} for key, rows in counts.items()}

    def _share(self, count: int) -> str:
        return f"{count:,} of {counted(self.rows, 'row')}"

    def _settled(self, x: dict[Any, Any]) -> dict[Any, Any]:
        """Read a row's text as the numbers or the levels that the model takes it for."""
        numbers, texts = self._space.reader.split(x, learning=False)
        return numbers | {name: Category(text) for name, text in texts.items()}

    @property
    def _key_name(self) -> str:
        return ", ".join(map(str, self._key))

    def _add_series(self, block: Block) -> None:
        if self._series:
            numbers = self._series.numbers(block, np.zeros(len(block), bool))
            if len(new := np.flatnonzero(numbers == UNNAMED_SERIES)):
                [name] = series_names(block.take(new[:1]), self._key)
                self._count(self.unseen_levels, self._key_name, len(new), ", ".join(name))

    def _add_numbers(self, name: Hashable, values: Floats) -> None:
        low, high = self._ranges[name]
        if len(far := values[np.isfinite(values) & ((values < low) | (values > high))]):
            self._count(self.out_of_range, name, len(far), float(far[0]))

    def _add_levels(self, name: Hashable, column: Categories) -> None:
        uses = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
        for level, count in zip(column.levels, uses.tolist(), strict=True):
            if count and is_unseen(self._space, name, level):
                self._count(self.unseen_levels, name, count, level)

    def _count(self, counts: Counter[Hashable], name: Hashable, rows: int, example: Any) -> None:
        counts[name] += rows
        self._examples.setdefault(name, example)


def is_unseen(space: FeatureSpace, name: Hashable, text: str) -> bool:
    """Say whether a level of a text column is new. One that was hashed cannot be told."""
    if space.is_hashing or not space.is_text(name):
        return False
    return not space.vocabulary.level_feature(name, text, respells=True)


def _ranges(learner: Learner) -> dict[Hashable, tuple[float, float]]:
    """For each centred column. A side on which far values were learnt reaches as its tail does."""
    if learner.engine.blends or not learner.engine.scales_features:
        return {}
    coefficients = learner.coefficients()
    columns, first_tail = len(coefficients.columns), len(coefficients) - len(coefficients.tails)
    reach = np.where(coefficients.spreads > 0, _SPREADS * coefficients.spreads, np.inf)[
        :columns, None
    ]
    ranges = coefficients.centres[:columns, None] + reach * [-1, 1]
    of_tails = (
        linear_ranges(saved_state(learner.loop), coefficients)[first_tail:]
        if len(coefficients.tails)
        else ()
    )
    for tail, (low, high) in zip(coefficients.tails.tolist(), of_tails, strict=True):
        known = ranges[tail // 2]
        known[:] = min(known[0], low), max(known[1], high)
    return dict(zip(coefficients.columns, map(tuple, ranges.tolist()), strict=True))
