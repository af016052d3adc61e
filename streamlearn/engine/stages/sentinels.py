"""Codes such as -9999 among measurements, which mean "missing" and not a number."""

from __future__ import annotations

from streamlearn.engine.stages.basics import INFINITY, NAN
from streamlearn.engine.state import AutoModel, ScaledDense, Seed

# A sentinel is one exact value that recurs, this many spreads from the rest.
_DISTANCE = 30.0
_LEAST_TIES = 2
_LARGEST_INTEGER = 2.0**31 - 1
_DWARFING = 1e6


def is_missing(dense: ScaledDense, column: int, raw: float) -> bool:
    return not abs(raw) < INFINITY or raw == dense.sentinel[column]


def watch_far_value(dense: ScaledDense, column: int, raw: float) -> None:
    if abs(raw - dense.centre[column]) > _DISTANCE * dense.scale[column]:
        if raw == dense.last_far_value[column]:
            dense.sentinel[column] = raw
        dense.last_far_value[column] = raw


def is_sentinel_target(model: AutoModel, target: float, prediction: float) -> bool:
    """A target has no flag to learn its effect, so it must also look like a code.

    The sales of a closed shop are one far-out value too, and the features can predict them.
    """
    shocks = model.shocks
    is_far = abs(target - prediction) > _DISTANCE * model.errors.large
    if is_far and _looks_like_a_code(abs(target), abs(prediction)):
        if target == shocks.last_far_target:
            shocks.sentinel = target
        shocks.last_far_target = target
    return target == shocks.sentinel


def _looks_like_a_code(size: float, usual: float) -> bool:
    """Three or more nines, or the largest 32-bit integer and beyond among far smaller values."""
    power = 1000.0
    while power <= size:
        power *= 10.0
    return power - size <= 1.0 or (size >= _LARGEST_INTEGER and size > _DWARFING * usual)


def has_repeated_outlier(seed: Seed) -> bool:
    """Whether a sentinel has set the size of a finished seed."""
    return seed.size == seed.largest and seed.largest > _DISTANCE * seed.smallest


def sentinel_in(seed: Seed) -> float:
    """The sentinel that has set the centre or the size of a finished seed, or NaN."""
    spread = seed.largest - seed.smallest
    if seed.count - seed.deviations >= _LEAST_TIES and 0.0 < _DISTANCE * spread < seed.smallest:
        return seed.centre
    return seed.wildest if has_repeated_outlier(seed) else NAN
