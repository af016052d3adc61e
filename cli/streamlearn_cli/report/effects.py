"""Each column's whole effect as a curve or as bars, and each pair of columns as a heat map."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.phrases import DAY_NAMES, MONTH_NAMES, number
from streamlearn.summaries.column_effects import ColumnEffect
from streamlearn.summaries.weights import is_shown_level, pairs_among, value_of_column
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import Chart, Series
from streamlearn_cli.report.parts import Bars, HeatMap, Part
from streamlearn_cli.report.time_axes import clock_axis

_COLUMNS_DRAWN, _PAIRS_DRAWN, _SLOTS_DRAWN, _LEAST_CURVE = 10, 4, 25, 3
# Weekdays and months come in their own order, and other levels in the alphabet's.
_PLACES = {name: at for at, name in enumerate([*DAY_NAMES, *MONTH_NAMES])}


def effect_parts(
    columns: Sequence[ColumnEffect],
    quantity: str,
    zones: Mapping[Any, float],
    omit: Collection[str],
) -> list[Part]:
    """Draw what each column adds to the `quantity`. Those in `omit` get only a bar."""
    if not columns:
        return []
    caption = (
        f"How far each column moves the {quantity} from that of a typical row, on average. Each "
        "has its whole effect here, with its share of what it does together with others."
    )
    sizes = Bars([(str(column.name), column.size) for column in columns], caption=caption)
    drawn = [column for column in columns if column.points and str(column.name) not in omit]
    return [sizes, *(_drawn(one, quantity, zones.get(one.name)) for one in drawn[:_COLUMNS_DRAWN])]


def _drawn(column: ColumnEffect, quantity: str, zone: float | None) -> Part:
    name, numbers = str(column.name), [p for p in column.points if isinstance(p, float)]
    if len(numbers) < _LEAST_CURVE:
        labels = [
            f"{_label(point, True, zone)} ({number(100 * share, 2)}%)"
            for point, share in zip(column.points, column.shares.tolist(), strict=True)
        ]
        caption = f"What each adds to the {quantity}, with its share of the rows."
        if column.shares.sum() < 0.999:
            caption += " Only the commonest are shown."
        return Bars(list(zip(labels, column.effects, strict=True)), title=name, caption=caption)
    return Chart(
        [Series("", numbers, column.effects[: len(numbers)], markers=True)],
        x=clock_axis(name, numbers[0], numbers[-1], zone),
        y=Axis(f"adds to the {quantity}"),
        title=name,
        caption=f"A missing value adds {number(column.effects[-1])}."
        if column.points[-1] is None
        else "",
    )


def pair_parts(terms: Sequence[Mapping[str, Any]], zones: Mapping[Any, float]) -> list[Part]:
    """Draw the pairs of columns among the `terms` of `--json`."""
    if not (pairs := pairs_among(terms)[:_PAIRS_DRAWN]):
        return []
    lead = "What two columns add only together. Half of it is part of each one's effect."
    return [lead, *(_heat_map(pair, zones) for pair in pairs)]


def _heat_map(term: Mapping[str, Any], zones: Mapping[Any, float]) -> Part:
    values, shares = np.array(term["values"]), np.array(term["shares"])
    slots, labels = [], []
    for side, points in enumerate(term["points"]):
        mass = shares.sum(axis=1 - side) * np.array(list(map(is_shown_level, points)))
        own = sorted(np.argsort(-mass, kind="stable")[: min(_SLOTS_DRAWN, np.count_nonzero(mass))])
        is_numeric = points[-1] is None
        ranks = [(_PLACES.get(point, len(_PLACES)), str(point)) for point in points]
        slots.append(own if is_numeric else sorted(own, key=ranks.__getitem__))
        zone = zones.get(term["columns"][side])
        labels.append([_label(points[at], is_numeric, zone) for at in slots[-1]])
    cells = np.ix_(*slots)
    caption = f"{term['columns'][0]} down, {term['columns'][1]} across."
    shown = np.where(shares[cells] > 0, values[cells], np.nan)
    return HeatMap(labels[0], labels[1], shown.tolist(), title=term["name"], caption=caption)


def _label(point: Any, is_numeric: bool, zone: float | None) -> str:
    if point is None:
        return "(missing)" if is_numeric else "(other)"
    return point if isinstance(point, str) else value_of_column(point, zone)
