"""From a column of text to an array. Python sees only the distinct values that need it."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import Categories, Texts
from streamlearn.schema import Dates, Gaps, Numbers


def texts_of(cells: pl.Series) -> Texts:
    """Copy a column's bytes. Its name is left behind, as Arrow cannot hold every name."""
    return Texts.from_arrow(cells.rechunk().alias(""))


def finish_numbers(
    cells: pl.Series, plain: pl.Series, kind: Numbers | Dates
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """Fill the gaps in `plain` from `cells`. Also give the stray texts, by row."""
    values = plain.to_numpy(writable=True)
    is_unread = plain.is_null() & cells.is_not_null()
    rows = np.flatnonzero(is_unread.to_numpy())
    codes, distinct = texts_of(cells.filter(is_unread)).distinct()
    texts = distinct.tolist()
    read = [kind.read(text) for text in texts]
    values[rows] = np.array(read, dtype=np.float64)[codes]
    is_stray = np.array([value is None for value in read], dtype=bool)[codes]
    strays = zip(rows[is_stray].tolist(), codes[is_stray].tolist(), strict=True)
    return values, {row: texts[code].strip() for row, code in strays}


def labels_in(cells: pl.Series, gaps: Gaps) -> Categories:
    """Read a target's labels, each of which is listed once."""
    codes, texts = texts_of(cells).distinct()
    labels = list(map(gaps.label, texts))
    places = {label: at for at, label in enumerate(dict.fromkeys(filter(None, labels)))}
    return Categories(np.array([places.get(label or "", -1) for label in labels])[codes], [*places])
