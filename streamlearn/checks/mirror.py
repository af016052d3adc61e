"""The checks of a mirror map."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from streamlearn.checks import geometry, learning
from streamlearn.checks.results import Check, Inapplicable, Refuted, agree, call, called, shown
from streamlearn.checks.walks import MirrorProbe
from streamlearn.contracts import Mirror, links
from streamlearn.theory import domain

__all__ = ["CHECKS", "MirrorProbe"]

_SIZES = (1.0, 0.5, 2.0, *(float(f"{size:.2g}") for size in np.geomspace(1e-3, 10, 41)))
_STEP = 1e-5
_FIXED_STEP = 0.01
# A gradient this many times the radius overflows a map that does not use its `ref`.
_FAR = 1e4


def defined(probe: MirrorProbe) -> str:
    mirror = probe.mirror
    for features in (1, 3):
        start = probe.start(features).weights
        if not np.isfinite(start).all() or (start.any() and not links.couples_features(mirror)):
            needed = "finite" if links.couples_features(mirror) else "0"
            raise Refuted(f"The first weights must be {needed}, not {shown(start)}.")
    for step in probe.steps:
        if not np.isfinite(step.after.weights).all():
            raise Refuted(f"After {step}, the weights are {shown(step.after.weights)}.")
    for count in (1.0, 10.0, 1e6):
        if mirror.unit and not 0 < (unit := called("unit", mirror.unit, count)) < math.inf:
            raise Refuted(f"{call('unit', count)} is {shown(unit)}, not a positive number.")
    return f"The weights are finite after each of {len(probe.steps):,} steps."


def _link(mirror: Mirror, theta: float, *ref: float) -> tuple[float, ...]:
    """Call `to_primal`. Return `(weight,)`, or `(u, term)` for a normalised map."""
    assert mirror.to_primal
    try:
        result = called("to_primal", mirror.to_primal, theta, *ref)
    except OverflowError:
        return (math.inf,)
    return tuple(result) if ref else (result,)


def _link_points(
    probe: MirrorProbe,
) -> Iterator[tuple[float, tuple[float, ...], tuple[float, ...]]]:
    """Yield values of `theta`, each with its `ref` if there is one, and the link's result."""
    mirror = probe.mirror
    if mirror.to_primal is None:
        kind = "is a whole-vector step" if mirror.step else "takes theta as the weights"
        raise Inapplicable(f"It {kind}, and has no link.")
    for size, sign in itertools.product(_SIZES, (1, -1)):
        theta = sign * size * probe.scale
        for ref in [(abs(theta),), (1.5 * abs(theta),)] if mirror.normalise else [()]:
            if abs((primal := _link(mirror, theta, *ref))[0]) < 1e100:
                yield theta, ref, primal


def inverse_links(probe: MirrorProbe) -> str:
    """Check that `to_dual` undoes `to_primal`. Weights are compared, as a link may be flat."""
    mirror = probe.mirror
    for theta, ref, (primal, *_) in _link_points(probe):
        if mirror.to_dual is None:
            raise Inapplicable("It has no to_dual, which a map with a radius does not need.")
        try:
            dual = called("to_dual", mirror.to_dual, primal, *ref)
        except Refuted:
            # A bounded link rounds to its limit, which has no inverse.
            if primal == _link(mirror, 2 * theta, *ref)[0] != 0:
                continue
            raise
        if not agree(again := _link(mirror, dual, *ref)[0], primal):
            raise Refuted(
                f"{call('to_primal', theta, *ref)} gives {shown(primal)}, but to_dual takes that "
                f"to {shown(dual)}, which gives {shown(again)}."
            )
    return "to_dual undoes to_primal."


def slope(probe: MirrorProbe) -> str:
    mirror = probe.mirror
    for theta, ref, primal in _link_points(probe):
        assert mirror.slope
        step = _STEP * abs(theta)
        # At a kink, the lesser of the two sides will do.
        least = min((_link(mirror, theta + h, *ref)[0] - primal[0]) / h for h in (step, -step))
        rounding = 1e-14 * (1 + max(map(abs, primal))) / step
        claimed = called("slope", mirror.slope, *primal, *ref)
        if not least - 1e-4 * abs(least) - rounding <= claimed < math.inf:
            raise Refuted(
                f"{call('slope', *primal, *ref)} is {shown(claimed)}, but at theta = "
                f"{shown(theta)} the link rises at {shown(least, 4)}."
            )
    return "It is at least the link's derivative."


