"""Forecast against actual over time, for all the rows and for the worst series."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.phrases import counted, number, roughly
from streamlearn.session import Outcome, Trace
from streamlearn_cli.report.axes import Axis, Floats
from streamlearn_cli.report.chart import Band, Chart, Series
from streamlearn_cli.report.parts import Part, Section
from streamlearn_cli.report.time_axes import clock_axis

# A wide chart has at most so many points, a close-up so many times, and a series' chart so many.
_MOST_POINTS, _CLOSE_UP, _TIMES_OF_SERIES = 400, 200, 120
_SERIES_SHOWN, _MOST_MARKERS = 6, 30
_DAY = 86_400
_STRETCHES = {"an hour": 3600, "a day": _DAY, "a week": 7 * _DAY, "four weeks": 28 * _DAY}


def trace_sections(outcome: Outcome) -> list[Section]:
    """Draw the rows of a run or an evaluation, if they are in order of time."""
    if (trace := outcome.trace) is None:
        return []
    model, name = outcome.model, "prediction"
    ahead = "one step ahead"
    if delay := model.schema.delay:
        ahead = f"{roughly(delay) if model.schema.time else counted(int(delay), 'row')} ahead"
    if not outcome.is_evaluation:
        meaning = f"Each row was predicted {ahead}, by a model that went on learning."
    elif any(str(lag).startswith(f"{model.schema.target}.") for lag in model.derivation.lags):
        meaning = (
            f"The model is frozen, but its lags read these rows' actual values, as if {ahead}."
        )
    else:
        name, meaning = "forecast", "A frozen forecast: the model learns nothing from these rows."
    return forecast_sections(trace, str(outcome.stream.target), name, meaning)


def forecast_sections(trace: Trace, target: str, name: str, meaning: str) -> list[Section]:
    """Chart a trace's predictions against its actual values, and then its worst series.

    `name` labels the model's line, and `meaning` is a sentence on how it predicted.
    """
    times = _without_wild(np.unique(trace.times))
    if len(times) < 2 and len(trace.names) < 2:
        return []

    def latest(count: int) -> Any:
        return (trace.times >= times[-count:][0]) & (trace.times <= times[-1])

    def chart(rows: np.ndarray, title: str, caption: str) -> Chart:
        drawn, means = _chart(trace, rows, target, name)
        return replace(drawn, title=title, caption=f"{caption} {means}".strip())

    mean = f"Mean of {len(trace.names):,} series" if len(trace.names) > 1 else ""
    overall: list[Part] = [chart(latest(len(times)), mean, meaning)]
    if len(times) > _MOST_POINTS:
        overall.append(chart(latest(_CLOSE_UP), f"The latest {_CLOSE_UP} times", meaning))
    worst: list[Part] = []
    if len(trace.names) > 1:
        is_shown = latest(_TIMES_OF_SERIES)
        caption = "The series whose errors are the largest share of their own actual values"
        worst.append(f"{caption}, over the times shown. {meaning}")
        for series, share in trace.worst(_SERIES_SHOWN, is_shown):
            caption = f"Off by {number(100 * share, 3)}%."
            own = chart(is_shown & (trace.series == series), trace.name_of(series), caption)
            worst.append(replace(own, size="small"))
    return [
        Section(f"{name.capitalize()} against actual", overall),
        Section("The worst series", worst if len(worst) > 1 else []),
    ]


@np.errstate(all="ignore")
def _chart(trace: Trace, rows: np.ndarray, target: str, name: str) -> tuple[Chart, str]:
    """Chart the chosen rows, and give a caption that says what each point averages."""
    times, places = np.unique(trace.times[rows], return_inverse=True)
    groups, means = _stretches(times, trace.zone)
    cells = np.column_stack([trace.times[rows], trace.actual[rows], trace.outputs[rows]])
    at, actual = _means(cells[:, :2], groups[places]).T
    # Each origin's forecasts are a line of their own.
    origins = np.zeros(len(cells)) if trace.origins is None else trace.origins[rows]
    lines = np.unique(origins, return_inverse=True)[1] * (len(at) + 1) + groups[places]
    distinct, points = np.unique(lines, return_inverse=True)
    breaks = np.flatnonzero(np.diff(distinct // (len(at) + 1))) + 1
    if len(breaks) + 1 == len(distinct):
        # Single points would show no band.
        breaks = breaks[:0]
    when, _, predicted, *ends = np.insert(_means(cells, points), breaks, np.nan, axis=0).T
    marks, band = len(at) <= _MOST_MARKERS, []
    if ends and (chance := trace.model.settings.interval):
        band = [Band(f"{100 * chance:g}% interval", when, *ends[:2], colour=0)]
    chart = Chart(
        [
            Series(name, when, predicted, markers=marks, colour=0),
            Series("actual", at, actual, markers=marks, colour=1),
        ],
        bands=band,
        x=clock_axis(trace.clock, times[0], times[-1], trace.zone),
        y=Axis(target),
        size="wide",
    )
    if band and len(cells) > len(at):
        means += "The band is the mean of the rows' own intervals, and no interval for their mean."
    return chart, means


def _stretches(times: Floats, zone: float | None) -> tuple[np.ndarray, str]:
    """Group the times into few enough points. Give each time's group, and a caption.

    Whole days and weeks keep a season from showing as a false, slower one.
    """
    if len(times) <= _MOST_POINTS:
        return np.arange(len(times)), ""
    for name, seconds in _STRETCHES.items() if zone is not None else ():
        distinct, groups = np.unique((times + (zone or 0.0)) // seconds, return_inverse=True)
        if _MOST_POINTS / 25 <= len(distinct) <= _MOST_POINTS:
            return groups, f"Each point is the mean over {name}. "
    size = math.ceil(len(times) / _MOST_POINTS)
    return np.arange(len(times)) // size, f"Each point is the mean over {size:,} times. "


def _means(cells: Floats, groups: np.ndarray) -> Floats:
    counts = np.bincount(groups)
    return np.column_stack([np.bincount(groups, own / counts[groups]) for own in cells.T])


def _without_wild(times: Floats) -> Floats:
    """Leave out times that are so far from the rest that they would squeeze them into a corner."""
    low, high = np.quantile(times, [0.05, 0.95], method="nearest")
    usual: Floats = times[(times >= low - (high - low)) & (times <= high + (high - low))]
    return usual
