"""Gives a merged model the mean of its parts' terms."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Loop
from streamlearn.engine.state import AUTO_LANES
from streamlearn.engine.term_state import CATEGORY, GREATEST_VOTE
from streamlearn.features import FeatureSpace
from streamlearn.model.nonlinear import choosing, layout
from streamlearn.model.nonlinear.axes import new_axis, update_levels
from streamlearn.model.nonlinear.layout import Key
from streamlearn.model.nonlinear.reading import LINEAR_NAME, TermTable, effect_of, scales_in

# Parts that chose their own terms have more between them than one model takes.
_MOST_TERMS = 3 * choosing.MOST_TERMS


def adopt_terms(
    loop: Loop, space: FeatureSpace, parts: Sequence[tuple[float, list[TermTable]]], average: bool
) -> None:
    """Average the terms of `parts`, each a share and its tables. The first sets the knots."""
    choosing.start(loop, average)
    shared = [(share, table) for share, tables in parts for table in tables]
    if not shared:
        return
    stage = loop.parts["terms"]
    update_levels(loop, stage, space)
    axes = stage.parts["axes"]
    places: dict[Hashable, int] = {s.name: at for at, s in enumerate(scales_in(stage, space))}
    for scale in reversed([scale for _, table in shared for scale in table.scales]):
        if scale.is_numeric and scale.name in (LINEAR_NAME, *space.columns):
            if scale.name not in places:
                places[scale.name] = new_axis(stage, space.columns[scale.name])
            if axes["axis"]["source"][places[scale.name]] != CATEGORY:
                layout.set_knots(axes["axis"][places[scale.name]], np.array(scale.points[:-1]))
    scales, constant = scales_in(stage, space), 0.0
    tables: dict[Key, Floats] = {}
    for share, table in shared:
        key = [places.get(scale.name, -1) for scale in table.scales]
        pairs = list(zip(key, table.scales, strict=True))
        if not key or any(at < 0 or scales[at].is_numeric != s.is_numeric for at, s in pairs):
            constant += share * effect_of(table.values, table.mass)[0]
            continue
        cells = np.zeros((*table.values.shape, layout.FIELDS))
        cells[..., :AUTO_LANES], cells[..., -1] = share * table.values[..., None], table.mass
        cells = layout.moved(cells, [scale.shares(scales[at].points) for at, scale in pairs])
        cells = cells if key == sorted(key) else cells.swapaxes(0, 1)
        tables[tuple(sorted(key))] = tables.get(tuple(sorted(key)), 0.0) + cells
    effects = {key: effect_of(cells[..., 0], cells[..., -1]) for key, cells in tables.items()}
    for weak in sorted(tables, key=lambda key: -effects[key][1])[_MOST_TERMS:]:
        constant += effects[weak][0]
        del tables[weak]
    layout.set_tables(stage, tables)
    steps = float(loop.rows)
    stage["iterations"], stage["iterate_mass"] = loop.rows, steps**4 / 4
    stage["vote"], stage["trust"], stage["intercept_squares"] = GREATEST_VOTE, 1.0, steps
    stage.parts["current"]["intercept"] = stage.parts["averaged"]["intercept"] = constant
    for standing in (stage.parts["averaged"], stage.parts["steady"]):
        standing["regret"], standing["regret_squares"] = 1e-3, 1.0
    stage.parts["current"]["regret_squares"] = 1.0
