"""What each series has shown so far, from which the baselines of a backtest forecast."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.errors import UsageError
from streamlearn.features.series_keys import SeriesName, series_keys, series_names
from streamlearn.scoring.latest import MOST_KEYS, LatestValues
from streamlearn.session.forecasts.tally import Guesses, lengthened

# The values of a season are kept for as many series as fit in this number.
_MOST_PHASES = 2**22
_PARTS = ("rows", "sum", "last", "changes", "sum_of_changes")


class SeriesNumbers:
    """Numbers the series as they come. `names` has the name of each."""

    def __init__(self, columns: Sequence[Hashable]):
        self._columns, self._numbers = columns, LatestValues()
        self.names: list[SeriesName] = []

    def of(self, block: Block, rows: Integers) -> Integers:
        """Give the number of the series of some rows."""
        keys = series_keys(block, self._columns)[rows]
        numbers = self._numbers.look_up(keys)
        if len(new := np.flatnonzero(np.isnan(numbers))):
            firsts = new[np.sort(np.unique(keys[new], return_index=True)[1])]
            if len(self.names) + len(firsts) > MOST_KEYS:
                raise UsageError(f"A backtest takes at most {MOST_KEYS:,} series. See --series.")
            self._numbers.learn(keys[firsts], len(self.names) + np.arange(len(firsts), dtype=float))
            self.names += series_names(block.take(rows[firsts]), self._columns)
            numbers[new] = self._numbers.look_up(keys[new])
        return numbers.astype(np.int64)


class Past:
    """Each series' mean, its latest value, and its latest at each step of a `season`."""

    def __init__(self, season: int):
        self._season, self._phases = season, LatestValues(_MOST_PHASES)
        self._parts = {name: np.zeros(0) for name in _PARTS}

    @np.errstate(over="ignore", invalid="ignore")
    def learn(self, series: Integers, steps: Integers, targets: Floats) -> None:
        """Take in some rows, in time order."""
        parts = self._parts_for(series)
        changes = abs(targets - self._phases.learn(self._phase_keys(series, steps), targets))
        has_change = np.isfinite(changes)
        np.add.at(parts["rows"], series, 1.0)
        np.add.at(parts["sum"], series, targets)
        np.add.at(parts["changes"], series[has_change], 1.0)
        np.add.at(parts["sum_of_changes"], series[has_change], changes[has_change])
        parts["last"][series] = targets

    @np.errstate(all="ignore")
    def guesses(self, series: Integers, steps: Integers) -> Guesses:
        """Forecast some rows. A new series gets the mean of all, and a new phase the last value."""
        parts = self._parts_for(series)
        rows, total, last, changes, sum_of_changes = (parts[name][series] for name in _PARTS)
        mean = np.where(rows > 0, total / rows, parts["sum"].sum() / parts["rows"].sum())
        last = np.where(rows > 0, last, mean)
        seasonal = self._phases.look_up(self._phase_keys(series, steps))
        scale = np.where(sum_of_changes > 0, sum_of_changes / changes, np.nan)
        return Guesses(mean, last, np.where(np.isnan(seasonal), last, seasonal), scale)

    def _phase_keys(self, series: Integers, steps: Integers) -> Integers:
        return series * self._season + steps % self._season

    def _parts_for(self, series: Integers) -> dict[str, Floats]:
        count = int(series.max(initial=-1)) + 1
        self._parts = {name: lengthened(part, count) for name, part in self._parts.items()}
        return self._parts
