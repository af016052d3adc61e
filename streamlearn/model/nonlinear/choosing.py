"""Checkpoints: at each, knots follow the data, the best tests become terms, and tests are renewed.

Every schedule counts learnt rows, so batching changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Engine, Loop
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import held_columns
from streamlearn.engine.term_state import (
    CATEGORY,
    GONE,
    MOST_KNOTS,
    TEST_BINS,
)
from streamlearn.features import FeatureSpace
from streamlearn.model.nonlinear import layout
from streamlearn.model.nonlinear.axes import add_numbers, move_knots, set_edges, update_levels
from streamlearn.model.nonlinear.layout import Key
from streamlearn.model.nonlinear.reading import axis_names, effect_of, mixed_values

MOST_TERMS, _NEW_TERMS = 16, 3
# The columns have settled by the first checkpoint. Each later one comes after half as many rows
# again, or as many while the terms are distrusted, up to a limit that is shorter while they pay.
_FIRST_CHECKPOINT, _GROWTH, _IDLE_GROWTH = 32, 1.5, 2.0
_LONGEST_STRETCH, _LONGEST_IDLE_STRETCH = 2**15, 2**17
# Terms that have paid for long change little, so the shorter limit grows to this share of the rows.
_SETTLED_SHARE = 1 / 4
# The rows of each stretch that are tested. A test remembers about twice as many.
_TESTED_ROWS = 1024
_LEAST_SCORE, _SURE_SCORE = 3.0, 4.5
_FIRST_VOTE, _LEAST_RUN_SHARE = -2.0, 1 / 32
# Each of many classes has tests of its own, so there fewer columns are paired.
_MOST_PAIRED, _FEWEST_PAIRED, _MOST_CELLS = 24, 8, 8192
# A term gives up its place if its effect is under this share of the largest one's.
_USELESS = 0.1
_CREDIT_BESIDE_SEASONS = 0.3


def start(loop: Loop, average: bool) -> None:
    """Turn the terms on, with none chosen yet."""
    stage = loop.parts["terms"]
    stage["is_on"], stage["average"], stage["iterate_mass"] = 1, average, 1.0
    stage["next_checkpoint"] = loop.rows + _FIRST_CHECKPOINT
    stage["vote"], stage["run_share"] = _FIRST_VOTE, 1.0
    stage["trust"] = 1 / (1 + np.exp(-_FIRST_VOTE))


def checkpoint(
    loop: Loop,
    space: FeatureSpace,
    fixed: Sequence[Sequence[Hashable]] | None = None,
    classes: int = 2,
) -> None:
    """Choose terms, move knots and renew the tests. With `fixed` terms, take only those."""
    stage = loop.parts["terms"]
    with np.errstate(over="ignore", invalid="ignore"):
        tables, rows = layout.tables_in(stage), loop.rows
        axes, scores = stage.parts["axes"], _scores(stage)
        if fixed is None:
            # With no feature, a shape of the linear prediction could only follow the rows' order.
            has_features = space.columns or space.vocabulary.size > Engine.first_feature + 1
            scores = scores * _credit(loop, space)
            new = _choose(stage, tables, scores) if has_features else []
        else:
            places = {name: at for at, name in enumerate(axis_names(stage, space))}
            keys = (tuple(sorted(places[n] for n in t)) for t in fixed if places.keys() >= set(t))
            new = [key for key in keys if key not in tables]
        _retire_numbers(stage, tables, new, [space.columns[key] for key in space.ids])
        old_bins = axes["axis"]["bins"].copy()
        movers = update_levels(loop, stage, space)
        add_numbers(loop, stage, space)
        used = {axis for key in (*tables, *new) for axis in key}
        movers |= move_knots(axes["axis"], used, rows)
        tables = {k: layout.moved(table, [*map(movers.get, k)]) for k, table in tables.items()}
        for key in new:
            tables[key] = np.zeros((*axes["axis"]["slots"][list(key)], layout.FIELDS))
        layout.set_tables(stage, tables)

        is_paying = bool(tables) and stage["trust"] > 0
        stage["run_share"] = 1.0 if is_paying else max(stage["run_share"] / 2, _LEAST_RUN_SHARE)
        if not tables or scores.max(initial=0) > _SURE_SCORE:
            stage["run_share"] = 1.0
        longest = _LONGEST_IDLE_STRETCH
        if is_paying:
            longest = min(max(_LONGEST_STRETCH, int(rows * _SETTLED_SHARE)), longest)
        growth = _GROWTH if stage["trust"] > 0 else _IDLE_GROWTH
        stretch = min(int(rows * (growth - 1)), longest)
        stage["next_checkpoint"], stage["tested_share"] = rows + stretch, _TESTED_ROWS / stretch
        kept = 1 - min(stretch / _TESTED_ROWS, 1) / 2
        axes["axis"]["counts"] *= kept
        set_edges(axes["axis"])
        _renew_tests(
            stage, scores, old_bins, kept, max(2 * _MOST_PAIRED // classes, _FEWEST_PAIRED)
        )


def _credit(loop: Loop, space: FeatureSpace) -> Floats:
    """Give the share of each test's score that counts.

    A term over a held column could only chase the level. One over the linear prediction may be the
    seasons in another guise, and must be if the clock is all that the model has.
    """
    stage, time = loop.parts["terms"], loop.parts["time"]
    held = held_columns(loop)
    credit = 1.0 - np.isin(stage.parts["axes"]["axis"]["source"], held)
    if time["is_running"] and time["has_time"]:
        credit[:1] = _CREDIT_BESIDE_SEASONS
    if len(held) == len(space.columns) > 0 and not space.vocabulary.has_counts:
        clocks = tuple(f"{name}." for name in space.columns)
        if all(str(name).startswith(clocks) for name in space.texts):
            credit[:1] = 0.0
    tests = stage.parts["tests"]
    first, second = (tests[end][: tests["count"]] for end in ("first", "second"))
    least: Floats = np.minimum(credit[first], credit[second])
    return least


def _scores(stage: Memory) -> Floats:
    """Score how far each test's cells differ in their gradients, in standard errors."""
    tests, sums = stage.parts["tests"], stage.parts["sums"]
    if not (count := tests["count"]):
        return np.zeros(0)
    plain, squares, fourths = (sums[name].copy() for name in ("plain", "squares", "fourths"))
    starts = tests["start"][:count]
    # The first test is of the linear prediction alone, and so has seen every row.
    mean_square = 2 * fourths[: TEST_BINS + 1].sum() / (squares[: TEST_BINS + 1].sum() + 1e-300)
    inverse = 1 / (squares + mean_square + 1e-300)
    excess = np.add.reduceat((plain * plain - squares) * inverse, starts)
    variance = np.add.reduceat((squares * squares - fourths) * inverse * inverse, starts)
    scores: Floats = np.nan_to_num(excess / np.sqrt(1 + 2 * variance.clip(0)))
    return scores


