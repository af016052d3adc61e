"""Finds a block's targets and size, and converts it to and from plain containers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows, Texts
from streamlearn.contracts.parts import RawLevels, RawTexts, TypedLabels

# A column is saved with its position here.
_KINDS_OF_TEXT = (Categories, RawLevels, RawTexts, TypedLabels)
_BYTES_PER_OBJECT = 64


def has_target(block: Block) -> NDArray[np.bool_]:
    """Say which rows have a target."""
    target = block.target
    return target.codes >= 0 if isinstance(target, Categories) else np.isfinite(target)


def is_unlearnt(block: Block) -> NDArray[np.bool_]:
    """Say which rows teach nothing, because they have no target or are skipped."""
    found = ~has_target(block)
    found[[fault.row for fault in block.faults if fault.skipped]] = True
    return found


def without_targets(block: Block, rows: Any) -> Block:
    """Copy a block, with the targets of some rows blanked."""
    if isinstance(block.target, Categories):
        codes = block.target.codes.astype(int)
        codes[rows] = -1
        return replace(block, target=replace(block.target, codes=codes))
    target = block.target.copy()
    target[rows] = np.nan
    return replace(block, target=target)


def size_of(block: Block) -> int:
    """Estimate the bytes that a block takes."""
    cells = 3 + len(block.names) + len(block.categories) + 8 * len(block.carried)
    size = 8 * len(block) * cells + 16 * len(block.sparse.values)
    for names in (block.sparse.names, *(column.levels for column in block.categories.values())):
        is_packed = isinstance(names, Texts)
        size += len(names.data) + 16 * len(names) if is_packed else _BYTES_PER_OBJECT * len(names)  # type: ignore[attr-defined]
    return size


def export_block(block: Block) -> dict[str, Any]:
    """Give a block's features, targets and weights, as plain containers."""

    def coded(column: Categories) -> dict[str, Any]:
        return vars(column.distinct()) | {"kind": _KINDS_OF_TEXT.index(type(column))}

    return {
        "target": coded(block.target) if isinstance(block.target, Categories) else block.target,
        "weight": block.weight,
        "numbers": block.numbers,
        "names": list(block.names),
        "categories": [[name, coded(column)] for name, column in block.categories.items()],
        "sparse": dict(vars(block.sparse.distinct())),
        "is_sparse": block.is_sparse,
    }


def restored_block(state: Mapping[str, Any]) -> Block:
    """Make the block that `export_block` was given."""

    def decoded(column: Mapping[str, Any]) -> Categories:
        return _KINDS_OF_TEXT[column["kind"]](column["codes"], column["levels"])

    target = state["target"]
    return Block(
        target=decoded(target) if isinstance(target, dict) else np.array(target, float),
        weight=None if state["weight"] is None else np.array(state["weight"], float),
        numbers=np.array(state["numbers"], float),
        names=state["names"],
        categories={name: decoded(column) for name, column in state["categories"]},
        sparse=SparseRows(**state["sparse"]),
        is_sparse=state["is_sparse"],
    )
