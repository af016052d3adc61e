"""The words of a column of free text."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Hashable
from typing import Any

from streamlearn import Deriver, Table
from streamlearn_plugins.features.calendars import Cells

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_SIGNS = "$£€!?\u2600-\u27bf\U0001f300-\U0001faff"
_MOST_CHARACTERS = 100_000
_DIGITS_KEPT = 2
# What `_word` comes to in ASCII, where this is several times as fast.
_PLAIN_WORD = re.compile(r"[a-z]{1,30}|[0-9]+|[$!?]")


def text(column: str, ngrams: int = 1) -> Deriver:
    """Replaces a column of text by its words, and by runs of up to `ngrams` of them."""
    if not 1 <= ngrams <= 5:
        raise ValueError(f"ngrams must lie between 1 and 5, not {ngrams}.")

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        return {f"{column}:words": [word_features(column, cell, ngrams) for cell in table[column]]}

    def derive_row(cells: Cells, dates: Cells, state: dict[str, Any]) -> Cells:
        return {f"{column}:words": word_features(column, cells.get(column), ngrams)}

    return Deriver(derive=derive, derive_row=derive_row)


@functools.cache
def _word() -> re.Pattern[str]:
    # Vowel signs and accents are no letters to `re`. Those of the living scripts come early.
    marks = "".join(c for c in map(chr, range(0x1E00)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[{_UNSPACED}{_SIGNS}]|(?:[^\W\d_{_UNSPACED}]|[{marks}]){{1,30}}|\d+")


def length_of(cell: str) -> int:
    """In words. Where there are no spaces, a word has about two characters."""
    return len(cell.split()) + len(re.findall(f"[{_UNSPACED}]", cell)) // 2


def words_in(cell: Any) -> list[str]:
    """In lower case. A long number is known by its length, so that no account or phone is kept."""
    text = unicodedata.normalize("NFC", cell[:_MOST_CHARACTERS]) if isinstance(cell, str) else ""
    words = (_PLAIN_WORD if text.isascii() else _word()).findall(text.casefold())
    return ["#" * min(len(w), 12) if w.isdigit() and len(w) > _DIGITS_KEPT else w for w in words]


def word_features(column: Hashable, cell: Any, ngrams: int = 1) -> dict[Hashable, Any]:
    words = words_in(cell)
    runs = list(words)
    for length in range(2, ngrams + 1):
        runs += (" ".join(words[at : at + length]) for at in range(len(words) - length + 1))
    prefix = f"{column}:"
    features: dict[Hashable, Any] = {column: None}
    for run in runs:
        features[prefix + run] = 1.0
    return features
