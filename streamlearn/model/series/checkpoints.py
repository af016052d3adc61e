"""Turns the series stage on and off, and holds its checkpoints."""

from __future__ import annotations

from streamlearn.engine.level_state import YOUTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.stages.cadence import LEAST_AGREEMENT
from streamlearn.model.series.rings import fit_rings, start_stage
from streamlearn.model.series.solving import solve_stage


def follow_clock(loop: Memory, forecasts: bool, has_dates: bool) -> None:
    """Take rows that have a time, and are no panel, for one series."""
    stage = loop.parts["series"]
    if forecasts and loop.parts["time"]["has_time"] and not stage["is_on"]:
        start_stage(stage, is_panel=False)
    stage.parts["cadence"]["has_dates"] = has_dates


def tend_series(loop: Memory) -> None:
    """Solve the stage. A lone series rests unless it is regular, and its errors persist."""
    stage = loop.parts["series"]
    if not stage["is_on"]:
        return
    is_regular = stage.parts["cadence"]["agreement"] > LEAST_AGREEMENT
    is_wanted = is_regular and (loop.parts["level"]["is_awake"] or loop["rows"] < YOUTH)
    stage["is_resting"] = not (stage["is_panel"] or is_wanted)
    if stage["is_resting"]:
        stage.parts["rings"]["cell"] = 0
        series = stage.parts["table"]["series"]
        series["rows"] = series["age"] = series["rows"].clip(max=1.0)
    else:
        fit_rings(stage, stage.parts["table"].size)
        solve_stage(stage)
