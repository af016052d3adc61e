"""The trend, the seasons and the level, as charts."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from typing import Any

from streamlearn.summaries import time_facts
from streamlearn_cli.report import time_axes
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import Chart, Series
from streamlearn_cli.report.parts import Facts, Part

_CAPTIONS = {
    "daily": "The mean over the days of the week.",
    "weekly": "What each weekday adds, on top of any daily season.",
    "yearly": "Each season has a mean of 0.",
}
_MOST_MARKERS = 12


def time_parts(time: Mapping[str, Any] | None, quantity: str) -> list[Part]:
    """Chart the `time` of `--json`. `quantity` names what its parts add to."""
    if time is None:
        return []
    y = Axis(f"adds to the {quantity}")
    parts: list[Part] = [Facts(time_facts(time))]
    if time["trend"]:
        parts.append(_trend(time["trend"], time["clock"], y))
    for name, season in time["seasons"].items():
        if season:
            places, x = time_axes.season_axis(name, season["points"])
            line = Series("", places, season["values"], markers=len(places) <= _MOST_MARKERS)
            title = f"{name.capitalize()} season"
            parts.append(Chart([line], x=x, y=y, title=title, caption=_CAPTIONS[name]))
    if time["level"] and time["level"]["values"]:
        parts.append(_level(time["level"], y))
    return parts


def _trend(trend: Mapping[str, Any], clock: str, y: Axis) -> Chart:
    points = [*trend["points"], *trend["points_ahead"]]
    if all(isinstance(point, str) for point in points):
        places = [time_axes.seconds_of(dt.datetime.fromisoformat(point)) for point in points]
        x = time_axes.clock_axis(clock, min(places), max(places), 0.0)
    else:
        places = [float("nan") if isinstance(point, str) else point for point in points]
        x = time_axes.clock_axis(clock, min(places), max(places), None)
    count = len(trend["points"])
    series = [
        Series("learnt", places[:count], trend["values"]),
        Series("continued", places[count:], trend["values_ahead"], style="dashed", colour=0),
    ]
    caption = "It is 0 at the latest row, and goes on only as far as the evidence supports."
    return Chart(series, x=x, y=y, title="Trend", caption=caption)


def _level(level: Mapping[str, Any], y: Axis) -> Chart:
    seconds = level["seconds_ahead"]
    return Chart(
        [Series("", seconds, level["values"])],
        x=time_axes.distance_axis(seconds[0], seconds[-1]),
        y=y,
        title="Level: what recent errors add",
        caption="For a row like the last one, by how long after it that row comes.",
    )
