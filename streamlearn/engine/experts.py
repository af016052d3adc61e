"""The records by which lanes and their averages are mixed, in the linear model and in the terms."""

from __future__ import annotations

from streamlearn.compiler.layout import Lanes, Record
from streamlearn.engine.marks import Scratch, Summed

LEAST_SQUARES = 1e-12
LEAST_SHARE = 1e-15


class Standing(Record):
    """Each lane's regret in a mix, and the share that follows from it."""

    regret: Lanes  # R
    regret_squares: Lanes  # V
    share: Scratch[Lanes]


class Experts(Standing):
    """One prediction for each lane, and its standing in the tracking mix."""

    prediction: Scratch[Lanes]
    intercept: Lanes  # b


class Mixed(Record):
    """Lanes that are mixed twice: all of them to track, and the averages alone to be steady."""

    average: int
    errors_persist: int  # whether the errors persist; if not, the two mixes are one
    iterations: Summed[int]  # t
    iterate_mass: Summed[float]  # A
    intercept_squares: Summed[float]  # G_0
    current: Experts
    averaged: Experts
    steady: Standing
    offset: float
    offset_pull: float
    averaged_offset: float
    is_repeating: Scratch[int]
    tracking_mix: Scratch[float]
    averaged_mix: Scratch[float]


class LaneScores(Record):
    prediction: Lanes
    value: Lanes
    gradient: Lanes
