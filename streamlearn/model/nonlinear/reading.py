"""The terms by name and in the data's own units, to be shown or merged."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine.experts import LEAST_SHARE, LEAST_SQUARES
from streamlearn.engine.memory import Memory
from streamlearn.engine.state import AUTO_LANES
from streamlearn.engine.term_state import CATEGORY, LEVEL_SLOTS, LINEAR
from streamlearn.model.nonlinear import layout

if TYPE_CHECKING:
    from streamlearn.features import FeatureSpace

LINEAR_NAME = "<linear>"
_SWEEPS = 8


@dataclass(frozen=True)
class Scale:
    """A term's axis: a number's knots and then a gap, or "any other level" and then levels."""

    name: Hashable
    points: Sequence[Any]
    is_numeric: bool

    def shares(self, values: Sequence[Any] | Floats) -> Floats:
        """Give each value's interpolation weight on each of the points."""
        if self.is_numeric:
            return layout.shares_at(np.array(self.points[:-1]), np.array(values, float))
        slots = {level: slot for slot, level in enumerate(self.points)}
        return np.eye(len(self.points))[[slots.get(value, 0) for value in values]]


@dataclass(frozen=True)
class TermTable:
    """What a term adds to the prediction. `mass` is about how much each cell has been learnt."""

    scales: tuple[Scale, ...]
    values: Floats
    mass: Floats

    @property
    def name(self) -> str:
        return " x ".join(str(scale.name) for scale in self.scales) or "(constant)"

    @property
    def effect(self) -> float:
        return effect_of(self.values, self.mass)[1]

    def at(self, shares: Sequence[Floats]) -> Floats:
        """Interpolate the term for some rows, given their `Scale.shares` on each axis."""
        if not shares:
            return self.values
        along = shares[0] @ self.values
        return np.asarray((along * shares[1]).sum(axis=1) if shares[1:] else along)

    def as_json(self) -> dict[str, Any]:
        """Describe the term for `--json`. A cell that no row has been in has a share of 0."""
        return {
            "name": self.name,
            "columns": [str(scale.name) for scale in self.scales],
            "effect": self.effect,
            "points": [list(scale.points) for scale in self.scales],
            "values": self.values.tolist(),
            "shares": (self.mass / (self.mass.sum() or 1.0)).tolist(),
        }


def mixed_values(stage: Memory, table: Floats) -> Floats:
    """Combine a term's lanes into one value for each cell, by the steady mix."""
    current, averaged = _shares(stage)
    primal, settled = table[..., :AUTO_LANES], table[..., AUTO_LANES:-1]
    values: Floats = primal @ (current + averaged) + settled @ averaged / stage["iterate_mass"]
    return values


def effect_of(values: Floats, mass: Floats) -> tuple[float, float]:
    """Give the mean and the standard deviation of some values, weighted by `mass`."""
    shares = mass / (mass.sum() or 1.0)
    mean = float((shares * values).sum())
    return mean, float(np.hypot.reduce((np.sqrt(shares) * (values - mean)).ravel()))


def axis_names(stage: Memory, space: FeatureSpace) -> list[Hashable]:
    return [scale.name for scale in scales_in(stage, space)]


def scales_in(stage: Memory, space: FeatureSpace) -> list[Scale]:
    roles, columns = stage.parts["levels"]["role"], list(space.columns)
    features = np.flatnonzero(roles)
    levels: Any = dict(zip(roles[features].tolist(), space.vocabulary.named(features), strict=True))
    scales = []
    for at, axis in enumerate(stage.parts["axes"]["axis"]):
        if (source := axis["source"]) == CATEGORY:
            own = [levels[at * LEVEL_SLOTS + slot] for slot in range(1, axis["slots"])]
            scales.append(Scale(own[0].column, [None, *(level.text for level in own)], False))
        else:
            name = columns[source] if source >= 0 else LINEAR_NAME if source == LINEAR else None
            knots = layout.knots_of(axis) + (stage["linear_drift"] if source == LINEAR else 0.0)
            scales.append(Scale(name, [*knots.tolist(), None], True))
    return scales


def read_tables(stage: Memory, space: FeatureSpace) -> list[TermTable]:
    """Read the terms, scaled by their trust, with the constant last. Give none if distrusted."""
    if not ((trust := stage["trust"]) and stage.parts["terms"]["count"]):
        return []
    scales, (current, averaged) = scales_in(stage, space), _shares(stage)
    constant = (
        stage.parts["current"]["intercept"] @ current
        + stage["averaged_offset" if stage["errors_persist"] else "offset"]
    )
    constant += stage.parts["averaged"]["intercept"] @ averaged
    found = [
        TermTable(
            tuple(scales[at] for at in key), trust * mixed_values(stage, table), table[..., -1]
        )
        for key, table in layout.tables_in(stage).items()
    ]
    return [*found, TermTable((), np.array(trust * constant), np.ones(()))]


def purified(tables: Sequence[TermTable]) -> list[TermTable]:
    """Move the pairs' main effects into the shapes, centre those, and sort by effect."""
    if not tables:
        return []
    shapes = {table.scales[0].name: table for table in tables if len(table.scales) == 1}
    pairs, constant = [], float(tables[-1].values)
    for table in (table for table in tables if len(table.scales) == 2):
        if table.scales[0].is_numeric < table.scales[1].is_numeric:
            table = TermTable(table.scales[::-1], table.values.T, table.mass.T)
        values, mass = table.values.copy(), table.mass
        means = [np.zeros(size) for size in values.shape]
        for side in (0, 1) * _SWEEPS:
            mean = (values * mass).sum(axis=1 - side) / mass.sum(axis=1 - side).clip(1e-300)
            values -= np.expand_dims(mean, 1 - side)
            means[side] += mean
        pairs.append(TermTable(table.scales, values, mass))
        for side, scale in enumerate(table.scales):
            blank = TermTable((scale,), 0 * means[side], mass.sum(axis=1 - side))
            shape = shapes.get(scale.name, blank)
            shapes[scale.name] = TermTable((scale,), shape.values + means[side], shape.mass)
    centred = []
    for shape in shapes.values():
        mean, _ = effect_of(shape.values, shape.mass)
        centred.append(TermTable(shape.scales, shape.values - mean, shape.mass))
        constant += mean
    ranked = sorted([*centred, *pairs], key=lambda table: -table.effect)
    return [*ranked, TermTable((), np.array(constant), np.ones(()))]


def _shares(stage: Memory) -> tuple[Floats, Floats]:
    """Give the shares of the current and of the averaged iterates in the steady mix."""
    current, averaged, steady = (
        standing["regret"] / (standing["regret_squares"] + LEAST_SQUARES) + LEAST_SHARE
        for standing in (stage.parts[name] for name in ("current", "averaged", "steady"))
    )
    averaged = averaged * stage["average"]
    if stage["errors_persist"]:
        current, averaged = 0 * current, steady
    whole = current.sum() + averaged.sum()
    return current / whole, averaged / whole
