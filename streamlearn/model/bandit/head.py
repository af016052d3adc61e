"""The head of a bandit, whose target is the reward of an action."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.engine.policy_state import (
    CHOSEN,
    IN_PASSING,
    IN_TURN,
    LOGGED,
    LOOPS_PER_ACTION,
    MOST_ACTIONS,
    NO_ACTION,
    ODDS,
    SIMULATED,
    TURN,
    UNASKED,
)
from streamlearn.engine.state import ASIDE, PROMPT
from streamlearn.inputs.blocks import has_target
from streamlearn.model.bandit.actions import TOO_MANY, Actions, as_written
from streamlearn.model.bandit.choices import Choices, actions_in, spelling_of
from streamlearn.model.bandit.learner import FIRST_TURN, ActionLearner
from streamlearn.model.heads.head import Head, NewLearner
from streamlearn.model.late.waiting import Events
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.row_values import checked_target, checked_weight
from streamlearn.phrases import counted, some_of
from streamlearn.schema.schema import DEFAULT_ACTION, OPEN_ACTIONS
from streamlearn.scoring import Scores
from streamlearn.scoring.reward_scores import RewardScores

# What stands for an action, beside the weights that they all share.
ALL_ACTIONS = "(all actions)"
_LIST_WIDTH = 60


class BanditHead(Head):
    """Its outputs are each row's `Turn`. A target of labels is simulated, as their numbers."""

    learner: ActionLearner

    def __init__(self, new_learner: NewLearner):
        super().__init__(new_learner)
        self.actions, self._schema = Actions(), self.learner.space.reader.schema
        self._schema.identifiers = list(dict.fromkeys([*self._schema.identifiers, OPEN_ACTIONS]))

    @property
    def width(self) -> int:
        return len(TURN)

    @property
    def scale(self) -> str:
        """What its weights add up to."""
        return "the log-odds of the greater reward" if self.learner.kind == ODDS else "reward"

    def class_names(self) -> Sequence[Any]:
        return self.actions.known if self._schema.is_simulated else ()

    def parts(self) -> dict[Any, NamedLoop]:
        names = [ALL_ACTIONS, *self.actions.known]
        return dict(zip(names, self.learner.named_loops(), strict=False))

    def add_actions(self, actions: Iterable[Any]) -> None:
        """Give loops to any of some actions that are new."""
        with self.learner.lock:
            self.actions.add(actions)
            self._settle_actions()

    def choose(self, x: Mapping[Any, Any], listed: Any, asks: int) -> tuple[Any, float]:
        """Draw one of the `listed` actions, or of the row's own, or of all. Give its chance too."""
        if listed is None and type(x) is dict and OPEN_ACTIONS not in x:
            numbers = []
        else:
            listed = x.get(OPEN_ACTIONS) if listed is None and isinstance(x, Mapping) else listed
            numbers = sorted(set(self._numbers(x, actions_in(listed), asks == IN_TURN)))
        ticket = PROMPT if asks == IN_TURN else ASIDE
        number, chance = self.learner.choose_row(x, numbers, asks, ticket)
        return self.actions[number], chance

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        """Its `y` is the action and its reward."""
        return self._learn_row

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], Any]:
        """It gives an action and its chance, and changes nothing that is saved."""
        return lambda x: self.choose(x, None, IN_PASSING)

    def answer_row(self, x: Mapping[Any, Any], predicted: Any) -> list[Any]:
        return [predicted[0], predicted[1] or None]

    def answer_names(self) -> list[str]:
        return ["prediction", "probability"]

    def objections(self, block: Block) -> dict[int, tuple[str | None, str]]:
        schema, choices = self._schema, Choices.of(block, self._schema)
        taken, chances = choices.taken, choices.propensities
        found: dict[int, tuple[str | None, str]] = {}
        is_used = has_target(block) | bool(schema.id)
        # Under `--id`, the action may be the bandit's own, and a reward comes by itself.
        is_whole = is_used & bool(schema.action and not schema.id)
        column = schema.propensity_column
        is_wanted = np.isfinite(chances) | (is_whole & bool(schema.propensity))
        for row in np.flatnonzero(is_used & is_wanted & ~((chances > 0) & (chances <= 1))).tolist():
            what = "is missing" if np.isnan(chances[row]) else f"is {chances[row]:g}"
            found[row] = column, f"the propensity in {column!r} {what}, and not within (0, 1]"
        is_listed = np.zeros(len(block), bool)
        is_listed[choices.open_rows[taken[choices.open_rows] == choices.open_actions]] = True
        has_list = np.isin(np.arange(len(block)), choices.open_rows)
        for row in np.flatnonzero(is_used & has_list & ~is_listed & (taken >= 0)).tolist():
            name = choices.names[taken[row]]
            found[row] = OPEN_ACTIONS, f"the action {name!r} is not among the {OPEN_ACTIONS}"
        hint = " (--action names another column)" if schema.action == DEFAULT_ACTION else ""
        lack = f"there is a reward, but no action in {schema.action!r}{hint}"
        for row in np.flatnonzero(is_whole & (taken < 0)).tolist():
            found[row] = schema.action, lack
        for row in choices.garbled_rows(block).tolist():
            found[row] = OPEN_ACTIONS, f"{OPEN_ACTIONS} is neither a list of actions nor text"
        new = list(self.actions.new_among(choices.names))
        # So many at once are a wrong column, of which no row is worth learning.
        is_wrong = len(new) > MOST_ACTIONS or len(new) == len(block) > MOST_ACTIONS // 2
        surplus = new[0 if is_wrong else MOST_ACTIONS - self.learner.actions :]
        places = np.where(np.isin(choices.names, surplus), np.arange(len(choices.names)), -1)
        refused = np.maximum(choices.greatest(places), np.append(places, -1)[choices.labels])
        for row in np.flatnonzero(is_used & (refused >= 0)).tolist():
            found[row] = (
                schema.action or schema.target,
                f"the action {choices.names[refused[row]]!r} {TOO_MANY}",
            )
        return dict(sorted(found.items()))

    def targets(self, block: Block, from_source: bool = False) -> Floats:
        """Number the block's new actions, which get their loops as their rows are learnt."""
        new = self.actions.new_among(Choices.of(block, self._schema).names)
        self.actions.add(map(as_written, list(new)[: MOST_ACTIONS - len(self.actions.known)]))
        return block.target if isinstance(block.target, np.ndarray) else self.known_targets(block)

    def known_targets(self, block: Block) -> Floats:
        """A reward says nothing to a frozen model unless the log names its action."""
        choices = Choices.of(block, self._schema)
        if isinstance(block.target, Categories):
            known = self.actions.numbers
            return np.array([*(known.get(n, -2) for n in choices.names), np.nan])[choices.labels]
        return np.where(choices.taken >= 0, block.target, np.nan)

    def learn_block(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None = None
    ) -> None:
        try:
            out[:] = self._run(block, tickets, IN_TURN, events)
        finally:
            self._settle_actions()

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        with self.learner.lock:
            return self._run(block, np.full(len(block), ASIDE), IN_PASSING, None)

    def new_scores(self) -> Scores:
        return RewardScores(self.learner.loss)

    def facts(self) -> dict[str, Any]:
        loops = self.learner.engine.loops[LOOPS_PER_ACTION::LOOPS_PER_ACTION]
        rows = zip(map(str, self.actions.known), loops, strict=True)
        return {"actions": {action: loop.distinct_rows for action, loop in rows}}

    def remark(self) -> str:
        counts = sorted(self.facts()["actions"].items(), key=lambda item: -item[1])
        listed = some_of([f"{action} ({rows:,})" for action, rows in counts], _LIST_WIDTH)
        return f"{counted(len(counts), 'action')}, learnt from: {listed}"

    def state(self, is_stored: bool = False) -> dict[str, Any]:
        return super().state(is_stored) | {"actions": list(self.actions.known)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.actions = Actions(state["actions"])
        self.learner.restore(state)
        if len(self.actions.known) != self.learner.actions:
            raise ValueError("the actions do not fit their loops")

    def _settle_actions(self) -> None:
        """Give the numbered actions their loops, or take back those for which there is no room."""
        try:
            if len(self.actions.known) > self.learner.actions:
                self.learner.set_actions(len(self.actions.known))
        finally:
            if len(self.actions.known) > self.learner.actions:
                self.actions = Actions(self.actions.known[: self.learner.actions])

    def _numbers(self, x: Mapping[Any, Any], actions: list[Any], may_add: bool) -> list[int]:
        try:
            return list(map(self.actions.numbers.__getitem__, actions))
        except (KeyError, TypeError):
            if may_add and self.actions.new_among(actions):
                # A row that is refused must add no action.
                self.learner.predict_row(x)
                self.add_actions(sorted(actions, key=spelling_of))
            return self.actions.numbers_of(actions)

    def _learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        action, reward = y
        if not (type(reward) is float and reward - reward == 0.0 and weight == 1.0):
            reward, weight = checked_target(reward), checked_weight(weight)
        if not (self._schema.missing and reward in self._schema.gaps.codes):
            with self.learner.lock:
                self.learner.learn_reward(x, self._numbers(x, [action], True)[0], reward, weight)

    def _run(self, block: Block, tickets: Integers, asks: int, events: Events | None) -> Floats:
        """Make each row's turn, and run them."""
        choices, schema = Choices.of(block, self._schema), self._schema
        numbers = np.array(self.actions.numbers_of(map(as_written, choices.names)), np.int64)
        turns = np.zeros((len(block), len(TURN)))
        field = dict(zip(TURN, turns.T, strict=True))
        field["chosen"][:], field["asks"][:] = NO_ACTION, asks
        field["taken"][:] = np.append(numbers, NO_ACTION)[choices.taken]
        field["propensity"][:] = choices.propensities
        own = SIMULATED if schema.is_simulated else CHOSEN
        field["source"][:] = np.where(choices.taken >= 0, LOGGED, own)
        pairs = np.unique(choices.open_rows << 32 | numbers[choices.open_actions])
        field["open_count"][:] = counts = np.bincount(pairs >> 32, minlength=len(block))
        field["first_open"][:] = np.cumsum(counts) - counts
        if events is not None:
            _link_rewards(field, events)
        needed = choices.greatest(np.where(numbers < MOST_ACTIONS, numbers, -1)) + 1
        if schema.is_simulated and asks == IN_TURN:
            # A label is no action until after its first row, unless there is no other.
            labels = np.nan_to_num(np.asarray(block.target), nan=-1).astype(np.int64) + 1
            needed = np.maximum.reduce([needed, np.append(0, labels)[:-1], np.minimum(labels, 1)])
        needed = np.maximum.accumulate(needed.clip(self.learner.actions))
        roles = {*choices.listing, *schema._choice_columns}
        self.learner.run_turns(block.without(roles), turns, pairs & 2**32 - 1, tickets, needed)
        return turns

    def _answer_columns(self, outputs: Floats) -> list[list[Any]]:
        numbers = np.nan_to_num(outputs[:, TURN["chosen"]], nan=NO_ACTION).astype(int).tolist()
        chances = [chance or None for chance in outputs[:, TURN["chance"]].tolist()]
        return [list(map(self.actions.__getitem__, numbers)), chances]


def _link_rewards(field: Mapping[str, Floats], events: Events) -> None:
    """Have each late reward go to the action that its row got, in an earlier block or this one."""
    taught = np.delete(np.arange(len(events.block)), events.asked)
    earlier = events.earlier[0] if events.earlier else np.zeros((0, len(TURN)))
    is_old = events.origins < len(earlier)
    field["asks"][taught] = UNASKED
    field["taken"][taught[is_old]] = earlier[events.origins[is_old], TURN["taken"]]
    origins = events.asked[events.origins[~is_old] - len(earlier)]
    field["origin"][taught[~is_old]] = FIRST_TURN + origins
