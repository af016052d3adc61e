"""Applies a schema's own spellings and codes of "no value" to a block, whatever its source."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Categories
from streamlearn.contracts.parts import RawLevels
from streamlearn.schema import Gaps


def with_gaps(block: Block, gaps: Gaps) -> Block:
    """Mark as missing each feature or target of a block that is one of the `gaps`."""
    if gaps.is_usual:
        return block

    def blanked(column: Any) -> Any:
        if isinstance(column, Categories):
            column = column.distinct()
            if isinstance(column, RawLevels):
                # There, a code of -1 is a key that the row lacks.
                return replace(column, levels=["" if gaps.has(t) else t for t in column.levels])
            kept = [-1 if is_gap(level, gaps) else at for at, level in enumerate(column.levels)]
            return replace(column, codes=np.array([*kept, -1])[column.codes])
        if not gaps.codes:
            return column
        return np.where(np.isin(column, list(gaps.codes)), np.nan, column)

    return replace(
        block,
        target=blanked(block.target),
        numbers=blanked(block.numbers),
        categories={name: blanked(column) for name, column in block.categories.items()},
        sparse=replace(block.sparse, values=blanked(block.sparse.values)),
    )


def is_gap(value: Any, gaps: Gaps) -> bool:
    if isinstance(value, str):
        return gaps.has(value)
    return isinstance(value, Real) and value in gaps.codes
