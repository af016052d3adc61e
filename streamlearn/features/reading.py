"""Applies a model's schema to the dictionaries and frames that Python gives it."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawLevels, RawTexts
from streamlearn.errors import warn
from streamlearn.features.gaps import with_gaps
from streamlearn.features.tables import read_texts, renamed
from streamlearn.schema import Category, Dates, Kind, Numbers, Schema, Text
from streamlearn.schema.values import TIMES, number_in, split_row

if TYPE_CHECKING:
    from streamlearn.features.space import FeatureSpace

Values = dict[Hashable, float]
Texts = dict[Hashable, str]

_INDEX = re.compile(r"0|[1-9][0-9]{0,19}")
_UNNAMED = re.compile(r"column([0-9]+)")


class RowReader:
    def __init__(self, schema: Schema, space: FeatureSpace):
        self.schema, self._space = schema, space
        self._warned: set[Hashable] = set()
        self._gaps = schema.gaps

    def split(self, x: Mapping[Any, Any], learning: bool) -> tuple[Values, Texts]:
        """A row's numbers, with NaN for whatever is missing, and its levels."""
        schema, space = self.schema, self._space
        if schema.target or schema.weight or schema.drop or schema.identifiers:
            x = self._without_unused(x)
        times: list[Hashable] = []
        gaps = schema.gaps
        numbers, texts = split_row(x, times, gaps.has)
        if gaps.codes:
            numbers.update({key: math.nan for key, n in numbers.items() if n in gaps.codes})
        for key in times if learning else ():
            schema._note_time(key, Dates._of_value(x[key]))
        if texts:
            self._read_texts(numbers, texts, learning)
        for key in numbers.keys() & [*space.names.levels, *schema.categorical]:
            # A frame may hold a file's codes as numbers.
            spelt = repr(numbers[key]).removesuffix(".0")
            spelt = space.names.respelt(key, spelt)
            is_declared = key in schema.categorical and not space.is_numeric(key)
            if (is_declared and math.isfinite(numbers[key])) or (
                space.is_text(key) and spelt in space.names.levels[key]
            ):
                texts[key] = spelt
                del numbers[key]
        if texts and not learning:
            texts = {key: space.names.respelt(key, text) for key, text in texts.items()}
        return numbers, texts

    def read_block(self, block: Block) -> Block:
        """Match a table's columns to the model's, and read the text whose kind is settled."""
        if (gaps := self.schema.gaps) is not self._gaps:
            self._gaps = gaps
            self._space.on_change()
        if not gaps.is_usual:
            block = replace(with_gaps(block, gaps), target=block.target)
        names = self._space.names
        if block.origin and (names.positions or type(next(iter(names.numeric), None)) is int):
            block = block if block.is_sparse else _by_index(block)
        block = self._matched(block)
        kinds: dict[Hashable, Kind] = {}
        for name, column in block.categories.items():
            if not isinstance(column, RawTexts):
                kinds |= {name: Text()} if isinstance(column, RawLevels) else {}
            elif not self._space.is_young and (kind := self._settled_kind(name)):
                kinds[name] = kind
        if kinds:
            block = read_texts(block, kinds, self._warn_stray, gaps)
        is_asked = isinstance(block.target, np.ndarray) and np.isnan(block.target).all()
        return self._respelt(block) if is_asked and block.categories else block

    def unused(self) -> set[Hashable]:
        """The keys that are no features."""
        schema = self.schema
        return {schema.target, schema.weight, *schema.drop, *schema.identifiers} - {None}

    def spelt_numbers(self, x: Mapping[Any, Any]) -> Values:
        """The numeric columns' dates and text, as far as reading them changes nothing."""
        read, columns, gaps = {}, self._space.columns, self.schema.gaps
        for key, cell in x.items():
            if type(cell) is float or key not in columns:
                continue
            if isinstance(cell, str):
                kind = self._settled_kind(key)
                number = kind.read(cell) if isinstance(kind, Numbers | Dates) else None
                number = math.nan if gaps.has(cell) else number
                if number is not None:
                    read[key] = number
            elif isinstance(cell, TIMES) and self.holds_dates(key):
                read[key] = number_in(key, cell)
        return read

    def holds_dates(self, key: Hashable) -> bool:
        """Whether it is a settled column of dates, to which seconds mean the same as a date."""
        is_settled = key in self._space.columns and not self.schema._samples
        return is_settled and isinstance(self.schema.kinds.get(key), Dates)

    def level_in(self, key: Hashable, text: str) -> str | None:
        """The level that a text column's cell names, if any."""
        is_known = text in self._space.names.levels.get(key, ())
        level = text if is_known else self.schema.gaps.level(text)
        return None if level is None else str(level)

    def _respelt(self, block: Block) -> Block:
        respelt = self._space.names.respelt
        categories = {
            name: replace(column, levels=[respelt(name, level) for level in column.levels])
            for name, own in block.categories.items()
            for column in [own.distinct()]
        }
        return replace(block, categories=categories)

    def _without_unused(self, x: Mapping[Any, Any]) -> Mapping[Any, Any]:
        unused = self.unused()
        if not hasattr(x, "items") or unused.isdisjoint(x):
            return x
        return {key: value for key, value in x.items() if key not in unused}

    def _matched(self, block: Block) -> Block:
        """An array's columns are 0, 1...; a file calls them so in text, or column1, column2..."""
        space, names = self._space, [*block.names, *block.categories]
        if names and not any(space.is_numeric(name) or space.is_text(name) for name in names):
            known = [*space.columns, *space.names.levels]
            new_names: dict[Any, Hashable]
            if all(isinstance(name, int) for name in names):
                numbered = (m for name in known if (m := _UNNAMED.fullmatch(str(name))))
                new_names = dict(enumerate(m[0] for m in sorted(numbered, key=lambda m: int(m[1]))))
            else:
                new_names = {f"column{at + 1}": at for at in known if isinstance(at, int)}
                new_names |= {str(at): at for at in new_names.values()}
            if new_names:
                block = renamed(block, new_names)
        unused = self.unused()
        is_affected = not unused.isdisjoint(names) or (
            len(block.sparse.values) and not block.is_sparse
        )
        return block.without(unused) if unused and is_affected else block

    def _settled_kind(self, key: Hashable) -> Kind | None:
        if self._space.is_text(key):
            return Text()
        kind = self.schema.kinds.get(key)
        is_known = isinstance(kind, Dates) or (isinstance(kind, Numbers) and kind.unit is not None)
        return kind if is_known and self._space.has_numbers(key) else None

    def _read_texts(self, numbers: Values, texts: Texts, learning: bool) -> None:
        schema, space = self.schema, self._space
        young_row = space.engine.rows if learning and space.is_open else None
        is_typed = any(map(math.isfinite, numbers.values()))
        for key, text in list(texts.items()):
            is_numeric = space.has_numbers(key)
            is_open = young_row is not None and key in schema._samples
            kind = None if is_open else self._settled_kind(key)
            if type(text) is Category and not is_numeric and key not in schema.numeric:
                kind = Text()
            elif kind is None and learning:
                kind = schema._judge_cell(key, text, young_row, is_numeric, is_typed)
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
            if learning and space.is_numeric(key):
                space.forget_number(key)
            if (level := self.level_in(key, text)) is None:
                numbers[key] = math.nan
            else:
                texts[key] = level

    def _warn_stray(self, key: Hashable, text: str) -> None:
        if key not in self._warned:
            self._warned.add(key)
            warn_of_stray(key, text)


def _by_index(block: Block) -> Block:
    """A model of libsvm rows or of a sparse matrix knows its features by number, and not text."""
    spelt = (name for name in block.feature_names() if isinstance(name, str))
    return renamed(block, {name: int(name) for name in spelt if _INDEX.fullmatch(name)})


def warn_of_stray(key: Hashable, text: str) -> None:
    warn(f"The numeric feature {key!r} holds the text {text[:60]!r}, which counts as missing.")
