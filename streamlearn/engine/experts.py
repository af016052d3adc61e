"""The records by which lanes and their averages are mixed, in either stage."""

from __future__ import annotations

from typing import ClassVar

from streamlearn.compiler.layout import Lanes, Names, Record

LEAST_SQUARES = 1e-12
LEAST_SHARE = 1e-15


class CarryOver(Record):
    share: float  # kappa
    pull: float  # the summed gradients that ask for a larger share
    pull_squares: float


class Experts(Record):
    """One prediction for each lane, and its record in the mix."""

    scratch: ClassVar[Names] = ("prediction", "share")

    prediction: Lanes
    intercept: Lanes  # b
    last_error: Lanes  # e
    regret: Lanes  # R
    regret_squares: Lanes  # V
    share: Lanes


class LaneScores(Record):
    prediction: Lanes
    value: Lanes
    gradient: Lanes
