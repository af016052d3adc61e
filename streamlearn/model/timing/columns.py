"""Decides which columns are in order, and gives those and the lags to the time stage."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import count_columns
from streamlearn.engine.time_state import CLOCK, NO_COLUMN
from streamlearn.features import FeatureSpace
from streamlearn.schema import Dates

# A plain number is in order once it has moved so often, and never back. Fewer values are groups.
_LEAST_MOVES = 30
# Dates are out of order if, of at least so many moves, over this share were leaps.
_MOVES_TO_TELL, _MOST_LEAPS = 16, 0.5
_MOST_WATCHED = 16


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


def roles_of(space: FeatureSpace, lags: Collection[Hashable], takes_numbers: bool) -> Roles:
    schema, columns = space.reader.schema, space.columns
    declared = columns.get(schema.time) if schema.time else None
    zones = {} if declared is None else {declared: 0.0}
    for name, kind in schema.kinds.items():
        if isinstance(kind, Dates) and kind.dated and name in columns:
            zones[columns[name]] = kind.offset
    return Roles(
        zones=dict(sorted(zones.items(), key=lambda item: (item[0] != declared, item[0]))),
        declared=declared,
        lags=sorted(columns[name] for name in lags if name in columns),
        takes_numbers=takes_numbers,
        is_late=bool(schema.delay or schema.id),
        learns_in_order=not schema.id,
    )


def hold_ordered(loop: Memory, roles: Roles) -> list[int]:
    """Hold the columns that are in order, and free the others. List the former, times first."""
    ordered = loop.parts["ordered"]
    if not ordered.size:
        return []
    columns, rises, falls = ordered["column"], ordered["rises"], ordered["falls"]
    moves, is_time = rises + falls, np.isin(columns, list(roles.zones))
    is_shuffled = (moves >= _MOVES_TO_TELL) & (ordered["leaps"] > _MOST_LEAPS * moves)
    is_shuffled &= columns != roles.declared
    may_be_ordered = (rises * falls == 0) & ~np.isin(columns, roles.lags) & roles.takes_numbers
    is_held = np.where(is_time, ~is_shuffled, may_be_ordered & (moves >= _LEAST_MOVES))

    # The linear model keeps a column over the range in which it has learnt it.
    is_new = is_held & (ordered["is_held"] == 0)
    ordered["low"][is_new] = np.minimum(ordered["first"], ordered["last"])[is_new]
    ordered["high"][is_new] = np.maximum(ordered["first"], ordered["last"])[is_new]
    ordered["is_held"] = is_held
    held = columns[is_held].tolist()
    if loop["rows"]:
        # Dates are judged by their latest moves, since a log may be jittered only at first sight.
        for name in ("rises", "falls", "leaps"):
            ordered[name][is_time & (moves >= 4 * _MOVES_TO_TELL)] /= 2
        merit = np.where(is_time, np.inf, np.where(may_be_ordered, moves, -1.0))
        ranks = np.argsort(np.argsort(-merit, kind="stable"))
        ordered.remove(np.flatnonzero((merit < 0) | (ranks >= _MOST_WATCHED)).tolist())
    count_columns(loop)
    times = [column for column in roles.zones if column in held]
    return times + [column for column in held if column not in roles.zones]


def clock_has_changed(stage: Memory, held: list[int], roles: Roles) -> bool:
    clock = held[0] if held else NO_COLUMN
    is_same = stage["sources"][CLOCK] == clock and stage["has_time"] == (clock in roles.zones)
    return not is_same


def assign_columns(loop: Memory, held: list[int], roles: Roles) -> None:
    """Give the stage its clock, and as many of the lags and other plain columns as have room."""
    stage, ordered = loop.parts["time"], loop.parts["ordered"]
    clock, sources = held[0] if held else NO_COLUMN, stage["sources"]
    stage["has_time"], stage["zone"] = clock in roles.zones, roles.zones.get(clock, 0.0)
    wanted = [*roles.lags, *held[1:]]
    sources[CLOCK] = clock
    others = sources[CLOCK + 1 :]
    others[~np.isin(others, wanted)] = NO_COLUMN
    # A place that has been used is in the matrices for good.
    is_unused = (sources == NO_COLUMN) & (stage["lowest"] == stage["highest"])
    places = (at for at in range(CLOCK + 1, VECTOR_WIDTH) if is_unused[at])
    for column, at in zip((c for c in wanted if c not in others), places, strict=False):
        sources[at], stage["origins"][at] = column, math.nan
    latest = dict(zip(ordered["column"].tolist(), ordered["last"].tolist(), strict=True))
    centres = loop.parts["home"].parts["dense"]["centre"]
    for at in np.flatnonzero((sources != NO_COLUMN) & np.isnan(stage["origins"])).tolist():
        stage["origins"][at] = latest.get(sources[at], centres[int(sources[at])])
