"""The one rule that tells columns from counts, by how the keys recur.

A *column* is centred, and is missing where a row lacks it. A *count* is not centred, and is zero
where a row lacks it. The keys of the first row start as columns, and later ones as counts; windows
of rows then correct either guess.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.features.loops.state import WINDOW_ROWS

# Words and one-hot flags repeat a few small values; measurements do not.
MEASURED_VALUES = 5
# Windows grow rarer with the rows: there are four to each doubling, and one to this many rows.
_LONGEST_PERIOD = 4096
# More keys than this are a vocabulary, whose weights vary as measurements do.
_MOST_OPTIONAL_KEYS = 100
# Even a few keys are a vocabulary if more of them than this are rare.
_MOST_RARE_SHARE = 0.25
# About the chance that one word's weights lie as close together. There are very many words.
_COINCIDENCE = 1e-7
_IDENTIFYING_SHARE, _ROWS_TO_IDENTIFY = 0.9, 50


def is_identifier(levels: int, rows: int) -> bool:
    """Say whether a text column with `levels` values in `rows` rows looks like an identifier."""
    return rows >= _ROWS_TO_IDENTIFY and levels >= _IDENTIFYING_SHARE * rows


def window_end(rows: int) -> int:
    """Return the row count at which the next window ends, once `rows` rows have been learnt."""
    period = min(max(1 << rows.bit_length() >> 3, WINDOW_ROWS), _LONGEST_PERIOD)
    return (rows // period + 1) * period


class Window:
    """The values that some features have taken in the rows of one window."""

    def __init__(self) -> None:
        self.parts: list[tuple[Integers, Floats]] = []

    def add(self, features: NDArray[Any], values: Floats) -> None:
        if len(features):
            self.parts.append((features.copy(), values.copy()))

    def joined(self) -> tuple[Integers, Floats]:
        """Give each value's feature, and the values."""
        features, values = zip((np.zeros(0, np.int64), np.zeros(0)), *self.parts, strict=True)
        return np.concatenate(features), np.concatenate(values)

    def looks_measured(self, feature: int) -> bool:
        """Say whether a feature has taken too many values to be a count."""
        features, values = self.joined()
        return len(_distinct(values[features == feature])) >= MEASURED_VALUES


def columns_among(features: Integers, values: Floats) -> dict[int, float]:
    """Find the counts that behaved as columns in a window, each with a typical value."""
    if not len(order := np.argsort(features)):
        return {}
    features, values = features[order], values[order]
    starts = np.flatnonzero(np.diff(features, prepend=-1))
    rows = np.diff(starts, append=len(features))
    is_common, keys = rows >= MEASURED_VALUES, len(starts)
    are_fields = keys <= _MOST_OPTIONAL_KEYS and (~is_common).sum() <= _MOST_RARE_SHARE * keys
    # A constant in every row is a one-hot level in sorted rows: it will go, and never come back.
    varies = np.fmin.reduceat(values, starts) < np.fmax.reduceat(values, starts)
    found = {}
    for start, count in zip(starts[is_common & varies], rows[is_common & varies], strict=True):
        distinct = _distinct(values[start : start + count])
        is_measured = are_fields and len(distinct) >= MEASURED_VALUES
        if len(distinct) > 1 and (count == WINDOW_ROWS or is_measured or _are_close(distinct)):
            found[int(features[start])] = distinct[len(distinct) // 2]
    return found


def _are_close(distinct: list[float]) -> bool:
    """Say whether values lie far from zero, as times do. Those cannot be learnt uncentred."""
    tries = max(len(distinct), MEASURED_VALUES) - 1
    return bool(distinct[-1] - distinct[0] < min(map(abs, distinct)) * _COINCIDENCE ** (1 / tries))


def _distinct(values: Floats) -> list[float]:
    return sorted(set(values[np.isfinite(values)].tolist()))
