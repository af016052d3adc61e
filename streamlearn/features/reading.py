"""Applies a model's schema to the mappings and the blocks that it is given."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawLevels, RawTexts, categories_of
from streamlearn.errors import warn
from streamlearn.features.gaps import with_gaps
from streamlearn.features.loops.state import COUNTS
from streamlearn.features.plans import Meanings, NeedsCareError
from streamlearn.features.tables import read_texts, renamed
from streamlearn.schema import Category, Dates, Kind, Numbers, Schema, Text
from streamlearn.schema.values import spellings_of, split_row

if TYPE_CHECKING:
    from streamlearn.features.space import FeatureSpace

Values = dict[Hashable, float]
Levels = dict[Hashable, str]

_INDEX = re.compile(r"0|[1-9][0-9]{0,19}")
_UNNAMED = re.compile(r"column([0-9]+)")
_MOST_ZEROS = 20
_MOST_KEY_LEVELS = 2**18


class SplitRow(NamedTuple):
    """A row that has been read: its numbers, with NaN for whatever is missing, and its levels."""

    numbers: Values
    texts: Levels


class RowReader:
    """Parses mappings and blocks by the schema, and infers the kinds of new columns."""

    def __init__(self, schema: Schema, space: FeatureSpace):
        self.schema, self._space = schema, space
        self._warned: set[Hashable] = set()
        self._meanings: Meanings | None = None
        self._missing = schema.missing
        self._key_levels: dict[Hashable, dict[float, str]] = {}

    def expire(self) -> None:
        """Drop the cached meanings, after a key has changed its own."""
        self._meanings, self._key_levels = None, {}

    def split(self, x: Mapping[Any, Any], learning: bool) -> SplitRow:
        """Split a row into its numbers and its levels."""
        return self.split_known(x) or self.split_with_care(x, learning)

    def split_known(self, x: Any) -> SplitRow | None:
        """Split a row on the fast path, or return None if it needs the slow one."""
        try:
            meanings, cells = self.meanings(), tuple(x.values())
            plan = meanings.plan_for(tuple(x))
            numbers = meanings.numbers_in(plan.number_keys, plan.pick_numbers(cells))
            row = SplitRow(dict(zip(plan.number_keys, numbers, strict=True)), {})
            if plan.pick_texts:
                levels = zip(
                    plan.text_keys, meanings.levels_in(plan.pick_texts(cells)), strict=True
                )
                row.texts.update(pair for pair in levels if pair[1])
        except (NeedsCareError, AttributeError, TypeError):
            return None
        return row

    def meanings(self) -> Meanings:
        """Give what each key means. It raises `NeedsCareError` while that is still open."""
        if self._meanings is None:
            space, schema, unused = self._space, self.schema, self.unused()
            if space.released or not space.has_settled:
                raise NeedsCareError
            kinds = {key: self._kind_of(key) for key in schema.kinds.keys() & space.columns}
            spelt = {key: kind for key, kind in kinds.items() if isinstance(kind, Numbers | Dates)}
            doubtful = set[Hashable](schema._coded).difference(unused, space.texts, space.columns)
            known = space.columns if space.engine.blends else None
            self._meanings = Meanings(space.texts, unused, doubtful, spelt, schema.gaps, known)
        return self._meanings

    def split_with_care(self, x: Mapping[Any, Any], learning: bool) -> SplitRow:
        """Split any row on the slow path. If `learning`, the row may settle what a key means."""
        schema, space = self.schema, self._space
        if (unused := self.unused()) and hasattr(x, "items") and not unused.isdisjoint(x):
            x = {key: value for key, value in x.items() if key not in unused}
        times: list[Hashable] = []
        gaps = schema.gaps
        numbers, texts = split_row(x, times, gaps.has)
        if gaps.codes:
            numbers.update({key: math.nan for key, n in numbers.items() if n in gaps.codes})
        if learning and times:
            self.note_times({key: Dates._of_value(x[key]) for key in times})
        if texts:
            self._read_texts(numbers, texts, learning)
        for key in numbers.keys() & [*space.texts, *schema._coded]:
            if level := self._level_for(key, x[key], numbers[key]):
                texts[key] = level
            if level or (space.is_text(key) and math.isnan(numbers[key])):
                del numbers[key]
        return SplitRow(numbers, texts)

    def note_times(self, kinds: Mapping[Hashable, Dates | None]) -> None:
        """Take in the kinds of the dates and times in rows that are about to be learnt."""
        if any([self.schema._note_time(name, kind) for name, kind in kinds.items()]):  # noqa: C419
            self._space.on_change()

    def read_block(self, block: Block) -> Block:
        """Read a block, and give its levels the names under which they were learnt."""
        block = self.read_as_written(block)
        return self._with_released_levels(block) if self._space.released else block

    def read_as_written(self, block: Block) -> Block:
        """Match a block's columns to the model's, and read the text whose kind is settled."""
        space, gaps = self._space, self.schema.gaps
        if self.schema.missing is not self._missing:
            self._missing = self.schema.missing
            space.on_change()
        if not gaps.is_usual:
            block = replace(with_gaps(block, gaps), target=block.target)
        if block.origin and not block.is_sparse and self._knows_indices():
            block = _by_index(block)
        block = self._matched(block)
        kinds: dict[Hashable, Kind] = {}
        for name, column in block.categories.items():
            if type(column) is RawLevels:
                kinds[name] = Text()
            elif type(column) is RawTexts and not space.is_young and (kind := self._kind_of(name)):
                kinds[name] = kind
        block = read_texts(block, kinds, self._warn_stray, gaps) if kinds else block
        for name in {*space.texts, *self.schema._coded}.intersection(block.names):
            if name not in block.categories and not space.is_young:
                block = self._with_codes_as_levels(block, name)
        return block

    def is_plain(self, block: Block, learning: bool) -> bool:
        """Say whether the model agrees with the block on which columns are numbers or text."""
        space, schema = self._space, self.schema
        for name, column in block.categories.items():
            is_numeric = name not in space.texts and (
                name in schema.numeric or space.is_numeric(name)
            )
            # Text that was never learnt adds nothing to a prediction, whatever it spells.
            if is_numeric or (type(column) is RawTexts and (learning or name in space.texts)):
                return False
        coded = {*space.texts, *schema._coded}
        numbers = block.numbers[:, [at for at, name in enumerate(block.names) if name in coded]]
        entries = block.sparse.values[block.sparse.is_called(() if block.is_sparse else coded)]
        return not (np.isfinite(numbers).any() or np.isfinite(entries).any())

    def guess_kind(self, key: Hashable, cells: list[str], is_typed: bool) -> Kind | None:
        """Give the kind of some text under a key, settled or not. Nothing is noted."""
        is_numeric = self._space.has_numbers(key)
        return self._kind_of(key) or self.schema._judge_cells(key, cells, is_numeric, is_typed)

    def unused(self) -> set[Hashable]:
        """Give the keys that are no features."""
        schema = self.schema
        return {schema.target, schema.weight, *schema.drop, *schema.identifiers} - {None}

    def _with_codes_as_levels(self, block: Block, name: Hashable) -> Block:
        """Turn a text column's numbers into levels, if each that could count is one."""
        given = block.numbers[:, list(block.names).index(name)]
        numbers, codes = np.unique(given, return_inverse=True)
        levels = self._levels_for(name, numbers.tolist())
        is_asked = isinstance(block.target, np.ndarray) and np.isnan(block.target).all()
        is_other = np.isfinite(numbers) & [level is None for level in levels]
        if is_other.any() and (self._space.is_numeric(name) or not is_asked):
            return block
        block, column = block.without([name]), categories_of(levels).take(codes)
        return replace(block, categories={**block.categories, name: column})

    def _levels_for(self, name: Hashable, numbers: list[float]) -> list[str | None]:
        """Find the levels of a column's numbers. Those of a key recur, and so are remembered."""
        known = self._key_levels.setdefault(name, {}) if name in self.schema.series else {}
        levels = [known.get(number) or self._level_for(name, number, number) for number in numbers]
        if name in self.schema.series and len(known) < _MOST_KEY_LEVELS:
            find = self._space.vocabulary.level_feature
            for number, level in zip(numbers, levels, strict=True):
                if level and number not in known and find(name, level):
                    known[number] = level
        return levels

    def _level_for(self, key: Hashable, value: Any, number: float) -> str | None:
        """Find the level that a number stands for, perhaps with leading zeros or in other case.

        A frame may hold a file's codes as numbers, and a row the values of a frame's levels.
        """
        if not math.isfinite(number):
            return None
        spellings = spellings_of(value, number)
        find = self._space.vocabulary.level_feature
        for code in spellings:
            if feature := find(key, code, True):
                padded = (code.zfill(size) for size in range(len(code), len(code) + _MOST_ZEROS))
                texts = itertools.chain([code, code.lower(), code.upper()], padded)
                return next((text for text in texts if find(key, text) == feature), code)
        is_declared = key in self.schema._coded and not self._space.is_numeric(key)
        return spellings[0] if is_declared else None

    def _knows_indices(self) -> bool:
        """Say whether the model has learnt from libsvm rows or from a sparse matrix."""
        vocabulary = self._space.vocabulary
        if vocabulary.positions or not vocabulary.has_counts:
            return bool(vocabulary.positions)
        return any(
            type(name) is int for name in vocabulary.named(vocabulary.features_in(COUNTS)[:1])
        )

    def _with_released_levels(self, block: Block) -> Block:
        released, categories = self._space.released, dict(block.categories)
        assert released is not None
        for name in categories.keys() & released.columns:
            column = categories[name].distinct()
            levels = [released.level(self._space.vocabulary, name, text) for text in column.levels]
            categories[name] = replace(column, levels=levels)
        return replace(block, categories=categories)

    def _matched(self, block: Block) -> Block:
        """Drop unused columns, and match an array's 0, 1... with a file's column1, column2..."""
        space, names = self._space, [*block.names, *block.categories]
        if names and not any(space.is_text(name) or space.is_numeric(name) for name in names):
            known = [*space.columns, *space.texts]
            new_names: dict[Any, Hashable]
            if all(isinstance(name, int) for name in names):
                numbered = (m for name in known if (m := _UNNAMED.fullmatch(str(name))))
                new_names = dict(enumerate(m[0] for m in sorted(numbered, key=lambda m: int(m[1]))))
            else:
                new_names = {f"column{at + 1}": at for at in known if isinstance(at, int)}
                new_names |= {str(at): at for at in new_names.values()}
            if new_names:
                block = renamed(block, new_names)
        unused, may_have_any = self.unused(), len(block.sparse.values) and not block.is_sparse
        return block.without(unused) if may_have_any or not unused.isdisjoint(names) else block

    def _kind_of(self, key: Hashable) -> Kind | None:
        """Give the kind of a key's text, if that is settled."""
        if self._space.is_text(key):
            return Text()
        kind = self.schema.kinds.get(key)
        is_known = isinstance(kind, Dates) or (isinstance(kind, Numbers) and kind.unit is not None)
        return kind if is_known and self._space.has_numbers(key) else None

    def _read_texts(self, numbers: Values, texts: Levels, learning: bool) -> None:
        schema, space = self.schema, self._space
        young_row = space.engine.rows if learning and space.is_open else None
        is_typed = any(map(math.isfinite, numbers.values()))
        for key, text in list(texts.items()):
            is_numeric = not space.is_text(key) and space.has_numbers(key)
            is_open = young_row is not None and key in schema._samples
            kind = None if is_open else self._kind_of(key)
            if type(text) is Category and not is_numeric and key not in schema.numeric:
                kind = Text()
            elif kind is None and learning:
                kind = schema._judge_cell(key, text, young_row, is_numeric, is_typed)
                space.on_change()
            elif kind is None:
                kind = schema._judge_cells(key, [text], is_numeric, is_typed)
            del texts[key]
            if not isinstance(kind, Text):
                value = kind.read(text) if kind else math.nan
                # Learning this row may yet show that the column is text.
                if value is None and (learning or not (space.is_open and key in schema._samples)):
                    self._warn_stray(key, text)
                numbers[key] = math.nan if value is None else value
                continue
            if learning and not space.is_text(key):
                space.forget_number(key)
            if (level := schema.gaps.level(text)) is None:
                numbers[key] = math.nan
            else:
                texts[key] = level

    def _warn_stray(self, key: Hashable, text: str) -> None:
        if key not in self._warned:
            self._warned.add(key)
            warn_of_stray(key, text)


def _by_index(block: Block) -> Block:
    """Rename features such as "12" to 12, as a model of libsvm rows or a matrix knows them."""
    spelt = (name for name in block.feature_names() if isinstance(name, str))
    return renamed(block, {name: int(name) for name in spelt if _INDEX.fullmatch(name)})


def warn_of_stray(key: Hashable, text: str) -> None:
    warn(f"The numeric feature {key!r} holds the text {text[:60]!r}, which counts as missing.")
