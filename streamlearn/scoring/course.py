"""A bandit's rewards and choices over a run, in equal stretches of rows."""

from __future__ import annotations

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.scoring.baselines import widened

_MOST_STRETCHES, _LEAST_LENGTH = 24, 25


class Course:
    """Each stretch sums its rows, its rewards, the baseline's, and then each action's choices."""

    def __init__(self) -> None:
        self._sums, self._length, self._rows = np.zeros((_MOST_STRETCHES, 3)), _LEAST_LENGTH, 0

    def add(self, rewards: Floats, baseline: Floats, chosen: Integers) -> None:
        """Take the next rows. `chosen` is negative where no known action was."""
        rows, self._rows = self._rows + np.arange(len(rewards)), self._rows + len(rewards)
        sums = widened(self._sums, 4 + int(chosen.max(initial=-1)), 0.0)
        while self._rows > _MOST_STRETCHES * self._length:
            halved = sums[::2] + sums[1::2]
            sums, self._length = np.vstack([halved, np.zeros_like(halved)]), 2 * self._length
        stretches = rows // self._length
        for column, values in enumerate((None, rewards, baseline)):
            sums[:, column] += np.bincount(stretches, values, _MOST_STRETCHES)
        np.add.at(sums, (stretches[chosen >= 0], 3 + chosen[chosen >= 0]), 1)
        self._sums = sums

    def means(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Give each stretch's last row, mean reward, baseline's mean, and share of each action."""
        sums = self._sums[self._sums[:, 0] >= min(self._length / 2, max(self._rows, 1))]
        means = sums / sums[:, :1]
        return sums[:, 0].cumsum(), means[:, 1], means[:, 2], means[:, 3:]
