"""Finds the steps of an input before any of it is learnt."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.engine.time_state import DAY
from streamlearn.errors import DataError
from streamlearn.features.series_keys import series_keys
from streamlearn.inputs.blocks import has_target
from streamlearn.model.timing.clock import may_be_date
from streamlearn.schema import Dates, Schema
from streamlearn.session.forecasts.spelling import TimeColumn
from streamlearn.session.forecasts.steps import MONTH, WEEK, Steps, local_times, weekdays_and_times

# The steps are judged by about this many of the latest rows.
_ROWS_KEPT = 2**18
# The last times are wild if they are this share of all, and follow a gap of this share of the
# others' span, and of so many usual gaps.
_WILD_SHARE, _WILD_SPAN, _WILD_GAPS = 0.01, 0.1, 5


class Survey(NamedTuple):
    """The `time` column of an input, and the number of the `first` step that has a target."""

    time: TimeColumn
    first: int


def times_of_targets(block: Block, column: Hashable) -> Floats:
    """Give the local time of each row that has a target. The others have NaN."""
    return np.where(has_target(block), local_times(block, column), np.nan)


def survey(blocks: Iterable[Block], schema: Schema, column: str, key: Sequence[str]) -> Survey:
    """Look at the times of some rows, which may come in any order."""
    times, zones, keys, first = np.zeros(0), np.zeros(0), np.zeros(0, np.int64), np.inf
    for block in blocks:
        own = times_of_targets(block, column)
        rows = np.flatnonzero(np.isfinite(own))
        first, times = own[rows].min(initial=first), np.append(times, own[rows])
        zones = np.append(zones, block.zones.get(column, np.zeros(len(block)))[rows])
        keys = np.append(keys, series_keys(block, key)[rows])
        if len(times) > 2 * _ROWS_KEPT:
            times, zones, keys = _latest(times, zones, keys)
    times, zones, keys = _latest(times, zones, keys)
    distinct = np.unique(times)
    if len(distinct) < 2:
        raise DataError(f"The rows with a target need at least two times in {column!r}.")
    distinct = _without_wild_end(distinct, first)
    is_date = isinstance(schema.kinds.get(column), Dates) or may_be_date(distinct[-1])
    steps = Steps(
        first=distinct[0],
        latest=distinct[-1],
        size=_usual_gap(times, keys, is_date),
        is_date=is_date,
        opening=_opening(distinct) if is_date else None,
    )
    zone = float(np.nan_to_num(zones[times == steps.latest][-1]))
    time = TimeColumn.of(schema, column, zone, steps)
    return Survey(time, int(steps.numbers_of(np.array([first]))[0]))


def _latest(times: Floats, zones: Floats, keys: Integers) -> tuple[Floats, Floats, Integers]:
    """Keep the latest rows: the same ones, however they were cut into blocks."""
    if len(times) <= _ROWS_KEPT:
        return times, zones, keys
    is_kept = times >= np.partition(times, -_ROWS_KEPT)[-_ROWS_KEPT]
    is_kept |= times == times[~is_kept].max(initial=-np.inf)
    return times[is_kept], zones[is_kept], keys[is_kept]


def _without_wild_end(times: Floats, first: float) -> Floats:
    gaps = np.diff(times)
    is_wild = gaps > np.maximum(_WILD_SPAN * (times[:-1] - first), _WILD_GAPS * np.median(gaps))
    is_wild[: -math.ceil(_WILD_SHARE * len(gaps))] = False
    return times[: is_wild.argmax() + 1] if is_wild.any() else times


def _usual_gap(times: Floats, keys: Integers, is_date: bool) -> float:
    """Find the median gap within a series. Months differ in length, and are given their mean."""
    order = np.lexsort((times, keys))
    gaps = np.diff(times[order])[np.diff(keys[order]) == 0]
    gaps = gaps[gaps > 0] if gaps.any() else np.diff(np.unique(times))
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    if not is_date:
        return usual
    # Seconds since 1970 are exact only to about a microsecond.
    months, usual = round(usual / MONTH), round(usual, 6) or usual
    near = gaps[abs(gaps - months * MONTH) < 3 * DAY]
    # Every gap of a series that comes each fourth week, or each thirtieth day, is the same.
    is_even = len(near) and np.ptp(near) == 0 and (usual % WEEK == 0 or usual == 30 * DAY)
    return months * MONTH if months and usual in near and not is_even else usual


def _opening(times: Floats) -> Floats:
    weekdays, seconds = weekdays_and_times(times)
    opening = np.full((7, 2), np.nan)
    np.fmin.at(opening[:, 0], weekdays, seconds)
    np.fmax.at(opening[:, 1], weekdays, seconds)
    return opening
