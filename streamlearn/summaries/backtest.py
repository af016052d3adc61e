"""The summary of `backtest`."""

from __future__ import annotations

import math
from typing import Any

from streamlearn.phrases import counted, number, some_of
from streamlearn.session import Backtest
from streamlearn.session.forecasts.given import own_features
from streamlearn.session.forecasts.spelling import step_size
from streamlearn.summaries import run
from streamlearn.summaries.metric_names import METRIC_NAMES
from streamlearn.summaries.run.cautioning import cautions_about_rows

# The baselines, by their keys in `--json`.
BASELINE_NAMES = {"baseline": "own mean", "last_value": "last value", "seasonal": "last season"}
_LIST_WIDTH = 40
_OF_THE_RUN = ("Input", "Target", "Derived", "Model", "Rows", "Order", "Series", "Left out")


def facts(found: Backtest) -> dict[str, str]:
    """Say how the input was understood, and what each forecast knew."""
    steps, origins = found.time.steps, found.time.written(found.origins)
    when = f"{origins[0]} to {origins[-1]}" if len(origins) > 1 else origins[0]
    season = f"; a season is {steps.season:,}" if steps.season > 1 else ""
    return {
        **{label: fact for label, fact in run.facts(found.run).items() if label in _OF_THE_RUN},
        **_series_of_baselines(found),
        "Horizon": f"{counted(found.horizon, 'step')} of {step_size(steps)}{season}",
        "Origins": f"{len(origins):,} ({when}); {counted(found.scores.rows, 'row')} forecast",
        "Known": _known(found),
    }


def totals(found: Backtest) -> dict[str, Any]:
    """Give the metrics of the model and of the baselines, over all the rows that were forecast."""
    scores = found.by_horizon.scores()
    scores["metrics"] |= {name: own for name, (own, _) in found.scores.metrics().items()}
    return scores


def baseline_names(found: Backtest) -> dict[str, str]:
    """Name the baselines that are worth showing. With no season, the last two are the same."""
    has_season = found.time.steps.season > 1
    return {key: name for key, name in BASELINE_NAMES.items() if has_season or key != "seasonal"}


def by_horizon(found: Backtest, most: int | None = None) -> list[dict[str, Any]]:
    """Score each step ahead, or else runs of steps from `step` to `last_step`, to have `most`."""
    groups, size = found.by_horizon.groups, found.steps_in_group
    joined = math.ceil((groups[-1] + 1) / most) if most else 1
    return [
        {
            "step": first * size + 1,
            "last_step": min((first + joined) * size, found.horizon),
            **found.by_horizon.scores(slice(first, first + joined)),
        }
        for first in dict.fromkeys((groups - groups % joined).tolist())
    ]


def by_series(found: Backtest, most: int | None = None) -> list[dict[str, Any]]:
    """Score each series, or `most` of them, from the worst MASE to the best."""
    return [
        {"series": dict(zip(found.key, found.names[at], strict=True)), **found.by_series.scores(at)}
        for at in found.by_series.worst()[:most].tolist()
    ]


def cautions(found: Backtest) -> list[str]:
    """List what the user should act on."""
    scores, said = totals(found), []
    # A loss whose slope is bounded seeks the median, and the others the mean.
    loss = found.run.model.settings.loss
    metric = "mae" if loss.c2 == 0 and loss.link == "identity" else "rmse"
    own = scores["metrics"][metric]
    winners = [
        f"{name} ({number(scores[key][metric])})"
        for key, name in baseline_names(found).items()
        if not own <= scores[key][metric]
    ]
    if winners and not found.scores.quantile:
        name = METRIC_NAMES[metric]
        said.append(
            f"With {name} {number(own)}, the model loses to a baseline: {', '.join(winners)}."
        )
    if len(found.origins) < found.origins_wanted:
        said.append(
            f"There were rows for only {len(found.origins):,} of {found.origins_wanted:,} origins. "
            "A shorter --horizon leaves room for more."
        )
    if found.wild_rows:
        said.append(
            f"In {counted(found.wild_rows, 'row')}, {found.time.name!r} lies far after the rest. "
            "Such rows were learnt, but not forecast."
        )
    return said + cautions_about_rows(found.run)


def as_json(found: Backtest) -> dict[str, Any]:
    model, time = found.run.model, found.time
    return {
        **totals(found),
        "learnt": model.rows,
        "skipped": found.run.ledger.skipped.total(),
        "target": found.run.stream.target,
        "loss": model.settings.loss_spec,
        "time": time.name,
        "series": {"columns": found.key, "count": len(found.names)} if found.key else None,
        "horizon": found.horizon,
        "season": time.steps.season,
        "delay": found.delay,
        "origins": time.written(found.origins),
        "by_horizon": by_horizon(found),
        "by_series": by_series(found),
        "seconds": found.run.seconds,
    }


def _series_of_baselines(found: Backtest) -> dict[str, str]:
    """Name the key if only the baselines go by it, as under a numeric step."""
    if found.run.model.schema.series or not found.key:
        return {}
    key = " and ".join(map(repr, found.key))
    return {"Series": f"{len(found.names):,}, by {key}, for the baselines but not the model"}


def _known(found: Backtest) -> str:
    until = f"{counted(found.delay, 'step')} before " if found.delay else ""
    known = f"the targets up to {until}the origin"
    if features := [*map(str, own_features(found.run.model, found.time.name))]:
        known += f"; and in advance, {some_of(features, _LIST_WIDTH)}"
    return known
