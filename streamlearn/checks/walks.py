"""Seeded mirror steps in plain Python, which are the evidence for the checks of a map."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.checks.results import CheckOptions, Refuted, described, shown
from streamlearn.contracts import Mirror, links
from streamlearn.contracts.links import Point

_FEATURES = (2, 1, 3, 8, 40)
_SIZES = (1.0, 0.3, 3.0, 0.01, 10.0)
_WALKS, _STEPS = 2, 3
# A power of two, so that a map which ignores the rate is noticed and nothing is rounded.
_RATE = 0.5


class Step(NamedTuple):
    """One mirror step between two points. `push` is the gradient times the step size."""

    before: Point
    push: Floats
    after: Point

    def __str__(self) -> str:
        return f"the step η g = {shown(self.push)} from theta = {shown(self.before.theta)}"


class MirrorProbe:
    def __init__(self, mirror: Mirror, given: object, options: CheckOptions):
        self.mirror, self.given, self.options = mirror, given, options
        self.scale = mirror.radius or 1.0

    def start(self, features: int) -> Point:
        if self.mirror.step is None:
            return links.project(self.mirror, np.zeros(features))
        weights = links.widened(self.mirror, [], features)
        return Point(weights, weights.copy())

    def step(self, before: Point, push: Floats) -> Step:
        try:
            if self.mirror.step is None:
                return Step(before, push, links.project(self.mirror, before.theta - push))
            weights = links.whole_step(self.mirror, before.weights, push / _RATE, _RATE)
        except Exception as error:
            raise Refuted(f"On {Step(before, push, before)}: {described(error)}") from error
        return Step(before, push, Point(weights, weights.copy()))

    @functools.cached_property
    def steps(self) -> list[Step]:
        """Short walks from the start, in few dimensions first. They end where a link overflows."""
        random, steps = np.random.default_rng(0), []
        is_separable = not links.couples_features(self.mirror)
        for features, size, walk in itertools.product(_FEATURES, _SIZES, range(_WALKS)):
            point = self.start(features)
            for _ in range(_STEPS):
                push = random.uniform(-1, 1, features).round(2)
                # As on a sparse row.
                push[1:] *= random.random(features - 1) < (0.3 if walk else 1.0)
                step = self.step(point, push * size * self.scale)
                if is_separable and (abs(step.after.weights) > 1e100).any():
                    break
                steps.append(step)
                point = step.after
        return steps

    @functools.cached_property
    def pairs(self) -> list[tuple[Step, Step]]:
        """Each step paired with a zero step, and with a slightly changed one from its point."""
        random = np.random.default_rng(1)
        return [
            (step, self.step(step.before, step.push * factors))
            for step in self.steps
            for factors in (0.0, random.uniform(0.5, 1.0, len(step.push)).round(1))
        ]
