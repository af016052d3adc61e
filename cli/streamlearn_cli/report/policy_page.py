"""The page of a bandit's run or evaluation."""

from __future__ import annotations

import numpy as np

from streamlearn.session import Outcome, RewardScores
from streamlearn.summaries import run
from streamlearn.summaries.favouring import favouring_features
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import GREY, Chart, Series
from streamlearn_cli.report.page import render_page
from streamlearn_cli.report.parts import Facts, HeatMap, Notice, Part, Section
from streamlearn_cli.report.sections import data_problems

_ACTIONS_SHOWN = 8  # one for each colour
_FEATURES_SHOWN = 15


def policy_page(outcome: Outcome) -> str:
    """Draw the reward over time, each action's share, and what favours each action."""
    model, scores = outcome.model, outcome.scores
    assert isinstance(scores, RewardScores)
    actions = list(model.head.facts()["actions"])
    rows, rewards, baseline, shares = scores.course.means()
    shares = np.pad(shares, [(0, 0), (0, len(actions) - shares.shape[1])])
    shown = np.argsort(-shares.sum(axis=0), kind="stable")[:_ACTIONS_SHOWN].tolist()
    lines = [Series(actions[at], rows, 100 * shares[:, at]) for at in shown]
    if len(actions) > len(shown):
        rest = np.delete(shares, shown, axis=1).sum(axis=1)
        lines.append(Series("all others", rows, 100 * rest, style="dashed", colour=GREY))
    name = scores.baselines.get("reward", "the log, or a uniform policy")
    charts: list[Part] = [
        Chart(
            [
                Series("the bandit", rows, rewards),
                Series(name, rows, baseline, style="dashed", colour=GREY),
            ],
            x=Axis("rows", low=0),
            y=Axis("mean reward"),
            title="Reward",
            caption="Each point covers the rows since the one before. The reward of whichever "
            "did not act is a doubly robust estimate, and so is noisier.",
        ),
        Chart(
            lines,
            x=Axis("rows", low=0),
            y=Axis("% of the bandit's choices", low=0),
            title="Each action's share",
        ),
    ]
    lead = run.lead(outcome)
    notices = [Notice(lead, "info")] if lead else []
    sections = [
        Section("", [*notices, *map(Notice, run.cautions(outcome))]),
        Section("Over time", charts),
        Section("What favours each action", _favours(outcome, shown, actions)),
        Section("How the input was understood", [Facts(run.facts(outcome) | run.spans(outcome))]),
        data_problems(outcome.ledger, outcome.missing, scores.rows),
    ]
    done = "Judged on" if outcome.is_evaluation else "One pass over"
    target = outcome.stream.target
    title = (
        f"Choosing actions, with the reward {target}"
        if model.schema.action
        else f"Guessing {target}"
    )
    return render_page(title, sections, f"{done} {outcome.input_name}")


def _favours(outcome: Outcome, shown: list[int], actions: list[str]) -> list[Part]:
    if not (favours := favouring_features(outcome, _FEATURES_SHOWN)):
        return []
    values = [[float(f"{own[at]:.2g}") for at in shown] for own in favours.values()]
    caption = (
        "How far each level, or a typical rise in each number, moves an action ahead of the mean "
        f"action, in {outcome.model.head.scale}. Blue favours the action, and orange counts "  # type: ignore[attr-defined]
        "against it. Curves and pairs of columns are left out."
    )
    across = [actions[at] for at in shown]
    return [HeatMap(list(favours), across, values, caption=caption, prints_values=True)]
