"""Calls the compiled loops: one cuts lines into tokens, and one makes entries of those."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamlearn import SparseRows, Texts, load_kernel

from .formats import GREATEST_INDEX
from .loops.layout import (
    MOST_FEATURES_IN_A_LINE,
    PADDING,
    ROW,
    ROWS_IN_A_BLOCK,
    TOKEN,
    TOKENS_IN_A_BLOCK,
    Bytes,
    Integers,
    Records,
)

# Besides its own bytes, a name may need a number, a `^` and padding.
_SPARE_BYTES_IN_A_NAME = 24
# So that a row's names seldom meet in the table that finds its repeats.
_SLOTS_FOR_A_NAME, _MOST_SPARE_SLOTS = 64, 1 << 16
# So that no file can be written to collide in that table. The entries do not depend on it.
_SEED = random.SystemRandom().getrandbits(63)


class Scan(NamedTuple):
    """A block's worth of rows, cut from `text`. `doubts` counts the tokens left to Python."""

    text: Bytes
    rows: Records
    tokens: Records
    lines: Integers
    name_bytes: int
    doubts: int

    def rows_of(self, tokens: ArrayLike) -> list[int]:
        """Give the rows that hold the tokens at some positions."""
        return np.searchsorted(self.rows["stop"], tokens, side="right").tolist()  # type: ignore[no-any-return]


def scans_of(pieces: Iterable[bytes], is_vw: bool, has_weights: bool = False) -> Iterator[Scan]:
    """Cut `pieces` of whole lines. Each scan overwrites the rows and tokens of the last."""
    rows = np.empty(ROWS_IN_A_BLOCK, ROW)
    # Only the part that gets written takes memory.
    tokens = np.empty(TOKENS_IN_A_BLOCK + MOST_FEATURES_IN_A_LINE, TOKEN)
    totals, first_line = np.empty(5, np.int64), 1
    for piece in pieces:
        if not piece.endswith(b"\n"):
            raise ValueError("The scanner would run past the end of this text.")
        text, at = np.frombuffer(piece + bytes(PADDING), np.uint8), 0
        while at < len(piece):
            count = _loop("tokens", "cut_lines")(
                text, at, len(piece), is_vw, has_weights, rows, tokens, totals
            )
            token_count, at, line_count, name_bytes, doubts = totals.tolist()
            if count:
                lines = first_line + rows["line"][:count]
                yield Scan(text, rows[:count], tokens[:token_count], lines, name_bytes, doubts)
            first_line += line_count


def entries_of(found: Scan, is_vw: bool) -> SparseRows:
    """Name the tokens, add up a row's repeats, and leave out Vowpal Wabbit's zeros.

    The host would add up repeats too, but bookmarks and `--missing` need the sums before that.
    """
    count = len(found.tokens)
    bounds = np.concatenate([[0], found.rows["stop"]])
    longest = int(np.diff(bounds).max())
    room = 2 * longest + min(_SLOTS_FOR_A_NAME * longest, _MOST_SPARE_SLOTS)
    slots = np.full(1 << room.bit_length(), -1, np.int32)
    names = np.empty(found.name_bytes + _SPARE_BYTES_IN_A_NAME * count + PADDING, np.uint8)
    starts, ends, values = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    scanned = found.text, found.tokens, bounds, len(found.rows), is_vw
    zero_sums = _loop("entries", "make_entries")(
        *scanned, names, starts, ends, values, slots, len(slots) - 1, _SEED
    )
    count = int(bounds[-1])
    starts, ends, values = starts[:count], ends[:count], values[:count]
    if not is_vw:
        indices = np.frombuffer(names, np.uint64, len(names) // 8)[starts >> 3]
        return SparseRows(bounds, indices, values, GREATEST_INDEX + 1)
    if zero_sums:
        kept = np.flatnonzero(values)
        bounds = np.searchsorted(kept, bounds)
        starts, ends, values = starts[kept], ends[kept], values[kept]
    spelt = Texts(names[: ends[-1:].sum() + PADDING], starts, ends)
    return SparseRows(bounds, np.arange(len(values), dtype=np.int32), values, len(values), spelt)


def _loop(module: str, name: str) -> Callable[..., int]:
    loaded = load_kernel(f"{__package__}.loops.{module}", name)
    assert loaded
    return loaded
