"""From a column of text to an array. Python sees only the distinct values that need it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import Categories
from streamlearn.schema import Dates, Numbers

from .batch import CodedCells


def plain_numbers(column: str, kind: Numbers) -> pl.Expr:
    """The cells that polars can read by itself; null for the others."""
    cells = pl.col(column).str.strip_chars()
    if kind.decimal == "comma":
        cells = pl.when(~cells.str.contains(".", literal=True)).then(
            cells.str.replace(",", ".", literal=True)
        )
    return cells.cast(pl.Float64, strict=False)


def finish_numbers(
    cells: pl.Series, plain: pl.Series, kind: Numbers | Dates
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """Fill the gaps in `plain` from `cells`. Also returns the stray texts, by row."""
    values = plain.to_numpy(writable=True)
    rows = (plain.is_null() & cells.is_not_null()).arg_true().to_numpy()
    codes, texts = _encoded(cells.gather(rows))
    read = [kind.read(text) for text in texts]
    values[rows] = np.array(read, dtype=np.float64)[codes]
    is_stray = np.array([value is None for value in read], dtype=bool)[codes]
    strays = zip(rows[is_stray].tolist(), codes[is_stray].tolist(), strict=True)
    return values, {row: texts[code].strip() for row, code in strays}


def categories(
    cells: pl.Series | CodedCells, names_of: Callable[[list[str]], Iterable[str | None]]
) -> Categories:
    """`cells` as codes. Levels belong to one block, so a column of identifiers piles up nothing."""
    codes, texts = cells if isinstance(cells, CodedCells) else _encoded(cells.fill_null(""))
    names = list(names_of([text or "" for text in texts]))
    levels = list(filter(None, names))
    if len(set(levels)) < len(levels):
        levels = list(dict.fromkeys(levels))
        places = {None: -1} | dict(zip(levels, itertools.count()))
        codes = np.fromiter(map(places.__getitem__, names), np.int32, len(names)).take(codes)
    elif len(levels) < len(names):
        is_level = np.fromiter(map(bool, names), bool, len(names))
        codes = np.where(is_level, is_level.cumsum(dtype=np.int32) - 1, -1).take(codes)
    return Categories(codes, levels)


def _encoded(cells: pl.Series) -> tuple[NDArray[np.intp], list[str]]:
    texts = cells.unique(maintain_order=True)
    codes = cells.cast(pl.Enum(texts)).to_physical().to_numpy()
    return codes.astype(np.intp), texts.to_list()
