"""The spellings and codes that mean "no value"."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from streamlearn.schema.numerals import read_numeral
from streamlearn.schema.texts import is_missing, label_of, level_of, not_plain


class Gaps:
    """Tells which cells mean "no value". An empty cell always does.

    Parameters
    ----------
    given
        The spellings from `--missing`, which replace the usual ones such as `NA`. Those that are
        numbers are kept in `codes`, and match however they are written.
    """

    def __init__(self, given: Sequence[str] | None = None) -> None:
        self.is_usual = given is None
        self.spellings = frozenset(text.strip() for text in ("", *(given or ())))
        self.codes = frozenset(code for code in map(_code, self.spellings) if code is not None)

    def has(self, text: str) -> bool:
        """Say whether `text` means that there is no value."""
        if self.is_usual:
            return is_missing(text)
        return text.strip() in self.spellings or (bool(self.codes) and _code(text) in self.codes)

    def level(self, text: str) -> str | None:
        """Give the category that the cell `text` names, without padding, or None for a gap."""
        return level_of(text, is_missing if self.is_usual else self.has)

    def levels(self, texts: list[str]) -> list[str | None]:
        """Give the `level` of each of many cells, several times as fast."""
        levels: list[str | None] = list(texts)
        for at in not_plain(texts) if self.is_usual else range(len(texts)):
            levels[at] = self.level(texts[at])
        return levels

    def label(self, text: str) -> str | None:
        """Give the label that the cell `text` names, or None for a gap."""
        return label_of(text) if self.is_usual else label_of(text, self.has)


gaps_of = functools.lru_cache(maxsize=64)(Gaps)


def _code(text: str) -> float | None:
    if (numeral := read_numeral(text)) is None or numeral.unit:
        return None
    return numeral.comma if numeral.point is None else numeral.point
