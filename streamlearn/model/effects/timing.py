"""The trend and the seasons of a frozen model, and the ramps that its straight parts are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.engine.stages.seasons import FIRST_WEEKDAY
from streamlearn.engine.stages.time_stage import FARTHEST
from streamlearn.engine.time_state import (
    DAY,
    DAY_WAVES,
    WEEKDAY_WAVES,
    WEEKDAYS,
    YEAR_DAYS,
    YEAR_WAVES,
    YEARLY,
)


class Ramps(NamedTuple):
    """Clipped lines: `weight * (clip(x, low, high) - origin)` of a column x, or 0 at a gap."""

    columns: Integers
    weights: Floats
    origins: Floats
    lows: Floats
    highs: Floats

    def at(self, numbers: Floats) -> Floats:
        values = numbers[:, self.columns].clip(self.lows, self.highs) - self.origins
        return np.where(np.isnan(values), 0.0, self.weights * values)


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A frozen time stage, which scales a margin's other parts and adds its own.

    The columns that it `is_held` for are scaled by `held_factor`, and all else by `factor`. A
    `clock` of seconds has `waves`. Along any other, a row within the `curve` gets that in place of
    the ramps and the held columns. A row is left as it is if it has a gap in `ramps`, or a value
    beyond its column's `limits`.
    """

    factor: float
    held_factor: float
    is_held: NDArray[np.bool_]
    constant: float
    ramps: Ramps
    slopes: Floats  # of the ramps, by column and within its range
    limits: dict[int, tuple[float, float]]
    clock: int
    zone: float
    waves: Floats | None
    usual_seasons: Floats  # the means of the `season_features` over the latest rows
    curve: tuple[Floats, Floats] | None

    def lacks(self, numbers: Floats) -> NDArray[np.bool_]:
        """Mark the cells that the time stage needs, and that are missing or wild."""
        lacks = np.zeros(numbers.shape, bool)
        lacks[:, self.ramps.columns] = np.isnan(numbers[:, self.ramps.columns])
        for column, (low, high) in self.limits.items():
            lacks[:, column] |= (numbers[:, column] <= low) | (numbers[:, column] >= high)
        return lacks

    def applies(self, numbers: Floats) -> NDArray[np.bool_]:
        """Mark the rows that have every column that the time stage needs."""
        is_whole = ~self.lacks(numbers).any(axis=1)
        if self.waves is None:
            return np.asarray(is_whole)
        return np.asarray(is_whole & (abs(numbers[:, self.clock] + self.zone) < FARTHEST))

    def at(self, numbers: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Give each row's factor, held factor and constant, and what each of its columns adds."""
        applies, own = self.applies(numbers), np.zeros(numbers.shape)
        np.add.at(own.T, self.ramps.columns, self.ramps.at(numbers).T)
        if self.waves is not None:
            seconds = np.where(applies, numbers[:, self.clock] + self.zone, 0.0)
            own[:, self.clock] += season_features(seconds) @ self.waves
        own[~applies] = 0.0
        usual = [self.factor, self.held_factor, self.constant]
        factor, held_factor, constant = np.where(applies[:, None], usual, [1.0, 1.0, 0.0]).T
        if self.curve:
            curve = self.on_curve(numbers[:, self.clock])
            rows = applies & ~np.isnan(curve)
            factor[rows], held_factor[rows], constant[rows], own[rows] = 1.0, 0.0, 0.0, 0.0
            own[rows, self.clock] = curve[rows]
        return factor, held_factor, constant, own

    def on_curve(self, clocks: Floats) -> Floats:
        """Give the curve at some values of the clock, and NaN outside it."""
        if not self.curve:
            return clocks * np.nan
        return np.asarray(np.interp(clocks, *self.curve, left=np.nan, right=np.nan))


def season_features(seconds: Floats) -> Floats:
    """Give the time stage's features from `WEEKDAYS` on, for local times in seconds since 1970."""

    def waves(turns: Floats, count: int) -> Floats:
        angles = np.outer(2 * np.pi * turns, np.arange(1, count + 1))
        return np.stack([np.sin(angles), np.cos(angles) - 1], axis=2).reshape(len(turns), 2 * count)

    days, times = np.divmod(seconds, DAY)
    weekdays = np.eye(YEARLY - WEEKDAYS)[(days.astype(int) + FIRST_WEEKDAY) % 7]
    daily = waves(times / DAY, DAY_WAVES)
    by_weekday = (weekdays[:, [day]] * daily[:, : 2 * WEEKDAY_WAVES] for day in range(7))
    return np.hstack([weekdays, waves(days / YEAR_DAYS, YEAR_WAVES), daily, *by_weekday])