def monotone(probe: MirrorProbe) -> str:
    for step, other in probe.pairs:
        moved, pushed = step.after.weights - other.after.weights, step.push - other.push
        size = abs(step.after.weights).max() + abs(other.after.weights).max()
        if moved @ pushed > 1e-7 * size * abs(pushed).sum():
            raise Refuted(
                f"After {step}, the weights are {shown(step.after.weights)}. That is uphill from "
                f"the {shown(other.after.weights)} after the step {shown(other.push)}."
            )
    return "The weights move against the gradient."


def reference(probe: MirrorProbe) -> str:
    mirror = probe.mirror
    if mirror.normalise is None:
        raise Inapplicable("Only a normalised map has a ref.")
    for step in probe.steps:
        theta = step.before.theta - step.push
        ref = links.reference_of(mirror, theta)
        other = ref + 0.125 * float(abs(theta).max())
        if not agree(weights := links.project(mirror, theta, other).weights, step.after.weights):
            raise Refuted(
                f"theta = {shown(theta)} gives the weights {shown(step.after.weights)} with ref = "
                f"{shown(ref)}, but {shown(weights)} with ref = {shown(other)}."
            )
        first, is_projected = float(theta[0]), (step.after.theta != theta).any()
        if is_projected and not agree(_link(mirror, first, ref), _link(mirror, first / 2, ref / 2)):
            raise Refuted(
                f"{call('to_primal', first, ref)} differs from "
                f"{call('to_primal', first / 2, ref / 2)}. Where keep can be under 1, it must "
                "depend on theta / ref alone."
            )
    return "The weights do not depend on it."


def feasibility(probe: MirrorProbe) -> str:
    mirror, steps = probe.mirror, probe.steps
    project = mirror.geometry.project if mirror.geometry else None
    if mirror.radius is None and project is None:
        raise Inapplicable("It does not confine the weights.")
    if mirror.normalise is not None:
        steps = steps + [probe.step(step.before, _FAR * step.push) for step in steps[::5]]
    exponent = domain.dual_exponent(2.0 if mirror.norm == "each" else float(mirror.norm))
    for step in steps:
        weights = step.after.weights
        after = f"After {step}, the weights are {shown(weights)}"
        size = float(domain.norms(weights, exponent))
        if not size <= (mirror.radius or math.inf) * (1 + 1e-7):
            raise Refuted(
                f"{after}. Their {domain.norm_name(exponent)} norm is {shown(size)}, and the "
                f"radius is {shown(mirror.radius or math.inf)}."
            )
        if project and not agree(inside := project(weights.copy()), weights):
            raise Refuted(f"{after}, which Geometry.project moves to {shown(inside)}.")
        if not agree(again := links.project(mirror, step.after.theta).weights, weights):
            raise Refuted(f"{after}, but a step of zero then moves them to {shown(again)}.")
    return "The weights stay in the domain."


def compiles(probe: MirrorProbe) -> str:
    learning.require_compiled(probe.mirror, probe.options)
    return "It runs as machine code."


def saves_and_resumes(probe: MirrorProbe) -> str:
    step = "auto" if probe.mirror.step is None else _FIXED_STEP
    loss = learning.PLAIN_LOSSES["regression"]
    return learning.resumes("regression", loss=loss, mirror=probe.given, step=step)


CHECKS: dict[str, Check] = {
    "defined": defined,
    "inverse links": inverse_links,
    "slope": slope,
    "monotone": monotone,
    "ref": reference,
    "feasibility": feasibility,
    "strong convexity": geometry.strong_convexity,
    "Lemma 2": geometry.one_step_lemma,
    "initial divergence": geometry.initial_divergence,
    "compiles": compiles,
    "saves and resumes": saves_and_resumes,
}
