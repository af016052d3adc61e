"""The spellings and codes that mean "no value"."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from streamlearn.schema.numerals import read_numeral
from streamlearn.schema.texts import is_missing, label_of, level_of


class Gaps:
    """The usual spellings, or else just those that are `given`. An empty cell always counts.

    `codes` holds those that are numbers, which match however they are written.
    """

    def __init__(self, given: Sequence[str] | None = None) -> None:
        self.is_usual = given is None
        self.spellings = frozenset(text.strip() for text in ("", *(given or ())))
        self.codes = frozenset(code for code in map(_code, self.spellings) if code is not None)

    def has(self, text: str) -> bool:
        if self.is_usual:
            return is_missing(text)
        return text.strip() in self.spellings or (bool(self.codes) and _code(text) in self.codes)

    def level(self, text: str) -> str | None:
        """The category that a cell names, if any."""
        return level_of(text, is_missing if self.is_usual else self.has)

    def label(self, text: str) -> str | None:
        """The class that a cell names, if any."""
        return label_of(text) if self.is_usual else label_of(text, self.has)


gaps_of = functools.lru_cache(maxsize=64)(Gaps)


def _code(text: str) -> float | None:
    if (numeral := read_numeral(text)) is None or numeral.unit:
        return None
    return numeral.comma if numeral.point is None else numeral.point
