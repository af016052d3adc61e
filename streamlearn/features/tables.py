"""Changes the columns of a block: reads their text, adds to them, or renames them."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawLevels
from streamlearn.schema import Dates, Gaps, Kind, Text

Floats = NDArray[np.float64]


def no_targets(rows: int) -> Floats:
    return repeated(np.nan, rows)


def repeated(value: float, rows: int) -> Floats:
    """It takes no memory, and cannot be written to."""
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
        values = [np.nan if gaps.has(text) else kind.read(text) for text in column.levels]
        if None in values:
            on_stray(name, column.levels[values.index(None)])
        found[name] = np.array([*values, None], float)[column.codes]
        if isinstance(kind, Dates):
            written = np.array([*map(Dates.zone, column.levels), np.nan])[column.codes]
            zones[name] = np.where(column.codes < 0, zones.get(name, np.nan), written)
    block = replace(block, categories=categories, zones=zones)
    for name, numbers in found.items():
        if (given := block.numbers_of(name)) is not None:
            found[name] = np.where(np.isnan(numbers), given, numbers)
    return with_numbers(block, found)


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
