"""The records by which lanes and their averages are mixed, in either stage."""

from __future__ import annotations

from typing import ClassVar

from streamlearn.compiler.layout import Lanes, Names, Record


class CarryOver(Record):
    share: float  # kappa
    pull: float  # the summed gradients that ask for a larger share
    pull_squares: float


class Experts(Record):
    """One prediction for each lane, and its record in the mix."""

    scratch: ClassVar[Names] = ("prediction", "share", "base")

    prediction: Lanes
    intercept: Lanes  # b
    last_error: Lanes  # e
    regret: Lanes  # R
    regret_squares: Lanes  # V
    share: Lanes
    base: Lanes  # added to the prediction, while one of many classes learns


class LaneScores(Record):
    prediction: Lanes
    value: Lanes
    gradient: Lanes
