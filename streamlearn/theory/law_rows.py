"""A source's rows as the numbers that its law speaks of."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories
from streamlearn.errors import PluginError
from streamlearn.features import Level, split_row
from streamlearn.model.heads.labels import Labels


def matrix_of(block: Block, names: Sequence[Hashable]) -> Floats:
    """Give the features, with a column for each of the law's `names` and 0 for a gap."""
    if not (block.categories or len(block.sparse.values)) and list(block.names) == list(names):
        return np.where(np.isfinite(block.numbers), block.numbers, 0.0)
    columns = {str(name): column for column, name in enumerate(names)}
    matrix = np.zeros((len(block), len(columns)))
    for row, record in zip(matrix, block.to_records(), strict=True):
        numbers, texts = split_row(record)
        for name, value in (*numbers.items(), *((Level(*cell), 1.0) for cell in texts.items())):
            if not np.isfinite(value):
                continue
            if str(name) not in columns:
                raise PluginError(
                    f"The rows have the feature {str(name)!r}, which is not in Law.names."
                )
            row[columns[str(name)]] = value
    return matrix


def targets_of(block: Block) -> Floats:
    """Give the targets, with labels as -1 and 1, and NaN for a row that has none."""
    if not isinstance(block.target, Categories):
        return block.target
    labels = Labels().including_all(block.target.levels)
    return np.array([*map(labels.sign, block.target.levels), np.nan]).take(block.target.codes)
