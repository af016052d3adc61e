"""Which names are dense columns and which are sparse features, and rows in those terms."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine import Engine, Rows
from streamlearn.engine.dictionary_state import WINDOW_ROWS
from streamlearn.engine.state import PROMPT
from streamlearn.features.names import SparseNames
from streamlearn.features.reading import RowReader
from streamlearn.features.recurrence import Window
from streamlearn.schema import Schema
from streamlearn.schema.values import in_order

# Every row pays for every column, so keys that come and go must not pile up as columns.
_COLUMNS_PER_KEY = 4


class FeatureSpace:
    """The names of one engine's features. `on_change` hears when the columns change."""

    def __init__(
        self, engine: Engine, schema: Schema, max_features: int, on_change: Callable[[], None]
    ):
        self.engine = engine
        self.reader = RowReader(schema, self)
        self.columns: dict[Hashable, int] = {}
        self.names = SparseNames(engine.first_feature, max_features)
        self.window = Window()
        self.missing_text: Counter[Hashable] = Counter()
        self.on_change = on_change

    @property
    def is_open(self) -> bool:
        """True in the first rows, while a dictionary's text may be judged anew."""
        return self.engine.rows < WINDOW_ROWS

    @property
    def is_young(self) -> bool:
        """True in the first rows, while a column may still turn out to be a count."""
        return self.is_open if self.engine.scales_features else not self.engine.rows

    @property
    def is_blank(self) -> bool:
        has_names = self.columns or self.names.size > self.engine.first_feature
        return not (self.engine.rows or has_names or self.reader.schema._samples)

    @property
    def is_steady(self) -> bool:
        """Whether a row of known columns can be learnt with no bookkeeping."""
        return not self.window.rows and self.has_settled

    @property
    def has_settled(self) -> bool:
        """Whether a known key keeps its meaning, whatever the next row is."""
        return not self.is_young and not self.reader.schema._samples

    def is_numeric(self, key: Hashable) -> bool:
        return key in self.columns or bool(self.names.known_number(key))

    def has_numbers(self, key: Hashable) -> bool:
        """Unlike `is_numeric`, false for a column that has held only gaps."""
        if key in self.columns:
            return self.engine.has_held_a_number(self.columns[key])
        return bool(self.names.known_number(key))

    def is_text(self, key: Hashable) -> bool:
        return key in self.names.levels and not self.is_numeric(key)

    def kinds(self) -> tuple[list[str], list[str]]:
        """The numeric and the text columns that a file could have."""
        numeric = [key for key in self.columns if isinstance(key, str) and self.has_numbers(key)]
        text = [key for key in self.names.levels if isinstance(key, str) and self.is_text(key)]
        return numeric, text

    def value_if_absent(self, key: Hashable) -> float:
        """For a column that a dictionary lacks."""
        is_flag = getattr(self.reader.schema.kinds.get(key), "is_flag", False)
        return math.nan if self.engine.scales_features and not is_flag else 0.0

    def forget_number(self, key: Hashable) -> None:
        """The key has turned out to hold text."""
        self.missing_text[key] = self.missing().get(key, 0)
        self.window.values.pop(key, None)
        if key in self.columns:
            self._cut_columns([key])
        elif self.engine.scales_features and key in self.names.numeric:
            self.engine.cut_feature(self.names.numeric[key], 0.0)
        self.names.numeric.pop(key, None)
        self.on_change()

    def declare_positions(self, width: int) -> None:
        """Expect the columns of a sparse matrix."""
        if not self.columns and (features := self.names.take_positions(width)):
            self.engine.declare(features)
            self.on_change()

    def start_with(self, keys: Iterable[Hashable]) -> None:
        """Make columns of the numbers in the first row, or in the first table."""
        self._add_columns(in_order(key for key in keys if key not in self.columns))

    def watch_table(self, names: Sequence[Hashable], rows: NDArray[np.float64]) -> None:
        """After those `rows` of a first table were learnt."""
        for row in rows.tolist():
            self._watch(dict(zip(names, row, strict=True)), len(names), was_young=True)

    def run_row(
        self,
        x: Mapping[Any, Any],
        target: float,
        weight: float,
        is_record: bool = True,
        ticket: int = PROMPT,
    ) -> float:
        """Predict a row, and learn it if `weight` is positive. It is a record, or from a matrix."""
        learning, engine, outline = weight > 0, self.engine, self.names.outline
        numbers, texts = self.reader.split(x, learning)
        # Without scaling, a column is only a faster home for a number, which a matrix can't use.
        is_young = learning and self.is_young and (engine.scales_features or is_record)
        if is_young:
            self._correct_first_guess(numbers)
        counts = {key: value for key, value in numbers.items() if key not in self.columns}

        features, values = self._entries(counts, texts, learning)
        engine.reserve(self.names.size)
        absent = self.value_if_absent if is_record else lambda _: 0.0
        dense = [numbers[key] if key in numbers else absent(key) for key in self.columns]
        pack, sizes = engine.packer(len(values)), (len(dense), len(values))
        prediction = engine.run_packed(
            pack(*sizes, target, weight, ticket, *dense, *features, *values)
        )
        if math.isnan(prediction):
            engine.check()
        # A matrix's rows are judged only while the model is young, wherever its blocks end.
        if learning and (is_young or is_record):
            self._watch(numbers if is_young else counts, len(numbers), is_young)
        if learning and self.reader.schema._samples:
            if not self.is_open:
                self.reader.schema._samples.clear()
            self.on_change()
        if self.names.outline != outline:
            self.on_change()
        return prediction

    def encode_rows(self, rows: Iterable[Mapping[Any, Any]], are_records: bool = True) -> Rows:
        """Number the features of some rows, and learn nothing."""
        absent = self.value_if_absent if are_records else lambda _: 0.0
        dense, starts, features, values = [], [0], list[int](), list[float]()
        for x in rows:
            numbers, texts = self.reader.split(x, learning=False)
            dense.append([numbers.pop(k) if k in numbers else absent(k) for k in self.columns])
            own_features, own_values = self._entries(numbers, texts, learning=False)
            features += own_features
            values += own_values
            starts.append(len(values))
        matrix = np.array(dense, float).reshape(len(dense), len(self.columns))
        return Rows(matrix, np.array(starts), np.array(features, int), np.array(values, float))

    def count_gap(self, key: Hashable) -> None:
        """Of a key that has no feature to count it."""
        if key in self.missing_text or len(self.missing_text) < self.names.size:
            self.missing_text[key] += 1

    def judge_window(self, row_size: int) -> None:
        """If the window is full, make columns of the keys that have behaved as such."""
        if self.window.rows == WINDOW_ROWS:
            typical = self.window.columns()
            self.window.restart()
            if typical:
                self._promote(typical, _COLUMNS_PER_KEY * row_size + WINDOW_ROWS)

    def missing(self) -> dict[Hashable, int]:
        """For each name that has had gaps, the number of learnt rows in which it had one."""
        dense, sparse = self.engine.missing()
        counts = self.missing_text.copy()
        counts.update(dict(zip(self.columns, dense.tolist(), strict=True)))
        if len(features := sparse.nonzero()[0]):
            counts.update(
                dict(zip(self.names.named(features), sparse[features].tolist(), strict=True))
            )
        return dict(+counts)

    def export(self, borrows: bool = False) -> dict[str, Any]:
        watched = [[key, list(self.window.values[key])] for key in in_order(self.window.values)]
        return {
            "columns": list(self.columns),
            "names": self.names.export(borrows),
            "window": {"rows": self.window.rows, "values": watched},
            "missing_text": [list(item) for item in self.missing_text.items()],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        if len(set(state["columns"])) < len(state["columns"]):
            raise ValueError("a column is repeated")
        self.names = SparseNames.restored(state["names"])
        self.window.restart(state["window"]["rows"], state["window"]["values"])
        self.missing_text = Counter(dict(state["missing_text"]))
        self._set_columns(state["columns"])

    def _entries(
        self, counts: dict[Hashable, float], texts: dict[Hashable, str], learning: bool
    ) -> tuple[list[int], list[float]]:
        names, features, values = self.names, [], []
        keys, gaps = in_order(counts), {}
        if not math.isfinite(sum(counts.values())):
            # With no number to go by, a key may as well be a category.
            gaps = {k: 0 for k in keys if not (math.isfinite(counts[k]) or names.known_number(k))}
            keys = [key for key in keys if key not in gaps]
        for key, feature in zip(keys, names.of_numbers(keys, learning), strict=True):
            if feature:
                features.append(feature)
                values.append(counts[key])
        for key in gaps if learning else ():
            self.count_gap(key)
        for key in in_order(texts):
            if feature := names.of_level(key, texts[key], learning):
                features.append(feature)
                values.append(1.0)
        return features, values

    def _correct_first_guess(self, numbers: dict[Hashable, float]) -> None:
        if self.engine.rows == 0:
            self.start_with(numbers)
        else:
            absent = [key for key in self.columns if key not in numbers]
            self._cut_columns([key for key in absent if not self.window.looks_measured(key)])

    def _watch(self, numbers: dict[Hashable, float], row_size: int, was_young: bool) -> None:
        # Without scaling, a column and a count are the same thing.
        if self.engine.scales_features:
            # A gap under any other name may belong to a category.
            self.window.add({k: v for k, v in numbers.items() if v == v or self.is_numeric(k)})
        self.judge_window(row_size)
        if was_young:
            self.on_change()

    def _promote(self, typical: dict[Hashable, float], most_columns: int) -> None:
        keys = in_order(key for key in typical if self.names.known_number(key))
        keys = [key for key in keys if key not in self.columns]
        keys = keys[: max(most_columns - len(self.columns), 0)]
        for key in keys:
            self.engine.cut_feature(self.names.known_number(key), typical[key])
            self.names.numeric.pop(key, None)
        self._add_columns(keys)

    def _add_columns(self, keys: list[Hashable]) -> None:
        if keys:
            with self.engine.changing():
                flags = [self.names.of_flag(key) for key in keys]
                self.engine.reserve(self.names.size)
                self.engine.add_columns(flags)
                self._set_columns([*self.columns, *keys])

    def _cut_columns(self, keys: list[Hashable]) -> None:
        if keys:
            with self.engine.changing():
                self.engine.cut_columns([self.columns.pop(key) for key in keys])
                self._set_columns(list(self.columns))

    def _set_columns(self, keys: list[Hashable]) -> None:
        self.columns = {key: column for column, key in enumerate(keys)}
        self.on_change()
