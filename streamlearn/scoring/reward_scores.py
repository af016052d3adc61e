"""The mean reward of a bandit, beside that of the log or of a uniform policy."""

from __future__ import annotations

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import CompiledLoss
from streamlearn.engine.policy_state import LOGGED, MOST_ACTIONS, SIMULATED, TURN
from streamlearn.scoring.course import Course
from streamlearn.scoring.policy_value import PolicyValue
from streamlearn.scoring.scores import Errors, Means, Metrics, Scores


def rewards_of(targets: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """Give the bandit's reward in each row, and the baseline's.

    That of the one that acted is known, and the other's is a doubly robust estimate.
    """
    turn = dict(zip(TURN, outputs.T, strict=True))
    earned = np.where(turn["source"] == SIMULATED, turn["taken"] == targets, targets)
    other = turn["direct"] + turn["importance"] * (earned - turn["estimate"])
    is_logged = turn["source"] == LOGGED
    return np.where(is_logged, other, earned), np.where(is_logged, earned, other)


class RewardScores(Scores):
    """Outputs are the rows' turns. What it adds to `Scores` covers only this run's rows."""

    headline = "reward"
    baseline_name = "the log, or where the bandit chose, a uniform policy"
    _curved = ("reward",)

    def __init__(self, loss: CompiledLoss):
        super().__init__(loss)
        self.value, self.course, self.baselines = PolicyValue(), Course(), {}
        # How many had no propensity.
        self.blind_rows = 0

    def last_value(self) -> dict[str, float]:
        return {}

    def last_value_wins(self) -> bool:
        return False

    def loses_to_last_value(self) -> bool:
        return False

    def loses_to_baseline(self) -> bool:
        model, baseline = self.metrics()["reward"]
        return model < baseline

    def _metrics(self, means: Means, span: str) -> Metrics:
        model, baseline = means("reward")[:2]
        return {"reward": (model, baseline)}

    def _errors(self, targets: Floats, outputs: Floats, guesses: list[Floats]) -> Errors:
        own, baseline = rewards_of(targets, outputs)
        logged = np.flatnonzero(outputs[:, TURN["source"]] == LOGGED)
        self.value.add(own[logged], baseline[logged], outputs[logged, TURN["importance"]])
        self.blind_rows += int(np.isnan(outputs[logged, TURN["propensity"]]).sum())
        chosen = outputs[:, TURN["chosen"]].astype(int)
        self.course.add(own, baseline, np.where(chosen < MOST_ACTIONS, chosen, -1))
        if self.value.rows in (0, self.rows + len(own)) and not self._earlier_rows:
            self.baselines = {"reward": "the log" if self.value.rows else "a uniform policy"}
        else:
            self.baselines = {}
        # A reward is no loss, so the risk and the drift of one stay empty.
        return {"reward": [own, baseline], "loss": [np.zeros(len(own))]}
