"""The clock by which a delay is measured. It never runs back, and ignores a lone wild time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.features.times import carried_on

# A move is a leap if it is longer than the delay, and than so many of the longest step so far.
_STEPS_IN_A_LEAP = 10
# Until so many steps have shown how long they are, a leap forward is also over a year.
_STEPS_TO_TELL, _OVER_A_YEAR = 8, 400 * 86_400.0


class DelayClock(NamedTuple):
    """Follows a leap only once the next row bears it out.

    After a leap back, as at a clock change, it runs on from `now`, and so is `ahead` of the rows.
    `doubt` is the length of the latest row's leap, or 0.
    """

    now: float = -np.inf
    ahead: float = 0.0
    longest_step: float = 0.0
    steps: float = 0.0
    doubt: float = 0.0

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> DelayClock:
        """Make a clock of those of its fields that `state` has."""
        return cls(**{name: float(state[name]) for name in cls._fields if name in state})

    def read(
        self, given: Floats, delay: float, may_go_back: Any = True
    ) -> tuple[Floats, Floats, DelayClock]:
        """Give the time as each row is answered, that from which its delay runs, and the new clock.

        A row with no time has those of the row before it. A doubtful row's delay runs from the next
        time that is believed, which is marked by infinity. Only rows that `may_go_back` leap back.
        """
        answered, started = np.full((2, len(given)), np.nan)
        rows, clock = np.flatnonzero(~np.isnan(given)), self
        may_go_back = np.broadcast_to(may_go_back, len(given))
        while len(rows):
            times, clock = clock._until_a_leap(given[rows], delay, may_go_back[rows])
            believed, rows = rows[: len(times)], rows[len(times) :]
            answered[believed] = started[believed] = times
            if len(rows):
                row, rows, clock = rows[0], rows[1:], clock._after_a_leap(given[rows[0]])
                answered[row], started[row] = clock.now, np.inf if clock.doubt else clock.now
        before = np.inf if self.doubt else self.now
        return carried_on(answered, self.now), carried_on(started, before), clock

    @np.errstate(over="ignore")
    def _until_a_leap(
        self, given: Floats, delay: float, may_go_back: Any
    ) -> tuple[Floats, DelayClock]:
        times = given + self.ahead
        nows = np.maximum.accumulate(
            np.append(times[0] if self.now == -np.inf else self.now, times)
        )
        moves = times - nows[:-1]
        longest = np.maximum.accumulate(np.append(self.longest_step, moves))
        steps = np.cumsum(np.append(self.steps, moves > 0))
        limits = np.maximum(_STEPS_IN_A_LEAP * longest[:-1], delay)
        is_leap = (abs(moves) > limits) & ((moves > 0) | may_go_back)
        is_leap &= (steps[:-1] >= _STEPS_TO_TELL) | (moves < 0) | (moves > _OVER_A_YEAR)
        if not (count := int(np.append(is_leap, True).argmax())):
            return times[:0], self
        now, step, taken = (float(values[count]) for values in (nows, longest, steps))
        return nows[1 : count + 1], DelayClock(now, self.ahead, step, taken)

    def _after_a_leap(self, given: float) -> DelayClock:
        move = float(given) + self.ahead - self.now
        if move * self.doubt <= 0:
            return self._replace(doubt=move)
        if move < 0:
            return self._replace(ahead=self.ahead - move, doubt=0.0)
        # Gaps that recur soon cease to be leaps, while one vast gap does not hide all later ones.
        step = max(min(move, _STEPS_IN_A_LEAP * self.longest_step), move - self.doubt)
        return DelayClock(self.now + move, self.ahead, step, self.steps + 1)
