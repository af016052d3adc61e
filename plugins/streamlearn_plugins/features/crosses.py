"""Products of two columns, or of two namespaces."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamlearn import Deriver, Table, UsageError


def cross(first: str, second: str) -> Deriver:
    """The product of two numbers, categories or Vowpal Wabbit namespaces."""
    name = f"{first}*{second}"

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        # A namespace is no column.
        left, right = (table[n] if n in table else np.zeros(0, object) for n in (first, second))
        if object not in (left.dtype, right.dtype) and not table.is_sparse:
            return {name: left * right}
        rows = [(_factors(x, first), _factors(x, second)) for x in table.records()]
        for side, column in enumerate((first, second)):
            if (
                not table.seen
                and len(table) > 1
                and column not in table
                and not any(row[side] for row in rows)
            ):
                raise UsageError(
                    f"--derive cross names {column!r}, which is no column or namespace."
                )
        if left.dtype == right.dtype == object and len(left) and len(right):
            return {name: [a and b and f"{a}*{b}" for a, b in zip(left, right, strict=True)]}
        return {name: [{f"{a}*{b}": u * v for a, u in us for b, v in vs} for us, vs in rows]}

    return Deriver(derive=derive)


def _factors(x: Mapping[Any, Any], name: str) -> list[tuple[str, float]]:
    """A number, a level, or each feature of a namespace."""
    found = (
        [(name, x[name])]
        if name in x
        else [(k, v) for k, v in x.items() if str(k).startswith(f"{name}^")]
    )
    return [(f"{k}={v}", 1.0) if isinstance(v, str) else (k, v) for k, v in found if v == v]
