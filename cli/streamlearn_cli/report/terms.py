"""The shapes and pairs of a model: a curve for one column, and a heat map for two."""

from __future__ import annotations

import calendar
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.phrases import number
from streamlearn.summaries.weights import value_of_column
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import Chart, Series
from streamlearn_cli.report.parts import Bars, HeatMap, Part
from streamlearn_cli.report.time_axes import clock_axis

_TERMS_DRAWN, _SLOTS_DRAWN = 12, 25
# Weekdays and months come in their own order, and other levels in the alphabet's.
_PLACES = {name: at for at, name in enumerate([*calendar.day_abbr, *calendar.month_abbr])}


def term_parts(
    terms: Sequence[Mapping[str, Any]], moved: str, zones: Mapping[Any, float]
) -> list[Part]:
    """Draw the `terms` of `--json`. `moved` names what they add to, and dates have `zones`."""
    ranked = [term for term in terms if term["columns"]]
    if not ranked:
        return []
    caption = (
        f"How far each typically moves the {moved}, on top of the linear part. A shape is all that "
        "its column adds, and a pair what two add only together. <linear> is the linear part's "
        "own prediction."
    )
    effects = Bars(
        [(term["name"], term["effect"]) for term in ranked[:_TERMS_DRAWN]], caption=caption
    )
    return [effects, *(_drawn(term, moved, zones) for term in ranked[:_TERMS_DRAWN])]


def _drawn(term: Mapping[str, Any], moved: str, zones: Mapping[Any, float]) -> Part:
    values, shares = np.array(term["values"]), np.array(term["shares"])
    slots, labels = [], []
    for side, points in enumerate(term["points"]):
        mass = shares if shares.ndim == 1 else shares.sum(axis=1 - side)
        own = sorted(np.argsort(-mass, kind="stable")[: min(_SLOTS_DRAWN, np.count_nonzero(mass))])
        is_numeric = points[-1] is None
        ranks = [(_PLACES.get(point, len(_PLACES)), str(point)) for point in points]
        slots.append(own if is_numeric else sorted(own, key=ranks.__getitem__))
        zone = zones.get(term["columns"][side])
        labels.append([_label(points[at], is_numeric, zone) for at in slots[-1]])
    if values.ndim == 2:
        cells = np.ix_(*slots)
        caption = f"{term['columns'][0]} down, {term['columns'][1]} across."
        shown = np.where(shares[cells] > 0, values[cells], np.nan)
        return HeatMap(labels[0], labels[1], shown.tolist(), title=term["name"], caption=caption)
    points = term["points"][0]
    if points[-1] is not None or len(points) < 4 or isinstance(points[0], str):
        return Bars(
            list(zip(labels[0], values[slots[0]].tolist(), strict=True)), title=term["name"]
        )
    return Chart(
        [Series("", points[:-1], values[:-1], markers=True)],
        x=clock_axis(term["name"], points[0], points[-2], zones.get(term["name"])),
        y=Axis(f"adds to the {moved}"),
        title=term["name"],
        caption=f"A gap adds {number(values[-1])}." if shares[-1] else "",
    )


def _label(point: Any, is_numeric: bool, zone: float | None) -> str:
    if point is None:
        return "(missing)" if is_numeric else "(other)"
    return point if isinstance(point, str) else value_of_column(point, zone)
