"""What the learnt rows were like, from the counts and sketches that a loop keeps anyway."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import column_centres, front_of
from streamlearn.engine.term_state import CATEGORY
from streamlearn.engine.time_state import DAILY, WEEKDAYS, YEARLY
from streamlearn.model.effects.margin import Margin
from streamlearn.model.effects.timing import Timing, season_features
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear import layout
from streamlearn.model.nonlinear.reading import TermTable, axis_names, purified

_SWEEPS, _TIMES = 8, 256
# The share of the rows that a pair's cells get as if its columns were independent.
_UNMET = 1e-6


@dataclass(frozen=True)
class MarginMeans:
    """The means of a margin's parts over the learnt rows, and the variances of the linear ones.

    A dense column includes its gap and its tails. The `tables` add up to the margin's own, but each
    has a mean of 0, and a pair has one along either column. Their `mass` is a share of the rows.
    """

    columns: Floats
    column_variances: Floats
    features: Floats
    feature_variances: Floats
    tables: list[TermTable]


def typical_of(named: NamedLoop, margin: Margin) -> MarginMeans:
    """Estimate the means and variances of a margin's parts over the learnt rows."""
    loop, count = named.loop, len(margin.names)
    if margin.blends and loop.is_auto:
        # Each forecast is measured from the usual blend.
        dense, sparse = np.zeros(count), np.zeros(len(margin.weights))
        return MarginMeans(dense, dense, sparse, sparse, [])
    if not loop.is_auto:
        # The first loop has met every row, unlike that of a label that came late.
        return _typical_of_textbook(named.space.engine.loops[0], margin)
    model, centres = front_of(loop), np.nan_to_num(column_centres(loop))
    for column, (low, high) in margin.holds.items():
        centres[column] = centres[column].clip(low, high)
    gaps = loop.home.parts["dense"]["missing"] / max(loop.distinct_rows, 1)
    columns = (1 - gaps) * margin.columns.at(centres[None])[0] + gaps * margin.gaps
    variances = (margin.columns.weights * model.parts["dense"]["scale"]) ** 2
    variances = (1 - gaps) * (variances + gaps * margin.gaps**2)
    if tails := margin.tails:
        is_high, own = tails.highs > tails.origins, model.parts["tails"]
        at = 2 * tails.columns + is_high
        shares = (own["seen"] + own["block_count"])[at] / max(model["age"], 1)
        means = shares * tails.weights * own["scale"][at] * np.where(is_high, 1, -1)
        columns += np.bincount(tails.columns, means, count)

    shares, sizes = _shares_and_sizes(loop, len(margin.weights))
    added = margin.weights * sizes
    along = _shares_along(named, margin, shares)
    tables = purified([_weighed_by_rows(table, along) for table in margin.tables])
    return MarginMeans(columns, variances, shares * added, shares * added**2, tables)


def timing_means(loop: Loop, timing: Timing, steady: float) -> tuple[Floats, float]:
    """Give the time stage's mean for each column, and the margin's, from its `steady` mean."""
    numbers, ordered = np.tile(column_centres(loop), (_TIMES, 1)), loop.parts["ordered"]
    is_held = (ordered["hold"] > 0) & np.isfinite(ordered["last"] - ordered["first"])
    ends = ordered["first"][is_held], ordered["last"][is_held]
    numbers[:, ordered["column"][is_held]] = np.linspace(*ends, _TIMES)
    factor, _, constant, own = replace(timing, waves=None).at(numbers)
    means = own.mean(axis=0)
    if timing.waves is not None:
        # The latest rows show which hours and weekdays occur, but may cover only part of a year.
        seasons, yearly = timing.usual_seasons.copy(), slice(YEARLY - WEEKDAYS, DAILY - WEEKDAYS)
        seconds = np.nan_to_num(numbers[:, timing.clock]) + timing.zone
        seasons[yearly] = season_features(seconds)[:, yearly].mean(axis=0)
        means[timing.clock] += seasons @ timing.waves
    return means, float((factor * steady + constant).mean() + means.sum())


def _typical_of_textbook(loop: Loop, margin: Margin) -> MarginMeans:
    """Measure a margin that has no tables, and so needs no variances. A count is taken to be 1."""
    rows, seen = max(loop.rows, 1), loop.parts["sparse"]["seen"][: len(margin.weights)]
    columns = margin.columns.weights * loop.parts["dense"]["mean_value"]
    if margin.blends:
        columns = 0 * columns
    shares = np.pad((seen - 1).clip(min=0) / rows, (0, len(margin.weights) - len(seen)))
    return MarginMeans(columns, 0 * columns, shares * margin.weights, 0 * shares, [])


def _shares_and_sizes(loop: Loop, count: int) -> tuple[Floats, Floats]:
    """Give the share of the rows that held each sparse feature, and its values' mean size."""
    sparse, (shares, sizes) = loop.home.parts["sparse"], np.zeros((2, count))
    known = slice(min(count, len(sparse["seen"])))
    shares[known] = sparse["seen"][known] + sparse["block_count"][known]
    sizes[known] = sparse["scale"][known]
    return (shares / max(loop.home["age"], 1)).clip(max=1.0), sizes


def _shares_along(named: NamedLoop, margin: Margin, shares: Floats) -> dict[Hashable, Floats]:
    """Give the share of the rows in each slot of each scale that a table may have."""
    if not margin.tables:
        return {}
    stage, along = named.loop.parts["terms"], {}
    for name, axis in zip(axis_names(stage, named.space), stage.parts["axes"]["axis"], strict=True):
        if axis["source"] == CATEGORY:
            slots = margin.slots[name]
            own = np.bincount(list(slots.values()), shares[list(slots)], axis["slots"])
            own[0] = max(1 - own.sum(), 0.0)
        elif (size := axis["sketched"]) and name not in margin.slots:
            counts = axis["counts"][:size] / axis["counts"][:size].sum()
            own = counts @ layout.shares_at(layout.knots_of(axis), axis["values"][:size])
            if (column := named.space.columns.get(name)) is not None:
                gaps = named.loop.home.parts["dense"]["missing"][column] / named.loop.distinct_rows
                own = np.append((1 - gaps) * own[:-1], gaps)
        else:
            continue
        along[name] = own / own.sum()
    return along


def _weighed_by_rows(table: TermTable, along: Mapping[Hashable, Floats]) -> TermTable:
    """Rake a table's mass, which follows the errors, until each scale has its rows' shares."""
    mass = table.mass / (table.mass.sum() or 1.0) + _UNMET / table.mass.size
    for _ in range(_SWEEPS if len(table.scales) > 1 else 1):
        for side, scale in enumerate(table.scales):
            if scale.name in along:
                others = (1 - side,) if len(table.scales) > 1 else ()
                sums = mass.sum(axis=others, keepdims=True)
                mass = mass / sums * (along[scale.name].reshape(sums.shape) + _UNMET / sums.size)
    return replace(table, mass=mass / mass.sum())
