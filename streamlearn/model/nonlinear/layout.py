"""Converts between the terms' flat memory and an array for each term."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.state import AUTO_LANES
from streamlearn.engine.term_state import (
    CATEGORY,
    GONE,
    LEVEL_SLOTS,
    MOST_KNOTS,
    SKETCH_SIZE,
    TEST_BINS,
)

# The axes of a shape or of a pair, in ascending order.
Key = tuple[int, ...]
# A table has these for each cell: the lanes' weights, their `settled` sums, and the `squares`.
FIELDS = 2 * AUTO_LANES + 1


def keys_in(grids: Memory) -> list[Key]:
    """List the axes of each term or test."""
    parts = (grids[name][: grids["count"]].tolist() for name in ("first", "second"))
    return [(a,) if a == b else (a, b) for a, b in zip(*parts, strict=True)]


def tables_in(stage: Memory) -> dict[Key, Floats]:
    """Copy each term's cells into an array, whose last axis has the `FIELDS`."""
    cells, slots = stage.parts["cells"], stage.parts["axes"]["axis"]["slots"].tolist()
    tables, start = {}, 0
    for key in keys_in(stage.parts["terms"]):
        shape = [slots[axis] for axis in key]
        own = slice(start, start + math.prod(shape))
        start = own.stop
        fields = [cells[name][own] for name in ("primal", "settled", "squares")]
        tables[key] = np.column_stack(fields).reshape(*shape, FIELDS)
    return tables


def set_tables(stage: Memory, tables: Mapping[Key, Floats]) -> None:
    """Replace all the terms by `tables`, which are as `tables_in` gives them."""
    axes, cells = stage.parts["axes"], stage.parts["cells"]
    firsts, seconds = ([key[end] for key in tables] for end in (0, -1))
    size = lay_out(stage.parts["terms"], firsts, seconds, axes["axis"]["slots"])
    cells.reserve(size)
    for start, table in zip(stage.parts["terms"]["start"].tolist(), tables.values(), strict=False):
        values = table.reshape(-1, FIELDS)
        own = slice(start, start + len(values))
        cells["primal"][own], cells["settled"][own] = np.split(values[:, :-1], 2, axis=1)
        cells["squares"][own] = values[:, -1]
    cells.truncate(size)
    is_category = axes["axis"]["source"] == CATEGORY
    used = [axis for axis in sorted({*firsts, *seconds}) if not is_category[axis]]
    for name, listed in (("used", used), ("category", np.flatnonzero(is_category))):
        axes[f"{name}_count"], axes[name][: len(listed)] = len(listed), listed
    stage.parts["touched"].reserve(4 * len(tables) + 2 * VECTOR_WIDTH)


def lay_out(grids: Memory, firsts: Any, seconds: Any, sizes: NDArray[np.int64]) -> int:
    """Place terms or tests end to end, and count their cells. `sizes` has each axis's size."""
    firsts, seconds = np.asarray(firsts, int), np.asarray(seconds, int)
    grids.reserve(count := len(firsts))
    is_pair = firsts != seconds
    cells = sizes[seconds] * np.where(is_pair, sizes[firsts], 1)
    grids["count"], grids["first"][:count], grids["second"][:count] = count, firsts, seconds
    grids["stride"][:count] = np.where(is_pair, sizes[seconds], 0)
    grids["start"][:count] = np.cumsum(cells) - cells
    return int(cells.sum())


def knots_of(axis: Any) -> Floats:
    knots: Floats = axis["knots"][: axis["slots"] - 1].copy()
    return knots


def set_knots(axis: Any, knots: Floats) -> None:
    axis["knots"][:], axis["knots"][: len(knots)], axis["slots"] = np.inf, knots, len(knots) + 1


def shares_at(knots: Floats, values: Floats) -> Floats:
    """Give each value's interpolation weight on each knot, and on a last slot for a gap."""
    slots = np.arange(len(knots) + 1.0)
    places = np.where(np.isfinite(values), np.interp(values, knots, slots[:-1]), len(knots))
    shares: Floats = np.maximum(1 - abs(places[:, None] - slots), 0)
    return shares


def moved(table: Floats, movers: Sequence[NDArray[Any] | None]) -> Floats:
    """Resample a table along each axis that has a mover: a matrix of shares, or its slots."""
    for axis, mover in enumerate(movers):
        if mover is not None:
            # As many small products. A large one would wake BLAS's threads, which then spin.
            turned = table.reshape(*table.shape[: len(movers)], -1).swapaxes(axis, -2)
            flat = turned.take(mover, -2) if mover.ndim == 1 else mover @ turned
            flat = flat.swapaxes(axis, -2)
            table = flat.reshape(*flat.shape[:-1], *table.shape[len(movers) :])
    return table


def check_terms(stage: Memory, columns: int) -> None:
    """Raise ValueError if restored terms would make compiled code read out of bounds."""
    axes, levels, tests = (stage.parts[name] for name in ("axes", "levels", "tests"))
    axis, roles = axes["axis"], levels["role"]
    is_category = axis["source"] == CATEGORY
    in_range = [
        (axis["source"] >= GONE) & (axis["source"] < columns),
        (axis["slots"] >= 2 - is_category)
        & (axis["slots"] <= np.where(is_category, LEVEL_SLOTS, MOST_KNOTS + 1)),
        np.where(
            is_category,
            (axis["bins"] > 0) & (axis["bins"] <= LEVEL_SLOTS),
            axis["bins"] == TEST_BINS + 1,
        ),
        (axis["sketched"] >= 0) & (axis["sketched"] <= SKETCH_SIZE),
        is_category | (np.isfinite(axis["knots"]).sum(axis=1) == axis["slots"] - 1),
        ~(axis["knots"] == -np.inf),
        (roles == 0)
        | (
            is_category[roles // LEVEL_SLOTS]
            & (roles % LEVEL_SLOTS < axis["slots"][roles // LEVEL_SLOTS])
        ),
        roles >= 0,
        np.isin(stage.parts["ids"]["check"]["axis"], np.arange(len(axis))),
    ]
    grids = [stage.parts["terms"], tests]
    in_range += [grid[end][: grid["count"]] >= 0 for grid in grids for end in ("first", "second")]
    if not all(map(np.all, in_range)) or min(grid["count"] for grid in grids) < 0:
        raise ValueError("the terms do not fit their columns")


def lay_out_restored(stage: Memory) -> None:
    """Rebuild the counts and offsets of restored terms, after `check_terms`."""
    axes, levels, tests = (stage.parts[name] for name in ("axes", "levels", "tests"))
    axes["count"], levels["count"] = axes.size, levels.size
    stage.parts["ids"]["count"] = stage.parts["ids"].size
    set_tables(stage, tables_in(stage))
    ends = (tests[end][: tests["count"]] for end in ("first", "second"))
    stage.parts["sums"].reserve(lay_out(tests, *ends, axes["axis"]["bins"]))  # type: ignore[call-arg]
