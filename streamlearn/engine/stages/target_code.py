"""The one guess: a code among the targets, such as -9999, that means "missing".

No size tells it from a rare claim, and a target has no tail to give it to. So one exact value is
passed over if it recurs, looks like a code, and lies far from every other target. The model is
never changed on that account, and the guess ends when another target comes near.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import SEED_VALUES, TargetCode
from streamlearn.engine.stages.basics import HUGE, clip, out_of_line
from streamlearn.engine.stages.seeding import feed_seed, is_seeded

# In spreads of the other targets.
_FAR = 10.0
_LARGEST_INTEGER = 2.0**31 - 1


def is_remote_suspect(code: TargetCode, target: float) -> bool:
    """Asked before a row is watched, this says that it holds a code; after, that it may."""
    return target == code.suspect and _is_far(code, code.gap)


def pass_over(code: TargetCode) -> None:
    code.sightings += 1
    code.value, code.rows = code.suspect, code.sightings


def watch_target(code: TargetCode, target: float) -> None:
    if target == code.suspect:
        code.sightings += 1
        return
    if code.sightings:
        code.gap = minimum(code.gap, abs(target - code.suspect))
    if code.lowest <= target <= code.highest and is_seeded(code.seed):
        _track_spread(code, target)
    else:
        _watch_new_extreme(code, target)


@out_of_line
def _watch_new_extreme(code: TargetCode, target: float) -> None:
    gap = maximum(code.lowest - target, target - code.highest)
    if gap <= 0.0 or 0.0 <= target < _LARGEST_INTEGER:
        _add_other(code, target)
        return
    is_remote = _is_far(code, code.gap)
    if code.sightings > 1 and (is_remote or not is_seeded(code.seed)):
        # A wild value must neither unseat a code, nor stretch the range over the next one.
        if not _is_far(code, gap):
            _add_other(code, target)
        return
    if code.sightings:
        gap = minimum(gap, abs(target - code.suspect))
        if not is_remote:
            _add_other(code, code.suspect)
    code.suspect, code.sightings, code.gap = target, 1, minimum(gap, HUGE)


def _is_far(code: TargetCode, gap: float) -> bool:
    return gap > _FAR * code.spread


@out_of_line
def _add_other(code: TargetCode, target: float) -> None:
    target = clip(target, HUGE)
    code.lowest, code.highest = minimum(code.lowest, target), maximum(code.highest, target)
    if is_seeded(code.seed):
        _track_spread(code, target)
    elif feed_seed(code.seed, target, 1):
        code.spread, code.mass = code.seed.size, float(SEED_VALUES)


def _track_spread(code: TargetCode, target: float) -> None:
    """The mean distance from the first targets' median. Ties, such as many zeros, are left out."""
    deviation = minimum(abs(target - code.seed.centre), _FAR * code.spread)
    if deviation > 0.0:
        code.mass += 1.0
        code.spread += (deviation - code.spread) / code.mass
