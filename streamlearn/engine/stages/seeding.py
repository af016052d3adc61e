"""Estimates a first centre and size for a column or the target, robustly to one wild value."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import SEED_VALUES, Seed
from streamlearn.engine.stages.basics import out_of_line

_SEED_DEVIATIONS = 3


@out_of_line
def feed_seed(seed: Seed, value: float, centred: int) -> bool:
    """Add a value to a seed, and say whether its centre and size are now known."""
    seed.count += 1
    if seed.count > SEED_VALUES:
        _note_deviation(seed, value)
    else:
        _insert_in_order(seed, value)
        if centred:
            seed.centre = 0.5 * (seed.first[(seed.count - 1) >> 1] + seed.first[seed.count >> 1])
        if seed.count == SEED_VALUES:
            for position in range(SEED_VALUES):
                _note_deviation(seed, seed.first[position])
    return is_seeded(seed)


def is_seeded(seed: Seed) -> bool:
    return seed.deviations >= _SEED_DEVIATIONS


def reset_seed(seed: Seed) -> None:
    seed.count = 0
    seed.deviations = 0
    seed.largest = 0.0
    seed.size = 0.0


def _insert_in_order(seed: Seed, value: float) -> None:
    position = seed.count - 1
    while position > 0 and seed.first[position - 1] > value:
        seed.first[position] = seed.first[position - 1]
        position -= 1
    seed.first[position] = value


def _note_deviation(seed: Seed, value: float) -> None:
    deviation = abs(value - seed.centre)
    if deviation > 0.0:
        seed.deviations += 1
        seed.size = maximum(seed.size, minimum(seed.largest, deviation))
        seed.largest = maximum(seed.largest, deviation)
