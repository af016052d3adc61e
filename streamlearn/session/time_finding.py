"""Finds which column of some rows is their time, whether they follow it, and their key."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.features.series_keys import series_keys
from streamlearn.features.times import date_columns, times_in
from streamlearn.model.series.key_finding import (
    PARTS_OF_DAY,
    counts_through,
    find_key,
    hashed_cells,
    hashed_numbers,
    numbered,
    possible_keys,
)
from streamlearn.schema import Schema

OUT_OF_ORDER = "out of order"

# A key is judged on the earliest times that have so many rows, and on at least three.
_ROWS_JUDGED, _TIMES_JUDGED = 2**15, 3
# Times have a direction if their rises and falls differ by this share of their moves.
_LEAST_DIRECTION = 0.5
# Times are nearly in order if a typical move is this share of their quartiles' span, or less.
# In a random order it is over a half.
_SHORT_MOVE = 0.25
# Times are evenly spaced if this share of the steps are within an eighth of the typical one.
_EVEN_SHARE, _LEAST_STEPS = 0.8, 4
_MOST_NUMBERS_TRIED = 8
_YEARS = (1500, 2200)
_PARTS_OF_YEAR, _PARTS_OF_MONTH = (4, 12, 52, 53, 365, 366), (31,)
_PARTS_OF_CALENDAR = (*PARTS_OF_DAY, *_PARTS_OF_YEAR, *_PARTS_OF_MONTH, 7, 60)

# For each column that could be the time: its merits, the weightiest first, and its key.
_Merits = dict[str, tuple[tuple[float, ...], list[str]]]


class TimeOrder(NamedTuple):
    """The `column` of the rows' time, and their `key` if they are a panel.

    `disorder` says in words how they stray from time order, and is None if they do not.
    `times` counts the distinct times that were seen.
    """

    column: str
    key: list[str]
    disorder: str | None
    times: int = 0


def may_have_time(block: Block, schema: Schema, seeks_key: bool) -> bool:
    """Say whether an input that starts with some rows is worth a longer look."""
    if block.is_sparse:
        return False
    if schema.time or date_columns(block, schema):
        return True
    return seeks_key and any(_direction(times) >= _LEAST_DIRECTION for times in block.numbers.T)


def find_time(
    block: Block, schema: Schema, seeks_key: bool, known: str | None = None
) -> TimeOrder | None:
    """Find the time of some rows: the one that is `known`, or dates, or else a panel's number.

    Dates in a random order, such as birthdays, are no time. Sorting by them would only spoil the
    even mix of rows that a model learns best from.
    """
    found: _Merits = {}
    for name in [known] if known else date_columns(block, schema):
        times = times_in(block, name)
        if np.isnan(times).all():
            continue
        key = key_in(block, schema, name) if seeks_key else []
        if known or key or schema.series or _is_course(times):
            moves = len(_moves(times))
            found[name] = (bool(key), -len(key), moves > 0, _direction(times), moves), key
    if not found and seeks_key and not known:
        found = _panel_numbers(block, schema)
    if not found:
        return None
    column = max(found, key=lambda name: found[name][0])
    key = schema.series or found[column][1]
    count = len(np.unique(times_in(block, column)))
    return TimeOrder(column, list(key), _disorder(block, column, key), count)


def key_in(
    block: Block, schema: Schema, time: str, parts: tuple[int, ...] = PARTS_OF_DAY
) -> list[str]:
    """Find the key of some rows in any order, or else check that the named one is theirs."""
    times = times_in(block, time)
    rows = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    if not len(rows):
        return []
    moments = numbered(times[rows])
    last = max(moments[:_ROWS_JUDGED][-1], _TIMES_JUDGED - 1)
    moments = moments[: moments.searchsorted(last, "right")]
    if moments[-1] + 1 == len(moments):
        return []
    first = block.take(rows[: len(moments)])
    if schema.series:
        named = {"": series_keys(first, schema.series) & 0xFFFFFFFF}
        return list(schema.series) if find_key(moments, named) else []
    names = (name for name in possible_keys(first, schema) if name != time)
    return find_key(moments, {name: hashed_cells(first, name) for name in names}, parts)


def steps_back(times: Floats) -> int:
    """Count the rows whose time is earlier than that of the row before."""
    times = times[~np.isnan(times)]
    return int(np.count_nonzero(times[1:] < times[:-1]))


def _moves(times: Floats) -> Floats:
    with np.errstate(over="ignore"):
        moves = np.diff(times[np.isfinite(times)])
    return np.asarray(moves[moves != 0])


def _direction(times: Floats) -> float:
    """Give 1 for times that only rise or only fall, and about 0 for those that do both alike."""
    moves = _moves(times)
    return abs(float(np.sign(moves).mean())) if len(moves) else 1.0


def _is_course(times: Floats) -> bool:
    """Say whether rows mostly follow their dates, or else have one date each, evenly spaced."""
    if _direction(times) >= _LEAST_DIRECTION:
        return True
    times = times[~np.isnan(times)]
    distinct = np.unique(times)
    low, high = np.quantile(distinct, [0.25, 0.75])
    if np.median(abs(_moves(times))) <= _SHORT_MOVE * (high - low):
        return True
    return len(distinct) == len(times) and _is_even(distinct)


def _is_even(distinct: Floats) -> bool:
    if len(steps := np.diff(distinct)) < _LEAST_STEPS:
        return False
    typical = np.median(steps)
    return bool((abs(steps - typical) <= typical / 8).mean() >= _EVEN_SHARE)


def _panel_numbers(block: Block, schema: Schema) -> _Merits:
    """Find the plain numbers that could be a panel's time."""
    found: _Merits = {}
    roles, tried = {*schema._coded, *schema.identifiers}, 0
    for name, given in zip(block.names, block.numbers.T, strict=True):
        if not isinstance(name, str) or name in roles or _direction(given) < _LEAST_DIRECTION:
            continue
        distinct = np.unique(given[np.isfinite(given)])
        if 2 * len(distinct) > len(block) or not _is_even(distinct):
            continue
        if (tried := tried + 1) > _MOST_NUMBERS_TRIED:
            break
        is_year = bool(_YEARS[0] < distinct[0] and distinct[-1] < _YEARS[1])
        is_month = distinct[0] >= 1 and distinct[-1] <= 12
        parts = _PARTS_OF_YEAR if is_year else _PARTS_OF_MONTH if is_month else ()
        key = key_in(block, schema, name, PARTS_OF_DAY + parts)
        # The hour and the day of one series look like the time and the key of many.
        is_part = counts_through(hashed_numbers(distinct), _PARTS_OF_CALENDAR)
        if key and not (is_part and not schema.series and block.categories.keys().isdisjoint(key)):
            roughness = _roughness(block, given, series_keys(block, key))
            found[name] = (-len(key), is_year, -roughness), key
    return found


def _roughness(block: Block, times: Floats, series: Integers) -> float:
    """Give the target's mean change from one row of a series to its next.

    Numbered shops by numbered days look the same either way round, but a shop stays like itself.
    """
    rows = np.lexsort((times, series))
    if isinstance(block.target, Categories):
        changes = (np.diff(block.target.distinct().codes[rows]) != 0).astype(float)
    else:
        changes = abs(np.diff(block.target[rows]))
    changes = changes[(np.diff(series[rows]) == 0) & np.isfinite(changes)]
    return float(changes.mean()) if len(changes) else np.inf


def _disorder(block: Block, column: str, key: list[str]) -> str | None:
    times = times_in(block, column)
    if not (back := steps_back(times)):
        return None
    if key and (np.diff(series_keys(block, key)) == 0).mean() > 0.5:
        return "sorted by series"
    return "newest first" if back > 0.75 * len(_moves(times)) else OUT_OF_ORDER
