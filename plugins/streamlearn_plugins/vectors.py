"""The norm that the mirror maps and the sources share."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def norms(vectors: Floats, exponent: float) -> Floats:
    """Along the last axis. Dividing by the largest entry keeps high powers in range."""
    largest = abs(vectors).max(axis=-1, keepdims=True)
    shrunk = vectors / np.where(largest > 0, largest, 1.0)
    sizes: Floats = largest[..., 0] * np.linalg.norm(shrunk, exponent, axis=-1)
    return sizes
