"""Text as a level of a category, as a label, or as a gap."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# In lower case this is a common level, as in small, big or none.
_MISSING_AS_SPELT = "None"
MISSING_IN_ANY_CASE = _MISSING | {_MISSING_AS_SPELT.lower()}
_WHOLE_NUMBER = re.compile(r"\+?(-?[0-9]+)(?:[.,]0*)?")


class Category(str):
    """Text that is a level of a category, even if it spells a number or a date."""

    __slots__ = ()


@dataclass(frozen=True)
class Text:
    """The kind of a column of categories. `example` is one of its cells, for messages."""

    example: str = field(default="", compare=False)


def is_missing(text: str) -> bool:
    """Say whether `text` is one of the usual spellings of "no value"."""
    text = text.strip()
    return text == _MISSING_AS_SPELT or text.lower() in _MISSING


def level_of(text: str, is_gap: Callable[[str], bool] = is_missing) -> str | None:
    """Give the category that a cell names, without padding, or None if `is_gap(text)`."""
    # Padding from a fixed-width field, and the no-break spaces of a web page, cannot be seen.
    text = text.replace("\0", "").replace("\xa0", " ")
    return None if is_gap(text) else unicodedata.normalize("NFC", text.strip())


def not_plain(texts: list[str]) -> Iterable[int]:
    """Find the texts that `level_of` might change. It is quick if there are none."""
    joined = "".join(texts)
    if not joined.isascii() or "\0" in joined or list(map(str.strip, texts)) != texts:
        return range(len(texts))
    return itertools.compress(
        itertools.count(), map(MISSING_IN_ANY_CASE.__contains__, map(str.lower, texts))
    )


def _is_no_label(text: str) -> bool:
    return is_missing(text) or text.strip() == "?"


def label_of(text: str, is_gap: Callable[[str], bool] = _is_no_label) -> str | None:
    """Give the label that a cell names, or None for a gap. 1, +1 and 1.0 are one label."""
    if (name := level_of(text, is_gap)) is None:
        return None
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole and not name.endswith(",000") else name
