"""Counts what a model is asked about but has not learnt: new levels and labels, and outliers."""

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
from streamlearn.errors import DataError
from streamlearn.features.series_keys import series_names
from streamlearn.features.space import FeatureSpace
from streamlearn.model.heads.label_head import LabelHead
from streamlearn.model.learner import Learner
from streamlearn.model.model import Model
from streamlearn.model.ranges import linear_ranges
from streamlearn.model.vetting.lacking import used_columns
from streamlearn.phrases import counted, some_of
from streamlearn.schema import Category

# A model keeps no least or greatest value, so its range is taken from the spreads.
_SPREADS = 10
_MOST_COLUMNS_TOLD = 10
_LONGEST_EXAMPLE, _LIST_WIDTH = 40, 60
_OF_NEW_LEVELS = "An unseen value adds nothing to a prediction."
_OF_NEW_SERIES = "A new series is taken to be of the mean size, until it has had a target."


class UnknownLabelsError(DataError):
    """No row has a label that the model knows. `labels` has the rows of each."""

    def __init__(self, message: str, labels: dict[str, int] | None = None):
        super().__init__(message)
        self.labels = labels


class Unfamiliar:
    """Counts, by column, the rows with a level new to a model or a number out of its range."""

    def __init__(self, model: Model):
        self._space, self._series = model.learner.space, model.learner.series
        self._key = self._series.columns if self._series else []
        self._ranges = _ranges(model.learner)
        self.rows = 0
        self.unseen_levels: Counter[Hashable] = Counter()
        self.out_of_range: Counter[Hashable] = Counter()
        self._examples: dict[Hashable, Any] = {}
        self._known_labels = model.head.labels if isinstance(model.head, LabelHead) else None
        self._labels: Counter[Any] = Counter()
        self._columns = [c for c in used_columns(model) if c not in model.derivation.replaced]
        self._taken_out = model.derivation.replaced
        # By column, the scored rows with a gap.
        self.missing: Counter[Hashable] = Counter()

    @property
    def unknown_labels(self) -> dict[str, int]:
        """The rows of each label that the model never met, the commonest first."""
        if (known := self._known_labels) is None:
            return {}
        # Beside a `positive`, any label is a negative one; but not if all are new.
        is_met = known.has if any(map(known.has_seen, self._labels)) else known.has_seen
        return {str(label): n for label, n in self._labels.most_common() if not is_met(label)}

    def add(self, block: Block) -> None:
        self.rows += len(block)
        self._add_series(block)
        block = self._read(block)
        for name in self._ranges:
            if (values := block.numbers_of(name)) is not None:
                self._add_numbers(name, values)
        for name, column in block.categories.items():
            if name not in self._key:
                self._add_levels(name, column.distinct())

    def add_scored(self, block: Block) -> None:
        """Count the labels and the gaps of some rows that were scored."""
        if isinstance(target := block.target, Categories):
            codes, counts = np.unique(target.codes, return_counts=True)
            self._labels.update(
                {target.levels[c]: int(n) for c, n in zip(codes, counts, strict=True)}
            )
        block = self._read(block.without(self._taken_out))
        for name in self._columns:
            values, texts = block.numbers_of(name), block.categories.get(name)
            if values is None and name in self._space.columns:
                values = np.full(
                    len(block), 0 if block.is_sparse else self._space.value_if_absent(name)
                )
            elif block.is_sparse:
                continue
            is_held = np.zeros(len(block), bool) if values is None else np.isfinite(values)
            is_held |= False if texts is None else texts.codes >= 0
            self.missing += Counter({name: int((~is_held).sum())})

    def check_labels(self) -> None:
        """Raise if no scored row had a label that the model knows."""
        unknown = self.unknown_labels
        if unknown and len(unknown) == len(self._labels):
            raise UnknownLabelsError(
                f"No row has a label that the model knows, so there is nothing to score. "
                f"{self._of_labels()}",
                unknown,
            )

    def _of_labels(self) -> str:
        assert self._known_labels
        found = [f"{label!r} ({counted(n, 'row')})" for label, n in self.unknown_labels.items()]
        known = [repr(str(label)) for label in self._known_labels.seen]
        return (
            f"The model never met {some_of(found, _LIST_WIDTH)}. It learnt "
            f"{some_of(known, _LIST_WIDTH) or 'no label'}. Check their spelling, and --target."
        )

    def _read(self, block: Block) -> Block:
        block = self._space.reader.read_block(block)
        if any(isinstance(column, RawTexts) for column in block.categories.values()):
            return Block(records=list(map(self._settled, block.to_records())), target=block.target)
        return block

    def cautions(self) -> list[str]:
        found = [
            f"{name!r} has a value that the model has not met, such as "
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
            found[-more:] = [f"{more:,} more columns have values that are unseen or out of range."]
        if self.unknown_labels:
            is_pooled = self._known_labels and self._known_labels.requested is not None
            counts_as = "negative" if is_pooled else "mistakes"
            found.insert(0, f"{self._of_labels()} Those rows count as {counts_as}.")
        return found

    def as_json(self) -> dict[str, dict[str, int]]:
        counts = {"unseen_levels": self.unseen_levels, "out_of_range": self.out_of_range}
        if self._known_labels:
            counts["unknown_labels"] = Counter(self.unknown_labels)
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
    """Give each centred column's usual range, stretched on any side that has learnt a tail."""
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
