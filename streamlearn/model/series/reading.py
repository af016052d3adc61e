"""What a model knows of its series' times, from which their future rows can be made."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.engine.memory import Memory
from streamlearn.features.series_keys import SeriesName
from streamlearn.model.learner import Learner
from streamlearn.model.series.rings import has_regular_times
from streamlearn.model.timing.clock import Clock, clock_of


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """How the times of a model's series follow each other, and where each series ends.

    Parameters
    ----------
    step
        The usual gap, or 0 if none has been seen. A month counts as a twelfth of a mean year.
    is_regular
        Whether most gaps are one step.
    seasons
        The lengths of the seasons that go with the step, in steps.
    opens, closes
        For each weekday from Monday, the first and the last local time of day that a row has had,
        in seconds. A weekday with no row opens after it closes.
    names, ends
        For each series, the values of its key and its latest time. A name is None if it was too
        rare to be saved. A lone series has the name `()`.
    """

    clock: Clock
    step: float
    is_regular: bool
    seasons: list[int]
    opens: Floats
    closes: Floats
    names: list[SeriesName | None]
    ends: Floats


def describe_own_past(loop: Memory) -> dict[str, Any] | None:
    """Give the `own_past` of `--json`, or None unless series are forecast from their own pasts."""
    stage = loop.parts["series"]
    if not (stage["is_on"] and stage["is_wanted"]):
        return None
    steps = min(stage.parts["table"]["series"]["step"].max(), stage.parts["rings"]["length"])
    lags = [lag for lag in _seasons_of(stage) if lag < steps and has_regular_times(stage)]
    return {"is_panel": bool(stage["is_panel"]), "seasonal_lags": lags}


def series_scales(loop: Memory, numbers: Integers) -> tuple[Floats, Floats, Floats]:
    """Give the centre and the scale of some series of a panel, and what divides each column.

    As in the engine, a series that was never learnt is taken to be a typical one.
    """
    stage = loop.parts["series"]
    series, pool = stage.parts["table"]["series"], stage.parts["pool"]
    is_learnt = series["rows"][numbers] > 0
    centres = np.where(is_learnt, series["centre"][numbers], pool["centre"] / max(pool["count"], 1))
    scales = np.where(is_learnt, series["scale"][numbers], 1.0)
    return centres, scales, scales[:, None] ** stage.parts["columns"]["column"]["is_scaled"]


def _seasons_of(stage: Memory) -> list[int]:
    cadence = stage.parts["cadence"]
    return [int(cadence[name]) for name in ("short_season", "long_season") if cadence[name]]


def timeline_of(learner: Learner) -> Timeline | None:
    """Read the timeline. There is none without a time, or under a numeric step or a binary loss."""
    with learner.lock:
        clock = clock_of(learner)
        if not (clock and clock.has_time and (stage := learner.loop.parts["series"])["is_on"]):
            return None
        cadence, series = stage.parts["cadence"], stage.parts["table"]["series"]
        names: list[SeriesName | None] = learner.series.names if learner.series else [()]
        learnt = series["rows"].nonzero()[0]
        return Timeline(
            clock=clock,
            step=float(cadence["step"]),
            is_regular=has_regular_times(stage),
            seasons=_seasons_of(stage),
            opens=cadence["opens"][:7].copy(),
            closes=cadence["closes"][:7].copy(),
            names=[names[number] for number in learnt.tolist()],
            ends=series["time"][learnt],
        )