def _choose(stage: Memory, tables: dict[Key, Floats], scores: Floats) -> list[Key]:
    """List the tests that become terms, and remove from `tables` any term that they replace."""
    tests, slots = stage.parts["tests"], stage.parts["axes"]["axis"]["slots"]
    new: list[Key] = []
    effects: dict[Key, tuple[float, float]] = {}
    # Chance must not keep adding terms to those that have not paid.
    least = _LEAST_SCORE if stage["trust"] > 0 else _SURE_SCORE
    for test in np.argsort(-scores, kind="stable")[: MOST_TERMS + 8].tolist():
        key = tuple(sorted({int(tests["first"][test]), int(tests["second"][test])}))
        if scores[test] <= least or len(new) == _NEW_TERMS:
            break
        if key in tables or math.prod(max(slots[at], MOST_KNOTS + 1) for at in key) > _MOST_CELLS:
            continue
        if len(tables) + len(new) >= MOST_TERMS and not (
            scores[test] > _SURE_SCORE and _drop(stage, tables, effects)
        ):
            break
        new.append(key)
    return new


def _drop(
    stage: Memory, tables: dict[Key, Floats], effects: dict[Key, tuple[float, float]]
) -> bool:
    """Drop the weakest term if it is useless, and say so. `effects` caches the terms' sizes."""
    for key in tables:
        if key not in effects:
            effects[key] = effect_of(mixed_values(stage, tables[key]), tables[key][..., -1])
    weakest = min(tables, key=lambda key: effects[key][1])
    effect = effects[weakest][1]
    if stage["trust"] > 0 and effect > _USELESS * max(effects[key][1] for key in tables):
        return False
    _take_out(stage, tables, weakest)
    return True


