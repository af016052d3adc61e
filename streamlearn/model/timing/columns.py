"""Decides which columns are in order, and gives those and the lags to the time stage."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import front_of, step_unit_of
from streamlearn.engine.level_state import YOUTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import count_columns, is_among
from streamlearn.engine.time_state import CLOCK, FREE, IN_RANGE, NO_COLUMN, STILL
from streamlearn.features import FeatureSpace
from streamlearn.schema import Dates

# A plain number is in order once it has moved so often, and never back. Fewer values are groups.
_LEAST_MOVES = 30
# Dates are out of order if, of at least so many moves, over this share were leaps.
_MOVES_TO_TELL, _MOST_LEAPS = 16, 0.5
_MOST_WATCHED = 16
# In the standard errors that a slope would have on independent rows.
_TELLING_SLOPE = 8.0


@dataclass(frozen=True)
class Roles:
    """What the schema says of the dense columns, by their numbers."""

    # The zone of each column of times. That of `--time` comes first, and is always the clock.
    zones: dict[int, float]
    declared: int | None
    lags: list[int]
    takes_numbers: bool  # whether a plain number may be a clock
    is_late: bool
    learns_in_order: bool
    forecasts: bool  # whether the series stage may run
    has_dates: bool  # whether the first of the times is written as dates


def roles_of(
    space: FeatureSpace, lags: Collection[Hashable], takes_numbers: bool, forecasts: bool
) -> Roles:
    schema, columns = space.reader.schema, space.columns
    declared = columns.get(schema.time) if schema.time else None
    zones = {} if declared is None else {declared: 0.0}
    is_dated = declared is None or isinstance(schema.kinds.get(schema.time), Dates)
    for name, kind in schema.kinds.items():
        if isinstance(kind, Dates) and kind.dated and name in columns:
            zones[columns[name]] = kind.offset
    return Roles(
        zones=dict(sorted(zones.items(), key=lambda item: (item[0] != declared, item[0]))),
        declared=declared,
        lags=sorted(columns[name] for name in lags if name in columns),
        takes_numbers=takes_numbers,
        is_late=bool(schema.delay or schema.id),
        learns_in_order=not schema.id or schema.otherwise is not None,
        forecasts=forecasts,
        has_dates=is_dated,
    )


def hold_ordered(loop: Memory, roles: Roles) -> list[int]:
    """Hold the columns that are in order, and free the rest. List the held, times first."""
    ordered = loop.parts["ordered"]
    if not ordered.size:
        return []
    columns, rises, falls = ordered["column"], ordered["rises"], ordered["falls"]
    moves, is_time = rises + falls, is_among(columns, roles.zones)
    is_shuffled = (moves >= _MOVES_TO_TELL) & (ordered["leaps"] > _MOST_LEAPS * moves)
    is_shuffled &= columns != roles.declared
    may_be_ordered = (rises * falls == 0) & ~is_among(columns, roles.lags) & roles.takes_numbers
    is_in_order = may_be_ordered & (moves >= _LEAST_MOVES)
    holds = np.where(is_time, STILL * ~is_shuffled, IN_RANGE * is_in_order)
    low, high, first, last = (ordered[name] for name in ("low", "high", "first", "last"))
    is_new = (holds == STILL) & (ordered["hold"] != STILL)
    low[is_new] = high[is_new] = last[is_new]
    # Until the time stage can judge its slope, a plain number is as free as any.
    is_plain = (holds == IN_RANGE) & ~((ordered["hold"] == IN_RANGE) & np.isfinite(low))
    reach = 0.0 if loop["rows"] >= YOUTH else math.inf
    low[is_plain] = np.minimum(first, last)[is_plain] - reach
    high[is_plain] = np.maximum(first, last)[is_plain] + reach
    ordered["hold"] = holds
    held = columns[holds != FREE].tolist()
    if loop["rows"]:
        # Dates are judged by their latest moves, since a log may be jittered only at first sight.
        is_old = is_time & (moves >= 4 * _MOVES_TO_TELL)
        for name in ("rises", "falls", "leaps"):
            ordered[name][is_old] /= 2
        merit = np.where(is_time, np.inf, np.where(may_be_ordered, moves, -1.0))
        if len(merit) > _MOST_WATCHED or merit.min() < 0:
            ranks = np.argsort(np.argsort(-merit, kind="stable"))
            ordered.remove(np.flatnonzero((merit < 0) | (ranks >= _MOST_WATCHED)).tolist())
    count_columns(loop)
    times = [column for column in roles.zones if column in held]
    return times + [column for column in held if column not in roles.zones]


def clock_has_changed(stage: Memory, held: list[int], roles: Roles) -> bool:
    clock = held[0] if held else NO_COLUMN
    is_same = stage["sources"][CLOCK] == clock and stage["has_time"] == (clock in roles.zones)
    return not is_same


def assign_columns(
    loop: Memory, held: list[int], roles: Roles, telling: Sequence[int] = ()
) -> None:
    """Give the stage its clock, and as many of the lags and other columns as have room."""
    stage = loop.parts["time"]
    clock, sources = held[0] if held else NO_COLUMN, stage["sources"]
    stage["has_time"], stage["zone"] = clock in roles.zones, roles.zones.get(clock, 0.0)
    wanted = list(dict.fromkeys([*roles.lags, *held[1:], *(c for c in telling if c != clock)]))
    sources[CLOCK] = clock
    others = sources[CLOCK + 1 :]
    others[~is_among(others, wanted)] = NO_COLUMN
    # A place that has been used is in the matrices for good.
    is_unused = (sources == NO_COLUMN) & (stage["lowest"] == stage["highest"])
    places = (at for at in range(CLOCK + 1, VECTOR_WIDTH) if is_unused[at])
    for column, at in zip((c for c in wanted if c not in others), places, strict=False):
        sources[at], stage["origins"][at] = column, math.nan
    if not stage["size"]:
        # A time counts from when the stage starts, so that its range is what the stage has learnt.
        stage["origins"][CLOCK] = math.nan
    for at in np.flatnonzero((sources != NO_COLUMN) & np.isnan(stage["origins"])).tolist():
        stage["origins"][at] = _origin(loop, int(sources[at]))


def has_telling_slope(loop: Loop) -> bool:
    """Say whether a plain number that is in order has a weight that is worth extending."""
    ordered = loop.parts["ordered"]
    columns = ordered["column"][ordered["hold"] == IN_RANGE]
    if not len(columns):
        return False
    model = front_of(loop)
    scales, root = model.parts["dense"]["scale"], math.sqrt(model["intercept_squares"])
    effect = max(abs(loop.slope(column)) * scales[column] for column in columns.tolist())
    return bool(root * effect > _TELLING_SLOPE * step_unit_of(loop))


def _origin(loop: Memory, column: int) -> float:
    ordered = loop.parts["ordered"]
    for at in np.flatnonzero((ordered["column"] == column) & (ordered["hold"] != FREE)):
        return float(ordered["last" if ordered["hold"][at] == STILL else "first"][at])
    return float(front_of(loop).parts["dense"]["centre"][column])
