"""Chooses the columns that scale with a panel's series."""

from __future__ import annotations

import numpy as np

from streamlearn.engine.memory import Memory

# A column grows with its series if the slope between their logarithms is over the first, by so
# many standard errors. It no longer does once the slope is as surely under the second.
_RISING_SLOPE, _FALLING_SLOPE, _SURE = 0.6, 0.4, 2.0
_LEAST_ROWS = 8


def choose_scaled_columns(stage: Memory) -> bool:
    """Decide which columns to divide by their series' scale. Say whether any has changed."""
    sums = stage.parts["columns"]["column"]
    rows, ratios, sizes = sums["rows"], sums["ratios"], sums["sizes"]
    ratio_squares = sums["ratio_squares"] - ratios * ratios / rows
    products = sums["products"] - ratios * sizes / rows
    slopes = products / ratio_squares
    rest = sums["size_squares"] - sizes * sizes / rows - slopes * products
    doubts = _SURE * np.sqrt(rest.clip(0) / (rows * ratio_squares))
    can_tell = (rows >= _LEAST_ROWS) & (ratio_squares > 1e-3 * rows)
    is_wrong = np.where(
        sums["is_scaled"], slopes + doubts < _FALLING_SLOPE, slopes - doubts > _RISING_SLOPE
    )
    sums["is_scaled"] ^= can_tell & is_wrong
    stage.parts["columns"]["scaled_count"] = sums["is_scaled"].sum()
    return bool((can_tell & is_wrong).any())
