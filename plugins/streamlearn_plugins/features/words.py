"""The words of a column of free text, as features."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn import Deriver, Removed, SparseRows, Table, Texts
from streamlearn_plugins.features.calendars import Cells
from streamlearn_plugins.features.ranges import bounds_of, stable_order
from streamlearn_plugins.features.tokens import (
    FIRST_VERSION,
    LATEST_VERSION,
    words_in,
    words_of_all,
)

State = dict[str, Any]

_REMOVED = Removed()


def text(column: str, ngrams: int = 1) -> Deriver:
    """Replaces a column of text by its words, and by runs of up to `ngrams` of them."""
    if not 1 <= ngrams <= 5:
        raise ValueError(f"ngrams must lie between 1 and 5, not {ngrams}.")

    def derive(table: Table, state: State) -> dict[Hashable, Any]:
        return word_columns(table, column, version_of(state, table), ngrams)

    def derive_row(cells: Cells, dates: Cells, state: State) -> dict[Hashable, Any]:
        return word_cells(cells, column, version_of(state), ngrams)

    def update(table: Table, state: State) -> None:
        state["version"] = version_of(state, table)

    return Deriver(derive=derive, update=update, derive_row=derive_row)


def version_of(state: State, table: Table | None = None) -> int:
    """Give the tokeniser's version. A model that has had rows and names none has the first."""
    is_new = table is not None and not table.seen
    return int(state.get("version", LATEST_VERSION if is_new else FIRST_VERSION))


def word_columns(
    table: Table, column: Hashable, version: int, ngrams: int = 1, first_row: int = 0
) -> dict[Hashable, Any]:
    """Replace a column by its words, in the rows of the stream from `first_row` on."""
    cells, is_wanted = table.categories(column), table.seen + np.arange(len(table)) >= first_row
    with_text = np.flatnonzero(is_wanted & (cells.codes >= 0))
    words, owners = words_of_all(Texts.of(cells.levels).take(cells.codes[with_text]), version)
    runs, rows = [words], [with_text[owners]]
    for length in range(2, ngrams + 1):
        starts = np.flatnonzero(owners[length - 1 :] == owners[: 1 - length])
        runs.append(Texts.join([words.take(starts + at) for at in range(length)], " "))
        rows.append(rows[0][starts])
    codes, distinct = Texts.concat(runs).distinct()
    codes, owners = _once_each(codes, np.concatenate(rows))
    bounds = bounds_of(np.bincount(owners, minlength=len(table)))
    names = Texts.join([f"{column}:", distinct])
    entries = SparseRows(bounds, codes, np.ones(len(codes)), len(names), names)
    return {f"{column}:words": entries, column: Removed(is_wanted)}


def word_cells(
    cells: Cells, column: Hashable, version: int, ngrams: int = 1
) -> dict[Hashable, Any]:
    """Replace one row's cell by its words, and by runs of up to `ngrams` of them."""
    cell, prefix = cells.get(column), f"{column}:"
    runs = words = words_in(cell, version) if isinstance(cell, str) else []
    for length in range(2, ngrams + 1):
        runs = runs + [" ".join(words[at : at + length]) for at in range(len(words) - length + 1)]
    return {f"{column}:words": {prefix + run: 1.0 for run in runs}, column: _REMOVED}


def _once_each(codes: Any, rows: Any) -> tuple[Any, Any]:
    """Keep only the first use of a code in each row, and put the rows in order."""
    by_code = stable_order(codes)
    is_first = np.ones(len(codes), bool)
    is_first[by_code[1:]] = (np.diff(codes[by_code]) != 0) | (np.diff(rows[by_code]) != 0)
    kept = np.flatnonzero(is_first)
    kept = kept[np.argsort(rows[kept], kind="stable")]
    return codes[kept], rows[kept]
