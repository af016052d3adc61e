"""How the numbers of aligned models are averaged."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamlearn.contracts.links import project
from streamlearn.engine.auto_memory import tail_edges
from streamlearn.engine.loop import features_in_use
from streamlearn.engine.memory import Memory
from streamlearn.merging.alignment import Alignment, Array, Part
from streamlearn.merging.fields import unmarked_columns
from streamlearn.model import Settings
from streamlearn.model.warm_start import hold_weights, set_scale

_TELLING_ROWS = 30
# A tail that typically lies farther out holds a code, and says nothing of the column's slope.
_NEAR_REACHES = 10.0


def merge_fixed_step(model: Memory, aligned: Alignment, settings: Settings) -> None:
    """Average the parts' dual states and averaged iterates, weighted by their rows."""
    mirror = settings.mirror
    dual = aligned.total(_weighted_dual)
    primal = aligned.total(lambda part: part.share * part.field("primal"))
    if mirror.to_primal is not None and mirror.normalise is None:
        primal = project(mirror, dual[:, 0]).weights[:, None]
    iterates = aligned.total(lambda p: p.field("settled") + p.shared("pending") * p.field("primal"))
    for name, values in {"dual": dual, "primal": primal, "settled": iterates}.items():
        aligned.put(model, name, values)
    seen, in_use = model.parts["sparse"]["seen"], features_in_use(model)
    rows = aligned.total(lambda part: (part.field("seen") - 1).clip(min=0))
    seen[in_use] = 1 + rows[len(aligned.columns) + in_use]
    for part in aligned.parts:
        model.parts["dense"]["mean_value"][part.columns] += part.share * part.dense["mean_value"]


def merge_tuning_free(model: Memory, aligned: Alignment, settings: Settings) -> None:
    """Average each weight, in the data's own units, by the rows that held its feature."""
    columns, first = model.parts["dense"], len(aligned.columns)
    _pool_columns(aligned, columns)
    seen = aligned.total(_rows_held)
    scales = aligned.total(lambda part: _shares(part, seen) * part.field("scale"))
    sparse, ids = model.parts["sparse"], slice(aligned.size - first)
    sparse["scale"][ids], sparse["seen"][ids] = scales[first:], seen[first:]
    _pool_tails(aligned, model, settings.mirror.radius is not None)

    if settings.mirror.radius is None:
        weights = aligned.total(lambda part: _shares(part, seen) * part.weights)
    else:
        # Only the same shares for every feature are sure to stay in the map's domain.
        weights = aligned.total(lambda part: part.share * part.weights)
        aligned.put(model, "dual", aligned.total(_weighted_dual))
    centres = np.where(columns["scale"] > 0, columns["centre"], 0.0)
    intercepts = {part: _intercept_for(part, weights[:first], centres) for part in aligned.parts}
    intercept = float(sum(part.share * own for part, own in intercepts.items()))
    if settings.mirror.radius is None:
        offsets = {part: own - intercept for part, own in intercepts.items()}
        _credit_levels(aligned, weights, seen, offsets)
    hold_weights(model, settings.mirror, weights[:first], weights[first:], intercept)


def _weighted_dual(part: Part) -> Array:
    dual: Array = part.field("dual") * (part.share * part.model.parts["normaliser"]["shrink"])
    return dual


def _rows_held(part: Part) -> Array:
    """Count the rows from which a part learnt each of its features."""
    dense = np.where(part.dense["scale"] > 0, np.maximum(part.dense["seen"], 1), 0)
    sparse = part.sparse["seen"][part.ids] + part.sparse["block_count"][part.ids]
    return np.concatenate([dense, sparse])


def _shares(part: Part, seen: Array) -> Array:
    shares: Array = _rows_held(part) / np.append(seen, 1.0).clip(min=1.0)[part.slots]
    return shares


def _intercept_for(part: Part, weights: Array, centres: Array) -> float:
    """Find the intercept with which `weights` agree with a part at that part's centre."""
    own = slice(len(part.columns))
    has_held = part.dense["missing"] < part.loop.distinct_rows
    centres = centres.copy()
    centres[part.columns[has_held]] = part.centres[own][has_held]
    return float(part.intercept + part.weights[own] @ part.centres[own] - weights @ centres)


