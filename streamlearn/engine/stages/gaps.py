"""Counts the learnt rows in which a value was missing."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.state import Sparse


@out_of_line
def count_sparse_gaps(
    sparse: Sparse, count: int, features: Column[int], values: Column[float]
) -> None:
    for position in range(count):
        sparse.missing[features[position]] += not abs(values[position]) < INFINITY
