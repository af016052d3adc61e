"""Weighs rows under `--balanced`, so that every class counts alike."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block


def balanced(block: Block, targets: Floats, counts: list[int], is_repeated: bool) -> Block:
    """Weigh a block's rows, given the `counts` of each class. Repeated rows are already counted."""
    weights = np.ones(len(block)) if block.weight is None else block.weight.copy()
    rows = np.flatnonzero(np.isfinite(targets) & (weights > 0))
    classes, before = targets[rows].astype(int), np.array(counts)
    total, met, own = before.sum(), np.count_nonzero(before), before[classes].clip(min=1)
    if not is_repeated:
        for number in np.unique(classes):
            is_own = classes == number
            own[is_own] = before[number] + np.arange(1, is_own.sum() + 1)
        total, met = total + np.arange(1, len(rows) + 1), met + np.cumsum(own == 1)
    weights[rows] *= _balance(total, met, own)
    return replace(block, weight=weights)


def row_factor(counts: list[int], number: int) -> float:
    """Give what multiplies the weight of one more row of the class `number`."""
    met = sum(map(bool, counts)) + (not counts[number])
    return float(_balance(sum(counts) + 1, met, counts[number] + 1))


def _balance(rows: Any, classes: Any, own: Any) -> Any:
    """Give the inverse of a class's share of the rows so far, scaled to a mean of 1."""
    return rows / (classes * own)
