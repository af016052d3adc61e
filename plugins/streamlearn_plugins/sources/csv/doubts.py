"""Finds the lines that polars might misread.

Left alone, polars pads a short row, reads a blank line as a row and lets a stray quote swallow
the rest. Looking for those first takes a tenth of the time of parsing.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from streamlearn_plugins.sources import bits
from streamlearn_plugins.sources.bits import Offsets

from .layout import CsvLayout
from .second_table import FEWEST_PADDED


def find_doubts(text: bytes, layout: CsvLayout) -> tuple[Offsets, Offsets, NDArray[np.bool_]]:
    """Give each line's start and end, and whether it may be anything but one well-formed row."""
    data = np.frombuffer(text, np.uint8)
    line_ends = bits.bits_of(text, b"\n")
    separators = bits.bits_of(text, layout.separator)
    ends = bits.offsets_of(line_ends)
    starts = np.concatenate(([0], ends[:-1] + 1))
    is_doubtful = np.zeros(len(ends), bool)
    if layout.dialect.quote in text:
        quotes = bits.bits_of(text, layout.dialect.quote)
        is_doubtful |= bits.count_by_line(quotes, ends) % 2 == 1
        # An odd quote is closed at the end of its line, so that it casts no doubt on the next.
        closed = ends[is_doubtful].astype(np.uint64)
        np.bitwise_or.at(quotes, closed >> 6, 1 << (closed & 63))
        inside, is_plain = bits.between_pairs(quotes), ~(separators | quotes | line_ends)
        misplaced = quotes & (inside & bits.after(is_plain) | ~inside & bits.before(is_plain))
        is_doubtful |= bits.count_by_line(misplaced, ends) > 0
        separators &= ~inside

    is_doubtful |= bits.count_by_line(separators, ends) != layout.width - 1
    for back in range(1, layout.spare_cells + 1):
        is_doubtful |= data[np.maximum(ends - back, starts)] != ord(layout.separator)
    is_doubtful[_blank_like(data, starts, ends, layout)] = True
    is_doubtful[_title_like(data, starts, ends, layout)] = True
    is_doubtful[_header_like(text, starts, ends, layout)] = True
    return starts, ends, is_doubtful


def _blank_like(
    data: NDArray[np.uint8], starts: Offsets, ends: Offsets, layout: CsvLayout
) -> Offsets:
    """Find the lines that start and end with filler, as a blank row does."""
    is_filler = np.zeros(256, bool)
    is_filler[list(b"".join(layout.dialect) + b"\n \t\f`")] = True
    lines = np.flatnonzero(is_filler[data[starts]])
    starts, ends = starts[lines], ends[lines]
    edges = np.minimum(starts + 1, ends), ends - 1, np.maximum(ends - 2, starts)
    found: Offsets = lines[np.all([is_filler[data[edge]] for edge in edges], axis=0)]
    return found


def _title_like(
    data: NDArray[np.uint8], starts: Offsets, ends: Offsets, layout: CsvLayout
) -> Offsets:
    """Find the lines that have only a first cell, as a padded title does."""
    lines = np.arange(len(ends) if layout.width >= FEWEST_PADDED else 0)
    for back in range(1, layout.width):
        lines = lines[data[np.maximum(ends[lines] - back, starts[lines])] == ord(layout.separator)]
        if not len(lines):
            break
    return lines


def _header_like(text: bytes, starts: Offsets, ends: Offsets, layout: CsvLayout) -> list[int]:
    """Find the lines that have the bytes of the header, in any order, or those of an impostor."""
    data = np.frombuffer(text, np.uint8)
    found: list[int] = []
    for known in {*layout.impostors, (layout.header or "").encode()} - {b""}:
        lines = np.flatnonzero(ends - starts == len(known))
        cells = np.lib.stride_tricks.sliding_window_view(data, min(len(known), len(data)))
        lines = lines[cells[starts[lines]].sum(axis=1) == sum(known)]
        ordered = np.sort(cells[starts[lines]], axis=1)
        found += lines[(ordered == sorted(known)).all(axis=1)].tolist() if len(lines) else []
    return found
