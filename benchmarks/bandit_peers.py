"""Vowpal Wabbit and river as contextual bandits, for `bandits.py`."""

from __future__ import annotations

import bisect
import itertools
import re
from typing import Any

import numpy as np

from bandit_sets import Problem

SETTINGS = (
    "--epsilon 0.05",
    "--epsilon 0.02 -l 0.1",
    "--epsilon 0.05 -l 2",
    "--squarecb",
    "--squarecb --gamma_scale 1000",
    "--squarecb --gamma_scale 1000 -l 0.1",
    "--cover 4",
    "--bag 4",
    "--regcb",
)


def shared_line(context: dict[str, Any]) -> str:
    def word(text: Any) -> str:
        return re.sub(r"[\s:|]", "_", str(text))

    cells = (
        f"{word(key)}={word(cell)}" if isinstance(cell, str) else f"{word(key)}:{float(cell)}"
        for key, cell in context.items()
    )
    return f"shared |s {' '.join(cells)}"


def vw_choices(problem: Problem, setting: str, seed: int, lines: list[str]) -> list[int]:
    """Play a problem whose contexts are spelt as `lines`, and give the actions."""
    from vowpalwabbit import Workspace

    model = Workspace(f"--cb_explore_adf -q sa --quiet --random_seed {seed} {setting}")
    actions = [f"|a action{number}" for number in range(problem.rewards.shape[1])]
    draws, chosen = np.random.default_rng(seed).random(len(lines)).tolist(), []
    for line, rewards, draw in zip(lines, problem.rewards.tolist(), draws, strict=True):
        example = [line, *actions]
        chances = model.predict(example)
        totals = list(itertools.accumulate(chances))
        chosen.append(action := bisect.bisect(totals, draw * totals[-1]))
        example[action + 1] = f"0:{-rewards[action]}:{chances[action]} {actions[action]}"
        model.learn(example)
    model.finish()
    return chosen


def linucb_choices(problem: Problem, contexts: list[dict[str, float]]) -> list[int]:
    """Play a problem with river's policy, whose `contexts` must be numbers."""
    from river.bandit import LinUCBDisjoint

    policy, actions, chosen = LinUCBDisjoint(seed=0), range(problem.rewards.shape[1]), []
    for context, rewards in zip(contexts, problem.rewards.tolist(), strict=True):
        chosen.append(action := policy.pull(actions, context))
        policy.update(action, context, rewards[action])
    return chosen
