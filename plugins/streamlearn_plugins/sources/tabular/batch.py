"""Rows as a format hands them over, before their cells are understood."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.schema import Kind

from .extras import Extras

MOST_COLUMNS = 100_000
MOST_CELLS_IN_A_BATCH = 1 << 20
# The first batch settles what the columns hold, so it is the same size in every format.
OPENING_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class CellBatch:
    """Some rows as named columns of cells, which a `BlockMaker` turns into a block.

    Parameters
    ----------
    columns
        Text, or floats where `BlockMaker.takes_numbers` allows.
    kinds
        What those floats stand for, where that is not plain numbers.
    zones
        For those that are dates, as in a `Block`.
    lines
        The number by which each row is known.
    as_written
        The text of a row, for `--rejects`.
    spoilt
        Why some rows cannot be used. Their cells are null.
    extras
        The features that belong to no column.
    """

    columns: Mapping[str, pl.Series]
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    zones: Mapping[str, pl.Series] = field(default_factory=dict)
    lines: NDArray[np.intp]
    as_written: Callable[[int], str]
    spoilt: Mapping[int, str] = field(default_factory=dict)
    extras: Sequence[Extras] = ()


def tidy_name(name: str) -> str:
    """Normalise a column's name: its accents, and its runs of white space."""
    return " ".join(unicodedata.normalize("NFC", name).split())
