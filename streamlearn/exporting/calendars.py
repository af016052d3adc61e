"""Finds the derived columns that depend on nothing but the hour, the weekday or the month.

No plugin is known by name. Each is asked for its columns at many times, and its answers are kept if
they fit one of the cycles.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories
from streamlearn.engine.stages.seasons import FIRST_WEEKDAY
from streamlearn.engine.stages.special_days import month_and_date
from streamlearn.engine.time_state import DAY
from streamlearn.errors import StreamlearnError
from streamlearn.features import Level
from streamlearn.model import Model

# A time on each of these days since 1970 is tried. They are the years from 1950 to 2100.
_DAYS_TRIED = np.arange(-7305, 47_847)
_LEVELS_TRIED = 100


def _hour(seconds: Any) -> Any:
    return seconds // 3600 % 24


def _weekday(seconds: Any) -> Any:
    return (seconds // DAY + FIRST_WEEKDAY) % 7


def _month(seconds: Any) -> Any:
    return month_and_date(seconds // DAY)[0]


class CalendarColumn(NamedTuple):
    """A derived column, whose `cells` go by the `cycle` of the local time in a `clock` column.

    A cycle takes seconds, as an array or as a node, and gives a position. A cell is a level, a
    number, or None for a gap.
    """

    clock: Hashable
    cycle: Any
    cells: list[Any]


def calendars_of(model: Model) -> dict[Hashable, CalendarColumn]:
    """Find the derived columns that depend only on the hour, the weekday or the month."""
    derived, found = model.derivation.columns, {}
    for clock in model.learner.space.columns:
        if clock in derived or not any(str(name).startswith(f"{clock}.") for name in derived):
            continue
        random = np.random.default_rng(0)
        times = (_DAYS_TRIED + random.random(len(_DAYS_TRIED))) * DAY
        for name, (codes, cells) in _derived_at(model, clock, times, random).items():
            for cycle in (_weekday, _hour, _month):
                places = cycle(times).astype(int)
                by_place = codes[np.unique(places, return_index=True)[1]]
                if (by_place[places] == codes).all():
                    found[name] = CalendarColumn(clock, cycle, [cells[code] for code in by_place])
                    break
    return found


def _derived_at(
    model: Model, clock: Hashable, times: Floats, random: np.random.Generator
) -> dict[Hashable, tuple[Any, list[Any]]]:
    """Give the codes and the distinct cells of each of a clock's columns, at some local times.

    The other columns are random, so a plugin that reads them fits no cycle.
    """
    space, derived, count = model.learner.space, model.derivation.columns, len(times)
    others = [name for name in space.columns if name != clock and name not in derived]
    noise = random.standard_cauchy(count) ** 5
    noise[::7] = np.nan
    texts = {}
    for name in space.texts.keys() - derived:
        features = space.vocabulary.features_in(space.texts[name])
        own = space.vocabulary.named(features[:_LEVELS_TRIED])
        levels = [level.text for level in own if isinstance(level, Level)]
        texts[name] = Categories(random.integers(-1, len(levels), count), levels)
    block = Block(
        numbers=np.column_stack([times, *(np.roll(noise, at) for at in range(len(others)))]),
        names=[clock, *others],
        categories=texts,
        target=times * np.nan,
        zones={clock: np.zeros(count)},
    )
    try:
        parts = model.derivation.parts_of(clock, block, space.reader)
    except StreamlearnError:
        return {}
    return {name: _coded(part) for name, part in parts.items()}


def _coded(part: Categories | Floats) -> tuple[Any, list[Any]]:
    if isinstance(part, Categories):
        part = part.distinct()
        return part.codes, [*part.levels, None]
    numbers, codes = np.unique(part, return_inverse=True)
    return codes, [number if np.isfinite(number) else None for number in numbers.tolist()]
