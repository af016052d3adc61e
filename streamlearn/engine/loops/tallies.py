"""The loops behind the scores, which NumPy could run only slowly."""

from __future__ import annotations

import math

from streamlearn.compiler.intrinsics import filled, maximum, minimum, where, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.stages.basics import INFINITY
from streamlearn.engine.tallies import MOST_KNOTS, QuantileSketch

# The quantile is found again whenever the rows have grown by one in this many.
_ROWS_PER_REFRESH_ROW = 128
# Adding this rounds a smaller float to a whole number.
_ROUNDER = 1.5 * 2.0**52


def add_up(count: int, values: Column[float], sums: Column[float]) -> None:
    """Write the running sums of `values` after `sums[0]`, which holds the start."""
    total = sums[0]
    for at in range(count):
        total += values[at]
        sums[at + 1] = total


def add_up_four(
    count: int,
    rows: Column[int],
    totals: Column[float],
    first: Column[float],
    second: Column[float],
    third: Column[float],
    fourth: Column[float],
) -> None:
    """Sum four columns at once, which is as fast as one, since each addition waits anyway.

    For each sum, `totals` has its start, and room for its value after each of `count` `rows`.
    """
    width, row = count + 1, 0
    a, b, c, d = totals[0], totals[width], totals[2 * width], totals[3 * width]
    for at in range(1, width):
        while row < rows[at - 1]:
            a, b, c, d = a + first[row], b + second[row], c + third[row], d + fourth[row]
            row += 1
        totals[at], totals[width + at], totals[2 * width + at], totals[3 * width + at] = a, b, c, d


def follow_quantile(
    count: int, sketch: QuantileSketch, targets: Column[float], guesses: Column[float]
) -> None:
    """Add targets to a sketch, and write its quantile before each and after the last."""
    done = 0
    while done < count:
        end = done + sketch.next_refresh - sketch.rows
        end = end if end < count else count
        if sketch.rows == sketch.last_refresh:
            _add_knot(sketch, _rounded(sketch, targets[done]))
        for row in range(done, end):
            guesses[row] = sketch.value
        for knot in range(0, sketch.count, VECTOR_WIDTH):
            knots, below, up_to = wide(sketch.knots)[knot], filled(0.0), filled(0.0)
            for row in range(done, end):
                below += where(targets[row] < knots, 1.0, 0.0)
                up_to += where(targets[row] <= knots, 1.0, 0.0)
            wide(sketch.below)[knot] += below
            wide(sketch.up_to)[knot] += up_to
        sketch.rows, done = sketch.rows + end - done, end
        if sketch.rows == sketch.next_refresh:
            middle = sketch.rows * sketch.share
            sketch.value = _half_at(sketch, middle - 0.25) + _half_at(sketch, middle + 0.25)
            sketch.last_refresh = sketch.rows
            sketch.next_refresh += int(maximum(sketch.rows // _ROWS_PER_REFRESH_ROW, 1.0))
    guesses[count] = sketch.value


def _half_at(sketch: QuantileSketch, rank: float) -> float:
    """Give half the value that has a rank. Halving keeps differences in range."""
    at = _passed(sketch.up_to, sketch.count, rank)
    if at == sketch.count:
        return sketch.knots[at - 1] / 2
    if at == 0 or sketch.below[at] <= rank:
        return sketch.knots[at] / 2
    low, start = sketch.knots[at - 1] / 2, sketch.up_to[at - 1]
    return low + (sketch.knots[at] / 2 - low) / (sketch.below[at] - start) * (rank - start)


def _passed(ascending: Column[float], count: int, value: float) -> int:
    passed = 0
    for at in range(count):
        passed += ascending[at] <= value
    return passed


def _rounded(sketch: QuantileSketch, target: float) -> float:
    """Round a target to two digits of its distance from a knot, so that it stays private."""
    distance = INFINITY if sketch.count else abs(target)
    for at in range(sketch.count):
        distance = minimum(abs(target - sketch.knots[at]), distance)
    if not 0.0 < distance < INFINITY:
        return target
    digits = 2.0 - math.ceil(math.log10(distance))
    power = math.pow(10.0, abs(digits))
    scaled = target * power if digits > 0.0 else target / power
    whole = scaled + _ROUNDER - _ROUNDER
    rounded = whole / power if digits > 0.0 else whole * power
    return rounded if abs(scaled) < _ROUNDER / 4 and abs(rounded) < INFINITY else target


def _add_knot(sketch: QuantileSketch, knot: float) -> None:
    knots, below, up_to, count = sketch.knots, sketch.below, sketch.up_to, sketch.count
    at = _passed(knots, count, knot)
    if at and knots[at - 1] == knot:
        return
    rank = float(sketch.rows) if at else 0.0
    if 0 < at < count:
        gap = knots[at] / 2 - knots[at - 1] / 2
        share = (knot / 2 - knots[at - 1] / 2) / (gap if gap else 1.0)
        rank = up_to[at - 1] + share * (below[at] - up_to[at - 1]) + _ROUNDER - _ROUNDER
    for place in range(count, at, -1):
        _move(sketch, place - 1, place)
    knots[at], below[at], up_to[at] = knot, rank, rank
    if count < MOST_KNOTS:
        sketch.count = count + 1
        return
    least, narrowest = 0, INFINITY
    for place in range(1, MOST_KNOTS):
        if place != at and below[place + 1] - up_to[place - 1] < narrowest:
            least, narrowest = place, below[place + 1] - up_to[place - 1]
    for place in range(least, count):
        _move(sketch, place + 1, place)


def _move(sketch: QuantileSketch, source: int, place: int) -> None:
    sketch.knots[place] = sketch.knots[source]
    sketch.below[place], sketch.up_to[place] = sketch.below[source], sketch.up_to[source]