def _credit_levels(
    aligned: Alignment, weights: Array, seen: Array, offsets: Mapping[Part, float]
) -> None:
    """Move each part's offset to its levels of the column that best tells the parts apart.

    A part that saw only some levels of a column has their common effect in its intercept.
    """
    column_of = np.full(aligned.size + 1, -1)
    for number, levels in enumerate(aligned.names.features_by_column().values()):
        column_of[len(aligned.columns) + levels] = number
    is_level = column_of[:-1] >= 0
    holders = aligned.total(lambda part: 1.0 * (_rows_held(part) > 0))
    # A rare level is absent from most parts by chance, and tells nothing.
    is_telling = (holders < len(aligned.parts)) & (seen >= _TELLING_ROWS)
    everywhere = np.bincount(column_of[:-1][is_level], seen[is_level]) >= aligned.rows
    telling = everywhere * np.bincount(column_of[:-1][is_level], (seen * is_telling)[is_level])
    if not telling.any():
        return
    chosen, merged = telling.argmax(), np.append(weights, 0.0)

    def credit(part: Part) -> Array:
        columns = column_of[part.slots]
        differences = (part.weights - merged[part.slots]) * _rows_held(part) / part.rows
        offset = offsets[part] + differences[(columns >= 0) & (columns != chosen)].sum()
        credits: Array = offset * _shares(part, seen) * (columns == chosen)
        return credits

    weights += aligned.total(credit)


def _pool_columns(aligned: Alignment, columns: Memory) -> None:
    """Pool each column's centre and spread. Copy the rest from the part that knows it best."""
    first = len(aligned.columns)
    best = np.full(first, -np.inf)
    for part in aligned.parts:
        knowledge = _rows_held(part)[: len(part.columns)] - part.dense["missing"] / (part.rows + 1)
        better = knowledge > best[part.columns]
        best[part.columns[better]] = knowledge[better]
        for name in unmarked_columns(columns):
            columns[name][part.columns[better]] = part.dense[name][better]

    def counts(part: Part) -> Array:
        held, passes = _rows_held(part), part.rows / part.loop.distinct_rows
        held[: len(part.columns)] = part.rows - part.dense["missing"] * passes
        return held

    seen = aligned.total(counts)

    def share(part: Part) -> Array:
        shares: Array = counts(part) / np.append(seen, 1.0).clip(min=1.0)[part.slots]
        return shares

    centres = np.append(aligned.total(lambda part: share(part) * part.centres), 0.0)
    scales = aligned.total(
        lambda p: np.sqrt(share(p)) * np.hypot(p.field("scale"), p.centres - centres[p.slots]),
        np.hypot,
    )
    known = np.flatnonzero(aligned.total(_rows_held)[:first])
    set_scale(columns, known, centres[known], scales[known], seen[known])


def _pool_tails(aligned: Alignment, model: Memory, has_radius: bool) -> None:
    """Pool the tails. The edges move, so each keeps its effect at its parts' typical values."""
    columns, tails = model.parts["dense"], model.parts["tails"]
    edges = tail_edges(columns["centre"], columns["scale"])
    effects, lengths = np.zeros((2, len(edges)))
    for part in aligned.parts:
        own, (at, slopes, starts) = part.model.parts["tails"], part.tails
        merged, sign = 2 * part.columns[at // 2] + at % 2, 2 * (at % 2) - 1
        shift = sign * (starts - edges[merged])
        length = own["scale"][at] + shift
        rows = np.maximum(own["seen"][at] + own["block_count"][at], 1) * (length > 0)
        # Between its edge and a wider one, a tail with rows nearby knows the slope better.
        reach = abs(edges[merged] - part.centres[at // 2])
        is_near = (shift < 0) & (not has_radius) & (own["scale"][at] < _NEAR_REACHES * reach)
        inner = part.weights[at // 2]
        between = np.where(is_near, slopes, inner)
        effects[merged] += rows * (slopes * own["scale"][at] + between * shift)
        sides = np.bincount(at // 2, is_near)[at // 2].clip(min=1)
        change = (inner - between) * shift / (reach * sides).clip(min=1e-300)
        np.add.at(part.weights, at // 2, change)
        part.intercept -= float(change @ part.centres[at // 2])
        lengths[merged] += rows * length
        tails["seen"][merged] += rows
        for name in ("gradient_squares", "was_clipped"):
            tails[name][merged] += own[name][at] * (length > 0)
    rows = np.maximum(tails["seen"], 1)
    tails["scale"], tails["was_clipped"] = lengths / rows, np.minimum(tails["was_clipped"], 1)
    tails["primal"][:] = (effects / rows)[:, None]
