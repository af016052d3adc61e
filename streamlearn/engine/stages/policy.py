"""Gives each open action a chance, from the estimates of their rewards, and draws one."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, sqrt
from streamlearn.engine.auto_state import AutoLoop
from streamlearn.engine.policy_state import IN_TURN, LOGGED, MOST_ACTIONS, SIMULATED, Policy, Turn
from streamlearn.engine.stages.basics import INFINITY, TINY
from streamlearn.engine.stages.trial import front_of
from streamlearn.spans.hashing import mixed

# In standard errors: how far an action is given the benefit of the doubt.
_OPTIMISM = 2.0
_UNTRIED = 0.01
# An action that is one standard error behind the best gets about the inverse of this, as a share
# of a uniform chance. It never gets less than the inverse of the second.
_GREED, _GREATEST_ODDS = 40.0, 1000.0
_FRACTION_BITS = (1 << 53) - 1


def open_action(policy: Policy, turn: Turn, at: int) -> int:
    """Give the number of one of a turn's open actions."""
    return policy.open[int(turn.first_open) + at] if turn.open_count > 0.0 else at


def choose(first: AutoLoop, turn: Turn, size: int) -> None:
    """Draw one of `size` actions, and note what a doubly robust estimate will need."""
    policy = first.policy
    is_played = turn.asks == IN_TURN and turn.source != LOGGED
    _set_chances(first, turn, size, _OPTIMISM if is_played else 0.0)
    drawn = _draw(first, turn, size)
    action = open_action(policy, turn, drawn)
    turn.chosen, turn.chance = float(action), policy.chance[drawn]
    if turn.source != LOGGED:
        turn.taken, turn.propensity = turn.chosen, turn.chance
    if is_played and action < MOST_ACTIONS:
        policy.choices[action] += 1.0
    if turn.source == SIMULATED:
        # One label is right, so a uniform policy's reward needs no estimate.
        turn.direct = 1.0 / size
        return
    for at in range(size):
        other = policy.chance[at] if turn.source == LOGGED else 1.0 / size
        turn.direct += other * policy.estimate[at]
        if open_action(policy, turn, at) == turn.taken and turn.propensity > 0.0:
            turn.importance, turn.estimate = other / turn.propensity, policy.estimate[at]


def _set_chances(first: AutoLoop, turn: Turn, size: int, optimism: float) -> None:
    """Weigh each action by the inverse of its gap to the best, as a log-barrier step would."""
    policy, errors = first.policy, front_of(first).errors
    spread = errors.typical if errors.seeded else maximum(policy.high - policy.low, TINY)
    best, top = 0, -INFINITY
    for at in range(size):
        action, tries = open_action(policy, turn, at), _UNTRIED
        if action < MOST_ACTIONS:
            # Choices count too, or an action would take every row until its late rewards came.
            tries += maximum(policy.choices[action], policy.rewards[action])
        hope = policy.estimate[at] + optimism * spread / sqrt(tries)
        policy.chance[at] = hope
        if hope > top:
            best, top = at, hope
    rest = 1.0
    for at in range(size):
        action = open_action(policy, turn, at)
        rewards = policy.rewards[action] if action < MOST_ACTIONS else 0.0
        gap = sqrt(rewards) * (top - policy.chance[at]) / spread
        policy.chance[at] = 1.0 / (size * minimum(1.0 + _GREED * gap, _GREATEST_ODDS))
        rest -= policy.chance[at]
    policy.chance[best] = minimum(policy.chance[best] + rest, 1.0)


def _draw(first: AutoLoop, turn: Turn, size: int) -> int:
    """Give the place of one of the open actions, by a hash of the seed and the row's number."""
    policy = first.policy
    number = policy.draws if policy.draws > first.rows else first.rows
    if turn.asks == IN_TURN:
        policy.draws = number + 1
    else:
        policy.passing_draws += 1
        number = mixed(number, policy.passing_draws)
    left, at = float(mixed(policy.seed, number) & _FRACTION_BITS) / _FRACTION_BITS, 0
    while at + 1 < size and left >= policy.chance[at]:
        left -= policy.chance[at]
        at += 1
    return at
