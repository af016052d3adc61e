"""Changes the columns of a block: reads their text, adds to them, or renames them."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawLevels
from streamlearn.schema import Dates, Gaps, Kind, Numbers, Text

# Up to this many distinct texts are read faster one at a time than by polars.
_FEW_TEXTS = 200


def no_targets(rows: int) -> Floats:
    return repeated(np.nan, rows)


def repeated(value: float, rows: int) -> Floats:
    """Make a read-only array of one repeated value, which takes no memory."""
    return np.ndarray(rows, float, struct.pack("d", value), strides=(0,))


def read_texts(
    block: Block,
    kinds: Mapping[Hashable, Kind],
    on_stray: Callable[[Hashable, str], None],
    gaps: Gaps,
) -> Block:
    """Read some of a block's text from Python, each distinct cell once, as their `kinds` say."""
    categories, found, zones = dict(block.categories), {}, dict(block.zones)
    for name, kind in kinds.items():
        column = categories[name]
        assert isinstance(column, RawLevels)
        if isinstance(kind, Text):
            categories[name] = column.cleaned(gaps)
            continue
        column = categories.pop(name).distinct()
        values, written = _read_quickly(column.levels, kind, gaps)
        unread = np.flatnonzero(np.isnan(values[:-1]))
        texts = list(map(column.levels.__getitem__, unread.tolist()))
        read = [np.nan if gaps.has(text) else kind.read(text) for text in texts]
        if None in read:
            on_stray(name, texts[read.index(None)])
        values[unread] = np.array(read, float)
        found[name] = values[column.codes]
        if isinstance(kind, Dates):
            written[unread] = list(map(Dates.zone, texts))
            zones[name] = np.where(column.codes < 0, zones.get(name, np.nan), written[column.codes])
    block = replace(block, categories=categories, zones=zones)
    for name, numbers in found.items():
        if (given := block.numbers_of(name)) is not None:
            found[name] = np.where(np.isnan(numbers), given, numbers)
    return with_numbers(block, found)


def _read_quickly(texts: Sequence[str], kind: Numbers | Dates, gaps: Gaps) -> Floats:
    """Parse texts with polars into values and zones, with NaN where it fails and at the end."""
    found = np.full((2, len(texts) + 1), np.nan)
    if len(texts) > _FEW_TEXTS:
        import polars as pl

        # Python's text may hold half of a surrogate pair, which polars refuses.
        with contextlib.suppress(UnicodeError):
            cells = pl.Series(texts, dtype=pl.String)
            cells = cells.set(cells.str.strip_chars().is_in(list(gaps.spellings)), None)
            if isinstance(kind, Dates):
                found[:, :-1] = [part.to_numpy() for part in kind.read_column(cells)]
            else:
                found[0, :-1] = kind.read_column(cells).to_numpy()
        found[0, np.isinf(found[0]) | np.isin(found[0], list(gaps.codes))] = np.nan
    return found


def with_numbers(block: Block, columns: Mapping[Hashable, Floats]) -> Block:
    """Add some numeric columns, in place of any features of their names."""
    if not columns:
        return block
    block = block.without(columns)
    numbers = np.column_stack([block.numbers, *columns.values()])
    return replace(block, numbers=numbers, names=[*block.names, *columns])


def renamed(block: Block, names: Mapping[Any, Hashable]) -> Block:
    """Give some features other names."""

    def new_name(name: Hashable) -> Hashable:
        return names.get(name, name)

    sparse = block.sparse.distinct()
    return replace(
        block,
        names=list(map(new_name, block.names)),
        categories={new_name(name): column for name, column in block.categories.items()},
        sparse=replace(sparse, names=list(map(new_name, sparse.names))),
        zones={new_name(name): zones for name, zones in block.zones.items()},
        times={new_name(name): kind for name, kind in block.times.items()},
    )
