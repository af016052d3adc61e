"""Matches a column's text to its levels, as `predict` does whatever the padding or the case."""

from __future__ import annotations

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from streamlearn.exporting.graph import (
    Node,
    Value,
    filled,
    looked_up,
    lower_case,
    single_spaced,
    whole_number,
)
from streamlearn.features import FeatureSpace
from streamlearn.features.loops.state import UNKNOWN
from streamlearn.schema.numerals import BOOLEANS

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SPACES = re.compile("[ \t\n\r\xa0]+")
# A float holds so many digits exactly.
_WHOLE_NUMBER = re.compile("0*[0-9]{1,15}")
_LONG_OR_NEGATIVE = re.compile("-?[0-9]+")


class LevelFinder:
    """Finds a row's level in tables that map a key's values to features, tried in turn."""

    def __init__(self, tables: Iterable[tuple[Value, Mapping[Any, int]]]):
        ordered = ((key, dict(sorted(table.items()))) for key, table in tables if table)
        self._tables = [(key, tuple(table), list(table.values())) for key, table in ordered]

    def values(self, by_feature: Mapping[int, float]) -> Value:
        """Give the value of each row's level, and 0 where it has none."""
        found = [
            looked_up(key, keys, (float(by_feature.get(feature, 0.0)) for feature in features))
            for key, keys, features in self._tables
        ]
        return filled(*found, 0.0)


def id_finder(number: Value, names: Mapping[int, str]) -> LevelFinder:
    """Find the levels of a numeric column whose whole numbers are ids."""
    return LevelFinder([(number, {float(name): feature for feature, name in names.items()})])


def text_finder(
    text: Node, space: FeatureSpace, column: Hashable, names: Mapping[int, str]
) -> LevelFinder:
    """Find a text column's levels by four keys, from the most exact. Most need only one."""
    listing = space.vocabulary.listing()
    listing = listing.take(listing.group == space.texts[column])
    folds = dict(zip(listing.id.tolist(), listing.fold.tolist(), strict=True))
    namesakes = Counter(folds.values())
    as_written, spaced, numbers, folded = tables = [dict[Any, int]() for _ in range(4)]
    for feature, name in names.items():
        words = _SPACES.sub(" ", name).strip(" ")
        if folds[feature] and namesakes[folds[feature]] > 1:
            # Levels that differ only in their spelling are found only by it.
            (spaced if words == name else as_written)[name] = feature
        elif _WHOLE_NUMBER.fullmatch(name):
            numbers[float(name)] = feature
        else:
            folded.update(dict.fromkeys(_folded_spellings(words), feature))
            if not (name.isascii() and name.isprintable()):
                # Engines fold such text in different ways.
                (spaced if words == name else as_written)[name] = feature
    for word in folded.keys() & BOOLEANS:
        # A database may hold truth values as numbers.
        numbers.setdefault(BOOLEANS[word], folded[word])
    gaps = space.reader.schema.gaps
    for gap in sorted({"None", *gaps.spellings}):
        # `None` means no value, though `none` may be a level.
        if gaps.has(gap) and gap.lower() in folded:
            spaced[gap] = UNKNOWN

    most_words = max((len(name.split()) for name in names.values()), default=1)
    words_node = single_spaced(text, most_words)
    keys = text, words_node, whole_number(words_node), lower_case(words_node)
    return LevelFinder(zip(keys, tables, strict=True))


def _folded_spellings(words: str) -> list[str]:
    """List what an engine's lower case may make of a level's spellings."""
    if _LONG_OR_NEGATIVE.fullmatch(words):
        return [words, f"{words}.0"]
    if words.isascii():
        return [words.lower()]
    cases = words, words.lower(), words.upper(), words.title(), words.capitalize()
    spellings = [*cases, words.casefold(), unicodedata.normalize("NFD", words)]
    return [spelling.translate(_ASCII_LOWER) for spelling in spellings]
