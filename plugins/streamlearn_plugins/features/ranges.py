"""Arithmetic on runs of different lengths that lie end to end in an array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]


def bounds_of(sizes: Any) -> Integers:
    """Give where each run starts, and then where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ranges(starts: Integers, sizes: Integers) -> Integers:
    """Join `range(start, start + size)` for each start and size."""
    bounds = bounds_of(sizes)
    return np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])


def stable_order(codes: Integers) -> Integers:
    """Give the positions that sort some codes. It is several times as fast as a stable argsort."""
    bits = len(codes).bit_length()
    return np.sort(codes.astype(np.int64) << bits | np.arange(len(codes))) & (1 << bits) - 1
