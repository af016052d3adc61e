"""Reads plain rows in one compiled pass: their numbers go straight into a matrix."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn_plugins.sources.scanning.compiling import kernel
from streamlearn_plugins.sources.scanning.numerals import read_number

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

AS_TEXT = -1
# Digits are read a word at a time, past the end of the last number.
_PADDING = bytes(8)
_LINE_FEED, _QUOTE, _N, _A = b'\n"NA'


class CsvScan(NamedTuple):
    """Row `i` starts at `starts[i]`. `others` has a line for each other cell."""

    starts: Integers
    features: Floats
    essentials: Floats
    others: bytes


def scan(
    text: bytes, size: int, separator: bytes, slots: Integers, features: int
) -> CsvScan | None:
    """The plain rows that `text[:size]` starts with, if any.

    `slots` gives each column's place among the numbers, or `AS_TEXT`. The first `features` places
    make one matrix, and the rest another. A row is plain if it has a cell for each column, no
    quote, and at least one number; and nothing but a number, `NA` or nothing where one belongs.
    """
    if not size or text[size - 1] != _LINE_FEED:
        return None
    most, essentials = size // len(slots) + 1, int(slots.max()) + 1 - features
    # Only the part that gets written takes memory.
    starts, others = np.empty(most + 1, np.int64), np.empty(size, np.uint8)
    matrices = np.empty((most, features)), np.empty((most, essentials))
    unsure = np.empty((size // 16 + 1, 4), np.int64)
    rows, copied, doubts = _scan(
        np.frombuffer(text + _PADDING, np.uint8), size, separator[0], slots, len(slots),
        matrices[0], features, matrices[1], essentials, starts, others, unsure, len(unsure),
    )  # fmt: skip
    for row, slot, start, end in unsure[:doubts].tolist():
        try:
            value = float(text[start:end])
        except ValueError:
            return None
        matrices[slot >= features][row, slot if slot < features else slot - features] = value
    if not rows:
        return None
    return CsvScan(
        starts[: rows + 1], matrices[0][:rows], matrices[1][:rows], others[:copied].tobytes()
    )


@kernel
def _scan(
    text: Bytes,
    size: int,
    separator: int,
    slots: Integers,
    width: int,
    features: Floats,
    feature_count: int,
    essentials: Floats,
    essential_count: int,
    starts: Integers,
    others: Bytes,
    unsure: Integers,
    most_doubts: int,
) -> tuple[int, int, int]:
    at = row = copied = doubts = 0
    while at < size:
        starts[row] = at
        done, has_number = (row, copied, doubts), False
        for column in range(width):
            slot, start = slots[column], at
            if slot == AS_TEXT:
                while text[at] != separator and text[at] != _LINE_FEED and text[at] != _QUOTE:
                    others[copied] = text[at]
                    at, copied = at + 1, copied + 1
                others[copied] = _LINE_FEED
                copied += 1
            else:
                value, at = read_number(text, at)
                if not math.isnan(value):
                    has_number = True
                elif at > start:
                    if doubts == most_doubts:
                        return done
                    for field, given in enumerate((row, slot, start, at)):
                        unsure[4 * doubts + field] = given
                    doubts += 1
                elif text[at] == _N and text[at + 1] == _A:
                    at += 2
                if slot < feature_count:
                    features[row * feature_count + slot] = value
                else:
                    essentials[row * essential_count + slot - feature_count] = value
            if text[at] != (separator if column < width - 1 else _LINE_FEED):
                return done
            at += 1
        if not has_number:
            return done
        row += 1
    starts[row] = at
    return row, copied, doubts
