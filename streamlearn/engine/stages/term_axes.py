"""Finds the current row's value or level on each axis of the terms."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import NAN
from streamlearn.engine.term_state import (
    LEVEL_SLOTS,
    LINEAR,
    Axis,
    TermStage,
)

# Differences between knots must stay in range.
GREATEST_VALUE = 1e150


def value_on(axis: Axis, linear: float, numbers: Column[float]) -> float:
    if axis.source >= 0:
        return numbers[axis.source]
    return linear if axis.source == LINEAR else NAN


def place_levels(stage: TermStage, count: int, features: Column[int]) -> None:
    axes, levels = stage.axes, stage.levels
    if axes.category_count:
        for position in range(axes.category_count):
            axes.low[axes.category[position]] = 0
        for position in range(count):
            if features[position] < levels.count:
                role = levels.role[features[position]]
                # The role 0 is written to the linear prediction's axis, which is placed later.
                axes.low[role // LEVEL_SLOTS] = role % LEVEL_SLOTS
