"""The Markov chains that make rows dependent, and how fast they forget."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlearn import DataError
from streamlearn_plugins.sources.synthetic.distributions import Floats

# walk(count): the next rows' places in [0, 1), each uniform in the long run.
Walk = Callable[[int], Floats]
Witness = Callable[[float], tuple[int, float]]

_MOST_SQUARINGS = 40
_STATES_LISTED = 6


@dataclass(frozen=True)
class Sticky:
    """Keeps its state with chance `stay`, and otherwise draws one afresh."""

    stay: float
    # Its stationary law is uniform, so there is nothing to report.
    stationary_law, notes = None, ()

    def __post_init__(self) -> None:
        if not 0 <= self.stay < 1:
            raise ValueError(f"stay must be at least 0 and under 1, not {self.stay}.")

    def witness(self, states: int) -> Witness | None:
        """Give the function that finds the mixing time, or None if the rows are independent.

        After k rows, the distance from the uniform law is `stay ** k * (1 - 1 / states)`.
        """
        if not self.stay or states == 1:
            return None
        start = 1 - 1 / states

        def witness(eps: float) -> tuple[int, float]:
            tau = max(1, math.floor(math.log(eps / start) / math.log(self.stay)))
            if start * self.stay**tau > eps:
                tau += 1
            return tau, start * self.stay**tau

        return witness

    def hold(self, drawn: Floats, chances: Floats, previous: Floats | None) -> Floats:
        """Give each row what was drawn at the latest jump. `chances` are uniform numbers."""
        candidates = np.concatenate([drawn[:1] if previous is None else previous, drawn])
        jumps = np.where(chances >= self.stay, np.arange(1, len(drawn) + 1), 0)
        return candidates[np.maximum.accumulate(jumps)]

    def walk(self, random: np.random.Generator) -> Walk:
        previous = None

        def advance(count: int) -> Floats:
            nonlocal previous
            drawn, chances = random.random((count, 2)).T
            places = self.hold(drawn, chances, previous)
            previous = places[-1:]
            return places

        return advance


class Chain:
    """A finite chain. Each state owns a stretch of [0, 1) as long as its stationary chance."""

    def __init__(self, matrix: Floats):
        _require_mixing(matrix > 0)
        self._matrix = matrix
        self.stationary = _stationary(matrix)
        self.stationary_law, self.notes = self.stationary.tolist(), (self._describe(),)

    def _describe(self) -> str:
        chances = [f"{chance:.3g}" for chance in self.stationary[:_STATES_LISTED]]
        listed = ", ".join([*chances, "..."] if len(self.stationary) > _STATES_LISTED else chances)
        return f"{len(self.stationary):,} states with stationary chances {listed}"

    def witness(self, states: int) -> Witness:
        """Give the function that finds the mixing time. The matrix has its own `states`."""
        return self._mixing_time

    def _mixing_time(self, eps: float) -> tuple[int, float]:
        """Find the fewest steps that bring every state within `eps` of stationarity."""
        # Powers of P - 1π are those of P less 1π, and keep their precision as they shrink.
        squares = [self._matrix - self.stationary]
        while _distance(squares[-1]) > eps:
            if len(squares) > _MOST_SQUARINGS:
                raise DataError(
                    f"The chain is nearly periodic or reducible: after {2**_MOST_SQUARINGS:.0e} "
                    f"steps it is still {_distance(squares[-1]):.3g} from its stationary law."
                )
            squares.append(squares[-1] @ squares[-1])
        too_few, power = 0, np.eye(len(self._matrix))
        for bit in reversed(range(len(squares) - 1)):
            if _distance(further := power @ squares[bit]) > eps:
                too_few, power = too_few + 2**bit, further
        return too_few + 1, _distance(power @ squares[0])

    def walk(self, random: np.random.Generator) -> Walk:
        # The extra row starts the chain from its stationary law.
        totals = np.cumsum(np.vstack([self._matrix, self.stationary]), axis=1)
        thresholds = (totals / totals[:, -1:]).tolist()
        starts, state = np.cumsum(self.stationary) - self.stationary, len(self._matrix)

        def advance(count: int) -> Floats:
            nonlocal state
            within, chances = random.random((count, 2)).T
            states = [state := bisect.bisect(thresholds[state], c) for c in chances.tolist()]
            places: Floats = starts[states] + within * self.stationary[states]
            return np.minimum(places, 1 - 2**-53)

        return advance


def _distance(deviations: Floats) -> float:
    return float(abs(deviations).sum(axis=1).max()) / 2


def _stationary(matrix: Floats) -> Floats:
    """Find the stationary law by Grassmann, Taksar and Heyman's stable elimination."""
    reduced, chances = matrix.copy(), np.ones(len(matrix))
    for last in range(len(matrix) - 1, 0, -1):
        reduced[:last, last] /= reduced[last, :last].sum()
        reduced[:last, :last] += np.outer(reduced[:last, last], reduced[last, :last])
    for state in range(1, len(matrix)):
        chances[state] = chances[:state] @ reduced[:state, state]
    return chances / float(chances.sum())


def _require_mixing(moves: NDArray[np.bool_]) -> None:
    depths = _depths(moves)
    for found, problem in (
        (depths, "state 1 never leads to state {}"),
        (_depths(moves.T), "state {} never leads to state 1"),
    ):
        if found.min() < 0:
            raise ValueError(
                f"the chain is reducible: {problem.format(found.argmin() + 1)}. "
                "Every state must be able to reach every other."
            )
    sources, targets = np.nonzero(moves)
    if (period := np.gcd.reduce(depths[sources] + 1 - depths[targets])) > 1:
        raise ValueError(
            f"the chain is periodic: it returns to a state only in multiples of {period} steps, "
            "so it never forgets where it began. Give some state a chance of staying."
        )


def _depths(moves: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count the fewest moves from the first state to each; -1 for one that is out of reach."""
    from scipy.sparse.csgraph import shortest_path

    depths = shortest_path(np.ascontiguousarray(moves), unweighted=True, indices=0)
    return np.where(np.isfinite(depths), depths, -1).astype(np.int64)
