"""Builds the graph of formulas that computes what `Effects` does with NumPy."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine.stages.blend import LEAST_WEIGHT
from streamlearn.engine.stages.seasons import FIRST_WEEKDAY
from streamlearn.engine.stages.time_stage import FARTHEST
from streamlearn.engine.time_state import DAILY, DAILY_BY_WEEKDAY, DAY, WEEKDAYS, YEAR_DAYS, YEARLY
from streamlearn.exporting.features import Features, without
from streamlearn.exporting.graph import (
    GAP,
    Value,
    apply,
    between,
    clipped,
    filled,
    if_less,
    interpolated,
    larger,
    picked,
    total,
)
from streamlearn.model.effects.effects import Effects
from streamlearn.model.effects.margin import Margin
from streamlearn.model.effects.timing import Ramps, Timing
from streamlearn.model.heads.interval_head import interval_ends, reaches_of
from streamlearn.model.nonlinear.reading import LINEAR_NAME, Scale, TermTable

# Some databases raise an error where `exp` overflows or underflows.
_GREATEST_POWER = 700.0


def number_answers(
    effects: Effects, point: Value, sides: Sequence[Value], exposure: Value
) -> list[Value]:
    """Give the prediction and the ends of any interval, from the margins."""
    if effects.bounds:
        point = apply("exp", clipped(point, *effects.bounds))
        point = point * filled(if_less(exposure, 0.0, GAP, exposure), 1.0)
    point = clipped(point, effects.floor, math.inf)
    if not sides:
        return [point]
    reaches = reaches_of(sides[0], sides[1], effects.is_centred, larger)
    ends = interval_ends(point, effects.width, reaches, effects.factors)
    return [point, *(clipped(end, effects.floor, math.inf) for end in ends)]


def label_answers(labels: Sequence[str], margins: Sequence[Value]) -> list[Value]:
    """Give the label, and then the chance of the first of two labels, or of each of many."""
    if len(margins) == 1:
        label = picked(if_less(0.0, margins[0], 0.0, 1.0), labels[:2])
        chance = 1.0 / (1.0 + _power(0.0 - margins[0]))
        chances = [chance] if len(labels) == 2 else [chance, 1.0 - chance]
    else:
        top, place = _greatest(margins, 0)
        label, powers = picked(place, labels), [_power(margin - top) for margin in margins]
        whole = total(powers)
        chances = [power / whole for power in powers]
    # A label may be known from a row that taught nothing.
    untaught = len(labels) - max(len(margins), 2)
    return [label, *chances, *[0.0] * untaught]


def margin_formula(margin: Margin, features: Features) -> Value:
    """Build the formula of a margin, which equals the `total` of `Margin.parts`."""
    given = [features.number(name) for name in margin.names]
    held = [
        clipped(x, *margin.holds[at]) if at in margin.holds else x for at, x in enumerate(given)
    ]
    codes = np.broadcast_to(margin.codes, len(held)).tolist()
    numbers = [x if math.isnan(c) else without(x, c) for x, c in zip(held, codes, strict=True)]

    ramps, gaps = _ramps(margin.columns, numbers), margin.gaps.tolist()
    is_held = margin.timing.is_held if margin.timing else np.zeros(len(ramps), bool)
    # The time stage scales a held column's ramp by one factor, and its gap by another.
    held_part = total(filled(ramps[at], 0.0) for at in np.flatnonzero(is_held))
    parts = [
        filled(0.0 * numbers[at] if is_held[at] else ramps[at], gap) for at, gap in enumerate(gaps)
    ]
    if margin.blends:
        parts = [_blend(margin.columns, numbers)]
    if margin.tails:
        parts += [filled(tail, 0.0) for tail in _ramps(margin.tails, numbers)]
    linear = total([margin.constant, *parts, *features.sparse_parts(margin)])

    values: dict[Hashable, Value] = dict(zip(margin.names, held, strict=True))
    values[LINEAR_NAME] = linear + held_part - margin.offset
    steady = total([linear, *_terms(margin, features, values)])
    return _with_time(margin.timing, given, steady, held_part) if margin.timing else steady


def _blend(columns: Ramps, forecasts: Sequence[Value]) -> Value:
    """Give what the forecasts that are no gaps add, with their weights renormalised."""
    weights = columns.weights + LEAST_WEIGHT
    added = total(
        filled(ramp, 0.0) for ramp in _ramps(columns._replace(weights=weights), forecasts)
    )
    pairs = zip(forecasts, weights.tolist(), strict=True)
    awake = total(filled(0.0 * forecast + weight, 0.0) for forecast, weight in pairs)
    return float(columns.weights.sum()) * added / larger(awake, LEAST_WEIGHT)


def _ramps(ramps: Ramps, numbers: Sequence[Value]) -> list[Value]:
    """Give each ramp, which is a gap where its column is."""
    fields = zip(*(field.tolist() for field in ramps), strict=True)
    return [
        weight * (clipped(numbers[column], low, high) - origin)
        for column, weight, origin, low, high in fields
    ]


def _terms(margin: Margin, features: Features, values: Mapping[Hashable, Value]) -> Iterator[Value]:
    """Give what each table adds."""
    places: dict[Hashable, Value] = {}
    for scale in (scale for table in margin.tables for scale in table.scales):
        if scale.is_numeric:
            place = _shape(scale, values, np.arange(len(scale.points), dtype=float))
        else:
            place = features.by_level(scale.name, margin.slots[scale.name])
        places.setdefault(scale.name, place)
    for table in margin.tables:
        if not table.scales:
            yield float(table.values)
        elif table.scales[1:]:
            yield _pair(table, [places[scale.name] for scale in table.scales])
        elif (scale := table.scales[0]).is_numeric:
            yield _shape(scale, values, table.values)
        else:
            yield picked(places[scale.name], table.values.tolist())


def _shape(scale: Scale, values: Mapping[Hashable, Value], heights: Floats) -> Value:
    """Read off heights at a number's knots. The last is that of a gap."""
    *at_knots, at_gap = heights.tolist()
    if scale.name not in values:
        return float(at_gap)
    return filled(interpolated(values[scale.name], scale.points[:-1], at_knots), at_gap)


