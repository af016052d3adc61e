"""The `time` of `--json` in words, and the weights and terms that it stands for."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.engine.time_state import DAY, YEAR_DAYS
from streamlearn.phrases import number, roughly

Time = Mapping[str, Any]

# A trend is called flat if its continuation adds less than this share of its range so far.
_FLAT = 0.005


def time_scale(link: str, has_labels: bool) -> str:
    """Name the scale on which the parts add up, unless it is the target's own."""
    if has_labels:
        return "on the raw score (the log-odds, under logistic loss)"
    return "in logarithms" if link == "log" else ""


def time_line(time: Time, scale: str = "") -> str:
    """Sum up the clock, the trend, the seasons' sizes and the level in one line."""
    parts = []
    if time["clock"] is not None:
        parts.append(f"ordered by {time['clock']}")
        if not time["trend"]:
            parts.append("no trend")
        elif _goes_on(time["trend"]):
            parts.append(f"trend {_slope(time, 'slope_ahead')}")
        else:
            parts.append("the trend is flat from here on")
    sizes = [f"{name} {number(own['size'], 3)}" for name, own in time["seasons"].items() if own]
    if sizes:
        parts.append(f"seasons, from trough to peak: {', '.join(sizes)}")
    if time["level"]:
        parts.append(f"recent errors add {_signed(time['level']['now'])} to the next row")
    if scale and (time["trend"] or sizes or time["level"]):
        parts.append(scale)
    if time["own_past"] and time["own_past"]["is_panel"] and (time["trend"] or sizes):
        parts[-1] += ", in a typical series"
    if lags := _seasonal_lags(time):
        parts.append(f"uses the targets of {lags} before")
    return "; ".join(parts)


def time_facts(time: Time, scale: str = "") -> dict[str, str]:
    """Describe each part under its label."""
    facts = {}
    if time["clock"] is not None:
        facts["Ordered by"] = f"{time['clock']}, from {_at(time['first'])} to {_at(time['latest'])}"
        facts["Trend"] = _trend(time) if time["trend"] else "none"
    for name, season in time["seasons"].items():
        if season:
            facts[name.capitalize()] = _extremes(season)
    facts["Level"] = "none, as recent errors say nothing of the next"
    if time["level"]:
        facts["Level"] = f"what recent errors add: {_level(time['level'])}"
    if time["own_past"] and time["own_past"]["is_panel"]:
        facts["Level"] = "each series has its own mean and scale; all else is for a typical one"
    if lags := _seasonal_lags(time):
        facts["Lags"] = f"the latest targets, and those of {lags} before"
    if scale:
        facts["Scale"] = f"these parts are {scale}"
    return facts


def other_terms(terms: Sequence[Mapping[str, Any]], time: Time | None) -> list[Mapping[str, Any]]:
    """Leave out the terms that `time` stands for, and write the clock's points as dates."""
    if not time:
        return list(terms)
    return [_with_dates(term, time) for term in terms if term["name"] not in time["term_names"]]


def _seasonal_lags(time: Time) -> str:
    lags = time["own_past"]["seasonal_lags"] if time["own_past"] else []
    return f"{' and '.join(f'{lag:,}' for lag in lags)} time steps" if lags else ""


def _with_dates(term: Mapping[str, Any], time: Time) -> Mapping[str, Any]:
    if time["clock"] not in term["columns"] or not isinstance(time["latest"], str):
        return term
    zone = dt.datetime.fromisoformat(time["latest"]).utcoffset() or dt.timedelta()
    points, side = list(term["points"]), term["columns"].index(time["clock"])
    dates = np.array([at + zone.total_seconds() for at in points[side][:-1]]).astype("M8[s]")
    points[side] = [*np.datetime_as_string(dates, "auto").tolist(), None]
    return {**term, "points": points}


def _signed(value: float) -> str:
    return f"+{number(value, 3)}" if value > 0 else number(value + 0.0, 3)


def _at(point: str | float) -> str:
    if isinstance(point, str):
        return point.removesuffix("T00:00:00")
    if 1000 <= point < 3000:
        return f"{point:.6g}"  # It may be a year.
    return f"{point:,.0f}" if abs(point) >= 1e4 else f"{point:,.6g}"


def _slope(time: Time, key: str) -> str:
    slope, ends = time["trend"][key], (time["first"], time["latest"])
    if time["trend"]["per"] != "day":
        return f"{_signed(slope)} per unit of {time['clock']}"
    if all(isinstance(end, str) for end in ends):
        first, latest = map(dt.datetime.fromisoformat, ends)
        if abs((latest - first).total_seconds()) >= 2 * YEAR_DAYS * DAY:
            return f"{_signed(slope * YEAR_DAYS)} a year"
    return f"{_signed(slope)} a day"


def _trend(time: Time) -> str:
    trend = time["trend"]
    past = f"{_slope(time, 'slope')} so far" if trend["per"] == "day" else _extremes(trend)
    if not _goes_on(trend):
        return f"{past}; flat from here on"
    return f"{past}; goes on at {_slope(time, 'slope_ahead')}"


def _goes_on(trend: Time) -> bool:
    start, end = trend["values_ahead"]
    return bool(abs(end - start) > _FLAT * (max(trend["values"]) - min(trend["values"])))


def _extremes(curve: Time) -> str:
    values = curve["values"]
    low, high = (values.index(pick(values)) for pick in (min, max))
    ends = (f"{_signed(values[at])} at {_at(curve['points'][at])}" for at in (low, high))
    return f"from {' to '.join(ends)}"


def _level(level: Time) -> str:
    text = f"{_signed(level['now'])} for the next row"
    later = list(zip(level["seconds_ahead"], level["values"], strict=True))
    if not later:
        return f"{text} of the stream, and 0 for any other"
    picks = (later[len(later) // 3], later[2 * len(later) // 3], later[-1])
    return "; ".join([text, *(f"{_signed(value)} after {roughly(at)}" for at, value in picks)])
