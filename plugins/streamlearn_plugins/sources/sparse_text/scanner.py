"""Cuts lines of either format into tokens and reads their numbers, in one compiled pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamlearn import load_kernel
from streamlearn_plugins.sources.scanning.sparse_layout import ROW, ROWS_IN_A_BLOCK, TOKEN, Records
from streamlearn_plugins.sources.scanning.table_layout import PADDING, Bytes


class Scan(NamedTuple):
    """The rows in the first `size` bytes of a text, which hold `lines` lines.

    It `is_plain` if no token is unsure and every scale is finite.
    """

    text: Bytes
    rows: Records
    tokens: Records
    size: int
    lines: int
    name_bytes: int
    is_plain: bool


class Scanner:
    """Uses the same memory for every scan, which spoils the previous one."""

    def __init__(self, is_vw: bool):
        self._is_vw = is_vw
        self._text: Bytes = np.empty(0, np.uint8)
        self._rows, self._tokens = np.empty(ROWS_IN_A_BLOCK, ROW), np.empty(0, TOKEN)

    def scan(self, lines: bytes) -> Scan:
        """Scan a block's worth of `lines`, which must be whole."""
        if not lines.endswith(b"\n"):
            raise ValueError("The scanner would run past the end of this text.")
        if len(lines) + PADDING > len(self._text):
            # A token can be one byte. Only the part that gets written takes memory.
            size = len(lines) * 5 // 4 + PADDING
            self._text, self._tokens = np.zeros(size, np.uint8), np.empty(size, TOKEN)
        text, rows, tokens = self._text, self._rows, self._tokens
        text[: len(lines)] = np.frombuffer(lines, np.uint8)
        totals = np.empty(5, np.int64)
        row_count = compiled("scan_tokens")(text, len(lines), self._is_vw, rows, tokens, totals)
        token_count, size, line_count, name_bytes, is_plain = totals.tolist()
        found = rows[:row_count], tokens[:token_count], size, line_count, name_bytes
        return Scan(text, *found, bool(is_plain))


def compiled(name: str) -> Callable[..., int]:
    loaded = load_kernel("streamlearn_plugins.sources.scanning.sparse_rows", name)
    assert loaded
    return loaded
