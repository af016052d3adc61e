"""Which names are dense columns, which are counts, and which hold text."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.engine import Engine, Rows, StoppedError
from streamlearn.engine.memory import copied
from streamlearn.errors import warn
from streamlearn.features.loops.state import COUNTS, WINDOW_ROWS
from streamlearn.features.reading import RowReader
from streamlearn.features.recurrence import Window, columns_among, window_end
from streamlearn.features.released_names import ReleasedNames
from streamlearn.features.vocabulary import Vocabulary, disguised
from streamlearn.schema import Dates, Schema
from streamlearn.schema.values import in_order

# Every row pays for every column, so keys that come and go must not pile up as columns.
_COLUMNS_PER_KEY = 4
_MOST_FORECASTERS = 10_000
# As in `note:word` and `tags=red`.
_WORD_OR_TAG = re.compile("[:=]")


class FeatureSpace:
    """The names of one engine's features. `on_change` hears when a key changes its meaning."""

    def __init__(
        self, engine: Engine, schema: Schema, max_features: int, on_change: Callable[[], None]
    ):
        self.engine, self._on_change = engine, on_change
        self.columns: dict[Hashable, int] = {}
        # The keys that hold text, with their groups. Any other number under one is a count.
        self.texts: dict[Hashable, int] = {}
        # The columns whose whole numbers are levels as well.
        self.ids: list[Hashable] = []
        self.vocabulary = Vocabulary(engine.first_feature, max_features)
        self.released: ReleasedNames | None = None
        self.window = Window()
        self.reader = RowReader(schema, self)

    @property
    def is_open(self) -> bool:
        """Whether so few rows have been learnt that a text column's kind may still change."""
        return self.engine.rows < WINDOW_ROWS

    @property
    def is_young(self) -> bool:
        """Whether so few rows have been learnt that a column may still turn out to be a count."""
        return self.is_open if self.engine.scales_features else not self.engine.rows

    @property
    def has_settled(self) -> bool:
        """Whether a known key keeps its meaning, whatever the next row is."""
        return not self.is_young and not self.reader.schema._samples

    @property
    def is_hashing(self) -> bool:
        """Whether the model was saved in an earlier format, with a table of hashed weights."""
        return self.released is not None and self.released.is_hashing

    @property
    def weighs_sparse(self) -> bool:
        """Whether levels and counts get weights. In a tuning-free blend only forecasters do."""
        return not (self.engine.blends and self.engine.scales_features)

    def on_change(self) -> None:
        """Expire every cached plan, after a key has changed its meaning."""
        self.reader.expire()
        self._on_change()

    def is_numeric(self, key: Hashable) -> bool:
        return key in self.columns or bool(self.vocabulary.number_feature(key))

    def has_numbers(self, key: Hashable) -> bool:
        """Say whether a key has held a number. Unlike in `is_numeric`, gaps do not count."""
        if key in self.columns:
            return self.engine.has_held_a_number(self.columns[key])
        return bool(self.vocabulary.number_feature(key))

    def is_text(self, key: Hashable) -> bool:
        return key in self.texts

    def kinds(self) -> tuple[list[str], list[str]]:
        """List the numeric and the text columns that a file could have."""
        numeric = [key for key in self.columns if isinstance(key, str) and self.has_numbers(key)]
        return numeric, [key for key in self.texts if isinstance(key, str)]

    def value_if_absent(self, key: Hashable) -> float:
        """Give a column's value in a mapping that lacks it."""
        is_flag = getattr(self.reader.schema.kinds.get(key), "is_flag", False)
        is_gap = self.engine.blends or (self.engine.scales_features and not is_flag)
        return math.nan if is_gap else 0.0

    def missing(self) -> dict[Hashable, int]:
        """Count, for each name that has had gaps, the learnt rows in which it had one."""
        dense, sparse = self.engine.missing()
        features, with_level = sparse.nonzero()[0], self.vocabulary.counted("rows")
        counts = dict(zip(self.vocabulary.named(features), sparse[features].tolist(), strict=True))
        texts = (key for key in self.texts if key not in self.reader.unused())
        counts |= {key: self.engine.loops[0].distinct_rows - with_level[key] for key in texts}
        counts |= zip(self.columns, dense.tolist(), strict=True)
        return {name: count for name, count in counts.items() if count > 0}

    def add_texts(self, keys: Iterable[Hashable]) -> None:
        """Take some keys for text columns, as a level of each is about to be learnt."""
        for key in keys:
            if key not in self.texts and (group := self.vocabulary.group_of(key)):
                self.texts[key] = group
                if not self.weighs_sparse:
                    warn(f"A blend weighs only numbers, so the text column {key!r} adds nothing.")
                self.on_change()

    def add_ids(self, keys: Iterable[Hashable]) -> None:
        """Give each whole number in some columns a level, beside the column's weight."""
        self.ids += [key for key in keys if key not in self.ids and self.vocabulary.group_of(key)]
        self._set_columns(list(self.columns))

    def forget_number(self, key: Hashable) -> None:
        """Drop the numeric feature of a key that has turned out to hold text."""
        if key in self.columns:
            self._cut_columns([key])
        elif feature := self.vocabulary.number_feature(key):
            with self.engine.changing():
                if self.engine.scales_features:
                    self.engine.cut_feature(feature, 0.0)
                self.vocabulary.retire(feature)
                self._set_columns(list(self.columns))

    def declare_positions(self, width: int) -> None:
        """Reserve consecutive features for the columns of a sparse matrix, if they fit."""
        vocabulary = self.vocabulary
        if not (self.columns or vocabulary.positions) and vocabulary.has_room_for_positions(width):
            with self.engine.changing():
                self.engine.declare(vocabulary.take_positions(width))
                self.on_change()

    def new_forecasters(self, numbers: Mapping[Hashable, float]) -> list[Hashable]:
        """List the forecasters among a row's numbers for which a blend has no column yet."""
        new = (key for key in numbers if self.engine.blends and self._may_forecast(key))
        keys = in_order(key for key in new if _is_forecast(numbers[key], _is_word(key)))
        return keys[: _MOST_FORECASTERS - len(self.columns)]

    @contextlib.contextmanager
    def adding_forecasters(self, keys: list[Hashable]) -> Iterator[None]:
        """Add columns for the row that is learnt meanwhile, and take them back if it is refused."""
        states = [copied(loop.state(with_derived=True)) for loop in self.engine.loops if keys]
        self._add_columns(keys)
        try:
            yield
        except StoppedError:
            with self.engine.changing():
                self._cut_columns(keys)
                self.engine.put_back(states)
            raise

    def rows_before_newcomer(self, block: Block, learnt: NDArray[np.bool_]) -> int:
        """Count a block's rows before the first of those `learnt` that has a new forecaster."""
        if not self.engine.blends or block.is_sparse or not learnt.any():
            return len(block)
        if learnt[0] and not self.columns:
            return 0
        # With its other columns as sparse entries, all that could be new is in one place.
        sparse = block.with_columns([n for n in block.names if not self._may_forecast(n)]).sparse
        new = {name for name in sparse.names if self._may_forecast(name)}
        is_word = sparse.is_called(set(filter(_is_word, new)))
        rows = sparse.rows[sparse.is_called(new) & _is_forecast(sparse.values, is_word)]
        return int(rows[learnt[rows]].min(initial=len(block)))

    def guess_columns(self, keys: Collection[Hashable]) -> None:
        """Make columns of the first row's numeric keys, and drop those that early rows lack."""
        if self.engine.blends:
            return
        if not self.engine.rows:
            # A numeric step never drops a column, and a column's name is saved.
            if not self.engine.scales_features:
                keys = [key for key in keys if not _is_word(key)]
            self._add_columns(in_order(key for key in keys if key not in self.columns))
            return
        absent, flags = [key for key in self.columns if key not in keys], self.vocabulary.flags
        self._cut_columns(cut := [k for k in absent if not self.window.looks_measured(flags[k])])
        for key in cut:
            # Flags are saved by name, and these keys may be the first row's words.
            flags[disguised(key)] = flags.pop(key)

    def watch(self, rows: Rows, learnt: Integers, has_records: bool) -> None:
        """Record the rows just `learnt`. When due, turn counts into columns and evict features."""
        table, now = self.vocabulary.table, self.engine.rows
        end = window_end(now - len(learnt))
        is_watched = self.engine.scales_features and not (self.is_hashing or self.engine.blends)
        if is_watched and end - WINDOW_ROWS < now <= end and (has_records or now <= WINDOW_ROWS):
            self._add_to_window(rows, learnt[end - WINDOW_ROWS - now :])
        if now >= end and self.window.parts:
            last = learnt[-1]
            numbers = (
                np.isfinite(rows.numbers[last]).sum() + rows.starts[last + 1] - rows.starts[last]
            )
            self._judge_window(_COLUMNS_PER_KEY * int(numbers) + WINDOW_ROWS)
        if table["is_full"]:
            self._evict()
        table["quiet_until"] = window_end(now) - WINDOW_ROWS

    def export(self, is_stored: bool = False) -> dict[str, Any]:
        """Give the state as plain containers. If it `is_stored`, it lacks the rare names."""
        return {
            "columns": list(self.columns),
            "texts": list(self.texts),
            "ids": list(self.ids),
            "vocabulary": self.vocabulary.export(is_stored),
            "released": self.released and self.released._asdict(),
            "window": dict(zip(("features", "values"), self.window.joined(), strict=True)),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Restore the result of `export`, after the engine's. Raise ValueError if it is invalid."""
        self.vocabulary = vocabulary = Vocabulary.restored(state["vocabulary"])
        columns, window = state["columns"], state["window"]
        if len(set(columns)) < len(columns) or not vocabulary.flags.keys() >= set(columns):
            raise ValueError("a column is repeated, or has no flag")
        features, values = window["features"], window["values"]
        if features.shape != values.shape or ((features < 0) | (features >= vocabulary.size)).any():
            raise ValueError("the window does not fit")
        self.window.add(features, values)
        self.texts = {key: vocabulary.groups[key] for key in state["texts"]}
        self.ids = list(dict.fromkeys(state["ids"]))
        self.released = state["released"] and ReleasedNames(**state["released"])
        self._set_columns(columns)

    def _may_forecast(self, key: Hashable) -> bool:
        """Say whether a number under `key` may be a new forecast. A time is none."""
        schema = self.reader.schema
        if key in self.columns or key in self.texts or len(self.columns) >= _MOST_FORECASTERS:
            return False
        if key == schema.time or isinstance(schema.kinds.get(key), Dates):
            return False
        return key not in self.reader.unused()

    def _add_to_window(self, rows: Rows, learnt: Integers) -> None:
        """Record rows in the window. A column that may yet be dropped goes under its flag's id."""
        for row in learnt.tolist():
            entries = slice(rows.starts[row], rows.starts[row + 1])
            self.window.add(rows.features[entries], rows.values[entries])
        if self.is_young:
            flags = np.array(list(map(self.vocabulary.flags.get, self.columns)), np.int64)
            self.window.add(np.tile(flags, len(learnt)), rows.numbers[learnt].ravel())

    def _judge_window(self, most_columns: int) -> None:
        """Make columns of the counts that have behaved as such."""
        vocabulary, (features, values) = self.vocabulary, self.window.joined()
        self.window.parts.clear()
        is_count = vocabulary.groups_of(features) == COUNTS
        is_count &= ~np.isin(features, list(vocabulary.flags.values()))
        if not (typical := columns_among(features[is_count], values[is_count])):
            return
        found = dict(zip(vocabulary.named(list(typical), reveals=True), typical, strict=True))
        # A name that was too long to keep leads back to no feature.
        keys = [key for key in in_order(found) if vocabulary.number_feature(key) == found[key]]
        keys = keys[: max(most_columns - len(self.columns), 0)]
        with self.engine.changing():
            for key in keys:
                self.engine.cut_feature(found[key], typical[found[key]])
                vocabulary.retire(found[key])
            self._add_columns(keys)

    def _evict(self) -> None:
        table = self.vocabulary.table
        is_first = not table["next_eviction"]
        with self.engine.changing():
            self.engine.forget(self.vocabulary.evict(self.engine.pinned_features()))
            self.window.parts.clear()
        if is_first:
            warn(
                f"The limit of {table['limit']:,} sparse features was reached. The rarest and "
                "stalest now give way to new ones. Drop any column of identifiers, or raise "
                "max_features (--max-features)."
            )

    def _add_columns(self, keys: list[Hashable]) -> None:
        if keys:
            with self.engine.changing():
                flags = [self.vocabulary.flag_of(key) for key in keys]
                self.engine.reserve(self.vocabulary.size)
                self.engine.add_columns(flags)
                self._set_columns([*self.columns, *keys])

    def _cut_columns(self, keys: list[Hashable]) -> None:
        if keys:
            with self.engine.changing():
                self.engine.cut_columns([self.columns.pop(key) for key in keys])
                self._set_columns(list(self.columns))

    def _set_columns(self, keys: list[Hashable]) -> None:
        self.columns = {key: column for column, key in enumerate(keys)}
        self.texts = {key: group for key, group in self.texts.items() if key not in self.columns}
        self.ids = [key for key in self.ids if key in self.columns]
        self.vocabulary.set_columns(keys)
        self.vocabulary.set_ids({self.columns[k]: self.vocabulary.groups[k] for k in self.ids})
        self.on_change()


def _is_word(key: Hashable) -> bool:
    return isinstance(key, str) and bool(_WORD_OR_TAG.search(key))


def _is_forecast(number: Any, is_word: Any) -> Any:
    """Tell forecasts from gaps and from words, whose value is 1. It also takes arrays."""
    return np.isfinite(number) & np.logical_not(is_word & (number == 1))
