"""The records by which lanes and their averages are mixed, in the linear model and in the terms."""

from __future__ import annotations

from typing import ClassVar

from streamlearn.compiler.layout import Lanes, Names, Record

LEAST_SQUARES = 1e-12
LEAST_SHARE = 1e-15


class Standing(Record):
    """How well each lane has done in a mix."""

    scratch: ClassVar[Names] = ("share",)

    regret: Lanes  # R
    regret_squares: Lanes  # V
    share: Lanes


class Experts(Standing):
    """One prediction for each lane, and its standing in the tracking mix."""

    scratch: ClassVar[Names] = ("prediction",)

    prediction: Lanes
    intercept: Lanes  # b


class Mixed(Record):
    """Lanes that are mixed twice: all of them to track, and the averages alone to be steady."""

    scratch: ClassVar[Names] = ("is_repeating", "tracking_mix", "averaged_mix")

    average: int
    is_ordered: int  # whether the errors persist; if not, the two mixes are one
    iterations: int  # t
    iterate_mass: float  # A
    intercept_squares: float  # G_0
    current: Experts
    averaged: Experts
    steady: Standing
    offset: float
    offset_pull: float
    averaged_offset: float
    is_repeating: int
    tracking_mix: float
    averaged_mix: float


class LaneScores(Record):
    prediction: Lanes
    value: Lanes
    gradient: Lanes
