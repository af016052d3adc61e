"""Keeps the list of the columns that may be in order, as columns come and go."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine.memory import Memory
from streamlearn.engine.time_state import CLOCK, NO_COLUMN

# A new column is judged at a checkpoint after at most so many rows.
ROWS_TO_JUDGE = 32


def start_watching(loop: Memory, columns: Sequence[int]) -> None:
    """Start to watch some dense columns, and bring the next checkpoint forward for them."""
    ordered, stage = loop.parts["ordered"], loop.parts["time"]
    stage["next_checkpoint"] = min(stage["next_checkpoint"], loop["rows"] + ROWS_TO_JUDGE)
    first = ordered.size
    ordered.reserve(first + len(columns))
    ordered["column"][first:] = columns
    for name in ("first", "last", "low", "high"):
        ordered[name][first:] = math.nan
    count_columns(loop)


def count_columns(loop: Memory) -> None:
    """Bring the counts up to date with the list."""
    ordered = loop.parts["ordered"]
    ordered["count"], ordered["held_count"] = ordered.size, np.count_nonzero(ordered["hold"])


def held_columns(loop: Memory) -> list[int]:
    ordered = loop.parts["ordered"]
    held: list[int] = ordered["column"][ordered["hold"] > 0].tolist()
    return held


def is_among(columns: NDArray[Any], chosen: Collection[int]) -> NDArray[np.bool_]:
    """Mark the `chosen` columns. On so few, this is far quicker than `np.isin`."""
    return np.array([column in chosen for column in columns.tolist()], bool)


def renumber_columns(loop: Memory, cut: Sequence[int]) -> None:
    """Forget the columns that are `cut`. The later ones move up."""
    ordered, stage = loop.parts["ordered"], loop.parts["time"]
    ordered.remove(np.flatnonzero(np.isin(ordered["column"], cut)).tolist())
    ordered["column"] -= np.searchsorted(sorted(cut), ordered["column"])
    count_columns(loop)
    sources = stage["sources"]
    if sources[CLOCK] in cut:
        stage["has_time"] = stage["is_running"] = 0
    moved = sources - np.searchsorted(sorted(cut), sources)
    stage["sources"] = np.where(np.isin(sources, cut), NO_COLUMN, moved)


def copy_columns(source: Memory, target: Memory) -> None:
    """Make `target` watch and hold the columns that `source` does, and read the same clock."""
    ordered = target.parts["ordered"]
    ordered.truncate(0)
    ordered.restore(source.parts["ordered"].state())
    count_columns(target)
    for name in ("sources", "has_time", "zone"):
        target.parts["time"][name] = source.parts["time"][name]
