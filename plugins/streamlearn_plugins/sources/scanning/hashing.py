"""Hashes text, a word at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiling import helper

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)


@helper
def mix(mixed: Any, word: Any) -> Any:
    """Every step can be undone, so names that differ in just one word never collide."""
    mixed = (mixed ^ word) * _ODD
    mixed = (mixed ^ mixed >> _HALF_WORD) * _ODD
    return mixed ^ mixed >> _HALF_WORD
