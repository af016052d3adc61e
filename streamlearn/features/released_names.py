"""The other names under which a model of format 1 or 2 may know a feature."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from streamlearn.features.vocabulary import Vocabulary

# These constants belong to formats 1 and 2, and must not change.
HASHED_FEATURES = 2**18
_LONGEST_LEVEL, _START_KEPT = 100, 40


class ReleasedNames(NamedTuple):
    """How a model of format 1 or 2 named its features.

    Its `columns` have levels that were kept as hashes, or cut short. If it `is_hashing`, the model
    was full, and every other name shares a table of hashed weights.
    """

    columns: list[Hashable]
    is_hashing: bool

    @classmethod
    def joined(cls, parts: list[ReleasedNames]) -> ReleasedNames:
        """Combine the naming of several models that are being merged."""
        columns = {column: None for part in parts for column in part.columns}
        return cls(list(columns), any(part.is_hashing for part in parts))

    def level(self, vocabulary: Vocabulary, column: Hashable, text: str) -> str:
        """Give the name under which a level was learnt, or else `text`."""
        if vocabulary.level_feature(column, text):
            return text
        short = text if len(text) <= _LONGEST_LEVEL else f"{text[:_START_KEPT]}...{_digest(text)}"
        names = (short, f"<id {_digest(short)}>")
        return next((name for name in names if vocabulary.level_feature(column, name)), text)

    def rename(
        self,
        vocabulary: Vocabulary,
        dense: dict[Hashable, int],
        numbers: dict[Hashable, float],
        texts: dict[Hashable, str],
    ) -> None:
        """Change the names in a row to those that the model has."""
        for column in texts.keys() & self.columns:
            texts[column] = self.level(vocabulary, column, texts[column])
        if not self.is_hashing:
            return
        unknown = [
            (repr(key.item() if isinstance(key, np.generic) else key), numbers.pop(key))
            for key in list(numbers)
            if key not in dense
            and math.isfinite(numbers[key])
            and not vocabulary.number_feature(key)
        ]
        unknown += [
            (f"{column}={texts.pop(column)}", 1.0)
            for column in list(texts)
            if not vocabulary.level_feature(column, texts[column])
        ]
        for name, value in unknown:
            shared = hashed_name(zlib.crc32(name.encode(errors="replace")) % HASHED_FEATURES)
            numbers[shared] = numbers.get(shared, 0.0) + value


def hashed_name(place: int) -> str:
    """Name one of the weights that the names past the limit shared."""
    return f"<hashed {place}>"


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