def _pair(table: TermTable, places: Sequence[Value]) -> Value:
    """Find a row's cell in a table of two scales, and interpolate along those that are numeric."""
    are_numeric = [scale.is_numeric for scale in table.scales]
    starts = [
        apply("floor", p) if is_so else p for p, is_so in zip(places, are_numeric, strict=True)
    ]
    cell = starts[0] * table.values.shape[1] + starts[1]

    def along(axis: int, values: Floats) -> Value:
        if axis == len(places):
            return picked(cell, values.ravel().tolist())
        if not are_numeric[axis]:
            return along(axis + 1, values)
        rises = np.diff(values, axis=axis, append=values.take([-1], axis))
        return along(axis + 1, values) + (places[axis] - starts[axis]) * along(axis + 1, rises)

    return along(0, table.values)


def _with_time(timing: Timing, given: Sequence[Value], steady: Value, held_part: Value) -> Value:
    """Apply the time stage to the rows that have all that it needs."""
    limits = timing.limits
    given = [between(x, *limits[at]) if at in limits else x for at, x in enumerate(given)]
    parts, clock = _ramps(timing.ramps, given), given[timing.clock]
    if timing.waves is not None:
        parts.append(_seasons(between(clock + timing.zone, -FARTHEST, FARTHEST), timing.waves))
    own = total(parts)
    timed = total([timing.constant, timing.factor * steady, timing.held_factor * held_part, own])
    if timing.curve:
        knots, heights = (part.tolist() for part in timing.curve)
        # Adding no part of `own` brings in its gaps.
        on_curve = total([steady, interpolated(clock, knots, heights), 0.0 * own])
        timed = if_less(clock, knots[0], timed, if_less(knots[-1], clock, timed, on_curve))
    return filled(timed, steady + held_part)


def _seasons(seconds: Value, weights: Floats) -> Value:
    """Give `season_features(seconds) @ weights`."""
    starts = np.array([YEARLY, DAILY, DAILY_BY_WEEKDAY]) - WEEKDAYS
    weekdays, yearly, daily, by_weekday = np.split(weights, starts)
    days = seconds // DAY
    weekday = (days + FIRST_WEEKDAY) % 7
    daily_weights: list[Any] = daily.tolist()
    for at, own in enumerate(by_weekday.reshape(7, -1).T):
        if own.any():
            daily_weights[at] = picked(weekday, (daily[at] + own).tolist())
    return total(
        [
            picked(weekday, weekdays[:7].tolist()),
            *_waves(days / YEAR_DAYS, yearly.tolist()),
            *_waves(seconds / DAY - days, daily_weights),
        ]
    )


def _waves(turns: Value, weights: Sequence[Value]) -> Iterator[Value]:
    """Weigh the sine, and the cosine less 1, of each multiple of an angle."""
    for at, weight in enumerate(weights):
        if weight != 0:
            multiple, is_cosine = at // 2 + 1, at % 2
            angle = 2 * math.pi * multiple * turns + is_cosine * math.pi / 2
            yield weight * (apply("sin", angle) - is_cosine)


def _power(exponent: Value) -> Value:
    return apply("exp", clipped(exponent, -_GREATEST_POWER, _GREATEST_POWER))


def _greatest(values: Sequence[Value], first: int) -> tuple[Value, Value]:
    """Give the greatest value and its position, counted from `first`. The earlier wins a tie."""
    if not (half := len(values) // 2):
        return values[0], float(first)
    left, left_place = _greatest(values[:half], first)
    right, right_place = _greatest(values[half:], first + half)
    return larger(left, right), if_less(left, right, right_place, left_place)
