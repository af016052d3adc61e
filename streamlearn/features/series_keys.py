"""Tells which series each row belongs to, by the values of the key's columns."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block, Categories, Texts
from streamlearn.contracts.parts import RawLevels
from streamlearn.schema import Gaps
from streamlearn.schema.values import split_row

# The text of each of the key's columns, which is empty for a gap.
SeriesName = tuple[str, ...]

_ODD = 0x1E3779B97F4A7C15


def series_keys(block: Block, columns: Sequence[Hashable]) -> Integers:
    """Give a 64-bit hash of each row's series. It is stored, so it must not change.

    With no columns, all the rows are of one series.
    """
    keys = np.zeros(len(block), np.int64)
    for name in columns:
        column = key_column(block, name)
        keys = keys * _ODD + np.append(Texts.of(column.levels)._hashes(), 0)[column.codes]
    return keys


def series_names(block: Block, columns: Sequence[Hashable]) -> list[SeriesName]:
    """Spell out each row's series."""
    texts = []
    for column in (key_column(block, name).distinct() for name in columns):
        texts.append(map([*column.levels, ""].__getitem__, column.codes.tolist()))
    return list(zip(*texts, strict=True)) if texts else [()] * len(block)


def name_of(x: Mapping[Any, Any], columns: Sequence[Hashable], gaps: Gaps) -> SeriesName:
    """Spell out the series of one mapping."""
    numbers, texts = split_row({name: x.get(name) for name in columns}, None, gaps.has)
    return tuple(
        gaps.level(texts[name]) or "" if name in texts else spelt(numbers[name]) for name in columns
    )


def spelt(number: float) -> str:
    """Write a number as a file would hold it in a key's column."""
    return repr(number + 0.0).removesuffix(".0") if math.isfinite(number) else ""


def key_column(block: Block, name: Hashable) -> Categories:
    """Give a column of the key as text, even if it holds numbers."""
    if (column := block.categories.get(name)) is not None:
        return column.cleaned(Gaps()) if isinstance(column, RawLevels) else column
    if (numbers := block.numbers_of(name)) is None:
        return Categories(np.full(len(block), -1), [])
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Categories(np.where(np.isfinite(numbers), codes, -1), [*map(spelt, distinct.tolist())])
