"""How the numbers of aligned models are averaged."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from streamlearn.contracts.links import project
from streamlearn.engine.auto_memory import tail_edges
from streamlearn.merging.alignment import Alignment, Array, Part
from streamlearn.model import Settings
from streamlearn.model.warm_start import State, hold_weights, set_scale

_TELLING_ROWS = 30
# A tail that typically lies farther out holds a code, and says nothing of the column's slope.
_NEAR_REACHES = 10.0
_ERROR_SIZES = ("typical", "large", "gradient", "mass", "large_mass", "usual_loss", "losses")


def merge_fixed_step(aligned: Alignment, settings: Settings) -> State:
    """The dual states are averaged by rows, and so are the averages of the iterates."""
    state, mirror = aligned.blank_state(), settings.mirror
    dual = aligned.total(_weighted_dual)
    primal = aligned.total(lambda part: part.share * part.field("primal"))
    if mirror.to_primal is not None and mirror.normalise is None:
        primal = project(mirror, dual[:, 0]).weights[:, None]
    iterates = aligned.total(lambda p: p.field("settled") + p.shared("pending") * p.field("primal"))
    for name, values in {"dual": dual, "primal": primal, "settled": iterates}.items():
        aligned.put(state, name, values)
    if mirror.step is not None:
        # It marks the features that the map has started.
        aligned.put(state, "term", aligned.total(lambda part: part.field("term"), np.maximum))
    state["sparse"]["seen"][state["all_sparse"]["in_use"]] = 1
    models = [part.state["model"] for part in aligned.parts]
    state["model"]["iterate_mass"] = sum(model["iterate_mass"] for model in models)
    state["model"]["dual_bound"] = max(model["dual_bound"] for model in models)
    return state


def merge_tuning_free(aligned: Alignment, settings: Settings) -> State:
    """Each weight, in the data's own units, is averaged by the rows that held its feature."""
    state, first = aligned.blank_state(), len(aligned.columns)
    _pool_columns(aligned, state)
    seen = aligned.total(_rows_held)
    scales = aligned.total(lambda part: _shares(part, seen) * part.field("scale"))
    state["sparse"].update(scale=scales[first:], seen=seen[first:].astype(np.int64))
    state["sparse"]["was_clipped"] = aligned.total(_was_clipped, np.maximum)[first:]
    _pool_tails(aligned, state, settings.mirror.radius is not None)
    _pool_errors(aligned, state)
    _pool_history(aligned, state)

    if settings.mirror.radius is None:
        weights = aligned.total(lambda part: _shares(part, seen) * part.weights)
    else:
        # Only the same shares for every feature are sure to stay in the map's domain.
        weights = aligned.total(lambda part: part.share * part.weights)
        aligned.put(state, "dual", aligned.total(_weighted_dual))
    centres = np.where(state["columns"]["scale"] > 0, state["columns"]["centre"], 0.0)
    intercepts = {part: _intercept_for(part, weights[:first], centres) for part in aligned.parts}
    intercept = float(aligned.mean(intercepts.__getitem__))
    if settings.mirror.radius is None:
        _credit_levels(
            aligned, weights, seen, {p: own - intercept for p, own in intercepts.items()}
        )
    hold_weights(state, settings.mirror, weights[:first], weights[first:], intercept)
    return state


def _weighted_dual(part: Part) -> Array:
    dual: Array = part.field("dual") * (part.share * part.state["normaliser"]["shrink"])
    return dual


def _rows_held(part: Part) -> Array:
    """For each feature, the rows that taught it."""
    columns, sparse = part.state["columns"], part.state["sparse"]
    dense = np.where(columns["scale"] > 0, np.maximum(columns["seen"], 1), 0)
    return np.concatenate([dense, sparse["seen"] + sparse["block_count"]])


def _was_clipped(part: Part) -> Array:
    return np.pad(part.state["sparse"]["was_clipped"], (len(part.columns), 0))


def _shares(part: Part, seen: Array) -> Array:
    shares: Array = _rows_held(part) / np.append(seen, 1.0).clip(min=1.0)[part.slots]
    return shares


def _intercept_for(part: Part, weights: Array, centres: Array) -> float:
    """The intercept with which `weights` predict what the part does, at the part's own centre."""
    own = slice(len(part.columns))
    has_held = part.state["columns"]["missing"] < part.rows
    centres = centres.copy()
    centres[part.columns[has_held]] = part.centres[own][has_held]
    return float(part.intercept + part.weights[own] @ part.centres[own] - weights @ centres)


def _credit_levels(
    aligned: Alignment, weights: Array, seen: Array, offsets: Mapping[Part, float]
) -> None:
    """A part that saw only some levels of a column keeps their common effect in its intercept.

    So each part's offset goes to its levels of the column that best tells the parts apart.
    """
    column_of = np.full(aligned.size + 1, -1)
    for number, levels in enumerate(aligned.names.levels.values()):
        column_of[len(aligned.columns) + levels.features()] = number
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


def _pool_columns(aligned: Alignment, state: State) -> None:
    """Each column goes on from the part that knows it best, with the centre and spread of all."""
    columns, first = state["columns"], len(aligned.columns)
    best = np.full(first, -np.inf)
    for part in aligned.parts:
        own = part.state["columns"]
        knowledge = _rows_held(part)[: len(part.columns)] - own["missing"] / (part.rows + 1)
        better = knowledge > best[part.columns]
        best[part.columns[better]] = knowledge[better]
        for table in ("columns", "column_seeds"):
            for name in state[table].keys() - {"missing", "gradient_squares"}:
                state[table][name][part.columns[better]] = part.state[table][name][better]
    columns["flag"] = aligned.flags
    for name in ("block_sum", "block_squares", "block_gaps", "far_run"):
        columns[name][:] = 0
    columns["doubted_at"][:] = state["all_columns"]["block_rows"] = 0

    def counts(part: Part) -> Array:
        held = _rows_held(part)
        held[: len(part.columns)] = part.rows - part.state["columns"]["missing"]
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


def _pool_tails(aligned: Alignment, state: State, has_radius: bool) -> None:
    """The merged edges lie elsewhere, so a tail keeps its effect at its parts' typical values."""
    tails = state["tails"]
    edges = tail_edges(state["columns"]["centre"], state["columns"]["scale"])
    effects, lengths = np.zeros((2, len(edges)))
    for part in aligned.parts:
        own, (at, slopes, starts) = part.state["tails"], part.tails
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


def _pool_history(aligned: Alignment, state: State) -> None:
    """The counts add up. The rows at which rivals took over mean nothing in the merged model."""
    states = [part.state for part in aligned.parts]
    state["model"]["age"] = sum(own["model"]["age"] for own in states)
    for part in ("trial", "rarity"):
        state[part] = {name: 0 * value for name, value in state[part].items()}
    for end, outermost in (("lowest_target", min), ("highest_target", max)):
        state["model"][end] = outermost(own["model"][end] for own in states)


def _pool_errors(aligned: Alignment, state: State) -> None:
    seeded = [part for part in aligned.parts if part.state["errors"]["seeded"]]
    rows = sum(part.rows for part in seeded)
    for name in _ERROR_SIZES if seeded else ():
        state["errors"][name] = sum(p.state["errors"][name] * (p.rows / rows) for p in seeded)
    state["errors"]["seeded"] = int(bool(seeded))
    for name in ("iterations", "intercept_squares", "gradient_squares"):
        state["model"][name] = sum(part.state["model"][name] for part in aligned.parts)
    state["model"]["mean_weight"] = aligned.mean(lambda part: part.state["model"]["mean_weight"])
