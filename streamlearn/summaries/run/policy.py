"""What a summary says of a bandit: its value on a log, and what casts doubt on that."""

from __future__ import annotations

from typing import Any

from streamlearn.phrases import counted, number
from streamlearn.scoring.policy_value import LEAST_EFFECTIVE_ROWS
from streamlearn.scoring.reward_scores import RewardScores
from streamlearn.session import Outcome


def policy_value(outcome: Outcome) -> dict[str, Any] | None:
    """Give the value of a bandit that was evaluated on a log."""
    scores = outcome.scores
    if isinstance(scores, RewardScores) and outcome.is_evaluation and scores.value.rows:
        return scores.value.summary()
    return None


def verdict(outcome: Outcome) -> str:
    """Say what a bandit would earn beside a log's own choices, or that the log cannot tell."""
    if not (value := policy_value(outcome)):
        return ""
    estimate, lower, upper, logged = (number(value[key]) for key in list(value)[:4])
    if not value["is_reliable"]:
        meaning = "The log holds too little of the policy's actions to tell which is better."
    elif value["lower"] > value["logged"]:
        meaning = "The policy is better."
    elif value["upper"] < value["logged"]:
        meaning = "The policy is worse."
    else:
        meaning = "These rows cannot tell them apart."
    return (
        f"The policy would earn {estimate} a row (95% interval {lower} to {upper}), and the log "
        f"earned {logged}. {meaning}"
    )


def policy_cautions(outcome: Outcome) -> list[str]:
    """List what makes a bandit's estimated reward doubtful."""
    scores, value, found = outcome.scores, policy_value(outcome), []
    assert isinstance(scores, RewardScores)
    if scores.blind_rows:
        found.append(
            f"{counted(scores.blind_rows, 'row')} had no propensity, so there the bandit's reward "
            "is only its own guess. Name the column of each action's chance with --propensity."
        )
    if value and not value["is_covered"]:
        found.append(
            "The log holds too little of the policy's actions to tell its value: it covers only "
            f"{value['support']:.0%} of the policy's choices. Log with a chance for every action, "
            "and check the propensities."
        )
    elif value and not value["is_reliable"]:
        found.append(
            "The log holds too little of the policy's actions to tell its value: as much as "
            f"{value['effective_rows']:.0f} rows, where {LEAST_EFFECTIVE_ROWS} are needed. Log "
            "more rows, or give those actions more chance."
        )
    if not value and scores.rows and scores.loses_to_baseline():
        found.append("The bandit earned less than the baseline. Its first rows are mostly trials.")
    return found
