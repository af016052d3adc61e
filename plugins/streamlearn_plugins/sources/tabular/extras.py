"""The features that belong to no column, such as tags, which become a block's sparse entries."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn import SparseRows


class Extras(NamedTuple):
    """Row `rows[i]` has `values[i]` under the name `names[codes[i]]`."""

    rows: NDArray[np.intp]
    codes: NDArray[np.intp]
    names: Sequence[str]
    values: NDArray[np.float64]


def sparse_rows(parts: Sequence[Extras], count: int) -> SparseRows:
    """Join the extras of `count` rows. A tag that a row repeats counts once.

    Each row's come in the order of their names, which does not depend on how it was parsed.
    """
    names = sorted(set(itertools.chain.from_iterable(part.names for part in parts)))
    if not names:
        return SparseRows.empty(count)
    places = dict(zip(names, itertools.count()))
    keys = [
        part.rows * len(names) + np.fromiter(map(places.get, part.names), np.intp)[part.codes]
        for part in parts
    ]
    distinct, firsts = np.unique(np.concatenate(keys), return_index=True)
    rows, columns = np.divmod(distinct, len(names))
    values = np.concatenate([part.values for part in parts])[firsts]
    starts = np.searchsorted(rows, np.arange(count + 1))
    return SparseRows(starts, columns, values, len(names), names)
