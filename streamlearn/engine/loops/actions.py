"""One row through a bandit: estimate each open action's reward, draw one, and learn its reward.

An estimate is the sum of two loops' answers: one that all the actions share, and the action's own.
"""

from __future__ import annotations

from collections.abc import Callable

from streamlearn.compiler.elementary import exp, log
from streamlearn.compiler.intrinsics import maximum, minimum, record_at
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import FRESH, STANDING_IN, AutoLoop
from streamlearn.engine.loops import timing
from streamlearn.engine.policy_state import (
    AMOUNTS,
    LOOPS_PER_ACTION,
    MOST_ACTIONS,
    NO_ACTION,
    ODDS,
    OUTCOME,
    SIMULATED,
    UNASKED,
    Policy,
)
from streamlearn.engine.stages.basics import INFINITY, clip, out_of_line
from streamlearn.engine.stages.policy import choose, open_action
from streamlearn.engine.stages.rival import start_rival
from streamlearn.engine.stages.trial import front_of, keep_only_front
from streamlearn.engine.state import ASIDE, PROMPT

_SHARED = -1
_GREATEST_MARGIN, _GREATEST_REWARD = 30.0, 1e150
# Counts fade as this power of the rows, once those are well over the second number.
_FADING, _UNFADED_ROWS = 3.0, 1000.0
# In typical errors: the most that one row adds to the shortfall, and what each row takes off it.
_GREATEST_MISS, _SLACK = 4.0, 0.2
# The shortfall that is taken for a change grows with the logarithm of the rows, so that chance
# alone is unlikely ever to reach it.
_ALARM, _EARLY_ROWS = 3.5, 100.0


def with_actions(process: Callable[..., float]) -> Callable[..., float]:
    """Make a `process` that takes a bandit's rows too, and answers each of those with 0."""

    @out_of_line
    def take_turn(
        first: AutoLoop,
        numbers: Column[float],
        count: int,
        features: Column[int],
        values: Column[float],
        target: float,
        weight: float,
    ) -> float:
        policy, ticket = first.policy, ASIDE if first.ticket == ASIDE else PROMPT
        turn = policy.turn[first.series_number]
        size = int(turn.open_count) if turn.open_count > 0.0 else _count_actions(policy)
        if turn.origin > 0.0:
            turn.taken = policy.turn[int(turn.origin)].taken
        if turn.asks != UNASKED and size > 0:
            kind = ODDS if policy.values == 2 else AMOUNTS
            loop = _loop_of(first, _SHARED, kind, ticket)
            shared = process(loop, numbers, count, features, values, 0.0, 0.0)
            for at in range(size):
                action, own = open_action(policy, turn, at), 0.0
                if action < MOST_ACTIONS:
                    loop = _loop_of(first, action, kind, ticket)
                    own = process(loop, numbers, count, features, values, 0.0, 0.0)
                policy.estimate[at] = _reward_at(policy, shared + own)
            choose(first, turn, size)
        if not (weight > 0.0 and abs(target) < INFINITY and NO_ACTION < turn.taken < MOST_ACTIONS):
            return 0.0

        # Each of two loops learns what the other leaves.
        reward = float(turn.taken == target) if turn.source == SIMULATED else target
        reward = clip(reward, _GREATEST_REWARD)
        action, was_seeded = int(turn.taken), front_of(first).errors.seeded
        common = _loop_of(first, _SHARED, AMOUNTS, PROMPT)
        mine = _loop_of(first, action, AMOUNTS, PROMPT)
        own = process(mine, numbers, count, features, values, 0.0, 0.0)
        shared = process(common, numbers, count, features, values, reward - own, weight)
        # Until the shared loop has a scale, its answer may be one wild reward.
        process(mine, numbers, count, features, values, (reward - shared) * was_seeded, weight)
        _note_value(policy, reward)
        if policy.values == 2:
            outcome = OUTCOME if reward == policy.high else -OUTCOME
            common = _loop_of(first, _SHARED, ODDS, PROMPT)
            mine = _loop_of(first, action, ODDS, PROMPT)
            own = process(mine, numbers, count, features, values, 0.0, 0.0)
            _set_base(common, own)
            shared = process(common, numbers, count, features, values, outcome, weight)
            _set_base(mine, shared)
            process(mine, numbers, count, features, values, outcome, weight)
        if not first.is_repeating:
            _count_reward(first, action)
            _watch_shortfall(first, _reward_at(policy, shared + own) - reward)
        return 0.0

    def process_any(
        loop: AutoLoop,
        numbers: Column[float],
        count: int,
        features: Column[int],
        values: Column[float],
        target: float,
        weight: float,
    ) -> float:
        if loop.policy.loops:
            return take_turn(loop, numbers, count, features, values, target, weight)
        return process(loop, numbers, count, features, values, target, weight)

    return process_any


