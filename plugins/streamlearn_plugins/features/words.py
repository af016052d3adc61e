"""The words of a column of free text."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

from streamlearn import Deriver, Table
from streamlearn_plugins.features.calendars import Cells, require_column

# Each Chinese or Japanese character counts as a word, as those are written without spaces.
_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]{1,30}|\d+|[$£€!?]"
)
_MOST_CHARACTERS = 100_000
_DIGITS_KEPT = 2


def text(column: str, ngrams: int = 1) -> Deriver:
    """Replaces a column of text by its words, and by runs of up to `ngrams` of them."""
    if not 1 <= ngrams <= 5:
        raise ValueError(f"ngrams must lie between 1 and 5, not {ngrams}.")

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        require_column(table, column, "text")
        return {f"{column}:words": [word_features(column, cell, ngrams) for cell in table[column]]}

    def derive_row(cells: Cells, dates: Cells, state: dict[str, Any]) -> Cells:
        return {f"{column}:words": word_features(column, cells.get(column), ngrams)}

    return Deriver(derive=derive, derive_row=derive_row)


def words_in(cell: Any) -> list[str]:
    """In lower case. A long number is known by its length, so that no account or phone is kept."""
    words = _WORD.findall(cell[:_MOST_CHARACTERS].casefold()) if isinstance(cell, str) else []
    return ["#" * min(len(w), 12) if len(w) > _DIGITS_KEPT and w.isdigit() else w for w in words]


def word_features(column: Hashable, cell: Any, ngrams: int = 1) -> dict[Hashable, Any]:
    words = words_in(cell)
    runs = [
        " ".join(words[at : at + n])
        for n in range(2, ngrams + 1)
        for at in range(len(words) - n + 1)
    ]
    features: dict[Hashable, Any] = {f"{column}:{word}": 1.0 for word in (*words, *runs)}
    return {column: None, **features}
