"""The learner of a bandit, whose engine has a pair of loops for each action, and a shared pair."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Loss
from streamlearn.engine import Asking, Engine, Loop
from streamlearn.engine.policy_state import (
    AMOUNTS,
    CHOSEN,
    LOGGED,
    LOOPS_PER_ACTION,
    NO_ACTION,
    ODDS,
    OUTCOME,
    TURN,
    UNASKED,
)
from streamlearn.engine.state import PROMPT
from streamlearn.errors import DataError, UsageError
from streamlearn.model import timing
from streamlearn.model.free_memory import available_memory
from streamlearn.model.learner import Learner, new_engine
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.settings import ODDS_LOSS, Settings
from streamlearn.registry import installed_registry

_SAVED = ("draws", "values", "low", "high", "shortfall", "changed_at")
_SAVED_BY_ACTION = ("choices", "rewards")
# The other loops learn only some of the rows, and each checkpoint takes as long as a hundred rows.
# So those that answer have one only as the rows double, with steps within these limits.
_LEAST_STEP, _GREATEST_STEP = 64, 8192
# Turn 0 stays blank, for rows that are only encoded. A mapping takes the next, as a block's first.
FIRST_TURN = 1
# It takes the fields from `chosen` to `open_count`, and zeros the rest.
_write_turn = struct.Struct(f"9d{8 * (len(TURN) - 9)}x").pack_into


class ActionLearner(Learner):
    """Its first loop learns every row. It knows actions by number."""

    def __init__(self, settings: Settings, *given: Any, **named: Any):
        super().__init__(settings, *given, **named)
        if self.engine.has_journal:
            raise UsageError("A bandit needs a mirror map that compiles.")
        self.policy = self.loop.parts["policy"]
        self.policy["seed"], self.actions = settings.seed, 0
        self.set_actions(0)

    @property
    def kind(self) -> int:
        """Which of each pair of loops answers."""
        return ODDS if self.policy["values"] == 2 else AMOUNTS

    def set_actions(self, count: int) -> None:
        """Give loops to the actions numbered below `count`."""
        engine, wanted = self.engine, LOOPS_PER_ACTION * (count + 1)
        if 2 * (wanted - len(engine.loops)) * self.loop.size_in_bytes() > available_memory():
            raise DataError(
                f"There is not enough memory for {count:,} actions, each of which has weights "
                "for every feature. Use fewer actions, or a smaller --max-features."
            )
        with engine.changing():
            self._reserve(wanted)
            while (at := len(engine.loops)) < wanted:
                loop = engine.add_estimator(_odds_loss() if at % LOOPS_PER_ACTION == ODDS else None)
                self.policy["loop"][at] = loop.address
                self._start_terms(loop)
                self._due.append(0)
            self.policy["loop"][0], self.policy["loops"] = self.loop.address, len(engine.loops)
            self.actions = len(engine.loops) // LOOPS_PER_ACTION - 1
            self.space.vocabulary.set_limit(max(self.settings.max_features // len(engine.loops), 1))
            self._tend()
            self.encoder.expire()

    def choose_row(
        self, x: Mapping[Any, Any], listed: Sequence[int], asks: int, ticket: int
    ) -> tuple[int, float]:
        """Draw one of the `listed` actions, or of all, for a mapping. Give its chance too."""
        if listed:
            self._reserve(len(listed))
            self._open[: len(listed)] = listed
        turn = self._turn
        _write_turn(turn, 0, NO_ACTION, 0, NO_ACTION, 0, CHOSEN, asks, 0, 0, len(listed))
        self.encoder.run_row(x, 0.0, 0.0, ticket, True, FIRST_TURN)
        return int(turn[0]), turn[1]

    def learn_reward(self, x: Mapping[Any, Any], action: int, reward: float, weight: float) -> None:
        """Learn what an action earned for a mapping."""
        _write_turn(self._turn, 0, NO_ACTION, 0, action, 0, LOGGED, UNASKED, 0, 0, 0)
        self.encoder.run_row(x, reward, weight, PROMPT, True, FIRST_TURN)
        self._rows_to_go -= 1
        if self._rows_to_go <= 0:
            self._tend()

    def run_turns(
        self, block: Block, turns: Floats, listed: Integers, tickets: Integers, needed: Integers
    ) -> None:
        """Run a block, and fill in its rows' `turns`. Each row has so many actions as `needed`."""
        self._reserve(max(len(block) + FIRST_TURN, len(listed), 2 * int(needed.max(initial=0)) + 2))
        self._open[: len(listed)] = listed
        own = self._turns[FIRST_TURN:][: len(block)]
        own[:] = turns
        asking = Asking(tickets, np.arange(len(block)) + FIRST_TURN, np.ones(len(block)))
        starts = np.flatnonzero(np.diff(needed, prepend=-1)).tolist()
        for rows in map(slice, starts, [*starts[1:], len(block)]):
            if needed[rows.start] > self.actions:
                self.set_actions(int(needed[rows.start]))
            self._run_block(block[rows], np.empty(rows.stop - rows.start), asking[rows])
            turns[rows] = own[rows]

    def named_loops(self) -> list[NamedLoop]:
        """List the loops that answer: the shared one, and then each action's."""
        return super().named_loops()[self.kind :: LOOPS_PER_ACTION]

    def state(self, is_stored: bool = False) -> dict[str, Any]:
        policy = {name: self.policy[name].item() for name in _SAVED}
        policy |= {name: self.policy[name][: self.actions] for name in _SAVED_BY_ACTION}
        return super().state(is_stored) | {"policy": policy | {"kind": self.kind}}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for name in _SAVED:
            self.policy[name] = state["policy"][name]
        for name in _SAVED_BY_ACTION:
            self.policy[name][: self.actions] = state["policy"][name]

    def _reserve(self, size: int) -> None:
        if size > self.policy.size:
            with self.engine.changing():
                self.policy.reserve(size)
                self._turns = self.policy["turn"].view(np.float64).reshape(-1, len(TURN))
                self._turn, self._open = self._turns[FIRST_TURN].data, self.policy["open"]

    def _new_engine(self, settings: Settings) -> Engine:
        return new_engine(replace(settings, loss=_either(settings.loss, _odds_loss())))

    def _set_loops(self, count: int) -> None:
        self.set_actions(count // LOOPS_PER_ACTION - 1)

    def _tend_loop(self, loop: Loop) -> int:
        if loop is self.loop:
            return super()._tend_loop(loop)
        rows = self.rows
        step = min(max(1 << rows.bit_length() >> 1, _LEAST_STEP), _GREATEST_STEP)
        is_due = rows % step == 0 and loop.home["binary"] == (self.kind == ODDS)
        if is_due or not loop.parts["time"]["next_checkpoint"]:
            super()._tend_loop(loop)
        return rows - rows % step + step

    def _changed(self) -> None:
        super()._changed()
        for loop in () if self.rows else self.engine.loops[1:]:
            with self.engine.changing():
                timing.start(loop, self._roles())


def _odds_loss() -> Loss:
    return installed_registry().create("loss", ODDS_LOSS)  # type: ignore[no-any-return]


def _either(amounts: Loss, odds: Loss) -> Loss:
    """Join two losses, as all of an engine's loops run the same code. The target tells which."""
    amount_value, amount_gradient = amounts.value, amounts.gradient
    odds_value, odds_gradient = odds.value, odds.gradient
    return replace(
        amounts,
        value=lambda y, p: odds_value(y, p) if abs(y) == OUTCOME else amount_value(y, p),
        gradient=lambda y, p: odds_gradient(y, p) if abs(y) == OUTCOME else amount_gradient(y, p),
    )