def _count_actions(policy: Policy) -> int:
    return policy.loops // LOOPS_PER_ACTION - 1


def _loop_of(first: AutoLoop, action: int, kind: int, ticket: int) -> AutoLoop:
    """Find a loop, and make it ready for a row."""
    loop = record_at(first, first.policy.loop[LOOPS_PER_ACTION * (action + 1) + kind])
    loop.ticket, loop.is_in_stream = ticket, 1
    _set_base(loop, 0.0)
    return loop  # type: ignore[no-any-return]


def _set_base(loop: AutoLoop, margin: float) -> None:
    loop.base = loop.structure_base = loop.answer_base = margin


def _reward_at(policy: Policy, answer: float) -> float:
    """Turn the loops' answer into a reward. While that has two values, the answer is a logit."""
    if policy.values != 2:
        return answer
    return policy.low + (policy.high - policy.low) / (1.0 + exp(-clip(answer, _GREATEST_MARGIN)))


def _note_value(policy: Policy, reward: float) -> None:
    """Count the rewards' distinct values."""
    if policy.values == 0:
        policy.values, policy.low, policy.high = 1, reward, reward
    elif policy.values < 3 and reward != policy.low and reward != policy.high:
        policy.values += 1
        policy.low, policy.high = minimum(policy.low, reward), maximum(policy.high, reward)
        if policy.values == 3:
            policy.low = policy.high = 0.0


def _count_reward(first: AutoLoop, action: int) -> None:
    """Count an action's reward. All the counts fade, so that an idle action is tried again."""
    policy, kept = first.policy, 1.0 - _FADING / (first.rows + _UNFADED_ROWS)
    for other in range(_count_actions(policy)):
        policy.choices[other] *= kept
        policy.rewards[other] *= kept
    policy.rewards[action] += 1.0


def _watch_shortfall(first: AutoLoop, miss: float) -> None:
    """Start the actions afresh if rewards keep falling short of their estimates."""
    policy, errors = first.policy, front_of(first).errors
    if errors.seeded:
        excess = clip(miss / errors.typical, _GREATEST_MISS) - _SLACK
        policy.shortfall = maximum(policy.shortfall + excess, 0.0)
    if policy.shortfall > _ALARM * log(first.rows + _EARLY_ROWS):
        policy.shortfall, policy.changed_at = 0.0, first.rows
        for action in range(_count_actions(policy)):
            policy.choices[action] = policy.rewards[action] = minimum(policy.rewards[action], 1.0)
            for kind in range(LOOPS_PER_ACTION):
                _stand_in(_loop_of(first, action, kind, PROMPT))


@out_of_line
def _stand_in(loop: AutoLoop) -> None:
    """Let a blank model answer. The earlier one comes back as soon as it proves better."""
    keep_only_front(loop)
    start_rival(loop, FRESH)
    loop.trial.rival, loop.trial.is_running = STANDING_IN, 1
    timing.start_afresh(loop)
