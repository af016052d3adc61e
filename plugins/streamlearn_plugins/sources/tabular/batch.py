"""Rows as a format hands them over, before their cells are understood."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.schema import Kind

MOST_COLUMNS = 100_000
MOST_CELLS_IN_A_BATCH = 1 << 20
# The first batch settles what the columns hold, so it is the same size in every format.
OPENING_ROWS = 1000


class CodedCells(NamedTuple):
    """A column of text, as each row's place among the distinct `texts`."""

    codes: NDArray[np.int32]
    texts: Sequence[str | None]

    def series(self) -> pl.Series:
        return pl.Series(self.texts, dtype=pl.String).gather(self.codes)


@dataclass(frozen=True, kw_only=True)
class CellBatch:
    """Some rows.

    Parameters
    ----------
    columns
        Text, or floats where `BlockMaker.takes_numbers` allows.
    coded
        Further columns of text.
    kinds
        What those floats stand for, where that is not plain numbers.
    zones
        For those that are dates, as in a `Block`.
    parsed
        The names and values of further features, which are known to be numeric.
    lines
        The number by which each row is known.
    as_written
        The text of a row, for `--rejects`.
    spoilt
        Why some rows cannot be used. Their cells are null.
    extras
        The features, by row, that belong to no column.
    """

    columns: Mapping[str, pl.Series]
    coded: Mapping[str, CodedCells] = field(default_factory=dict)
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    zones: Mapping[str, pl.Series] = field(default_factory=dict)
    parsed: tuple[Sequence[str], NDArray[np.float64]] | None = None
    lines: NDArray[np.intp]
    as_written: Callable[[int], str]
    spoilt: Mapping[int, str] = field(default_factory=dict)
    extras: Mapping[int, Mapping[str, float | str]] = field(default_factory=dict)


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())
