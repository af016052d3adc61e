"""What a model knows of its series' times, from which their future rows can be made."""

from __future__ import annotations

from dataclasses import dataclass

from streamlearn.array_types import Floats
from streamlearn.engine.stages.cadence import LEAST_AGREEMENT
from streamlearn.features.series_keys import SeriesName
from streamlearn.model.learner import Learner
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
            is_regular=bool(cadence["agreement"] > LEAST_AGREEMENT),
            seasons=[int(cadence[n]) for n in ("short_season", "long_season") if cadence[n]],
            opens=cadence["opens"][:7].copy(),
            closes=cadence["closes"][:7].copy(),
            names=[names[number] for number in learnt.tolist()],
            ends=series["time"][learnt],
        )