def _take_out(stage: Memory, tables: dict[Key, Floats], key: Key) -> None:
    """Drop a term, and leave its mean in the constant."""
    table = tables.pop(key)
    mean, _ = effect_of(mixed_values(stage, table), table[..., -1])
    for experts in ("current", "averaged"):
        stage.parts[experts]["intercept"] += mean


def _retire_numbers(
    stage: Memory, tables: dict[Key, Floats], new: list[Key], columns: list[int]
) -> None:
    """Drop the axes of some dense columns, with their terms. An id has terms as a category."""
    sources = stage.parts["axes"]["axis"]["source"]
    if axes := {at for at, source in enumerate(sources.tolist()) if source in columns}:
        for key in [key for key in tables if not axes.isdisjoint(key)]:
            _take_out(stage, tables, key)
        new[:] = filter(axes.isdisjoint, new)
        sources[list(axes)] = GONE


def _renew_tests(
    stage: Memory, scores: Floats, old_bins: Any, kept: float, most_paired: int
) -> None:
    """Test each number alone, each column with the linear prediction, and the best in pairs."""
    tests, sums, axes = stage.parts["tests"], stage.parts["sums"], stage.parts["axes"]["axis"]
    old = {name: tests[name][: tests["count"]].copy() for name in ("first", "second", "start")}
    best = np.full(len(axes), _LEAST_SCORE)
    best[old["second"]] = -np.inf
    is_alone = (old["first"] == 0) | (old["first"] == old["second"])
    np.maximum.at(best, old["second"][is_alone], scores[is_alone])
    varies = np.where(axes["source"] == CATEGORY, axes["slots"] > 1, axes["source"] != GONE)
    columns = np.flatnonzero(varies)[1:]
    paired = np.sort(columns[np.argsort(-best[columns], kind="stable")[:most_paired]])
    numbers, pairs = columns[axes["source"][columns] >= 0], np.triu_indices(len(paired), 1)
    firsts = np.concatenate([[0], numbers, 0 * columns, paired[pairs[0]]])
    seconds = np.concatenate([[0], numbers, columns, paired[pairs[1]]])

    size = layout.lay_out(tests, firsts, seconds, axes["bins"])
    starts, earlier = tests["start"][: len(firsts)], np.full((len(axes), len(axes)), -1)
    is_same = axes["bins"][: len(old_bins)] == old_bins
    is_same = is_same[old["first"]] & is_same[old["second"]]
    earlier[old["first"][is_same], old["second"][is_same]] = old["start"][is_same]
    sums.reserve(size)
    earlier, places = earlier[firsts, seconds], None
    if len(firsts) != len(old["start"]) or (earlier != starts).any():
        sizes = np.diff(starts, append=size)
        places = np.repeat(earlier - starts, sizes) + np.arange(size)
        places[np.repeat(earlier < 0, sizes)] = -1
    for power, name in ((1, "plain"), (2, "squares"), (4, "fourths")):
        values = sums[name][:size] if places is None else np.append(sums[name], 0.0)[places]
        sums[name][:size], sums[name][size:] = values * kept**power, 0.0
