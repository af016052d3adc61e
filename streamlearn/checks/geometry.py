"""The checks of what a map's `Geometry` claims, on which the guarantees rest."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.checks.results import Inapplicable, Refuted, call, called, shown
from streamlearn.checks.walks import MirrorProbe, Step
from streamlearn.contracts import Geometry
from streamlearn.theory import domain

_TOLERANCE = 1e-7


def strong_convexity(probe: MirrorProbe) -> str:
    mirror = probe.mirror
    for step, u in _comparisons(probe):
        weights, theta = step.after
        least = domain.weight_norm(mirror, u - weights) ** 2 / 2
        found = _divergence(probe, u, theta)
        if found < least - _slack(probe, u, weights):
            raise Refuted(
                f"{call('divergence', u, theta)} is {shown(found)}, but |u - w|² / 2 is "
                f"{shown(least)}, with w = {shown(weights)}."
            )
    # Whatever divergence is declared, such a map's weights move no further than they are pushed.
    for step, other in probe.pairs:
        moved = other.after.weights - step.after.weights
        squared, work = domain.weight_norm(mirror, moved) ** 2, moved @ (step.push - other.push)
        if squared > work + _slack(probe, step.after.weights, other.after.weights):
            raise Refuted(
                f"The weights after {step} and after the step {shown(other.push)} differ by d = "
                f"{shown(moved)}. |d|² is {shown(squared)}, above the {shown(work)} of d times "
                "the difference of the steps."
            )
    return f"It is 1-strongly convex in {domain.norm_name(domain.weight_exponent(mirror))}."


def one_step_lemma(probe: MirrorProbe) -> str:
    """Check Lemma 2 for a linear loss, from which it follows for every convex one."""
    for step, u in _comparisons(probe):
        before, after = (_divergence(probe, u, point.theta) for point in (step.before, step.after))
        size = float(domain.norms(step.push, domain.feature_exponent(probe.mirror)))
        allowed = float(step.push @ (u - step.before.weights)) + size**2 / 2
        slack = _slack(probe, u, step.before.weights, step.push) + _TOLERANCE * abs(before)
        if after - before > allowed + slack:
            raise Refuted(
                f"For u = {shown(u)}, {step} changes the divergence by {shown(after - before)}, "
                f"but η <g, u - w> + η² |g|² / 2 is {shown(allowed)}."
            )
    return "No step adds more to the divergence than the lemma allows."


def initial_divergence(probe: MirrorProbe) -> str:
    for _, u in _comparisons(probe):
        theta, size = probe.start(len(u)).theta, domain.weight_norm(probe.mirror, u)
        found = _divergence(probe, u, theta)
        bound = called("initial", _geometry(probe).initial, size, len(u))
        if not found <= bound + _slack(probe, u) + _TOLERANCE * abs(bound):
            raise Refuted(
                f"{call('divergence', u, theta)} is {shown(found)}, but "
                f"{call('initial', size, len(u))} is only {shown(bound)}."
            )
    return "initial bounds the divergence from the start."


def _geometry(probe: MirrorProbe) -> Geometry:
    if probe.mirror.norm == "each":
        raise Inapplicable("No theorem covers a step for each feature.")
    if probe.mirror.geometry is None:
        raise Inapplicable("It declares no geometry, so it gets no guarantee.")
    return probe.mirror.geometry


def _comparisons(probe: MirrorProbe) -> Iterator[tuple[Step, Floats]]:
    """Pair each step with points of the domain: its own ends, a corner, and a random one."""
    _geometry(probe)
    random = np.random.default_rng(2)
    for step in probe.steps:
        features = len(step.push)
        corner = np.eye(features)[random.integers(features)] * random.choice([-2.0, 2.0])
        others = corner * probe.scale, random.uniform(-1, 1, features).round(2) * probe.scale
        for u in (*others, step.before.weights, step.after.weights):
            yield step, domain.into_domain(probe.mirror, u)


def _divergence(probe: MirrorProbe, u: Floats, theta: Floats) -> float:
    found = float(called("divergence", _geometry(probe).divergence, u.copy(), theta.copy()))
    if math.isnan(found):
        raise Refuted(f"{call('divergence', u, theta)} is NaN.")
    return found


def _slack(probe: MirrorProbe, *vectors: Floats) -> float:
    """Estimate the rounding error of a divergence between vectors of these sizes."""
    return _TOLERANCE * (probe.scale**2 + sum(float(vector @ vector) for vector in vectors))
