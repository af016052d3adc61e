"""A user's file, held in memory as a matrix of numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn import Block, Categories, DataError, Stream, is_missing
from streamlearn_plugins.sources.synthetic.distributions import Floats

_MOST_FEATURES = 500
_MOST_CELLS = 2**24

# The rows of a block in which a feature is not zero, and its values there.
_Entries = tuple[NDArray[Any], Floats]


@dataclass(frozen=True)
class ResampledTable:
    """A file's rows. Each level of text is a feature of 0s and 1s, and labels are -1 and +1."""

    names: list[str]
    inputs: Floats
    targets: Floats
    target: str
    notes: list[str]


def read_table(stream: Stream, path: str) -> ResampledTable:
    """Read the rows that have a target. A missing number becomes its column's median."""
    columns: dict[str, list[_Entries]] = defaultdict(list)
    targets, usable, rows = [], [], 0
    for block in stream.blocks:
        for name, (at, values) in _features(block):
            columns[name].append((at + rows, values))
            _require_room(path, rows + len(block), len(columns))
        values, has_target = _targets(block)
        has_target[[fault.row for fault in block.faults if fault.skipped]] = False
        targets.append(values)
        usable.append(has_target)
        rows += len(block)
    if not any(part.any() for part in usable):
        raise DataError(
            f"{path}: no row has a usable value for the target {stream.target!r}. Name another "
            "with --target, or for two labels use --loss logistic."
        )
    if not columns:
        raise DataError(f"{path} has no features to draw.")

    kept, inputs = np.concatenate(usable), np.zeros((rows, len(columns)))
    for column, parts in zip(inputs.T, columns.values(), strict=True):
        for at, values in parts:
            column[at] = values
    inputs, y = inputs[kept], np.concatenate(targets)[kept]
    notes = [f"drawn from {len(y):,} rows"]
    if len(y) < rows:
        notes.append(f"{rows - len(y):,} unusable left out")
    if gaps := _fill_gaps(inputs):
        notes.append(f"{gaps:,} missing filled with medians")
    if y.dtype == object:
        negative, positive = _two_labels(y, path)
        y = np.where(y == positive, 1.0, -1.0)
        notes.append(f"1 stands for {positive!r}, -1 for {negative!r}")
    return ResampledTable(list(columns), inputs, y, stream.target, notes)


def _require_room(path: str, rows: int, features: int) -> None:
    if features > _MOST_FEATURES or rows * features > _MOST_CELLS:
        raise DataError(
            f"{path} is too large to draw from: the limits are {_MOST_FEATURES} features, counting "
            f"each level of a text column, and {_MOST_CELLS:,} cells. Leave columns out with "
            "--drop, or use fewer rows."
        )


def _features(block: Block) -> Iterator[tuple[str, _Entries]]:
    for name, values in zip(block.names, block.numbers.T, strict=True):
        yield str(name), (np.arange(len(block)), values)
    sparse = block.sparse.distinct()
    for code, name in enumerate(sparse.names):
        chosen = sparse.columns == code
        yield str(name), (sparse.rows[chosen], sparse.values[chosen])
    for name, column in block.categories.items():
        column = column.distinct()
        for code, level in enumerate(column.levels):
            if not is_missing(level):
                at = np.flatnonzero(column.codes == code)
                yield f"{name}={level}", (at, np.ones(len(at)))


def _targets(block: Block) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    if isinstance(block.target, Categories):
        levels = np.array([*block.target.levels, None], object)
        return levels[block.target.codes], block.target.codes >= 0
    return block.target, np.isfinite(block.target)


def _fill_gaps(inputs: Floats) -> int:
    gaps = ~np.isfinite(inputs)
    for column, missing in zip(inputs.T, gaps.T, strict=True):
        if missing.any():
            column[missing] = 0.0 if missing.all() else np.median(column[~missing])
    return int(gaps.sum())


def _two_labels(labels: NDArray[Any], path: str) -> tuple[Hashable, Hashable]:
    """Give the lesser label and the greater, and replace other spellings of them, as 1.0."""
    spellings: dict[tuple[int, Any], Any] = {}
    for label in dict.fromkeys(labels.tolist()):
        labels[labels == label] = spellings.setdefault(_order(label), label)
        if len(spellings) > 2:
            break
    if len(spellings) != 2:
        listed = ", ".join(map(repr, spellings.values()))
        raise DataError(f"{path}: a binary loss takes two labels, but the target has {listed}.")
    return spellings[min(spellings)], spellings[max(spellings)]


def _order(label: Any) -> tuple[int, Any]:
    try:
        return 0, float(label)
    except ValueError:
        return 1, str(label).strip().casefold()
