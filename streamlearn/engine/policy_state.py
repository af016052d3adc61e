"""What a bandit's first loop knows of the actions, and of the rows in hand."""

from __future__ import annotations

from streamlearn.compiler.layout import Column, Record

# Each action has a loop for any reward, and then one for a reward of two values. The first pair is
# shared by all the actions.
AMOUNTS, ODDS, LOOPS_PER_ACTION = range(3)
# The size of the targets of `ODDS`. It is just off 1, so that the loss can tell them from amounts.
OUTCOME = 1.0 + 2.0**-40
# An action that has no loops has a number from here on. It can be chosen, but not learnt.
MOST_ACTIONS = 1000
NO_ACTION = -1
# Where a row's action comes from: a log; the policy; or the policy, with a label as the target.
LOGGED, CHOSEN, SIMULATED = range(3)
# Whether a row wants no choice; one whose reward may be learnt; or one that changes nothing saved.
UNASKED, IN_TURN, IN_PASSING = range(3)


class Turn(Record):
    """One row's inputs and outputs."""

    chosen: float
    chance: float  # of the chosen action
    taken: float  # the action that earns the reward
    propensity: float
    source: float
    asks: float
    origin: float  # the turn that made the choice, if that was an earlier one
    # A stretch of `Policy.open`. An empty one stands for all the actions.
    first_open: float
    open_count: float
    # The policy that did not act is the bandit's in a log, and otherwise a uniform one. These are
    # its expected reward, its chance of the action over the propensity, and the action's estimate.
    direct: float
    importance: float
    estimate: float


# The place of each field in a turn, as a row of numbers.
TURN = {name: at for at, name in enumerate(Turn.__annotations__)}


class Policy(Record):
    """It has no `loops` unless it is a bandit's. A row's series number is then that of its turn."""

    loops: int
    loop: Column[int]  # the addresses
    seed: int
    draws: int
    passing_draws: int
    # How many values the rewards have had, up to 3, and while they are fewer, those.
    values: int
    low: float
    high: float
    shortfall: float  # of the latest rewards below their estimates, in typical errors
    changed_at: int  # the row at which that last made the actions start afresh
    # For each action since then, with the older ones faded.
    choices: Column[float]
    rewards: Column[float]
    turn: Column[Turn]
    open: Column[int]
    # For each action that was open to the latest row.
    estimate: Column[float]
    chance: Column[float]
