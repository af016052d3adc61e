"""The checks of a loss."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.checks import learning
from streamlearn.checks.results import (
    Check,
    CheckOptions,
    Inapplicable,
    Refuted,
    call,
    called,
    shown,
)
from streamlearn.contracts import Loss
from streamlearn.engine import CompiledLoss

_TARGETS = (0.0, 1.0, -1.0, 2.5, 0.03, -7.0, 60.0, -1e3, 1e5)
_POSITIVE_TARGETS = tuple(y for y in _TARGETS if y > 0)
# Kinks are usually at round numbers. These also come first, to make counter-examples plain.
_ROUND = (0.0, 1.0, 0.5, 2.0, 3.0, 10.0)
_SPREAD = tuple(float(f"{size:.2g}") for size in np.geomspace(1e-3, 1e3, 73))
_OFFSETS = [sign * size for size in (*_ROUND, *_SPREAD, 1e-6, 1e5, 1e8) for sign in (1, -1)]
_IRREGULAR = (0.137, -0.291, 0.618, -0.853, 1.414)
_STEP = 1e-4
_TOLERANCE = 1e-6
_ROUNDING = 32 * sys.float_info.epsilon


class LossPoint(NamedTuple):
    y: float
    p: float
    value: float
    gradient: float
    # How far rounding may have moved the value.
    noise: float


class LossProbe:
    def __init__(self, loss: Loss, given: object, options: CheckOptions):
        self.loss, self.given, self.options = loss, given, options
        usual: Sequence[float] = _POSITIVE_TARGETS if loss.link == "log" else _TARGETS
        usual = usual if options.targets is None else options.targets
        self.targets = (1.0, -1.0) if loss.task == "binary" else tuple(map(float, usual))

    @functools.cached_property
    def points(self) -> list[LossPoint]:
        """The loss at predictions around each target and around 0, where it does not overflow."""
        points = []
        for y in self.targets:
            # A formula may cancel terms as large as this, as y² - 2yp + p² does.
            terms = 1 + abs(at_zero if math.isfinite(at_zero := self.value(y, 0.0)) else 0.0)
            jitter = self._jitter(y)
            for p in dict.fromkeys(centre + offset for offset in _OFFSETS for centre in (y, 0.0)):
                if math.isfinite(value := self.value(y, p)):
                    gradient = _number("gradient", self.loss.gradient, y, p)
                    size = terms + abs(value) + abs(gradient) * (abs(y) + abs(p))
                    if math.isfinite(size):
                        points.append(LossPoint(y, p, value, gradient, _ROUNDING * size + jitter))
        return points

    def value(self, y: float, p: float) -> float:
        return _number("value", self.loss.value, y, p)

    def _jitter(self, y: float) -> float:
        """Measure the rounding error of terms that cancel, as in `c (sqrt(1 + r² / c) - 1)`.

        Over such short steps, third differences hold nothing else. The median passes over a kink.
        """
        centre = min((y, 0.0), key=lambda p: self.value(y, p))
        runs = [[self.value(y, centre + at + k * 2.0**-20) for k in range(9)] for at in _IRREGULAR]
        jitter = 4 * float(np.median(abs(np.diff(runs, 3)).max(axis=1)))
        return jitter if math.isfinite(jitter) else 0.0


def _number(role: str, function: Callable[..., object], *arguments: float) -> float:
    try:
        result = called(role, function, *arguments)
    except OverflowError:
        return math.inf
    if not isinstance(result, numbers.Real) or result != result:
        raise Refuted(f"{call(role, *arguments)} is {result!r}, which is not a number.")
    return float(result)


def defined(probe: LossProbe) -> str:
    try:
        points = probe.points
    except Refuted as refuted:
        if probe.loss.task == "binary" or probe.options.targets is not None:
            raise
        advice = "If the loss is meant for some targets only, give those as the targets to check."
        raise Refuted(f"{refuted} {advice}") from None
    for y in set(probe.targets) - {point.y for point in points}:
        raise Refuted(f"At y = {shown(y)}, value or gradient is infinite for every p tried.")
    return f"value and gradient are numbers at {len(points):,} points."


def gradient(probe: LossProbe) -> str:
    """Check that the gradient lies between the one-sided slopes, which holds at a kink too."""
    for y, p, value, claimed, noise in probe.points:
        step = _STEP * max(1.0, min(abs(p - y), abs(p)))
        low, high = sorted((probe.value(y, q) - value) / (q - p) for q in (p - step, p + step))
        slack = _TOLERANCE * abs(claimed) + 2 * noise / step
        if not low - slack <= claimed <= high + slack:
            is_smooth = high - low <= 0.01 * max(abs(low), abs(high), 1.0)
            found = (
                shown((low + high) / 2, 5)
                if is_smooth
                else f"from {shown(low, 5)} to {shown(high, 5)}"
            )
            raise Refuted(
                f"{call('gradient', y, p)} is {shown(claimed)}, but the slope of value there "
                f"is {found}."
            )
    return "It matches the finite differences of value."


def convexity(probe: LossProbe) -> str:
    for y, group in itertools.groupby(probe.points, key=lambda point: point.y):
        line = sorted(group)
        for gap in (32, 8, 1):
            for left, middle, right in zip(line, line[gap:], line[2 * gap :], strict=False):
                width = right.p - left.p
                ends = ((right.p - middle.p) / width, left), ((middle.p - left.p) / width, right)
                chord = sum(share * end.value for share, end in ends)
                if middle.value > chord + middle.noise + sum(s * end.noise for s, end in ends):
                    raise Refuted(
                        f"{call('value', y, middle.p)} is {shown(middle.value)}, above the "
                        f"{shown(chord)} of the chord from p = {shown(left.p)} to {shown(right.p)}."
                    )
    return "value lies under its chords."


def sign(probe: LossProbe) -> str:
    for y, p, value, slope, noise in probe.points:
        if value < -noise:
            raise Refuted(f"{call('value', y, p)} is {shown(value)}, which is negative.")
        if probe.loss.task == "binary" and p == 0 and y * slope >= 0:
            raise Refuted(
                f"{call('gradient', y, p)} is {shown(slope)}, so the margin would not move "
                "towards the label. Labels are -1 and +1."
            )
    return "value is never negative."


def quadratic_bound(probe: LossProbe) -> str:
    c1, c2 = probe.loss.c1, probe.loss.c2
    if c1 is None and c2 is None:
        raise Inapplicable("It declares neither, so it gets no guarantee.")
    if c1 is None or c2 is None:
        raise Inapplicable("It declares only one, and a guarantee needs both. The other may be 0.")
    for y, p, _, slope, _ in probe.points:
        bound = c1 + c2 * (abs(y) + abs(p))
        if not abs(slope) <= bound * (1 + 1e-9) + _ROUNDING:
            raise Refuted(
                f"{call('gradient', y, p)} is {shown(slope)}, but c1 + c2 (|y| + |p|) is only "
                f"{shown(bound)}."
            )
    return f"|gradient| <= {shown(c1)} + {shown(c2)} (|y| + |p|)."


def self_bound(probe: LossProbe) -> str:
    if (rho := probe.loss.rho) is None:
        raise Inapplicable("It declares none.")
    for y, p, value, slope, noise in probe.points:
        if not slope * slope <= 2 * rho * (value + noise) * (1 + 1e-9):
            raise Refuted(
                f"{call('gradient', y, p)}² is {shown(slope * slope)}, but 2 rho value is only "
                f"{shown(2 * rho * value)}."
            )
    return f"gradient² <= 2 × {shown(rho)} × value."


def probability(probe: LossProbe) -> str:
    if (function := probe.loss.probability) is None:
        raise Inapplicable("It gives none.")
    before = (-math.inf, 0.0)
    for p in sorted(set(_OFFSETS)):
        chance = _number("probability", function, p)
        # Compiled code carries an overflow on as infinity, which Python cannot.
        if math.isinf(chance):
            chance = float(CompiledLoss(probe.loss).probabilities([p])[0])
        if not 0 <= chance <= 1:
            raise Refuted(f"{call('probability', p)} is {shown(chance)}, outside 0 to 1.")
        if chance < before[1] - _ROUNDING:
            raise Refuted(
                f"{call('probability', p)} is {shown(chance)}, which is less than the "
                f"{shown(before[1])} at {shown(before[0])}."
            )
        before = p, chance
    return "It rises with the margin, within 0 to 1."


def compiles(probe: LossProbe) -> str:
    learning.require_compiled(probe.loss, probe.options)
    y, p, value, _, noise = np.array(probe.points).T
    compiled = CompiledLoss(probe.loss)(y, p)
    for at in np.flatnonzero(~(abs(compiled - value) <= _TOLERANCE * abs(value) + noise))[:1]:
        raise Refuted(
            f"{call('value', y[at], p[at])} is {shown(value[at])} in Python, but "
            f"{shown(compiled[at])} when compiled."
        )
    return "It runs as machine code, with the same values."


def saves_and_resumes(probe: LossProbe) -> str:
    is_any_number = probe.options.targets is None and probe.loss.link == "identity"
    targets = None if is_any_number else np.array(probe.targets)
    return learning.resumes(
        probe.loss.task, targets, loss=probe.given, mirror=learning.PLAIN_MIRROR
    )


CHECKS: dict[str, Check] = {
    "defined": defined,
    "gradient": gradient,
    "convexity": convexity,
    "sign": sign,
    "c1 and c2": quadratic_bound,
    "rho": self_bound,
    "probability": probability,
    "compiles": compiles,
    "saves and resumes": saves_and_resumes,
}
