"""Turns the series stage on and off, and holds its checkpoints."""

from __future__ import annotations

from streamlearn.engine.memory import Memory
from streamlearn.model.series.rings import fit_rings, has_regular_times, start_stage
from streamlearn.model.series.solving import solve_stage

# A lone series that has gained nothing from its own past in so many rows rests.
_ROWS_BEFORE_RESTING = 4096
# In standard errors.
_TELLING_GAIN = 3.0


def follow_clock(loop: Memory, forecasts: bool, has_dates: bool) -> None:
    """Start the series stage for a lone series, once rows outside a panel have a time."""
    stage = loop.parts["series"]
    if forecasts and loop.parts["time"]["has_time"] and not stage["is_on"]:
        start_stage(stage, is_panel=False)
    stage.parts["cadence"]["has_dates"] = has_dates


def tend_series(loop: Memory, has_lags: bool) -> None:
    """Solve the series stage, or rest it if a lone series is irregular or gains nothing."""
    stage = loop.parts["series"]
    if not stage["is_on"]:
        return
    is_regular = has_regular_times(stage)
    is_telling = loop.parts["level"]["is_awake"] or _has_paid(stage)
    stage["is_wanted"] = stage["is_panel"] or (is_regular and is_telling)
    stage["is_resting"] = not (
        stage["is_wanted"] or (is_regular and loop["rows"] < _ROWS_BEFORE_RESTING)
    )
    if stage["is_resting"]:
        stage.parts["rings"]["cell"] = 0
        series = stage.parts["table"]["series"]
        series["rows"] = series["age"] = series["rows"].clip(max=1.0)
    else:
        fit_rings(stage, stage.parts["table"].size)
        solve_stage(stage, has_lags)


def _has_paid(stage: Memory) -> bool:
    """Say whether the forecasts of the next row, or of special days, have plainly been right."""
    rows, days = stage.parts["forecasters"]["forecaster"]["gate"][0], stage.parts["days"]
    noises = [(rows, 1.0), (days.parts["gate"], days["variance"])]
    return any(g["products"] > _TELLING_GAIN * (g["squares"] * noise) ** 0.5 for g, noise in noises)
