"""Measures the bandit: its regret and its speed beside its peers', and its intervals' coverage."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import streamlearn
from bandit_peers import SETTINGS, linucb_choices, shared_line, vw_choices
from bandit_sets import CHANGING, HELD_OUT, KNOWN, Problem, baskets, clicks, revenue
from reporting import against_limit, geometric_mean, print_setting, print_table
from streamlearn import SMDBandit
from streamlearn.adapters import learn_from
from timing import race, use_one_core

SEEDS = range(5)
MOST_MEAN, MOST_WORST, LEAST_SPEED, LEAST_COVERAGE = 0.65, 1.05, 2.0, 0.93
LOGS, LEAST_PROPENSITY = 20, 0.01

Makers = Mapping[str, Callable[[int], Problem]]


def own_choices(problem: Problem, seed: int) -> list[int]:
    model, chosen = SMDBandit(range(problem.rewards.shape[1]), seed), []
    for x, rewards in zip(problem.contexts, problem.rewards.tolist(), strict=True):
        action, probability = model.choose_one(x)
        model.learn_one(x, action, rewards[action], probability)
        chosen.append(action)
    return chosen


def regrets(makers: Makers, cache: Path | None) -> Iterator[tuple[str, float, float, str]]:
    """Give each problem's mean regret: ours, and that of the best peer setting in hindsight."""
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name, make in makers.items():
        own = []
        for seed in SEEDS:
            problem = make(seed)
            start = len(problem.means) // 2 if name in CHANGING else 0
            own.append(problem.regret(own_choices(problem, seed), start))
            if (key := f"{name}/{seed}") not in known:
                lines = list(map(shared_line, problem.contexts))
                played = (vw_choices(problem, setting, seed, lines) for setting in SETTINGS)
                known[key] = [problem.regret(actions, start) for actions in played]
                if cache:
                    cache.write_text(json.dumps(known))
        peers = np.mean([known[f"{name}/{seed}"] for seed in SEEDS], axis=0)
        yield name, float(np.mean(own)), float(peers.min()), SETTINGS[peers.argmin()]


def print_regrets(makers: Makers, limit: float, cache: Path | None) -> list[float]:
    found = list(regrets(makers, cache))
    rows = (
        [name, f"{own:.4g}", f"{peer:.4g}", f"`{setting}`", against_limit(own / peer, limit)]
        for name, own, peer, setting in found
    )
    print_table(["problem", "regret", "Vowpal Wabbit's best", "its setting", "ratio"], rows)
    return [own / peer for _, own, peer, _ in found]


def regret(cache: Path | None) -> None:
    known, held_out = (print_regrets(makers, MOST_WORST, cache) for makers in (KNOWN, HELD_OUT))
    groups = {"the ten": known, "the five others": held_out, "all": known + held_out}
    rows = (
        [name, against_limit(geometric_mean(own), MOST_MEAN), against_limit(max(own), MOST_WORST)]
        for name, own in groups.items()
    )
    print_table(["problems", "geometric mean", "worst"], rows)


def change(cache: Path | None) -> None:
    print_regrets(CHANGING, 1.0, cache)


def speed(_: Path | None) -> None:
    """Time a choice and its lesson, with five actions. The peers' inputs are made beforehand."""
    use_one_core()
    problem = clicks(0, rows=10_000)
    lines = list(map(shared_line, problem.contexts))
    numbers = pd.get_dummies(pd.DataFrame(problem.contexts), dtype=float).to_dict("records")
    own, *peers = race(
        lambda: own_choices(problem, 0),
        lambda: vw_choices(problem, SETTINGS[0], 0, lines),
        lambda: linucb_choices(problem, numbers),
    )
    rows = [["`SMDBandit`", f"{len(lines) / own:,.0f}", ""]]
    for name, seconds in zip(("Vowpal Wabbit", "`LinUCBDisjoint`"), peers, strict=True):
        miss = "" if seconds / own >= LEAST_SPEED else " (miss)"
        rows.append([name, f"{len(lines) / seconds:,.0f}", f"{seconds / own:.1f}x{miss}"])
    print_table(["", "choices a second", "ours is faster by"], rows)


def log_of(problem: Problem, rows: slice, is_hostile: bool, seed: int) -> pd.DataFrame:
    """Log a policy that mostly takes each row's worst action, or else any one of them."""
    random, means = np.random.default_rng(seed), problem.means[rows]
    count, actions = means.shape
    favourite = means.argmin(axis=1) if is_hostile else random.integers(actions, size=count)
    chances = np.where(np.arange(actions) == favourite[:, None], 0.0, LEAST_PROPENSITY)
    chances[np.arange(count), favourite] = 1 - chances.sum(axis=1)
    taken = (chances.cumsum(axis=1)[:, :-1] < random.random((count, 1))).sum(axis=1)
    picked = np.arange(count), taken
    log = {"action": taken, "propensity": chances[picked], "reward": problem.rewards[rows][picked]}
    return pd.DataFrame(problem.contexts[rows]).assign(**log)


def judged(make: Callable[[int], Problem], rows: int, is_hostile: bool) -> Iterator[list[float]]:
    """Learn a policy from 2,000 rows, and judge it on many logs of later ones."""
    for seed in SEEDS:
        problem, model = make(seed), SMDBandit(seed=seed)
        learn_from(model, log_of(problem, slice(2000), False, seed))
        later = Problem(problem.contexts[2000:], problem.rewards[2000:], problem.means[2000:])
        asked = pd.DataFrame(later.contexts)
        chosen = model.choose_many(asked)["prediction"].to_numpy()
        truth = later.means[np.arange(len(chosen)), chosen].mean()
        for number in range(LOGS):
            picks = np.random.default_rng([seed, number]).integers(len(chosen), size=rows)
            drawn = Problem([later.contexts[at] for at in picks], *(t[picks] for t in later[1:]))
            log = log_of(drawn, slice(None), is_hostile, number)
            value = streamlearn.evaluate(model, log)["policy_value"]
            half = (value["upper"] - value["lower"]) / 2
            yield [abs(value["estimate"] - truth) <= half, value["is_reliable"], half / truth]


def coverage(_: Path | None) -> None:
    def rows() -> Iterator[list[object]]:
        for make in (clicks, revenue, baskets):
            for size, is_hostile in ((500, True), (15_000, True), (2000, False)):
                covers, trusted, widths = np.transpose(list(judged(make, size, is_hostile)))
                share = f"{covers.mean():.1%}{'' if covers.mean() >= LEAST_COVERAGE else ' (miss)'}"
                logger = "the worst action" if is_hostile else "a random action"
                told = [f"{1 - trusted.mean():.0%}", f"{np.median(widths):.0%}"]
                yield [make.__name__, logger, f"{size:,}", share, *told]

    header = ["rewards", "the log favours", "rows", "coverage", "too little to tell"]
    print_table([*header, "half-width over the value"], rows())


def main() -> None:
    parts = {part.__name__: part for part in (regret, change, speed, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peer's regrets")
    arguments = parser.parse_args()
    print_setting()
    for name in arguments.parts or parts:
        parts[name](arguments.cache)


if __name__ == "__main__":
    main()
